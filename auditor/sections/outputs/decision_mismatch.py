"""The model's own decisions against those at the card's threshold."""

from dataclasses import replace

import numpy as np

from auditor import wording
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.outputs.results import OwnDecisions
from auditor.sections.outputs.thresholds import DECISION_MISMATCH_LIMIT
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.classifier_outputs import NATURAL_THRESHOLDS, is_tied


@analysis("design.own_decisions", "The model's own decisions")
def own_decisions(study: Study) -> Evidence[OwnDecisions]:
    predictor, threshold = study.predictor, study.task.threshold
    rows = study.test.sample(SEARCH_ROWS)
    has_decisions = predictor.output.has_own_labels if study.model else study.card.columns.prediction
    if not (study.traits.has_classes and has_decisions):
        raise NotApplicable("It applies to a classifier that gives decisions of its own beside its scores.")
    if threshold is None or predictor.keeps_own_decisions or (study.model and not predictor.output.has_own_rule):
        return Evidence(OwnDecisions(rows=len(rows)))
    own, audited = _own_decisions(study, rows), rows.cases.predicted
    # Libraries differ on which way a case on the threshold falls, and a stored probability may be rounded onto it.
    is_compared = ~np.isnan(own) & ~is_tied(rows.cases.score, threshold)
    part = OwnDecisions(
        rows=len(rows),
        own_only=(is_compared & (own == 1) & (audited == 0)).sum(),
        audited_only=(is_compared & (own == 0) & (audited == 1)).sum(),
        both=((own == 1) & (audited == 1)).sum(),
        is_default_cut=_is_default_cut(own, rows.cases.get("probability")),
    )
    return Evidence(part)


def _own_decisions(study: Study, rows: Rows) -> np.ndarray:
    own_rule = replace(study.predictor, threshold=None, keeps_own_decisions=True)
    if study.model:
        return own_rule.from_model(rows.facts, rows.frame).predicted
    return own_rule.from_columns(rows.facts, rows.table).predicted


def _is_default_cut(decisions: np.ndarray, probability: np.ndarray | None) -> bool:
    """Return whether the decisions are the probabilities cut at 0.5."""
    cut = NATURAL_THRESHOLDS["probability"]
    return probability is not None and bool(((decisions == (probability > cut)) | is_tied(probability, cut)).all())


@check(
    "decision-mismatch",
    "Are the model's own decisions the audited ones?",
    reads=own_decisions,
    limit=DECISION_MISMATCH_LIMIT,
)
def decision_mismatch(found: OwnDecisions, record: Record, limit: float) -> list[Finding]:
    """Some models carry a threshold, or have a `predict` that is not their probability cut at 0.5.

    Their own decisions are audited, unless the card gives a threshold. Then the two are compared, and so are stored
    decisions. The finding is medium when they differ on more than the limit, a share of the cases that either flags.
    It is low for a smaller difference, and for stored decisions that are only the probability cut at 0.5.
    """
    differing = found.own_only + found.audited_only
    if not differing or record.study.threshold is None:
        return []
    model = record.study.model
    carried = record.study.output.threshold if record.study.output else None
    own = "The stored decisions flag" if model is None else "By its own rule the model flags"
    if carried is not None:
        own = f"At its own threshold, {wording.number(carried)} for the positive class, the model flags"
    is_large = differing > limit * (differing + found.both)
    return [
        Finding(
            severity="medium" if is_large and (model or not found.is_default_cut) else "low",
            title=f"The model’s own decisions differ from those at {wording.exact(record.study.threshold)}",
            message=f"{own} {found.own_only + found.both:,} of {record.cases(found.rows, 'test')}, and the card’s "
            f"threshold flags {found.audited_only + found.both:,}. They differ for {differing:,}. This audit measures "
            "the card’s threshold, so its results on decisions do not hold where the model’s own are used.",
            advice="If the model’s own decisions will be used, leave out `decision.threshold`. Otherwise make sure "
            "that the system applies the card’s threshold to the model’s scores.",
            columns=[] if model else record.card.columns.stored,
        )
    ]
