"""Test cases that the model did not answer, and how much they could change the result."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.analysis.scored_sets import overall_sums
from auditor.analysis.unanswered import ExcludedRows, bounding_imputations, unanswered
from auditor.record.record import Record
from auditor.record.rows import HANDFUL, Finding, Severity
from auditor.record.tags import Tag
from auditor.sections.performance.results import MissingPredictions
from auditor.sections.performance.thresholds import MISSING_HIGH, MISSING_MEDIUM, MISSING_SHARE_LIMIT
from auditor.stats.metrics.regression import ACTUAL_SQUARED
from auditor.stats.sums import tally
from auditor.study.preparation import ExclusionReason
from auditor.study.rows import WHOLE, Rows
from auditor.study.study import Study


@analysis("performance.missing_predictions", "Cases without a prediction")
def count_missing(study: Study) -> Evidence[MissingPredictions]:
    """Count the cases without a prediction, and bound the headline metric by filling them at their extremes."""
    if study.task.may_lack_predictions:
        raise NotApplicable("An item without a score is not retrieved, and already counts against the model.")
    test, blank, metric = study.test, unanswered(study), study.headline
    found = MissingPredictions(blank=blank, total=blank + len(test))
    if not blank:
        return Evidence(found)
    if metric:
        left_out = ExcludedRows(study, [ExclusionReason.NO_PREDICTION])
        seen = overall_sums(study).measure(metric).value[0]
        folds = (left_out.added_to(test.map_reduce(), WHOLE, fill) for fill in bounding_imputations(study))
        values = [tally(fold, test.resampler, [metric]).measure(metric).value[0] for fold in folds]
        worst, best = max(values, key=metric.badness), min(values, key=metric.badness)
        # The worst case of an error has no natural scale, and is vast even for blanks that fall at random.
        at_stake = abs(worst - seen) if study.traits.has_classes else _share_of_variation(study)
        found = found.with_numbers(metric=metric.name, at_stake=round(at_stake, 2))
        if blank >= study.card.privacy.min_group:
            found = found.with_numbers(seen=seen, worst=worst, best=best)

    def blank_rows(rows: Rows) -> list[pd.DataFrame]:
        return [rows.workpaper(rows.exclusion == ExclusionReason.NO_PREDICTION)]

    return Evidence(found, workpapers={"missing-predictions": lambda: pd.concat(test.as_read.fold(blank_rows))})


def _share_of_variation(study: Study) -> float:
    """Return the unanswered cases' share of the outcomes' sum of squares about their mean."""

    def squares(rows: Rows) -> np.ndarray:
        each = ACTUAL_SQUARED.of(rows.facts) * rows.facts.weights
        return np.array(
            [each[rows.exclusion == why].sum() for why in (ExclusionReason.NO_PREDICTION, ExclusionReason.NONE)]
        )

    blank, answered = study.test.as_read.fold(squares)
    return blank / (blank + answered)


@check(
    "missing-predictions",
    "Does the model answer every case?",
    reads=count_missing,
    limit=MISSING_SHARE_LIMIT,
    explains=[Tag.CALIBRATION],
    tags=[Tag.UNANSWERED, Tag.INVALIDATES],
)
def missing_predictions(found: MissingPredictions, record: Record, limit: float) -> list[Finding]:
    """Counts the test cases whose stored prediction is blank, or for which the model returns NaN.

    They are left out of the measures, so a model can look better by not answering its hard cases. The limit is their
    share of the test set. What is at stake is the most that they could lower the headline measure or, for a predicted
    number, their share of the outcomes' variation. The finding is high when the share or the stake reaches 10%, medium
    when the share passes the limit or the stake reaches 5%, and otherwise low. Five cases or fewer are low, unless they
    are a tenth of the test set. Whatever their number, they count against every requirement.
    """
    if not found.blank:
        return []
    share, cases = found.blank / found.total, record.terms.cases
    bounds = ""
    if found.metric and found.worst is not None and found.best is not None:
        low, high = map(wording.number, sorted([found.worst, found.best]))
        bounds = (
            f"The {record.label(found.metric)} is {wording.number(found.seen)} on those; over all {cases} it could be "
            f"anywhere from {low} to {high}."
        )
    return [
        Finding(
            severity=_severity(found, limit),
            title=f"The model gives no prediction for {wording.percent(share)} of the {cases}",
            message=wording.paragraph(
                f"It left {found.blank:,} of {record.cases(found.total, 'test')} unanswered, and the measures describe "
                f"only the other {found.total - found.blank:,}.",
                bounds,
                "The requirements count each unanswered one at its worst." * bool(record.requirements),
            ),
            advice=f"Find out why they are blank. If such {cases} get a default decision in use, or go to a person, "
            "fill that decision in and audit again.",
        )
    ]


def _severity(found: MissingPredictions, limit: float) -> Severity:
    share = found.blank / found.total
    at_stake = share if found.at_stake is None else found.at_stake
    if share >= MISSING_HIGH:
        return "high"
    if found.blank <= HANDFUL:
        return "low"
    return "high" if at_stake >= MISSING_HIGH else "medium" if share > limit or at_stake >= MISSING_MEDIUM else "low"
