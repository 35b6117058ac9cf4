"""The calibration chapter: whether predictions can be taken at face value, and how unsure a single one is."""

from math import inf

from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report.chapter import Chapter
from auditor.report.charts import (
    Figure,
)
from auditor.report.table_layout import row_cap
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.factor_exhibits import factor_exhibits
from auditor.sections.calibration.figures import class_figure, diagram_figure, grade_figure
from auditor.sections.calibration.grade_tables import grade_tables, migration_table
from auditor.sections.calibration.results import (
    TOP_LABEL,
    CalibrationTag,
    Conformal,
    Coverage,
    Grades,
    Means,
    ProbabilityDiagram,
    Recalibration,
    Reliability,
    StatedIntervals,
)
from auditor.sections.calibration.sentences import mean_names, share_texts, widest_gap_sentence
from auditor.sections.calibration.settings import CalibrationSettings
from auditor.wording import (
    amount,
    capital,
    counted,
    decimals_of,
    estimate,
    exact_percent,
    listed,
    lower_first,
    number,
    paragraph,
    percent,
    percent_estimate,
    point,
)

METHODS = {"platt": "Platt scaling", "isotonic": "isotonic regression"}
BRIER_DECIMALS = 4
LOWEST_GROUPS = 2
Opening = tuple[str, str, Figure | None]  # the heading, the lead and the main figure


def compose(record: Record) -> Chapter | None:
    found = record.sections.calibration
    if found.reliability:
        heading, lead, figure = _open_with_probabilities(record, found.reliability)
    elif found.means:
        heading, lead, figure = _open_with_means(record, found.means)
    elif found.grades:
        heading, lead, figure = _open_with_scores(record, found.grades)
    else:
        return None
    grades = found.grades
    values = {
        "found": found,
        "diagram_note": _diagram_note(found.reliability) if found.reliability else "",
        "diagram_codes": [*record.codes_tagged(Tag.PROBABILITIES), *record.codes_tagged(CalibrationTag.MEANS)],
        "grade_codes": record.codes_tagged(Tag.GRADE_CALIBRATION, CalibrationTag.GRADE_ORDER),
        "interval_codes": record.codes_tagged(CalibrationTag.STATED_INTERVALS),
        "own_intervals": _own_intervals_sentences(found.stated_intervals) if found.stated_intervals else "",
        "conformal": _conformal_sentences(record, found.conformal) if found.conformal else "",
        "asks_for_conformal": record.card.calibration.coverage != CalibrationSettings().coverage,
        "diagrams": _diagram_rows(found.reliability) if found.reliability else [],
        "grade_tables": grade_tables(record, grades) if grades and (grades.column or found.reliability) else [],
        "migration": migration_table(record, grades, grades.migration) if grades and grades.migration else None,
        "recalibration": _recalibration(record, found.recalibration) if found.recalibration else None,
        "coverages": _coverages(found.conformal) if found.conformal else [],
    }
    return Chapter(heading, lead, {"diagram": figure}, values, factor_exhibits(record))


def _heading(record: Record, tag: str, passed: str, unsettled: str) -> str:
    """Return the title of the gravest and newest finding, or else the verdict of the check with this tag."""
    if findings := record.findings_tagged(
        tag, Tag.GRADE_CALIBRATION, CalibrationTag.GRADE_ORDER, CalibrationTag.FACTORS
    ):
        main = record.codes_tagged(tag)
        return min(
            findings, key=lambda each: (not each.is_serious, each.dataset == "test", each.code not in main)
        ).title
    if not record.passed_tagged(tag):
        return unsettled
    if any(each.dataset == "monitoring" and each.is_serious for each in record.findings_tagged(Tag.LATER_RESULTS)):
        return "Calibration holds, but not every result holds in the monitoring data"
    return passed


