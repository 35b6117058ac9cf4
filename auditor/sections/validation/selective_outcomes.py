"""Selective labels: outcomes that are seen only for some cases, as when declined applicants can never default."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import estimate_on, is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, Raised, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.errors import ModelError
from auditor.record.record import Record
from auditor.record.rows import HANDFUL, Finding, Question
from auditor.sections.validation import thresholds
from auditor.sections.validation.results import MetricBounds, MissingOutcomeGroup, UnseenOutcomes, ValidationTag
from auditor.stats.association import auc_range
from auditor.stats.binning import quantile_edges
from auditor.stats.cases import Cases
from auditor.stats.estimates import difference
from auditor.stats.metric import Metric, TermValues, Total, share
from auditor.stats.significance import holm
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.groups import grouping_of
from auditor.study.predictor import unpredicted
from auditor.study.preparation import ExclusionReason
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper, Rows, View
from auditor.study.study import Study

FIFTHS = ("lowest", "second", "middle", "fourth", "highest")
MAX_GROUPS = 5
OUTCOME_RANGE = (0.01, 0.99)  # quantiles of the outcomes seen; an amount has no worst case without a range

IF_CENSORED = (
    "If they are blank because follow-up ended early, audit the time to the event: set `task: survival`, with "
    "`columns.duration` and `evaluation.horizon`."
)
BLANK = Total(lambda cases: cases.extra["exclusion"] == ExclusionReason.NO_OUTCOME)
# The rows that should have an outcome.
ELIGIBLE = Total(lambda cases: np.isin(cases.extra["exclusion"], (ExclusionReason.NONE, ExclusionReason.NO_OUTCOME)))


@share("share of blank outcomes", of=ELIGIBLE)
def blank_share(s: TermValues) -> np.ndarray:
    return s[BLANK] / s[ELIGIBLE]


@analysis("design.unseen_outcomes", "Outcomes that were never seen")
def unseen_outcomes(study: Study) -> Evidence[UnseenOutcomes]:
    needs.trait(study, study.traits.has_exchangeable_rows)
    needs.cases(study, "actual")
    blank, as_read = study.test.excluded.get(ExclusionReason.NO_OUTCOME, 0), study.test.as_read
    if not blank:
        return Evidence(UnseenOutcomes(blank=0, total=len(study.test)))
    rows = as_read.sample(SEARCH_ROWS)
    try:
        rows = rows.take(ELIGIBLE.of(_with_prediction_exclusions(rows)))
        found = [*_by_output(study, as_read, rows), *_by_group(study, as_read)]
    except ModelError:
        raise NotAssessed("The model cannot score the rows without an outcome. Complete their features.") from None
    corrected = holm(np.array([each.p_value for each in found], float))
    selections = [each.with_numbers(p_value=p) for each, p in zip(found, corrected, strict=True) if _excess(each) > 0]
    selections.sort(key=lambda each: (not is_significant(each.p_value), -_excess(each)))
    bounds = _metric_bounds(study, rows) if blank >= study.card.privacy.min_group else []
    part = UnseenOutcomes(blank=blank, total=blank + len(study.test), selections=selections[:MAX_GROUPS], bounds=bounds)

    def workpaper() -> pd.DataFrame:
        return pd.concat(as_read.fold(lambda rows: [rows.workpaper(rows.exclusion == ExclusionReason.NO_OUTCOME)]))

    return Evidence(part, workpapers={"selective-outcomes": workpaper})


def _with_exclusions(rows: Rows) -> Cases:
    return rows.facts.with_extra(exclusion=rows.exclusion)


def _with_prediction_exclusions(rows: Rows) -> Cases:
    """Return the cases with their exclusions. A row without a prediction is excluded, as it is in no band."""
    return rows.facts.with_extra(
        exclusion=np.where(unpredicted(rows.cases), ExclusionReason.NO_PREDICTION, rows.exclusion)
    )


def _against_rest(as_read: Dataset, split: Grouper, view: View) -> list[MissingOutcomeGroup]:
    """Compare each group's share of blank outcomes with that of all other rows."""
    sums = as_read.tally([blank_share], split, view)
    inside, outside = sums.measure(blank_share), sums.rest().measure(blank_share)
    compared = zip(inside.value, outside.value, difference(inside, outside).p_value(), strict=True)
    return [MissingOutcomeGroup(share=own, elsewhere=others, p_value=p_value) for own, others, p_value in compared]


def _by_output(study: Study, as_read: Dataset, rows: Rows) -> list[MissingOutcomeGroup]:
    """Compare the predicted classes, or the quintiles of the output."""
    task = study.task
    if task.traits.has_output_per_class or (task.traits.has_classes and not rows.cases.has("score")):
        split = Grouper(len(task.classes), lambda part: np.nan_to_num(part.cases.predicted).astype(np.intp))
        names = [f"those predicted to be “{label}”" for label in task.classes]
    else:
        edges = quantile_edges(task.signal(rows.cases), len(FIFTHS))
        split = Grouper(len(FIFTHS), lambda part: np.searchsorted(edges, task.signal(part.cases)))
        outputs = "scores" if task.traits.has_classes else "predictions"
        names = [f"the {each} fifth of the model's {outputs}" for each in FIFTHS]
    found = _against_rest(as_read, split, _with_prediction_exclusions)
    return [each.model_copy(update={"band": name}) for each, name in zip(found, names, strict=True)]


