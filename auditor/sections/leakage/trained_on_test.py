"""Whether the model was fitted on the test rows."""

from typing import Any

import numpy as np

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.contrasts import contrast, shortfall, yardstick
from auditor.analysis.judging import is_evident
from auditor.analysis.measures import interval
from auditor.analysis.other_sets import NO_TRAINING_RESULT, sums_of
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, Raised, analysis, check
from auditor.analysis.scored_sets import labelled_monitoring
from auditor.record.contrast import ReferenceLimits
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage.results import Memory
from auditor.stats.cases import Cases
from auditor.stats.metric import Metric
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

ADVANTAGE = 0.3
SCREEN = 2 / 3  # of the limit: past this, stronger rivals are worth their cost
NEAR = 0.4  # of the way from the training result to the rival's
RIVALS = {"boosted": "a boosted model", "linear": "a linear model", "refitted": "the same model"}


@analysis("design.memory", "Signs that the model saw the test rows")
def memory(study: Study) -> Evidence[Memory]:
    """An honest model can also beat a quick one, so a suspect meets ever stronger rivals until one comes near it."""
    metric = yardstick(study) or needs.headline(study)
    train = reference_models.training_set(study)
    if (sums := sums_of(study, "train")) is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    trained, tested = sums.measure(metric), reference_models.result(study, metric)
    limit = study.card.limits.get("trained-on-test", ADVANTAGE)

    def against(rival: Any, cases: Cases) -> Memory:
        theirs = reference_models.result(study, metric, cases)
        in_training, in_test, honest = (shortfall(metric, each.value[0]) for each in (trained, tested, theirs))
        contest = contrast(metric, tested, theirs)
        return Memory(
            metric=metric.name,
            train=interval(trained),
            rival=rival,
            contest=contest,
            advantage=1 - in_test / honest,
            as_in_training=bool(in_test - in_training < NEAR * (honest - in_training)),
            reference_limits=ReferenceLimits()
            if rival == "refitted"
            else reference_models.limits_of(study, metric, contest),
        )

    found = against("boosted", reference_models.quick(study, tuple(study.features)))
    if _is_suspect(found, SCREEN * limit):
        found = _closest(found, against("linear", reference_models.linear(study)))
    if not _is_suspect(found, SCREEN * limit):
        return Evidence(found)
    if (copy := reference_models.refitted(study)) is not None and not metric.lacks(copy):
        found = against("refitted", copy)
        if len(train) <= SEARCH_ROWS:  # the same learner on the same rows settles it
            return Evidence(found)
    if study.traits.has_series and found.rival != "refitted":
        raise NotApplicable("A forecaster knows each series' history, which the features alone do not hold.")
    if _is_suspect(found, limit):
        found = _closest(found, against("boosted", reference_models.thorough(study)))
    return Evidence(found.model_copy(update={"holds_later": _holds_later(study, metric, found)}))


def _holds_later(study: Study, metric: Metric, found: Memory) -> bool:
    """Return whether the monitoring set, at the worse end of its interval, is much nearer the model than its rival."""
    if not labelled_monitoring(study) or (sums := sums_of(study, "monitoring")) is None:
        return False
    later = sums.measure(metric)
    at_worst = np.max([shortfall(metric, end[0]) for end in (later.low, later.high)])
    in_test, honest = (shortfall(metric, each.value) for each in (found.contest.first, found.contest.second))
    return bool(at_worst - in_test < NEAR * (honest - in_test))


def _closest(*results: Memory) -> Memory:
    return min(results, key=lambda each: each.advantage or 0)


def _is_suspect(found: Memory, limit: float) -> bool:
    return found.as_in_training and (found.advantage or 0) > limit and is_evident(found.contest.p_value)


@check(
    "trained-on-test",
    "Was the model fitted without the test rows?",
    reads=memory,
    limit=ADVANTAGE,
    tags=[Tag.LEAK, Tag.LEAK_SEARCH],
    fault="fitting on the test rows",
)
def trained_on_test(found: Memory, record: Record, limit: float) -> Raised:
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
        f"training ({wording.point(found.train)}). Fitted on the training rows alone, {RIVALS[found.rival]} reaches "
        f"only {wording.estimate(found.contest.second)}."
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
    return [
        Finding(
            severity="high" if found.rival == "refitted" else "medium",
            title="The model seems to have been fitted on the test rows",
            message=f"{seen} The test result probably measures memory.",
            advice="Ask which rows the saved model was fitted on. If it was fitted again on all the data, audit the "
            "earlier fit, or test this one on fresh rows.",
        )
    ]
