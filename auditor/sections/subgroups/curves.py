"""Each group's calibration, and its measures across thresholds."""

from collections.abc import Iterator

import numpy as np

from auditor.analysis import needs
from auditor.analysis.curves import Plot
from auditor.analysis.registry import Evidence, analysis
from auditor.analysis.views import written_sign
from auditor.record.rows import Curve
from auditor.sections.subgroups.breakdowns import declared, places
from auditor.sections.subgroups.focus import in_focus
from auditor.stats.binning import bin_of, crosstab, from_each_upwards
from auditor.stats.metrics.binary import SCORE, prevalence
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.rows import Rows, Split
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study

STEPS = 20
BANDS = 6
FEWEST_IN_A_BAND = 30
LABELS = {"recall": "Recall", "fpr": "False-positive rate", "precision": "Precision", "selection_rate": "Share flagged"}


@analysis("subgroups.group_curves", "Groups across thresholds")
def group_curves(study: Study) -> Evidence[None]:
    declared(study)
    needs.trait(study, study.traits.has_positive_class)
    needs.cases(study, "actual", "score")
    curves = []
    for grouping, groups in in_focus(study).items():
        curves += [*_across_thresholds(study, grouping, groups), *_calibration(study, grouping, groups)]
    return Evidence(None, curves=curves)


def rounded_down(scores: np.ndarray, spread: float) -> np.ndarray:
    """To about a hundredth of the scores' spread, so that a threshold is not one person's score."""
    decimals = int(-np.floor(np.log10(spread / 30))) if spread > 0 else 9
    return np.round(np.floor(np.round(scores * 10.0**decimals, 6)) / 10.0**decimals, decimals)


@memoize
def _thresholds(study: Study) -> np.ndarray:
    """They step by turns through all the cases and through the positive ones, which may be rare."""
    cases, shares = study.test.sample(SEARCH_ROWS).cases, np.arange(1, STEPS) / STEPS
    pools = (cases.score, cases.score[cases.actual == 1])
    steps = np.concatenate([np.quantile(pool, shares[turn::2], method="lower") for turn, pool in enumerate(pools)])
    return np.unique(rounded_down(steps, cases.score.std()))


def _across_thresholds(study: Study, grouping: Grouping, groups: list[int]) -> Iterator[Curve]:
    thresholds, place, codes = _thresholds(study), places(grouping, groups), grouping.codes
    shape = (len(groups) + 1, 2, len(thresholds) + 1)

    def count(rows: Rows) -> np.ndarray:
        cases = rows.cases
        return crosstab((place[codes(rows)], cases.actual, bin_of(cases.score, thresholds)), shape, cases.weight)

    # The first column holds every case, and the others those at or above each threshold.
    others, events = from_each_upwards(study.test.fold(count)[:-1]).swapaxes(0, 1)
    flagged = events + others
    values = {
        "recall": events / events[:, :1],
        "fpr": others / others[:, :1],
        "precision": events / flagged,
        "selection_rate": flagged / flagged[:, :1],
    }
    enough = values["selection_rate"] * grouping.rows[groups][:, None] >= study.card.privacy.min_group
    for name, label in LABELS.items():
        plot = Plot(f"group_{name}", f"{label} at other thresholds", "Threshold", label)
        for index, y in zip(groups, np.where(enough, values[name], np.nan)[:, 1:], strict=True):
            yield plot.line(written_sign(study) * thresholds, y.round(2), group=grouping.groups[index])


def _calibration(study: Study, grouping: Grouping, groups: list[int]) -> list[Curve]:
    sample, place, codes = study.test.sample(SEARCH_ROWS), places(grouping, groups), grouping.codes
    edges = []
    for row in range(len(groups)):
        scores = sample.cases.score[place[codes(sample)] == row]
        count = int(np.clip(len(scores) // (2 * FEWEST_IN_A_BAND), 1, BANDS))
        edges.append(np.quantile(scores, np.arange(1, count) / count) if len(scores) else np.empty(0))

    def cells(rows: Rows) -> np.ndarray:
        own = place[codes(rows)]
        cell = own * BANDS
        for row, starts in enumerate(edges):
            cell[own == row] += bin_of(rows.cases.score[own == row], starts)
        return cell

    sums = study.test.tally([prevalence, SCORE], Split(len(groups) * BANDS + 1, cells))
    observed, predicted = sums.measure(prevalence), written_sign(study) * sums.mean(SCORE)
    filled = sums.rows >= max(FEWEST_IN_A_BAND, study.card.privacy.min_group)
    x_label = "Predicted risk" if sample.cases.has("probability") else "Score"
    plot = Plot("group_calibration", "Calibration", x_label, "Share positive")
    shown = {index: filled & (np.arange(len(filled)) // BANDS == row) for row, index in enumerate(groups)}
    return [plot.band(predicted[own], observed[own], group=grouping.groups[index]) for index, own in shown.items()]
