"""Works out the scale of a predicted number."""

import numpy as np
import pandas as pd

from auditor.errors import ModelError
from auditor.inputs.models import Model
from auditor.inputs.models.scales import Scale, named_scale
from auditor.inputs.numbers import plain_numbers
from auditor.inputs.table import Table
from auditor.tasks.columns import is_filled
from auditor.tasks.outputs import OutputSpec, Subject, probe_rows, scoring


def describe_number(subject: Subject, test: Table, target: str) -> OutputSpec:
    """The card's scale holds, else that of the model's formula."""
    if subject.declared.classes:
        raise subject.refusal(
            "classes", "a model that predicts a number has no classes. Leave this out, or check `task`."
        )
    model, name, stored = subject.model, subject.declared.output, subject.stored
    scale = named_scale(name, target) if name else model.scale if model else None
    if scale is None or model is None:
        return OutputSpec("number", scale=scale, stored_scale=scale)
    with scoring(test, model):
        raw = numbers_from(model, probe_rows(test))
    if not name and scale.column != target and _is_untransformed(test, target, raw, scale):
        return OutputSpec("number")  # the outcome's column holds the formula's left side itself
    if not np.isfinite(scale.undo(raw[np.isfinite(raw)])).all():
        problem = f"the model gives values up to {np.nanmax(raw):.3g}, which are too large for {scale.expression}."
        raise subject.refusal("output", f"{problem} Leave this out.")
    is_raw = _is_untransformed(test, stored.prediction or stored.lower, raw, scale)
    return OutputSpec("number", scale=scale, stored_scale=scale if is_raw else None)


def numbers_from(model: Model, frame: pd.DataFrame) -> np.ndarray:
    values = model.predict(frame)
    if model.classes or values.size != len(frame) or not pd.api.types.is_numeric_dtype(values):
        raise ModelError("The model does not give one number for each row. Check `task`.")
    return values.ravel().astype(float)


def _is_untransformed(test: Table, column: str | None, raw: np.ndarray, scale: Scale) -> bool:
    """Whether a column is nearer to the model's output as it comes than once its scale is undone."""
    if column is None or not is_filled(test, column):
        return False
    values = plain_numbers(probe_rows(test)[column])[0]
    as_it_comes, undone = (pd.Series(np.abs(values - each)).median() for each in (raw, scale.undo(raw)))
    return bool(as_it_comes < undone)
