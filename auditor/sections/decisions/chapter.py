"""The decisions chapter: what acting on the model is worth, and whether that survives other assumptions."""

from math import inf
from operator import neg

from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.rows import MODEL, Curve
from auditor.report.chapter import Chapter, shortlist
from auditor.report.charts import XY, Axis, Figure, Layer, Line, Panel, ReferenceLine, Tone, curve_line, share_axis
from auditor.report.phrases import level, shortened
from auditor.report.table_layout import row_cap
from auditor.sections.decisions.amounts import ASSUMPTIONS, CASES, assumption_value, for_many, money, money_for_many
from auditor.sections.decisions.results import (
    EVERYBODY,
    BestSetting,
    Decisions,
    DecisionScenario,
    DecisionTag,
    SensitivityAnalysis,
    Uplift,
    Worth,
)
from auditor.sections.decisions.settings import Ranges
from auditor.wording import (
    amount,
    capital,
    counted,
    decimals_of,
    estimate,
    exact,
    number,
    paragraph,
    percent,
    three_digits,
)

COMPARISONS = {1: "worth more", 0: "not shown to be worth more", -1: "worth less"}  # by the side of the model's gain
Column = tuple[str, float] | tuple[str, float, str]  # of a table: its title, its width and any CSS class
# Where the best setting was chosen, and where it was measured.
TUNING_SETS = {"validation": ("the validation set", "the test set"), "half": ("half of the test set", "the other half")}

DECLARED = "At the declared costs and benefits"

MAX_SCENARIOS = 14
MAX_SEGMENTS = 4
MAX_ACTIONS = 4
MAX_DECISION_CURVES = 4
SHARE_ACTED_ON = share_axis("Share acted on")
BY_THRESHOLD = {"threshold_recall": "recall", "threshold_precision": "precision", "threshold_share": "flagged"}


def compose(record: Record) -> Chapter | None:
    found = record.sections.decisions
    others = found.sensitivity if found.sensitivity and len(found.sensitivity.scenarios) > 1 else None
    if not (found.operation or found.worth or found.uplift or others):
        return None
    heading, lead = _with_values(record, found, found.worth) if found.worth else _without_values(record, found)
    return Chapter(
        heading,
        paragraph(_assumed_threshold(record), lead),
        {
            "value": _value_figure(record),
            "thresholds": _thresholds_figure(record),
            "effects": _effects_figure(record),
        },
        {
            "found": found,
            "many": CASES,
            "for_many": for_many,
            "setting": _setting_sentences(record, found.worth) if found.worth else "",
            "capacity": _capacity_sentence(record),
            "others": others,
            "scenarios": _scenarios_shown(others) if others else [],
            "actions": _actions_shown(others) if others else [],
            "scenario_columns": _scenario_columns(others) if others else [],
            "scenarios_note": _scenarios_note(record, others) if others else "",
            "asks_for_scenarios": bool(record.card.decision.other_outcomes) or record.card.decision.ranges != Ranges(),
            "switching": _switching_sentence(others) if others else "",
            "trial_columns": _trial_columns(record, found.uplift) if found.uplift else [],
            "trial": _trial_sentences(record, found.uplift) if found.uplift else "",
            "codes": {tag.value: record.codes_tagged(tag) for tag in DecisionTag},
        },
    )


def _assumed_threshold(record: Record) -> str:
    if (threshold := record.study.threshold) is None or not record.study.threshold_assumed:
        return ""
    return f"The card gives no threshold, so {exact(threshold)} was assumed."


def _with_values(record: Record, found: Decisions, worth: Worth) -> tuple[str, str]:
    """Return the heading and the lead, where the card declares values."""
    model, every = worth.actions[0], f"for every {record.cases(CASES)}"
    rival = min(worth.actions[1:], key=lambda action: inf if (gain := action.models_gain.value) is None else gain)
    if record.traits.has_positive_class:
        lead = f"{DECLARED}, its decisions are worth {money_for_many(record, model.value)} {every}."
    else:
        lead = f"At the declared costs, its errors cost {money_for_many(record, model.value.mapped(neg))} {every}."
    is_ahead = rival.models_gain.value is None or rival.models_gain.value >= 0
    margin = money_for_many(record, rival.models_gain if is_ahead else rival.models_gain.mapped(neg))
    lead += f" That is {margin} {'better' if is_ahead else 'worse'} than {rival.label}, the best alternative."
    if found.uplift and found.uplift.value:
        lead += f" In the randomised trial, acting on the model earned {money_for_many(record, found.uplift.value)}."
    elif record.traits.has_positive_class and not found.uplift:
        lead += " This assumes that the action works as declared: no randomised trial shows that it does."
    findings = record.findings_tagged(DecisionTag.MEASURED_VALUE) or record.findings_tagged(DecisionTag.DECLARED_VALUE)
    if findings:
        return findings[0].title, lead
    return f"Acting on the model is {COMPARISONS[side_of(rival.models_gain)]} than {rival.label}", lead


