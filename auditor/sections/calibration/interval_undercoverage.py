"""Whether the model's own prediction intervals hold as many outcomes as they claim."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.analysis.views import workpaper_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.calibration import thresholds
from auditor.sections.calibration.equivalence import interval_with_dof, p_value_within, rows_needed
from auditor.sections.calibration.results import CalibrationTag, StatedIntervals
from auditor.stats.metric import Total
from auditor.stats.metrics.regression import COVERED, interval_coverage, interval_width
from auditor.stats.significance import ALPHA
from auditor.study.rows import Rows
from auditor.study.study import Study

BELOW = Total(lambda c: (c.actual < c.lower) & (c.lower <= c.upper))
ABOVE = Total(lambda c: (c.actual > c.upper) & (c.lower <= c.upper))


@analysis("calibration.stated_intervals", "The model's own intervals")
def stated_intervals(study: Study) -> Evidence[StatedIntervals]:
    needs.trait(study, study.traits.predicts_amounts)
    needs.cases(study, "actual", "lower")
    metrics = (interval_coverage, interval_width)
    sums = study.test.tally([*metrics, BELOW, ABOVE])
    blank, crossed, infinite = study.test.fold(_count_irregular)
    found = StatedIntervals(
        level=study.card.calibration.interval_level,
        n=round(sums.rows[0]),
        coverage=interval_with_dof(sums.measure(interval_coverage)),
        width=interval(sums.measure(interval_width)),
        below=sums.mean(BELOW)[0],
        above=sums.mean(ABOVE)[0],
        blank=blank,
        crossed=crossed,
        infinite=infinite,
    )
    misses = workpaper_of(study, lambda rows: ~COVERED.of(rows.cases))
    return Evidence(found, measures(sums, metrics, paired=metrics), workpapers={"interval-undercoverage": misses})


def _count_irregular(rows: Rows) -> np.ndarray:
    """Count the blank, the crossed and the infinite intervals."""
    lower, upper = rows.cases.lower, rows.cases.upper
    is_infinite = (np.isinf(lower) | np.isinf(upper)) & (lower <= upper)
    return np.array([np.isnan(lower) | np.isnan(upper), lower > upper, is_infinite]).sum(axis=1)


@check(
    "interval-undercoverage",
    "Do the model's intervals hold what they claim?",
    reads=stated_intervals,
    limit=thresholds.UNDERCOVERAGE_LIMIT,
    tags=[CalibrationTag.STATED_INTERVALS],
)
def interval_undercoverage(found: StatedIntervals, record: Record, limit: float) -> list[Finding]:
    """Counts the outcomes that fall outside the model's own prediction interval.

    The finding is medium when they exceed what the stated level allows by more than the limit (by default, by half:
    7.5% outside a 95% interval), and the evidence rules out half of that excess. An interval that is blank, or
    starts above its end, holds nothing.
    """
    if found.level is None:
        raise NotAssessed("The level of the interval is not stated. Give `calibration.interval_level`, such as 95%.")
    coverage, allowed, cases = found.coverage, 1 - found.level, record.terms.cases
    covered, min_coverage = np.nan if coverage.value is None else coverage.value, 1 - allowed * (1 + limit)
    tolerated = 1 - allowed * (1 + thresholds.TOLERATED * limit)
    if covered < min_coverage and p_value_within(coverage, tolerated, 1, record.provenance.confidence) < ALPHA:
        stated, unusable = wording.exact_percent(found.level), found.blank + found.crossed
        lacking = f" Another {unusable:,} had a blank or crossed interval, which holds nothing." if unusable else ""
        return [
            Finding(
                severity="medium",
                title=f"The {stated} intervals hold only {wording.percent(covered)} of outcomes",
                message=f"Of {record.cases(found.n)}, {wording.percent(found.below)} fell below the interval and "
                f"{wording.percent(found.above)} above it, where {wording.percent(allowed)} in all "
                f"should.{lacking} A plan that allows for the interval will be caught out more often than it expects.",
                advice="Do not plan on these intervals. Have them widened until they hold on recent cases.",
            )
        ]
    if coverage.low is None or coverage.low < min_coverage:
        half_width = covered if coverage.low is None else covered - coverage.low  # a share is never below 0
        more = wording.about(rows_needed(found.n, half_width, max(abs(covered - min_coverage), allowed * limit / 2)))
        raise Inconclusive(
            f"A material shortfall is neither shown nor ruled out. About {more} {cases} would settle it."
        )
    return []
