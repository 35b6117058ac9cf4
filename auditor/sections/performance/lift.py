"""How well predicted rates sort the outcomes: the Lorenz curve, and the double lift against each challenger."""

from collections.abc import Callable, Iterator

import numpy as np

from auditor.analysis import needs
from auditor.analysis.banding import min_disclosable_rows, split_by_bands
from auditor.analysis.curves import CurveFamily
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import as_given
from auditor.record.rows import MODEL, Curve
from auditor.stats.binning import band_starts
from auditor.stats.metric import UNIT
from auditor.stats.metrics.rates import EXPOSURE, observed_rate, predicted_rate, ranked_rate
from auditor.stats.metrics.regression import BELOW_ZERO, OUTCOME, PREDICTION
from auditor.study.baselines import BaselinePredictor, baselines_of
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.groups import disclosure_of
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper, Rows, View
from auditor.study.study import Study

LORENZ_BANDS, LIFT_BANDS = 25, 10
MAX_CHALLENGERS = 3
LORENZ = CurveFamily("lorenz", "Lorenz curve", "Share of exposure, lowest predicted rate first", "Share of outcomes")
DOUBLE_LIFT = CurveFamily("double_lift", "Double lift", "Model’s prediction ÷ challenger’s", "Rate")


@analysis("performance.lift", "Lorenz curve and double lift")
def lift(study: Study) -> Evidence[None]:
    needs.trait(study, study.traits.has_rates)
    needs.cases(study, "actual")
    rivals = [each for each in baselines_of(study) if not each.built_in][:MAX_CHALLENGERS]
    views: dict[str, View] = {MODEL: as_given} | {rival.name: rival.view for rival in rivals}
    curves = [curve for label, view in views.items() for curve in _lorenz(study, label, view)]
    return Evidence(None, curves=[*curves, *(curve for rival in rivals for curve in _double_lift(study, rival))])


def _bands(study: Study, value: Callable[[Rows], np.ndarray], count: int) -> Grouper:
    starts = band_starts(value(study.test.sample(SEARCH_ROWS)), count, min_disclosable_rows(study.test))
    return split_by_bands(starts, value)


def _lorenz(study: Study, label: str, view: View) -> Iterator[Curve]:
    """Yield the cumulative share of outcomes against that of exposure, unless the outcomes have no shares."""
    bands = _bands(study, lambda rows: ranked_rate(view(rows)), LORENZ_BANDS)
    sums = study.test.tally([OUTCOME, EXPOSURE, BELOW_ZERO], bands, view)
    if sums[BELOW_ZERO][0].any() or not sums[OUTCOME][0].any():
        return
    x, y = (np.pad(sums[term].cumsum(axis=1), ((0, 0), (1, 0))) for term in (EXPOSURE, OUTCOME))
    x, y = x / x[:, -1:], y / y[:, -1:]
    at_own_x = np.array([np.interp(x[0], *replicate) for replicate in zip(x, y, strict=True)])
    yield LORENZ.band(x[0], sums.estimate(at_own_x, pooled=True), UNIT, label=label)


def _double_lift(study: Study, rival: BaselinePredictor) -> Iterator[Curve]:
    """Yield the observed rate and both predicted ones, in bands of how far the model's is above the challenger's."""

    def disagreement(rows: Rows) -> np.ndarray:
        """Return a value that rises with the ratio of the two predictions, and is finite where one is zero."""
        return np.arctan2(rows.cases.predicted, rival.view(rows).predicted).astype(np.float32).astype(float)

    bands = _bands(study, disagreement, LIFT_BANDS)
    ours, theirs = (study.test.tally([observed_rate, predicted_rate], bands, view) for view in (None, rival.view))
    shown = np.flatnonzero((disclosure_of(study.test, bands) == Disclosure.SHOWN) & (theirs[PREDICTION][0] > 0))
    if len(shown) < 2:
        return
    x = (ours[PREDICTION][0] / theirs[PREDICTION][0])[shown]
    yield DOUBLE_LIFT.band(x, ours.measure(observed_rate)[shown], label=rival.name)
    for name, sums in (("double_lift_model", ours), ("double_lift_rival", theirs)):
        yield DOUBLE_LIFT._replace(name=name).line(x, sums.measure(predicted_rate).value[shown], label=rival.name)
