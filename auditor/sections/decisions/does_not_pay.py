"""The expected value of acting on the model, against that of the alternatives."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import restrict_split
from auditor.analysis.measures import describe_size_needed, interval, measures
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.scored_sets import holdout, scored_validation
from auditor.analysis.views import original_score_sign, workpaper_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.decisions.amounts import CASES, money
from auditor.sections.decisions.results import NOBODY, Action, BestSetting, DecisionTag, Worth
from auditor.sections.decisions.settings import CONFUSION_KEYS, Value
from auditor.sections.decisions.strategies import ADVANTAGE, PERFECT, VALUE, is_valued, paired_difference, strategies_of
from auditor.sections.decisions.thresholds import MIN_TUNING_ROWS, SHORTFALL_LIMIT
from auditor.stats.cases import Cases
from auditor.stats.decision_rules import best_offset, best_threshold
from auditor.stats.estimates import difference
from auditor.stats.metric import ROWS
from auditor.stats.significance import ALPHA, holm, rows_for_half_width
from auditor.study.rows import WHOLE, Rows
from auditor.study.study import Study


@analysis("decisions.worth", "The value of the decisions")
def worth(study: Study) -> Evidence[Worth]:
    needs.trait(study, study.traits.has_one_prediction)
    needs.cases(study, "actual")
    is_binary = study.traits.has_positive_class
    if not is_valued(study):
        keys = "`decision.value`" if is_binary else "`decision.value.over` and `decision.value.under`"
        raise NotAssessed(f"No values are declared. Give {keys}.")
    needs.cases(study, "predicted")
    strategies = strategies_of(study)
    metrics = study.task.measurable(study.test.example.cases, ("expected_value", "expected_cost"))
    sums = study.test.tally(
        [PERFECT, *metrics, *(strategy.value for strategy in strategies.each)], view=strategies.view
    )
    values = [sums.measure(strategy.value) for strategy in strategies.each]
    actions = [
        Action(
            name=each.name,
            label=each.label,
            value=interval(value),
            models_gain=paired_difference(difference(values[0], value)),
        )
        for each, value in zip(strategies.each, values, strict=True)
    ]
    found = Worth(
        actions=actions,
        cases=sums[ROWS][0, 0],
        perfect=sums.mean(PERFECT)[0],
        break_even=_break_even(study.card.decision.value) if is_binary else None,
        best=_best_setting(study),
    )
    wasted = workpaper_of(study, lambda rows: rows.cases.predicted * ADVANTAGE.of(rows.cases) < 0)
    papers = {"does-not-pay": wasted} if is_binary else {}
    return Evidence(found, measures(sums, metrics, paired=metrics), workpapers=papers)


def _break_even(value: Value | None) -> float | None:
    """Return the risk above which acting pays (Elkan 2001); None if amounts vary by case or one action always wins."""
    tp, fp, fn, tn = amounts = [getattr(value, key) for key in CONFUSION_KEYS]
    if any(isinstance(amount, str) for amount in amounts) or not (tn > fp and tp > fn):
        return None
    return (tn - fp) / (tn - fp + tp - fn)


def _best_setting(study: Study) -> BestSetting | None:
    """Tune the threshold, or an offset to the predictions, on one set of rows and measure its gain on another."""
    is_binary = study.traits.has_positive_class
    parts = ("score", "if_flagged") if is_binary else ("predicted", "over")
    if not study.test.example.cases.has(*parts):
        return None
    split = holdout(study, scored_validation(study, *parts))
    if len(chosen_on := split.cases) < MIN_TUNING_ROWS:
        return None
    if is_binary:
        setting = best_threshold(chosen_on.score, ADVANTAGE.of(chosen_on) * chosen_on.weights)
    else:
        over, under = (chosen_on.extra[key] * chosen_on.weights for key in ("over", "under"))
        setting = wording.three_digits(best_offset(chosen_on.actual - chosen_on.predicted, over, under))

    def at_best(rows: Rows) -> Cases:
        cases = rows.cases
        return cases.replace(predicted=1.0 * (cases.score >= setting) if is_binary else cases.predicted + setting)

    best, in_use = (study.test.tally([VALUE], restrict_split(WHOLE, split.measured), view) for view in (at_best, None))
    if not best.rows[0]:
        return None
    return BestSetting(
        setting=original_score_sign(study) * setting if is_binary else setting,
        chosen_on=split.source,
        n=round(best.rows[0]),
        value=interval(best.measure(VALUE)),
        gain=paired_difference(difference(best.measure(VALUE), in_use.measure(VALUE))),
    )


@check(
    "does-not-pay",
    "Is acting on the model worth more than the alternatives?",
    reads=worth,
    limit=SHORTFALL_LIMIT,
    tags=[DecisionTag.DECLARED_VALUE],
    related=[Tag.BASELINE, Tag.CALIBRATION],
)
def does_not_pay(found: Worth, record: Record, limit: float) -> list[Finding]:
    """Sets the value of the model's decisions against three alternatives: never acting, always acting, or a baseline.

    The finding is high when the model is shown to lose money, which is to do worse than acting on nobody, and medium
    when another of them is shown to do better, or the threshold was assumed. The shortfall must exceed the limit
    times what perfect foresight would add. Where the model is not shown to lead, the check is inconclusive.
    """
    model, *alternatives = found.actions
    gains = {each: each.models_gain.value for each in alternatives if each.models_gain.value is not None}
    if not gains or found.perfect is None or model.value.value is None:
        raise Inconclusive("The value of the decisions could not be estimated.")
    material = limit * (found.perfect - model.value.value)
    p_values = holm(np.array([each.models_gain.p_value for each in gains], float))
    if better := [each for each, p in zip(gains, p_values, strict=True) if p < ALPHA and -gains[each] > material]:
        best = min(better, key=lambda each: (each.name != NOBODY, gains[each]))
        return [_finding(record, found, best, -gains[best])]
    if unbeaten := [each for each in gains if each.models_gain.low is None or each.models_gain.low <= 0]:
        closest = min(unbeaten, key=gains.__getitem__)
        gain, low, rows = gains[closest], closest.models_gain.low, record.study.sets["test"].rows
        needed = None if low is None else rows_for_half_width(rows, gain - low, gain)
        more = f" About {describe_size_needed(record, needed)} would show the gain, if real." if needed else ""
        raise Inconclusive(f"The model is not shown to be worth more than {closest.label}.{more}")
    return []


def _finding(record: Record, found: Worth, rival: Action, loss: float) -> Finding:
    study = record.study
    total = None if found.cases is None else loss * found.cases
    where = " at the assumed threshold" if study.threshold_assumed else ""
    advice = f"Prefer {rival.label} until the model is shown to beat it."
    best = found.best
    if best and best.setting is not None and best.gain and best.gain.value is not None and best.gain.value > loss:
        change = "A threshold of {}" if record.traits.has_positive_class else "Adding {} to every prediction"
        advice = f"Do not use it as it stands. {change.format(wording.exact(best.setting))} did better: try that."
    elif found.break_even is not None and "probability" in study.outputs:
        advice += f" At these values, acting pays only above a true risk of {wording.number(found.break_even, 3)}."
    loses_money = rival.name == NOBODY
    title = "Acting on the model loses money" if loses_money else f"The model is worth less than {rival.label}"
    return Finding(
        severity="high" if loses_money and not study.threshold_assumed else "medium",
        title=title + where,
        message=f"At the card's values it falls short of {rival.label} by {money(record, CASES * loss)} for every "
        f"{record.cases(CASES)}, or {money(record, total)} over the test set. "
        "Chance does not explain it.",
        advice=advice,
    )
