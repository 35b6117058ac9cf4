"""Gathers the test rows behind a finding, when workpapers are asked for."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.study.rows import Rows
from auditor.study.study import Study


def gatherer(study: Study, marks: Callable[[Rows], np.ndarray]) -> Callable[[], pd.DataFrame]:
    """The marked rows, with the model's output."""
    signal = study.task.signal

    def part(rows: Rows) -> list[pd.DataFrame]:
        which = marks(rows)
        return [rows.workpaper(which, model_output=signal(rows.cases)[which])]

    return lambda: pd.concat(study.test.fold(part))
