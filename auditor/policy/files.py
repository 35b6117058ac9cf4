"""Reads one policy file or several, and merges them so that a later one cannot loosen an earlier one."""

import logging
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from auditor.card.base import Names
from auditor.card.chapters import CHAPTERS
from auditor.card.policy import OwnFinding, Policy
from auditor.card.read import Document, digest_of
from auditor.card.schema import Evaluation
from auditor.card.shape import Shape, loosely
from auditor.card.tree import Key
from auditor.errors import nearest
from auditor.policy.declared import card_keys
from auditor.record.rows import SEVERITIES

T = TypeVar("T")
Policies = Path | str | Mapping | Sequence[Path | str | Mapping]
log = logging.getLogger("auditor")


@dataclass(frozen=True)
class PolicyFiles:
    """The merged policy, which reports each mistake in the file that holds it."""

    content: Policy
    files: list[Document[Policy]]

    @property
    def digest(self) -> str:
        return digest_of(self.content)

    @property
    def mistakes(self) -> list[str]:
        return [each for file in self.files for each in (*file.mistakes, *_unknown_names(file), *_repeated_ids(file))]

    def problem(self, key: Key, message: str) -> str:
        """Return the message, prefixed with the file, line and key at which a key of the merged policy was written."""
        name, *rest = key
        for file in self.files:
            own = getattr(file.content, str(name))
            if rest and isinstance(own, list):
                if (item := getattr(self.content, str(name))[rest[0]]) in own:
                    return file.problem((name, own.index(item), *rest[1:]), message)
            elif rest[0] in own if rest else name in file.content.model_fields_set:
                return file.problem(key, message)
        return self.files[-1].problem((name,), message)

    def references(self, kind: Names) -> list[tuple[Key, str]]:
        return list(Shape().references(self.content, kind))


def read_policies(given: Policies | None) -> PolicyFiles | None:
    """Read the files in their order, and warn of whatever in a later one is set aside."""
    sources = [given] if isinstance(given, Path | str | Mapping) else list(given or [])
    if not (files := [Document.read(each, Policy, "policy") for each in sources]):
        return None

    def add(earlier: Policy, file: Document[Policy]) -> Policy:
        policy = merged(earlier, file.content)
        for key in _set_aside(file.content, policy):
            log.warning(file.problem(key, "this is set aside: a later policy file cannot loosen an earlier one."))
        return policy

    return PolicyFiles(reduce(add, files[1:], files[0].content), files)


def merged(earlier: Policy, later: Policy) -> Policy:
    """Return both as one. A rule takes its stricter value; an entry, a comment or the opinion takes its later one."""
    named = earlier if earlier.name or earlier.version else later
    limits = {code: min(limit, earlier.limits.get(code, limit)) for code, limit in later.limits.items()}
    severities = [each.undeclared_severity for each in (earlier, later)]
    return Policy(
        name=named.name,
        version=named.version,
        requirements=_union(earlier.requirements, later.requirements),
        limits=earlier.limits | limits,
        required_declarations=_union(earlier.required_declarations, later.required_declarations),
        undeclared_severity=min(severities, key=SEVERITIES.index),
        appendices=_union(earlier.appendices, later.appendices),
        document=later.document.overridden_by(earlier.document),
        opinion=later.opinion or earlier.opinion,
        findings=_entries(earlier.findings, later.findings),
        comments=_updated(earlier.comments, later.comments, lambda each: (each.comment, each.chapter, each.finding)),
        sign_off=_union(earlier.sign_off, later.sign_off),
        waivers=_union(earlier.waivers, later.waivers),
        **_settings(earlier, later),
    )


