"""The part of the design chapter on copies of the model that were fitted again."""

from typing import Any

from auditor import wording
from auditor.record.base import side_of
from auditor.record.record import Record
from auditor.sections.refit import figures
from auditor.sections.refit.results import Refit, Score, Validated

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
    "steps": "The steps to the honest result",
    "bootstrap": "Bootstrap",
    "simple_model": "A simple model",
    "tuning": "Nested cross-validation",
    "learning": "The learning curve",
    "complexity": "The complexity curve",
    "bias_variance": "Bias and variance",
}
LIMITED_BY = {
    ("variance", True): "The model is limited by variance, and still gains from more rows.",
    ("variance", False): "The model is limited by variance: it fits its own rows far better than others. The last "
    "doubling of the rows gained little, so a simpler or more strongly penalised model is the thing to try.",
    ("bias", True): "Training and held-out results have nearly met, though the last doubling of the rows still helped.",
    ("bias", False): "The model is limited by bias or by noise: more rows of the same kind will not help it.",
}

Reading = tuple[str, str]  # its title and its text


def values(record: Record) -> dict[str, Any] | None:
    """What the template `design/refit.html` shows."""
    if (found := record.sections.design.refit) is None:
        return None
    readings = [_simple(found, record), _tuning(found), _learning(found), _complexity(found), _bias_variance(found)]
    return {
        "found": found,
        "opening": _opening(found, record),
        "steps": figures.steps(found, record),
        "curves": figures.curves(found, record),
        "methods": [(_method(each, record), _spread(each, found.metrics[0]), each) for each in found.methods],
        "readings": list(filter(None, readings)),
        "notes": _notes(found, record),
    }


def _opening(found: Refit, record: Record) -> str:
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


def _method(row: Validated, record: Record) -> str:
    card, entities, ignored = record.card, record.terms.entities, []
    if card.expects_new_entities and not row.entities_apart and not record.traits.has_series:
        ignored.append(entities)
    if card.expects_future and row.method != "rolling_origin":
        ignored.append("time")
    apart = f", {entities} apart" if row.entities_apart else ""
    return METHODS[row.method] + apart + (f" (ignores {wording.listed(ignored)})" if ignored else "")


def _spread(row: Validated, metric: str) -> str:
    score = row.scores.get(metric, Score())
    known, decimals = [each for each in score.folds if each is not None], wording.decimals_of(score)
    return f"{wording.number(min(known), decimals)} to {wording.number(max(known), decimals)}" if known[1:] else "–"


def _simple(found: Refit, record: Record) -> Reading | None:
    if (simple := found.simple_model) is None:
        return None
    gap, metric = simple.difference, found.metrics[0]
    is_ahead = ((gap.value or 0) > 0) == (record.metrics[metric].better == "higher")
    verdict = "The model is better." if is_ahead else "The simple model is better."
    if not side_of(gap):
        verdict = "Neither is shown to be better."
    own, theirs = (wording.number(each, wording.decimals_of(gap)) for each in (simple.model, simple.simple))
    return (
        f"Against a {simple.kind} model",
        f"{verdict} The model’s {record.label(metric)} is {own}, against {theirs} on the same folds: a difference of "
        f"{wording.estimate(gap, signed=True)}; {wording.p_value(simple.p_value)} by the corrected paired t-test.",
    )


def _tuning(found: Refit) -> Reading | None:
    if (tuning := found.tuning) is None:
        return None
    decimals = wording.decimals_of(tuning.nested)
    drawn = f", drawn from {tuning.candidates:,}," if tuning.tried < tuning.candidates else ""
    worth = f"so choosing flatters it by {wording.number(tuning.optimism, decimals)}"
    if round(tuning.optimism or 0, 3 if decimals is None else decimals) <= 0:
        worth = "so choosing does not flatter it"
    return (
        "Nested cross-validation",
        f"The best of {tuning.tried} settings{drawn} scores {wording.number(tuning.unnested, decimals)} on the folds "
        f"that chose it. Chosen afresh inside each fold, it scores {wording.estimate(tuning.nested)}, {worth}.",
    )


def _learning(found: Refit) -> Reading | None:
    curve = found.learning
    return None if curve is None else ("Learning curve", LIMITED_BY[curve.limited_by, curve.still_improving])


def _complexity(found: Refit) -> Reading | None:
    if (curve := found.complexity) is None:
        return None
    results = {each.at: wording.point(each.held_out) for each in curve.points}
    text = f"Of the values of {curve.setting} that were tried, {curve.best} does best, at {results[curve.best]}."
    if curve.in_use and results[curve.in_use] == results[curve.best]:
        text = f"No value of {curve.setting} that was tried does better than the one in use ({curve.in_use})."
    elif curve.in_use:
        text += f" The one in use ({curve.in_use}) gives {results[curve.in_use]}."
    return "Complexity", text


def _bias_variance(found: Refit) -> Reading | None:
    parts = found.bias_variance
    if parts is None or not (total := (parts.bias_and_noise or 0) + (parts.variance or 0)):
        return None
    return (
        "Bias and variance",
        f"Over {parts.resamples} bootstrap samples, {wording.percent((parts.variance or 0) / total)} of the squared "
        f"error of {wording.number(total)} is variance, from the chance of which rows were learnt. The rest is bias "
        "and noise, which these data cannot tell apart.",
    )


def _notes(found: Refit, record: Record) -> list[str]:
    cases = f"training and test {record.terms.cases}"
    rows = f"{found.rows:,} {cases}"
    if found.rows < found.available:
        rows = f"{found.rows:,} of the {found.available:,} {cases}, sampled to keep within `refit.max_rows`"
    notes = [f"This took {wording.counted(found.fits, 'fit')}, drawing on {rows}."]
    if found.simple_model or found.tuning or found.learning or found.complexity:
        notes.append(f"Curves and comparisons use {METHODS[found.method].lower()}.")
    if found.repeats_dropped:
        notes.append(f"{found.repeats_dropped:,} repeated rows were dropped before splitting.")
    if found.settings_fixed:
        notes.append("Outside nested cross-validation, copies keep the settings that the model’s search chose.")
    if found.weighted is not None:
        notes.append(f"Scores are weighted{', as are the fits' if found.weighted else '; the fit takes no weights'}.")
    if failed := sum(found.failures.values()):
        notes.append(f"{wording.counted(failed, 'fit')} failed ({wording.listed(found.failures)}), and had no score.")
    return notes + [f"Left out: {(PARTS | METHODS)[name].lower()}. {why}" for name, why in found.left_out.items()]
