"""What an explanation calls the model's output, a value and a decision."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.inputs.values import label_of
from auditor.probes.outputs import decides
from auditor.stats.cases import Cases
from auditor.study.levels import MISSING
from auditor.study.study import Study


def output_label(study: Study, column: int = 0) -> str:
    """For a column of `probes.outputs.outputs`."""
    cases, classes = study.test.example.cases, study.task.classes
    if not classes or (cases.has("score") and not cases.has("probability")):
        return "score" if cases.has("score") else "prediction"
    label = classes[column if study.traits.has_output_per_class else -1]
    return f"{'probability of' if cases.has('probability') else 'share called'} “{label}”"


def text_of(value: object) -> str:
    if pd.isna(value):
        return MISSING
    return wording.exact(float(f"{value:.7g}")) if isinstance(value, float | np.floating) else label_of(value)


def decision_of(study: Study, cases: Cases, index: int) -> str | None:
    return study.task.classes[int(cases.predicted[index])] if decides(study) else None
