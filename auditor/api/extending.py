"""Lets users define a metric or a check of their own, to pass to `audit`."""

from collections.abc import Callable, Sequence
from inspect import cleandoc
from typing import Any, Literal

import numpy as np

from auditor.analysis.registry import Analysis, Evidence, Raised, Rule
from auditor.api.options import chosen
from auditor.record.custom import Result
from auditor.record.record import SECTIONS, Record
from auditor.stats.cases import Cases
from auditor.stats.metric import UNBOUNDED_RANGE, Bounds, Metric, Total
from auditor.study.study import Study


def metric(
    label: str,
    *,
    better: Literal["higher", "lower"] | None = None,
    bounds: Bounds = UNBOUNDED_RANGE,
    needs: Sequence[str] = ("actual", "predicted"),
) -> Callable[[Callable[[Cases], np.ndarray]], Metric]:
    """Define a metric, to pass to `audit` under `metrics`, as the mean of a value that a function gives each case.

    The function's name is the metric's, and its docstring says what the metric means. NaN leaves a case out. The metric
    gets an interval overall and in every group, and requirements and diffs can use it.

    Args:
        label: Its name inside a sentence.
        better: Which direction is good, if either is.
        bounds: The least and the most that it can be.
        needs: The arrays of the cases that it reads: `actual`, `predicted`, `score`, `probability`, `lower` or
            `upper`. Classes are numbered as in `record.study.classes`, and a positive case is 1.

    Examples:
        >>> @auditor.metric("share of errors", better="lower", bounds=(0, 1))
        ... def error_rate(cases):
        ...     return cases.actual != cases.predicted
        >>> audit = auditor.audit("card.yaml", only="performance", metrics=[error_rate])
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
    code: str,
    question: str,
    *,
    section: str = "performance",
    limit: float | None = None,
    analysis: Callable[[Study], Result] | None = None,
) -> Callable[[Callable[..., Raised]], Rule]:
    """Define a check, to pass to `audit` under `checks`.

    The decorated function takes the record and the limit in force, and returns a list of findings and questions: none
    for a pass. It may raise `Inconclusive`. With an `analysis`, it takes that one's `values` first.

    Args:
        code: The name by which the card's `limits`, waivers and the record know it.
        question: What it asks, worded so that a pass means yes.
        section: The section in which it runs and is shown.
        limit: Its default limit, which the card can change.
        analysis: A function that reads the rows and returns a `Result`. It is given the study, whose `test` and
            `sets[role]` have `sample(size)` for a seeded sample, and `fold(function)` to add up the function's results
            over all partitions. Those rows have `frame`, a DataFrame, and `cases`, as for a metric.

    Examples:
        >>> def count_flags(study):
        ...     flagged = study.test.fold(lambda rows: int(rows.cases.predicted.sum()))
        ...     table = auditor.Table(title="Workload", columns=["Flagged"], rows=[[flagged]])
        ...     return auditor.Result(values={"flagged": flagged}, exhibits=[table])
        >>> @auditor.check("workload", "Can the team cope?", limit=500, analysis=count_flags)
        ... def workload(values, record, limit):
        ...     found = auditor.Finding(severity="medium", title="Too many", message="Far more.", advice="Flag fewer.")
        ...     return [found] if values["flagged"] > limit else []
        >>> audit = auditor.audit("card.yaml", only="performance", checks=[workload])
    """
    (section,) = chosen(section, SECTIONS, "section")

    def define(judge: Callable[..., Raised]) -> Rule:
        def judged(result: Result | None, record: Record, given: Any) -> Raised:
            return judge(record, given) if result is None else judge(result.values, record, given)

        reads = analysis and Analysis(section, code, question, lambda study: Evidence(_strict(analysis(study))))
        return Rule(code, section, question, cleandoc(judge.__doc__ or ""), reads, judged, limit)

    return define


def _strict(result: Result) -> Result:
    """Return the result as it will be read back, so that the check judges exactly what is stored."""
    return Result.model_validate_json(result.model_dump_json())
