"""The calibration chapter: whether predictions can be taken at face value, and how unsure a single one is."""

from typing import NamedTuple

from auditor.record.amounts import in_people, percents
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.report.charts import Figure
from auditor.sections.calibration import figures
from auditor.sections.calibration.results import (
    TOP_LABEL,
    Conformal,
    Coverage,
    Grade,
    Grades,
    Means,
    ProbabilityDiagram,
    Recalibration,
    Reliability,
)
from auditor.wording import capital, estimate, listed, lower_first, number, paragraph, percent

METHODS = {"platt": "Platt scaling", "isotonic": "isotonic regression"}
SHIFTS = ("covariate-shift", "prevalence-shift")
OF_GRADES = ("grade-understated", "grades-out-of-order")
OF_LATER_RESULTS = ("monitoring-limit", "performance-change")
LOWEST_GROUPS = 2
WORTH_HAVING = 0.005  # a gain in the Brier score, as a share of it
SLACK = 0.02  # the coverage of conformal sets also varies with the cases that they were built on


class Opening(NamedTuple):
    heading: str
    lead: str
    figure: Figure | None


def compose(record: Record) -> Chapter | None:
    found = record.sections.calibration
    if found.reliability:
        heading, lead, figure = _of_probabilities(record, found.reliability)
    elif found.means:
        heading, lead, figure = _of_means(record, found.means)
    elif found.grades:
        heading, lead, figure = _of_scores(record, found.grades)
    else:
        return None
    values = {
        "found": found,
        "diagrams": _diagram_rows(found.reliability) if found.reliability else [],
        "grade_tables": _grade_tables(record, found.grades) if found.grades and found.reliability else [],
        "recalibration": _recalibration(record, found.recalibration) if found.recalibration else None,
        "doubts": _doubts(record, found.conformal) if found.conformal else [],
        "coverages": _coverages(found.conformal) if found.conformal else [],
    }
    return Chapter(heading, lead, {"diagram": figure}, values)


def _heading(record: Record, code: str, passed: str, unsettled: str) -> str:
    """A finding of this section leads, the newest data first. Nothing is called well over a fault in later data."""
    if findings := record.findings_of(code, *OF_GRADES):
        return min(findings, key=lambda each: (not each.is_serious, each.dataset == "test", each.code != code)).title
    if not record.passed(code):
        return unsettled
    if any(each.dataset == "monitoring" and each.is_serious for each in record.findings_of(*OF_LATER_RESULTS)):
        return "Calibration is within this check’s limit, but not every result holds in the monitoring data"
    return passed


def _of_probabilities(record: Record, found: Reliability) -> Opening:
    first = found.diagrams[0]
    heading = _heading(
        record,
        "miscalibration",
        "The probabilities hold overall, but not in every group"
        if record.findings_of("subgroup-miscalibration")
        else "The probabilities can be taken at face value",
        "It is not settled whether the probabilities can be taken at face value",
    )
    predicted, observed = percents(first)
    if len(found.diagrams) > 1:
        lead = f"On average the model gives its likeliest class {predicted}, and that class is right for {observed}."
        figure = figures.by_class(record, list(found.diagrams))
    else:
        lead = f"The model expects the outcome in {predicted} of {record.terms.cases}, and {observed} had it."
        figure = figures.one_diagram(record, first, is_share=True)
    lead += f" The widest gap: {lower_first(in_people(record, first))}"
    if found.monitoring:
        predicted, observed = percents(found.monitoring[0])
        lead += f" In the monitoring data it expects {predicted}, and {observed} was seen."
    return Opening(heading, lead, figure)


