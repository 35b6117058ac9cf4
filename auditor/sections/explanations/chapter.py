"""The explanations: what the model relies on, how, and why it treats typical cases as it does."""

from dataclasses import replace
from itertools import pairwise
from math import inf

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.report.chapter import Chapter, Exhibit
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Heading,
    Histogram,
    Layer,
    Line,
    Panel,
    Points,
)
from auditor.report.phrases import level, shortened
from auditor.sections.explanations.results import (
    CaseExplanation,
    Explanations,
    ExplanationTag,
    FeatureEffect,
    Importance,
    Local,
    PermutationImportance,
    WordEffects,
)
from auditor.sections.explanations.tables import model_tables
from auditor.sections.explanations.thresholds import MIN_AGREEMENT, MIN_FIDELITY, NOTABLE_INTERACTION

MAX_NAMED, MAX_WORDS = 3, 10
MAX_FEATURES, MAX_SETS, MAX_EFFECTS, MAX_CONTRIBUTIONS = 6, 2, 3, 5
MAX_NOTE_LENGTH = 22
NOT_CAUSAL = "This describes the model, not causes: changing a feature need not change the outcome."


def compose(record: Record) -> Chapter | None:
    found = record.sections.explanations
    if (importance := found.importance) is None or not importance.features:
        return None
    heading, lead = _heading_and_lead(record, importance)
    profiles = found.local.profiles if found.local else []
    return Chapter(
        heading=heading,
        lead=f"{lead} {NOT_CAUSAL}",
        figures={
            "importance": _importance_figure(record, importance),
            "effects": _effects_figure(record),
            "profiles": _profiles_figure(found.local) if found.local else None,
        },
        values={
            "found": found,
            "monotonicity_codes": record.codes_tagged(ExplanationTag.MONOTONICITY),
            "shape": _monotonicity_sentences(record),
            "interactions": _interaction_sentence(found),
            "model_tables": model_tables(record),
            "tree": _surrogate_sentence(record),
            "flips": [_counterfactual_sentence(each) for each in profiles if each.decision],
            "steadiness": _stability_sentences(found, importance),
        },
        exhibits=[_words_exhibit(record, each) for each in found.words],
    )


def _heading_and_lead(record: Record, importance: Importance) -> tuple[str, str]:
    first = importance.features[0]
    if importance.metric and first.loss.value is None:  # as where all cases have one outcome
        most = max(importance.features, key=lambda each: -inf if each.moved is None else each.moved)
        return "What each feature is worth could not be measured", (
            f"The {record.label(importance.metric)} is not estimable on these {record.terms.cases}. Shuffling "
            f"“{record.column_label(most.name)}” moves the output most, by {wording.number(most.moved)} standard "
            "deviations."
        )
    clear = [record.column_label(each.name) for each in importance.features if side_of(each.loss) > 0]
    heading = f"The model relies most on {wording.listed(clear[:MAX_NAMED])}"
    effect = f"worsens {record.label(importance.metric)}" if importance.metric else "moves the output"
    unit = "" if importance.metric else " standard deviations"
    used = wording.out_of(len(clear), len(importance.features), "features")
    return heading if clear else "No single feature clearly matters", (
        f"Shuffling “{record.column_label(first.name)}” among {record.cases(first.rows)} "
        f"{effect} by {wording.estimate(first.loss)}{unit}."
        + (f" The model clearly relies on {used}." if clear else "")
    )


def _interaction_sentence(found: Explanations) -> str:
    if not found.interactions:
        return ""
    bounded = [(each, each.share.low) for each in found.interactions.pairs if each.share.low is not None]
    strong = [each for each, low in bounded if low >= NOTABLE_INTERACTION][:2]
    if not strong:
        return "The leading features act nearly on their own: no pair clearly interacts."
    pairs = "; ".join(f"{' with '.join(each.names)}, {wording.percent(each.share.value)}" for each in strong)
    return f"The strongest interactions, as a share of the output’s variance: {pairs}."


def _monotonicity_sentences(record: Record) -> list[str]:
    expected = effects.expectations if (effects := record.sections.explanations.effects) else []
    against = _against_expectation(record)
    held = [each.name for each in expected if not each.reason and each.name not in against]
    held, against = ([record.column_label(name) for name in names] for names in (held, against))
    sentences = [f"The output moves in the declared direction with {wording.in_quotes(held)}."] if held else []
    sentences += (
        [f"The output moves against the declared direction with {wording.in_quotes(against)}."] if against else []
    )
    unchecked = [f"The direction of “{each.name}” was not checked. {each.reason}" for each in expected if each.reason]
    return sentences + unchecked[:MAX_NAMED]


