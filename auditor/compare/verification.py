"""Compares a stored record with a fresh audit of the inputs that it claims to describe."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isclose
from typing import Any

import numpy as np

from auditor.compare.tree import differences
from auditor.record.changes import KeyChange
from auditor.record.record import Record
from auditor.record.replicates import unpack
from auditor.record.rows import Finding, Question
from auditor.wording import counted, day, group, listed

RELATIVE_TOLERANCE = 2e-5  # relative; curves keep six digits, and processors round the last one differently
ABSOLUTE_TOLERANCE = 1e-7  # absolute; the interval of a zero change is the square root of rounding error
REPLICATE_STEPS = 2  # replicates are stored in whole steps, and both they and the step are rounded
# Left out of the comparison of results: these are compared separately, or depend on the machine.
EXCLUDED: dict[str, Any] = {
    "provenance": {"created", "version", "libraries", "digests"},
    "card": True,
    "measures": {"__all__": {"replicates"}},
    "study": {"sets": {"__all__": {"source", "partitions"}}},
    # Two groups are equally easy to tell from each other, so rounding chooses the one that is named.
    "sections": {"subgroups": {"proxies": {"recoveries": {"__all__": {"group"}}}}},
}
# Text fields that another release may word differently.
WORDING_FIELDS = {
    *("title", "text", "headline", "sentences", "message", "advice", "question", "reason", "description"),
    *("label", "x_label", "y_label", "meaning", "unit", "notes", "column_notes", "algorithm"),
}


@dataclass(frozen=True)
class Verification:
    """The differences that `auditor verify` found, and what it could not compare."""

    inputs: list[str]  # the names of the inputs whose digests differ
    card: list[KeyChange]
    results: list[KeyChange]
    software: list[KeyChange]  # may explain a difference, but does not count as one
    measures: int  # how many were compared
    not_compared: list[str]
    documents: list[str] = field(default_factory=list)  # how the files differ from the record
    checked: list[str] = field(default_factory=list)  # the names of the documents that were read

    @property
    def holds(self) -> bool:
        return not (self.inputs or self.card or self.results or self.documents)


def verification(stored: Record, fresh: Record) -> Verification:
    """Return the differences between two records. `fresh` must be dated as `stored` is, since waivers expire."""
    was, now = stored.provenance, fresh.provenance
    not_compared = [f"The date, {day(was.created)}. It is taken from the record."]
    if stored.sections_left_out:
        not_compared.append(f"The sections that the audit did not run: {listed(stored.sections_left_out)}.")
    if stored.changes and not fresh.changes:
        not_compared.append("What changed since an earlier audit. Give that audit with --against.")
        stored = stored.replace(changes=None)
    if was.version == now.version:
        results = _changes(stored, fresh, EXCLUDED)
    else:
        results, skipped = _across_releases(stored, fresh)
        not_compared += skipped
    return Verification(
        inputs=[name for name in was.digests | now.digests if was.digests.get(name) != now.digests.get(name)],
        card=list(differences(stored.card.model_dump(mode="json"), fresh.card.model_dump(mode="json"))),
        results=[*results, *_replicates(stored, fresh)],
        software=list(differences(*({"auditor": each.version} | each.libraries for each in (was, now)))),
        measures=len(stored.measures),
        not_compared=not_compared,
    )


def _across_releases(stored: Record, fresh: Record) -> tuple[list[KeyChange], list[str]]:
    """Return the differences between records of different releases, and what was not compared.

    Wording may differ and results may be added. The verdicts must still match, or an edited version number would excuse
    anything.
    """
    excluded = EXCLUDED | {"findings": True, "questions": True, "conclusion": True}
    evidence = _changes(stored, fresh, excluded)
    # A field that the stored record lacks shows as its default above, and as absent here.
    absent = {each.key for each in _changes(stored, fresh, excluded, with_defaults=False) if _is_new(each)}
    added = {key for key in absent & {each.key for each in evidence} if not key.startswith(("requirements", "policy"))}
    contradictions = [each for each in evidence if each.key not in added and not _is_wording(each)]
    skipped = [f"The wording, which is that of auditor {stored.provenance.version}."]
    if added:
        skipped.append(f"{counted(len(added), 'result')} that the audit lacks: {listed(sorted(added), most=3)}.")
    return [*differences(_verdicts(stored), _verdicts(fresh)), *contradictions], skipped


def _is_new(change: KeyChange) -> bool:
    return change.old in (None, [], {})


def _is_wording(change: KeyChange) -> bool:
    return change.key.rpartition(".")[2] in WORDING_FIELDS and not change.key.startswith("policy")


def _verdicts(record: Record) -> dict[str, Any]:
    """Return the conclusion's status, and each finding and question by its code and subject."""
    verdicts = defaultdict(list)
    for finding in record.findings:
        waiver = f", waived: {finding.waiver.model_dump_json(exclude_defaults=True)}" if finding.waiver else ""
        where = f" in {finding.dataset}" * (finding.dataset != "test")
        verdicts[f"findings[{_subject(finding)}{where}]"].append(finding.severity + waiver)
    for question in record.questions:
        verdicts[f"questions[{_subject(question)}]"].append("asked")
    status = {"conclusion.status": record.conclusion and record.conclusion.status}
    return status | {key: "; ".join(sorted(values)) for key, values in verdicts.items()}


def _subject(row: Finding | Question) -> str:
    return ", ".join(filter(None, [row.code, *sorted(row.columns), group(row.group) if row.group else "", row.about]))


def _replicates(stored: Record, fresh: Record) -> Iterator[KeyChange]:
    """Yield the measures whose stored replicates differ. A diff's paired intervals depend on them."""
    if stored.provenance.pairing != fresh.provenance.pairing:  # which is a difference itself
        return
    tolerance = ABSOLUTE_TOLERANCE * _tolerance_scale(fresh)
    for old in stored.measures:
        if (new := fresh.measures_by_key.get(old.key)) is None or old.replicates in (None, new.replicates):
            continue
        values, step = (unpack(new.replicates), new.replicates.step) if new.replicates else (0, 0)
        if old.replicates and not np.allclose(unpack(old.replicates), values, 0, REPLICATE_STEPS * step + tolerance):
            name = ", ".join(
                filter(None, [old.metric, old.dataset, old.subject, group(old.group) if old.group else ""])
            )
            yield KeyChange(key=f"measures[{name}].replicates", old="some values", new="others")


def _changes(stored: Record, fresh: Record, excluded: dict[str, Any], with_defaults: bool = True) -> list[KeyChange]:
    """Return the differences that are more than rounding, outside the parts in `apart`."""
    old = stored.model_dump(mode="json", exclude=excluded, exclude_unset=not with_defaults)
    new = fresh.model_dump(mode="json", exclude=excluded)
    tolerance = ABSOLUTE_TOLERANCE * _tolerance_scale(fresh)
    return [each for each in differences(old, new) if not _close(each.old, each.new, tolerance)]


def _tolerance_scale(record: Record) -> float:
    """Return a factor below 1 for outcomes in small units, so that their errors do not all count as zero."""
    headline = record.measure(record.study.headline)
    return min(abs(headline.value), 1) if headline and headline.value else 1


def _close(old: Any, new: Any, tolerance: float) -> bool:
    if isinstance(old, float) and isinstance(new, float):
        return isclose(old, new, rel_tol=RELATIVE_TOLERANCE, abs_tol=tolerance)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(_close(*pair, tolerance) for pair in zip(old, new, strict=True))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_close(old[key], new[key], tolerance) for key in old)
    return old == new
