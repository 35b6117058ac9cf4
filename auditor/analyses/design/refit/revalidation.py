"""Runs the parts of the re-validation, the most telling first, and judges what the leaks were worth."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.design.contrasts import is_evident
from auditor.analyses.design.refit import curves, methods, simple, steps, tuning
from auditor.analyses.design.refit.bench import Bench, Fitter
from auditor.analyses.design.refit.learner import learner_of, weight_keyword
from auditor.analyses.design.refit.pool import pool_of
from auditor.analyses.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.card.refit import Topic
from auditor.record.record import Record
from auditor.record.rows import Curve, Finding
from auditor.record.sections.refit import Refit
from auditor.study.study import Study

# R² says what an error in the outcome's units means. A scaled error has no scale for the earliest rows.
METRICS = {"regression": ("rmse", "r2"), "forecast": ("mae",)}
PARTS: dict[Topic, Callable[[Bench], Any]] = {
    "simple_model": simple.simple_model,
    "tuning": tuning.tuning,
    "learning": curves.learning,
    "complexity": curves.complexity,
    "bias_variance": methods.bias_variance,
}
LEAKS = ["duplicate-rows", "entity-overlap", "time-overlap", "late-feature", "target-leakage", "identifier-feature"]


@analysis("Validation by fitting again")
def refit(study: Study) -> Evidence[Refit]:
    bench = _bench(study)
    asked, found, left_out = study.card.refit.only or get_args(Topic), dict[str, Any](methods=[]), dict[str, str]()

    @contextmanager
    def part(name: str) -> Iterator[None]:
        try:
            yield
        except NotAssessed as reason:
            left_out[name] = str(reason)

    if "steps" in asked:
        with part("steps"):
            found["steps"], found["fall"] = steps.steps(bench)
    for method in methods.wanted(bench) if "methods" in asked else []:
        with part(method):
            found["methods"] += methods.validated(bench, method)
    for name in filter(asked.__contains__, PARTS):
        with part(name):
            found[name] = PARTS[name](bench)

    own = [fitted for (_, _, is_own), fitted in bench.done.items() if is_own]
    if own and all(each.error for each in own):
        raise NotAssessed(
            f"No copy of the model could be fitted ({own[0].error}). For `evaluation.refit`, it must fit on "
            "`data.train` with no further argument."
        )
    learner, pool = bench.fitter.learner, bench.pool
    result = Refit(
        metrics=[metric.name for metric in bench.metrics],
        rows=len(pool.rows),
        available=pool.available,
        repeats_dropped=int(pool.is_repeat.sum()),
        method=methods.main_splitter(bench).method,
        fits=len(bench.done),
        failures=bench.failures,
        weighted=bool(weight_keyword(learner.blank())) if study.card.columns.weight else None,
        settings_fixed=bool(learner.chosen),
        left_out=left_out,
        **found,
    )
    return Evidence(result, curves=_curves(result, bench.metric.label))


def _bench(study: Study) -> Bench:
    if study.task.name == "ranking":
        why = NotAssessed if study.card.evaluation.refit else NotApplicable
        raise why("A ranker's fit needs more than its rows, so `evaluation.refit` does not repeat it.")
    model = needs.model(study)
    if not study.card.evaluation.refit:
        raise NotAssessed("Copies of the model were not validated afresh. Set `evaluation.refit: true`.")
    names = METRICS.get(study.task.name, (needs.headline(study).name,))
    learner, pool = learner_of(study), pool_of(study)
    table = replace(pool.rows.table, frame=model.conform(pool.rows.frame))
    constant = tuple(name for names in steps.faulty_features(study).values() for name in names)
    fitter = Fitter(learner, table, pool.rows.facts, study.task)
    return Bench(study, pool, fitter, study.task.measurable(study.test.example.cases, names), constant)


def _curves(found: Refit, label: str) -> list[Curve]:
    if (learning := found.learning) is None:
        return []
    held_out = [each.held_out.value for each in learning.points]
    words = {"title": "Learning curve", "x_label": "Training rows", "y_label": f"Held-out {label}"}
    return [Curve.model_validate({"name": "learning", "x": learning.rows, "y": held_out, **words})]


@check("inflated-score", "Does the score survive the removal of the leaks?", reads=refit, limit=0.02, related=LEAKS)
def inflated_score(found: Refit, record: Record, limit: float) -> list[Finding]:
    """With `evaluation.refit`, fits copies of the model again, removing one at a time the leaks that were found.

    The finding is high when the headline metric then falls clearly, and by more than the limit: in its own units, or
    as a share for an error in the outcome's units. The fall is measured from a copy that still has every leak, so
    neither refitting nor new folds can cause it.
    """
    if not found.steps:
        raise NotAssessed(found.left_out.get("steps", "It was left out. Add `steps` to `refit.only`."))
    metric, first, last = found.metrics[0], found.steps[0], found.steps[-1]
    if last.scores[metric].value is None:
        raise Inconclusive("No copy could be fitted and scored once the leaks were removed.")
    if found.fall is None or (found.fall.size or 0) <= limit:
        return []
    reported, honest = first.scores[metric], last.scores[metric]
    if not is_evident(found.fall.p_value):
        raise Inconclusive(
            f"Without the leaks the {record.label(metric)} is {wording.estimate(honest)}, a fall that may be chance. "
            f"More {record.study.unit} would settle it."
        )
    before, after = (wording.number(each.value, _decimals(honest)) for each in (reported, honest))
    others = "".join(
        f" The {record.label(name)} goes from {wording.point(first.scores[name])} to {wording.point(last.scores[name])}."
        for name in found.metrics[1:]
    )
    sampled = f" They saw {found.rows:,} of the {found.available:,} rows, so a model of all may do a little better."
    return [
        Finding(
            severity="high",
            title=f"The {record.label(metric)} was reported as {before}; without the leaks it is {after}",
            message=f"Copies of the model were fitted and tested again with the leaks removed, and reach "
            f"{wording.estimate(honest)}.{others}{sampled * (found.rows < found.available)} That is nearer to what "
            "it can be expected to achieve in use.",
            advice=f"Plan on {after}, not {before}. Remove the leaks, then fit and test the model again.",
        )
    ]


def _decimals(estimate: wording.Bounded) -> int | None:
    """A title is read at a glance."""
    decimals = wording.decimals_of(estimate)
    return min(decimals, 2) if decimals and abs(estimate.value or 0) >= 0.5 else decimals
