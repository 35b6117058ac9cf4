"""Makes the guesses in their order, since each takes its columns from those that are left."""

from auditor.errors import InputError, nearest
from auditor.init.clock import propose_time
from auditor.init.draft import Draft
from auditor.init.evidence import Evidence
from auditor.init.outcome import propose_labels, propose_positive, propose_task
from auditor.init.predictions import propose_predictions
from auditor.init.stacks import refuse_stacked
from auditor.init.target import guess_target
from auditor.init.units import propose_groups, propose_identifiers
from auditor.inputs.header import folded
from auditor.inputs.models import Model

REQUIREMENTS = {
    "binary": {"metric": "roc_auc", "min": 0.7},
    "multiclass": {"metric": "recall", "min": 0.7},
    "regression": {"metric": "r2", "min": 0.5},
    "forecast": {"metric": "mase", "max": 1},
    "ranking": {"metric": "map", "min": 0.3},
}


def propose_card(evidence: Evidence, draft: Draft, stated_target: str | None) -> None:
    if evidence.model and evidence.features:
        _bind(evidence, evidence.model)
    target = _target(evidence, draft, stated_target)
    task = propose_task(evidence, draft, target, propose_time(evidence, draft))
    if task == "binary":
        propose_positive(evidence, draft, target)
    if evidence.model is None and propose_predictions(evidence, draft, task, target):
        refuse_stacked(evidence, target)
    if task in ("binary", "multiclass"):
        propose_labels(evidence, draft, target)
    if task not in ("forecast", "ranking"):
        propose_identifiers(evidence, draft)
    if not evidence.features:
        _propose_features(evidence, draft)
    propose_groups(evidence, draft)
    draft.offer("columns.known_after_prediction", ["COLUMN"], "not yet recorded when the prediction is needed")
    if task == "binary":
        draft.offer("decision.threshold", 0.5, "a case is positive at this probability or score, or more")
    if task == "binary" and "columns.sensitive" in draft.guesses:
        draft.offer("decision.favourable", "negative", "or positive: the decision that a person wants")
        draft.to_do.append(
            "Does a person want a positive decision, such as a job offer, or a negative one, such as no flag for "
            "default? Say so as `favourable` under `decision`, so that groups are compared the right way round."
        )
    draft.offer("requirements", [REQUIREMENTS[task]], "acceptance criteria; choose them before you see the results")


def _target(evidence: Evidence, draft: Draft, stated: str | None) -> str:
    if stated is None:
        target, reason = guess_target(evidence)
        draft.guess("columns.target", target, reason)
    else:
        names = [name for table in evidence.tables for name in table]
        target = stated if stated in names else next((name for name in names if folded(name) == folded(stated)), "")
        if not target:
            raise InputError(f"--target: there is no column '{stated}'. {nearest(stated, names)}")
        if not evidence.column(target).count():
            raise InputError(f"--target: the column '{target}' is empty. Give a training table that has outcomes.")
        draft.state("columns.target", target)
    evidence.take([target])
    return target


def _bind(evidence: Evidence, model: Model) -> None:
    train = evidence.train if evidence.train is not None and set(evidence.features) <= set(evidence.train) else None
    model.bind([], evidence.test if train is None else train, training=train is not None)


def _propose_features(evidence: Evidence, draft: Draft) -> None:
    model, rest = evidence.model, evidence.shared()
    if model is None:
        draft.offer("columns.features", rest or ["COLUMN"], "the model's inputs; enables the checks that need them")
    elif rest and model.width in (None, len(rest)):
        draft.guess("columns.features", rest, "the model does not name its inputs; keep them in its order")
    else:
        draft.offer("columns.features", rest, "the model's inputs, in its order")
        draft.to_do.append(
            f"The model does not name its {model.width} inputs, and {len(rest)} columns are left for them. "
            "List them, in the model's order, as `features` under `columns`."
        )