def _without_values(record: Record, found: Decisions) -> tuple[str, str]:
    """Return the heading and the lead, where it declares none."""
    recall, precision, flagged = (record.measure(name) for name in ("recall", "precision", "selection_rate"))
    unvalued = "No costs or benefits are declared, so whether acting on the model pays is not known."
    if found.operation:
        if not (recall and precision and flagged) or recall.value is None or precision.value is None:
            return "What the decisions are worth is not known", unvalued
        finds = f"finds {percent(recall.value)} of the {record.terms.events}"
        lead = f"Of every 100 flagged, {100 * precision.value:.0f} are right. {unvalued}"
        return f"Flagging {percent(flagged.value)} of {record.terms.cases} {finds}", lead
    others = found.sensitivity
    results = [each.measures[0] for each in others.scenarios] if others else []
    values = [each.value for each in results if each.value is not None]
    if not (others and values):
        return "What the decisions are worth is not known", unvalued
    tested = results[0]
    least, most = (amount(end, decimals_of(tested)) for end in (min(values), max(values)))
    spread = f"stays at {least}" if least == most else f"runs from {least} to {most}"
    heading = f"{capital(others.metrics[0])} {spread} under other assumptions"
    lead = f"As tested it is {estimate(tested)}. The test was repeated with other cases and assumptions."
    return heading, f"{lead} {unvalued}" if record.traits.predicts_amounts else lead


def _setting_sentences(record: Record, worth: Worth) -> str:
    """Return the sentences on the break-even risk, the best threshold or offset, and perfect foresight."""
    sentences = []
    if worth.break_even is not None:
        risk = number(worth.break_even, 3 if worth.break_even > 0.01 else None)
        sentences.append(f"Acting pays above a true risk of {risk}.")
    if (best := worth.best) and best.gain:
        chosen, measured = TUNING_SETS[best.chosen_on]
        gain = money_for_many(record, best.gain)
        sentences.append(
            f"On {chosen} {_best_setting_phrase(record, best)}; on {measured}, that would change the value by {gain}."
        )
    if record.traits.has_positive_class and worth.perfect is not None:
        sentences.append(f"With perfect foresight the value would be {money(record, CASES * worth.perfect)}.")
    return " ".join(sentences)


def _best_setting_phrase(record: Record, best: BestSetting) -> str:
    if best.setting is None:
        return "it was best to act on nobody"
    setting = exact(three_digits(best.setting))
    if record.traits.has_positive_class:
        return f"the best threshold was {setting}"
    return f"it was best to add {setting} to every prediction"


def _capacity_sentence(record: Record) -> str:
    operation = record.sections.decisions.operation
    if not (full := operation.capacity if operation else None) or full.threshold is None:
        return ""
    value = f", and the value is {money_for_many(record, full.value)}" if full.value else ""
    return (
        f"There is capacity for {percent(full.share)} of {record.terms.cases}, which a threshold of "
        f"{exact(full.threshold)} would fill. Recall there is {estimate(full.recall)}, precision "
        f"{estimate(full.precision)} and lift {estimate(full.lift)}{value}."
    )


def _trial_sentences(record: Record, trial: Uplift) -> str:
    treated, balance = record.cases(trial.overall.treated), ""
    if record.findings_tagged(DecisionTag.ARM_BALANCE):
        balance = "The two arms do not look alike, so these effects are in doubt."
    elif trial.compared:
        balance = f"{counted(trial.compared, 'comparison')} of the two arms found nothing against random assignment."
    return paragraph(
        f"{treated} had the action and {trial.overall.untreated:,} did not.",
        balance,
        "The action may have changed the outcome, so every other result in this dossier uses the untreated alone.",
    )


def _trial_columns(record: Record, trial: Uplift) -> list[Column]:
    decision = record.card.decision
    raised, lowered = ("Caused", "Prevented") if record.traits.has_positive_class else ("Raised by", "Lowered by")
    columns: list[Column] = [
        ("Prediction", 18),
        ("Treated / not", 17, "num"),
        ("Outcome, treated / not", 19, "num"),
        (raised if decision.aim == "cause" else lowered, 24, "num"),
    ]
    if trial.overall.value is not None:
        columns.append((f"{decision.currency or 'Value'} for each one treated", 22, "num"))
    return columns


