"""Outcomes that are seen only for some, as when declined applicants can never default."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.judging import is_evident
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.errors import ModelError
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.validation.outcome_bounds import bounds_of
from auditor.sections.validation.results import Selection, UnseenOutcomes
from auditor.stats.cases import Cases
from auditor.stats.estimates import difference
from auditor.stats.metric import Terms, Total, share
from auditor.stats.significance import holm
from auditor.study.dataset import Dataset
from auditor.study.exclusions import Exclusion
from auditor.study.groups import grouping_of
from auditor.study.predictor import unpredicted
from auditor.study.privacy import Disclosure
from auditor.study.rows import Rows, Split, View
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

FIFTHS = ("lowest", "second", "middle", "fourth", "highest")
MOST_KEPT = 5
MANY = 0.2  # of the test set
FEWEST_BLANK = 30

BLANK = Total(lambda cases: cases.extra["exclusion"] == Exclusion.NO_OUTCOME)
DUE = Total(lambda cases: np.isin(cases.extra["exclusion"], (Exclusion.NONE, Exclusion.NO_OUTCOME)))


@share("share of blank outcomes", of=DUE)
def blank_share(s: Terms) -> np.ndarray:
    return s[BLANK] / s[DUE]


@analysis("design.unseen_outcomes", "Outcomes that were never seen")
def unseen_outcomes(study: Study) -> Evidence[UnseenOutcomes]:
    needs.trait(study, study.traits.has_exchangeable_rows)
    needs.cases(study, "actual")
    blank, whole = study.test.excluded.get(Exclusion.NO_OUTCOME, 0), study.test.as_read
    if not blank:
        return Evidence(UnseenOutcomes(blank=0, total=len(study.test)))
    rows = whole.sample(SEARCH_ROWS)
    try:
        rows = rows.take(DUE.of(_marked_if_predicted(rows)))
        found = [*_by_output(study, whole, rows), *_by_group(study, whole)]
    except ModelError:
        raise NotAssessed("The model cannot score the rows without an outcome. Complete their features.") from None
    corrected = holm(np.array([each.p_value for each in found], float))
    selections = [each.with_numbers(p_value=p) for each, p in zip(found, corrected, strict=True) if _excess(each) > 0]
    selections.sort(key=lambda each: (not is_evident(each.p_value), -_excess(each)))
    bounds = bounds_of(study, rows) if blank >= study.card.privacy.min_group else []
    part = UnseenOutcomes(blank=blank, total=blank + len(study.test), selections=selections[:MOST_KEPT], bounds=bounds)

    def papers() -> pd.DataFrame:
        return pd.concat(whole.fold(lambda rows: [rows.workpaper(rows.exclusion == Exclusion.NO_OUTCOME)]))

    return Evidence(part, workpapers={"selective-outcomes": papers})


def _marked(rows: Rows) -> Cases:
    return rows.facts.with_extra(exclusion=rows.exclusion)


def _marked_if_predicted(rows: Rows) -> Cases:
    """A row that lacks its prediction too is in no band of the output."""
    return rows.facts.with_extra(exclusion=np.where(unpredicted(rows.cases), Exclusion.NO_PREDICTION, rows.exclusion))


def _against_rest(whole: Dataset, split: Split, view: View) -> list[Selection]:
    sums = whole.tally([blank_share], split, view)
    inside, outside = sums.measure(blank_share), sums.rest().measure(blank_share)
    compared = zip(inside.value, outside.value, difference(inside, outside).p_value(), strict=True)
    return [Selection(share=own, elsewhere=others, p_value=p_value) for own, others, p_value in compared]


def _by_output(study: Study, whole: Dataset, rows: Rows) -> list[Selection]:
    task = study.task
    if task.traits.has_output_per_class or (task.classes and not rows.cases.has("score")):
        split = Split(len(task.classes), lambda part: np.nan_to_num(part.cases.predicted).astype(np.intp))
        names = [f"those predicted to be “{label}”" for label in task.classes]
    else:
        edges = np.quantile(task.signal(rows.cases), np.arange(1, len(FIFTHS)) / len(FIFTHS))
        split = Split(len(FIFTHS), lambda part: np.searchsorted(edges, task.signal(part.cases)))
        names = [f"the {each} fifth of the model's {'scores' if task.classes else 'predictions'}" for each in FIFTHS]
    found = _against_rest(whole, split, _marked_if_predicted)
    return [each.model_copy(update={"band": name}) for each, name in zip(found, names, strict=True)]


def _by_group(study: Study, whole: Dataset) -> list[Selection]:
    found = []
    for column in study.card.columns.grouped_by:
        grouping = grouping_of(whole, (column,))
        compared = _against_rest(whole, grouping, _marked)
        for each, group, how in zip(compared, grouping.groups, grouping.disclosure, strict=True):
            if how == Disclosure.SHOWN:
                found.append(each.model_copy(update={"group": group}))
    return found


def _excess(selection: Selection) -> float:
    return 0 if selection.share is None or selection.elsewhere is None else selection.share - selection.elsewhere


@check("selective-outcomes", "Are outcomes seen for all kinds of case alike?", reads=unseen_outcomes, limit=0.05)
def selective_outcomes(found: UnseenOutcomes, record: Record, limit: float) -> list[Finding]:
    """Tests whether a blank outcome depends on the model's output, or on a sensitive group or segment.

    The limit is the difference in the share that is blank. The finding is medium, or high when a fifth of all outcomes
    are blank. It gives the worst and the best result that the unseen outcomes allow.
    """
    larger = [each for each in found.selections if _excess(each) > limit]
    cases = record.terms.cases
    if not (told := next((each for each in larger if is_evident(each.p_value)), None)):
        if larger and found.blank < FEWEST_BLANK and found.blank > limit * found.total:
            needed = wording.about(FEWEST_BLANK * found.total / found.blank)
            raise Inconclusive(f"Too few outcomes are blank to tell why. About {needed} {cases} would show it.")
        return []
    where = told.band or f"those with {wording.group(told.group)}"
    bounds = "".join(
        f" Over all of them, the {record.label(each.metric)} of {wording.number(each.seen)} could be anywhere from "
        f"{wording.number(each.worst)} to {wording.number(each.best)}."
        for each in found.bounds[:1]
    )
    return [
        Finding(
            severity="high" if found.blank >= MANY * found.total else "medium",
            title=f"Outcomes are more often unknown among {where}",
            message=f"{found.blank:,} of {found.total:,} test {cases} have no outcome: {wording.percent(told.share)} "
            f"of this part, against {wording.percent(told.elsewhere)} of the rest. The results describe only those "
            f"whose outcome was seen.{bounds}",
            advice="Find out why they are blank. Follow up a random sample of them, or limit the claims to the kind of "
            "case whose outcome is seen.",
            columns=list(told.group),
            group=told.group,
        )
    ]
