"""Reference models, fitted on training rows alone, with which the audited model is compared."""

import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from auditor import environment
from auditor.analysis import needs
from auditor.analysis.learner import learner_of, rate_and_weight, weight_keyword
from auditor.analysis.measures import distance_from_perfect, estimate_on, interval, is_significant
from auditor.analysis.registry import NotAssessed
from auditor.card.data import Predictions
from auditor.errors import InputError, ModelError
from auditor.probes.encoding import (
    LEVELS,
    EncodedFeature,
    binned_matrix,
    encode_features,
    encoded_matrix,
    encoded_values,
    fit_boosted,
)
from auditor.record.base import Contrast, Interval, ReferenceLimits
from auditor.stats.cases import Cases
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.memoize import memoize
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.study.texts import words_in

log = logging.getLogger(__name__)

QUICK_ROWS = 10_000
THOROUGH_PARAMS = {"rounds": 200, "learning_rate": 0.1, "max_leaf_nodes": 31, "min_samples_leaf": 5}
RATE_PARAMS: dict[str, Any] = {"loss": "poisson", "l2_regularization": 100.0}  # a leaf needs many events
FINE_BINS = 254  # the most that the booster takes, beside one for blanks
MIN_SAMPLES_LEAF = 20  # a small training set gets smaller leaves
MATCHING_STEPS = 30
MIN_ROWS_PER_HALF = 50
MAX_WEIGHT_DRIFT = 0.002
# These two decide whether a reference model can be relied on. Both were chosen by judgement.
MAX_UNENCODED_SHARE = 0.1  # the share of rows whose value may fall outside the levels that are encoded
MIN_SKILL_SHARE = 0.15  # of the model's gain over a trivial rule: against a perfect model, a ROC AUC under 0.575
MAX_VOCABULARY = 20_000
MAX_MAGNITUDE = 1e100  # the squares of larger values may overflow


def can_be_fitted(study: Study) -> bool:
    train = study.sets.get("train")
    return bool(study.features and train and train.has_outcomes and set(study.features) <= set(train.columns))


def training_set(study: Study) -> Dataset:
    return needs.dataset(study, "train", *needs.features(study), outcomes=True)


def training_rows(study: Study, size: int = QUICK_ROWS) -> Rows:
    return training_set(study).enriched_sample(size).known()


def tested_rows(study: Study) -> Rows:
    """Return the test rows on which the model and its references are compared."""
    return study.test.enriched_sample(QUICK_ROWS)


def result(study: Study, metric: Metric, cases: Cases | None = None) -> Estimates:
    """Return a metric on `tested_rows`, for a reference model's `cases` or else for the audited model."""
    rows = tested_rows(study)
    return estimate_on(rows.cases if cases is None else cases, rows.resampler, metric)


def unread(study: Study, columns: Sequence[str] | None = None) -> list[str]:
    """Return the features, such as text or postcodes, with too many distinct values to encode."""
    rows = study.test.sample(SEARCH_ROWS)
    high_cardinality = (
        each for each in encode_features(study, columns) if len(each.levels) == LEVELS and each.name in rows.frame
    )
    texts = [name for name in study.texts if columns is None or name in columns]
    return texts + [
        each.name for each in high_cardinality if np.mean(encoded_values(rows, each) == LEVELS) > MAX_UNENCODED_SHARE
    ]


def reference_limits(study: Study, metric: Metric, comparison: Contrast) -> ReferenceLimits:
    """Return why a reference model may be unreliable, given the `comparison` of the audited model with it."""
    trivial = result(study, metric, study.task.baselines()[0].predict(tested_rows(study).facts)).value[0]
    model_skill, reference_skill = (
        distance_from_perfect(metric, trivial) - distance_from_perfect(metric, each.value)
        for each in (comparison.first, comparison.second)
    )
    is_weak = is_significant(comparison.p_value) and model_skill > 0 and reference_skill < MIN_SKILL_SHARE * model_skill
    return ReferenceLimits(unread=unread(study), is_weak=bool(is_weak))


def headline_without(study: Study, columns: Collection[str]) -> Interval | None:
    """Return the quick model's headline metric without these columns; None if it cannot use the others."""
    kept = tuple(name for name in study.features if name not in columns)
    if not (kept and study.headline and can_be_fitted(study)) or unread(study, kept):
        return None
    return interval(result(study, study.headline, quick_booster(study, kept)))


@memoize
def quick_booster(study: Study, columns: tuple[str, ...]) -> Cases:
    """Return a small boosted model's predictions for `tested_rows`."""
    return _quick_predictor(study, columns)(tested_rows(study))


@memoize
def _quick_predictor(study: Study, columns: tuple[str, ...]) -> Callable[[Rows], Cases]:
    return _fit_booster(study, training_rows(study), encode_features(study, columns), binned_matrix)