def _scenario_columns(found: SensitivityAnalysis) -> list[Column]:
    """Return the columns of the scenarios' table. Beside actions, only the first metric has room for its interval."""
    actions, columns = _actions_shown(found), list[Column]([("Scenario", 36)])
    columns += [(capital(label), 10 if at and actions else 24, "num") for at, label in enumerate(found.metrics)]
    for at in actions:
        label = found.actions[at].replace("acting on ", "").replace("the model", "model")
        columns.append((shortened(capital(label), 24), 11.5 if at else 9, "num"))
    return columns


def _scenarios_note(record: Record, found: SensitivityAnalysis) -> str:
    cases, currency, shown = record.terms.cases, record.card.decision.currency, len(_scenarios_shown(found))
    has_actions, is_abridged = bool(_actions_shown(found)), shown < len(found.scenarios)
    values = (
        f"On the right, each action’s value for every {record.cases(CASES)}{f', in {currency}' if currency else ''}. "
        "The best is bold, and has a dot if it is not the best as tested."
    )
    return paragraph(
        f"In brackets: the number of {cases}.",
        values if has_actions else "",
        f"{shown} of {len(found.scenarios)} scenarios are shown." if is_abridged else "",
        "All are in audit.json, with their intervals." if has_actions or is_abridged else "",
        *found.notes,
    )


def _scenarios_shown(found: SensitivityAnalysis) -> list[DecisionScenario]:
    """Return the scenarios for the table, in their own order.

    Where there are too many, it keeps the most extreme of each kind, then those that change the best action.
    """
    base = found.scenarios[0]

    def distance(scenario: DecisionScenario) -> float:
        ours, usual = ((each.values or each.measures)[0].value for each in (scenario, base))
        return abs(ours - usual) if ours is not None and usual is not None else 0

    furthest = sorted(found.scenarios, key=distance, reverse=True)
    first_of_kind = {each.kind: each for each in reversed(furthest)}
    furthest.sort(key=lambda each: (first_of_kind[each.kind] is not each, each.lead is None, each.kind != "range"))
    spare = [each for each in furthest if each.kind == "segment"][row_cap(MAX_SEGMENTS) :]
    kept = [each for each in furthest if each not in spare][: row_cap(MAX_SCENARIOS)]
    return [each for each in found.scenarios if each in kept]


def _actions_shown(found: SensitivityAnalysis) -> list[int]:
    """Return the indices of the actions for the table: the model and any that is best somewhere come first.

    An action that is worth zero in every scenario, and never the best, is left out.
    """
    winners = {0, *(scenario.best for scenario in found.scenarios)}
    informative = [
        at
        for at in range(len(found.actions))
        if at in winners or any(each.values[at].value for each in found.scenarios)
    ]
    return shortlist(informative, row_cap(MAX_ACTIONS), lambda at: at not in winners)


def _switching_sentence(found: SensitivityAnalysis) -> str:
    """Return a sentence with each assumption's switching values: "cost (now 8) is over 2 and under 22"."""
    limits: dict[str, list[str]] = {}
    for flip in found.flips:
        if flip.at is None or flip.assumed is None:
            continue
        name = f"{ASSUMPTIONS.get(flip.key, flip.key)} (now {assumption_value(flip.key, flip.assumed)})"
        side = "under" if flip.at > flip.assumed else "over"
        limits.setdefault(name, []).append(f"{side} {assumption_value(flip.key, flip.at)}")
    if not limits or (best := found.scenarios[0].best) is None:
        return ""
    phrases = "; ".join(f"{name} is {' and '.join(sides)}" for name, sides in limits.items())
    return f"Changing one assumption at a time, {found.actions[best]} stays the best action while: {phrases}."


def _scaled(curve: Curve, times: float, label: str = "") -> Line:
    def scaled(values: list[float | None] | None) -> list[float | None]:
        return [None if value is None else times * value for value in values or []]

    return Line(curve.x, scaled(curve.y), label, scaled(curve.low), scaled(curve.high), "main")


def _threshold_rule(record: Record) -> ReferenceLine:
    return ReferenceLine(x=record.study.threshold, label="assumed" if record.study.threshold_assumed else "in use")


def _value_axis_label(record: Record) -> str:
    return f"{record.card.decision.currency or 'Value'} for every {CASES:,}"


