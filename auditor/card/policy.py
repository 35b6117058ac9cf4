"""The reviewing organisation's own file. Nothing in it can be written in a card."""

import datetime
from typing import Literal

from pydantic import Field

from auditor.card.appearance import Appearance
from auditor.card.base import CheckCode, Many, Prose, Section, Text
from auditor.card.declarations import Framework
from auditor.card.schema import Requirement


class OwnFinding(Section):
    """Something that the validator found, and no check did."""

    title: Text
    """The result, in one line."""
    severity: Literal["high", "medium", "low"]
    message: Text
    """What was seen, and why it matters."""
    advice: Text
    """What to do."""


class Comment(Section):
    comment: Prose
    by: Text | None = None
    date: datetime.date | None = None
    response: Prose | None = None
    """Without one, the comment is shown as open."""


class SignOff(Section):
    role: Text
    name: Text
    decision: Text
    """In the signer's own words, such as: approved with conditions."""
    date: datetime.date
    version: Text | None = None
    """The version of the model that was signed for. Page one of any other version leaves the sign-off out."""
    conditions: Prose | None = None


class Waiver(Section):
    """Accepts the findings of one check for a time."""

    code: CheckCode
    group: dict[Text, Text] = {}
    """Only the finding about this group."""
    columns: Many[Text] = []
    """Only findings about these columns."""
    about: Text | None = None
    """Only the finding with this `about`, such as a requirement's metric, or with this title."""
    reason: Prose
    owner: Text
    """Who accepts the risk."""
    expires: datetime.date
    """The last day on which it holds."""


class Policy(Section):
    """A review policy for auditor."""

    name: Text | None = None
    version: Text | None = None
    requirements: Many[Requirement] = []
    """Measured beside the card's own."""
    limits: dict[CheckCode, float] = {}
    """The loosest limit of each check. A card may set a lower one."""
    confidence: float | None = Field(default=None, ge=0.5, le=0.999)
    """The lowest level of the intervals, since narrower ones make a requirement easier to meet."""
    required_declarations: Many[Text] = []
    """Card keys that must be given, such as `purpose`, `oversight` or `data.*.source`."""
    undeclared_severity: Literal["high", "medium"] = "medium"
    """The severity of leaving one of them out."""
    appendices: Many[Framework] = []
    findings: Many[OwnFinding] = []
    comments: Many[Comment] = []
    sign_off: Many[SignOff] = []
    waivers: Many[Waiver] = []
    document: Appearance = Appearance()
    """Each key that is given takes the place of the card's."""
