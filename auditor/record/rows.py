"""The tables that all sections write to."""

from math import inf
from typing import Literal, NamedTuple

from auditor.card.policy import Waiver
from auditor.record.base import Coordinate, Group, Interval, Number, Part

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
Status = Literal["passed", "flagged", "inconclusive", "not_assessed", "error"]
Verdict = Literal["met", "not_met", "inconclusive"]
VERDICTS: tuple[Verdict, ...] = ("not_met", "inconclusive", "met")  # the worst first
MODEL = "model"
HANDFUL = 5  # of unanswered cases, which is no cause for alarm


class Replicates(Part):
    """A measure's resampled values, as offsets from it: signed bytes in base 64, times `step`."""

    step: float
    offsets: str


class MeasureKey(NamedTuple):
    metric: str
    dataset: str
    subject: str
    group: tuple[tuple[str, str], ...]
    at: float | None
    scenario: str | None


class Measure(Interval):
    metric: str
    dataset: str = "test"
    subject: str = MODEL
    group: Group = {}
    at: Number = None
    scenario: str | None = None
    n: int
    count: int | None = None  # the cases that the metric rests on, such as the events for recall
    reason: str | None = None  # why the value is missing or rounded
    replicates: Replicates | None = None

    @property
    def key(self) -> MeasureKey:
        group = tuple(sorted(self.group.items()))
        return MeasureKey(self.metric, self.dataset, self.subject, group, self.at, self.scenario)

    @property
    def is_plain(self) -> bool:
        """Whether it is the audited model's, on the test set as it is."""
        return (self.dataset, self.subject, self.scenario) == ("test", MODEL, None)


class PooledMeasure(Interval):
    """A metric's random-effects mean over sites, and the range to expect at a new one. Too few sites give neither."""

    metric: str
    at: Number = None
    sites: int  # that have an estimate
    new_site_low: Number = None
    new_site_high: Number = None
    tau: Number = None  # the standard deviation between sites, on the scale of pooling
    i_squared: Number = None
    p_value: Number = None  # of Cochran's Q

    @property
    def at_new_site(self) -> Interval:
        value = None if self.new_site_low is None else self.value
        return Interval(value=value, low=self.new_site_low, high=self.new_site_high)


class Comparison(Part):
    """The model minus a baseline, on the same cases. Its p-value is two-sided and uncorrected."""

    against: str
    metric: str
    at: Number = None
    test: Literal["delong", "mcnemar", "bootstrap"]
    difference: Number
    low: Number
    high: Number
    p_value: Number

    @property
    def value(self) -> float | None:
        return self.difference


class RequirementResult(Interval):
    """One of the declared requirements, for one group."""

    index: int  # its place among the requirements
    metric: str
    group: Group = {}
    at: Number = None
    scenario: str | None = None
    min: Number = None
    max: Number = None
    status: Verdict
    n: int = 0
    needed: int | None = None  # the rows that would settle it, if the estimate holds
    reason: str | None = None  # why it could not be measured, or how it was if not like the other measures
    measured: bool = True  # whether an estimate was judged, even if that is withheld
    by_policy: bool = False
    unanswered: int = 0  # the cases without a prediction that it counts at their worst
    set_aside: list[str] = []  # the card's settings that it was measured without, since the policy does not accept them
    waived: bool = False  # it is not met, and the policy waives that finding

    @property
    def is_withheld(self) -> bool:
        """Whether privacy, and not a lack of data, is why it has no value."""
        return self.value is None and (self.measured or (self.reason or "").startswith("Withheld"))


def margin(value: float | None, least: float | None, most: float | None) -> float:
    """Return how far a value is inside a requirement's limits; negative outside them."""
    if value is None:
        return inf
    return min(inf if least is None else value - least, inf if most is None else most - value)


def worst_first(result: RequirementResult) -> tuple[int, float]:
    """Return a sort key that puts the worst result first."""
    return VERDICTS.index(result.status), margin(result.value, result.min, result.max)


