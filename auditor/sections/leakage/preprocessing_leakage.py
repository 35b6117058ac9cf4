"""Whether preprocessing or feature selection saw the test rows, inside the model or before the files were written."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, erf

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.measures import is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, Raised, analysis, check
from auditor.probes.encoding import BINS, EncodedFeature, encode_features, encoded_matrix, encoded_values
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage.fitted_steps import (
    MEAN,
    ColumnStatistic,
    SumsByRole,
    development_sets,
    mean_tolerance,
    steps_by_refitting,
    steps_by_statistics,
    union_sums,
)
from auditor.sections.leakage.results import LeakageTag, Preprocessing, SelectedFeatures
from auditor.sections.leakage.thresholds import (
    CALIPER,
    CALIPER_MARGIN,
    MAX_FEATURE_CORRELATION,
    MIN_SELECTED_Z,
    STANDARDISED_STD,
)
from auditor.stats.significance import bonferroni
from auditor.study.dataset import SEARCH_ROWS
from auditor.study.study import Study

SCREENING_ROWS = 2000
MAX_COMPARED = 300  # features whose correlations with each other are computed
MIN_FEATURES = 5  # fewer cannot be significant
# The largest chance that a unit normal falls in the caliper, given that it falls within the margin around it.
CHANCE_IN_CALIPER = erf(CALIPER / 2 / np.sqrt(2)) / erf((CALIPER / 2 + CALIPER_MARGIN) / np.sqrt(2))


@analysis("design.preprocessing", "What the preprocessing was fitted on")
def preprocessing(study: Study) -> Evidence[Preprocessing]:
    needs.dataset(study, "train", *needs.features(study))
    steps = steps_by_statistics(study) + steps_by_refitting(study)
    scaled = _standardised_with_test(study) or _min_max_scaled_with_test(study)
    selected = None if study.card.validation.features_selected_on else selected_with_test(study)
    if not (steps or scaled or selected):
        raise NotApplicable("The model has no scaler or imputer whose fitted values can be read.")
    return Evidence(Preprocessing(steps=steps, scaled_beforehand=scaled, selected=selected))


def _standardised_with_test(study: Study) -> list[str]:
    """Return the features whose mean is exactly zero only when the test rows are included."""
    sample = study.sets["train"].sample(SCREENING_ROWS)
    chosen = [
        each for each in encode_features(study) if each.is_number and _looks_standardised(encoded_values(sample, each))
    ]
    if not chosen:
        return []
    zero = ColumnStatistic(np.zeros(len(chosen)), MEAN)
    sums = _sums_by_role(study, chosen, zero)
    whole, tolerance = union_sums(sums, with_test=True)[0], mean_tolerance(sums)
    only_with_test = zero.matches(whole, tolerance) & ~zero.matches(sums["train"], tolerance)
    names = [each.name for each, tells in zip(chosen, only_with_test, strict=True) if tells]
    return names if len(names) > len(chosen) / 2 else []


def _looks_standardised(values: np.ndarray) -> bool:
    return bool(STANDARDISED_STD[0] < np.nanstd(values) < STANDARDISED_STD[1] and (values % 1 > 0).any())


def _min_max_scaled_with_test(study: Study) -> list[str]:
    """Return the features that run from exactly 0 to exactly 1 only when the test rows are included."""
    chosen = [
        each
        for each in encode_features(study)
        if each.edges is not None and np.count_nonzero((each.edges > 0) & (each.edges < 1)) == BINS - 1
    ]
    if not chosen:
        return []
    in_all, in_train = np.ones((2, len(chosen)), bool)
    for end in (ColumnStatistic(np.full(len(chosen), value), quantile=value) for value in (0.0, 1.0)):
        sums = _sums_by_role(study, chosen, end)
        in_all &= end.matches(union_sums(sums, with_test=True)[0])
        in_train &= end.matches(union_sums(sums, with_test=False)[0])
    only_with_test = [each.name for each, reached in zip(chosen, in_train, strict=True) if not reached]
    return only_with_test if in_all.all() and len(only_with_test) > 1 else []


def _sums_by_role(study: Study, chosen: list[EncodedFeature], statistic: ColumnStatistic) -> SumsByRole:
    return {
        role: dataset.as_read.fold(lambda rows: statistic.summarise(encoded_values(rows, each) for each in chosen))
        for role, dataset in development_sets(study).items()
    }


class _Bunch(NamedTuple):
    p_value: float
    members: np.ndarray  # the positions of the features from the cut-off to the end of the margin


def selected_with_test(study: Study) -> SelectedFeatures | None:
    """Return the features that bunch when the test rows are counted in, and less so without them.

    Sampling error scatters the z-scores of independent features by about 1, whatever their true effects. Keeping the
    best of many candidates (Ambroise and McLachlan 2002) leaves them bunched just above the cut-off, on exactly the
    rows that chose them. This is a caliper test (Gerber and Malhotra 2008), scanned over the unknown cut-off.
    """
    sets = development_sets(study)
    numbers = [each for each in encode_features(study) if each.is_number]
    has_outcomes = all(each.has_outcomes for each in sets.values())
    is_small = sum(map(len, sets.values())) <= SEARCH_ROWS  # a sample would blur the cut-off
    if not (study.traits.predicts_outcomes and has_outcomes and is_small and len(numbers) >= MIN_FEATURES):
        return None
    parts = [sets[role].sample(SEARCH_ROWS) for role in sorted(sets, key=lambda role: role == "test")]
    x = np.concatenate([encoded_matrix(rows, numbers) for rows in parts])
    y = np.concatenate([rows.outcomes.actual for rows in parts])
    found = _tightest_bunch(x, y, has_classes=study.traits.has_classes)
    if not is_significant(found.p_value):
        return None
    earlier = slice(len(y) - len(parts[-1]))
    if _tightest_bunch(x[earlier], y[earlier], has_classes=study.traits.has_classes).p_value <= found.p_value:
        return None
    columns = [numbers[index].name for index in found.members]
    return SelectedFeatures(
        columns=columns,
        p_value=found.p_value,
        reference_with=reference_models.headline_without(study, ()),
        reference_without=reference_models.headline_without(study, columns),
    )


def _tightest_bunch(x: np.ndarray, y: np.ndarray, *, has_classes: bool) -> _Bunch:
    x = _standardised(x)
    z = _z_scores(x, y, has_classes=has_classes)
    distinct = z[_uncorrelated(x, np.flatnonzero(z >= MIN_SELECTED_Z - CALIPER_MARGIN)[:MAX_COMPARED])]
    cutoffs = distinct[distinct >= MIN_SELECTED_Z]
    if not len(cutoffs):
        return _Bunch(1.0, np.array([], np.intp))
    above = distinct - cutoffs[:, None]
    inside, around = (((above >= -margin) & (above <= CALIPER + margin)).sum(axis=1) for margin in (0, CALIPER_MARGIN))
    p_values = bdtrc(inside - 2, around - 1, CHANCE_IN_CALIPER)  # the feature at the cut-off is inside by choice
    cutoff = cutoffs[p_values.argmin()]
    members = np.flatnonzero((z >= cutoff) & (z <= cutoff + CALIPER + CALIPER_MARGIN))
    return _Bunch(bonferroni(p_values.min(), len(cutoffs)), members)


def _standardised(x: np.ndarray) -> np.ndarray:
    """Return z-scores by column, with 0 for a blank."""
    centred = np.nan_to_num(x - np.nanmean(x, axis=0))
    return np.nan_to_num(centred / centred.std(axis=0))


def _z_scores(x: np.ndarray, y: np.ndarray, *, has_classes: bool) -> np.ndarray:
    """Return Fisher's z of each standardised column's absolute correlation, or correlation ratio, with the outcome."""
    if has_classes:
        explained = sum(np.mean(y == each) * x[y == each].mean(axis=0) ** 2 for each in np.unique(y))
    else:
        explained = (_standardised(y) @ x / len(y)) ** 2
    return np.arctanh(np.sqrt(explained)) * np.sqrt(len(y))


def _uncorrelated(x: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the candidates without those that resemble an earlier one, and so share its sampling error."""
    is_alike = np.abs(x[:, candidates].T @ x[:, candidates]) / len(x) > MAX_FEATURE_CORRELATION
    return candidates[~np.tril(is_alike, -1).any(axis=1)]


