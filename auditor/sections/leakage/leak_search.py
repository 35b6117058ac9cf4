"""The search for features that give the outcome away: alone, by their blanks, by one category, or as a sum."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from auditor.probes.encoding import Feature, bins, features, matrix
from auditor.sections.leakage.overlaps import Marker
from auditor.sections.leakage.results import Giveaway
from auditor.stats import association
from auditor.stats.binning import crosstab
from auditor.study.privacy import showable_values
from auditor.study.rows import Rows
from auditor.study.study import Study

ROWS = 10_000  # of each set
STRONG = 0.97  # a ROC AUC
STRONG_CORRELATION = 0.95  # of ranks
STRONG_FLAG = 0.9  # a ROC AUC; a flag, or a blank, seldom says this much unless the outcome decided it
FEW_BLANKS = 0.05  # so small a share may fairly lie at one end of a numeric outcome
PURE = 0.95
ODDS_RATIO = 100
UNSEEN = 3  # exceptions that a category may have, though none was seen
COVERAGE = 0.15  # of the class that a category gives away
FEWEST_IN_CATEGORY = 25
COMMON_CLASS = 0.6  # a category that holds only so common a class is no surprise
EXACT = 0.999995  # a correlation that leaves room for rounding and nothing else
PLAIN_SUM = 0.995  # enough, when the terms also weigh the same
SAME_WEIGHT = 1.1


class Candidate(NamedTuple):
    giveaway: Giveaway
    marks: Marker | None = None  # the rows in its category, if it is one


@dataclass(frozen=True, eq=False)
class Search:
    study: Study
    samples: list[Rows]
    limit: float

    @cached_property
    def outcome(self) -> np.ndarray:
        return np.concatenate([rows.outcomes.actual for rows in self.samples])

    @cached_property
    def half(self) -> np.ndarray:
        """Entities stay whole, so a feature that merely recognises them predicts nothing."""
        return np.concatenate([rows.folds(2) for rows in self.samples])

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.concatenate([rows.outcomes.weights for rows in self.samples])
        return weights / weights.mean()

    @cached_property
    def ranks(self) -> np.ndarray:
        return association.mid_ranks(self.outcome)

    @cached_property
    def luck(self) -> float:
        """About what one more awkward case would take off a result; in a small set a fair feature can look perfect."""
        counts = np.bincount(self.outcome.astype(np.intp)) if self.study.task.classes else np.array([len(self.outcome)])
        return float(np.mean(1 / counts[counts > 0]))

    @property
    def is_off(self) -> bool:
        """No ROC AUC reaches a limit past 1. Categories and sums, which have limits of their own, then follow."""
        return self.limit > 1

    def candidates(self) -> list[Candidate]:
        chosen = features(self.study)
        summed = self._sum([each for each in chosen if each.is_number])
        # The last value of a series says much about the next, and fairly.
        searched = [] if self.study.traits.has_series else chosen
        singles = [each for each in searched if not (summed and each.name in summed.columns)]
        return [*([Candidate(summed)] if summed else []), *filter(None, map(self._single, singles))]

    def _single(self, feature: Feature) -> Candidate | None:
        codes = np.concatenate([bins(rows, feature) for rows in self.samples]).astype(np.intp)
        if not (classes := len(self.study.task.classes)):
            strength = association.held_out_correlation(codes, feature.bins, self.half, self.ranks)
            return self._blanks_in_number(feature, codes) or self._alone(feature, strength, STRONG_CORRELATION)
        counts = crosstab((self.half, codes, self.outcome), (2, feature.bins, classes), self.weights)
        blanks = np.stack([counts[:, :-1].sum(axis=1), counts[:, -1]], axis=1)
        by_blank = association.held_out_auc(blanks, np.max)  # it is enough to give one class away
        is_flag = counts[:, :-1].any(axis=(0, 2)).sum() <= classes  # it could be the outcome, with some mistakes
        strength = association.held_out_auc(counts)
        return (
            self._alone(feature, by_blank, STRONG_FLAG, "blank")
            or self._alone(feature, strength, STRONG)
            or self._category(feature, counts.sum(axis=0), np.bincount(codes, minlength=feature.bins))
            or (self._alone(feature, strength, STRONG_FLAG) if is_flag else None)
        )

    def _alone(
        self, feature: Feature, strength: float, usual_limit: float, how: Literal["alone", "blank"] = "alone"
    ) -> Candidate | None:
        if not strength - self.luck >= usual_limit * self.limit / STRONG:
            return None
        return Candidate(Giveaway(columns=[feature.name], how=how, strength=strength, rows=len(self.outcome)))

    def _blanks_in_number(self, feature: Feature, codes: np.ndarray) -> Candidate | None:
        """How well a numeric outcome tells the rows with a blank from the others."""
        blank = codes == feature.bins - 1
        if min(blank.sum(), (~blank).sum()) < max(FEWEST_IN_CATEGORY, FEW_BLANKS * len(codes)):
            return None
        return self._alone(feature, 0.5 + abs(association.auc(self.outcome, blank) - 0.5), STRONG_FLAG, "blank")

    def _category(self, feature: Feature, counts: np.ndarray, rows: np.ndarray) -> Candidate | None:
        """`counts` are weighted, by bin and class. Of those that give a class away, the one with most of it."""
        totals, fewest, found = counts.sum(axis=0), max(FEWEST_IN_CATEGORY, self.study.card.privacy.min_group), []
        for members in () if self.is_off else _categories(feature, rows):
            inside = counts[members].sum(axis=0)
            index = inside.argmax()
            if rows[members].sum() >= fewest and _gives_away(inside[index], inside.sum(), totals[index], totals.sum()):
                giveaway = Giveaway(
                    columns=[feature.name],
                    how="category",
                    strength=inside[index] / inside.sum(),
                    rows=rows[members].sum(),
                    condition=self._condition(feature, members),
                    outcome=self.study.task.classes[index],
                    coverage=inside[index] / totals[index],
                )
                found.append(Candidate(giveaway, _in_bins(feature, members)))
        return max(found, key=lambda each: each.giveaway.coverage or 0, default=None)

    def _condition(self, feature: Feature, members: np.ndarray) -> str:
        if members[0] == feature.bins - 1:
            return "is blank"
        if feature.is_number:
            return "has one value" if len(members) == 1 else "differs from its usual value"
        level = feature.levels[members[0]]
        return f"is “{level}”" if level in showable_values(self.study.test, feature.name) else "has one value"

    def _sum(self, numeric: list[Feature]) -> Giveaway | None:
        if not numeric or len(self.study.task.classes) > 2 or self.is_off:
            return None
        x = np.concatenate([matrix(rows, numeric) for rows in self.samples])
        for terms in association.combinations(x, self.outcome):
            strength = np.corrcoef(terms.fitted, terms.outcome)[0, 1]
            sizes = np.abs(terms.weights)
            weigh_alike = len(sizes) > 1 and sizes.max() <= SAME_WEIGHT * sizes.min()
            is_plain = weigh_alike and not self.study.traits.has_series
            if is_plain and self.study.task.classes:
                strength = association.auc(terms.fitted, terms.outcome == 1) - self.luck
            if strength >= (PLAIN_SUM if is_plain else EXACT):
                names = [numeric[index].name for index in sorted(terms.columns)]
                return Giveaway(
                    columns=names, how="sum" if names[1:] else "alone", strength=strength, rows=len(terms.fitted)
                )
        return None


def _in_bins(feature: Feature, members: np.ndarray) -> Marker:
    return lambda rows: np.isin(bins(rows, feature), members)


def _gives_away(hits: float, inside: float, of_class: float, total: float) -> bool:
    """Whether a category holds much of a class, and is purer than a strong, honest signal makes one."""
    if hits < max(PURE * inside, COVERAGE * of_class) or of_class > COMMON_CLASS * total:
        return False
    odds_ratio = hits / (inside - hits + UNSEEN) * (total - of_class) / of_class
    return bool(odds_ratio >= ODDS_RATIO or (np.isclose(hits, inside) and hits >= of_class / 2))


def _categories(feature: Feature, rows: np.ndarray) -> Iterator[np.ndarray]:
    """The sets of bins that stand for a state. The high end of a measurement is none: it may fairly be pure."""
    blank, used = feature.bins - 1, np.flatnonzero(rows[:-1])
    yield np.array([blank])
    usual = rows[:-1].argmax()
    if not feature.is_number:
        yield from used[used < len(feature.levels), None]
    elif len(used) <= 2:
        yield from used[:, None]
    elif rows[usual] > rows.sum() / 2:
        yield used[used != usual]
