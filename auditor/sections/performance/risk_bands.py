"""How events accumulate over time in each band of risk."""

from typing import cast

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import min_disclosable_rows, split_by_bands
from auditor.analysis.curves import CurveFamily
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, analysis
from auditor.sections.performance.results import RiskBand
from auditor.sections.performance.short_follow_up import censoring_curves, follow_up_times
from auditor.stats.binning import band_starts, reverse_cumsum
from auditor.stats.cases import Cases
from auditor.stats.metric import UNIT, Metric, Total
from auditor.stats.survival import is_estimable
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.survival import Survival

BAND_NAMES = {
    1: ("all",),
    2: ("lower risk", "higher risk"),
    3: ("low risk", "middle risk", "high risk"),
    4: ("lowest risk", "low risk", "high risk", "highest risk"),
}
MIN_BAND_ROWS = 50
TIME_STEPS = 12  # a finer curve would disclose single cases
INCIDENCE = CurveFamily("incidence", "Events over time, by band of risk", "Time", "Share with the event")


@analysis("performance.risk_bands", "Events over time, by band of risk")
def risk_bands(study: Study) -> Evidence[list[RiskBand]]:
    """Estimate each band's cumulative incidence from its own rows: Kaplan-Meier, or Aalen-Johansen."""
    needs.trait(study, study.traits.has_censoring)
    needs.cases(study, "actual", "score")
    test, horizon = study.test, cast(Survival, study.task).horizon
    starts = band_starts(
        test.sample(SEARCH_ROWS).cases.score, len(BAND_NAMES), min_disclosable_rows(test, MIN_BAND_ROWS)
    )
    bands = split_by_bands(starts[: len(BAND_NAMES) - 1], lambda rows: rows.cases.score)
    curves, times = censoring_curves(study, bands), np.linspace(0, horizon, TIME_STEPS + 1)
    uncensored = np.array([curves.at(time) for time in times]).T  # by band and time

    def with_band_weights(rows: Rows) -> Cases:
        cases, band = rows.cases.ignoring_censoring(), bands.remembered(rows)
        before = curves.before(follow_up_times(study, cases), band)
        has_ended = (cases.actual > 0) | cases.extra["is_competing"]
        return cases.with_extra(
            band=band, ended=np.divide(has_ended, before, out=np.zeros(len(rows)), where=before > 0)
        )

    def incidence(step: int) -> Metric:
        time, stays = (
            times[step],
            np.divide(1, uncensored[:, step], out=np.zeros(bands.size), where=uncensored[:, step] > 0),
        )

        def weight(cases: Cases) -> np.ndarray:
            duration, ended = cases.extra["duration"], cases.extra["ended"]
            return np.where((ended > 0) & (duration <= time), ended, (duration >= time) * stays[cases.extra["band"]])

        known, events = Total(weight), Total(lambda c: c.actual * c.extra["ended"] * (c.extra["duration"] <= time))
        return Metric("incidence", "", "", lambda s: s[events] / s[known], bounds=UNIT)

    def count_followed(rows: Rows) -> np.ndarray:
        cell = bands.remembered(rows) * len(times) + np.searchsorted(times, rows.facts.extra["duration"], "right") - 1
        return np.bincount(cell, minlength=bands.size * len(times)).reshape(bands.size, -1)

    metrics, score = [incidence(step) for step in range(len(times))], Total(lambda cases: cases.score)
    sums = test.tally([*metrics, score], bands, with_band_weights)
    events = test.fold(lambda rows: np.bincount(bands.remembered(rows), rows.facts.actual, bands.size))
    followed, estimates = reverse_cumsum(test.fold(count_followed)), list(map(sums.measure, metrics))
    is_shown = is_estimable(followed, uncensored)
    found, lines = [], []
    for band, name in enumerate(BAND_NAMES[bands.size]):
        shown = [interval(each, band) for each, holds in zip(estimates, is_shown[band], strict=True) if holds]
        value, low, high = zip(*((each.value, each.low, each.high) for each in shown), strict=True)
        lines.append(INCIDENCE.line(times[is_shown[band]], value, low=low, high=high, label=name))
        found.append(
            RiskBand(
                label=name,
                rows=round(sums.rows[band]),
                events=round(events[band]),
                followed=followed[band, -1],
                predicted=sums.mean(score)[band] if test.example.cases.has("probability") else None,
                observed=shown[-1] if is_shown[band, -1] else None,
            )
        )
    return Evidence(found, curves=lines)
