"""Fitted statsmodels results, with a formula or without."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from auditor.errors import InputError
from auditor.inputs.models.hyperparameters import settings
from auditor.inputs.models.kinds import NUMBER, Kind, levels_of
from auditor.inputs.models.model import Model, Output
from auditor.inputs.values import label_of

STORE = "Store its predictions in the test table, name them under columns.prediction, and leave out model.path."


def adapt(results: Any) -> Model:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise InputError("This statsmodels model has not been fitted. Pass or save what its fit() returns.")
    model = results.model
    if type(model).__module__.startswith(("statsmodels.tsa", "statsmodels.duration")):
        raise InputError(f"{type(model).__name__} does not predict from rows of features. {STORE}")
    if any(getattr(model, name, None) is not None for name in ("offset", "exposure")):
        raise InputError(f"The model was fitted with an offset or exposure, whose column it does not name. {STORE}")
    formula = getattr(model, "formula", None)
    output, classes = _output(model)
    if formula:
        columns = _formula_columns(model.data)
        features: list[str] | None = list(columns)
        kinds = [*columns.values()]
    else:
        terms = list(model.data.xnames)[: len(results.params) - getattr(model, "k_extra", 0)]
        constant = next((position for position, term in enumerate(terms) if term in ("const", "Intercept")), None)
        names = [str(term) for position, term in enumerate(terms) if position != constant]
        features = None if all(re.fullmatch(r"x\d+", name) for name in names) and _from_array(model) else names
        kinds = [NUMBER] * len(names)

    def call(frame: pd.DataFrame) -> Any:
        if formula:
            values = pd.DataFrame(results.predict(frame)).reindex(frame.index).to_numpy()  # it drops rows with blanks
        else:
            matrix = frame.to_numpy(float)
            values = results.predict(matrix if constant is None else np.insert(matrix, constant, 1, axis=1))
        return np.column_stack([values, 1 - values]) if classes and values.size == len(frame) else values

    family = getattr(model, "family", None)
    return Model(
        results,
        call,
        output,
        algorithm=f"statsmodels {type(model).__name__}",
        features=features,
        width=len(kinds),
        classes=classes,
        kinds={position: kind for position, kind in enumerate(kinds) if kind is not None},
        hyperparameters=settings(
            {"family": type(family).__name__, "link": type(family.link).__name__} if family else {}
        ),
        is_thread_safe=False,
    )


def _from_array(model: Any) -> bool:
    return type(model.data).__name__ != "PandasData"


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


def _formula_columns(data: Any) -> dict[str, Kind | None]:
    """The columns that the right side of the formula reads, with the levels of those that it took for categories."""
    frame = getattr(data, "frame", None)
    specification = getattr(data, "model_spec", None) or data.design_info
    if not hasattr(specification, "factor_infos"):  # made by formulaic, not patsy
        return dict.fromkeys(sorted(map(str, specification.required_variables)))
    columns: dict[str, Kind | None] = {}
    for factor, about in specification.factor_infos.items():
        for name in _variables(factor.code):
            if frame is None or name in frame:
                bare = re.fullmatch(rf"""(C\()?(Q\(['"])?{re.escape(name)}(['"]\))?(,.*)?\)?""", factor.code)
                columns[name] = levels_of(about.categories) if bare and about.categories else columns.get(name)
    return dict(sorted(columns.items()))


def _variables(code: str) -> list[str]:
    """The names in an expression such as np.log(age) or Q("unit price"), other than those of functions."""
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {id(part) for call in calls for part in ast.walk(call.func)}
    quoted = [ast.literal_eval(call.args[0]) for call in calls if getattr(call.func, "id", "") == "Q"]
    return quoted + [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in functions]
