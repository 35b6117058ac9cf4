"""Runs the parts of the re-validation, the most telling first."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from auditor.analysis import needs
from auditor.analysis.curves import Plot
from auditor.analysis.learner import learner_of, weight_keyword
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.record.rows import Curve
from auditor.sections.refit import curves, methods, simple, steps, tuning
from auditor.sections.refit.pool import pool_of
from auditor.sections.refit.results import Refit
from auditor.sections.refit.runner import Fitter, RefitRunner
from auditor.sections.refit.settings import Topic
from auditor.study.study import Study

# R² says what an error in the outcome's units means. A scaled error has no scale for the earliest rows.
METRICS = {"regression": ("rmse", "r2"), "forecast": ("mae",)}
PARTS: dict[Topic, Callable[[RefitRunner], Any]] = {
    "simple_model": simple.simple_model,
    "tuning": tuning.tuning,
    "learning": curves.learning,
    "complexity": curves.complexity,
    "bias_variance": methods.bias_variance,
}


@analysis("design.refit", "Validation by fitting again")
def refit(study: Study) -> Evidence[Refit]:
    bench = _bench(study)
    asked = study.card.refit.only or get_args(Topic)
    found: dict[str, Any] = {"methods": []}
    left_out: dict[str, str] = {}

    @contextmanager
    def part(name: str) -> Iterator[None]:
        try:
            yield
        except NotAssessed as reason:
            left_out[name] = str(reason)

    if "steps" in asked:
        with part("steps"):
            found |= steps.steps(bench)
    for method in methods.wanted(bench) if "methods" in asked else []:
        with part(method):
            found["methods"] += methods.validated(bench, method)
    for name in (name for name in PARTS if name in asked):
        with part(name):
            found[name] = PARTS[name](bench)

    if error := bench.total_failure:
        raise NotAssessed(
            f"No copy of the model could be fitted ({error}). For `evaluation.refit`, it must fit on "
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


def _bench(study: Study) -> RefitRunner:
    if study.traits.has_lists:
        why = NotAssessed if study.card.evaluation.refit else NotApplicable
        raise why("A ranker's fit needs more than its rows, so `evaluation.refit` does not repeat it.")
    model = needs.model(study)
    if not study.card.evaluation.refit:
        raise NotAssessed("Copies of the model were not validated afresh. Set `evaluation.refit: true`.")
    names = METRICS.get(study.task.name, (needs.headline(study).name,))
    learner, pool = learner_of(study), pool_of(study)
    table = replace(pool.rows.table, frame=model.conform(pool.rows.frame))
    constant = tuple(name for names in steps.faulty_features(study).values() for name in names)
    fitter = Fitter(learner, table, pool.rows.facts)
    return RefitRunner(study, pool, fitter, study.task.measurable(study.test.example.cases, names), constant)


def _curves(found: Refit, label: str) -> list[Curve]:
    if (learning := found.learning) is None:
        return []
    plot = Plot("learning", "Learning curve", "Training rows", f"Held-out {label}")
    return [plot.line(learning.rows, [each.held_out.value for each in learning.points])]
