"""The check for horizons and kinds of series in which a baseline should be kept."""

from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.judging import size_needed
from auditor.analysis.registry import Inconclusive, NotApplicable, check
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.rows import MODEL, Finding, Measure
from auditor.record.tags import Tag
from auditor.sections.performance.forecast_breakdowns import forecasts
from auditor.sections.performance.results import Breakdown, ErrorRatio, Forecasts, Slice
from auditor.stats.significance import ALPHA, holm, rows_to_settle

FEWEST_ROWS = 10  # in a slice, for it to be judged
KINDS_OF_SERIES = {"demand_pattern", "volume_band"}


class Contest(NamedTuple):
    """The model against one baseline, in one slice."""

    breakdown: Breakdown
    part: Slice
    ratio: ErrorRatio

    @property
    def excess(self) -> float:
        """How much larger the model's error is, as a fraction of the baseline's."""
        return (self.ratio.value or 0) - 1

    @property
    def group(self) -> dict[str, str]:
        return {self.breakdown.column: self.part.label}


@check(
    "baseline-wins",
    "Does the model hold its lead at every horizon, and for every kind of series?",
    reads=forecasts,
    limit=0.1,
    related=[Tag.BASELINE],
    tags=[Tag.GROUP_RESULT],
    enforces="baselines",
)
def baseline_wins(found: Forecasts, record: Record, limit: float) -> list[Finding]:
    """Compares a forecast with each baseline by horizon, volume, demand pattern and segment.

    A baseline wins where the model's headline error is larger than its own by more than the limit (0.1 is a tenth),
    and by more than chance explains after correcting for all the comparisons. The finding is medium: keep the
    baseline there. It is low when that baseline is better overall too, which `no-better-than-baseline` reports.
    """
    needs.outcomes(record)
    contests = [
        Contest(breakdown, part, ratio)
        for breakdown in found.breakdowns
        for part in breakdown.slices
        for ratio in part.ratios
        if ratio.p_value is not None and part.rows >= FEWEST_ROWS
    ]
    if not contests:
        raise NotApplicable("There are too few series and origins to compare horizons or kinds of series.")
    corrected = holm(np.array([contest.ratio.p_value for contest in contests]))
    clear = [contest for contest, p_value in zip(contests, corrected, strict=True) if p_value < ALPHA]
    if any(contest.excess > limit for contest in clear):
        return [_finding(record, clear, limit)]
    if doubts := [contest for contest in contests if contest.excess > limit]:
        raise Inconclusive(_doubt(record, min(doubts, key=lambda contest: contest.ratio.p_value or 0)))
    return []


def _finding(record: Record, clear: list[Contest], limit: float) -> Finding:
    """Breakdowns overlap, so one fault shows in several. The one in which it is starkest leads."""
    lost, *others = _by_breakdown([contest for contest in clear if contest.excess > limit])
    worst, rival, where = lost[0], _label(record, lost[0]), _where(record, lost)
    title, message = f"The model loses to {rival} {where}", _seen(record, worst)
    is_news = not _loses_overall(record, worst.ratio.baseline)
    wins = [each for each in clear if each.ratio.baseline == worst.ratio.baseline and each.excess < -limit]
    if is_news and wins:
        best = min(
            wins, key=lambda each: ((each.breakdown.kind, each.part.label) != ("volume_band", "high"), each.excess)
        )
        won = _where(record, [best])
        title = f"The model beats {rival} {won}, and loses {where}"
        if {worst.breakdown.kind, best.breakdown.kind} <= KINDS_OF_SERIES:
            title = title.removesuffix(_noun(record)) + "ones"
        message += f" {wording.capital(won)} its error is {wording.percent(-best.excess)} smaller."
    if others:
        also = (f"to {_label(record, each[0])} {_where(record, each)}".removeprefix(f"to {rival} ") for each in others)
        message += f" It also loses {'; '.join(also)}."
    return Finding(
        severity="medium" if is_news else "low",
        title=title,
        message=message,
        advice=f"Keep {rival} {where} until a model beats it there.{_caveat(record, worst)}",
        columns=list(worst.group),
        group=worst.group,
    )


