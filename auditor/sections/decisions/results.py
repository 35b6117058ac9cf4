"""The results of the decisions section. Every value is for one case, and higher is better, so a cost is negative.

Curves: `threshold_recall`, `threshold_precision`, `threshold_share` and `threshold_value` (by threshold),
`decision_curve` (labelled by action), `gains`, `lift`, `qini` and `measured_value` (by the share acted on).
"""

from enum import StrEnum
from typing import Literal

from auditor.record.base import Group, Interval, Number, Part

NOBODY, EVERYBODY = "act on nobody", "act on everybody"
Kind = Literal["base", "threshold", "range", "prevalence", "outcome", "complete", "influence", "period", "segment"]


class DecisionTag(StrEnum):
    """The kinds of evidence by which the chapter finds its checks."""

    DECLARED_VALUE = "declared_value"  # the actions' worth at the card's values
    MEASURED_VALUE = "measured_value"  # their worth in a randomised trial
    ARM_BALANCE = "arm_balance"  # whether the trial's arms look alike
    CAPACITY = "capacity"
    SCENARIOS = "scenarios"  # the best action under other assumptions


class PairedDifference(Interval):
    """A difference on the same cases, with its two-sided, uncorrected p-value against zero."""

    p_value: Number = None


class AtCapacity(Part):
    """Acting on the highest scores, up to the declared share."""

    share: Number
    threshold: Number  # on the scale that the score is written in
    recall: Interval
    precision: Interval
    lift: Interval
    value: Interval | None = None


class Operation(Part):
    flagged: Interval | None = None  # the share, at the threshold in use
    p_at_capacity: Number = None  # two-sided, of that share being the capacity
    capacity: AtCapacity | None = None


class Action(Part):
    name: str  # "model", NOBODY, EVERYBODY or a baseline's name
    label: str  # as it is written inside a sentence
    value: Interval
    models_gain: PairedDifference  # the model minus this


class BestSetting(Part):
    """The threshold, or the amount added to every prediction, that did best on other rows."""

    setting: Number  # none where acting on nobody did best
    chosen_on: Literal["validation", "half"]
    n: int  # the held-out rows on which it was measured
    value: Interval
    gain: PairedDifference | None  # over the setting in use, on those rows


class Worth(Part):
    actions: list[Action]  # the model first
    cases: Number  # their total weight
    perfect: Number  # the value with perfect foresight
    break_even: Number = None  # the probability above which acting pays
    best: BestSetting | None = None


class TreatmentEffect(Part):
    """The action's average effect in one group. It is positive where the outcome moved as intended."""

    label: str
    treated: int
    untreated: int
    untreated_outcome: Interval
    treated_outcome: Interval
    effect: PairedDifference
    value: PairedDifference | None = None  # for each case that is acted on


class Imbalance(Part):
    column: str | None  # none for the model's output
    difference: Number  # between the arms, in standard deviations
    p_value: Number  # corrected for all the comparisons


class Uplift(Part):
    overall: TreatmentEffect
    bands: list[TreatmentEffect]  # by rising prediction
    flagged: TreatmentEffect | None = None
    value: PairedDifference | None = None  # of acting on the flagged cases, for each case of the set
    assumed_value: Number = None  # the same, at the card's values
    shortfall: PairedDifference | None = None  # the assumed value minus the measured one
    qini: PairedDifference | None = None  # the mean height of the Qini curve above random targeting
    best_band: str | None = None  # named only if its effect is shown to exceed the highest band's
    compared: int  # the comparisons made between the arms
    imbalances: list[Imbalance]  # the largest first


class DecisionScenario(Part):
    kind: Kind
    label: str
    is_plausible: bool  # declared in the card or found in the data, as opposed to illustrative
    columns: list[str] = []
    group: Group = {}
    n: int
    measures: list[Interval]  # in the order of `SensitivityAnalysis.metrics`
    values: list[Interval] = []  # in the order of `SensitivityAnalysis.actions`
    best: int | None = None  # the index of the action that is worth most
    lead: PairedDifference | None = None  # its gain over the action that is best as tested, where they differ


class SwitchingValue(Part):
    """The nearest value of one assumption, above or below the assumed one, at which another action becomes best."""

    key: str
    assumed: Number
    at: Number
    to: int  # the index of that action


class SensitivityAnalysis(Part):
    metrics: list[str]  # labels
    actions: list[str] = []  # labels
    stake: Number = None  # what perfect foresight would add to the best action
    scenarios: list[DecisionScenario]  # as tested first
    flips: list[SwitchingValue] = []
    notes: list[str] = []


class Decisions(Part):
    operation: Operation | None = None
    worth: Worth | None = None
    uplift: Uplift | None = None
    sensitivity: SensitivityAnalysis | None = None
