"""The card in force: the card as written, tightened by the policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from auditor.card.base import Names
from auditor.card.declarations import Assumption
from auditor.card.policy import CardSetting, Policy
from auditor.card.read import CardFile, Written, read_card
from auditor.card.schema import Card, Evaluation, Requirement
from auditor.card.shape import loosely
from auditor.card.tree import Key
from auditor.errors import InputError, nearest
from auditor.policy.files import Policies, PolicyFiles, read_policies
from auditor.record.facts import OWN_FINDING, UNDECLARED
from auditor.sections.stress.settings import StressSettings

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class GovernedCard(CardFile):
    """The card merged with its policy. It reports each mistake in the file that holds it."""

    written: CardFile
    policy: PolicyFiles | None

    @property
    def digest(self) -> str:
        return self.written.digest

    def problem(self, key: Key, message: str) -> str:
        own = self.written.card
        if self.policy:
            match key:
                case ("requirements", int(index), *rest) if index >= len(own.requirements):
                    return self.policy.problem(("requirements", index - len(own.requirements), *rest), message)
                case ("stress", "scenarios", int(index), *rest) if index >= len(own.stress.scenarios):
                    return self.policy.problem(("scenarios", index - len(own.stress.scenarios), *rest), message)
                case ("limits", code) if code not in own.limits:
                    return self.policy.problem(key, message)
                case ("waivers" | "findings", *_):
                    return self.policy.problem(key, message)
        return super().problem(key, message)

    def references(self, kind: Names) -> list[tuple[Key, str]]:
        named = self.policy.references(kind) if self.policy else []
        own = [(key, code) for key, code in named if key[0] in ("waivers", "findings")]
        return super().references(kind) + [each for each in own if each[1] not in (UNDECLARED, OWN_FINDING)]


def read_governed(card: Written, policy: Policies | None = None) -> GovernedCard:
    """Read a card and a policy. The result may hold `mistakes` of either file, which the caller must raise."""
    written = read_card(card)
    try:
        rules = read_policies(policy)
    except InputError as error:
        raise InputError(*written.mistakes, *error.problems) from None
    in_force = _tightened(written.card, rules.content) if rules else written.card
    mistakes = [*written.mistakes, *_untestable(written, in_force)]
    if rules:
        mistakes += rules.mistakes
    return GovernedCard(in_force, written.name, written.folder, mistakes, written.tree, written, rules)


def policy_of(card_file: CardFile, index: int) -> Policy | None:
    """Return the policy that set the requirement at `index`; None for one of the card's own."""
    if isinstance(card_file, GovernedCard) and card_file.policy and index >= len(card_file.written.card.requirements):
        return card_file.policy.content
    return None


def tests_of(assumption: Assumption, requirements: list[Requirement]) -> list[int]:
    """Return the indices of the requirements that test an assumption: by name, or else by metric."""
    if assumption.requirement is None:
        return []
    wanted = loosely(assumption.requirement)
    named = [index for index, each in enumerate(requirements) if each.name and loosely(each.name) == wanted]
    return named or [index for index, each in enumerate(requirements) if each.metric == wanted]


def _tightened(card: Card, policy: Policy) -> Card:
    card = _with_policy_scenarios(card, policy)
    if "evaluation.season" not in policy.accepts and any(each.metric == "mase" for each in policy.requirements):
        card = with_setting(card, "evaluation.season", None)  # it scales every error, so an audit has only one
    limits = {code: min(limit, card.limits.get(code, limit)) for code, limit in policy.limits.items()}
    # Narrower intervals make a requirement easier to meet, and wider ones make a fault harder to show.
    confidence = policy.confidence or (Evaluation() if policy.requirements or limits else card.evaluation).confidence
    default_k = {} if "evaluation.top_k" in policy.accepts else card.traits.default_k
    required = [with_setting(each, "at", each.at or default_k.get(each.metric)) for each in policy.requirements]
    return with_presentation(card, policy).model_copy(
        update={
            "requirements": [*card.requirements, *required],
            "limits": card.limits | limits,
            "evaluation": card.evaluation.model_copy(update={"confidence": confidence}),
        }
    )


def with_presentation(card: Card, policy: Policy) -> Card:
    """Return the card with the policy's look and appendices."""
    appendices = list(dict.fromkeys([*card.appendices, *policy.appendices]))
    return card.model_copy(update={"document": card.document.overridden_by(policy.document), "appendices": appendices})


def _with_policy_scenarios(card: Card, policy: Policy) -> Card:
    """Add the policy's scenarios, and rename any of the card's that would replace one that the policy relies on."""
    built_in = StressSettings().names(card.columns.grouped_by)
    required = {each.scenario for each in policy.requirements if each.scenario in built_in}
    required |= {each.name for each in policy.scenarios}
    renamed = {each.name: f"{each.name} (the card’s own)" for each in card.stress.scenarios if each.name in required}
    scenarios = [each.model_copy(update={"name": renamed.get(each.name, each.name)}) for each in card.stress.scenarios]
    requirements = [
        each.model_copy(update={"scenario": renamed[each.scenario]}) if each.scenario in renamed else each
        for each in card.requirements
    ]
    stress = card.stress.model_copy(update={"scenarios": [*scenarios, *policy.scenarios]})
    return card.model_copy(update={"stress": stress, "requirements": requirements})


def _untestable(written: CardFile, card: Card) -> Iterator[str]:
    for index, assumption in enumerate(card.assumptions):
        if assumption.requirement and not tests_of(assumption, card.requirements):
            names = [each.name or each.metric for each in card.requirements]
            remedy = nearest(assumption.requirement, names) if names else "Add it under `requirements`."
            problem = f"no requirement has the name or the metric '{assumption.requirement}'. {remedy}"
            yield written.problem(("assumptions", index, "requirement"), problem)


def at_policy_settings(card: Card, policy: Policy) -> Card:
    """Return the card without the settings that could soften a requirement, except those that the policy accepts."""
    for key in (key for key in get_args(CardSetting) if key not in policy.accepts):
        section, name = key.split(".")
        card = with_setting(card, key, type(getattr(card, section)).model_fields[name].default)
    card = with_setting(card, "fairness.bands", card.fairness.bands | policy.bands)
    return with_setting(card, "privacy.min_group", policy.min_group)


def with_setting(holder: M, key: str, value: Any) -> M:
    """Return a copy with another value at a dotted key."""
    name, _, rest = key.partition(".")
    return holder.model_copy(update={name: with_setting(getattr(holder, name), rest, value) if rest else value})
