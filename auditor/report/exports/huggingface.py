"""A model card for the Hugging Face Hub: the results as metadata, and then the card in Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from math import inf
from typing import Any

import yaml

from auditor import wording
from auditor.record.record import Record
from auditor.record.rows import Finding, Measure
from auditor.report import phrases
from auditor.report.chapters.context import topic_summaries
from auditor.report.conclusion import conclusion
from auditor.report.prose import as_markdown, keys, paragraphs
from auditor.report.requirements import RequirementRow, requirements
from auditor.tasks.traits import Traits

README = "README.md"
CHECKSUM_LINE = b"<!-- Written by auditor export, which replaces this file only while it is unchanged: %s -->\n"
MOST_GROUPS = 60


class _Quoted(str):
    """Users' text. It is always quoted, since YAML versions disagree on which bare words are numbers."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Quoted, lambda dumper, name: dumper.represent_scalar("tag:yaml.org,2002:str", str(name), '"'))


def files(record: Record) -> dict[str, bytes]:
    front = yaml.dump(_metadata(record), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=inf)
    body = "\n\n".join(filter(None, _body(record)))
    return {README: _with_checksum(f"---\n{front}---\n\n{body}\n\n".encode())}


def is_unedited(content: bytes) -> bool:
    """Return whether this is an unedited export, by its checksum. Git may have changed its line endings."""
    content = content.replace(b"\r\n", b"\n")
    return content == _with_checksum(content.rpartition(b"<!--")[0])


def _with_checksum(content: bytes) -> bytes:
    return content + CHECKSUM_LINE % sha256(content).hexdigest()[:16].encode()


def _overall(record: Record) -> list[Measure]:
    rows = [row for row in record.measures if row.is_plain and not row.group and row.value is not None]
    return sorted(rows, key=lambda row: row.metric != record.study.headline)


def _pipeline_tag(traits: Traits) -> str:
    """Return the Hub's name for the task. Its ranking task is for text only, so ranking is "other"."""
    if traits.has_classes:
        return "tabular-classification"
    if traits.predicts_amounts:
        return "time-series-forecasting" if traits.has_series else "tabular-regression"
    return "other"


def _metadata(record: Record) -> dict[str, Any]:
    task, source = _pipeline_tag(record.traits), record.study.sets["test"].source
    metrics = [
        {
            "type": _Quoted(row.metric if row.at is None else f"{row.metric}_at_{row.at:g}"),
            "name": _Quoted(wording.capital(record.label(row.metric, row.at))),
            "value": row.value,
            "args": {"low": row.low, "high": row.high, "confidence": record.provenance.confidence, "n": row.n},
        }
        for row in _overall(record)
    ]
    dataset = {"type": "custom", "name": _Quoted(source), "split": "test"}
    results = [{"task": {"type": task}, "dataset": dataset, "metrics": metrics}]
    index = {"model-index": [{"name": _Quoted(record.card.title), "results": results}]} if metrics else {}
    return {"pipeline_tag": task} | index


def _body(record: Record) -> Iterator[str]:
    result, mark = conclusion(record), record.card.document.mark
    yield f"# {as_markdown(record.card.title)}"
    yield f"**{as_markdown(mark)}**" if mark else ""
    yield f"**{as_markdown(result.headline)}.** {as_markdown(result.body)}"
    yield as_markdown(
        f"Audited on {wording.day(record.provenance.created)}. Tested on {phrases.tested_on(record)}. "
        "An audit is evidence, and approves nothing."
    )
    yield from _declarations(record)
    yield from _evaluation(record)
    yield "## Limitations that the audit found"
    yield "\n".join(map(_finding, record.findings)) or "None of the checks that were made raised a finding."
    yield "## Open questions" if record.questions else ""
    yield "\n".join(f"- **{as_markdown(each.title)}** {as_markdown(each.message)}" for each in record.questions)


def _declarations(record: Record) -> Iterator[str]:
    for block in topic_summaries(record):
        yield f"## {block.title}" if block.given else ""
        for entry in block.given:
            parts = [as_markdown(part) for text in entry.texts for part in paragraphs(text)]
            yield f"**{entry.label}.**" + "".join(f"\n- {part}" if parts[1:] else f" {part}" for part in parts)
    if assumed := [" ".join(paragraphs(each.statement)) for each in record.card.assumptions]:
        yield "## Assumptions\n" + "".join(f"\n- {as_markdown(each)}" for each in assumed)
    if missing := [f"`{key}`" for block in topic_summaries(record) for key in block.missing]:
        yield f"Not declared, by card key: {', '.join(missing)}."


def _evaluation(record: Record) -> Iterator[str]:
    result, cases = f"Result ({phrases.level(record)} interval)", wording.capital(record.terms.cases)
    yield _table(
        "Requirements",
        ["Measure", "Required", result, "Status"],
        [
            (_with_worst_group(row), row.limit, wording.estimate(row.worst), row.status.replace("_", " "))
            for row in requirements(record)
        ],
    )
    yield _table(
        "Results on the test set",
        ["Measure", result, cases],
        [(_name(record, row), wording.estimate(row), f"{row.n:,}") for row in _overall(record)],
    )
    gaps = record.sections.subgroups.gaps
    metric = gaps.metric if gaps else record.study.headline or ""
    groups = [row for row in record.measures if row.group and row is record.measure(metric, group=row.group)]
    yield _table(
        f"{wording.capital(record.label(metric))} by group",
        ["Group", result, cases],
        [(wording.group(row.group), _estimate_or_reason(row), f"{row.n:,}") for row in groups[:MOST_GROUPS]],
    )
    yield f"The first {MOST_GROUPS} of {len(groups):,} groups are shown." if groups[MOST_GROUPS:] else ""


def _with_worst_group(row: RequirementRow) -> str:
    return f"{row.name}, worst: {', '.join(row.worst.group.values())}" if row.worst.group else row.name


def _name(record: Record, row: Measure) -> str:
    """Return a measure's label. Accuracy always comes with the majority rule's, for scale."""
    rule = record.measure("accuracy", subject="majority") if row.metric == "accuracy" else None
    beside = f" (majority rule: {wording.point(rule)})" if rule else ""
    return wording.capital(record.label(row.metric, row.at)) + beside


def _estimate_or_reason(row: Measure) -> str:
    return row.reason if row.value is None and row.reason else wording.estimate(row)


def _table(heading: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *lines = (f"| {' | '.join(map(as_markdown, row))} |" for row in (columns, *rows))
    return "\n".join([f"## {as_markdown(heading)}", "", head, "|---" * len(columns) + "|", *lines]) if lines else ""


def _finding(finding: Finding) -> str:
    waived = f", waived until {wording.day(finding.waiver.expires)}" if finding.waiver else ""
    words = as_markdown(keys(f"{finding.title}. {finding.message} {finding.advice}").striptags())
    return f"- **{finding.severity.capitalize()}{waived}.** {words}"
