"""How unsure a single prediction is: split conformal intervals and prediction sets."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome, within
from auditor.analysis.holdout import Holdout, holdout, scored_validation
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.sections.calibration.results import Conformal, Coverage
from auditor.stats.calibration import conformal_quantile
from auditor.stats.cases import Cases
from auditor.stats.metric import Total, extra, share_of
from auditor.stats.sums import Sums
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Rows, View
from auditor.study.study import Study
from auditor.study.withholding import Breakdown, withhold

FEWEST_BEYOND = 3  # cases beyond the quantile; with fewer, it would be somebody's extreme
MOST_GROUPS_KEPT = 50
ROUNDING = 1e-12  # 1 - (1 - p) need not be p
DECIMALS = 12  # groups that differ only past these are tied

SIZE = extra("size")
SINGLE = Total(lambda c: c.extra["size"] == 1)
EMPTY = Total(lambda c: c.extra["size"] == 0)
COVERAGE = share_of(extra("held"))


@analysis("calibration.conformal", "Uncertainty of single predictions")
def conformal(study: Study) -> Evidence[Conformal]:
    needs.trait(study, study.traits.predicts_outcomes)
    classes, level = study.task.classes, study.card.calibration.coverage
    output = "probability" if classes else "predicted"
    needs.cases(study, "actual", output)
    is_spent = "validation" in (study.card.validation.tuned_on, study.card.validation.calibrated_on)
    apart = holdout(study, None if is_spent else scored_validation(study, output))
    if len(apart.cases) < (fewest := round(FEWEST_BEYOND / (1 - level))):
        raise NotAssessed(f"It takes {fewest:,} cases that can be set aside. Give them as `data.validation`.")
    reach = conformal_quantile(_misfit(apart.cases), apart.cases.weights, level)

    def view(rows: Rows) -> Cases:
        return _with_sets(rows, reach)

    overall = study.test.tally([COVERAGE, SIZE, SINGLE, EMPTY], within(WHOLE, apart.measured), view)
    if not overall.rows[0]:
        raise NotAssessed("No case is left to measure on. Give `data.validation`.")
    by_group = _by_group(study, apart, view)
    return Evidence(
        Conformal(
            level=level,
            calibrated_on=apart.source,
            calibration_rows=len(apart.cases),
            overall=_row(overall, 0, {}),
            by_class=_by_class(study, apart, view) if classes else [],
            by_group=sorted(by_group, key=lambda row: row.coverage.high or 1)[:MOST_GROUPS_KEPT],
            single=overall.mean(SINGLE)[0] if classes else None,
            empty=overall.mean(EMPTY)[0] if classes else None,
        )
    )


def _misfit(cases: Cases) -> np.ndarray:
    """The absolute error of a number, or one minus the probability of the true class."""
    return np.abs(cases.actual - cases.predicted) if cases.probability is None else 1 - cases.probability_of_outcome


@memoize
def _with_sets(rows: Rows, reach: float) -> Cases:
    """A set holds every outcome whose misfit would be within reach."""
    cases, probability = rows.cases, rows.cases.probability
    if probability is None:
        return cases.with_extra(held=_misfit(cases) <= reach, size=np.full(len(cases), 2 * reach))
    misfits = (probability, 1 - probability) if probability.ndim == 1 else (1 - each for each in probability.T)
    size = sum((each <= reach + ROUNDING for each in misfits), np.zeros(len(cases), np.int16))
    return cases.with_extra(held=_misfit(cases) <= reach + ROUNDING, size=size)


def _row(sums: Sums, index: int, group: dict[str, str]) -> Coverage:
    coverage = interval(sums.measure(COVERAGE), index)
    return Coverage(group=group, n=round(sums.rows[index]), coverage=coverage, size=sums.mean(SIZE)[index])


def _by_class(study: Study, apart: Holdout, view: View) -> list[Coverage]:
    classes = study.task.classes
    sums = study.test.tally([COVERAGE, SIZE], within(by_outcome(len(classes)), apart.measured), view)
    return [_row(sums, index, {study.card.columns.target: name}) for index, name in enumerate(classes)]


def _by_group(study: Study, apart: Holdout, view: View) -> list[Coverage]:
    """The least covered of each column. A group must also stay anonymous among the rows that measure it."""
    groupings = [study.grouping(column) for column in study.card.columns.grouped_by]
    tables = [Breakdown.of(study.test, within(grouping, apart.measured)) for grouping in groupings]
    found = []
    for grouping, (table, how) in zip(groupings, withhold(study.test, tables, {}).items(), strict=True):
        sums = study.test.tally([COVERAGE, SIZE], table.split, view)
        shown = np.flatnonzero((np.maximum(grouping.disclosure, how[:-1]) == Disclosure.SHOWN) & (sums.rows[:-1] > 0))
        order = np.argsort(sums.measure(COVERAGE).high[shown].round(DECIMALS), kind="stable")
        found += [_row(sums, index, grouping.groups[index]) for index in shown[order[:MOST_GROUPS_KEPT]]]
    return found
