"""Whether the model was fitted on the test rows."""

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.design import reference
from auditor.analyses.design.contrasts import contrast, is_evident, shortfall, yardstick
from auditor.analyses.design.fit import NO_TRAINING_RESULT, sums_of
from auditor.analyses.measures import interval
from auditor.analyses.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.design import Memory
from auditor.study.study import Study

ADVANTAGE = 0.3
NEAR = 0.4  # of the way from the training result to the rival's
RIVALS = {"boosted": "a boosted model", "linear": "a linear model", "refitted": "the same model"}


@analysis("Signs that the model saw the test rows")
def memory(study: Study) -> Evidence[Memory]:
    """An honest model can also beat a quick one, so a suspect meets ever stronger rivals until one comes near it."""
    metric = yardstick(study) or needs.headline(study)
    reference.training_rows(study)
    if (sums := sums_of(study, "train")) is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    trained, tested = sums.measure(metric), reference.result(study, metric)
    in_training, in_test = shortfall(metric, trained.value[0]), shortfall(metric, tested.value[0])
    rivals = [
        ("boosted", lambda: reference.quick(study, tuple(study.features))),
        ("linear", lambda: reference.linear(study)),
        ("boosted", lambda: reference.thorough(study)),
        ("refitted", lambda: reference.refitted(study)),
    ]
    results = []
    for name, predict in rivals:
        if (cases := predict()) is None or metric.lacks(cases):
            continue
        results.append((name, reference.result(study, metric, cases)))
        rival, best = min(results, key=lambda each: shortfall(metric, each[1].value[0]))
        theirs = shortfall(metric, best.value[0])
        fields = {"metric": metric.name, "train": interval(trained), "rival": rival, "refitted": name == "refitted"}
        fields["contest"], fields["advantage"] = contrast(metric, tested, best), 1 - in_test / theirs
        found = Memory.model_validate(
            fields | {"as_in_training": in_test - in_training < NEAR * (theirs - in_training)}
        )
        if not _is_suspect(found, study.card.limits.get("trained-on-test", ADVANTAGE)):
            break
    return Evidence(found)


def _is_suspect(found: Memory, limit: float) -> bool:
    return found.as_in_training and (found.advantage or 0) > limit and is_evident(found.contest.p_value)


@check("trained-on-test", "Was the model fitted without the test rows?", reads=memory, limit=ADVANTAGE)
def trained_on_test(found: Memory, record: Record, limit: float) -> list[Finding]:
    """A model that saw the test rows does about as well on them as in training, and far better than an honest one.

    The limit is the share of the best honest rival's error that the model avoids. The rivals are a boosted model, a
    linear one and, for scikit-learn, a copy of the model itself. The finding is high when the copy falls short too,
    and medium when none could be fitted. A model too simple to remember rows shows no sign, and gains little.
    """
    if found.contest.p_value is None:
        raise Inconclusive("The results cannot be compared. The test set needs several cases of every outcome.")
    if not _is_suspect(found, limit):
        return []
    tried = ", the best of several that included a copy of this one," * (found.refitted and found.rival != "refitted")
    return [
        Finding(
            severity="high" if found.refitted else "medium",
            title="The model seems to have been fitted on the test rows",
            message=f"Its {record.label(found.metric)} is {wording.estimate(found.contest.first)} on the test set, "
            f"about as in training ({wording.point(found.train)}). Fitted on the training rows alone, "
            f"{RIVALS[found.rival]}{tried} reaches only {wording.estimate(found.contest.second)}. The test result "
            "probably measures memory.",
            advice="Ask which rows the saved model was fitted on. If it was fitted again on all the data, audit the "
            "earlier fit, or test this one on fresh rows.",
        )
    ]
