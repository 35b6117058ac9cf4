"""The explanations: what the model relies on, how, and why it treats typical cases as it does."""

from auditor import wording
from auditor.record.record import Record
from auditor.record.sections.explanations import Effect, Explanations, Importance, Local, Profile, Reliance
from auditor.report.chapter import Chapter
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

MOST_FEATURES, MOST_SETS, MOST_EFFECTS, MOST_CONTRIBUTIONS = 8, 2, 3, 5
NOTABLE_INTERACTION = 0.01
LONGEST_NOTE = 22
FAITHFUL = 0.7
AGREES = 0.8


def compose(record: Record) -> Chapter | None:
    found = record.sections.explanations
    if (importance := found.importance) is None or not importance.features:
        return None
    clear = [each for each in importance.features if (each.loss.low or 0) > 0]
    heading = f"The model relies most on {wording.listed([each.name for each in clear[:3]])}"
    figures = {
        "importance": _importance(record, importance),
        "effects": _effects(record),
        "profiles": _profiles(found.local),
    }
    values = {
        "found": found,
        "shape": [*_interactions(found), *_expectations(record)],
        "tree": _tree(record),
        "flips": [_flip(each) for each in found.local.profiles if each.decision] if found.local else [],
        "steadiness": _steadiness(found, importance),
    }
    return Chapter(
        heading if clear else "No single feature clearly matters", _lead(record, importance, clear), figures, values
    )


def _lead(record: Record, importance: Importance, clear: list[Reliance]) -> str:
    first = importance.features[0]
    effect = f"worsens {record.label(importance.metric)}" if importance.metric else "moves the output"
    unit = "" if importance.metric else " standard deviations"
    return (
        f"Shuffling {first.name} among {first.rows:,} {record.terms.cases} {effect} by "
        f"{wording.estimate(first.loss)}{unit}. The model clearly relies on {len(clear):,} of its "
        f"{wording.counted(len(importance.features), 'feature')}. None of this is causal: it describes the model, and "
        "changing a feature in the world need not change the outcome."
    )


def _importance(record: Record, importance: Importance) -> Figure:
    def rows(items: list[Reliance]) -> list[ForestRow | Heading]:
        return [ForestRow(shortened(each.name, 44), [each.loss]) for each in items]

    together = rows(importance.together[:MOST_SETS])
    shown = rows(importance.features[:MOST_FEATURES]) + (
        [Heading("Correlated, together"), *together] if together else []
    )
    title = f"Loss in {record.label(importance.metric)}" if importance.metric else "Movement of the output"
    sizes = wording.listed([f"{size:,}" for size in sorted({each.rows for each in importance.features})], last="or")
    failing = f" The model fails when {wording.listed(importance.unmeasured, 3, 'or')} is shuffled." * bool(
        importance.unmeasured
    )
    return Figure(
        Forest(shown, [ForestPanel(f"{title} when shuffled", 0)]),
        f"The leading features, each on a sample of {sizes} {record.terms.cases}, with {level(record)} intervals. "
        f"Correlated features stand in for each other, so each alone can look less important than it is.{failing}",
        f"Permutation importance. {importance.features[0].name} leads.",
    )


def _effects(record: Record) -> Figure | None:
    if not (found := record.sections.explanations.effects) or not found.features:
        return None
    against = [name for each in record.findings if each.code == "not-monotonic" for name in each.columns]
    shown = sorted(found.features, key=lambda each: each.name not in against)[:MOST_EFFECTS]
    first_curve = next((each for each in shown if each.x), None)
    same_output = len({each.output for each in shown}) == 1
    # One scale for all panels, so that a slight effect looks slight.
    heights = [
        y for each in shown for y in (*each.dependence, *each.low, *each.high, *each.accumulated) if y is not None
    ]
    margin = (max(heights) - min(heights)) / 20
    limits = (min(heights) - margin, max(heights) + margin) if margin else (None, None)
    axes = [
        Axis(shortened(wording.capital(each.output), 28) * (each is shown[0] or not same_output), limits=limits)
        for each in shown
    ]
    panels = [_panel(each, each is first_curve, y) for each, y in zip(shown, axes, strict=True)]
    return Figure(
        XY(panels, height=105),
        f"Average: the mean output if all of {found.rows:,} {record.terms.cases} had that value (partial dependence). "
        f"Local: built only from {record.terms.cases} near each value (accumulated local effects), which is safer "
        "where features are correlated. The strip shows where the data lies; grey points border on sparse data.",
        f"The model's output along {wording.listed([each.name for each in shown])}.",
    )


def _panel(effect: Effect, is_labelled: bool, y: Axis) -> Panel:
    title = shortened(effect.name, 30)
    if not effect.x:
        names = [
            f"{shortened(name, 14)}{' (few)' * few}" for name, few in zip(effect.levels, effect.sparse, strict=True)
        ]
        names = names if len(set(names)) == len(names) else effect.levels
        return Panel(
            title, [Points(names, effect.dependence, "", effect.low, effect.high, 0)], Axis(kind="category"), y
        )
    layers: list[Layer] = [
        Line(effect.x, effect.dependence, "Average" * is_labelled, effect.low, effect.high, 0),
        Line(effect.x, effect.accumulated, "Local" * is_labelled, tone=1),
    ]
    if thin := [index for index in range(len(effect.x)) if any(effect.sparse[max(index - 1, 0) : index + 1])]:
        layers.append(Points([effect.x[i] for i in thin], [effect.dependence[i] for i in thin], tone="muted"))
    widths = [(end or 0) - (start or 0) for start, end in zip(effect.x, effect.x[1:], strict=False)]
    density = [(share or 0) / width if width else None for share, width in zip(effect.shares, widths, strict=True)]
    return Panel(title, layers, y=y, counts=Histogram(effect.x, density))


