"""Scalers, imputers and other steps whose fitted values show which rows they saw."""

from collections.abc import Iterable
from functools import reduce
from itertools import product

import numpy as np

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.design.fitted_values import Fingerprint, Tally, fingerprints, tally
from auditor.analyses.design.refitted_steps import refitted_steps
from auditor.analyses.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.errors import ModelError
from auditor.probes.encoding import BINS, Feature, features, matrix, numbers
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.design import FittedStep, Preprocessing
from auditor.stats.merging import add
from auditor.study.rows import Rows
from auditor.study.study import Study

GLANCE = 2000
ABOUT_ONE = (0.8, 1.25)  # the spread of a feature that may have been standardised
CLOSE = 1e-4  # of the distance between two sets' means
NOISE = 2e-7  # of a value's size: single precision
FEW_TIES = 3
SEVERAL = 3  # a coarse column's median can match by chance; those of so many do not

Tallies = dict[str, Tally]  # by role


@analysis("What the preprocessing was fitted on")
def preprocessing(study: Study) -> Evidence[Preprocessing]:
    needs.dataset(study, "train", *needs.features(study))
    unions = [roles for with_test in (False, True) for roles in _unions(_roles(study), with_test=with_test)]
    steps = _fitted_steps(study) + refitted_steps(study, unions)
    scaled = _centred_beforehand(study) or _ranged_beforehand(study)
    if not (steps or scaled):
        raise NotApplicable("The model has no scaler or imputer whose fitted values can be read.")
    return Evidence(Preprocessing(steps=steps, scaled_beforehand=scaled))


def _roles(study: Study) -> list[str]:
    have = [role for role, dataset in study.sets.items() if set(study.features) <= set(dataset.columns)]
    return [role for role in have if role != "monitoring"]


def _fitted_steps(study: Study) -> list[FittedStep]:
    if (model := study.model) is None or not (prints := fingerprints(model.estimator)):
        return []

    def count(rows: Rows) -> tuple[Tally, ...]:
        frame = model.conform(rows.frame)
        return tuple(each.tally(frame) for each in prints)

    # The developers may or may not have left out the rows that the audit does.
    readings = [{role: study.sets[role] for role in _roles(study)}]
    if any(dataset.excluded for dataset in readings[0].values()):
        readings.append({role: dataset.as_read for role, dataset in readings[0].items()})
    try:
        counted = [{role: dataset.fold(count) for role, dataset in reading.items()} for reading in readings]
    except (ValueError, TypeError, ModelError):
        raise NotAssessed("The model's own steps cannot read every row. Check the features in `data.train`.") from None
    return [
        _verdict(each, [{role: tallies[index] for role, tallies in reading.items()} for reading in counted])
        for index, each in enumerate(prints)
    ]


def _unions(sets: Iterable[str], *, with_test: bool) -> list[list[str]]:
    """Each union of sets that a step may have been fitted on."""
    optional = [role for role in sets if role != "test"]
    unions = (
        [role for role, used in zip(optional, uses, strict=True) if used]
        for uses in product((1, 0), repeat=len(optional))
    )
    return [[*roles, "test"] if with_test else roles for roles in unions if roles or with_test]


def _pools(tallies: Tallies, *, with_test: bool) -> list[Tally]:
    return [reduce(add, (tallies[role] for role in roles)) for roles in _unions(tallies, with_test=with_test)]


def _verdict(found: Fingerprint, readings: list[Tallies]) -> FittedStep:
    tolerance = _tolerance(readings[0])
    clean, tainted = (
        [(pool, found.fits(pool, tolerance)) for each in readings for pool in _pools(each, with_test=with_test)]
        for with_test in (False, True)
    )
    fits_clean = max((fits for _, fits in clean), key=np.sum)
    pool, fits_tainted = max(tainted, key=lambda each: each[1].sum())
    telling = fits_tainted & ~fits_clean
    rare = pool.at <= FEW_TIES if found.quantile == 0.5 else np.ones(len(telling), bool)
    if fits_tainted.all() and ((telling & rare).any() or telling.sum() >= SEVERAL):
        return FittedStep(step=found.step, saw_test=True, values=telling.sum())
    is_clean = fits_clean.all() and not fits_tainted.all()
    return FittedStep(step=found.step, saw_test=False if is_clean else None, values=(fits_clean & ~fits_tainted).sum())


