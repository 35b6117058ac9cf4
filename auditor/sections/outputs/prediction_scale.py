"""Whether the predictions are read on the wrong scale, or made without something that the model was trained with.

The null hypothesis of each test is a model that is merely biased: the same predictions, times or plus a constant.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, NotApplicable, analysis, check
from auditor.card.data import SET_NAMES
from auditor.inputs.models.boosters import base_score
from auditor.inputs.models.model import library_of
from auditor.probes.perturbing import ModelFailure, PerturbedCopy, predict_copies
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.outputs import thresholds
from auditor.sections.outputs.results import Cause, Misreading, PredictionScale
from auditor.stats.cases import Cases
from auditor.stats.metrics.rates import POISSON, exposure_of, unit_deviance
from auditor.study.dataset import Dataset
from auditor.study.rows import Rows
from auditor.study.study import Study

SAMPLE_ROWS = 20_000
RESCORED_ROWS = 2000
MAX_OFFSET_CANDIDATES = 100
BOOSTERS = ("xgboost", "lightgbm", "catboost")  # their files keep no offset, and do not say that they had one
LOG_LINKS = re.compile("poisson|tweedie|gamma", re.IGNORECASE)
SENTINELS = (-999, -9999, -99999, -99, -1, 0, 999, 9999, 99999)  # common codes for a missing value
TRIED_SENTINELS = (-999, -1, 0, 9999)  # for filling: to a tree, all codes beyond the data on one side are alike
TRANSFORMS: dict[Cause, np.ufunc] = {"log": np.log, "log1p": np.log1p, "log10": np.log10, "untransformed": np.positive}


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
        found = _misapplied_exposure(fitted) or next(filter(None, scales), None) or _missing_offset(study, fitted)
    if found is None and study.model:
        found = _missing_sentinel(study, fitted)
    if found is None and is_amount:
        cases = study.test.sample(SAMPLE_ROWS).cases
        if is_off_scale(cases.actual, cases.predicted):
            found = _with_means("unknown", study.test, cases)
    return Evidence(PredictionScale(misreading=found))


def _with_means(cause: Cause, dataset: Dataset, cases: Cases, *columns: str) -> Misreading:
    means = {"mean_outcome": cases.actual.mean(), "mean_prediction": cases.predicted.mean()}
    return Misreading(cause=cause, dataset=dataset.role, columns=list(columns), **means)


def _wrong_transform(study: Study, dataset: Dataset) -> Misreading | None:
    cases, declared = dataset.sample(SAMPLE_ROWS).cases, study.card.model.output
    with np.errstate(divide="ignore"):
        raw = TRANSFORMS[declared or "untransformed"](cases.predicted)
    if not np.isfinite(raw).all():
        return None
    cause = transform_of(cases.actual, cases.predicted, raw, is_training=dataset.role == "train")
    return cause and _with_means(cause, dataset, cases)


def _misapplied_exposure(dataset: Dataset) -> Misreading | None:
    """Test whether the predictions are rates where totals are due, or totals that were multiplied once more."""
    cases, column = dataset.sample(SAMPLE_ROWS).cases, dataset.card.columns.exposure
    if column is None:
        return None
    exposure = exposure_of(cases)
    factors = {"exposure_lacking": exposure, "exposure_twice": 1 / exposure}
    cause: Any = _find_exposure(factors, cases.actual, cases.predicted, None)
    return cause and _with_means(cause, dataset, cases, column)


def _missing_offset(study: Study, dataset: Dataset) -> Misreading | None:
    rows, model = dataset.sample(SAMPLE_ROWS), study.model
    actual, predicted = rows.cases.actual, rows.cases.predicted
    factor = _level_ratio(*(each * rows.cases.weights for each in (actual, predicted)))
    if factor < thresholds.WRONG_LEVEL:
        return None
    is_booster = model is not None and library_of(model.estimator) in BOOSTERS
    has_log_link = bool(is_booster and model and LOG_LINKS.search(" ".join(model.hyperparameters.values())))
    candidates = _offset_candidates(study, rows)
    column = _find_exposure(candidates, actual, predicted, base_score(model.estimator) if model else None)
    if column is None and is_booster:
        unused = {name: values for name, values in candidates.items() if name not in study.features}
        column = _find_offset(unused, actual, predicted)
    if column or (has_log_link and dataset.role == "train" and factor > thresholds.UNEXPLAINED_LEVEL):
        return _with_means("offset", dataset, rows.cases, *filter(None, [column]))
    return None


def _offset_candidates(study: Study, rows: Rows) -> dict[str, np.ndarray]:
    """Return the complete columns of numbers that have no role, and are not zero just where the outcome is."""
    named = study.card.columns
    taken = {named.target, named.lower, named.upper, named.count, named.exposure, *named.stored, *named.identifiers}
    taken |= {name for baseline in study.card.baselines for name in baseline.stored}
    numbers = rows.frame.select_dtypes("number")
    names = [name for name in numbers if name not in taken and not numbers[name].hasnans]
    if (is_zero := rows.outcomes.actual == 0).any():  # as the number of claims is, where their cost is
        names = [name for name in names if not np.array_equal(numbers[name] == 0, is_zero)]
    names.sort(key=lambda name: name in study.features)
    return {str(name): numbers[name].to_numpy(float) for name in names[:MAX_OFFSET_CANDIDATES]}


def _missing_sentinel(study: Study, dataset: Dataset) -> Misreading | None:
    """Score the rows again with a sentinel in place of missing values, or the reverse, and return the best gain."""
    rows = dataset.sample(RESCORED_ROWS)
    before, found = _losses(study, rows.cases), []
    recodings = list(_recodings(rows.frame[study.features].select_dtypes("number")))
    copies = [PerturbedCopy({name: column.to_numpy() for name, column in each.items()}) for *_, each in recodings]
    for (cause, code, recoded), cases in zip(recodings, predict_copies(study, rows, copies), strict=True):
        if isinstance(cases, ModelFailure):  # a model that takes no blanks was not trained on any
            continue
        gains = before - _losses(study, cases)
        if all(_z_of_mean(gain) > thresholds.Z_CERTAIN for gain in gains):
            removed = float((gains.sum(axis=1) / before.sum(axis=1)).min())
            misreading = Misreading(
                cause=cause, dataset=dataset.role, columns=list(recoded), code=code, error_removed=removed
            )
            found += [(removed, misreading)] if removed > thresholds.MIN_ERROR_REMOVED else []
    return max(found, key=lambda each: each[0])[1] if found else None


def _recodings(numbers: pd.DataFrame) -> Iterator[tuple[Cause, float, dict[str, pd.Series]]]:
    """Yield each replacement to try: its cause, the sentinel and the changed columns."""
    for code in SENTINELS:
        is_code = numbers.eq(code).fillna(False)
        if len(coded := numbers.columns[is_code.mean() >= thresholds.MIN_SENTINEL_SHARE]):
            yield "code_as_blank", code, {name: numbers[name].astype(float).mask(is_code[name]) for name in coded}
    if len(incomplete := numbers.columns[numbers.isna().mean() >= thresholds.MIN_SENTINEL_SHARE]):
        for code in TRIED_SENTINELS:
            yield "blank_as_code", code, {name: numbers[name].astype(float).fillna(code) for name in incomplete}


def _losses(study: Study, cases: Cases) -> np.ndarray:
    """Return two losses that a mere shift cannot both lower: plain and class-balanced, or absolute and squared."""
    loss = study.task.loss(cases)
    if not study.traits.has_classes:
        return np.array([loss, loss**2])
    classes = cases.actual.astype(np.intp)
    return np.array([loss, loss / np.bincount(classes)[classes]])


def _z_of_mean(values: np.ndarray) -> float:
    """Return the z statistic of the mean against zero."""
    return float(values.mean() * np.sqrt(len(values)) / max(values.std(), np.finfo(float).tiny ** 0.5))


def _level_ratio(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Return the ratio of the larger to the smaller mean, or 1 if the means do not clearly differ."""
    if abs(_z_of_mean(actual - predicted)) < thresholds.Z_CERTAIN:
        return 1.0
    low, high = sorted([abs(actual.mean()), abs(predicted.mean())])
    return high / low if actual.mean() * predicted.mean() > 0 else np.inf


