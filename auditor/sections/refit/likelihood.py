"""AIC, BIC and adjusted R², for a linear or logistic model. They need no new fit."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from auditor.analysis.learner import final_step
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.sections.refit.results import Likelihood
from auditor.study.study import Study

GAUSSIAN = {"LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "OLS"}
CATEGORICAL = {"LogisticRegression", "LogisticRegressionCV", "Logit", "Probit"}


@analysis("design.likelihood", "Information criteria")
def likelihood(study: Study) -> Evidence[Likelihood]:
    train, classes = study.sets.get("train"), len(study.task.classes)
    applies = study.card.evaluation.refit and not study.card.columns.weight and not study.traits.has_lists
    if not (applies and study.model and train and train.has_outcomes and train.has_predictions):
        raise NotApplicable("It needs `evaluation.refit`, a model, and its training set without weights.")
    if study.traits.has_rates:
        raise NotApplicable("It takes the errors to be normal, which those of counts and rates are not.")
    rows, parameters = len(train), _count_parameters(study.model.estimator, classes)
    names = ("log_loss",) if study.traits.has_classes else ("rmse", "r2")
    metrics = study.task.measurable(train.example.cases, names)
    sums = train.tally(metrics)
    error, *r2 = (sums.measure(metric).value[0] for metric in metrics)
    if study.traits.has_classes:
        counts = train.fold(lambda part: np.bincount(part.outcomes.actual.astype(np.intp), minlength=classes))
        log_likelihood, null_log_likelihood, adjusted = -rows * error, xlogy(counts, counts / rows).sum(), None
    else:
        log_likelihood = -rows / 2 * (np.log(2 * np.pi * error**2) + 1)
        null_log_likelihood = log_likelihood + rows / 2 * np.log(1 - r2[0])
        adjusted = 1 - (1 - r2[0]) * (rows - 1) / (rows - parameters) if rows > parameters else None
    part = Likelihood(
        rows=rows,
        parameters=parameters,
        log_likelihood=log_likelihood,
        aic=2 * parameters - 2 * log_likelihood,
        bic=np.log(rows) * parameters - 2 * log_likelihood,
        aic_without_features=2 * max(classes - 1, 1) - 2 * null_log_likelihood,
        adjusted_r2=adjusted,
    )
    return Evidence(part)


def _count_parameters(estimator: Any, classes: int) -> int:
    """Return the number of non-zero coefficients and intercepts. One class is fixed by the others, and has none."""
    final = final_step(getattr(estimator, "best_estimator_", estimator))[1]
    family = getattr(final, "model", final)  # a statsmodels result holds its model
    if type(family).__name__ not in (CATEGORICAL if classes else GAUSSIAN):
        raise NotApplicable("The model has no likelihood with a count of parameters.")
    if family is not final:
        return int(final.df_model + family.k_constant)
    used = getattr(final, "rank_", np.atleast_2d(final.coef_).any(axis=0).sum())
    return int(used + final.fit_intercept) * max(classes - 1, 1)
