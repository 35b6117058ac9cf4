"""What a split by an undeclared column would cost: blocked against random cross-validation (Roberts et al. 2017)."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from auditor import environment, wording
from auditor.analysis import reference_models
from auditor.analysis.measures import comparison_metric, contrast, estimate_on, is_significant, resampler_of
from auditor.probes.encoding import encode_features, encoded_matrix
from auditor.record.base import Contrast
from auditor.record.record import Record
from auditor.record.rows import Severity
from auditor.sections.leakage.results import SplitCost, UndeclaredColumn
from auditor.sections.leakage.thresholds import HIGH_SPLIT_COST, MATERIAL_GAIN, MIN_SPLIT_ROWS
from auditor.stats.association import mid_ranks
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.study.rows import Rows
from auditor.study.study import Study

Fold = tuple[np.ndarray, np.ndarray]  # masks of the training rows to fit on, and of the test rows to predict
FOREST = {"n_estimators": 25, "min_samples_leaf": 2, "max_features": 0.5, "max_depth": 20, "random_state": 0}


def can_be_measured(study: Study) -> bool:
    has_outcomes = study.traits.predicts_outcomes and study.traits.has_exchangeable_rows and study.headline is not None
    return has_outcomes and reference_models.can_be_fitted(study) and not study.texts


def split_cost(study: Study, train: Rows, test: Rows, folds: Sequence[Fold], units: np.ndarray) -> SplitCost | None:
    """Predict each fold's test rows from its training rows, and from as many training rows drawn at random.

    `units` holds a hash of each test row's block, which is resampled whole. Returns None if rows are too few, or as
    soon as a model on such a split comes so near the audited one that the column cannot be worth much.
    """
    folds = [(fitted, tested) for fitted, tested in folds if _can_be_fitted_on(train, fitted) and tested.any()]
    metric = comparison_metric(study)
    if metric is None or sum(tested.sum() for _, tested in folds) < MIN_SPLIT_ROWS:
        return None
    parts = [test.take(tested) for _, tested in folds]
    units = np.concatenate([units[tested] for _, tested in folds])
    resampler = resampler_of(study, units, np.concatenate([part.outcomes.actual for part in parts]))
    chosen = encode_features(study)
    values = np.concatenate([encoded_matrix(rows, chosen) for rows in (train, test)])

    def result(predictions: Iterable[Cases]) -> Estimates:
        cases = Cases.joined(list(predictions)).replace(bucket=resampler.bucket_of(units))
        return estimate_on(cases, resampler, metric)

    def across_folds(model: Any, x: np.ndarray, fitted_on: Sequence[np.ndarray]) -> Iterator[Cases]:
        known, new = x[: len(train)], x[len(train) :]
        for fitted, (_, tested), part in zip(fitted_on, folds, parts, strict=True):
            model.fit(known[fitted], train.outcomes.actual[fitted])
            yield reference_models.as_cases(study, model, train.take(fitted), part, new[tested])

    audited, blocked = result(part.cases for part in parts), [fitted for fitted, _ in folds]
    # A model that cannot recognise rows may still beat the forest, but hardly a linear model as well.
    pipeline = reference_models.linear_pipeline(chosen, classify=study.traits.has_classes)
    linear = result(across_folds(pipeline[-1], pipeline[0].fit_transform(values), blocked))
    if not _is_material(lead := contrast(metric, audited, linear)):
        return None
    ranks = np.apply_along_axis(mid_ranks, 0, values)  # bins would blur the values that tell entities apart
    apart = result(across_folds(_forest(study), ranks, blocked))
    if metric.sign * (apart.value[0] - linear.value[0]) >= 0:
        lead = contrast(metric, audited, apart)
    if not _is_material(lead):
        return None
    shuffled = np.argsort(train.key, kind="stable")  # keys are hashes
    random = result(across_folds(_forest(study), ranks, [shuffled[: fitted.sum()] for fitted in blocked]))
    return SplitCost(metric=metric.name, quick=contrast(metric, random, apart), model=lead)


def _is_material(lead: Contrast) -> bool:
    return lead.gain is not None and lead.gain >= MATERIAL_GAIN


def _can_be_fitted_on(train: Rows, fitted: np.ndarray) -> bool:
    return bool(fitted.sum() >= MIN_SPLIT_ROWS and np.ptp(train.outcomes.actual[fitted]) > 0)


def _forest(study: Study) -> Any:
    """Return unfitted extremely randomised trees, which can recognise a row as the quick booster cannot."""
    with environment.IMPORT_LOCK:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    return (ExtraTreesClassifier if study.traits.has_classes else ExtraTreesRegressor)(**FOREST)


def _established_cost(suspect: UndeclaredColumn) -> float:
    """Return the quick model's significant loss, but no more than the audited model's lead over what is left."""
    cost = suspect.cost
    if cost is None or cost.quick.gain is None or cost.model.gain is None or not is_significant(cost.quick.p_value):
        return 0.0
    return max(min(cost.quick.gain, cost.model.gain), 0.0)


def costliest(suspects: Iterable[UndeclaredColumn]) -> UndeclaredColumn:
    return max(suspects, key=lambda each: (_established_cost(each), len(each.fixed)))


def severity(suspect: UndeclaredColumn) -> Severity:
    cost = _established_cost(suspect)
    return "high" if cost >= HIGH_SPLIT_COST else "medium" if cost >= MATERIAL_GAIN else "low"


def describe_cost(suspect: UndeclaredColumn, record: Record) -> str:
    if (cost := suspect.cost) is None or cost.quick.gain is None:
        return ""
    linear = f", and a linear model's on that split {wording.point(cost.model.second)}"
    return (
        f"A quick model's {record.label(cost.metric)} is {wording.estimate(cost.quick.first)} on a random split, and "
        f"{wording.estimate(cost.quick.second)} when split by “{suspect.column}”. On the same {record.terms.cases} "
        f"the audited model's is {wording.point(cost.model.first)}{linear * (cost.model.second != cost.quick.second)}."
    )
