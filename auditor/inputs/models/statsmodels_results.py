"""Adapter for fitted statsmodels results, with or without a formula."""

import ast
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.models.feature_types import NUMBER, FeatureType, levels_of
from auditor.inputs.models.hyperparameters import format_parameters
from auditor.inputs.models.model import LogOffset, Model, Output
from auditor.inputs.models.target_transforms import formula_transform
from auditor.inputs.values import label_of

CONSTANTS = ("const", "Intercept")
PROPORTIONAL_TO_EXPOSURE = ("Poisson", "NegativeBinomial", "GeneralizedPoisson", "ZeroInflated")  # by class name
USE_STORED_PREDICTIONS = (
    "Store its predictions in the test table, name them under columns.prediction, and leave out model.path."
)


def adapt(results: Any) -> Model:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise InputError("This statsmodels model has not been fitted. Pass or save what its fit() returns.")
    model = results.model
    if type(model).__module__.startswith(("statsmodels.tsa", "statsmodels.duration")):
        raise InputError(f"{type(model).__name__} does not predict from rows of features. {USE_STORED_PREDICTIONS}")
    log_offset = _log_offset(model)
    formula = getattr(model, "formula", None)
    output, classes = _output(model)
    terms, inflation_terms = _terms(model)
    constant = next((term for term in terms if term in CONSTANTS), None)
    columns = _formula_columns(model.data) if formula else dict.fromkeys((t for t in terms if t != constant), NUMBER)
    is_named = (
        bool(formula) or isinstance(model.data.orig_exog, pd.DataFrame | pd.Series) or not _are_generated_names(columns)
    )
    inflation = _inflation_columns(model, inflation_terms, terms, is_named)
    columns |= {name: NUMBER for name in inflation if name is not None and name not in columns}

    def call(frame: pd.DataFrame) -> Any:
        frame, index = frame.set_axis(list(columns), axis=1), frame.index
        if inflation and formula:  # a formula drops rows with blanks, and both parts must have the same rows
            frame = frame.dropna()
        options = {"exog_infl": _matrix(frame, inflation)} if inflation else {}
        if formula:
            values = pd.DataFrame(results.predict(frame, **options)).reindex(index).to_numpy()
        else:
            values = results.predict(_matrix(frame, [None if t == constant else t for t in terms]), **options)
        return np.column_stack([values, 1 - values]) if classes and values.size == len(index) else values

    family = getattr(model, "family", None)
    return Model(
        results,
        call,
        output,
        algorithm=f"statsmodels {type(model).__name__}",
        features=list(columns) if is_named else None,
        width=len(columns),
        classes=classes,
        log_offset=log_offset,
        scale=formula_transform(formula) if isinstance(formula, str) and output == "number" else None,
        kinds={position: kind for position, kind in enumerate(columns.values()) if kind is not None},
        hyperparameters=format_parameters(
            {"family": type(family).__name__, "link": type(family.link).__name__} if family else {}
        ),
        is_thread_safe=False,
    )


def _log_offset(model: Any) -> LogOffset | None:
    """Return the sum of the offset and the log exposure, if there is either. It must multiply the predicted mean."""
    parts = [part for name in ("offset", "exposure") if (part := getattr(model, name, None)) is not None]
    if not parts:
        return None
    link = type(getattr(getattr(model, "family", None), "link", None)).__name__
    if link.lower() != "log" and not type(model).__name__.startswith(PROPORTIONAL_TO_EXPOSURE):
        raise InputError(
            "The model was fitted with an offset or exposure to which its predictions are not proportional, as they "
            f"are with a log link. {USE_STORED_PREDICTIONS}"
        )
    values, rows = np.sum(parts, axis=0), getattr(model.data, "frame", None)  # statsmodels stores the exposure's log
    return LogOffset(values, rows if isinstance(rows, pd.DataFrame) and len(rows) == len(values) else pd.DataFrame())


def _terms(model: Any) -> tuple[list[str], list[str]]:
    """Return the names of the design matrix's columns, and of those that a zero-inflated model has for its zeros."""
    names, inflated = [str(name) for name in model.data.xnames], getattr(model, "k_inflate", 0)
    # The names go on with other parameters, such as a dispersion. Results may be saved without their data.
    width = len(names) - getattr(model, "k_extra", 0) if model.exog is None else model.exog.shape[1]
    return names[inflated : inflated + width], [name.removeprefix("inflate_") for name in names[:inflated]]


def _are_generated_names(names: Iterable[str]) -> bool:
    return all(re.fullmatch(r"x\d+", name) for name in names)


def _inflation_columns(model: Any, inflation_terms: list[str], terms: list[str], is_named: bool) -> list[str | None]:
    """Return the feature behind each term for the zeros; None for the constant.

    The columns of an array have no names, so each is recognised by its values among those of the main part.
    """
    columns: list[str | None] = []
    for place, term in enumerate(inflation_terms):
        if term in CONSTANTS or (is_named and (term in terms or not _are_generated_names([term]))):
            columns.append(None if term in CONSTANTS else term)
            continue
        same: Any = (
            [] if model.exog is None else np.flatnonzero((model.exog == model.exog_infl[:, [place]]).all(axis=0))
        )
        if not len(same):
            raise InputError(
                f"The model's part for the zeros was fitted on columns that it does not name. {USE_STORED_PREDICTIONS}"
            )
        columns.append(terms[same[0]])
    return columns


def _matrix(frame: pd.DataFrame, names: Sequence[str | None]) -> np.ndarray:
    return np.column_stack([np.ones(len(frame)) if name is None else frame[name].to_numpy(float) for name in names])


def _output(model: Any) -> tuple[Output, list[str] | None]:
    name, outcomes = type(model).__name__, model.data.ynames
    # A formula spreads a text outcome over columns such as y[no] and y[yes], and a binomial model predicts the first.
    spread = [label_of(match[1]) for outcome in np.atleast_1d(outcomes) if (match := re.search(r"\[(.*)\]$", outcome))]
    if name == "MNLogit":
        return "probability", spread or [label_of(label) for _, label in sorted(model._ynames_map.items())]
    if name == "OrderedModel":
        return "probability", [label_of(label) for label in model.labels]
    if name in ("Logit", "Probit") or type(getattr(model, "family", None)).__name__ == "Binomial":
        return "probability", spread if len(spread) == 2 else None
    return "number", None


def _formula_columns(data: Any) -> dict[str, FeatureType | None]:
    """Return the columns on the formula's right side, with the levels of the categorical ones."""
    frame = getattr(data, "frame", None)
    specification = getattr(data, "model_spec", None) or data.design_info
    if not hasattr(specification, "factor_infos"):  # made by formulaic, not patsy
        return dict.fromkeys(sorted(map(str, specification.required_variables)))
    columns: dict[str, FeatureType | None] = {}
    for factor, about in specification.factor_infos.items():
        for name in _variables(factor.code):
            if frame is None or name in frame:
                bare = re.fullmatch(rf"""(C\()?(Q\(['"])?{re.escape(name)}(['"]\))?(,.*)?\)?""", factor.code)
                columns[name] = levels_of(about.categories) if bare and about.categories else columns.get(name)
    return dict(sorted(columns.items()))


def _variables(code: str) -> list[str]:
    """Return the names, other than functions, in an expression such as np.log(age) or Q("unit price")."""
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {id(part) for call in calls for part in ast.walk(call.func)}
    quoted = [ast.literal_eval(call.args[0]) for call in calls if getattr(call.func, "id", "") == "Q"]
    return quoted + [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in functions]