def transform_of(
    actual: np.ndarray, predicted: np.ndarray, raw: np.ndarray, *, is_training: bool = False
) -> Cause | None:
    """Return the transformation of the outcome that the `raw` output predicts, if `predicted` reads it wrongly.

    On the rows that it was fitted to, a model of the mean has almost exactly the level of its own outcome.
    """
    if (factor := _level_ratio(actual, predicted)) < thresholds.WRONG_LEVEL or not actual.std():
        return None
    is_far = abs((actual - predicted).mean()) > thresholds.GROSS_GAP_STDS * np.arcsinh(actual).std()
    is_gross = is_far and factor > thresholds.GROSS_LEVEL
    errors: dict[Cause, float] = {}
    for name, transform in TRANSFORMS.items():
        with np.errstate(all="ignore"):
            inside = np.isfinite(transform(actual))
            if inside.mean() < thresholds.MIN_IN_DOMAIN or np.allclose(transform(predicted), raw):
                continue
        outcome = transform(actual[inside])
        residual = outcome - raw[inside]
        if is_gross:
            # The level alone shows it, also for a weak model, or after the outcomes have drifted.
            is_level = abs(residual.mean()) < max(outcome.std(), thresholds.GROSS_RELATIVE_BIAS * abs(outcome.mean()))
            fits = is_level and residual.var() < thresholds.ERROR_RATIO * outcome.var()
        else:
            debiased = _debiased(actual[inside], predicted[inside])
            rivals = [outcome - transform(each.clip(actual[inside].min())) for each in debiased]
            fits = _beats_bias(residual, rivals, outcome.std(), is_training=is_training)
        if fits:
            errors[name] = float(np.mean(residual**2) / outcome.var())
    # Far from zero, log and log1p are the same, and the first is named.
    return min(errors, key=lambda name: round(errors[name], 3), default=None)


