"""The reviewing organisation's own file. Nothing in it can be written in a card."""

import datetime
from typing import Literal

from pydantic import Field

from auditor.card.base import CheckCode, Confidence, Many, Prose, Section, Text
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


class OwnFinding(Section):
    """Something that the validator found, and no check did."""

    title: Text
    """The result, in one line."""
    severity: Literal["high", "medium", "low"]
    """How much it matters."""
    message: Text
    """What was seen, and why it matters."""
    advice: Text
    """What to do."""


class Comment(Section):
    comment: Prose
    """The question or remark."""
    by: Text | None = None
    """Who made it."""
    date: datetime.date | None = None
    """When it was made."""
    response: Prose | None = None
    """Without one, the comment is shown as open."""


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
    conditions: Prose | None = None
    """What the decision depends on."""


class Waiver(Section):
    """Accepts the findings of one check for a time."""

    code: CheckCode
    """The check whose findings are accepted."""
    group: dict[Text, Text] = {}
    """Only the finding about this group."""
    columns: Many[Text] = []
    """Only findings about these columns."""
    about: Text | None = None
    """Only the finding with this `about`, such as a requirement's metric, or with this title."""
    reason: Prose
    """Why the risk is acceptable."""
    owner: Text
    """Who accepts the risk."""
    expires: datetime.date
    """The last day on which it holds."""


class Policy(Section):
    """A review policy for auditor."""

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
    findings: Many[OwnFinding] = []
    """The validator's own findings."""
    comments: Many[Comment] = []
    """The reviewers' comments, with their responses."""
    sign_off: Many[SignOff] = []
    """The decisions of those who sign."""
    waivers: Many[Waiver] = []
    """Findings that are accepted for a time."""
    document: Appearance = Appearance()
    """Each key that is given takes the place of the card's."""
