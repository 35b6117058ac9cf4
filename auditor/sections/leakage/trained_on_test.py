"""Whether the model was fitted on the test rows."""

from typing import Any

import numpy as np

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.measures import comparison_metric, contrast, distance_from_perfect, interval, is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, Raised, analysis, check
from auditor.analysis.scored_sets import NO_TRAINING_RESULT, labelled_monitoring, sums_of_set
from auditor.record.base import ReferenceLimits
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage.results import LeakageTag, Memorisation
from auditor.sections.leakage.thresholds import ADVANTAGE_LIMIT, MAX_RELATIVE_GAP, SCREENING_SHARE
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.study import Study

REFERENCE_NAMES = {"boosted": "a boosted model", "linear": "a linear model", "refitted": "the same model"}


@analysis("design.memory", "Signs that the model saw the test rows")
def memorisation(study: Study) -> Evidence[Memorisation]:
    """Compare the model with ever stronger reference models, until one comes close to it."""
    metric = comparison_metric(study) or needs.headline(study)
    train = reference_models.training_set(study)
    if (sums := sums_of_set(study, "train")) is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    trained, tested = sums.measure(metric), reference_models.result(study, metric)
    limit = study.card.limits.get("trained-on-test", ADVANTAGE_LIMIT)

    def against(rival: Any, cases: Cases) -> Memorisation:
        reference = reference_models.result(study, metric, cases)
        train_error, test_error, reference_error = (
            distance_from_perfect(metric, each.value[0]) for each in (trained, tested, reference)
        )
        comparison = contrast(metric, tested, reference)
        is_clone = rival == "refitted"
        limits = ReferenceLimits() if is_clone else reference_models.reference_limits(study, metric, comparison)
        return Memorisation(
            metric=metric.name,
            train=interval(trained),
            rival=rival,
            contest=comparison,
            advantage=1 - test_error / reference_error,
            as_in_training=bool(test_error - train_error < MAX_RELATIVE_GAP * (reference_error - train_error)),
            reference_limits=limits,
        )

    found = against("boosted", reference_models.quick_booster(study, tuple(study.features)))
    if _is_suspect(found, SCREENING_SHARE * limit):
        found = _closest(found, against("linear", reference_models.linear(study)))
    if not _is_suspect(found, SCREENING_SHARE * limit):
        return Evidence(found)
    if (copy := reference_models.refitted(study)) is not None and not metric.lacks(copy):
        found = against("refitted", copy)
        if len(train) <= SEARCH_ROWS:  # the same learner on the same rows settles it
            return Evidence(found)
    if study.traits.has_series and found.rival != "refitted":
        raise NotApplicable("A forecaster knows each series' history, which the features alone do not hold.")
    if _is_suspect(found, limit):
        found = _closest(found, against("boosted", reference_models.large_booster(study)))
    return Evidence(found.model_copy(update={"holds_later": _holds_later(study, metric, found)}))


def _holds_later(study: Study, metric: Metric, found: Memorisation) -> bool:
    """Return whether the model's lead holds in the monitoring set, even at the worse end of its interval."""
    if not labelled_monitoring(study) or (sums := sums_of_set(study, "monitoring")) is None:
        return False
    later = sums.measure(metric)
    at_worst = np.max([distance_from_perfect(metric, end[0]) for end in (later.low, later.high)])
    test_error, reference_error = (
        distance_from_perfect(metric, each.value) for each in (found.contest.first, found.contest.second)
    )
    return bool(at_worst - test_error < MAX_RELATIVE_GAP * (reference_error - test_error))


def _advantage(found: Memorisation) -> float:
    """Return the model's advantage. It is undefined, and there is none, where the reference makes no error."""
    return 0.0 if found.advantage is None else found.advantage


def _closest(*results: Memorisation) -> Memorisation:
    return min(results, key=_advantage)


def _is_suspect(found: Memorisation, limit: float) -> bool:
    return found.as_in_training and _advantage(found) > limit and is_significant(found.contest.p_value)


@check(
    "trained-on-test",
    "Was the model fitted without the test rows?",
    reads=memorisation,
    limit=ADVANTAGE_LIMIT,
    explains=[Tag.CALIBRATION],
    tags=[Tag.LEAK, Tag.LEAK_SEARCH, LeakageTag.NO_TEST_SET],
    fault="fitting on the test rows",
)
def trained_on_test(found: Memorisation, record: Record, limit: float) -> Raised:
    """A model that saw the test rows does about as well on them as in training, and far better than an honest one.

    The limit is the share of an honest rival's error that the model avoids. A model that is far ahead of a boosted and
    a linear one meets a copy of itself, fitted on the training set. The finding is high when that falls short too,
    and medium when it cannot be made. A model too simple to remember rows shows no sign, and gains little. A lead that
    holds in the monitoring set is real.

    Nothing is concluded from a rival that could not use the features. Where it cannot read a feature such as text, or
    finds almost nothing, the check is inconclusive. If just one of those holds and the lead is there, it raises a
    question.
    """
    if found.contest.p_value is None:
        raise Inconclusive("The results cannot be compared. The test set needs several cases of every outcome.")
    if found.holds_later:
        return []
    limits, is_suspect = found.reference_limits, _is_suspect(found, limit)
    if limits.reason and (not is_suspect or (limits.unread and limits.is_weak)):
        raise Inconclusive(f"{limits.reason} So it cannot show what an honest model would reach.")
    if not is_suspect:
        return []
    seen = (
        f"Its {record.label(found.metric)} is {wording.estimate(found.contest.first)} on the test set, about as in "
        f"training ({wording.point(found.train)}). Fitted on the training rows alone, "
        f"{REFERENCE_NAMES[found.rival]} reaches only {wording.estimate(found.contest.second)}."
    )
    if limits.reason:
        return [
            Question(
                title="Was the model fitted without the test rows?",
                message=f"{seen} {limits.reason} The lead may therefore be real. If the model saw the test rows, "
                "expect about the lower result. Fresh rows with outcomes would tell.",
                answered_by="data.monitoring",
            )
        ]
    # With a model and a training set of this size, any other reference means that the clone failed.
    if record.study.model and found.rival != "refitted" and record.study.sets["train"].rows <= SEARCH_ROWS:
        seen += " The model itself could not be fitted again, which would have settled this."
    return [
        Finding(
            severity="high" if found.rival == "refitted" else "medium",
            title="The model seems to have been fitted on the test rows",
            message=f"{seen} The test result probably measures memory.",
            advice="Ask which rows the saved model was fitted on. If it was fitted again on all the data, audit the "
            "earlier fit, or test this one on fresh rows.",
        )
    ]