def _settings(earlier: Policy, later: Policy) -> dict[str, Any]:
    """Return the settings at which requirements are judged. Those of the earlier file's requirements stand."""
    stated, required = later.model_fields_set, earlier.requirements
    banded = {*map(loosely, earlier.bands), *(loosely(each.by) for each in required if each.by)}
    defined = {each.name for each in earlier.scenarios} | {each.scenario for each in required}
    accepts = [each for each in earlier.accepts if "accepts" not in stated or each in later.accepts]
    min_group = min(earlier.min_group, later.min_group) if "min_group" in stated else earlier.min_group
    has_min_group = required or earlier.min_group != Policy.model_fields["min_group"].default
    # Either direction can loosen the level of intervals, so the first file that fixes it decides.
    is_default = (required or earlier.limits) and later.confidence != Evaluation().confidence
    return {
        "confidence": earlier.confidence or (None if is_default else later.confidence),
        "accepts": accepts if required or earlier.accepts else later.accepts,
        "min_group": min_group if has_min_group else later.min_group,
        "bands": earlier.bands | {name: at for name, at in later.bands.items() if loosely(name) not in banded},
        "scenarios": [*earlier.scenarios, *(each for each in later.scenarios if each.name not in defined)],
    }


def _entries(earlier: list[OwnFinding], later: list[OwnFinding]) -> list[OwnFinding]:
    """Return the register. A later file may reword, answer or close an entry, and cannot make it milder."""
    before = {each.reference: each for each in earlier}

    def updated(entry: OwnFinding) -> OwnFinding:
        was = before.get(entry.reference, entry)
        severity = min(was.severity, entry.severity, key=SEVERITIES.index)
        kept = {"owner": entry.owner or was.owner, "due": entry.due or was.due, "adopts": was.adopts or entry.adopts}
        return entry.model_copy(update=kept | {"severity": severity})

    return _updated(earlier, list(map(updated, later)), lambda each: each.reference)


def _union(earlier: list[T], later: list[T]) -> list[T]:
    return [*earlier, *(each for each in later if each not in earlier)]


def _updated(earlier: list[T], later: list[T], key: Callable[[T], Hashable]) -> list[T]:
    """Return the later items, after those earlier ones that they do not replace."""
    replaced = set(map(key, later))
    return [*(each for each in earlier if key(each) not in replaced), *later]


def unmet(asked: Policy, policy: Policy, names: Sequence[str]) -> Iterator[Key]:
    """Yield what `asked` states under these keys, and `policy` does not have."""
    for name in (name for name in names if name in asked.model_fields_set):
        wanted, has = getattr(asked, name), getattr(policy, name)
        if isinstance(wanted, list):
            yield from ((name, at) for at, each in enumerate(wanted) if each not in has)
        elif isinstance(wanted, dict):
            yield from ((name, key) for key, each in wanted.items() if has.get(key) != each)
        elif wanted not in (has, None):
            yield (name,)


def _set_aside(later: Policy, policy: Policy) -> Iterator[Key]:
    yield from unmet(later, policy, Policy.RULES)
    severities = {each.reference: each.severity for each in policy.findings}
    for at, each in enumerate(later.findings):
        if severities[each.reference] != each.severity:
            yield "findings", at, "severity"


def _unknown_names(file: Document[Policy]) -> Iterator[str]:
    for index, key in enumerate(file.content.required_declarations):
        if loosely(key) not in card_keys():
            homes = [known for known in card_keys() if known.endswith(f".{loosely(key)}")]
            remedy = f"Did you mean '{min(homes)}'?" if homes else nearest(key, card_keys())
            yield file.problem(("required_declarations", index), f"a card has no key '{key}'. {remedy}")
    for index, comment in enumerate(file.content.comments):
        if comment.chapter and comment.chapter_name not in CHAPTERS:
            problem = f"the dossier has no chapter '{comment.chapter}'. {nearest(comment.chapter, CHAPTERS)}"
            yield file.problem(("comments", index, "chapter"), problem)


def _repeated_ids(file: Document[Policy]) -> Iterator[str]:
    ids = [each.id for each in file.content.findings]
    for index, each in enumerate(ids):
        if each and each in ids[:index]:
            yield file.problem(("findings", index, "id"), f"'{each}' is another entry's id. Give each its own.")
