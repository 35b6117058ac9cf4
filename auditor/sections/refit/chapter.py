"""The part of the design chapter on copies of the model that were fitted again."""

from collections.abc import Sequence
from typing import Any

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.record.tags import Tag
from auditor.report.charts import (
    XY,
    Axis,
    Figure,
    Forest,
    ForestPanel,
    ForestRow,
    Layer,
    Line,
    Panel,
    ReferenceLine,
    Values,
    interval_points,
)
from auditor.sections.refit.results import CrossValidatedScore, CurvePoint, LeakRemovalStep, MethodResult, Revalidation

METHODS = {
    "holdout": "One holdout",
    "k_fold": "Random folds",
    "stratified": "Stratified random folds",
    "repeated": "Repeated folds",
    "grouped": "Grouped folds",
    "leave_one_out": "Leave one out",
    "rolling_origin": "Rolling origin",
    "out_of_bag": "Bootstrap, out of bag",
    "bootstrap_632": "Bootstrap, .632",
}
PARTS = {
    "steps": "Removing the leaks one by one",
    "bootstrap": "Bootstrap",
    "simple_model": "A simple model",
    "tuning": "Nested cross-validation",
    "learning": "The learning curve",
    "complexity": "The complexity curve",
    "bias_variance": "Bias and variance",
}
CHANGES = {
    "reported": "As audited",
    "refitted": "Fitted again, on the same split",
    "folds": "In folds, with every leak left in",
    "copies": "Without copied rows",
    "entities": "With {entities} kept apart",
    "time": "Tested on later periods",
    "late": "Without {columns}, known too late",
    "leaking": "Without leaking {columns}",
    "identifiers": "Without the identifier {columns}",
}
LIMITED_BY = {
    ("variance", True): "The model is limited by variance, and still gains from more rows.",
    ("variance", False): "The model is limited by variance: it fits its own rows far better than others. The last "
    "doubling of the rows gained little, so a simpler or more strongly penalised model is the thing to try.",
    ("bias", True): "Training and held-out results have nearly met, though the last doubling of the rows still helped.",
    ("bias", False): "The model is limited by bias or by noise: more rows of the same kind will not help it.",
}

Paragraph = tuple[str, str]  # its title and its text


def values(record: Record) -> dict[str, Any] | None:
    """Return the values of the template `design/refit.html`, or None if nothing was refitted."""
    if (found := record.sections.design.refit) is None:
        return None
    readings = [
        _simple_model(found, record),
        _tuning(found),
        _learning(found),
        _complexity(found),
        _bias_variance(found),
    ]
    return {
        "found": found,
        "codes": record.codes_tagged(Tag.LEAK_TOTAL),
        "opening": _opening(found, record),
        "has_folds": bool(found.methods or any(readings)),
        "is_asked": bool(record.card.refit.methods or record.card.refit.grid or record.card.refit.complexity),
        "steps": _steps_figure(found, record),
        "curves": _curves_figure(found, record),
        "methods": [(_method_label(each, record), _fold_range(each, found.metrics[0]), each) for each in found.methods],
        "readings": list(filter(None, readings)),
        "notes": _notes(found, record),
    }


def information_criteria(record: Record) -> str:
    """Return the sentences on the audited model's AIC and BIC, if it has a likelihood."""
    if (found := record.sections.design.likelihood) is None:
        return ""
    coefficients = wording.counted(found.parameters, "coefficient")
    return wording.paragraph(
        f"On its {record.cases(found.rows, 'training')}, with {coefficients}, "
        f"the audited model has an AIC of {wording.number(found.aic)} ({wording.number(found.aic_without_features)} "
        f"with no features; lower is better) and a BIC of {wording.number(found.bic)}.",
        "" if found.adjusted_r2 is None else f"Its adjusted R² is {wording.number(found.adjusted_r2)}.",
        "These take the rows as independent, and count a penalised coefficient in full.",
    )