def _surrogate_sentence(record: Record) -> str | None:
    if not (tree := record.sections.explanations.surrogate) or len(tree.leaves) < 2 or tree.fidelity.value is None:
        return None
    verdict = "a fair summary" if tree.fidelity.value >= MIN_FIDELITY else "only a rough sketch"
    return (
        f"The simple rules below reproduce {wording.percent_estimate(tree.fidelity)} of the variation in the output, "
        f"on {record.cases(tree.held_rows)} that they were not fitted to, so they are {verdict} of the model."
    )


def _counterfactual_sentence(profile: CaseExplanation) -> str:
    if not (counterfactual := profile.counterfactual):
        return f"{profile.name}: no allowed change of up to four features ends the decision “{profile.decision}”."
    edits = wording.listed(f"{each.name} from {each.old} to {each.new}" for each in counterfactual.edits)
    return f"{profile.name}: changing {edits} turns “{profile.decision}” into “{counterfactual.decision}”."


def _stability_sentences(found: Explanations, importance: Importance) -> str | None:
    """Return the sentences on how well the explanations agree across methods, samples and seeds."""

    def least(field: str) -> float | None:
        values = [getattr(each, field) for each in found.local.profiles] if found.local else []
        return min((value for value in values if value is not None), default=None)

    correlations = {
        "importance across shuffles": importance.across_seeds,
        "importance across halves of the sample": importance.across_samples,
        "importance with the size of effects": found.effects.agreement if found.effects else None,
        "Shapley values across backgrounds": least("across_samples"),
        "local linear fits across draws": least("fit_across_seeds"),
        "Shapley values with those fits": least("across_methods"),
    }
    if not (known := {name: value for name, value in correlations.items() if value is not None}):
        return None
    verdict = (
        "The methods agree and repeat well" if min(known.values()) >= MIN_AGREEMENT else "Read the details with care"
    )
    weakest = min(known, key=known.__getitem__)
    text = (
        f"{verdict}: in {wording.counted(len(known), 'comparison')} of methods, samples and seeds, the lowest "
        f"correlation was {wording.number(known[weakest], 2)} ({weakest}), where 1 is full agreement."
    )
    if importance.stays_first is not None:
        share = wording.percent(importance.stays_first)
        text += f" “{importance.features[0].name}” leads in {share} of resampled test sets."
    return text


def _against_expectation(record: Record) -> list[str]:
    """Return the features along which the output does not move as the card expects."""
    return [name for each in record.findings_tagged(ExplanationTag.MONOTONICITY) for name in each.columns]


def _importance_figure(record: Record, found: Importance) -> Figure:
    def rows(items: list[PermutationImportance]) -> list[ForestRow | Heading]:
        return [ForestRow(shortened(record.column_label(each.name), 44), [each.loss]) for each in items]

    shown = rows(found.features[:MAX_FEATURES])
    if found.together:
        shown += [Heading("Correlated, together"), *rows(found.together[:MAX_SETS])]
    title = f"Loss in {record.label(found.metric)}" if found.metric else "Movement of the output"
    sizes = wording.listed([f"{size:,}" for size in sorted({each.rows for each in found.features})], last="or")
    caption = (
        f"The leading features, each on a sample of {sizes} {record.terms.cases}, with {level(record)} intervals. "
        "Correlated features stand in for each other, so each alone can look less important than it is."
    )
    if found.unmeasured:
        caption += f" The model fails when {wording.listed(found.unmeasured, 3, 'or')} is shuffled."
    chart = Forest(shown, [ForestPanel(f"{title} when shuffled", 0)])
    return Figure(chart, caption, f"Permutation importance. {found.features[0].name} leads.")


def _words_exhibit(record: Record, found: WordEffects) -> Exhibit:
    name, shown = record.column_label(found.name), found.words[:MAX_WORDS]
    is_one_output = len({each.output for each in shown}) == 1
    rows = [
        ForestRow(
            shortened(each.word, 24) + ("" if is_one_output else f": {shortened(each.output, 36)}"),
            [each.effect],
            f"in {wording.percent(each.share)}",
        )
        for each in shown
    ]
    clear = [each.word for each in shown if side_of(each.effect)][:MAX_NAMED]
    heading = f"{wording.in_quotes(clear)} {'move' if clear[1:] else 'moves'} the output most"
    heading = f"The word{'s' * (len(clear) > 1)} {heading}" if clear else "No single word clearly moves the output"
    caption = (
        f"What a word of “{name}” adds to the output: the change when it is taken out of up to {found.texts:,} texts, "
        f"with {level(record)} intervals. Of the words that at least {found.people:,} people use, the audit tried the "
        f"{found.tried:,} most linked to the output. Beside each is the share of texts that have it."
    )
    panel = ForestPanel(f"Added to the {shortened(shown[0].output, 40) if is_one_output else 'output'}", 0)
    return Exhibit(heading, figure=Figure(Forest(rows, [panel]), caption, f"The effects of single words. {heading}."))


