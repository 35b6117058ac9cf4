"""Small records, written by hand, for the tests of the documents."""

from auditor.record.record import SECTIONS, Record
from auditor.sections.catalogue import CHECKS

METRICS = {
    "roc_auc": {"name": "roc_auc", "label": "ROC AUC", "meaning": "How well it ranks.", "better": "higher"},
    "recall": {"name": "recall", "label": "recall", "meaning": "The share found.", "better": "higher"},
    "accuracy": {"name": "accuracy", "label": "accuracy", "meaning": "The share right.", "better": "higher"},
}


def measure(metric, value, **keys):
    return {"metric": metric, "value": value, "low": value - 0.02, "high": value + 0.02, "n": 8000} | keys


def check(code, section="design", status="flagged", **keys):
    declared = next((rule.declarations for rule in CHECKS if rule.code == code), {})
    return {"code": code, "section": section, "question": f"Is it free of {code}?", "status": status} | declared | keys


def finding(code, severity="high", **keys):
    words = {"title": f"Title of {code}", "message": "What was seen.", "advice": "What to do about it."}
    return {"code": code, "severity": severity} | words | keys


def requirement(index, status, value=0.61, **keys):
    return measure("recall", value) | {"index": index, "min": 0.6, "status": status} | keys


def record(card=None, study=None, run=SECTIONS, **parts):
    test = {"source": "test.csv", "rows": 8000, "has_outcomes": True, "events": 1020}
    return Record.model_validate(
        {
            "provenance": {
                "created": "2026-07-01",
                "version": "1",
                "libraries": {"numpy": "2"},
                "digests": {"card": "ab" * 32},
                "seed": 0,
                "confidence": 0.95,
                "pairing": "",
                "sections": list(run),
            },
            "card": {"model": {"name": "Readmission risk"}, "task": "binary", "columns": {"target": "back"}}
            | (card or {}),
            "study": {
                "task": "binary",
                "classes": ["no", "yes"],
                "outputs": ["probability"],
                "threshold": 0.2,
                "sets": {"test": test | {"period": ("2026-01-01", "2026-06-30")}},
                "unit": "patients",
                "headline": "roc_auc",
                "key_metrics": ["recall"],
                "terms": {"cases": "admissions", "entities": "patients", "events": "readmissions"},
            }
            | (study or {}),
            "metrics": METRICS,
            "measures": [measure("roc_auc", 0.76), measure("roc_auc", 0.69, subject="rule"), measure("recall", 0.61)],
            "comparisons": [
                {"against": "rule", "metric": "roc_auc", "test": "delong"}
                | {"difference": 0.07, "low": 0.05, "high": 0.09, "p_value": 0.0001}
            ],
        }
        | parts
    )
