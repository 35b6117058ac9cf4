"""What the action did, from cases that were given it at random."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import band_starts, banded, fewest_rows, marked
from auditor.analysis.curves import Plot
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.record.rows import Curve
from auditor.sections.decisions.actions import ADVANTAGE, gap, is_valued
from auditor.sections.decisions.results import Effect, Uplift
from auditor.sections.decisions.settings import Value
from auditor.sections.decisions.trial import arm_of, by_arm, imbalances, in_the_trial
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import ROWS, Metric, Total, mean_of
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS, prevalence
from auditor.stats.significance import ALPHA, bonferroni
from auditor.stats.sums import Sums
from auditor.study.rows import WHOLE, Split
from auditor.study.study import Study

BANDS = 6
STEPS = 20
FEWEST_IN_AN_ARM = 25  # of a band
ON_EVENTS = Total(lambda c: c.actual * ADVANTAGE.of(c))
UNTREATED, TREATED = slice(0, -1, 2), slice(1, -1, 2)  # the columns of sums by arm
QINI = Plot("qini", "Qini curve", "Share acted on", "Outcomes changed for each case")
MEASURED_VALUE = Plot("measured_value", "Measured value", "Share acted on", "Value for each case")


@dataclass(frozen=True, eq=False)
class Trial:
    study: Study
    column: str
    outcome: Metric
    is_valued: bool

    def tally(self, split: Split) -> Sums:
        terms = [ADVANTAGE, ON_EVENTS, NON_EVENTS] if self.is_valued else []
        return self.study.test.as_read.tally([self.outcome, *terms], by_arm(split, self.column))

    @property
    def sign(self) -> int:
        return 1 if self.study.card.decision.aim == "cause" else -1

    def effect(self, sums: Sums) -> Estimates:
        arms = sums.measure(self.outcome)
        treated, untreated = arms[TREATED], arms[UNTREATED]
        return difference(treated, untreated) if self.sign > 0 else difference(untreated, treated)

    def value(self, sums: Sums) -> np.ndarray:
        """For each case acted on: the outcomes that were changed, at what one is worth, less the action's cost.

        The cost is what acting on a negative case loses. The card's gain on a positive case already allows for
        the cost and the success rate, and both are taken out again.
        """
        cost = _both_arms(sums[ON_EVENTS] - sums[ADVANTAGE]) / _both_arms(sums[NON_EVENTS])
        cost = np.where(np.isfinite(cost), cost, np.nanmean(cost, axis=1, keepdims=True))
        treated, untreated = (
            (sums[ON_EVENTS][:, arm] + cost * sums[EVENTS][:, arm]) / sums[ROWS][:, arm] for arm in (TREATED, UNTREATED)
        )
        success_rate = (self.study.card.decision.value or Value()).success_rate or 1
        return self.sign * (treated - untreated) / success_rate - cost

    def effects(self, sums: Sums, labels: dict[int, str]) -> list[Effect]:
        arms, effect = sums.measure(self.outcome), self.effect(sums)
        value = sums.estimate(self.value(sums), pooled=True) if self.is_valued else None
        return [
            Effect(
                label=label,
                untreated=round(sums.rows[2 * index]),
                treated=round(sums.rows[2 * index + 1]),
                untreated_outcome=interval(arms, 2 * index),
                treated_outcome=interval(arms, 2 * index + 1),
                effect=gap(effect, index),
                value=gap(value, index) if value else None,
            )
            for index, label in labels.items()
            if sums.rows[2 * index : 2 * index + 2].min() >= fewest_rows(self.study.test)
        ]


def _both_arms(values: np.ndarray) -> np.ndarray:
    return values[:, UNTREATED] + values[:, TREATED]


@analysis("decisions.uplift", "The effect of the action")
def uplift(study: Study) -> Evidence[Uplift]:
    needs.trait(study, study.traits.scores_individuals)
    if (column := study.card.decision.treatment) is None:
        kind = NotAssessed if is_valued(study) and study.task.classes else NotApplicable
        raise kind("The action was not tried at random. Give `decision.treatment`.")
    needs.cases(study, "actual")
    is_binary = bool(study.task.classes)
    trial = Trial(study, column, prevalence if is_binary else mean_of(EVENTS), is_binary and is_valued(study))
    if not (overall := trial.effects(trial.tally(WHOLE), {0: "all"})):
        raise NotAssessed(f"Too few cases were treated, or left untreated. Check `decision.treatment`: '{column}'.")
    bands, starts = _in_bands(trial, BANDS)
    labels = _labels(study, starts)
    curves, qini = _curves(trial, _in_bands(trial, STEPS)[0])
    compared, differing = imbalances(study, column)
    found = Uplift(
        overall=overall[0],
        bands=trial.effects(bands, dict(enumerate(labels))),
        qini=gap(qini) if qini else None,
        best_band=_best_band(trial.effect(bands), labels),
        compared=compared,
        imbalances=differing,
    )
    return Evidence(found.with_numbers(**_at_the_threshold(trial)), curves=curves)


def _in_bands(trial: Trial, count: int) -> tuple[Sums, np.ndarray]:
    """Bands of probability each expect as many outcomes, so they are finest at the top, where the action goes."""
    rows, task = in_the_trial(trial.study, trial.column), trial.study.task
    treated = arm_of(rows, trial.column).mean()
    smaller = max(min(treated, 1 - treated), 1 / len(rows))
    fewest = max(FEWEST_IN_AN_ARM, 2 * fewest_rows(trial.study.test)) / smaller
    starts = band_starts(task.signal(rows.cases), count, int(fewest), by_total=rows.cases.has("probability"))
    return trial.tally(banded(starts, lambda rows: task.signal(rows.cases))), starts


def _labels(study: Study, starts: np.ndarray) -> list[str]:
    cases = study.test.example.cases
    if not len(starts):
        return ["all"]
    if study.task.classes and not cases.has("probability"):
        return [f"{place} of {len(starts) + 1}" for place in range(1, len(starts) + 2)]
    ends = [wording.number(wording.three_digits(start)) for start in starts]
    return [f"under {ends[0]}", *(f"{start} to {end}" for start, end in pairwise(ends)), f"{ends[-1]} and over"]


def _best_band(effects: Estimates, labels: list[str]) -> str | None:
    """The band in which the action is shown to do more than in the highest, if there is one."""
    best, highest = int(np.nan_to_num(effects.value, nan=-np.inf).argmax()), len(labels) - 1
    p_value = bonferroni(difference(effects[best], effects[highest]).p_value()[0], tried=highest)
    return labels[best] if best != highest and p_value < ALPHA else None


def _curves(trial: Trial, steps: Sums) -> tuple[list[Curve], Estimates | None]:
    """Acting from the highest prediction down. Each step adds its own effect, weighted by its share of the cases."""
    sizes, arms = _both_arms(steps[ROWS]), trial.outcome(steps)
    shares, effects = sizes / sizes.sum(axis=1, keepdims=True), trial.sign * (arms[:, TREATED] - arms[:, UNTREATED])
    if shares.shape[1] < 2 or not np.isfinite(effects[0]).all():
        return [], None

    def from_the_top(values: np.ndarray) -> np.ndarray:
        return np.pad(np.cumsum(values[:, ::-1], axis=1), ((0, 0), (1, 0)))

    x, qini = from_the_top(shares), from_the_top(shares * effects)
    curves = [QINI.band(x[0], steps.estimate(qini, pooled=True))]
    if trial.is_valued:
        curves.append(MEASURED_VALUE.band(x[0], steps.estimate(from_the_top(shares * trial.value(steps)), pooled=True)))
    above_random = np.trapezoid(qini - x * qini[:, -1:], x, axis=1)
    return curves, steps.estimate(above_random[:, None], pooled=True)


def _at_the_threshold(trial: Trial) -> dict[str, object]:
    if not (trial.study.task.classes and trial.study.test.example.cases.has("predicted")):
        return {}
    sums = trial.tally(marked(lambda rows: rows.cases.predicted == 1))
    if not (flagged := trial.effects(sums, {1: "flagged"})) or not trial.is_valued:
        return {"flagged": next(iter(flagged), None)}
    sizes = _both_arms(sums[ROWS])
    share = sizes[:, 1:] / sizes.sum(axis=1, keepdims=True)
    # The card's values count the outcomes that the action could prevent, or those that it was seen to cause.
    arm = UNTREATED if trial.sign < 0 else TREATED
    assumed, value = (
        sums.estimate(share * each[:, 1:], pooled=True)
        for each in ((sums[ADVANTAGE] / sums[ROWS])[:, arm], trial.value(sums))
    )
    return {
        "flagged": flagged[0],
        "value": gap(value),
        "assumed_value": interval(assumed).value,
        "shortfall": gap(difference(assumed, value)),
    }
