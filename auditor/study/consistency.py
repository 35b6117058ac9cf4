"""Refuses a study whose card, tables and predictions do not fit together, before any analysis runs."""

import numpy as np

from auditor.errors import InputError, nearest
from auditor.inputs.values import gist, label_of
from auditor.study.levels import levels_of
from auditor.study.predictor import unpredicted
from auditor.study.preflight import Mistakes
from auditor.study.rows import Rows
from auditor.study.sampling import SEARCH_ROWS
from auditor.study.study import Study
from auditor.tasks.columns import refuse


def check_study(study: Study) -> None:
    _check_predictions(study)
    _check_times(study)
    if problems := [*_unmeasured_requirements(study), *_unknown_groups(study)]:
        raise InputError(*(study.card_file.problem(key, message) for key, message in problems))


def _check_predictions(study: Study) -> None:
    """Score the test and validation sets now, so that a model that cannot is refused."""
    if not study.test.has_predictions:
        stored = ", ".join(f"'{name}'" for name in study.card.columns.stored)
        raise InputError(f"{study.test.name}: the predictions in {stored} are all blank. Fill them in.")
    stored_rivals = {name: rival for name, rival in study.rivals.items() if rival.model is None}

    def score(rows: Rows) -> int:
        for name, rival in stored_rivals.items():
            blank = unpredicted(rival(rows.facts, rows.table)) & (not study.task.may_lack_predictions)
            problem = f"the baseline '{name}' is blank. Fill it in, since it is compared on the same cases."
            refuse(rows.table, rival.stored.stored[0], blank, problem)
        if study.model and study.predictor.has_columns_in(rows.table):
            study.predictor.from_columns(rows.facts, rows.table)
        return len(rows.cases)

    study.test.fold(score)
    if (validation := study.sets.get("validation")) and validation.has_predictions:
        validation.fold(lambda rows: len(rows.cases))


def _check_times(study: Study) -> None:
    """Dates in one set cannot be put in order with the numbers of periods in another."""
    times = {
        dataset.name: dataset.sample(SEARCH_ROWS).time for dataset in study.sets.values() if study.card.columns.time
    }
    holding = {each.dtype.kind: name for name, each in times.items() if each is not None and not np.isnan(each).all()}
    if len(holding) > 1:
        problem = f"{holding['M']} holds dates here, but {holding['f']} holds numbers. Write both as 2024-01-31."
        raise InputError(study.card_file.problem(("columns", "time"), problem))


def _unknown_groups(study: Study) -> Mistakes:
    fairness = study.card.fairness
    for column, named in fairness.reference.items():
        labels = [group[column] for group in study.grouping(column).groups]
        if gist(label_of(named)) not in {*map(gist, labels), *levels_of(study.test, column).unnamed}:
            yield ("fairness", "reference", column), f"'{named}' is no group of '{column}'. {nearest(named, labels)}"
    for column in fairness.bands:
        if study.test.example.frame[column].dtype.kind not in "iuf":
            yield ("fairness", "bands", column), f"'{column}' does not hold numbers, so it has no bands. Leave it out."


def _unmeasured_requirements(study: Study) -> Mistakes:
    for index, required in enumerate(study.card.requirements):
        if required.at is not None and study.task.metric(required.metric, required.at) is None:
            measured = [f"{m.at:g}" for m in study.task.metrics if m.name == required.metric and m.at is not None]
            remedy = f"It is measured at {', '.join(measured)}." if measured else "Leave `at` out."
            yield ("requirements", index, "at"), f"{required.metric} is not measured at {required.at:g}. {remedy}"
        if required.by and required.by not in study.test.columns:
            problem = f"there is no column '{required.by}'. {nearest(required.by, study.test.columns)}"
            yield ("requirements", index, "by"), problem
