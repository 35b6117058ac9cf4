"""Shows a cross-validation to the checks for leaks as ordinary splits: a fold as the test set, the rest as training."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from auditor.study.folds import Folds
from auditor.study.memoize import memoize
from auditor.study.preparation import ExclusionReason
from auditor.study.rows import Rows
from auditor.study.study import Study

MAX_SPLITS = 10  # more folds than this are held out several at a time
COULD_BE_FITTED = (ExclusionReason.NONE, ExclusionReason.NO_PREDICTION, ExclusionReason.ONLY_FITTED)


def could_be_fitted(rows: Rows) -> np.ndarray:
    """Return a mask of the rows, among those as read, that a model may have learnt from."""
    return np.isin(rows.exclusion, COULD_BE_FITTED)


def splits(study: Study, against: str = "train") -> Iterator[Study]:
    """Yield a study for each fold or, for any other pair of sets, the study itself."""
    if study.folds is None or against != "train":
        yield study
        return
    yield largest_split(study)
    yield from (_split(study, study.folds, each) for each in _largest_first(study, study.folds)[1:])


@memoize
def largest_split(study: Study) -> Study:
    """Return the split that stands for all in a search of a sample; without folds, the study itself."""
    return _split(study, study.folds, _largest_first(study, study.folds)[0]) if study.folds else study


def _count(folds: Folds) -> int:
    is_in_time_order = folds.refitting is not None and folds.refitting.future
    return len(folds.names) if is_in_time_order else min(len(folds.names), MAX_SPLITS)


@memoize
def _largest_first(study: Study, folds: Folds) -> list[int]:
    count = _count(folds)
    sizes = study.test.fold(lambda rows: np.bincount(rows.cv_fold % count, minlength=count))
    return [each for each in np.argsort(-sizes, kind="stable").tolist() if sizes[each]]


def _split(study: Study, folds: Folds, index: int) -> Study:
    count = _count(folds)
    fitted = folds.fitted_on[index] if len(folds.fitted_on) == count else None

    def is_held(rows: Rows) -> np.ndarray:
        return (rows.cv_fold >= 0) & (rows.cv_fold % count == index)

    def is_fitted(rows: Rows) -> np.ndarray:
        return could_be_fitted(rows) & ~is_held(rows) if fitted is None else fitted.holds(rows.key)

    sets = {"train": study.test.as_read.subset("train", is_fitted), "test": study.test.subset("test", is_held)}
    return replace(study, sets=sets, folds=None)
