"""The reviewing organisation's own file. Nothing in it can be written in a card."""

import datetime
import re
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from auditor.card.base import CheckCode, Confidence, Many, Prose, Section, Text
from auditor.card.chapters import CHAPTERS
from auditor.card.declarations import Framework
from auditor.card.schema import Appearance, Privacy, Requirement
from auditor.sections.stress.settings import StressScenario

# The settings of a card that can move a requirement's estimate, and are no part of the model or its outcome.
CardSetting = Literal[
    "columns.weight",
    "decision.treatment",
    "validation.horizon_days",
    "fairness.bands",
    "fairness.reference",
    "evaluation.seed",
    "evaluation.season",
    "evaluation.top_k",
    "stress.controlled",
    "stress.subjects_want",
    "explanations.immutable",
    "explanations.ranges",
]

AUDIT_ID_LENGTH = 12


def _as_audit_id(text: str) -> str:
    if not re.fullmatch(f"[0-9a-f]{{{AUDIT_ID_LENGTH}}}", text.lower()):
        raise ValueError(f"copy the audit's id, of {AUDIT_ID_LENGTH} letters and digits, from the foot of its page one")
    return text.lower()


AuditId = Annotated[Text, AfterValidator(_as_audit_id)]


class FindingScope(Section):
    """The findings of one check, or some of them."""

    code: CheckCode
    """The check that raises them."""
    group: dict[Text, Text] = {}
    """Only the finding about this group."""
    columns: Many[Text] = []
    """Only findings about these columns."""
    about: Text | None = None
    """Only the finding with this `about`, such as a requirement's metric, or with this title."""


class Adopted(FindingScope):
    @model_validator(mode="before")
    @classmethod
    def _code_alone(cls, value: Any) -> Any:
        return {"code": value} if isinstance(value, str) else value


class OwnFinding(Section):
    """An entry of the validator's register."""

    id: Text | None = None
    """Its reference, by which it is followed from one audit to the next."""
    title: Text
    """The result, in one line."""
    severity: Literal["high", "medium", "low"]
    """How much it matters."""
    message: Text | None = None
    """What was seen, and why it matters."""
    advice: Text | None = None
    """What to do."""
    owner: Text | None = None
    """Who must put it right."""
    due: datetime.date | None = None
    """The last day for that."""
    status: Literal["open", "closed"] = "open"
    """A closed finding counts for nothing, unless it adopts one that the audit still raises."""
    response: Prose | None = None
    """What the owner says."""
    adopts: Adopted | None = None
    """The audit's own finding that it follows. The check's code alone will do."""

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        if self.adopts and not self.id:
            raise ValueError("an entry that `adopts` a finding needs an `id`")
        return self

    @property
    def reference(self) -> str:
        return self.id or self.title


class Opinion(Section):
    rating: Annotated[Text, Field(max_length=120)]
    """In the organisation's own words, such as: fit for use with conditions."""
    text: Prose | None = None
    """The reasons and the conditions."""
    by: Text | None = None
    """Whose opinion it is."""
    date: datetime.date | None = None
    """The day on which it was given."""
    audit: AuditId | None = None
    """The id of the audit that it is about, from page one. No other audit shows it."""


class Comment(Section):
    comment: Prose
    """The question or remark."""
    by: Text | None = None
    """Who made it."""
    date: datetime.date | None = None
    """When it was made."""
    response: Prose | None = None
    """Without one, the comment is shown as open."""
    chapter: Text | None = None
    """The chapter in which it is shown, such as `calibration`."""
    finding: Text | None = None
    """The finding under which it is shown: its id in the register, its check's code, or its title."""

    @property
    def chapter_name(self) -> str | None:
        """The chapter's name in the record. Its title will do too."""
        given = self.chapter and self.chapter.strip().lower()
        return given and next((name for name, title in CHAPTERS.items() if title.lower() == given), given)


class SignOff(Section):
    role: Text
    """The capacity in which they sign."""
    name: Text
    """Who signs."""
    decision: Text
    """In the signer's own words, such as: approved with conditions."""
    date: datetime.date
    """The day of the decision."""
    version: Text | None = None
    """The version of the model that was signed for. Page one of any other version leaves the sign-off out."""
    audit: AuditId | None = None
    """The id of the audit that was signed, from page one. Without it, the date decides which audit shows it."""
    conditions: Prose | None = None
    """What the decision depends on."""


class Waiver(FindingScope):
    """Accepts the findings of one check for a time."""

    reason: Prose
    """Why the risk is acceptable."""
    owner: Text
    """Who accepts the risk."""
    expires: datetime.date
    """The last day on which it holds."""


class Policy(Section):
    """A review policy for auditor."""

    # The keys that decide what is measured and judged. The others can be added to a finished audit.
    RULES: ClassVar = (
        *("requirements", "accepts", "bands", "min_group", "scenarios", "limits", "confidence"),
        *("required_declarations", "undeclared_severity"),
    )

    name: Text | None = None
    """What the documents call the policy."""
    version: Text | None = None
    """Which version of it this is."""
    requirements: Many[Requirement] = []
    """Measured beside the card's own. One whose estimate misses its limit is not met, however wide its interval."""
    accepts: Many[CardSetting] = []
    """Settings of the card that hold for these requirements too. Otherwise they must also be met at the defaults."""
    bands: dict[Text, Many[float]] = {}
    """For a column of numbers in a requirement's `by`, the values at which a new band starts."""
    min_group: int = Field(default=Privacy.model_fields["min_group"].default, ge=1)
    """The fewest rows of a group that must meet a requirement, even if the card withholds its numbers."""
    scenarios: Many[StressScenario] = []
    """Stress scenarios that the requirements may name, and that a card cannot redefine."""
    limits: dict[CheckCode, float] = {}
    """The loosest limit of each check. A card may set a lower one."""
    confidence: Confidence | None = None
    """The level of every interval, in place of the card's. With requirements or limits, the default is 95%."""
    required_declarations: Many[Text] = []
    """Card keys that must be given, such as `purpose`, `oversight` or `data.*.source`."""
    undeclared_severity: Literal["high", "medium"] = "medium"
    """The severity of leaving one of them out."""
    appendices: Many[Framework] = []
    """Frameworks to map the dossier to, beside the card's."""
    opinion: Opinion | None = None
    """The validator's opinion, which leads page one."""
    findings: Many[OwnFinding] = []
    """The register: the validator's own findings, and those of the audit that it adopts."""
    comments: Many[Comment] = []
    """The reviewers' comments, with their responses."""
    sign_off: Many[SignOff] = []
    """The decisions of those who sign."""
    waivers: Many[Waiver] = []
    """Findings that are accepted for a time."""
    document: Appearance = Appearance()
    """Each key that is given takes the place of the card's."""
