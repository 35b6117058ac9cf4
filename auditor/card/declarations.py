"""The prose of a model card: what only its owners can say."""

from auditor.card.base import Many, Prose, Section, Text


class DataSheet(Section):
    source: Prose | None = None


class Owners(Section):
    owner: Text | None = None
    developer: Text | None = None
    validator: Text | None = None


class Terms(Section):
    """The words that the documents use for this study."""

    cases: Text | None = None
    """What the rows are, in the plural: admissions."""
    entities: Text | None = None
    """What the entities are, in the plural: patients."""
    events: Text | None = None
    """What the positive outcomes are, in the plural: readmissions."""


class Declarations(Section):
    purpose: Prose | None = None
    """What the model is for. Its first sentence appears on page one."""
    intended_uses: Many[Prose] = []
    excluded_uses: Many[Prose] = []
    owners: Owners = Owners()
    limitations: Many[Prose] = []
    terms: Terms = Terms()