def _open_with_probabilities(record: Record, found: Reliability) -> Opening:
    first = found.diagrams[0]
    heading = _heading(
        record,
        Tag.PROBABILITIES,
        "The probabilities hold overall, but not in every group"
        if record.findings_tagged(Tag.GROUP_CALIBRATION)
        else "The probabilities can be taken at face value",
        "It is not settled whether the probabilities can be taken at face value",
    )
    predicted, observed = share_texts(first)
    if len(found.diagrams) > 1:
        lead = f"On average the model gives its likeliest class {predicted}, and that class is right for {observed}."
        figure = class_figure(record, list(found.diagrams))
    else:
        lead = f"The model expects the outcome in {predicted} of {record.terms.cases}, and {observed} had it."
        if first.slope.value is not None and first.observed_expected.value is not None:
            lead += (
                f" Observed over expected is {estimate(first.observed_expected)} and the calibration slope is "
                f"{estimate(first.slope)}; both should be 1."
            )
        figure = diagram_figure(record, first, is_share=True)
    if not record.findings_tagged(Tag.PROBABILITIES) and (widest := widest_gap_sentence(record, first)):
        lead += f" At the widest gap, {lower_first(widest)}"
    if found.monitoring:
        predicted, observed = share_texts(found.monitoring[0])
        lead += f" In the monitoring data it expects {predicted}, and {observed} was seen."
    return heading, lead, figure


def _open_with_means(record: Record, found: Means) -> Opening:
    heading = _heading(
        record,
        CalibrationTag.MEANS,
        "Predictions hold overall, but not in every group"
        if record.findings_tagged(Tag.GROUP_CALIBRATION)
        else "No material bias is seen, in low or in high predictions",
        "It is not settled whether predictions are right on average",
    )
    widest = found.diagram.widest
    lead = paragraph(
        capital(_totals(record, found)),
        f"The gap is widest for {record.cases(widest.n)} predicted at about "
        f"{amount(widest.predicted)}, whose {mean_names(record)[1]} was {estimate(widest.observed)}.",
        f"In the monitoring data, {_totals(record, found.monitoring)}" if found.monitoring else "",
    )
    return heading, lead, diagram_figure(record, found.diagram, is_share=False)


def _totals(record: Record, found: Means) -> str:
    predicted, observed = mean_names(record)
    diagram, ratio = found.diagram, found.observed_expected
    clause = f", so observed over expected is {estimate(ratio)}" if ratio and ratio.value else ""
    return f"the {predicted} is {amount(diagram.predicted)}, and the {observed} {amount(diagram.observed)}{clause}."


def _open_with_scores(record: Record, found: Grades) -> Opening:
    passed, unsettled = "No band of the score is clearly out of order", "The scores are not probabilities"
    heading = _heading(record, CalibrationTag.GRADE_ORDER, passed, unsettled)
    rates = [grade.observed.value for grade in found.grades if grade.reason is None]
    lead = f"The scores rank {record.terms.cases}, and cannot be read as risks."
    if len(rates) > 1:
        lead += (
            f" The outcome’s rate is {percent(rates[0])} in the safest band, and {percent(rates[-1])} in the riskiest."
        )
    return heading, lead, grade_figure(record, found)


def _diagram_rows(found: Reliability) -> list[tuple[str, ProbabilityDiagram]]:
    """Return each diagram with its row's name: its class, its set, or nothing if it is the only one."""
    first, *classes = found.diagrams
    monitored = [("Monitoring set", each) for each in found.monitoring[:1]]
    name = capital(TOP_LABEL) if classes else "Test set" if monitored else ""
    if classes and monitored:
        monitored = [(f"{name}, monitoring", found.monitoring[0])]
    return [(name, first), *monitored, *((each.label, each) for each in classes)]


def _recalibration(record: Record, found: Recalibration) -> tuple[str, str]:
    """Return a verdict on recalibration, and the sentence that supports it."""
    brier = [remedy for remedy in found.remedies if remedy.metric == "brier"]
    changes = listed(f"{estimate(each.change, signed=True)} with {METHODS[each.method]}" for each in brier)
    gains = [-each.change.value for each in brier if each.change.value is not None and side_of(each.change) < 0]
    how = (
        "Both were fitted on the validation set."
        if found.fitted_on == "validation"
        else "Both were cross-fitted: each fifth of the test set was corrected by a fit to the rest."
    )
    score = record.measure("brier")
    is_slight = gains and score and score.value and max(gains) < thresholds.WORTHWHILE_BRIER_GAIN * score.value
    verdict = "is not shown to help" if not gains else "would help very little" if is_slight else "would help"
    where = " in the test set" * ("monitoring" in record.study.sets)
    return f"Recalibration {verdict}{where}.", f"The Brier score would change by {changes}; lower is better. {how}"


def _coverages(found: Conformal) -> list[Coverage]:
    """Return the rows of the table of coverage, or none if the overall result is all that there is."""
    parts = [*found.by_class, *found.by_group[: row_cap(LOWEST_GROUPS)]]
    return [found.overall, *parts] if parts and found.overall.size is not None else []


