"""The action's causal effect and value, estimated from a randomised trial, and the balance of the trial's arms."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import min_disclosable_rows, restrict_split, split_by_bands, split_by_mask
from auditor.analysis.curves import CurveFamily
from auditor.analysis.measures import interval
from auditor.analysis.registry import Evidence, NotApplicable, NotAssessed, analysis
from auditor.record.rows import Curve
from auditor.sections.decisions.results import Imbalance, TreatmentEffect, Uplift
from auditor.sections.decisions.settings import Value
from auditor.sections.decisions.strategies import ADVANTAGE, is_valued, paired_difference
from auditor.sections.decisions.thresholds import MIN_ARM_ROWS, MIN_LEVEL_SHARE
from auditor.stats.binning import band_starts
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import ROWS, Metric, Total, mean_of
from auditor.stats.metrics.binary import EVENTS, NON_EVENTS, prevalence
from auditor.stats.significance import ALPHA, bonferroni, holm
from auditor.stats.sums import ResampledSums
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.memoize import memoize
from auditor.study.preparation import TREATMENT, ExclusionReason
from auditor.study.rows import WHOLE, Grouper, Rows
from auditor.study.study import Study

BANDS = 6  # of prediction, in the table
STEPS = 20  # of the Qini curve
ADVANTAGE_ON_EVENTS = Total(lambda c: c.actual * ADVANTAGE.of(c))
UNTREATED, TREATED = slice(0, -1, 2), slice(1, -1, 2)  # the columns of sums by arm
QINI = CurveFamily("qini", "Qini curve", "Share acted on", "Outcomes changed for each case")
MEASURED_VALUE = CurveFamily("measured_value", "Measured value", "Share acted on", "Value for each case")

MAX_FEATURES = 50  # compared between the arms
COMMONEST_LEVELS = 5
IMBALANCES_KEPT = 5


@dataclass(frozen=True, eq=False)
class RandomisedTrial:
    study: Study
    column: str
    outcome: Metric
    is_valued: bool

    def tally(self, split: Grouper) -> ResampledSums:
        terms = [ADVANTAGE, ADVANTAGE_ON_EVENTS, NON_EVENTS] if self.is_valued else []
        return self.study.test.as_read.tally([self.outcome, *terms], _by_arm(split, self.column))

    @property
    def sign(self) -> int:
        """Return 1 if the action is meant to raise the outcome, and -1 if to lower it."""
        return 1 if self.study.card.decision.aim == "cause" else -1

    def effect(self, sums: ResampledSums) -> Estimates:
        """Return each group's difference in means between the arms, positive in the intended direction."""
        arms = sums.measure(self.outcome)
        treated, untreated = arms[TREATED], arms[UNTREATED]
        return difference(treated, untreated) if self.sign > 0 else difference(untreated, treated)

    def value(self, sums: ResampledSums) -> np.ndarray:
        """Return the value per treated case: the outcomes changed, times the worth of one, less the action's cost.

        The cost is what acting on a negative case loses. The card's gain on a positive case already allows for
        the cost and the success rate, and both are taken out again.
        """
        cost = _both_arms(sums[ADVANTAGE_ON_EVENTS] - sums[ADVANTAGE]) / _both_arms(sums[NON_EVENTS])
        cost = np.where(np.isfinite(cost), cost, np.nanmean(cost, axis=1, keepdims=True))
        treated, untreated = (
            (sums[ADVANTAGE_ON_EVENTS][:, arm] + cost * sums[EVENTS][:, arm]) / sums[ROWS][:, arm]
            for arm in (TREATED, UNTREATED)
        )
        success_rate = (self.study.card.decision.value or Value()).success_rate or 1
        return self.sign * (treated - untreated) / success_rate - cost

    def effects(self, sums: ResampledSums, labels: dict[int, str]) -> list[TreatmentEffect]:
        """Return the results of the labelled groups that have enough rows in both arms."""
        arms, effect = sums.measure(self.outcome), self.effect(sums)
        value = sums.estimate(self.value(sums), pooled=True) if self.is_valued else None
        return [
            TreatmentEffect(
                label=label,
                untreated=round(sums.rows[2 * index]),
                treated=round(sums.rows[2 * index + 1]),
                untreated_outcome=interval(arms, 2 * index),
                treated_outcome=interval(arms, 2 * index + 1),
                effect=paired_difference(effect, index),
                value=paired_difference(value, index) if value else None,
            )
            for index, label in labels.items()
            if sums.rows[2 * index : 2 * index + 2].min() >= min_disclosable_rows(self.study.test)
        ]


