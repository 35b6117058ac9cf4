"""Overfitting: the model on its training rows against the test set, and against a quick reference model."""

import numpy as np

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.measures import comparison_metric, contrast, interval, is_significant, measures
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analysis.scored_sets import NO_TRAINING_RESULT, metrics_of_set, overall_sums, sums_of_set
from auditor.record.base import Contrast, Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.validation import thresholds
from auditor.sections.validation.results import FitDiagnosis
from auditor.stats.metric import Metric
from auditor.stats.significance import rows_for_half_width
from auditor.study.study import Study


@analysis("design.fit", "Overfitting and underfitting", is_long=True)  # it scores the whole training set
def fit(study: Study) -> Evidence[FitDiagnosis]:
    metric = comparison_metric(study) or needs.headline(study)
    needs.dataset(study, "train", outcomes=True)
    slope = study.task.metric("calibration_slope") if study.test.example.cases.has("probability") else None
    test_sums, train_sums = overall_sums(study), sums_of_set(study, "train")
    found = FitDiagnosis(
        metric=metric.name,
        gap=contrast(metric, train_sums.measure(metric), test_sums.measure(metric)) if train_sums else None,
        slope=interval(test_sums.measure(slope)) if slope else None,
        slope_p_value=test_sums.measure(slope).p_value(1.0)[0] if slope else None,
    )
    return Evidence(_with_reference(study, metric, found) if reference_models.can_be_fitted(study) else found)


def _with_reference(study: Study, metric: Metric, found: FitDiagnosis) -> FitDiagnosis:
    """Add the comparison with the reference model, and that model's own gap if a finding is possible."""
    reference = reference_models.result(study, metric, reference_models.quick_booster(study, tuple(study.features)))
    comparison = contrast(metric, reference_models.result(study, metric), reference)
    limit = study.card.limits.get("overfitting", thresholds.FIT_GAP_LIMIT)
    is_wide = found.gap is not None and found.gap.gain is not None and found.gap.gain > limit
    may_harm = (comparison.gain is not None and comparison.gain < 0) or _is_overconfident(found.slope)
    reference_results = reference_models.held_out_and_test_results(study, metric) if is_wide and may_harm else None
    return found.with_numbers(
        reference=comparison,
        reference_rows=len(reference_models.training_rows(study)),
        reference_gap=contrast(metric, *reference_results) if reference_results else None,
        reference_limits=reference_models.reference_limits(study, metric, comparison),
    )


def _is_overconfident(slope: Interval | None) -> bool:
    return slope is not None and slope.high is not None and slope.high < thresholds.OVERCONFIDENT_SLOPE


def scaled_gain(found: Contrast | None, record: Record, metric: str) -> float:
    """Return a contrast's gain on the scale of the limit, or NaN if it is unknown."""
    if found is None or found.gain is None:
        return np.nan
    return found.gain if record.metrics[metric].sign > 0 else found.gain / thresholds.ERROR_GAP_FACTOR


def is_behind_reference(found: FitDiagnosis, record: Record, limit: float) -> bool:
    """Return whether the reference model beats the audited one significantly, and by more than the limit."""
    comparison = found.reference
    return (
        comparison is not None
        and is_significant(comparison.p_value)
        and -scaled_gain(comparison, record, found.metric) > limit
    )


def describe_reference(found: FitDiagnosis) -> str:
    assert found.reference
    return (
        f"a quick boosted model, fitted on {found.reference_rows:,} of the same training rows, reaches "
        f"{wording.estimate(found.reference.second)}"
    )