@memoize
def held_out_and_test_cases(study: Study) -> tuple[Cases, Cases] | None:
    """Return a quick model's predictions for training rows that it has not seen, and for `tested_rows`.

    The usual one serves if it left enough rows, of every class alike. Otherwise one is fitted on half of the rows.
    """
    rows, features = training_rows(study), tuple(study.features)
    if len(training_set(study)) >= 2 * QUICK_ROWS:
        more = training_rows(study, 2 * QUICK_ROWS)
        is_unseen, weights = ~pd.Index(more.unit).isin(rows.unit), more.outcomes.weights
        # The weights of an enriched sample hold only if every class keeps the same share of its rows.
        if is_unseen.mean() > 1 / 4 and np.isclose(weights[is_unseen].mean(), weights.mean(), MAX_WEIGHT_DRIFT):
            return _quick_predictor(study, features)(more.take(is_unseen)), quick_booster(study, features)
    fitted, held_out = (rows.take(rows.folds(2) == half) for half in (0, 1))
    if min(len(fitted), len(held_out)) < MIN_ROWS_PER_HALF:
        return None
    predict = _fit_booster(study, fitted, encode_features(study), binned_matrix)
    return predict(held_out), predict(tested_rows(study))


def held_out_and_test_results(study: Study, metric: Metric) -> tuple[Estimates, Estimates] | None:
    """Return a metric on each of `held_out_and_test_cases`."""
    if (found := held_out_and_test_cases(study)) is None:
        return None
    return estimate_on(found[0], training_rows(study).resampler, metric), result(study, metric, found[1])


def large_booster(study: Study) -> Cases:
    """Return a larger boosted model's predictions, fitted on more rows and finer bins."""
    train, chosen = training_rows(study, SEARCH_ROWS), encode_features(study)
    edges = [_fine_edges(column) for column in encoded_matrix(train, chosen).T]

    def encode(rows: Rows, features: list[EncodedFeature]) -> np.ndarray:
        x = encoded_matrix(rows, features)
        for column, own in zip(x.T, edges, strict=True):
            if own is not None:
                column[:] = np.where(np.isnan(column), np.nan, np.searchsorted(own, column))
        return x

    return _fit_booster(study, train, chosen, encode, **THOROUGH_PARAMS)(tested_rows(study))


def _fine_edges(values: np.ndarray) -> np.ndarray | None:
    """Return quantile edges, or None if each value can have its own bin. scikit-learn's vary with its version."""
    known = values[~np.isnan(values)]
    if len(np.unique(known)) <= FINE_BINS:
        return None
    return np.unique(np.percentile(known, np.linspace(0, 100, FINE_BINS + 1)[1:-1], method="averaged_inverted_cdf"))


