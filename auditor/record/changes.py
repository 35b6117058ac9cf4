"""What changed between two audits: the content of `diff.json`, and of a record's `changes`."""

from datetime import date
from typing import Literal

from pydantic import Field, JsonValue

from auditor import wording
from auditor.card.policy import Policy
from auditor.card.schema import Appearance
from auditor.record.base import Group, Interval, Number, Part
from auditor.record.facts import SetFacts, Terms
from auditor.record.rows import (
    MODEL,
    SEVERITIES,
    AuditConclusion,
    Curve,
    Finding,
    PooledMeasure,
    Question,
    Severity,
    Verdict,
)
from auditor.sections.calibration.results import Grade
from auditor.sections.drift.results import Period

Change = Literal["better", "worse", "changed", "unclear"]
Tone = Literal["bad", "caution", "good"]
Standing = Literal["best", "tied", "slightly_worse", "worse", "set_aside", "not_measured"]
FEWER_ANSWERS = "unanswered"  # the key of the loosening that is the model's doing, and not the card's
ERROR_RATE = 0.05  # of calling any change material where there is none


class Version(Part):
    """One of the audits."""

    name: str
    version: str | None = None
    created: date
    test: SetFacts
    serious_findings: int  # medium or high
    conclusion: AuditConclusion | None = None  # as it was stored; version 0.2.0 stored none

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.name, self.version]))


class Conclusion(Part):
    headline: str
    tone: Tone
    sentences: list[str]

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def body(self) -> str:
        """What stands under the headline, as in an audit's conclusion."""
        return self.text


class Condition(Part):
    """Something that should be the same in both audits."""

    name: str
    old: str
    new: str
    same: bool
    effect: str = ""  # what it means for the comparison when it is not


class Shift(Part):
    """One way in which the test cases differ."""

    name: str
    old: Number
    new: Number
    is_share: bool = True


class MeasureChange(Part):
    """New minus old."""

    metric: str
    dataset: str = "test"
    subject: str = MODEL
    group: Group = {}
    at: Number = None
    scenario: str | None = None
    label: str
    old: Number
    new: Number
    difference: Number = None
    low: Number = None
    high: Number = None
    change: Change = "unclear"
    paired: bool = False
    p_value: Number = None  # corrected, for the rows that the conclusion rests on
    material: bool = False  # better or worse beyond chance after that correction, and by enough to matter
    n: int  # in the new audit
    reason: str | None = None  # why there is no difference

    @property
    def value(self) -> float | None:
        return self.difference

    @property
    def is_sure(self) -> bool:
        """Whether it is beyond chance, given how many measures were compared."""
        return self.p_value is not None and self.p_value < ERROR_RATE

    @property
    def is_overall(self) -> bool:
        return not self.group and self.scenario is None

    @property
    def is_models(self) -> bool:
        """Whether it is the audited model's, on the test set."""
        return self.subject == MODEL and self.dataset == "test"

    @property
    def is_loss(self) -> bool:
        return self.material and self.change == "worse"

    @property
    def where(self) -> str:
        """for area “rural” under “noise”; empty for all cases"""
        whom = f" {wording.where(self.group)}" if self.group else ""
        return whom + wording.under(self.scenario)

    @property
    def both(self) -> tuple[str, str]:
        """The old and the new value, to the digits that their difference supports."""
        decimals = wording.decimals_of(self) if self.difference else None
        if decimals is not None and all(abs(value) < 3 for value in (self.old, self.new) if value is not None):
            decimals = max(decimals, 2)
        return wording.number(self.old, decimals), wording.number(self.new, decimals)


class RequirementChange(Part):
    """A requirement's limits and its worst verdict; none in an audit that does not have it."""

    name: str
    old_limit: str | None
    new_limit: str | None
    old: Verdict | None
    new: Verdict | None


class FindingChange(Finding):
    """As the new audit words it, if it is there."""

    old_severity: Severity | None = None  # where that was another
    was_waived: bool = False
    note: str | None = None  # why it is not resolved, or why being new does not make it worse

    @property
    def has_risen(self) -> bool:
        return SEVERITIES.index(self.severity) < SEVERITIES.index(self.old_severity or self.severity)


class FindingChanges(Part):
    new: list[FindingChange] = []
    resolved: list[FindingChange] = []
    remaining: list[FindingChange] = []
    changed: list[FindingChange] = []  # those of `remaining` whose severity is another
    waived: list[FindingChange] = []  # those of `new` and `remaining` that a waiver covers
    unresolved: list[FindingChange] = []  # those of `remaining` that are no longer raised, yet not shown to be better

    @classmethod
    def of(
        cls,
        new: list[FindingChange],
        again: list[FindingChange],
        resolved: list[FindingChange],
        unresolved: list[FindingChange],
    ) -> "FindingChanges":
        return cls(
            new=new,
            remaining=[*again, *unresolved],
            changed=[each for each in again if each.old_severity],
            waived=[each for each in (*new, *again) if each.waiver],
            resolved=resolved,
            unresolved=unresolved,
        )

    @property
    def raised_again(self) -> list[FindingChange]:
        """Those of `remaining` that both audits raise."""
        return [each for each in self.remaining if each not in self.unresolved]


