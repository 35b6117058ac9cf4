"""Whether the model's own prediction intervals hold as many outcomes as they claim."""

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.calibration.tested import p_outside, tested
from auditor.analyses.gathering import gatherer
from auditor.analyses.measures import interval, measures
from auditor.analyses.registry import Evidence, Inconclusive, NotAssessed, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.calibration import StatedIntervals
from auditor.stats.metric import Total
from auditor.stats.metrics.regression import COVERED, interval_coverage, interval_width
from auditor.stats.significance import EVIDENCE, rows_to_settle
from auditor.study.study import Study

BELOW = Total(lambda c: c.actual < c.lower)


@analysis("The model's own intervals")
def stated_intervals(study: Study) -> Evidence[StatedIntervals]:
    needs.task(study, "regression", "forecast")
    needs.cases(study, "actual", "lower")
    metrics = (interval_coverage, interval_width)
    sums = study.test.tally([*metrics, BELOW])
    found = StatedIntervals(
        level=study.card.calibration.interval_level,
        n=round(sums.rows[0]),
        coverage=tested(sums.measure(interval_coverage)),
        width=interval(sums.measure(interval_width)),
        below=sums.mean(BELOW)[0],
    )
    misses = gatherer(study, lambda rows: ~COVERED.of(rows.cases))
    return Evidence(found, measures(sums, metrics, paired=metrics), workpapers={"interval-undercoverage": misses})


@check("interval-undercoverage", "Do the model's intervals hold what they claim?", reads=stated_intervals, limit=0.5)
def interval_undercoverage(found: StatedIntervals, record: Record, limit: float) -> list[Finding]:
    """Counts the outcomes that fall outside the model's own prediction interval.

    The finding is medium when they exceed what the stated level allows by more than the limit (by default, by half:
    7.5% outside a 95% interval), and the evidence rules out half of that excess.
    """
    if found.level is None:
        raise NotAssessed("The level of the interval is not stated. Give `calibration.interval_level`, such as 95%.")
    coverage, allowed, cases = found.coverage, 1 - found.level, record.terms.cases
    held, least = coverage.value or 0, 1 - allowed * (1 + limit)
    p_value = p_outside(coverage, 1 - allowed * (1 + limit / 2), 1, record.provenance.confidence)
    if held < least and p_value < EVIDENCE:
        stated = wording.exact_percent(found.level)
        return [
            Finding(
                severity="medium",
                title=f"The {stated} intervals hold only {wording.percent(held)} of outcomes",
                message=f"Of {found.n:,} {cases}, {wording.percent(found.below)} fell below the interval and "
                f"{wording.percent(1 - held - (found.below or 0))} above it, where {wording.percent(allowed)} in all "
                "should. A plan that allows for the interval will be caught out more often than it expects.",
                advice="Widen the intervals until they hold on recent cases, as the conformal interval is built to.",
            )
        ]
    if coverage.low is None or coverage.low < least:
        needed = rows_to_settle(found.n, held - (coverage.low or 0), max(abs(held - least), allowed * limit / 2))
        more = wording.about(max(needed or 0, 2 * found.n))
        raise Inconclusive(
            f"A material shortfall is neither shown nor ruled out. About {more} {cases} would settle it."
        )
    return []