def _shared_limits(values: list[float | None], margin: float) -> tuple[float, float] | tuple[None, None]:
    """Return axis limits for all panels, so that a slight effect looks slight. `margin` is a share of the range."""
    known = [value for value in values if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    return (low - margin * (high - low), high + margin * (high - low)) if low < high else (None, None)


def _effects_figure(record: Record) -> Figure | None:
    if not (found := record.sections.explanations.effects) or not found.features:
        return None
    against, cases = _against_expectation(record), record.terms.cases
    shown = sorted(found.features, key=lambda each: each.name not in against)[:MAX_EFFECTS]
    first_curve = next((each for each in shown if each.x), None)
    same_output = len({each.output for each in shown}) == 1
    limits = _shared_limits(
        [y for each in shown for y in (*each.dependence, *each.low, *each.high, *each.accumulated)], 0.05
    )
    panels: list[Panel] = []
    for each in shown:
        output = "" if same_output and panels else shortened(wording.capital(each.output), 28)
        y = Axis(output, limits=limits)
        panel = _numeric_panel(each, y, is_labelled=each is first_curve) if each.x else _category_panel(each, y)
        panels.append(replace(panel, title=shortened(record.column_label(each.name), 30)))
    caption = f"Average: the mean output if all of {record.cases(found.rows)} had that value (partial dependence)."
    if first_curve:
        caption += (
            f" Local: built only from {cases} near each value (accumulated local effects), which is safer where "
            "features are correlated. The strip shows where the data lies; grey points border on sparse data."
        )
    alt = f"The model’s output along {wording.listed(each.name for each in shown)}."
    return Figure(XY(panels, height=105), caption, alt)


def _category_panel(effect: FeatureEffect, y: Axis) -> Panel:
    levels = zip(effect.levels, effect.sparse, strict=True)
    names = [shortened(name, 14) + (" (few)" if few else "") for name, few in levels]
    names = names if len(set(names)) == len(names) else effect.levels
    points = Points(names, effect.dependence, low=effect.low, high=effect.high, tone=0)
    return Panel("", [points], Axis(kind="category"), y)


def _numeric_panel(effect: FeatureEffect, y: Axis, *, is_labelled: bool) -> Panel:
    layers: list[Layer] = [
        Line(effect.x, effect.dependence, "Average" if is_labelled else "", effect.low, effect.high, tone=0),
        Line(effect.x, effect.accumulated, "Local" if is_labelled else "", tone=1),
    ]
    if thin := [at for at in range(len(effect.x)) if any(effect.sparse[max(at - 1, 0) : at + 1])]:
        layers.append(Points([effect.x[at] for at in thin], [effect.dependence[at] for at in thin], tone="muted"))
    density = [
        None if share is None or start is None or end is None or start == end else share / (end - start)
        for share, (start, end) in zip(effect.shares, pairwise(effect.x), strict=True)
    ]
    return Panel("", layers, y=y, counts=Histogram(effect.x, density))


def _profiles_figure(local: Local) -> Figure:
    by_name = [{each.name: each for each in profile.contributions} for profile in local.profiles]

    def total_size(name: str) -> float:
        return sum(abs(value) for own in by_name if (value := own[name].shapley.value) is not None)

    names = sorted(by_name[0], key=total_size, reverse=True)
    rows, too_long, ends = [], [], list[float | None]([0])
    for name in names[:MAX_CONTRIBUTIONS]:
        values = " / ".join(shortened(own[name].value, 24) for own in by_name if own[name].value)
        if len(values) > MAX_NOTE_LENGTH:
            too_long.append(f"For {name} they are {values}.")
            values = ""
        estimates = [own[name].shapley for own in by_name]
        rows.append(ForestRow(shortened(name, 26), estimates, values))
        ends += [end for each in estimates for end in (each.value, each.low, each.high)]
    axis, first = Axis(limits=_shared_limits(ends, 0.1)), local.profiles[0]
    panels = [
        ForestPanel(f"{shortened(each.name, 22)}: {wording.number(each.output)}", 0, axis) for each in local.profiles
    ]
    same_output = len({each.output_label for each in local.profiles}) == 1
    what = f"the {first.output_label} from {wording.number(first.background)}," if same_output else "its class from"
    caption = wording.paragraph(
        f"How far each feature moves {what} the mean of a background of {local.background_rows:,} test cases "
        f"({'exact' if local.exact else 'sampled'} Shapley values). Beside a feature are its values in the profiles.",
        *too_long,
        "A profile holds the medians of many similar cases, and describes nobody.",
    )
    return Figure(Forest(rows, panels), caption, "Shapley values of the leading features for typical profiles.")
