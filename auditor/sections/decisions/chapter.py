"""The decisions chapter: what acting on the model is worth, and whether that survives other assumptions."""

from operator import neg

from auditor.record.amounts import CASES, for_many, money, money_for_many
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.chapter import Chapter
from auditor.sections.decisions import figures, tables
from auditor.sections.decisions.results import BestSetting, Decisions, Worth
from auditor.wording import capital, decimals_of, estimate, exact, number, paragraph, percent, three_digits

STANDINGS = {1: "worth more", 0: "not shown to be worth more", -1: "worth less"}  # by the side of the model's gain
# Where the best setting was chosen, and where it was measured.
HALVES = {"validation": ("the validation set", "the test set"), "half": ("half of the test set", "the other half")}


def compose(record: Record) -> Chapter | None:
    found = record.sections.decisions
    others = found.sensitivity if found.sensitivity and len(found.sensitivity.scenarios) > 1 else None
    if not (found.operation or found.worth or found.uplift or others):
        return None
    heading, lead = _of_worth(record, found, found.worth) if found.worth else _without_values(record, found)
    return Chapter(
        heading,
        paragraph(_assumed(record), lead),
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
            "scenarios": tables.shown(others) if others else [],
            "actions": tables.actions_shown(others) if others else [],
            "flips": tables.flips(others) if others else [],
        },
    )


def _assumed(record: Record) -> str:
    assumed = f"The card gives no threshold, so {exact(record.study.threshold or 0)} was assumed."
    return assumed if record.study.threshold_assumed else ""


def _of_worth(record: Record, found: Decisions, worth: Worth) -> tuple[str, str]:
    model, every = worth.actions[0], f"for every {CASES:,} {record.terms.cases}"
    rival = min(worth.actions[1:], key=lambda action: action.models_gain.value or 0)
    if record.study.classes:
        lead = f"As the card values them, its decisions are worth {money_for_many(record, model.value)} {every}."
    else:
        lead = f"At the card’s prices, its errors cost {money_for_many(record, model.value.mapped(neg))} {every}."
    is_ahead = (rival.models_gain.value or 0) >= 0
    margin = money_for_many(record, rival.models_gain if is_ahead else rival.models_gain.mapped(neg))
    lead += f" That is {margin} {'better' if is_ahead else 'worse'} than {rival.label}, the best alternative."
    if found.uplift and found.uplift.value:
        lead += f" In the randomised trial, acting on the model earned {money_for_many(record, found.uplift.value)}."
    elif record.study.classes and not found.uplift:
        lead += " This assumes that the action works as the card says: no randomised trial shows that it does."
    if findings := record.findings_of("value-overstated") or record.findings_of("does-not-pay"):
        return findings[0].title, lead
    return f"At the card’s values, the model is {STANDINGS[side_of(rival.models_gain)]} than {rival.label}", lead


def _without_values(record: Record, found: Decisions) -> tuple[str, str]:
    recall, precision, flagged = (record.measure(name) for name in ("recall", "precision", "selection_rate"))
    unvalued = "The card does not say what a decision is worth, so whether acting pays is not known."
    if found.operation and recall and precision and flagged and None not in (recall.value, precision.value):
        finds = f"finds {percent(recall.value)} of the {record.terms.events}"
        lead = f"Of every 100 flagged, {100 * (precision.value or 0):.0f} are right. {unvalued}"
        return f"Flagging {percent(flagged.value)} of {record.terms.cases} {finds}", lead
    if found.operation:
        return "What the decisions are worth is not known", "The curves show what each threshold would give."
    others = found.sensitivity
    results = [each.measures[0] for each in others.scenarios] if others else []
    values = [each.value for each in results if each.value is not None]
    if not (others and values):
        return "What the decisions are worth is not known", unvalued
    tested = results[0]
    least, most = (number(end, decimals_of(tested)) for end in (min(values), max(values)))
    spread = f"stays at {least}" if least == most else f"runs from {least} to {most}"
    heading = f"{capital(others.metrics[0])} {spread} under other assumptions"
    lead = f"As tested it is {estimate(tested)}. The table repeats the test on other cases and assumptions."
    return heading, f"{lead} {unvalued}" if record.traits.predicts_amounts else lead


def _setting(record: Record, worth: Worth) -> str:
    sentences = []
    if worth.break_even is not None:
        risk = number(worth.break_even, 3 if worth.break_even > 0.01 else None)
        sentences.append(f"Acting pays above a true risk of {risk}.")
    if (best := worth.best) and best.gain:
        chosen, measured = HALVES[best.chosen_on]
        gain = money_for_many(record, best.gain)
        sentences.append(f"On {chosen} {_choice(record, best)}; on {measured}, that would change the value by {gain}.")
    if record.study.classes:
        sentences.append(f"With perfect foresight the value would be {money(record, CASES * (worth.perfect or 0))}.")
    return " ".join(sentences)


def _choice(record: Record, best: BestSetting) -> str:
    if best.setting is None:
        return "it was best to act on nobody"
    amount = exact(three_digits(best.setting))
    if record.study.classes:
        return f"the best threshold was {amount}"
    return f"it was best to add {amount} to every prediction"