def _conformal_sentences(record: Record, found: Conformal) -> str:
    cases = record.terms.cases
    if found.overall.size is None or found.level is None:
        return (
            f"No margin can be given for a single prediction: a few of the {cases} that were set aside to find one "
            "carry most of the weight."
        )
    aim, source = exact_percent(found.level), "validation" if found.calibrated_on == "validation" else "test"
    if found.by_class:
        none = f", and none, since no class is likely enough, for {percent(found.empty)}" if found.empty else ""
        rule = (
            f"To be right {aim} of the time, the model must be allowed to name a set of classes. It names just one "
            f"for {percent(found.single)} of {cases}{none}."
        )
    else:
        margin = amount(found.overall.size / 2)
        rule = f"To hold the outcome {aim} of the time, a prediction needs a margin of ±{margin}."
    least, doubts = _least_covered_class(found), _exchangeability_doubts(record, found)
    only = f" (only {percent(least.coverage.value)} {record.where(least.group)})" if least else ""
    return paragraph(
        rule,
        f"This rule (split conformal prediction) was set on {record.cases(found.calibration_rows)} of the {source} "
        f"set, and held for {percent_estimate(found.overall.coverage)} of {found.overall.n:,} others.",
        f"It holds on average, not in each group{only}, and only while new {cases} are like these.",
        f"That cannot be assumed here, since {listed(doubts)}." if doubts else "",
    )


def _least_covered_class(found: Conformal) -> Coverage | None:
    """Return the class with the lowest coverage, of those whose whole interval is under the aim."""
    short = [row for row in found.by_class if found.level and side_of(row.coverage, found.level) < 0]
    return min(short, key=lambda row: inf if row.coverage.value is None else row.coverage.value, default=None)


def _exchangeability_doubts(record: Record, found: Conformal) -> list[str]:
    """Return the reasons to doubt that new cases are like those on which the conformal sets were calibrated."""
    is_short = found.level and side_of(found.overall.coverage, found.level - thresholds.COVERAGE_SLACK) < 0
    reasons = {
        "the model is used on later periods": record.card.expects_future or record.traits.has_series,
        "this audit found drift": record.findings_tagged(Tag.DATA_SHIFT),
        "coverage already falls short": is_short,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _diagram_note(found: Reliability) -> str:
    rarest = counted(found.classes_left_out, "rarest class was", "rarest classes were").removeprefix("1 ")
    return paragraph(
        "Ideally, observed / expected is 1, the intercept 0 and the slope 1; a slope under 1 means that the "
        "probabilities are too extreme. “By chance” is the mean gap that a perfect model would show.",
        f"The {rarest} not tested." if found.classes_left_out else "",
        _brier_sentence(found),
    )


def _brier_sentence(found: Reliability) -> str:
    first = found.diagrams[0]
    parts, decimals = first.brier_parts, max(decimals_of(first.brier) or BRIER_DECIMALS, BRIER_DECIMALS)
    return (
        f"The Brier score{' of the likeliest class' * (len(found.diagrams) > 1)}, {estimate(first.brier)}, is "
        f"{number(parts.uncertainty, decimals)} for the uncertainty of the outcome, less "
        f"{number(parts.discrimination, decimals)} for what the model tells apart, plus "
        f"{number(parts.miscalibration, decimals)} for miscalibration."
    )


def _own_intervals_sentences(found: StatedIntervals) -> str:
    """Return the sentences on the model's intervals: their coverage, their width, and any that are irregular."""
    claim = f"and claim {exact_percent(found.level)}" if found.level else "at a level that the card does not state"
    width = f"{'The finite ones' if found.infinite else 'They'} are {point(found.width)} wide on average."
    missed, open_ended = "as missing the outcome.", "any outcome on that side."
    kinds = [
        (found.blank, "is blank, and counts", "are blank, and count", missed),
        (found.crossed, "starts above its end, and counts", "start above their end, and count", missed),
        (found.infinite, "has an infinite end, and so holds", "have an infinite end, and so hold", open_ended),
    ]
    return paragraph(
        f"The model’s own intervals hold {percent_estimate(found.coverage)} of the outcomes, {claim}.",
        "" if found.width.value is None else width,
        *(f"{counted(n, f'interval {one}', f'intervals {many}')} {end}" for n, one, many, end in kinds if n),
    )