def _opening(found: Revalidation, record: Record) -> str:
    if not found.steps:
        return ""
    first, last = found.steps[0].scores, found.steps[-1].scores
    results = wording.listed(
        f"the {record.label(name)} is {wording.estimate(last[name])} "
        f"against the audited model’s {wording.point(first[name])}"
        for name in found.metrics
        if first[name].value is not None
    )
    if not results:
        return ""
    if found.steps[2:]:
        return f"With copies of the whole model fitted again without the leaks, {results}."
    return f"With a copy of the whole model fitted again on the training set alone, {results}."


def _method_label(row: MethodResult, record: Record) -> str:
    card, entities, ignored = record.card, record.terms.entities, []
    if card.expects_new_entities and not row.entities_apart and not record.traits.has_series:
        ignored.append(entities)
    if card.expects_future and row.method != "rolling_origin":
        ignored.append("time")
    apart = f", {entities} apart" if row.entities_apart else ""
    return METHODS[row.method] + apart + (f" (ignores {wording.listed(ignored)})" if ignored else "")


def _fold_range(row: MethodResult, metric: str) -> str:
    score = row.scores.get(metric, CrossValidatedScore())
    known, decimals = [each for each in score.folds if each is not None], wording.decimals_of(score)
    return f"{wording.number(min(known), decimals)} to {wording.number(max(known), decimals)}" if known[1:] else "–"


def _simple_model(found: Revalidation, record: Record) -> Paragraph | None:
    if (simple := found.simple_model) is None:
        return None
    gap, metric = simple.difference, found.metrics[0]
    is_ahead = side_of(gap) == record.metrics[metric].sign
    verdict = "The model is better." if is_ahead else "The simple model is better."
    if not side_of(gap):
        verdict = "Neither is shown to be better."
    own, baseline = (wording.number(each, wording.decimals_of(gap)) for each in (simple.model, simple.simple))
    return (
        f"Against a {simple.kind} model",
        f"{verdict} The model’s {record.label(metric)} is {own}, against {baseline} on the same folds: a difference of "
        f"{wording.estimate(gap, signed=True)}; {wording.p_value(simple.p_value)} by the corrected paired t-test.",
    )


def _tuning(found: Revalidation) -> Paragraph | None:
    if (tuning := found.tuning) is None:
        return None
    decimals = wording.decimals_of(tuning.nested)
    drawn = f", drawn from {tuning.candidates:,}," if tuning.tried < tuning.candidates else ""
    optimism = f"so choosing flatters it by {wording.number(tuning.optimism, decimals)}"
    if tuning.optimism is not None and round(tuning.optimism, 3 if decimals is None else decimals) <= 0:
        optimism = "so choosing does not flatter it"
    return (
        "Nested cross-validation",
        f"The best of {tuning.tried} settings{drawn} scores {wording.number(tuning.unnested, decimals)} on the folds "
        f"that chose it. Chosen afresh inside each fold, it scores {wording.estimate(tuning.nested)}, {optimism}.",
    )


def _learning(found: Revalidation) -> Paragraph | None:
    curve = found.learning
    return None if curve is None else ("Learning curve", LIMITED_BY[curve.limited_by, curve.still_improving])


def _complexity(found: Revalidation) -> Paragraph | None:
    if (curve := found.complexity) is None:
        return None
    results = {each.at: wording.point(each.held_out) for each in curve.points}
    text = f"Of the values of {curve.setting} that were tried, {curve.best} does best, at {results[curve.best]}."
    if curve.in_use and results[curve.in_use] == results[curve.best]:
        text = f"No value of {curve.setting} that was tried does better than the one in use ({curve.in_use})."
    elif curve.in_use:
        text += f" The one in use ({curve.in_use}) gives {results[curve.in_use]}."
    return "Complexity", text


