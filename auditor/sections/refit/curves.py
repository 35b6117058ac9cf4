"""Training and held-out results as the rows grow in number, and as the model grows in complexity."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auditor.analysis.contrasts import shortfall
from auditor.analysis.learner import final_step
from auditor.analysis.registry import NotAssessed
from auditor.sections.refit.methods import main_splitter
from auditor.sections.refit.results import ComplexityCurve, CurvePoint, Learning
from auditor.sections.refit.runner import Fitted, RefitRunner, held_out
from auditor.sections.refit.tuning import full_name
from auditor.stats.resampling import mix

SHARES = (0.125, 0.25, 0.5, 1)
WIDE_GAP = 0.15  # the share of the held-out error that is absent in training
IMPROVING = 0.03  # the share of the error that the last doubling of the rows removed
FACTORS = (1e-3, 0.03, 1, 30, 1e3)
# The first of these that a model has is varied. A penalty has no values of its own: it moves by FACTORS.
USUAL: dict[str, tuple[int, ...] | None] = {
    "num_leaves": (2, 4, 8, 31, 127),
    "max_depth": (1, 2, 3, 5, 8, 12),
    "n_neighbors": (1, 3, 10, 30, 100),
    "C": None,
    "alpha": None,
}


def _point(bench: RefitRunner, at: str, fitted: Sequence[Fitted]) -> CurvePoint:
    return CurvePoint(
        at=at, train=bench.score([each.train for each in fitted]).value, held_out=bench.score(held_out(fitted))
    )


def learning(bench: RefitRunner) -> Learning:
    """Smaller training sets are nested in larger ones and, where entities are kept apart, hold whole entities."""
    splitter, pool = main_splitter(bench), bench.pool
    units = pool.entity if splitter.apart and pool.entity is not None else np.arange(len(pool.rows))
    priority, pairs = mix(units, bench.study.card.evaluation.seed) >> np.uint64(12), splitter.split(pool.positions())

    def first(fit: np.ndarray, share: float) -> np.ndarray:
        return fit[priority[fit] <= np.quantile(priority[fit], share)] if len(fit) else fit

    batches = [bench.jobs([(first(fit, share), held) for fit, held in pairs]) for share in SHARES]
    rows = [round(np.mean([len(job.fit) for job in batch])) for batch in batches]
    results = bench.run("Learning curve", batches)
    points = [_point(bench, f"{count:,}", fitted) for count, fitted in zip(rows, results, strict=True)]
    ends = (points[-1].train, points[-2].held_out.value, points[-1].held_out.value)
    if None in ends:
        raise NotAssessed("Too few of the copies could be fitted.")
    trained, halved, full = (shortfall(bench.metric, each) for each in ends)
    return Learning(
        rows=rows,
        points=points,
        limited_by="variance" if full - trained > WIDE_GAP * full else "bias",
        still_improving=halved - full > IMPROVING * halved,
    )


def complexity(bench: RefitRunner) -> ComplexityCurve | None:
    learner, asked = bench.fitter.learner, bench.study.card.refit.complexity
    setting, values = (asked.setting, asked.values) if asked else _usual(final_step(learner.blank())[1])
    if not values:
        return None
    name, pairs = full_name(learner, setting, "refit.complexity"), main_splitter(bench).split(bench.pool.positions())
    own = learner.blank().get_params().get(name, "its default")
    batches = [bench.jobs(pairs, None if value == own else {**learner.chosen, name: value}) for value in values]
    results = bench.run("Complexity curve", batches)
    points = [_point(bench, _text(value), fitted) for value, fitted in zip(values, results, strict=True)]
    if not (scored := [each for each in points if each.held_out.value is not None]):
        raise NotAssessed("No copy could be fitted with these values. Correct `refit.complexity`.")
    best = max(scored, key=lambda each: bench.sign * (each.held_out.value or 0))
    return ComplexityCurve(setting=setting, in_use=_text(own) if own in values else None, best=best.at, points=points)


def _usual(final: Any) -> tuple[str, list[Any]]:
    """With the value in use among them."""
    own = final.get_params()
    if type(final).__name__.startswith("CatBoost"):
        name = "max_depth" if "max_depth" in own else "depth"
        return name, sorted({2, 4, 6, 8, own.get(name, 6)})
    for name, values in USUAL.items():
        if name in own and values:
            return name, sorted({*values, own[name]}, key=lambda value: np.inf if value is None else value)
        if isinstance(own.get(name), int | float) and 0 < own[name] < np.inf:
            return name, [own[name] * factor for factor in FACTORS]
    return "", []


def _text(value: Any) -> str:
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
