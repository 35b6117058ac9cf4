"""Recognises the columns that hold a model's output, and tests how well they agree with a candidate outcome."""

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, spearmanr

from auditor.init.context import (
    ROUNDING,
    GuessContext,
    class_key,
    holds_fractions,
    holds_numbers,
    holds_probabilities,
    varies,
)
from auditor.inputs.models.scikit import DETECTOR_CLASSES
from auditor.inputs.numbers import as_vectors, holds_vectors
from auditor.inputs.values import as_labels
from auditor.study.identifiers import name_contains, name_matches, words
from auditor.tasks.labels import numbered
from auditor.tasks.stored_probabilities import is_confidence, positive_probability

PREDICTION = (
    r"pred\w*|probs?|probas?|probabilit\w+|score|risk|forecast|y ?hat|fitted|estimated?|propensity|logit|pd|confidence"
)
POINT_PREDICTION = r"pred\w*|forecast|y ?hat|fitted|estimated?"
SUM_TOLERANCE = 0.02  # probabilities are often rounded
MAX_CLASSES = 50
MIN_KNOWN_SHARE = 0.8  # of predicted labels; the rest may be of classes that no outcome has

# These limits steer guesses, not verdicts, and are chosen by judgement.
ALPHA = 0.001  # strict, because many columns are tested
CLEAR_Z = 3.3  # the two-sided critical value for ALPHA
RANDOM_MSE = 2  # in variances of the outcome: the MSE of predictions drawn from it at random
MAX_GRADES = 30  # master scales have up to about 25
MIN_GRADE_R2 = 0.75  # of the variance of the ranks; three equal bands explain 0.89, and overrides take a little


def is_prediction(name: str) -> bool:
    return name_contains(name, PREDICTION) or name_matches(name, r"p|p .+")


def named_outputs(context: GuessContext) -> list[str]:
    """Return the unassigned columns whose names suggest predictions, the likeliest first."""
    if context.predictions:
        return [name for name in context.unassigned() if name in context.predictions]
    candidates = [name for name in context.unassigned() if name not in context.features]
    is_mlr3 = "truth" in context.test
    named = [name for name in candidates if is_prediction(name) or (is_mlr3 and name == "response")]
    return sorted(named, key=lambda name: not name_contains(name, POINT_PREDICTION))


def stored_outputs(context: GuessContext, outcomes: list[str]) -> dict[str, pd.Series | None]:
    """Return the columns that may predict any of `outcomes`, each with one value per row of the sample.

    The value is None for a column that is constant, or that adds nothing to another column.
    """
    sample = context.sample
    found: dict[str, pd.Series | None] = {name: sample[name] for name in named_outputs(context)}
    probabilities = [name for name in found if holds_probabilities(sample[name])]
    for name in [name for name in found if sample[name].nunique() == 2]:
        codes = np.where(sample[name].notna(), as_labels(sample[name]).codes, np.nan)
        for column in probabilities:
            if is_confidence(values := sample[column].to_numpy(float), codes, np.full(len(codes), np.nan)):
                found[column] = pd.Series(positive_probability(values, codes), sample.index, name=column)
        if probabilities:
            found[name] = None
    for name in (name for name in outcomes if name in sample and sample[name].nunique() <= MAX_CLASSES):
        if len(columns := probability_columns(context, list(context.label_counts(name).index))) > 1:
            likeliest = np.array(list(columns))[sample[list(columns.values())].to_numpy().argmax(axis=1)]
            *_, last = columns.values()
            found |= dict.fromkeys(columns.values())
            found[last] = sample[last] if len(columns) == 2 else pd.Series(likeliest, sample.index, name=last)
    for name, lists in probability_lists(context).items():
        positions = pd.Categorical(lists.argmax(axis=1), range(lists.shape[1]))
        found[name] = pd.Series(lists[:, 1] if lists.shape[1] == 2 else positions, sample.index, name=name)
    return {name: each if each is not None and varies(each) else None for name, each in found.items()}


def holds_classes(values: pd.Series, classes: list[str]) -> bool:
    """Return whether most values are among `classes`, and the rest have few distinct values."""
    if holds_fractions(values) or values.nunique() > 2 * len(classes):
        return False
    counts = as_labels(values).value_counts()
    is_known = counts.index.map(class_key).isin(list(map(class_key, classes)))
    return bool(counts[is_known].sum() >= MIN_KNOWN_SHARE * counts.sum())


def holds_codes_for(values: pd.Series, classes: list[str]) -> bool:
    """Return whether the values could be codes for `classes`: 0, 1, 2 and so on, or a detector's -1 and 1."""
    if not holds_numbers(values) or values.nunique() != len(classes):
        return False
    return list(as_labels(values).categories) in (numbered(len(classes)), DETECTOR_CLASSES)


def unknown_labels(predicted: pd.Series, classes: list[str]) -> list[str]:
    """Return the predicted labels that are not among `classes`."""
    return [label for label in as_labels(predicted).categories if class_key(label) not in map(class_key, classes)]


def is_named_after(name: str, label: str) -> bool:
    return bool(words(label)) and f" {words(name)}".endswith(f" {words(label)}")


def probability_columns(context: GuessContext, classes: list[str]) -> dict[str, str]:
    """Return the column named after each class, or nothing unless those columns sum to 1."""
    named = [name for name in context.unassigned() if any(is_named_after(name, label) for label in classes)]
    probabilities = [name for name in named if holds_probabilities(context.test[name])]
    columns = {
        label: min((n for n in probabilities if is_named_after(n, label)), key=len, default="") for label in classes
    }
    if not all(columns.values()):
        return {}
    totals = context.test[list(columns.values())].dropna().sum(axis=1)
    return columns if np.allclose(totals, 1, atol=SUM_TOLERANCE) else {}


def probability_lists(context: GuessContext) -> dict[str, np.ndarray]:
    """Return the sample as a matrix, for each unassigned column whose cells are lists of probabilities."""
    sample = context.sample
    lists = {name: as_vectors(sample[name])[0] for name in context.unassigned() if holds_vectors(sample[name])}
    return {name: each for name, each in lists.items() if _are_distributions(each[~np.isnan(each).any(axis=1)])}


def _are_distributions(rows: np.ndarray) -> bool:
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, atol=SUM_TOLERANCE))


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
    explained = ranks.groupby(as_labels(values), observed=True).transform("mean").var() / ranks.var()
    return bool(explained > MIN_GRADE_R2) and not has_skill(predicted, values)


def is_one_to_one(grade: pd.Series, values: pd.Series) -> bool:
    """Return whether each of a few grades has a value of its own, as on a master scale."""
    if not 2 < grade.nunique() == values.nunique() <= MAX_GRADES:
        return False
    return len(pd.DataFrame({"grade": grade, "value": values}).dropna().drop_duplicates()) == grade.nunique()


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
    if holds_numbers(values) and values.nunique() > MAX_GRADES:
        return pd.qcut(values.astype(float), 3, labels=False, duplicates="drop").to_numpy()
    return pd.factorize(values)[0]
