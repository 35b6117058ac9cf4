"""The same model under several ways of validating, and what the bootstrap shows of its error."""

import numpy as np

from auditor.analysis.registry import NotAssessed
from auditor.sections.refit.results import BiasVariance, Score, Validated
from auditor.sections.refit.runner import Fitted, RefitRunner
from auditor.sections.refit.splits import Pair, Splitter, Use, use_of
from auditor.stats.metrics.regression import error
from auditor.stats.refitting import bias_and_variance, point_632

WITH_FOLDS = ("k_fold", "repeated", "stratified", "grouped", "rolling_origin")


def main_splitter(bench: RefitRunner) -> Splitter:
    """For curves and comparisons: the card's first method that has folds, or the one that `deployment` calls for."""
    study, pool = bench.study, bench.pool
    method = next((each for each in study.card.refit.methods if each in WITH_FOLDS), None)
    return Splitter.named(study, pool, method) if method else Splitter.imitating(study, pool, use_of(study, pool))


def wanted(bench: RefitRunner) -> list[str]:
    study, pool = bench.study, bench.pool
    usual = [main_splitter(bench).method, Splitter.imitating(study, pool, Use()).method]
    if not use_of(study, pool).future:  # a resample has no order in time
        usual.append("bootstrap")
    return list(dict.fromkeys(study.card.refit.methods or usual))


def _fitted(bench: RefitRunner, splitter: Splitter) -> tuple[list[Pair], list[Fitted]]:
    pairs = splitter.split(bench.pool.positions())
    return pairs, bench.run(f"Refitting: {splitter.method.replace('_', ' ')}", [bench.jobs(pairs)])[0]


def summary(bench: RefitRunner, splitter: Splitter, fitted: list[Fitted]) -> Validated:
    scores = bench.scores(fitted)
    return Validated(method=splitter.method, entities_apart=splitter.apart, fits=len(fitted), scores=scores)


def validated(bench: RefitRunner, method: str) -> list[Validated]:
    splitter = Splitter.named(bench.study, bench.pool, method)
    fitted = _fitted(bench, splitter)[1]
    found = summary(bench, splitter, fitted)
    if method != "bootstrap":
        return [found]
    rows = bench.pool.positions()
    apparent = bench.scores(bench.run("Refitting on every row", [bench.jobs([(rows, rows)])])[0])
    blends = {
        name: Score(value=point_632(own, score.value))
        for name, score in found.scores.items()
        if (own := apparent[name].value) is not None and score.value is not None
    }
    return [
        found.model_copy(update={"method": "out_of_bag"}),
        found.with_numbers(method="bootstrap_632", scores=blends, fits=len(fitted) + 1),
    ]


def bias_variance(bench: RefitRunner) -> BiasVariance | None:
    """Each case is predicted by the bootstrap copies that did not see it."""
    if not bench.study.traits.has_independent_amounts:
        return None
    pairs, fitted = _fitted(bench, Splitter.named(bench.study, bench.pool, "bootstrap"))
    known = [(held, error(each.held)) for (_, held), each in zip(pairs, fitted, strict=True) if each.held is not None]
    if len(known) < 2:
        raise NotAssessed("Too few of the copies could be fitted.")
    case, errors = map(np.concatenate, zip(*known, strict=True))
    bias, variance = bias_and_variance(case, errors, bench.fitter.facts.weights)
    return BiasVariance(bias_and_noise=max(bias, 0), variance=variance, resamples=len(known))