def _by_group(study: Study, as_read: Dataset) -> list[MissingOutcomeGroup]:
    found = []
    for column in study.card.columns.grouped_by:
        grouping = grouping_of(as_read, (column,))
        compared = _against_rest(as_read, grouping, _with_exclusions)
        for each, group, disclosure in zip(compared, grouping.groups, grouping.disclosure, strict=True):
            if disclosure == Disclosure.SHOWN:
                found.append(each.model_copy(update={"group": group}))
    return found


def _excess(selection: MissingOutcomeGroup) -> float:
    return np.nan if selection.share is None or selection.elsewhere is None else selection.share - selection.elsewhere


def _metric_bounds(study: Study, rows: Rows) -> list[MetricBounds]:
    """Return the worst and best value of each metric, given a sample of rows with and without an outcome."""
    cases, blank, bounds = rows.cases, np.isnan(rows.cases.actual), []
    metrics = study.task.measurable(cases, _bounded_metrics(study))
    seen = overall_sums(study)

    def with_imputed(fill: np.ndarray, metric: Metric) -> float:
        return estimate_on(cases.replace(actual=np.where(blank, fill, cases.actual)), rows.resampler, metric).value[0]

    for metric in metrics:
        if metric.name == "roc_auc":
            worst, best = auc_range(cases.score, cases.actual, cases.weights)
        else:
            worst = with_imputed(_worst_case_outcomes(study, cases), metric)
            best = with_imputed(cases.predicted, metric)
        bounds.append(MetricBounds(metric=metric.name, seen=seen.measure(metric).value[0], worst=worst, best=best))
    return bounds


def _bounded_metrics(study: Study) -> tuple[str, ...]:
    """Return the AUC, and the metrics for which one imputation is the best, or the worst, for all at once."""
    if study.traits.has_positive_class:
        return "roc_auc", "accuracy", "recall", "precision"
    return ("accuracy",) if study.traits.has_classes else ("mae", "rmse")


def _worst_case_outcomes(study: Study, cases: Cases) -> np.ndarray:
    """Return, for each case, the outcome that is furthest from its prediction."""
    if study.traits.has_classes:
        return (cases.predicted + 1) % len(study.task.classes)
    low, high = map(float, np.nanquantile(cases.actual, OUTCOME_RANGE))
    return np.where(cases.predicted > (low + high) / 2, low, high)


@check(
    "selective-outcomes",
    "Are outcomes seen for all kinds of case alike?",
    reads=unseen_outcomes,
    limit=thresholds.BLANK_SHARE_GAP_LIMIT,
    tags=[ValidationTag.MISSING_OUTCOMES],
)
def selective_outcomes(found: UnseenOutcomes, record: Record, limit: float) -> Raised:
    """Tests whether a blank outcome depends on the model's output, or on a sensitive group or segment.

    The limit is the difference in the share that is blank. The finding is medium, or high when a fifth of all outcomes
    are blank. It gives the worst and the best result that the unseen outcomes allow.

    In a binary study, blanks often mean that follow-up ended early, which calls for `task: survival`. That is a low
    finding from a twentieth of the outcomes, and from a fifth a question, which `validation.representative` answers.
    """
    may_be_censored = record.traits.has_positive_class and not record.traits.has_censoring
    past_limit = [each for each in found.selections if _excess(each) > limit]
    cases = record.terms.cases
    if not (worst := next((each for each in past_limit if is_significant(each.p_value)), None)):
        if past_limit and found.blank < thresholds.MIN_BLANK_OUTCOMES and found.blank > limit * found.total:
            needed = wording.about(thresholds.MIN_BLANK_OUTCOMES * found.total / found.blank)
            raise Inconclusive(f"Too few outcomes are blank to tell why. About {needed} {cases} would show it.")
        return _possible_censoring(found, record) if may_be_censored else []
    where = worst.band or f"those {record.where(worst.group)}"
    bounds = "".join(
        f" Over all of them, the {record.label(each.metric)} of {wording.number(each.seen)} could be anywhere from "
        f"{wording.number(each.worst)} to {wording.number(each.best)}."
        for each in found.bounds[:1]
    )
    return [
        Finding(
            severity="high" if found.blank >= thresholds.HIGH_BLANK_SHARE * found.total else "medium",
            title=f"Outcomes are more often unknown among {where}",
            message=f"{found.blank:,} of {record.cases(found.total, 'test')} have no outcome: "
            f"{wording.percent(worst.share)} of this part, against {wording.percent(worst.elsewhere)} of the rest. The "
            f"results describe only those whose outcome was seen.{bounds}",
            advice="Find out why they are blank. Follow up a random sample of them, or limit the claims to the kind of "
            "case whose outcome is seen." + f" {IF_CENSORED}" * may_be_censored,
            columns=list(worst.group),
            group=worst.group,
        )
    ]


def _possible_censoring(found: UnseenOutcomes, record: Record) -> Raised:
    """Point to the survival task. Censored blanks bias the results even where they fall on all kinds of case alike."""
    share, cases = found.blank / found.total, record.terms.cases
    if share < thresholds.MANY_BLANKS_SHARE or found.blank <= HANDFUL or record.card.validation.representative:
        return []
    message = (
        f"{found.blank:,} of {record.cases(found.total, 'test')} have no outcome, and are left out. If follow-up ended "
        f"early for them, while early events were kept, the outcome looks up to {wording.number(1 / (1 - share), 2)} "
        "times as common as it is."
    )
    if share >= thresholds.HIGH_BLANK_SHARE:
        title = "Are the blank outcomes those whose follow-up ended early?"
        return [Question(title=title, message=f"{message} {IF_CENSORED}", answered_by="validation.representative")]
    title = f"The outcome is blank for {wording.percent(share)} of the {cases}"
    return [Finding(severity="low", title=title, message=message, advice=IF_CENSORED)]
