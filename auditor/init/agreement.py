"""Statistical tests of how well a column of predictions agrees with a candidate outcome."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, spearmanr

from auditor.init.context import ROUNDING, class_key, holds_fractions, holds_numbers, holds_probabilities
from auditor.inputs.values import as_labels

# These limits steer guesses, not verdicts, and are chosen by judgement.
ALPHA = 0.001  # strict, because many columns are tested
CLEAR_Z = 3.3  # the two-sided critical value for ALPHA
RANDOM_MSE = 2  # in variances of the outcome: the MSE of predictions drawn from it at random
MAX_GRADES = 30  # master scales have up to about 25
MIN_GRADE_R2 = 0.75  # of the variance of the ranks; three equal bands explain 0.89, and overrides take a little


def is_associated(predicted: pd.Series, outcome: pd.Series) -> bool:
    """Return whether Spearman's test or a chi-squared test finds an association, in either direction."""
    predicted, outcome = _complete_pairs(predicted, outcome)
    if min(predicted.nunique(), outcome.nunique()) < 2:
        return False
    if holds_numbers(predicted) and holds_numbers(outcome) and spearmanr(predicted, outcome).pvalue < ALPHA:
        return True
    return bool(chi2_contingency(pd.crosstab(_discretize(predicted), _discretize(outcome))).pvalue < ALPHA)


def is_inverted(predicted: pd.Series, is_positive: pd.Series) -> bool:
    """Return whether positive cases have significantly lower predictions (one-sided Spearman test)."""
    predicted, is_positive = _complete_pairs(predicted, is_positive)
    if min(predicted.nunique(), is_positive.nunique()) < 2:
        return False
    return bool(spearmanr(predicted, is_positive.astype(float), alternative="less").pvalue < ALPHA)


def has_skill(predicted: pd.Series, outcome: pd.Series) -> bool:
    """Return whether the predictions, as written, beat a constant: a positive R², Brier skill or Cohen's kappa."""
    predicted, outcome = _complete_pairs(predicted, outcome)
    if not holds_numbers(predicted) or (not holds_fractions(predicted) and predicted.nunique() <= MAX_GRADES):
        said, actual = (pd.Series(as_labels(each)).astype(str).map(class_key) for each in (predicted, outcome))
        by_chance = said.value_counts(normalize=True).mul(actual.value_counts(normalize=True)).sum()
        if (said == actual).mean() > by_chance:
            return True
    return any((errors**2).mean() < spread for errors, spread in _residuals(predicted, outcome))


def bias_z(predicted: pd.Series, outcome: pd.Series) -> float:
    """Return the absolute mean error in standard errors, or infinity if the two are on different scales."""
    encodings = _residuals(*_complete_pairs(predicted, outcome))
    on_scale = (errors for errors, spread in encodings if (errors**2).mean() < RANDOM_MSE * spread)
    return min((abs(errors.mean()) / max(errors.sem(), ROUNDING) for errors in on_scale), default=np.inf)


def is_binned_from(predicted: pd.Series, values: pd.Series) -> bool:
    """Return whether `values` are three or more bins of the prediction on their own scale, like rating grades."""
    predicted, values = _complete_pairs(predicted, values)
    levels = values.nunique()
    if not (holds_numbers(predicted) and 2 < levels <= MAX_GRADES and predicted.nunique() > 2 * levels):
        return False
    ranks = predicted.rank()
    explained = ranks.groupby(as_labels(values)).transform("mean").var() / ranks.var()
    return bool(explained > MIN_GRADE_R2) and not has_skill(predicted, values)


def _residuals(predicted: pd.Series, outcome: pd.Series) -> list[tuple[pd.Series, float]]:
    """Return the residuals and the outcome's variance, for each numeric encoding of the outcome."""
    if not holds_numbers(predicted):
        return []
    if holds_probabilities(predicted) and outcome.nunique() == 2:
        encodings = [1.0 * (outcome == label) for label in outcome.unique()]
    else:
        encodings = [outcome.astype(float)] if holds_numbers(outcome) else []
    return [(each - predicted, float(each.var(ddof=0))) for each in encodings]


def _complete_pairs(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return both columns without the rows in which either is missing or infinite."""
    known = [np.isfinite(each) if holds_numbers(each) else each.notna() for each in (first, second)]
    return first[known[0] & known[1]], second[known[0] & known[1]]


def _discretize(values: pd.Series) -> np.ndarray:
    """Return integer codes: terciles for a continuous column, and otherwise one for each value."""
    is_amount = holds_numbers(values) and values.nunique() > MAX_GRADES
    return (
        pd.qcut(values.astype(float), 3, labels=False, duplicates="drop").to_numpy()
        if is_amount
        else pd.factorize(values)[0]
    )
