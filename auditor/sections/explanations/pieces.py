"""Splits a feature into the pieces that a model treats alike: bins of a number, levels of a category, and blanks.

The model is probed along one column at a time, so the pieces are in the column's own units, whatever prepares it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from math import floor, log10
from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor.inputs.values import as_labels
from auditor.probes.domains import NumericDomain, feature_domains
from auditor.probes.outputs import output_matrix
from auditor.study.levels import format_edge
from auditor.study.privacy import person_column, persons, showable_values
from auditor.study.study import Study

SAMPLE_ROWS = 2_000  # of each set
GRID, SECTIONS, REFINEMENTS = 100, 33, 5  # an edge is located to one part in 32 ** 5 of a step of the grid
MAX_BINS = 40
TOLERANCE = 1e-5  # as a share of the largest output; it allows for arithmetic in single precision
BLANK = "blank"

Response = Callable[[pd.DataFrame], np.ndarray]  # one number for each row


class NotTransparent(Exception):
    """The model cannot be written in the form that was tried."""


class Cut(NamedTuple):
    at: float
    is_in_upper: bool  # whether the value itself belongs to the bin above

    def is_passed(self, values: np.ndarray) -> np.ndarray:
        return values >= self.at if self.is_in_upper else values > self.at


class Piece(NamedTuple):
    label: str
    holds: np.ndarray  # a mask of the sample's rows
    example: object  # a value in it
    is_showable: bool = True
    ends: tuple[Cut | None, Cut | None] | None = None  # of a bin


def span(low: Cut | None, high: Cut | None) -> str:
    """under 30; 30 to under 50; over 50"""
    start = low and ("" if low.is_in_upper else "over ") + format_edge(low.at)
    end = high and ("under " if high.is_in_upper else "") + format_edge(high.at)
    if low and high:
        return f"{start} to {end}"
    if low:
        return f"{start}{' or more' * low.is_in_upper}"
    return f"{end}{' or less' * (not high.is_in_upper)}" if high else "any value"


@dataclass(frozen=True, eq=False)
class ModelProbe:
    """A sample of the test and training rows, with the model's outputs, and a typical row to vary."""

    study: Study
    frame: pd.DataFrame
    outputs: np.ndarray
    person: np.ndarray
    roles: np.ndarray  # the set of each row
    typical: pd.DataFrame

    @classmethod
    def of(cls, study: Study) -> "ModelProbe":
        sets = [study.sets[role] for role in ("test", "train") if role in study.sets]
        sets = [each for each in sets if set(study.features) <= set(each.columns)]
        samples = [each.sample(SAMPLE_ROWS).outside_folds() for each in sets]
        outputs = np.concatenate([output_matrix(study, study.predict(rows.facts, rows.frame)) for rows in samples])
        kept = np.isfinite(outputs).all(axis=1)
        frame = pd.concat([rows.frame[study.features] for rows in samples])[kept].reset_index(drop=True)
        person = np.concatenate([persons(rows, person_column(each)) for each, rows in zip(sets, samples, strict=True)])
        roles = np.repeat([each.role for each in sets], [len(rows) for rows in samples])
        middle = np.argsort(outputs[kept, -1], kind="stable")[[len(frame) // 2]]  # far from where a link saturates
        return cls(study, frame, outputs[kept], person[kept], roles[kept], frame.take(middle))

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        facts = self.study.test.example.outside_folds().facts.take(np.zeros(len(frame), np.intp))
        return output_matrix(self.study, self.study.predict(facts, frame))

    def along(self, name: str, values: object) -> pd.DataFrame:
        """Return copies of the typical row that have these values of one feature."""
        column = pd.Series(values).reset_index(drop=True)
        frame = self.typical.take(np.zeros(len(column), np.intp)).reset_index(drop=True)
        frame[name] = column
        return frame

    def require_same(self, rebuilt: np.ndarray, outputs: np.ndarray) -> None:
        """Raise NotTransparent unless what would be printed gives the model's output for every row."""
        if not (np.abs(rebuilt - outputs) <= TOLERANCE * min(np.abs(outputs).max(), 10 * np.ptp(outputs))).all():
            raise NotTransparent

    def is_shared(self, holds: np.ndarray) -> bool:
        """Return whether enough people of one set are among these rows for a document to describe them."""
        people = (len(np.unique(self.person[holds & (self.roles == role)])) for role in ("test", "train"))
        return max(people) >= max(self.study.card.privacy.min_group, 2)

    def showable(self, name: str) -> frozenset[str]:
        sets = (self.study.sets[role] for role in np.unique(self.roles))
        return frozenset().union(*(showable_values(each, name) for each in sets))

    def is_number(self, name: str) -> bool:
        return isinstance(feature_domains(self.study)[name], NumericDomain)

    def numbers(self, name: str) -> np.ndarray:
        return pd.to_numeric(self.frame[name], errors="coerce").to_numpy(float)

    def grid(self, name: str) -> np.ndarray:
        """Return values that span a numeric feature, both evenly and where its rows lie."""
        known = (values := self.numbers(name))[np.isfinite(values)]
        seen = np.quantile(known, np.linspace(0, 1, GRID), method="lower")
        return np.union1d(seen, np.linspace(seen[0], seen[-1], GRID))

    def blanks(self, name: str) -> list[Piece]:
        blank = self.frame[name].isna().to_numpy()
        return [Piece(BLANK, blank, np.nan)] if blank.any() else []

    def levels(self, name: str) -> list[Piece]:
        labels, showable = as_labels(self.frame[name]), self.showable(name)
        masks = ((label, labels.codes == code) for code, label in enumerate(labels.categories))
        found = [Piece(f"“{label}”", at, self.frame[name].iloc[at.argmax()], label in showable) for label, at in masks]
        return found + self.blanks(name)

    def bins(self, name: str, respond: Response) -> list[Piece]:
        """Return the bins on which the response is constant. Raises NotTransparent if it is no step function."""
        values, cuts = self.numbers(name), list(self._cuts(name, respond))
        known, found = values[~np.isnan(values)], []
        for low, high in pairwise([None, *cuts, None]):
            holds = (low.is_passed(values) if low else ~np.isnan(values)) & ~(
                high.is_passed(values) if high else np.False_
            )
            middle = ((low.at if low else known.min()) + (high.at if high else known.max())) / 2
            found.append(Piece(span(low, high), holds, middle, self.is_shared(holds), (low, high)))
        return found + self.blanks(name)

    def responses(self, name: str, pieces: list[Piece], respond: Response) -> np.ndarray:
        return respond(self.along(name, [each.example for each in pieces]))

    def _cuts(self, name: str, respond: Response) -> Iterator[Cut]:
        """Yield the edges of a step function, each with the fewest digits that keep every sampled row in its bin."""

        def at(points: object) -> np.ndarray:
            return respond(self.along(name, points))

        points = self.grid(name)[None]
        for _ in range(REFINEMENTS + 1):
            heights = at(points.ravel()).reshape(points.shape)
            changes = ~np.isclose(heights[:, 1:], heights[:, :-1], rtol=1e-10, atol=1e-12)
            if changes.sum() >= MAX_BINS:
                raise NotTransparent
            if not changes.any():
                return
            points = np.linspace(points[:, :-1][changes], points[:, 1:][changes], SECTIONS, axis=1)
        values = self.numbers(name)
        least = 2 - floor(log10(np.ptp(np.nanquantile(values, [0.25, 0.75])) or np.nanstd(values)))
        for (low, high), above in zip(points[:, [0, -1]], heights[:, 1:][changes], strict=True):
            for edge in (round(float(high), decimals) + 0.0 for decimals in count(least)):
                if (
                    not ((values > min(edge, low)) & (values < max(edge, high)) & (values != edge)).any()
                    or edge == high
                ):
                    is_exact = edge in values or np.isclose(edge, high, rtol=1e-6)  # otherwise no side is the right one
                    yield Cut(edge, not is_exact or bool(np.isclose(at([edge])[0], above, rtol=1e-10, atol=1e-12)))
                    break