@check(
    "preprocessing-leakage",
    "Was the preprocessing fitted without the test rows?",
    reads=preprocessing,
    tags=[Tag.LEAK, LeakageTag.PREPROCESSING],
    fault="preprocessing that saw the test rows",
)
def preprocessing_leakage(found: Preprocessing, record: Record, limit: None) -> Raised:
    """Compares the means, medians and extremes that a scikit-learn pipeline has stored with those of the sets.

    The finding is medium when they are those of a union that includes the test set, or when the features in the
    files were scaled over all sets together. Target encoders, feature selectors and the like are fitted
    again with and without the test rows, to see which gives the stored values.
    Features whose links with the outcome are more alike than chance allows, once the test rows are counted in, look
    like the best of many. They raise a question, which `validation.features_selected_on` answers.
    """
    questions = [_selection_question(found.selected, record)] if found.selected else []
    steps = list(dict.fromkeys(each.step for each in found.steps if each.saw_test))
    if steps:
        title = f"The {wording.listed(steps)} {'were' if steps[1:] else 'was'} fitted on the test rows"
        seen = "The values stored in the model are those of the data with the test rows, and not without them."
    elif found.scaled_beforehand:
        title = "The features were scaled before the split"
        scaled = wording.counted(len(found.scaled_beforehand), "feature")
        seen = f"For {scaled}, the mean is 0, or the range 0 to 1, only with the test rows counted in."
    elif questions or any(each.saw_test is False for each in found.steps):
        return questions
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
            advice="Ask the developers to split first and fit every step on the training rows, and whether features "
            "or settings were also chosen before the split.",
            columns=[] if steps else found.scaled_beforehand,
        ),
        *questions,
    ]


def _selection_question(found: SelectedFeatures, record: Record) -> Question:
    stake = "If they were chosen on those rows, the test result is too good."
    if found.reference_with and found.reference_without and record.study.headline:
        stake += (
            f" A quick model's {record.label(record.study.headline)} is {wording.estimate(found.reference_with)} with "
            f"them, and {wording.estimate(found.reference_without)} without."
        )
    return Question(
        title="Were the features chosen before the test rows were set aside?",
        message=f"Over the training and test rows together, {wording.counted(len(found.columns), 'feature')} are "
        f"linked with the outcome almost equally, as the best of many candidates would be by luck. {stake}",
        answered_by="validation.features_selected_on",
        columns=found.columns,
    )
