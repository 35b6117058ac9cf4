"""Whether the test set is large enough for what is claimed from it."""

import numpy as np
from scipy.special import ndtri

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import are_independent, interval
from auditor.analysis.registry import Evidence, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.validation import thresholds
from auditor.sections.validation.results import SampleSize, SizeCriterion, ValidationTag
from auditor.stats.fitted import log_odds
from auditor.stats.metric import Metric
from auditor.stats.metrics import binary
from auditor.stats.metrics.rates import POISSON
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.study import Study

WIDTHS = {"roc_auc": 0.1, "observed_expected": 0.2, "calibration_slope": 0.2}  # of 95% intervals, as in Riley et al.
DEFAULT_WIDTH = WIDTHS["roc_auc"]
CALIBRATION_METRICS = ("observed_expected", "calibration_slope")
UNREACHABLE = 1e9  # rows; a criterion that needs more is not reported
Z = 1.96


@analysis("design.size", "The size of the test set")
def size(study: Study) -> Evidence[SampleSize]:
    headline, rows = needs.headline(study), len(study.test)
    units = round(rows / study.test.resampler.rows_per_unit)
    if not study.traits.has_positive_class:
        # One outlier can make the interval of a squared error wide at any size.
        metric = (headline.name == "rmse" and study.task.metric("mae")) or headline
        criteria = _criterion_from_interval(study, metric)
        floor, width = thresholds.MIN_OUTCOME_CASES, _width_of_total(study, units)
        return Evidence(SampleSize(rows=rows, units=units, criteria=criteria, floor=floor, width=width))
    if not (minority := overall_sums(study).count(headline)[0]):
        return Evidence(SampleSize(rows=rows, units=units, criteria=[], floor=None))
    criteria = [] if headline.name in WIDTHS else _criterion_from_interval(study, headline)
    criteria += _riley_criteria(study, headline)
    floor = np.ceil(thresholds.MIN_OUTCOME_CASES * rows / minority)
    width = _width(study, headline) if minority >= thresholds.MIN_CASES_FOR_WIDTH else None
    return Evidence(SampleSize(rows=rows, units=units, criteria=criteria, floor=floor, width=width))


def _width(study: Study, metric: Metric) -> float:
    """Return the width of the metric's interval, scaled to 95% so that the card's confidence cannot narrow it."""
    found = interval(overall_sums(study).measure(metric))
    if found.low is None or found.high is None:
        return np.nan
    return (found.high - found.low) * Z / ndtri((1 + study.card.evaluation.confidence) / 2)


def _width_of_total(study: Study, units: int) -> float | None:
    """Return the width of observed over expected for counts over an exposure, on the scale of the limit.

    A row may be a cell of many policies. More of them narrow this interval, but never that of the mean deviance.
    """
    ratio = study.task.metric("observed_expected")
    is_frequency = study.card.columns.exposure and study.task.power == POISSON
    if not (ratio and is_frequency and units >= thresholds.MIN_CASES_FOR_WIDTH):
        return None
    return _width(study, ratio) * DEFAULT_WIDTH / WIDTHS[ratio.name]


def _criterion_from_interval(study: Study, metric: Metric) -> list[SizeCriterion]:
    """Return the rows needed for the target width, scaled from the metric's present standard error."""
    found = overall_sums(study).measure(metric)
    width, scale = (DEFAULT_WIDTH, 1) if metric.sign > 0 else (thresholds.ERROR_INTERVAL_WIDTH, found.value[0])
    needed = len(study.test) * (2 * Z * found.error[0] / (width * scale)) ** 2
    return [SizeCriterion(metric=metric.name, width=width, needed=np.ceil(needed))] if needed < UNREACHABLE else []


def _riley_criteria(study: Study, headline: Metric) -> list[SizeCriterion]:
    """Return the sample sizes of Riley et al. (2021) for validating a model of a binary outcome."""
    sums, cases = overall_sums(study), study.test.sample(SEARCH_ROWS).cases
    share, needed = sums.measure(binary.prevalence), {}
    prevalence = share.value[0]
    if headline.name == "roc_auc":
        needed["roc_auc"] = size_for_auc(prevalence, sums.measure(headline).value[0], DEFAULT_WIDTH)
    if cases.has("probability"):
        needed["observed_expected"] = size_for_observed_expected(prevalence, WIDTHS["observed_expected"])
        needed["calibration_slope"] = size_for_slope(
            log_odds(cases.probability), cases.weights, WIDTHS["calibration_slope"]
        )
    if not are_independent(study):  # repeated entities and weights make a row worth less
        design_effect = np.fmax(1, share.error[0] ** 2 * len(study.test) / (prevalence * (1 - prevalence)))
        needed = {name: rows * design_effect for name, rows in needed.items()}
    return [
        SizeCriterion(metric=name, width=WIDTHS[name], needed=np.ceil(rows))
        for name, rows in needed.items()
        if rows < UNREACHABLE
    ]


