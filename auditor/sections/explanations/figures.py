"""The figures of the explanations: importance, effects and typical profiles."""

from itertools import pairwise

from auditor import wording
from auditor.record.record import Record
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
    ExplanationTag,
    FeatureEffect,
    Importance,
    Local,
    PermutationImportance,
)

MAX_FEATURES, MAX_SETS, MAX_EFFECTS, MAX_CONTRIBUTIONS = 8, 2, 3, 5
MAX_NOTE_LENGTH = 22


def against_expectation(record: Record) -> list[str]:
    """Return the features along which the output does not move as the card expects."""
    return [name for each in record.findings_tagged(ExplanationTag.MONOTONICITY) for name in each.columns]


def importance(record: Record, found: Importance) -> Figure:
    def rows(items: list[PermutationImportance]) -> list[ForestRow | Heading]:
        return [ForestRow(shortened(each.name, 44), [each.loss]) for each in items]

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


def _shared_limits(values: list[float | None], margin: float) -> tuple[float, float] | tuple[None, None]:
    """Return axis limits for all panels, so that a slight effect looks slight. `margin` is a share of the range."""
    known = [value for value in values if value is not None]
    low, high = min(known, default=0), max(known, default=0)
    return (low - margin * (high - low), high + margin * (high - low)) if low < high else (None, None)


def effects(record: Record) -> Figure | None:
    if not (found := record.sections.explanations.effects) or not found.features:
        return None
    against, cases = against_expectation(record), record.terms.cases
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
        panels.append(_numeric_panel(each, y, is_labelled=each is first_curve) if each.x else _category_panel(each, y))
    caption = f"Average: the mean output if all of {found.rows:,} {cases} had that value (partial dependence)."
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
    return Panel(shortened(effect.name, 30), [points], Axis(kind="category"), y)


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
    return Panel(shortened(effect.name, 30), layers, y=y, counts=Histogram(effect.x, density))


def profiles(local: Local) -> Figure:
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
        "A profile holds the medians of many like cases, and describes nobody.",
    )
    return Figure(Forest(rows, panels), caption, "Shapley values of the leading features for typical profiles.")
