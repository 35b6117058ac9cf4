"""Whether the test set starts after the other sets have ended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.views import elapsed, is_dated
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding, Severity
from auditor.record.tags import Tag
from auditor.sections.leakage import overlaps
from auditor.sections.leakage.entity_overlap import entity_overlap
from auditor.sections.leakage.overlaps import RolePair
from auditor.sections.leakage.results import LeakageTag, TimeOverlap, TimeOverlaps
from auditor.sections.leakage.thresholds import MAX_BOUNDARY_SHARE
from auditor.stats.merging import Distinct
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hash_identifiers


@dataclass(frozen=True, eq=False)
class SetEnd:
    """The last time of a set, in each series. Calling it returns the mask of rows that are no later."""

    series: str | None  # the column
    last: pd.Series  # by hashed series, or by fold
    by_fold: bool = False

    def since(self, rows: Rows) -> np.ndarray:
        """Return the days or periods by which each row follows the end; NaN if unknown."""
        return (
            elapsed(rows) - self.last.reindex(rows.cv_fold if self.by_fold else _series(rows, self.series)).to_numpy()
        )

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.since(rows) <= 0


def _series(rows: Rows, column: str | None) -> np.ndarray:
    return hash_identifiers(rows.frame[column]) if column else np.zeros(len(rows), np.uint64)


@memoize
def _end_of(study: Study, role: str) -> SetEnd:
    if study.folds and role == "train":
        return SetEnd(None, _ends_before_folds(study, study.folds.fitted_on), by_fold=True)
    series = study.card.columns.series if study.traits.has_series else None
    parts = study.sets[role].fold(lambda rows: [pd.Series(elapsed(rows)).groupby(_series(rows, series)).max()])
    return SetEnd(series, pd.concat(parts).groupby(level=0).max())


def _ends_before_folds(study: Study, fitted_on: Sequence[Distinct]) -> pd.Series:
    """Return the last time that each fold's model learnt from: at the least, that of the folds that start earlier."""
    if fitted_on:
        parts = study.test.as_read.fold(
            lambda rows: [[np.fmax.reduce(elapsed(rows)[keys.holds(rows.key)], initial=np.nan) for keys in fitted_on]]
        )
        return pd.DataFrame(parts).max()
    parts = study.test.fold(lambda rows: [pd.Series(elapsed(rows)).groupby(rows.cv_fold).agg(["min", "max"])])
    periods = pd.concat(parts).groupby(level=0).agg({"min": "min", "max": "max"}).sort_values(["min", "max"])
    return periods["max"].cummax().shift()


def early_row_masks(study: Study) -> dict[RolePair, SetEnd]:
    """Return the masks of test rows no later than each other set. Validation and training periods may overlap."""
    if study.card.columns.origin and study.model is None:
        raise NotApplicable("In a back-test each forecast has an origin of its own, before the time that it forecasts.")
    needs.dataset(study, "test", time := needs.column(study, "time"))
    pairs = [pair for pair in overlaps.role_pairs(study, time) if pair[0] == "test"]
    if len({study.sets[role].example.times.dtype.kind for pair in pairs for role in pair if role in study.sets}) > 1:
        raise NotAssessed(f"'{time}' holds dates in one set and not in another. Write it alike in every set.")
    return {(role, against): _end_of(study, against) for role, against in pairs}


def outcome_delay(study: Study, rows: Rows) -> float:
    """Return the days until an outcome is known: 0 if none are declared, or if time is counted in periods."""
    horizon = study.card.validation.horizon_days
    return horizon if horizon is not None and is_dated(rows) else 0


@analysis("design.periods", "The order of the sets in time")
def time_overlaps(study: Study) -> Evidence[TimeOverlaps]:
    masks = early_row_masks(study)
    found = [_overlap(study, *pair, ends) for pair, ends in masks.items()]
    if all(overlap.length is None for overlap in found):
        raise NotAssessed(f"No row's '{study.card.columns.time}' can be compared with an earlier set. Fill it in.")
    by_series = any(ends.series for ends in masks.values())
    part = TimeOverlaps(overlaps=found, in_days=is_dated(study.test.example), by_series=by_series)
    return Evidence(part, workpapers={"time-overlap": overlaps.workpaper(study, masks)})