class QuestionChange(Question):
    note: str | None = None  # what became of one that the new audit does not ask


class QuestionChanges(Part):
    new: list[QuestionChange] = []
    answered: list[QuestionChange] = []
    remaining: list[QuestionChange] = []


class KeyChange(Part):
    key: str  # such as `requirements[recall, sex].min`
    old: JsonValue
    new: JsonValue


class Loosening(Part):
    """A way in which the new audit asks less than the old one."""

    key: str
    text: str


class CurveChange(Part):
    old: Curve
    new: Curve


class Trend(Part):
    """A key measure in each audit of the history."""

    metric: str
    label: str
    values: list[Interval]


class History(Part):
    versions: list[Version]
    paired: list[bool]  # whether each was tested on the cases of the one before
    trends: list[Trend]


class LowestImpact(Interval):
    """The lowest impact ratio in a sensitive column."""

    column: str
    group: str
    if_favourable: str | None = None  # the decision that it assumes people want, where the card does not say

    @property
    def proviso(self) -> str:
        return f", if people want the {self.if_favourable} decision" if self.if_favourable else ""


class Candidate(Part):
    name: str
    result: Interval
    shortfall: Interval | None = None  # behind the best; the intervals of all the candidates hold together
    standing: Standing  # `tied` is not shown to be worse than the best
    reason: str | None = None  # why it is set aside
    paired: bool  # with the best
    findings: list[Finding] = []  # high and medium
    selection_rate: Number = None
    impacts: list[LowestImpact] = []


class Alternative(Part):
    """A candidate that is about as good as the best, and less unequal in a sensitive column."""

    name: str
    column: str


class Candidates(Part):
    """Three or more audits, compared at once."""

    metric: str
    label: str
    are_versions: bool  # of one model, so that the last step matters more than the choice
    conclusion: Conclusion
    rows: list[Candidate]  # in the order given
    alternatives: list[Alternative] = []
    caveats: list[str] = []

    @property
    def best(self) -> Candidate | None:
        return next((row for row in self.rows if row.standing == "best"), None)


class EarlierReview(Part):
    """What a later review is held against."""

    has_policy: bool
    rules: Policy
    findings: list[Finding]  # the validator's own
    open: list[str]  # the ids of the register's open entries


class GradeChange(Part):
    """A rating grade in both audits' test sets. A side on which no case has it is None."""

    label: str
    old: Grade | None
    new: Grade | None


class PooledChange(Part):
    """A metric's mean over sites, and its range at a new site, in both audits."""

    label: str
    old: PooledMeasure
    new: PooledMeasure
    sites: int = 0  # at which both have a result
    difference: Interval = Interval()  # the random-effects mean of new minus old at those sites
    change: Change = "unclear"


class Changes(Part):
    format: Literal[1] = 1
    old: Version
    new: Version
    terms: Terms
    confidence: float
    paired: bool
    conclusion: Conclusion
    conditions: list[Condition] = Field(min_length=1)  # the test cases first
    population: list[Shift] = []  # the largest first
    loosened: list[Loosening] = []
    policy: list[str] = []  # changes of policy and new waivers, in words
    key_metrics: list[str] = []  # the headline first
    compared: int = 0  # the measures that the conclusion corrects for
    measures: list[MeasureChange] = []
    only_old: int = 0  # measures that the other audit does not have
    only_new: int = 0
    requirements: list[RequirementChange] = []
    findings: FindingChanges = FindingChanges()
    questions: QuestionChanges = QuestionChanges()
    checks: list[KeyChange] = []  # of status, by code
    card: list[KeyChange] = []
    facts: list[KeyChange] = []  # about the model, the data and the software
    sections: list[KeyChange] = []
    curves: list[CurveChange] = []
    grades: list[GradeChange] = []
    pooled: list[PooledChange] = []
    earlier_review: EarlierReview | None = None  # only in a record, to which a review may yet be added
    earlier_periods: list[Period] = []  # likewise: those of the periodic review
    history: History | None = None
    candidates: Candidates | None = None
    document: Appearance = Appearance()  # the later audit's; what that leaves open, the earlier one's
    # The names of the leaks among `findings`, by code. Not stored, since the checks' tags give them: see `with_leaks`.
    leaks: dict[str, str] = Field(default={}, exclude=True)