def _tolerance(tallies: Tallies) -> np.ndarray:
    train, test = tallies["train"], tallies["test"]
    distance = np.nan_to_num(np.abs(train.total / train.known - test.total / test.known))
    return CLOSE * distance + NOISE * train.size / train.known.clip(1)


def _centred_beforehand(study: Study) -> list[str]:
    """Features whose mean is exactly zero only when the test rows are counted in."""
    glance = study.sets["train"].sample(GLANCE)
    chosen = [
        each
        for each in features(study)
        if each.is_number
        and ABOUT_ONE[0] < np.nanstd(values := numbers(glance, each)) < ABOUT_ONE[1]
        and (values % 1 > 0).any()
    ]
    if not chosen:
        return []
    centred = Fingerprint("", np.zeros(len(chosen)), None)
    tallies = _tallies(study, chosen, centred)
    whole, tolerance = reduce(add, tallies.values()), _tolerance(tallies)
    telling = centred.fits(whole, tolerance) & ~centred.fits(tallies["train"], tolerance)
    return [each.name for each, tells in zip(chosen, telling, strict=True) if tells] if telling.mean() > 0.5 else []


def _ranged_beforehand(study: Study) -> list[str]:
    """Features that run from exactly 0 to exactly 1 only when the test rows are counted in."""
    chosen = [
        each
        for each in features(study)
        if each.edges is not None and np.count_nonzero((each.edges > 0) & (each.edges < 1)) == BINS - 1
    ]
    if not chosen:
        return []
    in_all, in_train = np.ones((2, len(chosen)), bool)
    for end in (Fingerprint("", np.full(len(chosen), value), value) for value in (0.0, 1.0)):
        tallies = _tallies(study, chosen, end)
        in_all &= end.fits(reduce(add, tallies.values()))
        in_train &= end.fits(_pools(tallies, with_test=False)[0])
    telling = [each.name for each, reached in zip(chosen, in_train, strict=True) if not reached]
    return telling if in_all.all() and len(telling) > 1 else []


def _tallies(study: Study, chosen: list[Feature], stored: Fingerprint) -> Tallies:
    return {
        role: study.sets[role].as_read.fold(lambda rows: tally(matrix(rows, chosen), stored.values))
        for role in _roles(study)
    }


@check("preprocessing-leakage", "Was the preprocessing fitted without the test rows?", reads=preprocessing)
def preprocessing_leakage(found: Preprocessing, record: Record, limit: None) -> list[Finding]:
    """Compares the means, medians and extremes that a scikit-learn pipeline has stored with those of the sets.

    The finding is medium when they are those of a union that includes the test set, or when the features in the
    files were scaled over all sets together. Target encoders, feature selectors and the like are fitted
    again with and without the test rows, to see which gives the stored values.
    """
    steps = list(dict.fromkeys(each.step for each in found.steps if each.saw_test))
    if steps:
        title = f"The {wording.listed(steps)} {'were' if steps[1:] else 'was'} fitted on the test rows"
        seen = "The values stored in the model are those of the data with the test rows, and not without them."
    elif found.scaled_beforehand:
        title = "The features were scaled before the split"
        scaled = wording.counted(len(found.scaled_beforehand), "feature")
        seen = f"For {scaled}, the mean is 0, or the range 0 to 1, only with the test rows counted in."
    elif any(each.saw_test is False for each in found.steps):
        return []
    else:
        raise Inconclusive(
            "The fitted values do not tell the sets apart, or match none. Give the very rows that the model was fitted "
            "on as `data.train`."
        )
    return [
        Finding(
            severity="medium",
            title=title,
            message=f"{seen} That alone seldom moves a result much, but it shows that the test set was not kept apart, "
            "so other choices may have seen it too.",
            advice="Split first, and fit every step inside one pipeline on the training rows. Ask whether features or "
            "settings were also chosen before the split.",
            columns=[] if steps else found.scaled_beforehand,
        )
    ]