def _overlap(study: Study, role: str, against: str, ends: SetEnd) -> TimeOverlap:
    horizon = outcome_delay(study, study.test.example)

    def count_rows(rows: Rows) -> tuple[int, int, list[float]]:
        since = ends.since(rows)
        return int((since == 0).sum()), int(((since > 0) & (since < horizon)).sum()), [np.fmin.reduce(since)]

    ties, within_horizon, earliest = study.sets[role].fold(count_rows)
    overlap = overlaps.measure(study, role, against, ends)
    return TimeOverlap(**dict(overlap), ties=ties, within_horizon=within_horizon, length=-np.fmin.reduce(earliest))


def describe_duration(length: float, *, in_days: bool) -> str:
    """Return a phrase such as "3 days", "1.5 hours" or "2 periods"."""
    amount, unit = abs(length), "day" if in_days else "period"
    if in_days and amount < 1:
        amount, unit = 24 * amount, "hour"
    rounded = round(amount, 1) or float(f"{amount:.1g}")
    return f"{wording.exact(rounded)} {unit}{'s' * (rounded != 1)}"


@check(
    "time-overlap",
    "Is the model tested on a later period, if it will be used on one?",
    reads=time_overlaps,
    limit=0.0,
    related=[entity_overlap],
    explains=[Tag.CALIBRATION],
    tags=[Tag.LEAK, LeakageTag.TEMPORAL],
    enforces="deployment.future",
    fault="overlapping periods",
)
def time_overlap(found: TimeOverlaps, record: Record, limit: float) -> list[Finding]:
    """Counts the test rows that are no later than the end of the training or the validation set.

    It passes if `deployment.future` is false. A validation set may lie within the training period. Forecasts are judged
    within each series. The finding is low up to the limit, a share of the test set, and when the sets merely meet on
    one date. It is high when a tenth of the test rows lie in the training period, or those rows score clearly better
    than the rest. In a cross-validation, each fold is held against those that start before it.
    """

    def grade(overlap: TimeOverlap) -> Severity:
        merely_meet = overlap.ties == overlap.rows < MAX_BOUNDARY_SHARE * overlap.total and not record.traits.has_series
        return "low" if merely_meet else overlaps.severity(overlap, limit)

    worst = overlaps.most_severe(found.overlaps, grade)
    if not record.card.expects_future:
        return []
    design = record.study.cross_validation
    is_unproven = design and not design.refitting and "by_time" not in record.card.validation.split
    if is_unproven and (worst is None or grade(worst) == "low"):
        raise Inconclusive(
            "The folds are periods, but no file shows that each was predicted from earlier rows only. If so, set "
            "`validation.split: by_time`."
        )
    if worst is None:
        return []
    later, earlier, column = SET_NAMES[worst.dataset], SET_NAMES[worst.against], str(record.card.columns.time)
    how = (
        f"overlap by {describe_duration(worst.length, in_days=found.in_days)}"
        if worst.length
        else "meet at the same time"
    )
    periods = "periods of the folds" if overlaps.is_between_folds(worst, record) else f"{later} and {earlier} periods"
    return [
        Finding(
            severity=grade(worst),
            title=f"The {periods} {how}",
            message=f"{overlaps.describe_share(worst, record)} are no later than the last {earlier} row"
            f"{' of their series' * found.by_series}. In use the model must predict a future that it has not seen, "
            f"which is harder.{overlaps.describe_extent(found.overlaps, worst, record)}",
            advice=f"Ask for an out-of-time test: a split by “{column}”, with the {later} period last. If the model "
            "will not be used on later data, set `deployment.future: false`.",
            columns=[column],
        )
    ]