def _both_arms(values: np.ndarray) -> np.ndarray:
    return values[:, UNTREATED] + values[:, TREATED]


@analysis("decisions.uplift", "The effect of the action")
def uplift(study: Study) -> Evidence[Uplift]:
    needs.trait(study, study.traits.scores_individuals)
    if (column := study.card.decision.treatment) is None:
        kind = NotAssessed if is_valued(study) and study.traits.has_positive_class else NotApplicable
        raise kind("The action was not tried at random. Give `decision.treatment`.")
    needs.cases(study, "actual")
    is_binary = study.traits.has_positive_class
    trial = RandomisedTrial(study, column, prevalence if is_binary else mean_of(EVENTS), is_binary and is_valued(study))
    if not (overall := trial.effects(trial.tally(WHOLE), {0: "all"})):
        raise NotAssessed(f"Too few cases were treated, or left untreated. Check `decision.treatment`: '{column}'.")
    bands, starts = _in_bands(trial, BANDS)
    labels = _band_labels(study, starts)
    curves, qini = _qini_curves(trial, _in_bands(trial, STEPS)[0])
    compared, differing = _imbalances(study, column)
    found = Uplift(
        overall=overall[0],
        bands=trial.effects(bands, dict(enumerate(labels))),
        qini=paired_difference(qini) if qini else None,
        best_band=_best_band(trial.effect(bands), labels),
        compared=compared,
        imbalances=differing,
    )
    return Evidence(found.with_numbers(**_among_flagged(trial)), curves=curves)


def _in_bands(trial: RandomisedTrial, count: int) -> tuple[ResampledSums, np.ndarray]:
    """Return the sums by band of prediction and arm, and the bands' lower edges.

    Bands of probability hold equal numbers of expected events, so they are narrowest where the action goes.
    """
    rows, task = _trial_sample(trial.study, trial.column), trial.study.task
    treated = _arm_of(rows, trial.column).mean()
    smaller = max(min(treated, 1 - treated), 1 / len(rows))
    fewest = max(MIN_ARM_ROWS, 2 * min_disclosable_rows(trial.study.test)) / smaller
    starts = band_starts(task.signal(rows.cases), count, int(fewest), by_total=rows.cases.has("probability"))
    return trial.tally(split_by_bands(starts, lambda rows: task.signal(rows.cases))), starts


def _band_labels(study: Study, starts: np.ndarray) -> list[str]:
    cases = study.test.example.cases
    if not len(starts):
        return ["all"]
    if study.traits.has_positive_class and not cases.has("probability"):
        return [f"{place} of {len(starts) + 1}" for place in range(1, len(starts) + 2)]
    ends = [wording.number(wording.three_digits(start)) for start in starts]
    return [f"under {ends[0]}", *(f"{start} to {end}" for start, end in pairwise(ends)), f"{ends[-1]} and over"]


def _best_band(effects: Estimates, labels: list[str]) -> str | None:
    """Return the band whose effect significantly exceeds the top band's (Bonferroni), if there is one."""
    best, highest = int(np.nan_to_num(effects.value, nan=-np.inf).argmax()), len(labels) - 1
    p_value = bonferroni(difference(effects[best], effects[highest]).p_value()[0], tried=highest)
    return labels[best] if best != highest and p_value < ALPHA else None


def _qini_curves(trial: RandomisedTrial, steps: ResampledSums) -> tuple[list[Curve], Estimates | None]:
    """Return the Qini and value curves, and the area between the Qini curve and random targeting.

    Cases are treated from the highest prediction down. Each step adds its effect, weighted by its share of the cases.
    """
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
    lift = qini - x * qini[:, -1:]
    above_random = (np.diff(x) * (lift[:, 1:] + lift[:, :-1]) / 2).sum(axis=1)  # the trapezoidal rule
    return curves, steps.estimate(above_random[:, None], pooled=True)


