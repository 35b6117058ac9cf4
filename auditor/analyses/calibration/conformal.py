"""How unsure a single prediction is: split conformal intervals and prediction sets."""

from collections.abc import Iterator

import numpy as np

from auditor.analyses import needs
from auditor.analyses.banding import disclosure, within
from auditor.analyses.holdout import Holdout, holdout, scored_validation
from auditor.analyses.measures import exact_mean, interval
from auditor.analyses.registry import Evidence, NotAssessed, analysis
from auditor.record.sections.calibration import Conformal, Coverage
from auditor.stats.calibration import conformal_quantile
from auditor.stats.cases import Cases
from auditor.stats.metric import UNIT, Total, mean_of
from auditor.stats.metrics.multiclass import probability_of_outcome
from auditor.stats.sums import Sums
from auditor.study.once import once
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Rows, Split, View
from auditor.study.study import Study

FEWEST_BEYOND = 3  # cases beyond the quantile; with fewer, it would be somebody's extreme
MOST_GROUPS_KEPT = 50
ROUNDING = 1e-12  # 1 - (1 - p) need not be p

HELD = Total(lambda c: c.extra["held"])
SIZE = Total(lambda c: c.extra["size"])
SINGLE = Total(lambda c: c.extra["size"] == 1)
EMPTY = Total(lambda c: c.extra["size"] == 0)
COVERAGE = mean_of(HELD, bounds=UNIT, is_share=True)


@analysis("Uncertainty of single predictions")
def conformal(study: Study) -> Evidence[Conformal]:
    needs.task(study, "binary", "multiclass", "regression", "forecast")
    classes, level = study.task.classes, study.card.calibration.coverage
    output = "probability" if classes else "predicted"
    needs.cases(study, "actual", output)
    is_spent = "validation" in (study.card.validation.tuned_on, study.card.validation.calibrated_on)
    apart = holdout(study, None if is_spent else scored_validation(study, output))
    if len(apart.rows) < (fewest := round(FEWEST_BEYOND / (1 - level))):
        raise NotAssessed(f"It takes {fewest:,} cases that can be set aside. Give them as `data.validation`.")
    view = _with_sets(conformal_quantile(_misfit(apart.rows.cases), apart.rows.cases.weights, level))
    overall = study.test.tally([COVERAGE, SIZE, SINGLE, EMPTY], within(WHOLE, apart.measured), view)
    if not overall.rows[0]:
        raise NotAssessed("No case is left to measure on. Give `data.validation`.")
    outcomes = Split(len(classes), lambda rows: rows.cases.actual.astype(np.intp))
    by_group = [found for column in study.card.columns.grouped_by for found in _by_group(study, apart, view, column)]
    by_class = study.test.tally([COVERAGE, SIZE], within(outcomes, apart.measured), view) if classes else overall
    shares = {"single": SINGLE, "empty": EMPTY} if classes else {}
    return Evidence(
        Conformal(
            level=level,
            calibrated_on=apart.source,
            calibration_rows=len(apart.rows),
            overall=_row(overall, 0, {}),
            by_class=[_row(by_class, i, {study.card.columns.target: name}) for i, name in enumerate(classes)],
            by_group=sorted(by_group, key=lambda row: row.coverage.high or 1)[:MOST_GROUPS_KEPT],
            **{name: exact_mean(overall, term) for name, term in shares.items()},
        )
    )


def _misfit(cases: Cases) -> np.ndarray:
    """The absolute error of a number, or one minus the probability of the true class."""
    if cases.probability is None:
        return np.abs(cases.actual - cases.predicted)
    if cases.probability.ndim == 1:
        return np.abs(cases.actual - cases.probability)
    return 1 - probability_of_outcome(cases)


def _with_sets(reach: float) -> View:
    return lambda rows: _sets(rows, reach)


@once
def _sets(rows: Rows, reach: float) -> Cases:
    """A set holds every outcome whose misfit would be within reach."""
    cases, probability = rows.cases, rows.cases.probability
    if probability is None:
        return cases.with_extra(held=1.0 * (_misfit(cases) <= reach), size=np.full(len(cases), 2 * reach))
    by_class = [1 - probability, probability] if probability.ndim == 1 else probability.T
    size = sum(1.0 * (1 - each <= reach + ROUNDING) for each in by_class)
    return cases.with_extra(held=1.0 * (_misfit(cases) <= reach + ROUNDING), size=size)


def _row(sums: Sums, index: int, group: dict[str, str]) -> Coverage:
    coverage = interval(sums.measure(COVERAGE), index)
    return Coverage(group=group, n=round(sums.rows[index]), coverage=coverage, size=exact_mean(sums, SIZE, index))


def _by_group(study: Study, apart: Holdout, view: View, column: str) -> Iterator[Coverage]:
    """A group must be large enough among the rows that measure it, and not only in the whole set."""
    grouping = study.grouping(column)
    split = within(grouping, apart.measured)
    sums = study.test.tally([COVERAGE, SIZE], split, view)
    how = np.maximum(grouping.disclosure, disclosure(study.test, split, sums.rows[:-1]))
    for index in np.flatnonzero((how == Disclosure.SHOWN) & (sums.rows[:-1] > 0)):
        yield _row(sums, int(index), grouping.groups[index])
