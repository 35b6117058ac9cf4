"""Monitoring limits for a card that has none, from the variation that the test set shows."""

import numpy as np

from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.sections.drift.periods import Periods
from auditor.sections.drift.results import Proposal, Proposals
from auditor.sections.drift.timeline import timeline, watched
from auditor.stats.estimates import Estimates
from auditor.stats.metric import Metric
from auditor.study.study import Study

WARN, ROLL_BACK = 2, 3  # standard deviations, as on a control chart
FEWEST_WINDOWS = 4


@analysis("drift.proposed", "Proposed monitoring limits")
def proposed(study: Study) -> Evidence[Proposals]:
    if study.card.monitoring.limits and study.card.monitoring.rollback:
        raise NotApplicable("The card has its own.")
    metrics, line = watched(study), timeline(study, Periods.whole(study.test))
    overall = overall_sums(study)
    by_window = line.layers()[0].tally(metrics) if line else overall
    found = [_proposal(metric, overall.measure(metric), by_window.measure(metric)) for metric in metrics]
    proposals = [each for each in found if each]
    return Evidence(Proposals(rows=round(by_window.rows.mean()), windows=len(by_window.rows), proposals=proposals))


def _proposal(metric: Metric, tested: Estimates, windows: Estimates) -> Proposal | None:
    """A window varies by chance at the least, and the tested value that it is held against is uncertain too."""
    variance, values = np.nanmean(windows.error**2), windows.value[np.isfinite(windows.value)]
    if len(values) >= FEWEST_WINDOWS:  # from successive differences, so that a trend does not widen the limits
        variance = max(variance, np.mean(np.diff(values) ** 2) / 2)
    if not (spread := np.sqrt(variance + tested.error[0] ** 2)) > 0:
        return None
    decimals = -int(np.floor(np.log10(spread / 2)))

    # A model that becomes perfectly calibrated must not be rolled back for it.
    usual = [tested.value[0], *([] if metric.ideal is None else [metric.ideal])]

    def ends(reach: int) -> tuple[float | None, float | None]:
        low, high = round(min(usual) - reach * spread, decimals), round(max(usual) + reach * spread, decimals)
        return (
            low if metric.better != "lower" and low > metric.bounds[0] else None,
            high if metric.better != "higher" and high < metric.bounds[1] else None,
        )

    return Proposal(metric=metric.name, tested=tested.value[0], limits=ends(WARN), rollback=ends(ROLL_BACK))