def failing(results: list[RequirementResult]) -> list[RequirementResult]:
    """Return the results that make a finding: those not met, and a policy's that went unmeasured."""
    measured = {row.index for row in results if row.measured}
    return [row for row in results if row.status == "not_met" or (row.by_policy and row.index not in measured)]


class Curve(Part):
    """A line that describes itself, so that a diff can lay it over its other version."""

    name: str
    label: str = MODEL  # tells apart the lines of one name
    group: Group = {}
    title: str
    x_label: str
    y_label: str
    x: list[Coordinate]
    y: list[Coordinate]
    low: list[Coordinate] | None = None
    high: list[Coordinate] | None = None


class Subject(Part):
    """What a finding is about."""

    columns: list[str] = []
    group: Group = {}
    about: str = ""


class Check(Part):
    code: str
    section: str
    question: str
    status: Status
    reason: str | None = None
    limit: Number = None
    default_limit: Number = None
    tags: list[str] = []  # these three are the check's own declarations: see `analysis.registry.check`
    enforces: str | None = None
    fault: str | None = None
    applies: bool = True  # false where the check has no meaning for this task or design
    near_limit: list[Subject] | None = None  # what a slightly lower limit would flag too; None if that was not tried

    @property
    def was_made(self) -> bool:
        return self.status not in ("not_assessed", "error")


class Basis(Part):
    """A row of `measures` that a finding rests on. A diff resolves the finding only if this is shown to be better."""

    metric: str
    dataset: str = "test"
    group: Group = {}
    at: Number = None
    scenario: str | None = None
    versus: Group | None = None  # for a gap: the group that it is held against; empty for all rows


class Finding(Part):
    """A fault that a check found.

    Attributes:
        severity: `high`, `medium` or `low`.
        title: The result, in one line.
        message: What was seen, in counts, and why it matters.
        advice: What the reader can do.
        columns: The columns that it is about.
        group: The group that it is about, as column and value.
        about: What tells it from the check's other findings with the same columns and group.
    """

    code: str = ""  # set from the check that raised it
    severity: Severity
    title: str
    message: str
    advice: str
    columns: list[str] = []
    group: Group = {}
    about: str = ""
    dataset: str = "test"  # the set whose results it is about
    basis: list[Basis] = []  # empty where its evidence is no stored measure
    caused_by: str | None = None  # the code of a finding that explains this one
    related: list[str] = []  # the codes of other findings that may share its cause
    requirement: int | None = None  # the index of the requirement that it is about
    id: str | None = None  # of the register's entry that states or adopts it
    waiver: Waiver | None = None  # one in force: the finding is shown, and counts for nothing
    expired_waiver: Waiver | None = None  # one that would cover it, had it not expired

    @property
    def is_serious(self) -> bool:
        """Whether it is high or medium, waived or not."""
        return self.severity != "low"


class Question(Part):
    """A doubt that the data raises and only a person can settle. It qualifies the conclusion, and fails no gate.

    Attributes:
        title: The question, in one line.
        message: What is at stake, in numbers, under either answer.
        answered_by: The card key that settles it.
        columns: As for a finding, like `group` and `about`.
    """

    code: str = ""  # set from the check that raised it
    title: str
    message: str
    answered_by: str
    columns: list[str] = []
    group: Group = {}
    about: str = ""


class AuditConclusion(Part):
    """What page one's box says. It is stored, so that a filed verdict never changes."""

    status: Literal["adverse", "qualified", "clear"]
    headline: str
    text: str  # the headline and the verdict; on a second line, the reach of the test

    @property
    def body(self) -> str:
        return self.text.removeprefix(f"{self.headline}.").strip()

    @property
    def tone(self) -> str:
        return {"adverse": "bad", "qualified": "caution", "clear": "good"}[self.status]


class Omission(Part):
    """An analysis that gave no result."""

    section: str
    analysis: str
    title: str
    status: Literal["not_assessed", "error"]
    reason: str
