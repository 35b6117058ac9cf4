"""The page of a periodic review: each key measure and each PSI, period by period, against amber and red limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import floor, log10, sqrt
from statistics import NormalDist, median
from typing import NamedTuple

from auditor import wording
from auditor.compare.periods import periods_of, reference_of
from auditor.record.record import Record
from auditor.record.rows import Finding, Measure, margin
from auditor.report.charts import XY, Axis, Figure, Panel, Points, ReferenceLine
from auditor.report.conclusion import open_findings
from auditor.sections.drift.results import Period, StabilityIndex
from auditor.sections.drift.settings import MonitoringCriterion
from auditor.sections.drift.thresholds import (
    CALIBRATION_SCALE,
    ERROR_SCALE,
    LARGE_PSI,
    NOTABLE_CHANGE,
    NOTABLE_PSI,
    REVIEW_SIGMAS,
    ROLLBACK_SIGMAS,
)

MOST_PERIODS, MOST_MEASURES, MOST_INPUTS = 7, 8, 4  # that fit on the page
MOST_ROWS_BESIDE_A_FIGURE = 10
MOSTLY = 0.9
LIGHTS = ("red", "amber", "green")


class Limit(NamedTuple):
    """The values that are allowed."""

    least: float | None
    most: float | None
    is_declared: bool = True

    @property
    def text(self) -> str:
        ends = [("below", self.least), ("above", self.most)]
        return " or ".join(f"{side} {wording.exact(end)}" for side, end in ends if end is not None)

    def is_crossed(self, value: float | None) -> bool:
        return margin(value, self.least, self.most) < 0


class Cell(NamedTuple):
    text: str
    light: str = ""  # one of LIGHTS; empty without a limit
    is_sure: bool = True  # false where its interval reaches across the limit
    value: float | None = None


@dataclass(frozen=True)
class Row:
    label: str  # as it is written inside a sentence
    amber: Limit | None
    red: Limit | None
    cells: list[Cell | None]

    @property
    def latest(self) -> Cell | None:
        return next(filter(None, reversed(self.cells)), None)


@dataclass(frozen=True)
class PeriodicReview:
    heading: str
    lead: str
    periods: list[Period]
    names: list[str]  # of the periods
    known: list[int | None]  # the cases with outcomes, in a period where many lack one
    rows: list[Row]
    notes: list[str]
    findings: list[Finding]  # the audit's open ones, which no light may seem to contradict
    figure: Figure | None

    @property
    def light(self) -> str:
        """The worst of the latest lights; empty if some measure has none for the latest period."""
        crossed = next((light for light in LIGHTS[:2] if _in_light(self.rows, light)), "")
        return crossed or "green" * (all(row.cells[-1] for row in self.rows) and bool(_in_light(self.rows, "green")))


def periodic_review(record: Record) -> PeriodicReview | None:
    """Return the page, or None for an audit with one period alone."""
    every = periods_of(record)
    if len(every) < 2:
        return None
    reference = reference_of(every, record)
    is_kept = reference in every[-MOST_PERIODS:]
    periods = every[-MOST_PERIODS:] if is_kept else [reference, *every[1 - MOST_PERIODS :]]
    own = [at for at, each in enumerate(periods) if each.version == reference.version]
    found = [  # a light that only an earlier version has is not this one's
        [row for row in rows if any(row.cells[at] for at in own)]
        for rows in (_measures(record, periods, reference), _stability(record, periods))
    ]
    measured, stability = _worst(found[0], MOST_MEASURES), _worst(found[1], 1 + MOST_INPUTS)
    if not (rows := [*measured, *stability]):
        return None
    names = _names(periods)
    return PeriodicReview(
        heading=_heading(rows),
        lead=_lead(record, rows, periods),
        periods=periods,
        names=names,
        known=[min((row.n for row in each.measures if row.n < MOSTLY * each.n), default=None) for each in periods],
        rows=rows,
        notes=list(_notes(record, rows, bool(stability), len(every) - len(periods), sum(map(len, found)) - len(rows))),
        findings=open_findings(record),
        figure=_figure([*measured[:1], *stability[:1]], names) if len(rows) <= MOST_ROWS_BESIDE_A_FIGURE else None,
    )


def _worst(rows: list[Row], most: int) -> list[Row]:
    """Return the first row and those with the worst latest lights, in their order: none that is cut is worse."""
    worst_first = [*rows[:1], *_in_light(rows, "red"), *_in_light(rows, "amber"), *rows]
    kept = list(dict.fromkeys(row.label for row in worst_first))[:most]
    return [row for row in rows if row.label in kept]


def _measures(record: Record, periods: list[Period], reference: Period) -> Iterator[Row]:
    """Yield a row for each measure of the audit: the headline, those with a limit, and then the other key ones."""
    watch = record.card.monitoring
    required = [
        MonitoringCriterion(**each.model_dump(include={"metric", "min", "max", "at"}))
        for each in record.card.requirements
        if not (each.by or each.scenario)
    ]
    limited = [(each.metric, each.at) for each in (*watch.limits, *watch.rollback, *required) if not each.by]
    wanted = [(record.study.headline, None), *limited, *((name, None) for name in record.study.key_metrics)]
    keys = dict.fromkeys((name, record.cut_off(name, at)) for name, at in wanted if name in record.metrics)
    for name, at in keys:

        def is_own(each: Measure | MonitoringCriterion, key: tuple = (name, at)) -> bool:
            return (each.metric, record.cut_off(each.metric or "", each.at)) == key

        first, *found = (next(filter(is_own, each.measures), None) for each in (reference, *periods))
        amber, red, promised = (
            _strictest([each for each in criteria if is_own(each) and not each.by])
            for criteria in (watch.limits, watch.rollback, required)
        )
        red = red or promised
        if not (amber or red) and first:
            rows = median([each.n for each in found if each and each is not first] or [first.n])
            amber, red = (_control_limit(record, first, rows, reach) for reach in (REVIEW_SIGMAS, ROLLBACK_SIGMAS))
        if any(cells := [_measure_cell(each, amber, red) for each in found]):
            yield Row(record.label(name, at), amber, red, cells)


def _strictest(criteria: Sequence[MonitoringCriterion]) -> Limit | None:
    least = max((each.min for each in criteria if each.min is not None), default=None)
    most = min((end for each in criteria if (end := each.psi or each.max) is not None), default=None)
    return Limit(least, most) if criteria else None


def _control_limit(record: Record, first: Measure, rows: float, reach: int) -> Limit | None:
    """Return a Shewhart limit: so many standard errors of the difference between the first test and a usual period."""
    if first.value is None or first.low is None or first.high is None or first.low == first.high:
        return None
    error = (first.high - first.low) / 2 / NormalDist().inv_cdf((1 + record.provenance.confidence) / 2)
    facts = record.metrics[first.metric]
    if not facts.sign and facts.ideal is None and (reach == ROLLBACK_SIGMAS or record.traits.has_series):
        return None  # a change with no bad direction is worth a look at most, and a forecast is meant to move
    spread = max(error * sqrt(1 + first.n / rows), _least_change(record, first.metric, first.value) / REVIEW_SIGMAS)
    usual = [first.value, *([] if facts.ideal is None else [facts.ideal])]  # to come nearer the ideal is no fault
    decimals = -floor(log10(spread / 2))
    low, high = round(min(usual) - reach * spread, decimals), round(max(usual) + reach * spread, decimals)
    has_low, has_high = (
        facts.sign >= 0 and (low > 0 or not facts.is_share),
        facts.sign <= 0 and (high < 1 or not facts.is_share),
    )
    return Limit(low if has_low else None, high if has_high else None, False) if has_low or has_high else None


def _least_change(record: Record, metric: str, value: float) -> float:
    """Return the smallest change that matters, on the scales of `performance-change`. Large periods show any change."""
    facts = record.metrics[metric]
    if facts.ideal is not None and not facts.in_outcome_units:
        return NOTABLE_CHANGE / CALIBRATION_SCALE
    if facts.ideal is not None:  # a bias is near 0, so the headline error gives its scale
        error = record.measure(record.study.headline)
        value = error.value if error and error.value and record.metrics[error.metric].in_outcome_units else value
    if facts.in_outcome_units:
        return abs(value) * NOTABLE_CHANGE / ERROR_SCALE
    return NOTABLE_CHANGE * min(1, abs(value) / CALIBRATION_SCALE)  # five points are too many of a rare thing


def _light(value: float, ends: Sequence[float | None], amber: Limit | None, red: Limit | None) -> tuple[str, bool]:
    """Return the light of a value, and whether its `ends` cross the limit too."""
    for light, limit in (("red", red), ("amber", amber)):
        if limit and limit.is_crossed(value):
            side = (
                limit._replace(most=None)
                if limit.least is not None and value < limit.least
                else limit._replace(least=None)
            )
            return light, all(map(side.is_crossed, ends))
    return "green" if amber or red else "", True


def _measure_cell(row: Measure | None, amber: Limit | None, red: Limit | None) -> Cell | None:
    if row is None or row.value is None:
        return None
    light, is_sure = _light(row.value, [row.low, row.high], amber, red)
    if light == "green" and (worst := red or amber):
        is_sure = not any(map(worst.is_crossed, (row.low, row.high)))
    return Cell(wording.point(row), light, is_sure, row.value)


def _stability(record: Record, periods: list[Period]) -> Iterator[Row]:
    """Yield a row for the predictions, and for each column that the latest period follows."""
    watch = record.card.monitoring
    named = {each.column for each in (*watch.limits, *watch.rollback)}
    columns = sorted(periods[-1].inputs, key=lambda name: name not in named)
    for column in (None, *columns):
        amber, red = (
            _strictest([each for each in criteria if each.psi and each.column in (None, column)])
            for criteria in (watch.limits, watch.rollback)
        )
        if not (amber or red):
            amber, red = (Limit(None, most, is_declared=False) for most in (NOTABLE_PSI, LARGE_PSI))
        found = [each.inputs.get(column) if column else each.predictions for each in periods]
        if any(cells := [_psi_cell(each, amber, red) for each in found]):
            yield Row(
                f"PSI of {f'“{record.column_label(column)}”' if column else 'the predictions'}", amber, red, cells
            )


def _psi_cell(found: StabilityIndex | None, amber: Limit | None, red: Limit | None) -> Cell | None:
    if found is None or found.value is None:
        return None
    if amber and not amber.is_declared and amber.is_crossed(found.value) and not found.shown:
        amber = red = None  # the usual limits are for large samples: 100 cases have a PSI near 0.1 by chance alone
    return Cell(wording.number(found.value, 2), *_light(found.value, [found.shown], amber, red), found.value)


def _names(periods: list[Period]) -> list[str]:
    """Return a short name for each period, such as "2027 Q1". None is given twice."""
    has_versions = len({each.version for each in periods}) > 1
    names: list[str] = []
    for each in periods:
        name = "Test" if each.dataset == "test" else "Later"
        if each.is_dated and each.span and each.dataset == "monitoring":
            first, last = (f"{end[:4]} Q{(int(end[5:7]) + 2) // 3}" for end in each.span)
            name = first if first == last else f"{first} to {last}"
        elif sum(other.dataset == each.dataset for other in periods) > 1:
            name += f" to {each.span[1][:7]}" if each.is_dated and each.span else f" of {each.audited:%Y-%m}"
        name += f", v{each.version.removeprefix('v')}" if has_versions and each.version else ""
        repeats = sum(other.partition(" (")[0] == name for other in names)
        names.append(f"{name} ({repeats + 1})" if repeats else name)
    return names


def _in_light(rows: list[Row], light: str) -> list[Row]:
    return [row for row in rows if row.latest and row.latest.light == light]


def _heading(rows: list[Row]) -> str:
    for light in LIGHTS[:2]:
        if crossed := _in_light(rows, light):
            what = crossed[0].label if len(crossed) == 1 else f"{len(crossed)} of {len(rows)} measures"
            is_sure = any(row.latest and row.latest.is_sure for row in crossed)
            doubt = "" if is_sure else ", though chance could explain it"
            return wording.capital(f"{what} {'is' if len(crossed) == 1 else 'are'} now {light}{doubt}")
    is_whole = all(row.cells[-1] for row in rows)
    if not any(row.cells[-1] and row.cells[-1].light for row in rows):
        return "The latest period could not be held to any limit"
    return "No measure is past a limit now" if is_whole else "No limit is crossed, but not all could be measured"


def _lead(record: Record, rows: list[Row], periods: list[Period]) -> str:
    last = periods[-1]
    when = f", {wording.period(last.span)}," if last.span else ""
    said = [f"The latest period{when} has {record.cases(last.n)}."]
    for light in LIGHTS[:2]:
        if crossed := _in_light(rows, light):
            said.append(f"{light.capitalize()}: {wording.listed((row.label for row in crossed), most=4)}.")
    if waiting := [row.label for row in rows if not row.cells[-1]]:
        said.append(f"It has no result for {wording.listed(waiting, most=3)}, so the latest earlier one counts.")
    return " ".join(said)


def _notes(record: Record, rows: list[Row], has_stability: bool, periods_cut: int, rows_cut: int) -> Iterator[str]:
    yield "Amber calls for a look into the model, and red for its withdrawal or a recorded decision to keep it."
    if any(cell and not cell.is_sure for row in rows for cell in row.cells):
        yield "A question mark means that the interval spans the limit, so chance could have decided the light."
    if any(limit and not limit.is_declared for row in rows for limit in (row.amber, row.red)):
        yield (
            f"* Limits that are not declared: "
            f"{REVIEW_SIGMAS} and {ROLLBACK_SIGMAS} standard errors from this version’s first test, or "
            "more where that is a slight change; for a PSI beyond chance, the usual limits. They raise no finding, as "
            "`monitoring.limits` and `monitoring.rollback` do."
        )
    if has_stability:
        yield "The population stability index (PSI) is 0 where a period is distributed as the test was."
    else:
        yield "Stability (PSI) was not measured. Give `data.monitoring`."
    if any(each.by or each.windows > 1 for each in (*record.card.monitoring.limits, *record.card.monitoring.rollback)):
        yield "Limits on groups, or on several windows in a row, are judged in the dossier’s chapter on drift."
    cut = {"earlier period": periods_cut, "more measure": rows_cut}
    if rest := wording.listed(wording.counted(count, noun) for noun, count in cut.items() if count):
        yield f"Only in audit.json: {rest}."


def _figure(rows: list[Row], names: list[str]) -> Figure | None:
    """Return the course of the headline and of the predictions' PSI. Two periods make no course."""

    def panel(row: Row) -> Panel:
        ends = [(light, end) for light, limit in (("Amber", row.amber), ("Red", row.red)) if limit for end in limit[:2]]
        lines = [ReferenceLine(y=end, label=light) for light, end in ends if end is not None]
        places = [str(each) for each in range(1, len(names) + 1)]
        points = Points(places, [cell.value if cell else None for cell in row.cells], joined=True)
        return Panel(wording.capital(row.label), [points, *lines], Axis("Period", "category"))

    caption = f"{wording.capital(wording.listed(row.label for row in rows))} in the table’s periods, with the limits."
    return Figure(XY([panel(row) for row in rows], height=105), caption, caption) if len(names) > 2 else None
