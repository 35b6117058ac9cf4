"""Makes and fits copies of a model. The audited one is only ever read."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import joblib
import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.cloning import contain, keep_rounds, parts_of, shares_chance, unfitted
from auditor.analysis.registry import NotAssessed
from auditor.inputs.models import Model, adapt
from auditor.inputs.models.extras import library_of
from auditor.inputs.values import label_of
from auditor.stats.cases import Cases
from auditor.study.predictor import Predictor
from auditor.study.study import Study
from auditor.tasks.classification import Classification

Settings = Mapping[str, Any]
# A model that was fitted on an array, or on a column of texts, may refuse a table.
FORMS: tuple[Callable[[pd.DataFrame], Any], ...] = (lambda x: x, lambda x: x.to_numpy(), lambda x: x.squeeze(axis=1))
ONE_FIT_AT_A_TIME = Lock()


@dataclass(frozen=True, eq=False)
class Learner:
    estimator: Any  # never fitted
    seed: int
    predictor: Predictor  # how a copy's output is read; it holds no model
    labels: np.ndarray | None = None  # the model's own name for each of the study's classes
    chosen: Settings = field(default_factory=dict)  # what a search settled on
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray  # puts outcomes on the scale that it is fitted to

    def blank(self, settings: Settings | None = None) -> Any:
        """An unfitted copy, with every source of chance seeded."""
        estimator = unfitted(self.estimator)
        if changes := self.chosen if settings is None else settings:
            estimator.set_params(**unfitted(dict(changes)))
        for part in parts_of(estimator):
            contain(part, self.seed)
        return estimator

    def fit(self, frame: pd.DataFrame, actual: np.ndarray, weights: Any, settings: Settings | None = None) -> Model:
        """`frame` holds the features alone. Raises whatever the estimator does."""
        outcomes = self.transform(actual) if self.labels is None else self.labels[actual.astype(np.intp)]
        features, errors = frame, []
        if library_of(final_step(self.estimator)[1]) == "catboost":  # it takes no blank category
            features = frame.fillna({name: "nan" for name in frame if frame[name].dtype == "str"})
        for form in FORMS:
            estimator = self.blank(settings)
            keyword = weight_keyword(estimator) if weights is not None else None
            turn = ONE_FIT_AT_A_TIME if any(map(shares_chance, parts_of(estimator))) else nullcontext()
            try:
                with turn, joblib.parallel_config(backend="sequential"):
                    estimator.fit(form(features), outcomes, **({keyword: weights} if keyword else {}))
            except Exception as error:
                errors.append(error)
                continue
            copy = adapt(estimator)
            copy.bind(list(frame), frame, training=True)
            return copy
        raise errors[0]

    def predict(self, copy: Model, facts: Cases, frame: pd.DataFrame) -> Cases:
        return replace(self.predictor, model=copy).from_model(facts, frame)


def learner_of(study: Study, *, whole_search: bool = False) -> Learner:
    """Of a search, the estimator that it chose, unless the search itself is to be repeated."""
    fitted, labels = needs.model(study).estimator, None
    is_search = hasattr(fitted, "best_params_") and not whole_search
    source = fitted.estimator if is_search else fitted
    try:
        if not (hasattr(source, "get_params") and hasattr(source, "fit")):
            raise TypeError("it is no estimator")
        estimator = unfitted(source)
        for old, new in zip(parts_of(source), parts_of(estimator), strict=True):
            if old is new or getattr(new, "cv", None) == "prefit":
                raise TypeError("a frozen part would remember the held-out rows")
            keep_rounds(old, new)
        if isinstance(study.task, Classification):
            places = study.task.labels.of_model(study.task.output.classes).order_of(map(label_of, fitted.classes_))
            labels = np.asarray(fitted.classes_)[[places.index(each) for each in range(len(study.task.classes))]]
        chosen = fitted.best_params_ if is_search else {}
        transform = getattr(np, study.card.model.output or "asarray")  # the card's scales have their NumPy names
        predictor = replace(study.predictor, model=None)
        learner = Learner(estimator, study.card.evaluation.seed, predictor, labels, chosen, transform)
        learner.blank()
    except Exception:  # the user's estimator may raise anything
        raise NotAssessed(
            "The model cannot be copied and fitted afresh. For `evaluation.refit`, give `model.path` as a scikit-learn "
            "estimator or pipeline with no frozen part."
        ) from None
    return learner


def final_step(estimator: Any) -> tuple[str, Any]:
    """The step that learns, and the prefix of its parameters' names."""
    if not hasattr(estimator, "steps"):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, final = final_step(step)
    return f"{name}__{prefix}", final


def weight_keyword(estimator: Any) -> str | None:
    prefix, final = final_step(estimator)
    return f"{prefix}sample_weight" if "sample_weight" in inspect.signature(final.fit).parameters else None
