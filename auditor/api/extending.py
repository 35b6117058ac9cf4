"""Lets users define a metric or a check of their own, to pass to `audit`."""

from collections.abc import Callable, Sequence
from inspect import cleandoc
from typing import Any, Literal

import numpy as np

from auditor.analysis.registry import Raised, Rule
from auditor.api.options import chosen
from auditor.record.record import Record
from auditor.record.sections import SECTIONS
from auditor.stats.cases import Cases
from auditor.stats.metric import ANY, Bounds, Metric, Total


def metric(
    label: str,
    *,
    better: Literal["higher", "lower"] | None = None,
    bounds: Bounds = ANY,
    needs: Sequence[str] = ("actual", "predicted"),
) -> Callable[[Callable[[Cases], np.ndarray]], Metric]:
    """Define a metric as the mean of a value that a function gives each case; NaN leaves a case out.

    The function's name is the metric's, and its docstring says what the metric means. `needs` names the arrays of
    the cases that it reads.
    """

    def define(of_case: Callable[[Cases], np.ndarray]) -> Metric:
        total = Total(lambda cases: np.nan_to_num(np.asarray(of_case(cases), float)), tuple(needs))
        counted = Total(lambda cases: ~np.isnan(np.asarray(of_case(cases), float)), tuple(needs))
        meaning = " ".join((of_case.__doc__ or "").split())
        return Metric(
            of_case.__name__, label, meaning, lambda s: s[total] / s[counted], better, bounds=bounds, base=(counted,)
        )

    return define


def check(
    code: str, question: str, *, section: str = "performance", limit: float | None = None
) -> Callable[[Callable[[Record, Any], Raised]], Rule]:
    """Define a check as a function of the record and the limit in force, which returns findings and questions."""
    (section,) = chosen(section, SECTIONS, "section")

    def define(judge: Callable[[Record, Any], Raised]) -> Rule:
        explanation = cleandoc(judge.__doc__ or "")
        return Rule(code, section, question, explanation, None, lambda _, record, given: judge(record, given), limit)

    return define