def _debiased(actual: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
    """Return the predictions shifted to the outcomes' level, scaled to it where they can be, and fitted by a line."""
    centred = predicted - predicted.mean()
    slope = np.mean(centred * actual) / centred.var() if centred.var() else 0.0
    scaled = [predicted * actual.mean() / predicted.mean()] if predicted.mean() > 0 else []
    return [actual.mean() + centred, *scaled, actual.mean() + slope * centred]


def _beats_bias(residual: np.ndarray, rivals: list[np.ndarray], spread: float, *, is_training: bool) -> bool:
    """Return whether residuals have the right level, and vary less than those of the `_debiased` predictions."""
    *z_bias, z_line = (_z_of_mean((each - each.mean()) ** 2 - (residual - residual.mean()) ** 2) for each in rivals)
    if is_training:
        return abs(residual.mean()) < thresholds.FITTED_LEVEL * spread and min(z_bias) > thresholds.Z_NO_WORSE
    is_small = abs(residual.mean()) < thresholds.MAX_BIAS_STDS * spread
    is_level = is_small or abs(_z_of_mean(residual)) < thresholds.Z_BETTER_THAN_BIAS
    return is_level and min(z_bias) > thresholds.Z_BETTER_THAN_BIAS and z_line > thresholds.Z_NO_WORSE


def is_off_scale(actual: np.ndarray, predicted: np.ndarray) -> bool:
    """Return whether predictions correlate with the outcomes at a size beyond any bias, as in other units."""
    if not (actual.std() and predicted.std()):
        return False
    size, spread = np.log([np.abs(predicted).mean() / np.abs(actual).mean(), predicted.std() / actual.std()])
    is_stretched = min(abs(size), abs(spread)) > np.log(thresholds.GROSS_LEVEL) and size * spread > 0
    is_far = abs((actual - predicted).mean()) > thresholds.GROSS_LEVEL * actual.std()
    is_displaced = is_far and abs(size) > np.log(thresholds.GROSS_LEVEL)
    if not (is_stretched or is_displaced):
        return False
    correlation = np.corrcoef(actual, predicted)[0, 1]
    best_linear_error = actual.var() * (1 - correlation**2)
    return bool(
        correlation * np.sqrt(len(actual)) > thresholds.Z_CERTAIN
        and np.mean((actual - predicted) ** 2) > thresholds.ERROR_RATIO * best_linear_error
    )


def _find_exposure(
    columns: Mapping[str, np.ndarray], actual: np.ndarray, predicted: np.ndarray, intercept: float | None
) -> str | None:
    """Return the column by which, or by whose exponential, predicted rates should have been multiplied.

    The product must have the right level, with or without the `intercept` that stands in for a missing offset.
    """
    if actual.min() < 0 or predicted.min() <= 0 or _level_ratio(actual, predicted) < thresholds.WRONG_LEVEL:
        return None
    before = _deviance(actual, predicted)
    gains: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for name, values in columns.items():
            for exposure in (values, np.exp(values)):
                corrected = predicted * exposure
                if not (np.isfinite(corrected.sum()) and corrected.min() > 0):
                    continue
                after = _deviance(actual, corrected)
                levels = (_level_ratio(actual, corrected / each) for each in (1, intercept) if each)
                is_level = any(level < thresholds.RIGHT_LEVEL for level in levels)
                leaves_error = after.mean() > thresholds.MIN_ERROR_LEFT * before.mean()
                if is_level and leaves_error and _z_of_mean(before - after) > thresholds.Z_CERTAIN:
                    gains[name] = max((before - after).mean(), gains.get(name, -np.inf))
    return max(gains, key=gains.__getitem__, default=None)


def _find_offset(columns: Mapping[str, np.ndarray], actual: np.ndarray, predicted: np.ndarray) -> str | None:
    """Return the column that, added to predictions with a wrong level, removes most of the error variance."""
    errors = actual - predicted
    is_small = abs(errors.mean()) < thresholds.MIN_OFFSET_STDS * errors.std()
    if is_small or _level_ratio(actual, predicted) < thresholds.WRONG_LEVEL:
        return None
    left = {name: np.var(errors - values) / errors.var() for name, values in columns.items()}
    offsets = (name for name in left if thresholds.MIN_ERROR_LEFT < left[name] < thresholds.MAX_ERROR_LEFT)
    return min(offsets, key=left.__getitem__, default=None)


def _deviance(actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return each row's Poisson deviance, once the predictions are scaled to the outcomes' total."""
    scaled = predicted * actual.sum() / predicted.sum()
    return unit_deviance(actual, scaled, POISSON)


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
    describe = _describe_scale if misreading.code is None else _describe_sentinel
    title, message, advice = describe(misreading, record)
    message += " The other results describe this misreading, and not the model."
    return [Finding(severity="high", title=title, message=message, advice=advice, columns=misreading.columns)]


def _describe_scale(found: Misreading, record: Record) -> tuple[str, str, str]:
    """Return the title, message and advice for a transformation, an offset or other units."""
    level = (
        f"In the {SET_NAMES[found.dataset]} set the predictions average {wording.number(found.mean_prediction)}, and "
        f"the outcomes {wording.number(found.mean_outcome)}."
    )
    otherwise = "and audit those as `columns.prediction`, or give a function that does so as `model.path`."
    if found.cause in ("exposure_lacking", "exposure_twice"):
        is_lacking, column = found.cause == "exposure_lacking", wording.in_quotes(found.columns)
        reading = f"Set `model.predicts: {'rate' if is_lacking else 'total'}`, and audit again."
        remedy = reading if record.study.model else f"Store each row’s total: its predicted rate times {column}, once."
        if is_lacking:
            return "The predictions seem to be rates, not totals", f"{level} Multiplied by {column}, they fit.", remedy
        return (
            "The outcomes seem to be rates, or the predictions count the exposure twice",
            f"{level} Divided by {column}, the predictions fit.",
            f"If the outcomes are rates, multiply them by {column}. Otherwise, {wording.lower_first(remedy)}",
        )
    if found.cause == "offset":
        where = f", which seems to be in {wording.in_quotes(found.columns)}" if found.columns else ""
        return (
            "The predictions seem to lack an offset",
            f"{level} The model was probably trained with an offset, exposure or base margin{where}, and predicts "
            "without it.",
            f"Name an exposure under `columns.exposure`. For another offset, make the predictions with it, {otherwise}",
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
