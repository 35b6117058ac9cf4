"""Reads the equation of a linear model, a GLM, a Cox model or a scorecard, and proves it against the model."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import floor, log10
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri, stdtrit

from auditor.inputs.models.statsmodels_results import CONSTANTS
from auditor.inputs.values import label_of
from auditor.record.base import Interval
from auditor.sections.explanations.pieces import TOLERANCE, ModelProbe, NotTransparent, Piece, Response
from auditor.sections.explanations.results import Coefficient, Equation, LinkName

Curve = Callable[[np.ndarray], np.ndarray]
LINKS: dict[LinkName, tuple[Curve, Curve]] = {  # each with its inverse
    "identity": (np.positive, np.positive),
    "logit": (logit, expit),
    "log": (np.log, np.exp),
    "probit": (ndtri, ndtr),
    "cloglog": (lambda risk: np.log(-np.log1p(-risk)), lambda sums: -np.expm1(-np.exp(sums))),
}
SHAPES: dict[str, Curve] = {"": np.positive, "ln(value)": np.log, "ln(1 + value)": np.log1p}
LOG_LINKED = ("PoissonRegressor", "GammaRegressor", "TweedieRegressor")
WEIGHT_OF_EVIDENCE = re.compile(r"(?<![a-z])woe(?![a-z])", re.IGNORECASE)  # in the name of a column
FORMULA_LEVEL = re.compile(
    r"""(?:C\()?(?:Q\(['"])?(?P<name>[^:()\[\]]+?)(?:['"]\))?(?:,[^:]*)?\)?\[(?:T\.)?(?P<level>[^\]]*)\]"""
)
MAX_CLASSES = 6
NEGLIGIBLE = 1e-10


class FeaturePart(NamedTuple):
    """One feature's share of the linear predictor."""

    coefficients: list[Coefficient]
    of_rows: np.ndarray  # rebuilt from those coefficients, and any that are withheld
    withheld: int = 0
    is_binned: bool = False


@np.errstate(all="ignore")
def equations(probe: ModelProbe, learner: Any) -> list[Equation]:
    """Return the model's equation or, with several classes, one for each against the first."""
    study = probe.study
    if study.traits.has_output_per_class:
        return _multinomial(probe)
    if not all(map(WEIGHT_OF_EVIDENCE.search, study.features)):
        with suppress(NotTransparent):
            return [_from_design(probe, learner)]
    links: list[LinkName] = ["log", "identity"] if type(learner).__name__ in LOG_LINKED else ["identity", "log"]
    if study.test.example.cases.has("probability"):
        links = ["cloglog" if study.model and study.model.predicts_time else "logit"]
    for link in links:
        with suppress(NotTransparent):
            return [_from_probing(probe, link, lambda outputs: outputs[:, 0])]
    raise NotTransparent


def _multinomial(probe: ModelProbe) -> list[Equation]:
    first, *others = classes = probe.study.task.classes
    if len(classes) > MAX_CLASSES:
        raise NotTransparent

    def against_first(place: int) -> Curve:
        return lambda outputs: outputs[:, place] / (outputs[:, place] + outputs[:, 0])

    return [
        _from_probing(probe, "logit", against_first(place)).model_copy(update={"classes": (label, first)})
        for place, label in enumerate(others, 1)
    ]


def _from_probing(probe: ModelProbe, link: LinkName, output: Curve) -> Equation:
    """Read each feature's effect by varying it alone, and require that the effects add up to every row's output."""
    forward, inverse = LINKS[link]

    def respond(frame: pd.DataFrame) -> np.ndarray:
        return forward(output(probe.predict(frame)))

    parts = [_feature_part(probe, name, respond) for name in probe.study.features]
    sums = np.sum([part.of_rows for part in parts], axis=0)
    intercept = respond(probe.typical)[0] - sums[probe.typical.index[0]]
    probe.require_same(inverse(intercept + sums), output(probe.outputs))
    found = [each for part in parts for each in part.coefficients]
    has_slopes = any(each.step is not None for each in found)
    return Equation(
        link=link,
        intercept=intercept,
        coefficients=found,
        withheld=sum(part.withheld for part in parts),
        is_scorecard=link == "logit" and not has_slopes and any(part.is_binned for part in parts),
    )


def _feature_part(probe: ModelProbe, name: str, respond: Response) -> FeaturePart:
    is_encoded = bool(WEIGHT_OF_EVIDENCE.search(name)) and probe.frame[name].nunique() <= 20
    if is_encoded or not probe.is_number(name):
        return _stepped(probe, name, probe.levels(name), respond)._replace(is_binned=is_encoded)
    grid = probe.grid(name)
    heights = respond(probe.along(name, grid))
    usable = np.isfinite(heights) & (np.abs(heights - np.median(heights)) <= max(15, 3 * np.std(heights)))
    if usable.sum() < 3:
        raise NotTransparent
    grid, heights = grid[usable], heights[usable]  # a probability next to 0 or 1 has lost its digits
    for shape, curve in SHAPES.items() if np.ptp(heights) > NEGLIGIBLE else ():
        x = curve(grid)
        low, high = len(x) // 4, 3 * len(x) // 4
        slope = (heights[high] - heights[low]) / (x[high] - x[low])
        at_zero = heights[low] - slope * x[low]
        if (np.abs(at_zero + slope * x - heights) <= 10 * TOLERANCE * np.ptp(heights)).all():
            values = curve(probe.numbers(name))
            step = _step(values)
            found = [Coefficient(name=name, compared=shape, step=step, estimate=Interval(value=slope))]
            for blank in probe.blanks(name):
                effect = probe.responses(name, [blank], respond)[0] - at_zero
                values = np.where(blank.holds, effect / slope, values)
                found.append(Coefficient(name=name, compared=shape, blank_as=effect / slope))
            return FeaturePart(found, slope * values)
    return _stepped(probe, name, probe.bins(name, respond), respond)


def _stepped(probe: ModelProbe, name: str, pieces: list[Piece], respond: Response) -> FeaturePart:
    """Return each piece's effect against a reference: the commonest, or the first of two."""
    heights, shown = probe.responses(name, pieces, respond), [each for each in pieces if each.is_showable]
    if np.ptp(heights) <= NEGLIGIBLE:
        return FeaturePart([Coefficient(name=name, compared="no effect")], np.zeros(len(probe.frame)))
    if sum(each.holds.mean() for each in shown) < 0.5:  # free text or dates, of which a table would say nothing
        raise NotTransparent
    reference = shown[0] if len(pieces) == 2 else max(shown, key=lambda each: each.holds.sum())
    effects = heights - next(height for each, height in zip(pieces, heights, strict=True) if each is reference)
    found = [
        Coefficient(name=name, compared=each.label, estimate=Interval(value=effect), is_reference=each is reference)
        for each, effect in zip(pieces, effects.round(12), strict=True)
        if each.is_showable
    ]
    of_rows = effects @ np.array([each.holds for each in pieces])
    return FeaturePart(found, of_rows, len(pieces) - len(shown), any(each.ends for each in pieces))


def _step(values: np.ndarray) -> float:
    """Return a power of ten near the spread of the values, so that a ratio per step is not 1.000."""
    known = values[np.isfinite(values)]
    step = 10.0 ** floor(log10(2 * known.std() or 1))
    return max(step, 1.0) if (known == known.round()).all() else step


def _design(probe: ModelProbe, learner: Any) -> tuple[np.ndarray, pd.Series, np.ndarray]:
    """Return the design matrix, the coefficients and their standard errors, from a library that estimates those."""
    assert probe.study.model is not None
    frame = probe.study.model.conform(probe.frame)
    if type(learner).__name__ == "CoxPHFitter" and learner.params_.index.nlevels == 1:
        design = learner.regressors.transform_df(frame)["beta_"][learner.params_.index]
        return design.to_numpy(float), learner.params_, learner.standard_errors_.to_numpy()
    if not hasattr(learner, "normalized_cov_params") or learner.normalized_cov_params is None:
        raise NotTransparent
    names = learner.model.data.xnames
    if getattr(learner.model, "formula", None):
        design = np.asarray(learner._transform_predict_exog(frame)[0], float)
    else:
        design = frame.to_numpy(float)
        for place in (place for place, name in enumerate(names) if name in CONSTANTS):
            design = np.insert(design, place, 1, axis=1)
        features = iter(frame)
        names = [name if name in CONSTANTS else next(features, "") for name in names]
    width = design.shape[1]  # further parameters, such as a dispersion, are not of the mean
    return design, pd.Series(np.asarray(learner.params)[:width], names[:width]), np.asarray(learner.bse)[:width]


def _from_design(probe: ModelProbe, learner: Any) -> Equation:
    """Return the library's own terms, under the link and for the class with which they give the model's outputs."""
    design, params, errors = _design(probe, learner)
    outputs, sums = probe.outputs[:, 0], design @ params.to_numpy()
    candidates: list[tuple[LinkName, int]] = [*((link, 1) for link in LINKS), ("logit", -1), ("probit", -1)]
    if is_cox := hasattr(learner, "baseline_hazard_"):  # its baseline hazard stands for an intercept, in each stratum
        strata = [probe.frame[name] for name in np.atleast_1d(learner.strata or [])] or np.zeros(len(sums))
        baseline = pd.Series(LINKS["cloglog"][0](outputs) - sums).groupby(strata, observed=True).transform("median")
        sums, candidates = sums + baseline.to_numpy(), [("cloglog", 1)]
    for link, sign in candidates:
        with suppress(NotTransparent):
            probe.require_same(LINKS[link][1](sign * sums), outputs)
            confidence = probe.study.card.evaluation.confidence
            if getattr(learner, "use_t", False):
                reach = errors * stdtrit(getattr(learner, "df_resid_inference", learner.df_resid), (1 + confidence) / 2)
            else:
                reach = errors * ndtri((1 + confidence) / 2)
            found = list(_terms(probe, design, sign * params, errors, reach))
            constant = params.index.isin(CONSTANTS)
            return Equation(
                link=link,
                intercept=None if is_cox else sign * params[constant].sum(),
                coefficients=found,
                withheld=int((~constant).sum()) - sum(not each.is_reference for each in found),
            )
    raise NotTransparent


def _terms(
    probe: ModelProbe, design: np.ndarray, params: pd.Series, errors: np.ndarray, reach: np.ndarray
) -> Iterator[Coefficient]:
    """Yield the terms that enough people share, and the reference level of each category."""
    features, seen = probe.study.features, set()
    for (term, value), column, error, half in zip(params.items(), design.T, errors, reach, strict=True):
        name, compared, step = str(term), "", _step(column)
        if name in CONSTANTS or not probe.is_shared(column != 0):
            continue
        if name not in features and not all(
            _may_name(probe, name, each) for each in re.findall(r"\[(?:T\.)?([^\]]*)\]", name)
        ):
            continue
        if (match := FORMULA_LEVEL.fullmatch(name)) and match["name"] in features and set(column) <= {0, 1}:
            name, compared = match["name"], f"“{label_of(match['level'])}”"
            own = [bool((each := FORMULA_LEVEL.fullmatch(str(key))) and each["name"] == name) for key in params.index]
            rest = [each for each in probe.levels(name) if not design[each.holds][:, own].any()]
            if name not in seen and len(rest) == 1 and rest[0].is_showable:
                yield Coefficient(name=name, compared=rest[0].label, estimate=Interval(value=0), is_reference=True)
            seen.add(name)
        elif name not in features and any(parts := [FORMULA_LEVEL.fullmatch(each) for each in name.split(":")]):
            name = " × ".join(
                f"{part['name']} “{part['level']}”" if part and part["name"] in features else raw
                for part, raw in zip(parts, name.split(":"), strict=True)
            )
            compared = "where all hold" if set(column) <= {0, 1} else ""
        yield Coefficient(
            name=name,
            compared=compared,
            step=None if compared else step,
            estimate=Interval(value=value, low=value - half, high=value + half),
            standard_error=error,
        )


def _may_name(probe: ModelProbe, term: str, label: str) -> bool:
    """Return whether a label in a formula's term is one that enough people share. A spline's parts are numbered."""
    read = [name for name in probe.study.features if name in term]
    return all(map(probe.is_number, read)) or any(label_of(label) in probe.showable(name) for name in read)
