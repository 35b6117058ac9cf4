"""What the model would find, and be worth, at other thresholds."""

from collections.abc import Iterator

import numpy as np

from auditor.analysis.banding import fewest_rows
from auditor.analysis.curves import Plot
from auditor.analysis.thresholds import FEWEST_IN_A_STEP, Flagged, flagged_at, thresholds_of
from auditor.analysis.views import written_sign
from auditor.record.rows import MODEL, Curve
from auditor.sections.decisions.actions import ADVANTAGE, is_valued
from auditor.sections.decisions.results import EVERYBODY
from auditor.stats.binning import from_each_upwards
from auditor.stats.estimates import Estimates
from auditor.stats.metric import ANY, POSITIVE, UNIT, Bounds
from auditor.stats.metrics import binary
from auditor.study.baselines import baselines_of
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

BAND_REPLICATES = 300
GAINS = Plot("gains", "Gains", "Share flagged", "Recall")
LIFT = Plot("lift", "Lift", "Share flagged", "Lift")
DECISION_CURVE = Plot("decision_curve", "Decision curve", "Threshold", "Net benefit")


def _thresholds(study: Study) -> np.ndarray:
    """Rising, from one that flags everybody. Each leaves enough cases above it, and the one in use is among them."""
    cases = study.test.sample(SEARCH_ROWS).cases
    steps, fewest = thresholds_of(cases), fewest_rows(study.test, FEWEST_IN_A_STEP)
    steps = steps[steps <= np.sort(cases.score)[-min(fewest, len(cases))]]
    in_use = study.task.threshold
    return steps if in_use is None else np.union1d(steps, [written_sign(study) * in_use])


def _band(flagged: Flagged, y: np.ndarray) -> Estimates:
    return flagged.sums.estimate(y[: 1 + BAND_REPLICATES], pooled=True)


def threshold_curves(study: Study) -> Iterator[Curve]:
    thresholds = _thresholds(study)
    flagged = flagged_at(study.test, thresholds, also=[ADVANTAGE] if is_valued(study) else [])
    if len(thresholds) < 2 or not flagged.has_both_outcomes:
        return
    everyone, chosen = flagged.events + flagged.others, flagged.tp + flagged.fp
    recall, precision, share = flagged.tp / flagged.events, flagged.tp / chosen, chosen / everyone

    def by_threshold(name: str, label: str, y: np.ndarray, bounds: Bounds = UNIT) -> Curve:
        plot = Plot(f"threshold_{name}", label, "Threshold", label)
        return plot.band(written_sign(study) * thresholds[1:], _band(flagged, y[:, 1:]), bounds)

    yield by_threshold("recall", "Recall", recall)
    yield by_threshold("precision", "Precision", precision)
    yield by_threshold("share", "Share flagged", share)
    if is_valued(study):
        advantage = from_each_upwards(flagged.sums[ADVANTAGE])[:, 1:]
        yield by_threshold("value", "Value over acting on nobody", advantage / everyone, ANY)
    yield GAINS.band(share[0, ::-1], _band(flagged, recall[:, ::-1]), UNIT)
    yield LIFT.band(share[0, ::-1], _band(flagged, (recall / share)[:, ::-1]), POSITIVE)
    if study.test.example.cases.has("probability"):
        yield from _decision_curves(study, thresholds, flagged)


def _decision_curves(study: Study, thresholds: np.ndarray, model: Flagged) -> list[Curve]:
    """Net benefit (Vickers and Elkin 2006). A baseline without probabilities keeps its decisions throughout."""
    inside = (thresholds > 0) & (thresholds < 1)
    x, everyone = thresholds[inside], model.events + model.others
    counts = {MODEL: (model.tp[:, inside], model.fp[:, inside]), EVERYBODY: (model.events, model.others)}
    for rival in (each for each in baselines_of(study) if not each.built_in):
        if (cases := rival.view(study.test.example)).has("probability"):
            theirs = flagged_at(study.test, x, rival.view)
            counts[rival.name] = theirs.tp, theirs.fp
        elif cases.has("predicted"):
            sums = study.test.tally([binary.TP, binary.FP], view=rival.view)
            counts[rival.name] = sums[binary.TP], sums[binary.FP]
    benefits = {label: (tp - fp * x / (1 - x)) / everyone for label, (tp, fp) in counts.items()}
    return [DECISION_CURVE.band(x, _band(model, y), label=label) for label, y in benefits.items()]
