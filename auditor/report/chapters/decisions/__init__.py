"""The decisions chapter: what acting on the model is worth, and whether that survives other assumptions."""

from auditor.record.amounts import ASSUMPTIONS, CASES, for_many, level_of, money, money_for_many
from auditor.record.base import Interval
from auditor.record.record import Record
from auditor.record.sections.decisions import Action, Decisions, Scenario, Sensitivity, Worth
from auditor.report.chapter import Chapter
from auditor.report.chapters.decisions import figures
from auditor.wording import capital, decimals_of, estimate, exact, number, percent

MOST_SCENARIOS = 14
MOST_SEGMENTS = 4
MOST_ACTIONS = 4


def compose(record: Record) -> Chapter | None:
    found = record.sections.decisions
    others = found.sensitivity if found.sensitivity and len(found.sensitivity.scenarios) > 1 else None
    if not (found.operation or found.worth or found.uplift or others):
        return None
    heading, lead = _of_worth(record, found, found.worth) if found.worth else _without_values(record, found)
    return Chapter(
        heading,
        " ".join(filter(None, [_assumed(record), lead])),
        {
            "value": figures.value_curves(record),
            "thresholds": figures.threshold_curves(record),
            "effects": figures.effects(record),
        },
        {
            "found": found,
            "many": CASES,
            "for_many": for_many,
            "money_for_many": money_for_many,
            "setting": _setting(record, found.worth) if found.worth else "",
            "others": others,
            "scenarios": _shown(others) if others else [],
            "actions": _actions_shown(others) if others else [],
            "flips": _flips(others) if others else [],
        },
    )


def _assumed(record: Record) -> str:
    study = record.study
    return f"The card gives no threshold, so {exact(study.threshold or 0)} was assumed." * study.threshold_assumed


def _negated(gain: Interval) -> Interval:
    value, low, high = (None if end is None else -end for end in (gain.value, gain.high, gain.low))
    return Interval(value=value, low=low, high=high)


def _standing(rival: Action) -> str:
    gain = rival.models_gain
    if gain.low is not None and gain.low > 0:
        return f"the model is worth more than {rival.label}"
    is_worse = gain.high is not None and gain.high < 0
    return f"the model is {'worth less' if is_worse else 'not shown to be worth more'} than {rival.label}"


def _of_worth(record: Record, found: Decisions, worth: Worth) -> tuple[str, str]:
    model, every = worth.actions[0], f"for every {CASES:,} {record.terms.cases}"
    rival = min(worth.actions[1:], key=lambda action: action.models_gain.value or 0)
    if record.study.classes:
        lead = f"As the card values them, its decisions are worth {money_for_many(record, model.value)} {every}."
    else:
        lead = f"At the card’s prices, its errors cost {money_for_many(record, _negated(model.value))} {every}."
    is_ahead = (rival.models_gain.value or 0) >= 0
    margin = money_for_many(record, rival.models_gain if is_ahead else _negated(rival.models_gain))
    lead += f" That is {margin} {'better' if is_ahead else 'worse'} than {rival.label}, the best alternative."
    if found.uplift and found.uplift.value:
        lead += f" In the randomised trial, acting on the model earned {money_for_many(record, found.uplift.value)}."
    elif record.study.classes and not found.uplift:
        lead += " This assumes that the action works as the card says: no randomised trial shows that it does."
    titles = {finding.code: finding.title for finding in record.findings}
    return titles.get("value-overstated") or titles.get(
        "does-not-pay"
    ) or f"At the card’s values, {_standing(rival)}", lead