@check(
    "small-test-set", "Is the test set large enough?", reads=size, limit=DEFAULT_WIDTH, tags=[ValidationTag.SAMPLE_SIZE]
)
def small_test_set(found: SampleSize, record: Record, limit: float) -> list[Finding]:
    """The limit is the widest 95% interval of the headline metric; for an error, twice that share of its value.

    The finding is medium when the test set has under half the rows for that, under 100 rows or, in a binary task,
    under 100 of either outcome. It is low when the interval is within the limit all the same, on at least 30 of each
    outcome; when it is less short; or when it misses only Riley's criteria for calibration: intervals 0.2 wide for
    observed over expected cases and for the slope. A wider limit relaxes all of these in step.
    For counts over an exposure it is also low when 30 rows or more give that interval for observed over expected.
    """
    cases = record.terms.cases
    factor = (DEFAULT_WIDTH / limit) ** 2 if limit > 0 else 1  # the rows needed fall with the square of the width
    if found.floor is None:
        message = f"With one outcome among {record.cases(found.rows, 'test')}, most measures cannot be estimated."
        advice = f"Test on at least {thresholds.MIN_OUTCOME_CASES} {cases} of each outcome."
        return [Finding(severity="medium", title="The test set holds only one outcome", message=message, advice=advice)]
    missed = [each for each in found.criteria if each.needed * factor > found.rows]
    under_floor = found.floor * factor > found.rows
    if not (missed or under_floor):
        return []
    essential = max([found.floor, *(each.needed for each in missed if each.metric not in CALIBRATION_METRICS)])
    is_narrow = found.width is not None and found.width <= limit
    is_serious = not is_narrow and (under_floor or essential * factor > thresholds.SERIOUS_SHORTFALL * found.rows)
    needed = factor * (essential if is_serious else max([found.floor, *(each.needed for each in missed)]))
    events = record.study.sets["test"].events
    among = "" if events is None else f", with {wording.count_of(events, record.terms.events)}"
    needs_clause = _needs_clause(
        record, missed, found.floor if under_floor and record.traits.has_positive_class else None, factor
    )
    if found.units < found.rows and record.study.unit != cases:
        among += f", from {found.units:,} {record.study.unit}" if found.units > 1 else ", which all belong together"
        cases_needed = f"{wording.about(needed * found.units / found.rows)} {record.study.unit}"
    else:
        cases_needed = f"{wording.about(needed)} {cases}"
    return [
        Finding(
            severity="medium" if is_serious else "low",
            title="The test set is " + ("too small for a firm result" if is_serious else "smaller than is advised"),
            message=f"The test set has {record.cases(found.rows)}{among}{needs_clause}. Another sample of this size "
            "could give clearly different figures.",
            advice=f"Test on about {cases_needed}. Until then, quote the intervals and not the point estimates.",
        )
    ]


def _needs_clause(record: Record, missed: list[SizeCriterion], floor: int | None, factor: float) -> str:
    """Return the end of a sentence that gives the rows needed for each missed criterion."""
    aims = [(floor, f"hold {round(thresholds.MIN_OUTCOME_CASES * factor)} of each outcome")] if floor else []
    aims += [(each.needed, f"know the {record.label(each.metric)} closely") for each in missed]
    wants = wording.listed(f"{wording.about(rows * factor)} {record.terms.cases} to {aim}" for rows, aim in aims)
    return f", and needs about {wants}" if wants else ""


def size_for_observed_expected(prevalence: float, width: float) -> float:
    """Return the size at which a 95% interval has this width (Riley et al. 2021, doi 10.1002/sim.9025)."""
    log_error = np.arcsinh(width / 2) / Z
    return (1 - prevalence) / (prevalence * log_error**2)


def size_for_auc(prevalence: float, auc: float, width: float) -> float:
    """Solve Newcombe's variance of the AUC, (a + b·n) / n², for n."""
    spread = auc * (1 - auc) / (prevalence * (1 - prevalence))
    shape = (1 - auc) / (2 - auc) + auc / (1 + auc)
    a, b, variance = spread * (1 - shape), spread * shape / 2, (width / (2 * Z)) ** 2
    return (b + np.sqrt(b * b + 4 * a * variance)) / (2 * variance)


def size_for_slope(log_odds: np.ndarray, weights: np.ndarray, width: float) -> float:
    """Use the Fisher information of the calibration slope, assuming that the model is calibrated."""
    information = weights / weights.sum() / (2 + 2 * np.cosh(log_odds))
    centred = log_odds - np.average(log_odds, weights=information)
    return (2 * Z / width) ** 2 / (information @ centred**2)