def _fit_booster(
    study: Study, train: Rows, chosen: list[EncodedFeature], encode: Callable, **settings: Any
) -> Callable[[Rows], Cases]:
    small = {"min_samples_leaf": int(np.clip(len(train) // MIN_SAMPLES_LEAF, 2, MIN_SAMPLES_LEAF))}
    x, classify = encode(train, chosen), study.traits.has_classes
    y, weight = rate_and_weight(train.outcomes)
    family = RATE_PARAMS if study.task.power and y.any() else {}
    model = fit_boosted(x, y, chosen, classify=classify, weight=weight, **small | family | settings)
    return lambda rows: as_cases(study, model, train, rows, encode(rows, chosen))


def fitted(model: Any, x: Any, facts: Cases) -> Any:
    """Fit a scikit-learn model to the outcomes or, if they have an exposure, to their rates."""
    y, weight = rate_and_weight(facts)
    return model.fit(x, y, **{} if weight is None else {str(weight_keyword(model)): weight})


def linear_model(study: Study, chosen: list[EncodedFeature]) -> Any:
    """Return the study's unfitted linear model. Under a deviance it has a log link, to predict more than zero."""
    model = linear_pipeline(chosen, classify=study.traits.has_classes)
    if study.task.power:
        with environment.IMPORT_LOCK:
            from sklearn.linear_model import TweedieRegressor

        model.steps[-1] = ("glm", TweedieRegressor(power=study.task.power, link="log", alpha=1e-4, max_iter=300))
    return model


def linear_pipeline(chosen: list[EncodedFeature], *, classify: bool) -> Any:
    """Return an unfitted ridge or logistic regression for the features' `matrix`."""
    with environment.IMPORT_LOCK:
        from sklearn.compose import make_column_transformer
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import LogisticRegression, Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

    is_number = np.array([each.is_number for each in chosen])
    bounded = FunctionTransformer(np.clip, kw_args={"a_min": -MAX_MAGNITUDE, "a_max": MAX_MAGNITUDE})
    scaled = make_pipeline(bounded, SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler())
    prepare = make_column_transformer((scaled, is_number), (OneHotEncoder(handle_unknown="ignore"), ~is_number))
    return make_pipeline(prepare, LogisticRegression(max_iter=300) if classify else Ridge(1e-6))


def linear(study: Study) -> Cases:
    """Return a linear model's predictions for `tested_rows`. It takes high-cardinality features as bags of words."""
    train, test, chosen = training_rows(study), tested_rows(study), encode_features(study)
    model = linear_model(study, chosen)
    prepare, estimator = model[0], model[-1]
    x = [prepare.fit_transform(encoded_matrix(train, chosen)), prepare.transform(encoded_matrix(test, chosen))]
    if texts := unread(study):
        x = _with_bag_of_words(x, [train, test], texts)
        estimator = estimator if study.traits.has_classes else estimator.set_params(alpha=1.0)  # more words than rows
    return as_cases(study, fitted(estimator, x[0], train.outcomes), train, test, x[1])


def _with_bag_of_words(x: list[Any], sets: list[Rows], columns: list[str]) -> list[Any]:
    """Append to each set's matrix a bag of words for each column, with the vocabulary of the first set."""
    with environment.IMPORT_LOCK:
        from scipy import sparse

    blocks = [[sparse.csr_array(each)] for each in x]
    for name in columns:
        texts = [words_in(rows, name) for rows in sets]
        counts = pd.Series(np.bincount(texts[0].occurrences()[1]), texts[0].vocabulary).sort_index()
        commonest = counts.sort_values(ascending=False, kind="stable").index[:MAX_VOCABULARY]
        for block, words in zip(blocks, texts, strict=True):
            text, word = words.occurrences()
            is_known = (place := commonest.get_indexer(words.vocabulary)[word]) >= 0
            cells = np.ones(is_known.sum()), (text[is_known].astype(np.int32), place[is_known].astype(np.int32))
            block.append(sparse.csr_array(cells, (len(words.counts), len(commonest))))
    return [sparse.hstack(block, format="csr") for block in blocks]


def refitted(study: Study) -> Cases | None:
    """Return the predictions of a clone of the audited model, fitted on the training set; None if that fails."""
    train, test = training_set(study).sample(SEARCH_ROWS), tested_rows(study)
    try:
        learner = learner_of(study, whole_search=True)
        frame = needs.model(study).conform(train.frame)
        try:
            clone = learner.fit(frame, *learner.target(train.outcomes.replace(weight=None)))
        except Exception as error:  # the user's estimator may raise anything
            raise ModelError("The model could not be fitted again.") from error
        return learner.predict(clone, test.facts, test.frame)
    except (NotAssessed, InputError):
        log.debug("No clone of the model serves as a reference", exc_info=True)
        return None


def as_cases(study: Study, model: Any, train: Rows, rows: Rows, x: np.ndarray) -> Cases:
    """Return a reference model's predictions for `rows`, in the form of the audited model's."""
    classes = study.task.classes
    if not study.traits.has_classes:
        table = rows.table.with_columns({"reference": study.task.totals(rows.facts, model.predict(x))})
        return study.task.from_columns(rows.facts, table, Predictions(prediction="reference"))
    probability = np.zeros((len(rows), len(classes)))
    probability[:, model.classes_.astype(np.intp)] = model.predict_proba(x)[:, : len(model.classes_)]
    # An enriched sample has too many rare cases, which its weights undo.
    codes = train.outcomes.actual.astype(np.intp)
    weight, count = (np.bincount(codes, each, len(classes)) for each in (train.outcomes.weights, None))
    probability *= weight / count.clip(1)
    probability /= probability.sum(axis=1, keepdims=True)
    decided = _matched_decisions(probability, rows.cases) if rows.cases.has("predicted") else None
    if study.traits.has_positive_class:
        return rows.facts.replace(probability=probability[:, 1], score=probability[:, 1], predicted=decided)
    return rows.facts.replace(probability=probability, predicted=decided)


def _matched_decisions(probability: np.ndarray, model: Cases) -> np.ndarray:
    """Return decisions with about the model's class frequencies, so that neither gains by its threshold."""
    classes = probability.shape[1]
    wanted, scale = np.bincount(model.predicted.astype(np.intp), minlength=classes) + 1, np.ones(classes)
    for _ in range(MATCHING_STEPS):
        counts = np.bincount((probability * scale).argmax(axis=1), minlength=classes) + 1
        scale *= np.sqrt(wanted / counts).clip(0.5, 2)
    return (probability * scale).argmax(axis=1).astype(float)