def _of_means(record: Record, found: Means) -> Opening:
    heading = _heading(
        record,
        "biased-predictions",
        "Predictions hold overall, but not in every group"
        if record.findings_of("subgroup-miscalibration")
        else "No material bias is seen, in low or in high predictions",
        "It is not settled whether predictions are right on average",
    )
    widest = found.diagram.widest
    lead = paragraph(
        capital(_totals(found)),
        f"The gap is widest for {widest.n:,} {record.terms.cases} predicted at about {number(widest.predicted)}, whose "
        f"mean outcome was {estimate(widest.observed)}.",
        f"In the monitoring data, {_totals(found.monitoring)}" if found.monitoring else "",
    )
    return Opening(heading, lead, figures.one_diagram(record, found.diagram, is_share=False))


def _totals(found: Means) -> str:
    diagram, ratio = found.diagram, found.observed_expected
    so = f", so observed over expected is {estimate(ratio)}" if ratio and ratio.value else ""
    return f"the mean prediction is {number(diagram.predicted)}, and the mean outcome {number(diagram.observed)}{so}."


def _of_scores(record: Record, found: Grades) -> Opening:
    heading = _heading(
        record,
        "grades-out-of-order",
        "No band of the score is clearly out of order",
        "The scores are not probabilities",
    )
    rates = [grade.observed.value for grade in found.grades if grade.reason is None]
    lead = "The scores rank cases, and cannot be read as risks."
    if len(rates) > 1:
        lead += f" {percent(rates[0])} had the outcome in the safest band, and {percent(rates[-1])} in the riskiest."
    return Opening(heading, lead, figures.by_grade(record, found))


def _diagram_rows(found: Reliability) -> list[tuple[str, ProbabilityDiagram]]:
    """Each diagram with its name: its class, or its set, or nothing if it is alone."""
    first, *classes = found.diagrams
    later = [("Monitoring set", each) for each in found.monitoring[:1]]
    name = capital(TOP_LABEL) if classes else "Test set" if later else ""
    if classes and later:
        later = [(f"{name}, monitoring", found.monitoring[0])]
    return [(name, first), *later, *((each.label, each) for each in classes)]


def _grade_tables(record: Record, found: Grades) -> list[tuple[str, list[Grade]]]:
    """The grades of each set, with their headings."""
    understated = {each.dataset for each in record.findings_of("grade-understated")}
    in_order = ": none is shown to be out of order" * record.passed("grades-out-of-order")
    too_low = ": risk is understated"
    test = (f"By grade{too_low if 'test' in understated else in_order}", found.grades)
    later = (f"By grade, in the monitoring data{too_low * ('monitoring' in understated)}", found.monitoring)
    return [test, later] if found.monitoring else [test]


def _recalibration(record: Record, found: Recalibration) -> tuple[str, str]:
    """The verdict, and its grounds."""
    brier = [remedy for remedy in found.remedies if remedy.metric == "brier"]
    changes = listed(f"{estimate(each.change, signed=True)} with {METHODS[each.method]}" for each in brier)
    sure = [-(each.change.value or 0) for each in brier if side_of(each.change) < 0]
    how = (
        "Both were fitted on the validation set."
        if found.fitted_on == "validation"
        else "Both were cross-fitted: each fifth of the test set was corrected by a fit to the rest."
    )
    score = record.measure("brier")
    is_slight = max(sure, default=0) < WORTH_HAVING * ((score and score.value) or 0)
    verdict = "is not shown to help" if not sure else "would help very little" if is_slight else "would help"
    where = " in the test set" * ("monitoring" in record.study.sets)
    return f"Recalibration {verdict}{where}.", f"The Brier score would change by {changes}; lower is better. {how}"


def _coverages(found: Conformal) -> list[Coverage]:
    return [found.overall, *found.by_class, *found.by_group[:LOWEST_GROUPS]]


def _doubts(record: Record, found: Conformal) -> list[str]:
    """Why new cases may not be like those that the sets were built on."""
    reasons = {
        "the model is used on later periods": record.card.expects_future or record.traits.has_series,
        "this audit found drift": record.findings_of(*SHIFTS),
        "coverage already falls short": (found.overall.coverage.high or 1) < (found.level or 0) - SLACK,
    }
    return [reason for reason, holds in reasons.items() if holds]
