"""A CycloneDX 1.7 bill of materials, whose one component is the model with its card."""

import json
from collections.abc import Iterable
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from auditor.record.base import Group
from auditor.record.record import Record
from auditor.record.rows import MODEL, Finding, Measure
from auditor.report.conclusion import conclusion
from auditor.report.prose import plain
from auditor.report.requirements import requirements


def files(record: Record) -> dict[str, bytes]:
    provenance = record.provenance
    bom = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.7",
        "serialNumber": uuid5(NAMESPACE_OID, record.model_dump_json()).urn,
        "version": 1,
        "metadata": {
            "timestamp": f"{provenance.created.isoformat()}T00:00:00Z",
            "tools": {"components": [{"type": "application", "name": "auditor", "version": provenance.version}]},
        },
        "components": [_component(record)],
    }
    return {"model.cdx.json": json.dumps(_without_empty(bom), indent=2, ensure_ascii=False).encode() + b"\n"}


def _component(record: Record) -> dict[str, Any]:
    card, result = record.card, conclusion(record)
    measured = [row for row in record.measures if row.subject == MODEL and row.value is not None]
    return {
        "type": "machine-learning-model",
        "bom-ref": "model",
        "name": card.model.name,
        "version": card.model.version,
        "description": plain(card.purpose or ""),
        "authors": [{"name": card.owners.developer}],
        "modelCard": {
            "modelParameters": _parameters(record),
            "quantitativeAnalysis": {"performanceMetrics": [_metric(row) for row in measured]},
            "considerations": _considerations(record),
        },
        "properties": _properties(
            [
                ("conclusion", result.text),
                ("confidentiality", card.document.mark),
                ("confidence", record.provenance.confidence),
                ("threshold", record.study.threshold),
                ("risk-tier", card.risk_tier),
                *((f"digest:{name}", digest) for name, digest in record.provenance.digests.items()),
                *(("requirement", f"{row.name}, {row.limit}: {row.status}") for row in requirements(record)),
            ]
        ),
    }


def _parameters(record: Record) -> dict[str, Any]:
    study = record.study
    return {
        "task": study.task,
        "modelArchitecture": study.model.algorithm if study.model else None,
        "datasets": [
            {
                "type": "dataset",
                "name": facts.source,
                "contents": {"properties": _properties([("role", role), ("rows", facts.rows)])},
            }
            for role, facts in study.sets.items()
        ],
        "inputs": [{"format": "table"}],
        "outputs": [{"format": output} for output in study.outputs],
    }


def _metric(row: Measure) -> dict[str, Any]:
    scenario = [f"scenario={row.scenario}"] if row.scenario else []
    return {
        "type": row.metric if row.at is None else f"{row.metric}@{row.at:g}",
        "value": str(row.value),
        "slice": "; ".join([row.dataset, *_group_terms(row.group), *scenario]),
        "confidenceInterval": {"lowerBound": _text(row.low), "upperBound": _text(row.high)},
    }


def _group_terms(group: Group) -> list[str]:
    return [f"{column}={value}" for column, value in group.items()]


def _considerations(record: Record) -> dict[str, Any]:
    card = record.card
    return {
        "users": [plain(card.users or "")],
        "useCases": [plain(use) for use in card.intended_uses],
        "technicalLimitations": [
            *(plain(limitation) for limitation in card.limitations),
            *(f"Excluded use: {plain(use)}" for use in card.excluded_uses),
            *map(_finding, record.findings),
        ],
        "performanceTradeoffs": [plain(card.context.error_costs or "")],
        "ethicalConsiderations": [{"name": plain(card.ethics or "")}],
        "fairnessAssessments": [
            {
                "groupAtRisk": "; ".join(_group_terms(finding.group)),
                "harms": _finding(finding),
                "mitigationStrategy": finding.advice,
            }
            for finding in record.findings_in("subgroups")
            if finding.group
        ],
    }


def _finding(finding: Finding) -> str:
    waived = f", waived until {finding.waiver.expires}" if finding.waiver else ""
    return f"{finding.title} ({finding.code}, {finding.severity}{waived}). {finding.message}"


def _properties(pairs: Iterable[tuple[str, object]]) -> list[dict[str, str]]:
    return [{"name": f"auditor:{name}", "value": str(value)} for name, value in pairs if value is not None]


def _text(number: float | None) -> str | None:
    return None if number is None else str(number)


def _without_empty(value: Any) -> Any:
    """Remove empty values at any depth, since the schema allows no nulls."""
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _without_empty(each))}
    return [kept for each in value if (kept := _without_empty(each))] if isinstance(value, list) else value