def _among_flagged(trial: RandomisedTrial) -> dict[str, object]:
    """Return the fields of `Uplift` that describe the flagged cases."""
    if not (trial.study.traits.has_positive_class and trial.study.test.example.cases.has("predicted")):
        return {}
    sums = trial.tally(split_by_mask(lambda rows: rows.cases.predicted == 1))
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
        "value": paired_difference(value),
        "assumed_value": interval(assumed).value,
        "shortfall": paired_difference(difference(assumed, value)),
    }


@memoize
def _arm_of(rows: Rows, column: str) -> np.ndarray:
    """Return 0 for untreated rows and 1 for treated; NaN where the arm is blank or the row is otherwise excluded."""
    is_usable = np.isin(rows.exclusion, (ExclusionReason.NONE, ExclusionReason.TREATED))
    return np.where(is_usable, TREATMENT.read(rows.table, column), np.nan)


def _by_arm(split: Grouper, column: str) -> Grouper:
    """Split group g into 2g (untreated) and 2g + 1 (treated). Rows in neither arm form a last group."""
    paired = Grouper(2 * split.size, lambda rows: 2 * split.codes(rows) + (_arm_of(rows, column) == 1))
    return restrict_split(paired, lambda rows: ~np.isnan(_arm_of(rows, column)))


def _trial_sample(study: Study, column: str) -> Rows:
    """Return a sample of the rows in either arm."""
    rows = study.test.as_read.sample(SEARCH_ROWS)
    return rows.take(~np.isnan(_arm_of(rows, column)))


def _covariates(values: pd.Series) -> list[np.ndarray]:
    """Encode a column: numbers as ranks, which resist outliers, and categories as indicators of the commonest."""
    if pd.api.types.is_numeric_dtype(values) or pd.api.types.is_datetime64_any_dtype(values):
        flags = [values.isna().to_numpy(float)] if values.isna().mean() > MIN_LEVEL_SHARE else []
        return [values.rank(pct=True).fillna(0.5).to_numpy(float), *flags]
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    shares = np.bincount(codes) / len(codes)
    return [
        1.0 * (codes == code)
        for code in np.argsort(-shares, kind="stable")[:COMMONEST_LEVELS]
        if shares[code] > MIN_LEVEL_SHARE
    ]


def _imbalances(study: Study, column: str) -> tuple[int, list[Imbalance]]:
    """Return the number of covariates compared, and the columns with the largest standardised mean differences."""
    rows, named = _trial_sample(study, column), study.card.columns
    known_before = [name for name in (*named.grouped_by, *study.features) if name in rows.frame]
    names = [name for name in dict.fromkeys(known_before) if name not in (column, *named.known_after_prediction)]
    columns = {None: pd.Series(study.task.signal(rows.cases))} | {n: rows.frame[n] for n in names[:MAX_FEATURES]}
    covariates = [(name, each) for name, values in columns.items() for each in _covariates(values) if each.std() > 1e-9]
    if not covariates:
        return 0, []

    def standardised(values: np.ndarray) -> Total:
        return Total(lambda _: values / values.std())

    terms = [standardised(values) for _, values in covariates]
    sums = rows.tally(terms, split_by_mask(lambda rows: _arm_of(rows, column)))
    means = [sums.estimate(sums[term] / sums[ROWS]) for term in terms]
    differences = [difference(each[1], each[0]) for each in means]
    p_values = holm(np.array([each.p_value()[0] for each in differences]))
    largest: dict[str | None, Imbalance] = {}
    for index in np.argsort([-abs(each.value[0]) for each in differences], kind="stable"):
        name = covariates[index][0]
        largest.setdefault(
            name, Imbalance(column=name, difference=abs(differences[index].value[0]), p_value=p_values[index])
        )
    return len(covariates), list(largest.values())[:IMBALANCES_KEPT]
