"""Features that are not yet known when the prediction is needed."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.reference_models import headline_without
from auditor.analysis.registry import Evidence, NotAssessed, analysis, check
from auditor.analysis.views import is_dated
from auditor.inputs.values import as_times
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.leakage.results import LateFeatures, LeakageTag
from auditor.sections.leakage.target_leakage import target_leakage
from auditor.sections.leakage.thresholds import LATE_DATE_SHARE
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.study import Study


def late_features(study: Study) -> list[str]:
    return [name for name in study.features if name in study.card.columns.known_after_prediction]


@analysis("design.late", "Features known only afterwards")
def find_late_features(study: Study) -> Evidence[LateFeatures]:
    needs.features(study)
    names = late_features(study)
    part = LateFeatures(
        declared="known_after_prediction" in study.card.columns.model_fields_set,
        late=names,
        later_dates={name: share for name, share in _later_dates(study).items() if name not in names},
        reference_with=headline_without(study, ()) if names else None,
        reference_without=headline_without(study, names) if names else None,
    )
    return Evidence(part)


def _later_dates(study: Study) -> dict[str, float | None]:
    """Return the features whose dates mostly follow the row's time by a day or more, with that share."""
    rows, shares = study.test.sample(SEARCH_ROWS), {}
    for name in (name for name in study.features if is_dated(rows) and rows.frame[name].dtype.kind == "M"):
        dates = as_times(rows.table, name)
        shares[name] = (dates - rows.time >= np.timedelta64(1, "D")).sum() / max(dates.count(), 1)
    return {name: share for name, share in shares.items() if share > LATE_DATE_SHARE}


@check(
    "late-feature",
    "Is every feature known when the prediction is made?",
    reads=find_late_features,
    related=[target_leakage],
    tags=[Tag.LEAK, LeakageTag.ILLEGITIMATE_FEATURES, LeakageTag.DECLARED],
    enforces="columns.known_after_prediction",
    fault="a feature that is known too late",
)
def late_feature(found: LateFeatures, record: Record, limit: None) -> list[Finding]:
    """A feature that is listed under `columns.known_after_prediction` is a high finding: data alone cannot show this.

    A feature whose dates mostly follow the row's own time is a low one, since it may be a date that was planned.
    An empty list declares that every feature is known in time.
    """
    findings = [_declared_finding(found, record)] if found.late else []
    if found.later_dates:
        names = wording.in_quotes(found.later_dates)
        findings.append(
            Finding(
                severity="low",
                title=f"The dates in {names} follow the prediction",
                message=f"For most {record.terms.cases} they are later than “{record.card.columns.time}”. Unless they "
                "were planned beforehand, the model sees the future.",
                advice="If they are recorded afterwards, list them under `columns.known_after_prediction`.",
                columns=list(found.later_dates),
            )
        )
    if not (findings or found.declared):
        raise NotAssessed(
            "It is not said when features are known. Give `columns.known_after_prediction`, even if empty."
        )
    return findings


def _declared_finding(found: LateFeatures, record: Record) -> Finding:
    names, several = wording.in_quotes(found.late, 4), len(found.late) > 1
    them, effect = "them" if several else "it", ""
    if found.reference_with and found.reference_without:
        label, before = record.label(record.study.headline or ""), wording.point(found.reference_with)
        after = wording.estimate(found.reference_without)
        effect = f" A quick boosted model's {label} is {before} with {them}, and {after} without."
    return Finding(
        severity="high",
        title=f"The model uses {names}, which {'are' if several else 'is'} known only afterwards",
        message=f"The card lists {them} as recorded after the prediction is needed. The test rows had {them}, but "
        f"{record.terms.cases} in use will not, so the test result will not be reached.{effect}",
        advice=f"Ask for a model fitted without {them}, and audit that.",
        columns=found.late,
    )