def _bias_variance(found: Revalidation) -> Paragraph | None:
    parts = found.bias_variance
    if parts is None or parts.bias_and_noise is None or parts.variance is None:
        return None
    if not (total := parts.bias_and_noise + parts.variance):
        return None
    return (
        "Bias and variance",
        f"Over {parts.resamples} bootstrap samples, {wording.percent(parts.variance / total)} of the squared "
        f"error of {wording.number(total)} is variance, from the chance of which rows were learnt. The rest is bias "
        "and noise, which these data cannot tell apart.",
    )


def _notes(found: Revalidation, record: Record) -> list[str]:
    rows = record.cases(found.rows, "training and test")
    if found.rows < found.available:
        available = record.cases(found.available, "training and test")
        rows = f"{found.rows:,} of the {available}, sampled to keep within `refit.max_rows`"
    notes = [f"This took {wording.counted(found.fits, 'fit')}, drawing on {rows}."]
    if found.simple_model or found.tuning or found.learning or found.complexity:
        notes.append(f"Curves and comparisons use {METHODS[found.method].lower()}.")
    if found.repeats_dropped:
        notes.append(
            f"{wording.counted(found.repeats_dropped, 'repeated row was', 'repeated rows were')} dropped first."
        )
    if found.settings_fixed:
        notes.append("Outside nested cross-validation, copies keep the settings that the model’s search chose.")
    if found.weighted is not None:
        notes.append(f"Scores are weighted{', as are the fits' if found.weighted else '; the fit takes no weights'}.")
    if failed := sum(found.failures.values()):
        notes.append(f"{wording.counted(failed, 'fit')} failed ({wording.listed(found.failures)}), and had no score.")
    return notes + [f"Left out: {(PARTS | METHODS)[name].lower()}. {why}" for name, why in found.left_out.items()]


def _step_label(step: LeakRemovalStep, record: Record) -> str:
    columns = wording.in_quotes(step.columns, 2)
    return CHANGES[step.change].format(entities=record.terms.entities, columns=columns)


def _steps_figure(found: Revalidation, record: Record) -> Figure | None:
    if not found.steps[2:]:
        return None
    rows = []
    for step in found.steps:
        scores = [step.scores.get(metric) for metric in found.metrics]
        note = "  ·  ".join(wording.point(each) for each in scores if each and each.value is not None)
        highlighted = range(len(scores)) if step is found.steps[-1] else ()
        rows.append(ForestRow(_step_label(step, record), scores, note, flagged=highlighted))
    panels = [ForestPanel(wording.capital(record.label(m)), found.steps[0].scores[m].value) for m in found.metrics]
    caption = (
        "From the audited result (dotted) to that without leaks (diamond). Each row keeps the changes above it, so "
        "what a leak is worth depends on this order. A feature is removed by making it constant."
    )
    alt = "; ".join(f"{row.label}: {row.note}" for row in rows)
    return Figure(Forest(rows, panels), caption, f"The result with one leak removed at a time. {alt}.")


def _curves_figure(found: Revalidation, record: Record) -> Figure | None:
    y, panels = Axis(wording.capital(record.label(found.metrics[0]))), []
    if learning := found.learning:
        panels.append(Panel("With more rows", _layers(learning.rows, learning.points), Axis("Training rows"), y))
    if curve := found.complexity:
        layers = _layers([each.at for each in curve.points], curve.points)
        layers += [ReferenceLine(x=curve.in_use, label="in use")] if curve.in_use else []
        panels.append(Panel("With another setting", layers, Axis(curve.setting, "category"), y))
    if not panels:
        return None
    caption = (
        "Copies of the model on the rows that they learnt from, and on held-out rows. A wide gap means that they learn "
        "noise (variance). Two poor results that meet mean that they cannot learn more from these features (bias)."
    )
    return Figure(XY(panels, columns=2, height=105), caption, "Training and held-out results of refitted copies.")


def _layers(x: Values, points: Sequence[CurvePoint]) -> list[Layer]:
    return [
        Line(x, [each.train for each in points], "training", tone="muted"),
        interval_points(x, [each.held_out for each in points], "held out", joined=True),
    ]