def _by_breakdown(losses: list[Contest]) -> list[list[Contest]]:
    """Each breakdown's losses to the baseline that wins most clearly in it, the clearest first."""
    gathered: dict[str, list[Contest]] = {}
    for loss in sorted(losses, key=lambda each: -(each.ratio.low or 0)):
        alike = gathered.setdefault(loss.breakdown.column, [])
        if not alike or alike[0].ratio.baseline == loss.ratio.baseline:
            alike.append(loss)
    return list(gathered.values())


def _label(record: Record, contest: Contest) -> str:
    described = record.sections.performance.baselines
    labels = {baseline.name: baseline.label for baseline in described.baselines} if described else {}
    return labels.get(contest.ratio.baseline, contest.ratio.baseline)


def _where(record: Record, contests: list[Contest]) -> str:
    """Some slices of one breakdown, as in "on intermittent products"."""
    breakdown = contests[0].breakdown
    labels = [part.label for part in breakdown.slices if any(part is each.part for each in contests)]
    if breakdown.kind == "horizon":
        return f"at horizon{'s' * (len(labels) > 1 or ' ' in labels[0])} {wording.listed(_runs(labels), most=4)}"
    if breakdown.kind in ("segment", "series"):
        return f"for {breakdown.column} {wording.in_quotes(labels, most=3)}"
    suffix = "-volume" * (breakdown.kind == "volume_band")
    kinds = ("new" if label == "no history" else label + suffix for label in labels)
    return f"on {wording.listed(kinds)} {_noun(record)}"


def _noun(record: Record) -> str:
    return record.card.terms.entities or "series"


def _runs(horizons: list[str]) -> list[str]:
    """Joins horizons, or bands of them, that follow each other."""
    runs: list[list[int]] = []
    for label in horizons:
        ends = [int(end) for end in label.split(" to ")]
        if runs and ends[0] == runs[-1][-1] + 1:
            runs[-1] = [runs[-1][0], ends[-1]]
        else:
            runs.append(ends)
    return [" to ".join(map(str, dict.fromkeys(run))) for run in runs]


def _both(record: Record, metric: str | None, contest: Contest) -> list[Measure]:
    rows = (record.measure(metric, subject=name, group=contest.group) for name in (MODEL, contest.ratio.baseline))
    return [row for row in rows if row]


def _seen(record: Record, contest: Contest) -> str:
    ours, theirs = _both(record, record.study.headline, contest)
    size = f"{contest.part.series:,} series, {ours.n:,} {record.terms.cases}"
    where = f"{wording.capital(_where(record, [contest]))} ({size})"
    if ours.value is None:  # withheld
        return f"{where} its {record.label(ours.metric)} is about {wording.percent(contest.excess)} larger."
    return (
        f"{where} its {record.label(ours.metric)} is {wording.estimate(ours)}, against "
        f"{wording.estimate(theirs)}: an error {wording.percent(contest.excess)} larger."
    )


def _loses_overall(record: Record, baseline: str) -> bool:
    rows = (row for row in record.comparisons if (row.against, row.metric) == (baseline, record.study.headline))
    return any(side_of(row) > 0 for row in rows)


def _caveat(record: Record, contest: Contest) -> str:
    """Absolute errors reward a forecast of the median, which is often zero."""
    errors = [row.value for row in _both(record, "rmse", contest) if row.value is not None]
    caveat = " If rare, large misses cost most, compare again: the model’s squared error is the smaller."
    return caveat if len(errors) == 2 and errors[0] < errors[1] else ""


def _doubt(record: Record, contest: Contest) -> str:
    rows, reach = record.study.sets["test"].rows, contest.excess + 1 - (contest.ratio.low or 0)
    needed = rows_to_settle(rows, 2 * reach, contest.excess) or 0  # the correction about doubles the reach
    return (
        f"{wording.capital(_where(record, [contest]))} the error is {wording.percent(contest.excess)} larger than that "
        f"of {_label(record, contest)}, which may be chance. About {size_needed(record, needed)} would settle it."
    )
