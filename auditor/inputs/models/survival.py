"""Adapters for scikit-survival and lifelines, whose models give a risk by any time, or else only rank cases."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import pandas as pd

from auditor.errors import InputError, ModelError
from auditor.inputs.models import scikit
from auditor.inputs.models.feature_types import NUMBER, FeatureType, levels_of
from auditor.inputs.models.hyperparameters import format_parameters
from auditor.inputs.models.model import Model, RiskOverTime

CURVE_CELLS = 5_000_000  # rows by times, in one call for whole survival curves


def _comes_from(estimator: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(estimator).__mro__)


def adapter_for(estimator: Any) -> Callable[[Any], Model] | None:
    """Return the adapter for a model of either library, or for a pipeline or a search that ends in one."""
    if _comes_from(estimator, "lifelines"):
        return adapt_lifelines
    is_wrapper = hasattr(estimator, "steps") or hasattr(estimator, "best_estimator_")
    return (
        adapt_scikit_survival if _comes_from(unwrapped(estimator)[1] if is_wrapper else estimator, "sksurv") else None
    )


def unwrapped(estimator: Any) -> tuple[list[Any], Any]:
    """Return the transformers that the input passes through, and the learner."""
    if hasattr(estimator, "steps"):
        *steps, last = scikit.active_steps(estimator)
        inner, learner = unwrapped(last)
        return [*steps, *inner], learner
    is_scorer = type(estimator).__module__ == "sksurv.metrics"
    wrapped = getattr(estimator, "estimator_" if is_scorer else "best_estimator_", None)
    return ([], estimator) if wrapped is None else unwrapped(wrapped)


def adapt_scikit_survival(estimator: Any) -> Model:
    from sklearn.utils.validation import check_is_fitted

    steps, learner = unwrapped(estimator)
    check_is_fitted(learner)
    model = scikit.adapt(estimator)
    takes_array = model.features is None and model.width
    times, baseline = _curve_times(learner), _breslow_baseline(learner)

    def inputs(frame: pd.DataFrame) -> Any:
        x = frame.to_numpy() if takes_array else frame
        for step in steps:
            x = step.transform(x)
        return x

    def score(frame: pd.DataFrame) -> np.ndarray:
        with joblib.parallel_config(backend="sequential"):
            values = learner.predict(inputs(frame))
        return values if getattr(learner, "_predict_risk_score", True) else -values  # some predict a time

    def risk(horizon: float, frame: pd.DataFrame) -> np.ndarray:
        assert times is not None
        place = max(int(np.searchsorted(times, horizon, "right")) - 1, 0)  # as its step functions are read
        if baseline is not None:  # the same as the whole curves give, and thousands of times quicker
            return 1 - baseline.baseline_survival_.y[place] ** np.exp(score(frame))
        step = max(CURVE_CELLS // len(times), 1)
        with joblib.parallel_config(backend="sequential"):
            parts = (inputs(frame.iloc[start : start + step]) for start in range(0, len(frame), step))
            return 1 - np.concatenate(
                [learner.predict_survival_function(x, return_array=True)[:, place] for x in parts]
            )

    over_time = None if times is None else RiskOverTime(risk, float(times[-1]))
    return replace(
        model, call=score, output="number", decide=None, is_function=True, predicts_time=True, over_time=over_time
    )


def _curve_times(learner: Any) -> np.ndarray | None:
    """Return the times of a learner's survival curves; None if it was not fitted to give any."""
    try:
        return learner.unique_times_ if hasattr(learner, "predict_survival_function") else None
    except ValueError:  # it has no baseline hazard
        return None


def _breslow_baseline(learner: Any) -> Any:
    """Return the baseline of a proportional-hazards model. A penalised one predicts with its last penalty."""
    return (getattr(learner, "_baseline_models", None) or [getattr(learner, "_baseline_model", None)])[-1]


def adapt_lifelines(fitter: Any) -> Model:
    name = type(fitter).__name__
    if not (
        hasattr(type(fitter), "fit") and hasattr(fitter, "regressors") and hasattr(fitter, "predict_survival_function")
    ):
        raise InputError(
            f"The {name} gives no survival curve from a row of features. Give a fitted regression model, such as a "
            "CoxPHFitter, or store each case's risk by the horizon and name it under `columns.probability`."
        )
    strata = np.atleast_1d(getattr(fitter, "strata", None) or []).tolist()
    columns = _regressors(fitter) | dict.fromkeys(strata)
    is_parametric = getattr(fitter, "baseline_estimation_method", "") != "breslow" and name != "AalenAdditiveFitter"

    def risk(horizon: float, frame: pd.DataFrame) -> pd.Series:
        filled = frame.set_axis(list(columns), axis=1).dropna()  # a formula would drop these rows silently
        if filled.empty:
            return pd.Series(np.nan, frame.index)
        curves = fitter.predict_survival_function(filled, times=[horizon])
        return (1 - curves.loc[:horizon].iloc[-1]).clip(0, 1).reindex(frame.index)

    def without_horizon(frame: pd.DataFrame) -> None:
        raise ModelError(f"A {name} predicts the time to an event. Set `task: survival`.")

    return Model(
        fitter,
        without_horizon,
        "number",
        algorithm=f"lifelines {name}",
        features=list(map(str, columns)),
        width=len(columns),
        kinds={place: kind for place, kind in enumerate(columns.values()) if kind},
        hyperparameters=format_parameters({key: getattr(fitter, key, None) for key in ("penalizer", "l1_ratio")}),
        is_function=True,
        is_thread_safe=False,
        predicts_time=True,
        over_time=RiskOverTime(risk, np.inf if is_parametric else float(np.max(fitter.durations))),
    )


def _regressors(fitter: Any) -> dict[Any, FeatureType | None]:
    """Return the columns that a fitter reads, with their types. Its duration and its event are not among them."""
    columns: dict[Any, FeatureType | None] = {}
    for mapping in fitter.regressors.mappings.values():
        if isinstance(mapping, list):
            columns |= {name: NUMBER for name in mapping if name != fitter.regressors.INTERCEPT_COL}
            continue
        for name in sorted(map(str, mapping.required_variables)):
            states = (mapping.encoder_state.get(factor, (None, {}))[1] for factor in (name, f"C({name})"))
            levels = next((state["categories"] for state in states if "categories" in state), None)
            columns[name] = columns.get(name) if levels is None else levels_of(levels)
    return columns
