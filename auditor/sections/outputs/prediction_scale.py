"""Whether the predictions are read on the wrong scale, or made without something that the model was trained with."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.errors import ModelError
from auditor.inputs.models.boosters import base_score
from auditor.inputs.models.model import library_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.outputs import misreadings
from auditor.sections.outputs.results import Cause, Misreading, PredictionScale
from auditor.sections.outputs.thresholds import (
    MIN_ERROR_REMOVED,
    MIN_SENTINEL_SHARE,
    UNEXPLAINED_LEVEL,
    WRONG_LEVEL,
    Z_CERTAIN,
)
from auditor.stats.cases import Cases
from auditor.study.dataset import Dataset
from auditor.study.predictor import unpredicted
from auditor.study.rows import Rows
from auditor.study.study import Study

SAMPLE_ROWS = 20_000
RESCORED_ROWS = 2000
MAX_OFFSET_CANDIDATES = 100
BOOSTERS = ("xgboost", "lightgbm", "catboost")  # their files keep no offset, and do not say that they had one
LOG_LINKS = re.compile("poisson|tweedie|gamma", re.IGNORECASE)
SENTINELS = (-999, -9999, -99999, -99, -1, 0, 999, 9999, 99999)  # common codes for a missing value
TRIED_SENTINELS = (-999, -1, 0, 9999)  # for filling: to a tree, all codes beyond the data on one side are alike


@analysis("design.prediction_scale", "The scale of the predictions")
def find_misreading(study: Study) -> Evidence[PredictionScale]:
    is_amount = study.task.output.kind == "number"
    if (study.task.needs_whole_units and not is_amount) or not (is_amount or study.model):
        raise NotApplicable("It applies to predicted amounts, and to classifiers that can be run again.")
    needs.cases(study, "actual")
    # A model fits its own training set, so a better reading there cannot be put down to drift.
    train = study.sets.get("train")
    fitted = train if train and study.model and train.has_outcomes and train.has_predictions else study.test
    found = None
    if is_amount:
        scales = (_wrong_transform(study, each) for each in dict.fromkeys([fitted, study.test]))
        found = next(filter(None, scales), None) or _missing_offset(study, fitted)
    if found is None and study.model:
        found = _missing_sentinel(study, fitted)
    if found is None and is_amount:
        cases = study.test.sample(SAMPLE_ROWS).cases
        found = (
            _with_means("unknown", study.test, cases)
            if misreadings.is_off_scale(cases.actual, cases.predicted)
            else None
        )
    return Evidence(PredictionScale(misreading=found))


def _with_means(cause: Cause, dataset: Dataset, cases: Cases, *columns: str) -> Misreading:
    means = {"mean_outcome": cases.actual.mean(), "mean_prediction": cases.predicted.mean()}
    return Misreading(cause=cause, dataset=dataset.role, columns=list(columns), **means)


def _wrong_transform(study: Study, dataset: Dataset) -> Misreading | None:
    cases, declared = dataset.sample(SAMPLE_ROWS).cases, study.card.model.output
    with np.errstate(divide="ignore"):
        raw = misreadings.TRANSFORMS[declared or "untransformed"](cases.predicted)
    if not np.isfinite(raw).all():
        return None
    cause = misreadings.transform_of(cases.actual, cases.predicted, raw, is_training=dataset.role == "train")
    return cause and _with_means(cause, dataset, cases)


def _missing_offset(study: Study, dataset: Dataset) -> Misreading | None:
    rows, model = dataset.sample(SAMPLE_ROWS), study.model
    actual, predicted = rows.cases.actual, rows.cases.predicted
    factor = misreadings.level_ratio(*(each * rows.cases.weights for each in (actual, predicted)))
    if factor < WRONG_LEVEL:
        return None
    is_booster = model is not None and library_of(model.estimator) in BOOSTERS
    has_log_link = bool(is_booster and model and LOG_LINKS.search(" ".join(model.hyperparameters.values())))
    candidates = _offset_candidates(study, rows)
    column = misreadings.find_exposure(candidates, actual, predicted, base_score(model.estimator) if model else None)
    if column is None and is_booster:
        column = misreadings.find_offset(
            {n: v for n, v in candidates.items() if n not in study.features}, actual, predicted
        )
    if column or (has_log_link and dataset.role == "train" and factor > UNEXPLAINED_LEVEL):
        return _with_means("offset", dataset, rows.cases, *filter(None, [column]))
    return None


def _offset_candidates(study: Study, rows: Rows) -> dict[str, np.ndarray]:
    """Return the complete columns of numbers that are neither outcomes, predictions nor identifiers."""
    named = study.card.columns
    taken = {named.target, named.lower, named.upper, *named.stored, *named.identifiers}
    taken |= {name for baseline in study.card.baselines for name in baseline.stored}
    numbers = rows.frame.select_dtypes("number")
    names = [name for name in numbers if name not in taken and not numbers[name].hasnans]
    names.sort(key=lambda name: name in study.features)
    return {str(name): numbers[name].to_numpy(float) for name in names[:MAX_OFFSET_CANDIDATES]}


def _missing_sentinel(study: Study, dataset: Dataset) -> Misreading | None:
    """Score the rows again with a sentinel in place of missing values, or the reverse, and return the best gain."""
    rows = dataset.sample(RESCORED_ROWS)
    before, found = _losses(study, rows.cases), []
    for cause, code, recoded in _recodings(rows.frame[study.features].select_dtypes("number")):
        try:
            cases = study.predict(rows.facts, rows.frame.assign(**recoded))
        except ModelError:  # a model that takes no blanks was not trained on any
            continue
        if unpredicted(cases).any():
            continue
        gains = before - _losses(study, cases)
        if all(misreadings.z_of_mean(gain) > Z_CERTAIN for gain in gains):
            removed = float((gains.sum(axis=1) / before.sum(axis=1)).min())
            misreading = Misreading(
                cause=cause, dataset=dataset.role, columns=list(recoded), code=code, error_removed=removed
            )
            found += [(removed, misreading)] if removed > MIN_ERROR_REMOVED else []
    return max(found, key=lambda each: each[0])[1] if found else None


def _recodings(numbers: pd.DataFrame) -> Iterator[tuple[Cause, float, dict[str, pd.Series]]]:
    """Yield each replacement to try: its cause, the sentinel and the changed columns."""
    for code in SENTINELS:
        is_code = numbers.eq(code).fillna(False)
        if len(coded := numbers.columns[is_code.mean() >= MIN_SENTINEL_SHARE]):
            yield "code_as_blank", code, {name: numbers[name].astype(float).mask(is_code[name]) for name in coded}
    if len(incomplete := numbers.columns[numbers.isna().mean() >= MIN_SENTINEL_SHARE]):
        for code in TRIED_SENTINELS:
            yield "blank_as_code", code, {name: numbers[name].astype(float).fillna(code) for name in incomplete}


def _losses(study: Study, cases: Cases) -> np.ndarray:
    """Return two losses that a mere shift cannot both lower: plain and class-balanced, or absolute and squared."""
    loss = study.task.loss(cases)
    if not study.traits.has_classes:
        return np.array([loss, loss**2])
    classes = cases.actual.astype(np.intp)
    return np.array([loss, loss / np.bincount(classes)[classes]])


@check(
    "prediction-scale",
    "Are the predictions on the outcome's scale?",
    reads=find_misreading,
    explains=[Tag.CALIBRATION, Tag.POOR_FIT],
)
def prediction_scale(found: PredictionScale, record: Record, limit: None) -> list[Finding]:
    """Looks for a reading under which the predictions would fit far better than they do, or than bias alone explains.

    It tries a model of the outcome's logarithm, a missing offset, exposure or base margin, a code such as -999 that
    stood for a blank in training, and other units. A model that is only poor or biased passes. The finding is high,
    since every other result then describes the misreading and not the model.
    """
    if (misreading := found.misreading) is None:
        return []
    title, message, advice = (_describe_sentinel if misreading.code is not None else _describe_scale)(
        misreading, record
    )
    message += " The other results describe this misreading, and not the model."
    return [Finding(severity="high", title=title, message=message, advice=advice, columns=misreading.columns)]


def _describe_scale(found: Misreading, record: Record) -> tuple[str, str, str]:
    """Return the title, message and advice for a transformation, an offset or other units."""
    level = (
        f"In the {SET_NAMES[found.dataset]} set the predictions average {wording.number(found.mean_prediction)}, and "
        f"the outcomes {wording.number(found.mean_outcome)}."
    )
    otherwise = "and audit those as `columns.prediction`, or give a function that does so as `model.path`."
    if found.cause == "offset":
        where = f", which seems to be in {wording.in_quotes(found.columns)}" if found.columns else ""
        return (
            "The predictions seem to lack an offset",
            f"{level} The model was probably trained with an offset, exposure or base margin{where}, and predicts "
            "without it.",
            f"Make the predictions with the offset, {otherwise}",
        )
    if found.cause == "unknown":
        return (
            "The predictions are on another scale than the outcome",
            f"{level} They rise and fall with the outcomes, so the model was probably trained on other units, on a "
            "transformed outcome, or with an offset.",
            f"For a logarithm, set `model.output`. Otherwise put the predictions in the outcome’s units, {otherwise}",
        )
    if found.cause == "untransformed":
        return (
            "The predictions are no logarithms, although the card says so",
            f"{level} As the model gives them, they already fit the outcomes.",
            "Leave out `model.output`.",
        )
    logarithm = {"log": "logarithm", "log1p": "logarithm of one plus", "log10": "base-10 logarithm"}[found.cause]
    of = "" if found.cause == "log1p" else " of"
    alternative = " If one was added to the outcome first, write `log1p`." * (found.cause == "log")
    return (
        f"The model seems to predict the {logarithm}{of} the outcome",
        f"{level} Taken as predictions of {found.cause}({record.card.columns.target}), they fit.",
        f"Set `model.output: {found.cause}`, and audit again.{alternative}",
    )


def _describe_sentinel(found: Misreading, record: Record) -> tuple[str, str, str]:
    """Return the title, message and advice for a sentinel."""
    code, names = f"{found.code:g}", wording.in_quotes(found.columns, 3)
    given, meant = (code, "a blank") if found.cause == "code_as_blank" else ("a blank", code)
    return (
        f"The model seems to need {meant} where it is given {given}",
        f"With {meant} in place of {given} in {names}, its error on the {SET_NAMES[found.dataset]} set falls by "
        f"{wording.percent(found.error_removed)}. It was probably trained with its own code for a missing value, "
        "which its file does not keep.",
        f"Write {meant} in those cells, or give a function that does so as `model.path`, or audit the model’s own "
        "predictions as `columns.prediction`.",
    )