def _without_values(record: Record, found: Decisions) -> tuple[str, str]:
    recall, precision, flagged = (record.measure(name) for name in ("recall", "precision", "selection_rate"))
    unvalued = "The card does not say what a decision is worth, so whether acting pays is not known."
    if found.operation and recall and precision and flagged and None not in (recall.value, precision.value):
        heading = f"Flagging {percent(flagged.value)} of {record.terms.cases} finds {percent(recall.value)} of the "
        return (
            heading + record.terms.events,
            f"Of every 100 flagged, {100 * (precision.value or 0):.0f} are right. {unvalued}",
        )
    if found.operation:
        return "What the decisions are worth is not known", "The curves show what each threshold would give."
    others = found.sensitivity
    known = [each for each in others.scenarios if each.measures[0].value is not None] if others else []
    if not (others and known):
        return "What the decisions are worth is not known", unvalued
    low, high = (pick(known, key=lambda each: each.measures[0].value or 0) for pick in (min, max))
    tested, metric = others.scenarios[0].measures[0], capital(others.metrics[0])
    least, most = (number(each.measures[0].value, decimals_of(tested)) for each in (low, high))
    heading = (
        f"{metric} {f'stays at {least}' if least == most else f'runs from {least} to {most}'} under other assumptions"
    )
    lead = f"As tested it is {estimate(tested)}. The table repeats the test on other cases and assumptions."
    return heading, f"{lead} {unvalued}" if record.study.task in ("regression", "forecast") else lead


def _setting(record: Record, worth: Worth) -> str:
    sentences, best = [], worth.best
    if worth.break_even is not None:
        sentences.append(
            f"Acting pays above a true risk of {number(worth.break_even, 3 if worth.break_even > 0.01 else None)}."
        )
    if best and best.gain:
        where = "On the validation set" if best.chosen_on == "validation" else "On half of the test set"
        there = "the test set" if best.chosen_on == "validation" else "the other half"
        choice = "the best threshold was {}" if record.study.classes else "it was best to add {} to every prediction"
        choice = (
            "it was best to act on nobody"
            if best.setting is None
            else choice.format(exact(float(f"{best.setting:.3g}")))
        )
        sentences.append(
            f"{where} {choice}; on {there}, using it would change the value by {money_for_many(record, best.gain)}."
        )
    return " ".join(
        [
            *sentences,
            f"Perfect foresight would give {money(record, CASES * (worth.perfect or 0))}." * bool(record.study.classes),
        ]
    )


def _shown(found: Sensitivity) -> list[Scenario]:
    """In their order. Where there are too many: those that change the decision, one of each kind, the furthest."""
    base = found.scenarios[0]

    def distance(scenario: Scenario) -> float:
        ours, usual = ((each.values or each.measures)[0].value for each in (scenario, base))
        return abs(ours - usual) if ours is not None and usual is not None else 0

    furthest = sorted(found.scenarios, key=distance, reverse=True)
    first_of_kind = {each.kind: each for each in reversed(furthest)}
    furthest.sort(key=lambda each: (first_of_kind[each.kind] is not each, each.lead is None, each.kind != "range"))
    spare = [each for each in furthest if each.kind == "segment"][MOST_SEGMENTS:]
    kept = [each for each in furthest if each not in spare][:MOST_SCENARIOS]
    return [each for each in found.scenarios if each in kept]


def _actions_shown(found: Sensitivity) -> list[int]:
    """The model, and first of the others those that are best somewhere. A column of zeros says nothing."""
    winners = {0, *(scenario.best for scenario in found.scenarios)}
    telling = [
        at
        for at in range(len(found.actions))
        if at in winners or any(each.values[at].value for each in found.scenarios)
    ]
    return sorted(sorted(telling, key=lambda index: index not in winners)[:MOST_ACTIONS])


def _flips(found: Sensitivity) -> list[str]:
    """cost (now 8) is over 2 and under 22"""
    limits: dict[str, list[str]] = {}
    for flip in found.flips:
        name = f"{ASSUMPTIONS.get(flip.key, flip.key)} (now {level_of(flip.key, flip.assumed)})"
        side = "under" if (flip.at or 0) > (flip.assumed or 0) else "over"
        limits.setdefault(name, []).append(f"{side} {level_of(flip.key, flip.at)}")
    return [f"{name} is {' and '.join(sides)}" for name, sides in limits.items()]
