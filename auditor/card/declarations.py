"""The prose of a model card: what only its owners can say."""

from typing import Any, Literal

from pydantic import model_validator

from auditor.card.base import CheckCode, Column, Many, Prose, Section, Text

Framework = Literal["eu_ai_act", "sr_26_2", "nist_ai_rmf", "tripod_ai", "local_law_144"]
Threat = Literal[
    "measurement_error",
    "target_leakage",
    "data_leakage",
    "selection",
    "survivorship",
    "confounding",
    "drift",
    "input_failure",
    "aggregation",
    "automation_bias",
    "small_sample",
    "multiple_testing",
    "selective_reporting",
]


class DataSheet(Section):
    source: Prose | None = None
    """Where the set comes from, and why it was gathered."""
    dates: Prose | None = None
    """The period that it covers."""
    collection: Prose | None = None
    """How its cases were collected, and which were left out."""
    lawful_basis: Prose | None = None
    """The consent, licence or law under which it is used."""
    preparation: Prose | None = None
    """How it was cleaned, joined or sampled."""
    labelling: Prose | None = None
    """Who or what recorded the outcomes."""
    known_gaps: Prose | None = None
    """Whom or what it is known to miss."""
    dictionary: dict[Text, Prose] = {}
    """What each column means, as `column: meaning`. One dictionary serves all sets."""


class Owners(Section):
    owner: Text | None = None
    """Who answers for the model's use."""
    developer: Text | None = None
    """Who built or supplied it."""
    validator: Text | None = None
    """Who reviews it, independently of the other two."""


class Context(Section):
    population: Prose | None = None
    """The people or things on which the model will be used."""
    unit: Prose | None = None
    """What one row stands for."""
    label: Prose | None = None
    """Exactly what counts as the outcome."""
    horizon: Prose | None = None
    """How far ahead the model looks. `validation.horizon_days` may stand for it."""
    prediction_time: Prose | None = None
    """The moment at which the prediction is made, and so what can be known."""
    decision: Prose | None = None
    """The decision that the output informs."""
    error_costs: Prose | None = None
    """What each kind of error costs, and who bears it."""
    output: Literal["descriptive", "predictive", "causal"] | None = None
    """What the output claims to be: descriptive, predictive or causal."""


class Development(Section):
    design: Prose | None = None
    """The main choices of method, and the reasons for them."""
    metrics: Prose | None = None
    """Why the chosen measures and limits suit this use."""
    threshold: Prose | None = None
    """Why the threshold is where it is."""
    deviations: Prose | None = None
    """Where the work departed from its plan. Say so if it did not."""
    failed_approaches: Prose | None = None
    """What was tried and given up."""
    generative_ai: Prose | None = None
    """How generative AI was used in building the model. Say so if it was not."""
    changes: Prose | None = None
    """How this version differs from the one before."""


class Assumption(Section):
    """Something taken to be true, which could turn out false."""

    statement: Prose
    """What is assumed."""
    justification: Prose | None = None
    """Why that is reasonable."""
    time_frame: Text | None = None
    """How long it is expected to hold."""
    requirement: Text | None = None
    """The `name` or the metric of the requirement that tests it."""
    check: CheckCode | None = None
    """The code of the check that tests it."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"statement": value} if isinstance(value, str) else value


class Oversight(Section):
    review: Prose | None = None
    """Who looks at the output before it is acted on, and what they are told of its limits."""
    override: Prose | None = None
    """How a person overrules the model, or stops it."""
    appeal: Prose | None = None
    """How someone who is affected can question a decision."""


class Lifecycle(Section):
    monitoring: Prose | None = None
    """Who watches the model in use, and how often. Measurable limits go under `monitoring` at the top level."""
    rollback: Prose | None = None
    """What takes the model's place when it is withdrawn, and who decides."""
    incidents: Prose | None = None
    """How a failure is reported and handled."""
    retirement: Prose | None = None
    """When the model is reviewed or retired."""


class DataProtection(Section):
    privacy: Prose | None = None
    """What personal data is used, and how it is protected."""
    retention: Prose | None = None
    """How long inputs and outputs are kept."""
    access: Prose | None = None
    """Who can see them."""


class Categories(Section):
    sex: Column | None = None
    """The sensitive column that holds sex."""
    ethnicity: Column | None = None
    """The sensitive column that holds race or ethnicity."""


class TermSettings(Section):
    cases: Text | None = None
    """What the rows are, in the plural: admissions."""
    entities: Text | None = None
    """What the entities are, in the plural: patients."""
    events: Text | None = None
    """What the positive outcomes are, in the plural: readmissions."""
    outcome_unit: Text | None = None
    """What a predicted amount is measured in: EUR, days. Tables give it beside each error."""


class Declarations(Section):
    purpose: Prose | None = None
    """What the model is for. Its first sentence appears on page one."""
    users: Prose | None = None
    """Who reads its output."""
    intended_uses: Many[Prose] = []
    """The uses that it was built for."""
    excluded_uses: Many[Prose] = []
    """The uses that it must not be put to."""
    owners: Owners = Owners()
    """The people or teams who are responsible."""
    risk_tier: Text | None = None
    """How much is at stake, on your organisation's scale."""
    context: Context = Context()
    """What is predicted, for whom, and to what end."""
    development: Development = Development()
    """How the model was built. Which set served for which choice goes under `validation`."""
    assumptions: Many[Assumption] = []
    """What is taken to be true, each with the requirement or check that tests it, if one can."""
    constraints: Many[Prose] = []
    """Fixed conditions that the model had to fit, such as a law, a budget or a deadline."""
    strengths: Many[Prose] = []
    """What the model does well."""
    limitations: Many[Prose] = []
    """What it is known to do badly, or not at all."""
    ethics: Prose | None = None
    """Who could be harmed, and how that was weighed."""
    oversight: Oversight = Oversight()
    """How people stay in control."""
    lifecycle: Lifecycle = Lifecycle()
    """What happens once it is in use."""
    data_protection: DataProtection = DataProtection()
    """How personal data is handled."""
    mitigations: dict[Threat, Prose] = {}
    """What is done about each threat to validity, as `threat: mitigation`; for instance `drift` or `selection`."""
    appendices: Many[Framework] = []
    """Frameworks to map the dossier to: eu_ai_act, sr_26_2, nist_ai_rmf, tripod_ai, local_law_144."""
    categories: Categories = Categories()
    """For Local Law 144 only: the columns that hold its categories."""
    terms: TermSettings = TermSettings()
    """The words that the documents use for this study."""
