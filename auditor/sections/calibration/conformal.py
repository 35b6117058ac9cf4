"""How unsure a single prediction is: split conformal intervals and prediction sets."""

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import by_outcome, restrict_split
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotAssessed, analysis
from auditor.analysis.scored_sets import Holdout, holdout, scored_validation
from auditor.sections.calibration.results import Conformal, Coverage
from auditor.stats.calibration import conformal_quantile
from auditor.stats.cases import Cases
from auditor.stats.metric import Total, extra, share_of
from auditor.stats.sums import ResampledSums
from auditor.study.groups import GroupTable, withhold
from auditor.study.memoize import memoize
from auditor.study.privacy import Disclosure
from auditor.study.rows import WHOLE, Rows, View
from auditor.study.study import Study

MIN_TAIL_CASES = 3  # cases beyond the quantile; with fewer, it would disclose an individual's error
MAX_GROUPS = 50
ROUNDING = 1e-12  # 1 - (1 - p) need not be p
DECIMALS = 12  # groups that differ only past these are tied

SIZE = extra("size")
SINGLE = Total(lambda c: c.extra["size"] == 1)
EMPTY = Total(lambda c: c.extra["size"] == 0)
COVERAGE = share_of(extra("covered"))


@analysis("calibration.conformal", "Uncertainty of single predictions")
def conformal(study: Study) -> Evidence[Conformal]:
    needs.trait(study, study.traits.predicts_outcomes)
    classes, level = study.task.classes, study.card.calibration.coverage
    output = "probability" if study.traits.has_classes else "predicted"
    needs.cases(study, "actual", output)
    is_validation_used = "validation" in (study.card.validation.tuned_on, study.card.validation.calibrated_on)
    held_out = holdout(study, None if is_validation_used else scored_validation(study, output))
    if len(held_out.cases) < (min_cases := round(MIN_TAIL_CASES / (1 - level))):
        raise NotAssessed(f"It takes {min_cases:,} cases that can be set aside. Give them as `data.validation`.")
    quantile = conformal_quantile(_nonconformity(held_out.cases), held_out.cases.weights, level)

    def view(rows: Rows) -> Cases:
        return _with_sets(rows, quantile)

    overall = study.test.tally([COVERAGE, SIZE, SINGLE, EMPTY], restrict_split(WHOLE, held_out.measured), view)
    if not overall.rows[0]:
        raise NotAssessed("No case is left to measure on. Give `data.validation`.")
    by_group = _by_group(study, held_out, view)
    return Evidence(
        Conformal(
            level=level,
            calibrated_on=held_out.source,
            calibration_rows=len(held_out.cases),
            overall=_coverage(overall, 0, {}),
            by_class=_by_class(study, held_out, view) if classes else [],
            by_group=sorted(by_group, key=lambda row: 1 if row.coverage.high is None else row.coverage.high)[
                :MAX_GROUPS
            ],
            single=overall.mean(SINGLE)[0] if classes else None,
            empty=overall.mean(EMPTY)[0] if classes else None,
        )
    )


def _nonconformity(cases: Cases) -> np.ndarray:
    """Return the absolute error, or one minus the probability of the true class."""
    return np.abs(cases.actual - cases.predicted) if cases.probability is None else 1 - cases.probability_of_outcome


@memoize
def _with_sets(rows: Rows, quantile: float) -> Cases:
    """Return the cases with the size of each conformal set or interval, and whether it covers the outcome."""
    cases, probability = rows.cases, rows.cases.probability
    if probability is None:
        return cases.with_extra(covered=_nonconformity(cases) <= quantile, size=np.full(len(cases), 2 * quantile))
    scores = (probability, 1 - probability) if probability.ndim == 1 else (1 - each for each in probability.T)
    size = sum((each <= quantile + ROUNDING for each in scores), np.zeros(len(cases), np.int16))
    return cases.with_extra(covered=_nonconformity(cases) <= quantile + ROUNDING, size=size)


def _coverage(sums: ResampledSums, index: int, group: dict[str, str]) -> Coverage:
    coverage = interval(sums.measure(COVERAGE), index)
    return Coverage(group=group, n=round(sums.rows[index]), coverage=coverage, size=sums.mean(SIZE)[index])


def _by_class(study: Study, held_out: Holdout, view: View) -> list[Coverage]:
    classes = study.task.classes
    sums = study.test.tally([COVERAGE, SIZE], restrict_split(by_outcome(len(classes)), held_out.measured), view)
    return [_coverage(sums, index, {study.card.columns.target: name}) for index, name in enumerate(classes)]


def _by_group(study: Study, held_out: Holdout, view: View) -> list[Coverage]:
    """Return the least covered groups of each column, of those that privacy allows among the measured rows."""
    groupings = [study.grouping(column) for column in study.card.columns.grouped_by]
    tables = [GroupTable.of(study.test, restrict_split(grouping, held_out.measured)) for grouping in groupings]
    found = []
    for grouping, (table, disclosure) in zip(groupings, withhold(study.test, tables, {}).items(), strict=True):
        sums = study.test.tally([COVERAGE, SIZE], table.split, view)
        shown = np.flatnonzero(
            (np.maximum(grouping.disclosure, disclosure[:-1]) == Disclosure.SHOWN) & (sums.rows[:-1] > 0)
        )
        order = np.argsort(sums.measure(COVERAGE).high[shown].round(DECIMALS), kind="stable")
        found += [_coverage(sums, index, grouping.groups[index]) for index in shown[order[:MAX_GROUPS]]]
    return found
