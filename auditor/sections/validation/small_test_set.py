"""Whether the test set is large enough for what is claimed from it."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import Evidence, analysis, check
from auditor.analysis.resampling import are_independent
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.validation.results import Criterion, Size
from auditor.stats import sample_size
from auditor.stats.fitted import log_odds
from auditor.stats.metric import Metric
from auditor.stats.metrics import binary
from auditor.stats.sample_size import WIDTHS, Z
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

WIDTH = WIDTHS["roc_auc"]
RELATIVE_WIDTH = 0.2  # an error known to within a tenth either way
FLOOR = 100
FAR_SHORT = 2
CALIBRATION = ("observed_expected", "calibration_slope")
UNREACHABLE = 1e9


@analysis("design.size", "The size of the test set")
def size(study: Study) -> Evidence[Size]:
    headline, rows = needs.headline(study), len(study.test)
    units = round(rows / study.test.resampler.rows_per_unit)
    if not study.traits.has_positive_class:
        # One outlier can make the interval of a squared error wide at any size.
        metric = (headline.name == "rmse" and study.task.metric("mae")) or headline
        return Evidence(Size(rows=rows, units=units, criteria=_by_interval(study, metric), floor=FLOOR))
    if not (scarcer := overall_sums(study).count(headline)[0]):
        return Evidence(Size(rows=rows, units=units, criteria=[], floor=None))
    criteria = ([] if headline.name in WIDTHS else _by_interval(study, headline)) + _by_formula(study, headline)
    return Evidence(Size(rows=rows, units=units, criteria=criteria, floor=np.ceil(FLOOR * rows / scarcer)))


def _by_interval(study: Study, metric: Metric) -> list[Criterion]:
    """From how wide the metric's interval is at this size."""
    found = overall_sums(study).measure(metric)
    width, scale = (WIDTH, 1) if metric.better == "higher" else (RELATIVE_WIDTH, found.value[0])
    needed = len(study.test) * (2 * Z * found.error[0] / (width * scale)) ** 2
    return [Criterion(metric=metric.name, width=width, needed=np.ceil(needed))] if needed < UNREACHABLE else []


def _by_formula(study: Study, headline: Metric) -> list[Criterion]:
    """Riley's criteria for a binary outcome."""
    sums, cases = overall_sums(study), study.test.sample(SEARCH_ROWS).cases
    share, needed = sums.measure(binary.prevalence), {}
    prevalence = share.value[0]
    if headline.name == "roc_auc":
        needed["roc_auc"] = sample_size.for_auc(prevalence, sums.measure(headline).value[0], WIDTH)
    if cases.has("probability"):
        needed["observed_expected"] = sample_size.for_observed_expected(prevalence, WIDTHS["observed_expected"])
        needed["calibration_slope"] = sample_size.for_slope(
            log_odds(cases.probability), cases.weights, WIDTHS["calibration_slope"]
        )
    if not are_independent(study):  # repeated entities and weights make a row worth less
        inflation = np.fmax(1, share.error[0] ** 2 * len(study.test) / (prevalence * (1 - prevalence)))
        needed = {name: rows * inflation for name, rows in needed.items()}
    return [
        Criterion(metric=name, width=WIDTHS[name], needed=np.ceil(rows))
        for name, rows in needed.items()
        if rows < UNREACHABLE
    ]


@check("small-test-set", "Is the test set large enough?", reads=size, limit=WIDTH)
def small_test_set(found: Size, record: Record, limit: float) -> list[Finding]:
    """The limit is the widest 95% interval of the headline metric; for an error, twice that share of its value.

    The finding is medium when the test set has under half the rows for that, under 100 rows or, in a binary task,
    under 100 of either outcome. It is low when it is less short, or misses only Riley's criteria for calibration:
    intervals 0.2 wide for observed over expected cases and for the slope. A wider limit relaxes all of these in step.
    """
    cases, ease = record.terms.cases, (WIDTH / limit) ** 2 if limit > 0 else 1
    if found.floor is None:
        message = f"All {found.rows:,} test {cases} have the same outcome, so most measures cannot be estimated."
        advice = f"Test on at least {FLOOR} {cases} of each outcome."
        return [Finding(severity="medium", title="The test set holds only one outcome", message=message, advice=advice)]
    missed = [each for each in found.criteria if each.needed * ease > found.rows]
    under_floor = found.floor * ease > found.rows
    if not (missed or under_floor):
        return []
    basic = max([found.floor, *(each.needed for each in missed if each.metric not in CALIBRATION)])
    is_serious = under_floor or basic * ease > FAR_SHORT * found.rows
    needed = ease * (basic if is_serious else max(each.needed for each in missed))
    events = record.study.sets["test"].events
    among = "" if events is None else f", with {events:,} {record.terms.events}"
    takes = _takes(record, missed, found.floor if under_floor and record.traits.has_positive_class else None, ease)
    if found.units < found.rows and record.study.unit != cases:
        among += f", from {found.units:,} {record.study.unit}" if found.units > 1 else ", which all belong together"
        cases_needed = f"{wording.about(needed * found.units / found.rows)} {record.study.unit}"
    else:
        cases_needed = f"{wording.about(needed)} {cases}"
    return [
        Finding(
            severity="medium" if is_serious else "low",
            title="The test set is " + ("too small for a firm result" if is_serious else "smaller than is advised"),
            message=f"The test set has {found.rows:,} {cases}{among}{takes}. Another sample of this size could give "
            "clearly different figures.",
            advice=f"Test on about {cases_needed}. Until then, quote the intervals and not the single figures.",
        )
    ]


def _takes(record: Record, missed: list[Criterion], floor: int | None, ease: float) -> str:
    """The rows that each missed aim takes, as the end of a sentence."""
    aims = [(floor, f"hold {round(FLOOR * ease)} of each outcome")] if floor else []
    aims += [(each.needed, f"know the {record.label(each.metric)} closely") for each in missed]
    wants = wording.listed(f"{wording.about(rows * ease)} {record.terms.cases} to {aim}" for rows, aim in aims)
    return f", and needs about {wants}" if wants else ""
