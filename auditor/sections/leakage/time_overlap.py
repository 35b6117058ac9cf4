"""Whether the test set starts after the other sets have ended, and after their outcomes were known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.times import elapsed, is_dated
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding, Severity
from auditor.record.tags import Tag
from auditor.sections.leakage import overlap_findings, overlaps
from auditor.sections.leakage.overlaps import Pair
from auditor.sections.leakage.results import Early, Periods
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hashed

MOSTLY = 0.5


@dataclass(frozen=True, eq=False)
class Ends:
    """When a set ends: in each series, since each has its own origin."""

    series: str | None
    last: pd.Series

    def since(self, rows: Rows) -> np.ndarray:
        """The days or periods by which each row is later; NaN where that cannot be told."""
        return elapsed(rows) - self.last.reindex(_series(rows, self.series)).to_numpy()

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.since(rows) <= 0


def _series(rows: Rows, column: str | None) -> np.ndarray:
    return hashed(rows.frame[column]) if column else np.zeros(len(rows), np.uint64)


@memoize
def _ends(study: Study, role: str) -> Ends:
    series = study.card.columns.series if study.traits.has_series else None
    parts = study.sets[role].fold(lambda rows: [pd.Series(elapsed(rows)).groupby(_series(rows, series)).max()])
    return Ends(series, pd.concat(parts).groupby(level=0).max())


def markers(study: Study) -> dict[Pair, Ends]:
    """The test rows that are no later than the end of another set. A validation set may lie in the training period."""
    if study.card.columns.origin and study.model is None:
        raise NotApplicable("In a back-test each forecast has an origin of its own, before the time that it forecasts.")
    needs.dataset(study, "test", time := needs.column(study, "time"))
    pairs = [pair for pair in overlaps.pairs_with(study, time) if pair[0] == "test"]
    if len({study.sets[role].example.time.dtype.kind for pair in pairs for role in pair}) > 1:
        raise NotAssessed(f"'{time}' holds dates in one set and not in another. Write it alike in every set.")
    return {(role, against): _ends(study, against) for role, against in pairs}


def outcome_delay(study: Study, rows: Rows) -> float:
    """The days that an outcome takes to be known. They say nothing of numbered periods."""
    return (study.card.validation.horizon_days or 0) if is_dated(rows) else 0


@analysis("design.periods", "The order of the sets in time")
def periods(study: Study) -> Evidence[Periods]:
    marked = markers(study)
    found = [_overlap(study, *pair, ends) for pair, ends in marked.items()]
    if all(overlap.length is None for overlap in found):
        raise NotAssessed(f"No row's '{study.card.columns.time}' can be compared with an earlier set. Fill it in.")
    by_series = any(ends.series for ends in marked.values())
    part = Periods(overlaps=found, in_days=is_dated(study.test.example), by_series=by_series)
    return Evidence(part, workpapers={"time-overlap": overlaps.workpaper(study, marked)})


def _overlap(study: Study, role: str, against: str, ends: Ends) -> Early:
    horizon = outcome_delay(study, study.test.example)

    def census(rows: Rows) -> tuple[int, int, list[float]]:
        since = ends.since(rows)
        return int((since == 0).sum()), int(((since > 0) & (since < horizon)).sum()), [np.fmin.reduce(since)]

    ties, within_horizon, earliest = study.sets[role].fold(census)
    overlap = overlaps.overlap(study, role, against, ends)
    return Early(**dict(overlap), ties=ties, within_horizon=within_horizon, length=-np.fmin.reduce(earliest))


def _duration(length: float | None, *, in_days: bool) -> str:
    amount, unit = abs(length or 0), "day" if in_days else "period"
    if in_days and amount < 1:
        amount, unit = 24 * amount, "hour"
    rounded = round(amount, 1) or float(f"{amount:.1g}")
    return f"{wording.exact(rounded)} {unit}{'s' * (rounded != 1)}"


@check(
    "time-overlap",
    "Is the model tested on a later period, if it will be used on one?",
    reads=periods,
    limit=0.0,
    related=["entity-overlap"],
    tags=[Tag.LEAK],
    enforces="deployment.future",
    fault="overlapping periods",
)
def time_overlap(found: Periods, record: Record, limit: float) -> list[Finding]:
    """Counts the test rows that are no later than the end of the training or the validation set.

    It passes if `deployment.future` is false. A validation set may lie within the training period. Forecasts are judged
    within each series. The finding is low up to the limit, a share of the test set, and when the sets merely meet on
    one date. It is high when a tenth of the test rows lie in the training period, or those rows score clearly better
    than the rest.
    """

    def grade(overlap: Early) -> Severity:
        merely_meet = overlap.ties == overlap.rows < MOSTLY * overlap.total and not record.traits.has_series
        return "low" if merely_meet else overlap_findings.severity(overlap, limit)

    told = overlap_findings.gravest(found.overlaps, grade)
    if told is None or not record.card.expects_future:
        return []
    later, earlier, column = SET_NAMES[told.dataset], SET_NAMES[told.against], str(record.card.columns.time)
    how = f"overlap by {_duration(told.length, in_days=found.in_days)}" if told.length else "meet at the same time"
    return [
        Finding(
            severity=grade(told),
            title=f"The {later} and {earlier} periods {how}",
            message=f"{overlap_findings.share_of(told, record)} are no later than the last {earlier} row"
            f"{' of their series' * found.by_series}. In use the model must predict a future that it has not seen, "
            f"which is harder.{overlap_findings.extent(found.overlaps, told, record)}",
            advice=f"Split by “{column}”, with the {later} period last, then fit and test again. If the model will not "
            "be used on later data, set `deployment.future: false`.",
            columns=[column],
        )
    ]


@check(
    "horizon-gap",
    "Were the training outcomes known when the test began?",
    reads=periods,
    limit=0.01,
    tags=[Tag.LEAK, Tag.PROCEDURAL],
    fault="too short a gap before the test",
)
def horizon_gap(found: Periods, record: Record, limit: float) -> list[Finding]:
    """An outcome takes `validation.horizon_days` to be known, so the test period should start that long after training.

    Otherwise the model has learnt from events that lay in the future of the first test rows. The finding is medium,
    or low up to the limit, a share of the test set.
    """
    horizon = record.card.validation.horizon_days
    gaps = found.overlaps
    if not (record.card.expects_future and found.in_days and gaps) or any(each.rows > each.ties for each in gaps):
        raise NotApplicable("It applies to a test set of later dates than the training set's.")
    if horizon is None:
        if record.traits.has_series:
            raise NotApplicable("A forecast's outcome is known at its own time.")
        raise NotAssessed("It is not said how long an outcome takes. Give `validation.horizon_days`.")
    told = max(gaps, key=lambda each: (each.within_horizon > 0, each.against == "train"))
    if not told.within_horizon:
        return []
    earlier = SET_NAMES[told.against]
    gap, takes = (_duration(each, in_days=True) for each in (told.length, horizon))
    return [
        Finding(
            severity="medium" if told.within_horizon / told.total > limit and told.against == "train" else "low",
            title=f"The test starts {gap} after the {earlier} set, but outcomes take {takes}",
            message=f"When the first {told.within_horizon:,} test {record.terms.cases} were due a prediction, the last "
            f"{earlier} outcomes were not yet known. A model in use could not have learnt from them.",
            advice=f"Leave a gap of {takes} between the {earlier} and test periods.",
            columns=[str(record.card.columns.time)],
        )
    ]