def _interactions(found: Explanations) -> list[str]:
    if not found.interactions:
        return []
    strong = [each for each in found.interactions.pairs if (each.share.low or 0) >= NOTABLE_INTERACTION][:2]
    if not strong:
        return ["The leading features act nearly on their own: no pair clearly interacts."]
    pairs = "; ".join(f"{' with '.join(each.names)}, {wording.percent(each.share.value)}" for each in strong)
    return [f"The strongest interactions, as a share of the output's variance: {pairs}."]


def _expectations(record: Record) -> list[str]:
    expected = effects.expectations if (effects := record.sections.explanations.effects) else []
    against = [name for each in record.findings if each.code == "not-monotonic" for name in each.columns]
    held = [each.name for each in expected if not each.reason and each.name not in against]
    return [
        *[f"The output moves as the card expects along {wording.listed(held)}."] * bool(held),
        *[f"It does not along {wording.listed(against)}."] * bool(against),
        *[f"The direction of {each.name} was not checked. {each.reason}" for each in expected if each.reason][:3],
    ]


def _tree(record: Record) -> str | None:
    if not (tree := record.sections.explanations.surrogate) or len(tree.leaves) < 2 or tree.fidelity.value is None:
        return None
    low, high = tree.fidelity.low, tree.fidelity.high
    ends = "" if low is None else f" ({wording.percent(low)} to {wording.percent(high)})"
    verdict = "a fair summary" if tree.fidelity.value >= FAITHFUL else "only a rough sketch"
    return (
        f"The simple rules below, a tree three questions deep, "
        f"reproduce {wording.percent(tree.fidelity.value)}{ends} of the variation in the output on "
        f"{tree.held_rows:,} {record.terms.cases} that they were not fitted to, so they are {verdict} of the model."
    )


def _profiles(local: Local | None) -> Figure | None:
    if local is None:
        return None
    by_name = [{each.name: each for each in profile.contributions} for profile in local.profiles]
    names = sorted(by_name[0], key=lambda name: -sum(abs(own[name].shapley.value or 0) for own in by_name))
    values = {
        name: " / ".join(shortened(own[name].value, 24) for own in by_name if own[name].value)
        for name in names[:MOST_CONTRIBUTIONS]
    }
    long = "".join(f" For {name} they are {text}." for name, text in values.items() if len(text) > LONGEST_NOTE)
    ends = [
        end or 0
        for own in by_name
        for name in values
        for end in (own[name].shapley.value, own[name].shapley.low, own[name].shapley.high)
    ]
    margin = (max(ends) - min(ends)) / 10
    axis = Axis(limits=(min(*ends, 0) - margin, max(*ends, 0) + margin)) if margin else Axis()  # one scale for all
    rows = [
        ForestRow(
            shortened(name, 26),
            [own[name].shapley for own in by_name],
            values[name] * (len(values[name]) <= LONGEST_NOTE),
        )
        for name in values
    ]
    first = local.profiles[0]
    same_output = len({each.output_label for each in local.profiles}) == 1
    what = f"the {first.output_label} from {wording.number(first.background)}," if same_output else "its class from"
    return Figure(
        Forest(
            rows,
            [
                ForestPanel(f"{shortened(each.name, 22)}: {wording.number(each.output)}", 0, axis)
                for each in local.profiles
            ],
        ),
        f"How far each feature moves {what} the mean of a background of {local.background_rows:,} test cases "
        f"({'exact' if local.exact else 'sampled'} Shapley values). "
        f"Beside a feature are its values in the profiles.{long} "
        "A profile holds the medians of many like cases, and describes nobody.",
        "Shapley values of the leading features for typical profiles.",
    )


def _flip(profile: Profile) -> str:
    if not (flip := profile.counterfactual):
        return f"{profile.name}: no allowed change of up to four features ends the decision “{profile.decision}”."
    edits = wording.listed(f"{each.name} from {each.old} to {each.new}" for each in flip.edits)
    return f"{profile.name}: changing {edits} turns “{profile.decision}” into “{flip.decision}”."


def _steadiness(found: Explanations, importance: Importance) -> str | None:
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
    verdict = "The methods agree and repeat well" if min(known.values()) >= AGREES else "Read the details with care"
    weakest = min(known, key=known.__getitem__)
    leads = (
        f" The feature {importance.features[0].name} leads in "
        f"{wording.percent(importance.stays_first)} of resampled test sets."
        if importance.stays_first is not None
        else ""
    )
    return (
        f"{verdict}: in {wording.counted(len(known), 'comparison')} of methods, samples and seeds, "
        f"the lowest correlation "
        f"was {wording.number(known[weakest], 2)} ({weakest}), where 1 is full agreement.{leads}"
    )
