"""The results of the decisions section. Every value is for one case, and higher is better, so a cost is negative.

Curves: `threshold_recall`, `threshold_precision`, `threshold_share` and `threshold_value` (by threshold),
`decision_curve` (labelled by action), `gains`, `lift`, `qini` and `measured_value` (by the share acted on).
"""

from typing import Literal

from auditor.record.base import Group, Interval, Number, Part

NOBODY, EVERYBODY = "act on nobody", "act on everybody"
Kind = Literal["base", "threshold", "range", "prevalence", "outcome", "complete", "influence", "period", "segment"]


class Gap(Interval):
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
    models_gain: Gap  # the model minus this


class BestSetting(Part):
    """The threshold, or the amount added to every prediction, that did best on other rows."""

    setting: Number  # none where acting on nobody did best
    chosen_on: Literal["validation", "half"]
    n: int  # the rows that measured it
    value: Interval
    gain: Gap | None  # over the setting in use, on those rows


class Worth(Part):
    actions: list[Action]  # the model first
    cases: Number  # their total weight
    perfect: Number  # the value with perfect foresight
    break_even: Number = None  # the probability above which acting pays
    best: BestSetting | None = None


class Effect(Part):
    """What the action did among some cases. The effect is positive where it moved the outcome as intended."""

    label: str
    treated: int
    untreated: int
    untreated_outcome: Interval
    treated_outcome: Interval
    effect: Gap
    value: Gap | None = None  # for each case that is acted on


class Imbalance(Part):
    column: str | None  # none for the model's output
    difference: Number  # between the arms, in standard deviations
    p_value: Number  # corrected for all the comparisons


class Uplift(Part):
    overall: Effect
    bands: list[Effect]  # by rising prediction
    flagged: Effect | None = None
    value: Gap | None = None  # of acting on the flagged cases, for each case of the set
    assumed_value: Number = None  # the same, at the card's values
    shortfall: Gap | None = None  # the assumed value minus the measured one
    qini: Gap | None = None  # the mean height of the Qini curve above random targeting
    best_band: str | None = None  # named only if its effect is shown to exceed the highest band's
    compared: int  # the comparisons made between the arms
    imbalances: list[Imbalance]  # the largest first


class Scenario(Part):
    kind: Kind
    label: str
    is_plausible: bool  # declared in the card or found in the data, and no mere illustration
    columns: list[str] = []
    group: Group = {}
    n: int
    measures: list[Interval]  # in the order of `Sensitivity.metrics`
    values: list[Interval] = []  # in the order of `Sensitivity.actions`
    best: int | None = None
    lead: Gap | None = None  # where the best action is another than as tested: its gain over that one


class Flip(Part):
    """The nearest value of one assumption, on one side, at which another action becomes the best."""

    key: str
    assumed: Number
    at: Number
    to: int


class Sensitivity(Part):
    metrics: list[str]  # labels
    actions: list[str] = []  # labels
    stake: Number = None  # what perfect foresight would add to the best action
    scenarios: list[Scenario]  # as tested first
    flips: list[Flip] = []
    notes: list[str] = []


class Decisions(Part):
    operation: Operation | None = None
    worth: Worth | None = None
    uplift: Uplift | None = None
    sensitivity: Sensitivity | None = None
