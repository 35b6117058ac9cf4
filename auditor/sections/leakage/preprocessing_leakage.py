"""Whether preprocessing saw the test rows, inside the model or before the files were written."""

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, Raised, analysis, check
from auditor.probes.encoding import BINS, EncodedFeature, encode_features, encoded_values
from auditor.record.record import Record
from auditor.record.rows import Finding, Question
from auditor.record.tags import Tag
from auditor.sections.leakage.column_statistics import (
    MEAN,
    ColumnStatistic,
    SumsByRole,
    development_sets,
    mean_tolerance,
    union_sums,
)
from auditor.sections.leakage.feature_selection import selected_with_test
from auditor.sections.leakage.fitted_steps import steps_by_refitting, steps_by_statistics
from auditor.sections.leakage.results import LeakageTag, Preprocessing, SelectedFeatures
from auditor.sections.leakage.thresholds import STANDARDISED_STD
from auditor.study.study import Study

SCREENING_ROWS = 2000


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
            advice="Split first, and fit every step inside one pipeline on the training rows. Ask whether features or "
            "settings were also chosen before the split.",
            columns=[] if steps else found.scaled_beforehand,
        ),
        *questions,
    ]


def _selection_question(found: SelectedFeatures, record: Record) -> Question:
    stake = "If they were, the test result is too good."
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
