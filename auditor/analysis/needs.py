"""Preconditions of analyses. Each raises NotAssessed, saying how to supply what is missing."""

from auditor.analysis.registry import NotApplicable, NotAssessed
from auditor.card.data import SET_NAMES
from auditor.inputs.models import Model
from auditor.record.record import Record
from auditor.stats.metric import Metric
from auditor.study.dataset import Dataset
from auditor.study.study import Study

NO_FEATURES = "The model's inputs are not named. Give `columns.features` or `model.path`."
NO_MODEL = "Stored predictions cannot be run again. Give `model.path`."
NO_COPIES = (
    "Stored out-of-fold predictions cannot be run again. Give `model.path`, its rows as `data.train` alone, and "
    "`evaluation.refit: true`."
)
REMEDIES = {
    "actual": "The test set has no outcomes yet.",
    "probability": "The predictions are not probabilities. Give a model that returns them, or `columns.probability`.",
    "score": "There are decisions, but no scores. Give `columns.score` or `columns.probability`.",
    "predicted": "There are scores, but no decisions. Give `decision.threshold`.",
    "lower": "No prediction interval is stated. Give `columns.lower` and `columns.upper`.",
    "scale": "No series has a history that changes. Give the earlier periods as `data.train`.",
    "over": "No costs of error are declared. Give `decision.value.over` and `decision.value.under`.",
    "if_flagged": "No values are declared. Give `decision.value`.",
}


def remedy(lacking: str) -> str:
    """Return how to supply a part of the cases."""
    return REMEDIES.get(lacking, f"The cases have no {lacking}.")


def trait(audited: Study | Record, holds: bool) -> None:
    """Raise NotApplicable unless the task has a trait."""
    if not holds:
        raise NotApplicable(f"It does not apply to a {audited.card.task} task.")


def outcomes(record: Record) -> None:
    if record.study.headline is None:
        raise NotAssessed(REMEDIES["actual"])


def cases(study: Study, *parts: str) -> None:
    """Require parts of the test cases, such as "actual" or "probability"."""
    for part in parts:
        if not study.test.example.cases.has(part):
            raise NotAssessed(remedy(part))


def headline(study: Study) -> Metric:
    if study.headline is None:
        raise NotAssessed(REMEDIES["actual"])
    return study.headline


def model(study: Study) -> Model:
    if study.model is None:
        raise NotAssessed(NO_COPIES if study.folds else NO_MODEL)
    return study.model


def features(study: Study) -> list[str]:
    if not study.features:
        raise NotAssessed(NO_FEATURES)
    return study.features


def dataset(study: Study, role: str, *columns: str, outcomes: bool = False) -> Dataset:
    """Return a set, which must have these columns and, if asked, outcomes."""
    if role == "train" and study.folds:
        raise NotAssessed("A cross-validation has no training set apart from the rows that it tests.")
    if role not in study.sets:
        raise NotAssessed(f"There is no {SET_NAMES[role]} set. Give `data.{role}`.")
    found = study.sets[role]
    for name in columns:
        if name not in found.columns:
            raise NotAssessed(f"The {role} set has no column '{name}'. Add it to `data.{role}`.")
    if outcomes and not found.has_outcomes:
        raise NotAssessed(f"The {role} set has no outcomes. Add them to `data.{role}`.")
    return found


def give_training_or(study: Study, other: str) -> str:
    """Return advice to give a training set or another key. A cross-validation can take no training set."""
    return f"Give `{other}`." if study.folds else f"Give `data.train` or `{other}`."


def column(study: Study, key: str) -> str:
    """Return the column that the card names under `columns.<key>`."""
    if (name := getattr(study.card.columns, key)) is None:
        raise NotAssessed(f"No column is named as the {key}. Give `columns.{key}`.")
    return name