def _decision_curve(record: Record, curves: list[Curve]) -> Panel:
    """Return the panel of net benefit. That of acting on everybody is unbounded below, so the axis is cut."""
    names = {MODEL: "model", EVERYBODY: "everybody"}
    tones: dict[str, Tone] = {MODEL: "main", EVERYBODY: "muted"}
    layers: list[Layer] = [
        curve_line(each, names.get(each.label, shortened(each.label, 18)), tones.get(each.label, at), band=at == 0)
        for at, each in enumerate(curves[:MAX_DECISION_CURVES])
    ]
    top = max((y for curve in curves for y in curve.high or curve.y if y is not None), default=0)
    limits = (-top / 4, 1.05 * top) if top > 0 else (None, None)
    return Panel(
        "Decision curve",
        [*layers, ReferenceLine(y=0), _threshold_rule(record)],
        Axis("Threshold"),
        Axis("Net benefit", limits=limits),
    )


def _value_curve(record: Record, curve: Curve) -> Panel:
    """Return the panel of value by threshold. A loss far deeper than the best gain is cut off."""
    best = CASES * max((y for y in curve.high or [] if y is not None), default=0)
    worst = CASES * min((y for y in curve.y if y is not None), default=0)
    y = Axis(_value_axis_label(record), limits=(-best / 2, 1.05 * best) if worst < -best / 2 < 0 else (None, None))
    layers: list[Layer] = [_scaled(curve, CASES), ReferenceLine(y=0), _threshold_rule(record)]
    return Panel("Value over acting on nobody", layers, Axis("Threshold"), y)


def _value_figure(record: Record) -> Figure | None:
    panels, caption = [], f"Higher is better. Shaded: the model’s {level(record)} interval."
    if curves := record.curves_named("threshold_value"):
        panels.append(_value_curve(record, curves[0]))
    if curves := record.curves_named("decision_curve"):
        panels.append(_decision_curve(record, curves))
        caption += (
            " Net benefit counts the positive cases found, less the false alarms at the rate that each threshold "
            "implies. Acting on nobody is 0, and the highest line is the best policy."
        )
    alt = "What acting on the model is worth at each threshold."
    return Figure(XY(panels, height=115), caption, alt) if panels else None


def _thresholds_figure(record: Record) -> Figure | None:
    if not (gains := record.curves_named("gains")):
        return None
    lines = [
        curve_line(record.curves_named(name)[0], label, at) for at, (name, label) in enumerate(BY_THRESHOLD.items())
    ]
    capacity = [ReferenceLine(x=share, label="capacity")] if (share := record.card.decision.capacity) else []
    chance = Line([0, 1], [0, 1], "chance", tone="muted")
    lift: list[Layer] = [curve_line(record.curves_named("lift")[0], tone="main"), ReferenceLine(y=1), *capacity]
    panels = [
        Panel("At each threshold", [*lines, _threshold_rule(record)], Axis("Threshold"), share_axis()),
        Panel("Gains", [curve_line(gains[0], tone="main"), chance, *capacity], SHARE_ACTED_ON, share_axis("Recall")),
        Panel("Lift", lift, SHARE_ACTED_ON, Axis("Times chance", limits=(0, None))),
    ]
    caption = (
        f"Gains: the share of {record.terms.events} that is reached by acting on the highest risks first. Lift: how "
        "many times more that is than a random choice would reach."
    )
    return Figure(XY(panels, height=120), caption, "Recall, precision and the share flagged by threshold; gains; lift.")


def _effects_figure(record: Record) -> Figure | None:
    if not (qini := record.curves_named("qini")):
        return None
    is_share = record.traits.has_positive_class
    times, verb = CASES if is_share else 1, "caused" if record.card.decision.aim == "cause" else "prevented"
    model = _scaled(qini[0], times, "model")
    random = Line([0, 1], [0, model.y[-1]], "at random", tone="muted")
    y = Axis(f"{verb.capitalize()}, for every {CASES:,}" if is_share else "Effect, over all cases")
    panels = [Panel("Qini curve", [model, random], SHARE_ACTED_ON, y)]
    if value := record.curves_named("measured_value"):
        operation = record.sections.decisions.operation
        layers: list[Layer] = [_scaled(value[0], CASES), ReferenceLine(y=0)]
        layers += [ReferenceLine(x=operation.flagged.value, label="flagged")] if operation and operation.flagged else []
        panels.append(Panel("Value, as measured", layers, SHARE_ACTED_ON, Axis(_value_axis_label(record))))
    caption = (
        "Acting on the highest predictions first. Where the Qini curve is flat, the action changes nothing. Shaded: "
        f"{level(record)} intervals."
    )
    return Figure(XY(panels, height=120), caption, "What the randomised action changed, by the share acted on.")
