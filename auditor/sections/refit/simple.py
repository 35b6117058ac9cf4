"""Whether the model beats a linear or logistic one, fold by fold."""

import numpy as np
import pandas as pd

from auditor.analysis.learner import Learner, final_step
from auditor.analysis.reference_models import linear_pipeline
from auditor.analysis.registry import NotAssessed
from auditor.probes.encoding import features, matrix
from auditor.record.base import Interval
from auditor.sections.refit.methods import main_splitter
from auditor.sections.refit.results import SimpleModel
from auditor.sections.refit.runner import Job, RefitRunner, held_out
from auditor.stats.refitting import corrected_t
from auditor.study.predictor import Predictor
from auditor.tasks.binary import ASSUMED_THRESHOLD
from auditor.tasks.outputs import OutputSpec


def simple_model(bench: RefitRunner) -> SimpleModel | None:
    study, classes = bench.study, bench.study.task.classes
    chosen = features(study, [name for name in study.features if name not in bench.constant])
    if not chosen:
        return None
    estimator = linear_pipeline(chosen, classify=bool(classes))
    if bench.metric.name == "balanced_accuracy":  # or it would lose by favouring the commonest class
        final_step(estimator)[1].set_params(class_weight="balanced")
    output = OutputSpec("probability" if classes else "number")
    predictor = Predictor(study.task, study.card.columns, None, ASSUMED_THRESHOLD, output)
    learner = Learner(estimator, study.card.evaluation.seed, predictor, np.array(classes) if classes else None)
    fitter = bench.with_table(learner, pd.DataFrame(matrix(bench.pool.rows, chosen)).add_prefix("x"))

    pairs = main_splitter(bench).split(bench.pool.positions())
    (own,) = bench.run("Refitting the model", [bench.jobs(pairs)])
    (simple,) = bench.run("Fitting a simple model", [[Job(*pair) for pair in pairs]], fitter)
    folds = [bench.score(held_out(each)).folds or [None] * len(pairs) for each in (own, simple)]
    both = np.array(folds, float)
    both = both[:, ~np.isnan(both).any(axis=0)]
    if both.shape[1] < 2:
        raise NotAssessed("Fewer than two folds could be scored.")
    fitted_on, tested_on = np.sum([[len(fit), len(held)] for fit, held in pairs], axis=0)
    mean, reach, p_value = corrected_t(both[0] - both[1], tested_on / fitted_on, study.card.evaluation.confidence)
    return SimpleModel(
        kind="logistic" if classes else "linear",
        model=both[0].mean(),
        simple=both[1].mean(),
        difference=Interval(value=mean, low=mean - reach, high=mean + reach),
        p_value=p_value,
    )
