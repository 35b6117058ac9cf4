"""Features that were scaled over all sets together, before they were written to the files."""

import numpy as np

from auditor.probes.encoding import BINS, Feature, features, numbers
from auditor.sections.leakage.preprocessing.fingerprints import (
    MEAN,
    Fingerprint,
    Tallies,
    development_sets,
    pools,
    tolerance_of,
)
from auditor.study.study import Study

GLANCE = 2000  # rows
ABOUT_ONE = (0.8, 1.25)  # the spread of a feature that may have been standardised


def scaled_beforehand(study: Study) -> list[str]:
    return _centred(study) or _ranged(study)


def _centred(study: Study) -> list[str]:
    """Features whose mean is exactly zero only when the test rows are counted in."""
    glance = study.sets["train"].sample(GLANCE)
    chosen = [each for each in features(study) if each.is_number and _looks_standardised(numbers(glance, each))]
    if not chosen:
        return []
    zero = Fingerprint(np.zeros(len(chosen)), MEAN)
    tallies = _tallies(study, chosen, zero)
    whole, tolerance = pools(tallies, with_test=True)[0], tolerance_of(tallies)
    telling = zero.fits(whole, tolerance) & ~zero.fits(tallies["train"], tolerance)
    names = [each.name for each, tells in zip(chosen, telling, strict=True) if tells]
    return names if len(names) > len(chosen) / 2 else []


def _looks_standardised(values: np.ndarray) -> bool:
    return bool(ABOUT_ONE[0] < np.nanstd(values) < ABOUT_ONE[1] and (values % 1 > 0).any())


def _ranged(study: Study) -> list[str]:
    """Features that run from exactly 0 to exactly 1 only when the test rows are counted in."""
    chosen = [
        each
        for each in features(study)
        if each.edges is not None and np.count_nonzero((each.edges > 0) & (each.edges < 1)) == BINS - 1
    ]
    if not chosen:
        return []
    in_all, in_train = np.ones((2, len(chosen)), bool)
    for end in (Fingerprint(np.full(len(chosen), value), quantile=value) for value in (0.0, 1.0)):
        tallies = _tallies(study, chosen, end)
        in_all &= end.fits(pools(tallies, with_test=True)[0])
        in_train &= end.fits(pools(tallies, with_test=False)[0])
    telling = [each.name for each, reached in zip(chosen, in_train, strict=True) if not reached]
    return telling if in_all.all() and len(telling) > 1 else []


def _tallies(study: Study, chosen: list[Feature], sought: Fingerprint) -> Tallies:
    return {
        role: dataset.as_read.fold(lambda rows: sought.tally(numbers(rows, each) for each in chosen))
        for role, dataset in development_sets(study).items()
    }