@check(
    "overfitting",
    "Does the model learn more than its training rows?",
    reads=fit,
    limit=thresholds.FIT_GAP_LIMIT,
    related=[Tag.CALIBRATION],
    tags=[Tag.FIT, Tag.POOR_FIT],
)
def overfitting(found: FitDiagnosis, record: Record, limit: float) -> list[Finding]:
    """A gap between the training and test results is no fault alone: a sound forest fits its training rows perfectly.

    The finding is medium when a gap past the limit comes with harm: a test result that is below a quick boosted
    model's by the limit too, or a calibration slope whose whole interval is under 0.5. The limit is a difference in
    ROC AUC or a like metric; errors may differ by three times that share.
    A gap is not the model's doing when the quick model, on rows that it has not seen, falls at least half as far.
    """
    if (gap := found.gap) is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    if gap.p_value is None or gap.gain is None:
        raise Inconclusive("The gap cannot be estimated. Both sets need several cases of every outcome.")
    if (size := scaled_gain(gap, record, found.metric)) <= limit:
        return []
    reference_gap = found.reference_gap
    if (
        reference_gap
        and reference_gap.gain is not None
        and is_significant(reference_gap.p_value)
        and 2 * reference_gap.gain >= gap.gain
    ):
        raise Inconclusive(
            "An honest model also does worse on the test set than on unseen training rows, so the sets differ. See "
            "the drift section, and test on rows like the training rows to tell."
        )
    harms = [describe_reference(found)] if is_behind_reference(found, record, limit) else []
    if found.slope and _is_overconfident(found.slope) and is_significant(found.slope_p_value):
        harms.append(f"its probabilities are too extreme, with a calibration slope of {wording.estimate(found.slope)}")
    if not (harms and _is_gap_established(gap, is_wide=size > 2 * limit)):
        if harms or -scaled_gain(found.reference, record, found.metric) > limit:
            raise Inconclusive(f"There are signs of it, within chance. {_rows_needed_sentence(found, record)}")
        if found.reference is None and found.slope is None:
            raise Inconclusive("The training result is better, but any harm cannot be told. Give `columns.features`.")
        if reason := found.reference_limits.reason:
            raise Inconclusive(f"The training result is better, but any harm cannot be told. {reason}")
        return []
    label = record.label(found.metric)
    return [
        Finding(
            severity="medium",
            title=f"The model is overfitted: its {label} is {wording.point(gap.first)} in training, but "
            f"{wording.point(gap.second)} in the test",
            message=f"On the training set the {label} is {wording.point(gap.first)}, and on the test set "
            f"{wording.estimate(gap.second)}. The gap does harm: {'; and '.join(harms)}.",
            advice=_advice(record),
        )
    ]


def _advice(record: Record) -> str:
    """Put the selection of features first where it is in doubt, since regularising would not undo it."""
    if (steps := record.sections.design.preprocessing) and steps.selected:
        return "First settle whether the features were chosen on all rows. If so, choose them on the training rows."
    return "Rely on the test result alone. Ask the developers to prune or regularise the model, or use more rows."


def _is_gap_established(gap: Contrast, *, is_wide: bool) -> bool:
    """Return whether the gap is significant. Given evident harm, a wide one need only exceed the test's interval."""
    is_outside = gap.first.value is not None and side_of(gap.second, gap.first.value) != 0
    return is_significant(gap.p_value) or (is_wide and is_outside)


def _rows_needed_sentence(found: FitDiagnosis, record: Record) -> str:
    comparison, rows = found.reference or found.gap, record.study.sets["test"].rows
    assert comparison
    value, other, low, high = np.array(
        [comparison.first.value, comparison.second.value, comparison.first.low, comparison.first.high], float
    )
    needed = rows_for_half_width(rows, high - low, abs(value - other))
    needed = 2 * rows if needed is None else min(max(needed, 2 * rows), 10 * rows)
    return f"About {wording.about(needed)} test {record.terms.cases} would settle it."


@analysis("design.other_sets", "Results on the training and validation sets")
def other_sets(study: Study) -> Evidence[None]:
    if not (scored := {role: sums for role in ("train", "validation") if (sums := sums_of_set(study, role))}):
        raise NotApplicable("No other set has outcomes and predictions.")
    rows = [row for role, sums in scored.items() for row in measures(sums, metrics_of_set(study, role), dataset=role)]
    return Evidence(None, rows)
