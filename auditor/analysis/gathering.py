"""Gathers the test rows behind a finding, when workpapers are asked for."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auditor.study.rows import Rows
from auditor.study.study import Study


def gatherer(study: Study, mask: Callable[[Rows], np.ndarray]) -> Callable[[], pd.DataFrame]:
    """Return a function that collects the masked test rows, with the model's output, for a workpaper."""
    signal = study.task.signal

    def part(rows: Rows) -> list[pd.DataFrame]:
        selected = mask(rows)
        return [rows.workpaper(selected, model_output=signal(rows.cases)[selected])]

    return lambda: pd.concat(study.test.fold(part))
