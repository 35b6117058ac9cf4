"""A test set that lacks the hard cases which the training set has."""

import numpy as np
from scipy.special import pdtr

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.measures import comparison_metric, contrast, estimate_on, is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, Raised, analysis, check
from auditor.analysis.scored_sets import NO_TRAINING_RESULT, sums_of_set
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.validation import thresholds
from auditor.sections.validation.results import Difficulty, HardCases
from auditor.stats.cases import Cases
from auditor.stats.estimates import difference
from auditor.stats.metric import Metric, TermValues, Total, share
from auditor.study.study import Study

HARD = Total(lambda cases: cases.extra["is_hard"])
ALL = Total(lambda cases: np.ones(len(cases)))


@share("share of hard cases", of=ALL)
def hard_share(s: TermValues) -> np.ndarray:
    return s[HARD] / s[ALL]


@analysis("design.hard_cases", "Hard cases in the training and test sets")
def hard_cases(study: Study) -> Evidence[HardCases]:
    needs.trait(study, study.traits.has_exchangeable_rows)
    metric = comparison_metric(study) or needs.headline(study)
    train = needs.dataset(study, "train", outcomes=True)
    found = []
    has_reference = reference_models.can_be_fitted(study) and not study.texts
    if has_reference and (unseen := reference_models.held_out_and_test_cases(study)):
        found.append(_difficulty(study, metric, *unseen, is_reference=True))
    if sums_of_set(study, "train"):
        own = train.enriched_sample(reference_models.QUICK_ROWS).cases, reference_models.tested_rows(study).cases
        found.append(_difficulty(study, metric, *own, is_reference=False))
    if not found:
        raise NotAssessed(NO_TRAINING_RESULT)
    return Evidence(HardCases(metric=metric.name, by_model=found))


def _difficulty(study: Study, metric: Metric, train: Cases, test: Cases, *, is_reference: bool) -> Difficulty:
    """Compare one model's results, and its share of hard cases, on training and on test rows."""
    in_train, in_test = study.sets["train"].resampler, study.test.resampler
    hard_train, hard_test = _with_hard_marked(study, train, test)
    expected, seen = estimate_on(hard_train, in_train, hard_share), estimate_on(hard_test, in_test, hard_share)
    return Difficulty(
        is_reference=is_reference,
        result=contrast(metric, estimate_on(test, in_test, metric), estimate_on(train, in_train, metric)),
        in_training=expected.value[0],
        in_test=seen.value[0],
        p_value=difference(seen, expected, independent=True).p_value()[0],
        expected=expected.value[0] * len(test),
    )


def _with_hard_marked(study: Study, train: Cases, test: Cases) -> tuple[Cases, Cases]:
    """Mark the cases whose loss is in the upper tail of the training losses, within their class if they have one."""
    both = Cases.joined([each.replace(weight=None) for each in (train, test)])  # only an enriched sample has weights
    loss, is_training = study.task.loss(both), np.arange(len(both)) < len(train)
    strata = both.actual if study.traits.has_classes else np.zeros(len(both))
    tails, shares = np.zeros((len(both), 2), bool), np.array([thresholds.HARD_SHARE, thresholds.HARDEST_SHARE])
    for stratum in np.unique(strata[is_training]):
        own = strata == stratum
        tails[own] = loss[own, None] > np.nanquantile(loss[own & is_training], 1 - shares)
    # Dropping a few outliers leaves most of the wider tail, but empties its end. So may a split of entities, by chance.
    expected, seen = tails[is_training, 1].mean() * len(test), tails[~is_training, 1].sum()
    is_cut = pdtr(seen, expected) < thresholds.EMPTY_TAIL_P_VALUE and seen < thresholds.HARD_SHARE * expected
    is_mostly_left = tails[~is_training, 0].mean() > thresholds.HARDEST_SHARE
    is_hard = tails[:, int(is_cut and is_mostly_left and not study.card.columns.entity)]
    return train.with_extra(is_hard=is_hard[is_training]), test.with_extra(is_hard=is_hard[~is_training])


def _share_left(found: Difficulty) -> float:
    """Return the test set's share of hard cases over the training set's; NaN if that is unknown."""
    return found.in_test / found.in_training if found.in_test is not None and found.in_training else np.nan


def _is_too_easy(found: Difficulty) -> bool:
    is_better = found.result.gain is not None and found.result.gain >= thresholds.FLATTERING_GAIN
    return is_better and is_significant(found.p_value) and _share_left(found) <= thresholds.FEW_HARD_LEFT


def _is_overwhelming(found: Difficulty) -> bool:
    return found.p_value is not None and found.p_value < thresholds.OVERWHELMING_P_VALUE


@check(
    "filtered-test-set",
    "Does the test set keep its hard cases?",
    reads=hard_cases,
    tags=[Tag.SPLIT_FAULT],
    explains=[Tag.CALIBRATION],
)
def filtered_test_set(found: HardCases, record: Record, limit: None) -> Raised:
    """Counts the test rows that are predicted as badly as the worst tenth of the training rows of their class.

    Where only the worst 3% are missing, as when outliers are dropped, it counts those instead.
    It does so for the model, and for a quick one on training rows that it has not seen. A test set with significantly
    fewer, at most 60% as many, and a better result, raises a question, which `validation.representative` answers.
    The finding is medium if the answer is no, or if the split is declared random and chance is out of the question.
    """
    if not (easy := [each for each in found.by_model if _is_too_easy(each)]):
        if all(each.expected is None or each.expected < thresholds.MIN_HARD_CASES for each in found.by_model):
            raise Inconclusive("Too few hard cases are expected to tell whether they are missing. Test on more rows.")
        return []
    leaks, validation, cases = record.sections.design.without_leaks, record.card.validation, record.terms.cases
    if leaks and leaks.affected > thresholds.HARD_SHARE * leaks.total:
        raise Inconclusive("The test set is easier than the training set, as its leaks would make it. Remove them.")
    worst = min(easy, key=_share_left)
    model, rows = ("a quick model", "unseen training") if worst.is_reference else ("the model", "training")
    seen = (
        f"Errors that {model} makes on {wording.percent(worst.in_training)} of {rows} {cases} occur in "
        f"{wording.percent(worst.in_test)} of test {cases}. Its {record.label(found.metric)} is "
        f"{wording.estimate(worst.result.first)} in the test, but {wording.estimate(worst.result.second)} on those "
        f"training {cases}."
    )
    if validation.representative is False or (validation.is_random_split and any(map(_is_overwhelming, easy))):
        return [
            Finding(
                severity="medium",
                title=f"The test set lacks the hard {cases} that the training set has",
                message=f"{seen} Rows may have been removed or relabelled, and the test result is then too good.",
                advice="Find out how the test set was cleaned. Put back every row that the model will meet in use, and "
                "test again.",
            )
        ]
    if validation.representative:
        return []
    return [
        Question(
            title=f"Were hard {cases} removed from the test set?",
            message=f"{seen} If hard {cases} were removed, expect the second figure in use. If the test set is like "
            f"the {cases} that the model will meet, the first stands.",
            answered_by="validation.representative",
        )
    ]
