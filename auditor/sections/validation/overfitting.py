"""Overfitting and underfitting: the model on its training rows, and against a quick reference model."""

from auditor import wording
from auditor.analysis import needs, reference_models
from auditor.analysis.contrasts import contrast, yardstick
from auditor.analysis.judging import is_evident
from auditor.analysis.measures import interval, measures
from auditor.analysis.other_sets import NO_TRAINING_RESULT, metrics_of_set, sums_of
from auditor.analysis.overall import overall_sums
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.record.base import Interval, side_of
from auditor.record.contrast import Contrast
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.validation.results import Fit
from auditor.stats.metric import Metric
from auditor.stats.significance import rows_to_settle
from auditor.study.study import Study

LIMIT = 0.05
OVERCONFIDENT = 0.5  # a calibration slope; sound forests and boosted trees often lie between this and 1
ERRORS_VARY = 3  # a share of an error counts as this many times smaller than a difference in AUC


@analysis("design.fit", "Overfitting and underfitting", is_long=True)  # it scores the whole training set
def fit(study: Study) -> Evidence[Fit]:
    metric = yardstick(study) or needs.headline(study)
    needs.dataset(study, "train", outcomes=True)
    slope = study.task.metric("calibration_slope") if study.test.example.cases.has("probability") else None
    tested, trained = overall_sums(study), sums_of(study, "train")
    found = Fit(
        metric=metric.name,
        gap=contrast(metric, trained.measure(metric), tested.measure(metric)) if trained else None,
        slope=interval(tested.measure(slope)) if slope else None,
        slope_p_value=tested.measure(slope).p_value(1.0)[0] if slope else None,
    )
    return Evidence(_with_reference(study, metric, found) if reference_models.can_be_fitted(study) else found)


def _with_reference(study: Study, metric: Metric, found: Fit) -> Fit:
    theirs = reference_models.result(study, metric, reference_models.quick(study, tuple(study.features)))
    contest = contrast(metric, reference_models.result(study, metric), theirs)
    is_wide = found.gap and (found.gap.gain or 0) > study.card.limits.get("overfitting", LIMIT)
    may_harm = (contest.gain or 0) < 0 or _is_overconfident(found.slope)
    both = reference_models.in_both_sets(study, metric) if is_wide and may_harm else None
    return found.with_numbers(
        reference=contest,
        reference_rows=len(reference_models.training_rows(study)),
        reference_gap=contrast(metric, *both) if both else None,
        reference_limits=reference_models.limits_of(study, metric, contest),
    )


def _is_overconfident(slope: Interval | None) -> bool:
    return slope is not None and slope.high is not None and slope.high < OVERCONFIDENT


def _size(found: Contrast | None, record: Record, metric: str) -> float:
    """A gain, on the scale of the limit."""
    gain = 0 if found is None else found.gain or 0
    return gain if record.metrics[metric].better == "higher" else gain / ERRORS_VARY


def _is_behind(found: Fit, record: Record, limit: float) -> bool:
    contest = found.reference
    return contest is not None and is_evident(contest.p_value) and -_size(contest, record, found.metric) > limit


def _against_reference(found: Fit) -> str:
    assert found.reference
    return (
        f"a quick boosted model, fitted on {found.reference_rows:,} of the same training rows, reaches "
        f"{wording.estimate(found.reference.second)}"
    )


@check(
    "overfitting",
    "Does the model learn more than its training rows?",
    reads=fit,
    limit=LIMIT,
    related=[Tag.CALIBRATION],
)
def overfitting(found: Fit, record: Record, limit: float) -> list[Finding]:
    """A gap between the training and test results is no fault alone: a sound forest fits its training rows perfectly.

    The finding is medium when a gap past the limit comes with harm: a test result that is below a quick boosted
    model's by the limit too, or a calibration slope whose whole interval is under 0.5. The limit is a difference in
    ROC AUC or a like metric; errors may differ by three times that share.
    A gap is not the model's doing when the quick model, on rows that it has not seen, falls at least half as far.
    """
    if (gap := found.gap) is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    if gap.p_value is None:
        raise Inconclusive("The gap cannot be estimated. Both sets need several cases of every outcome.")
    if (size := _size(gap, record, found.metric)) <= limit:
        return []
    if (shared := found.reference_gap) and is_evident(shared.p_value) and 2 * (shared.gain or 0) >= (gap.gain or 0):
        raise Inconclusive(
            "An honest model also does worse on the test set than on unseen training rows, so the sets differ. See "
            "the drift section, and test on rows like the training rows to tell."
        )
    harms = [_against_reference(found)] if _is_behind(found, record, limit) else []
    if found.slope and _is_overconfident(found.slope) and is_evident(found.slope_p_value):
        harms.append(f"its probabilities are too extreme, with a calibration slope of {wording.estimate(found.slope)}")
    if not (harms and _is_sure(gap, is_wide=size > 2 * limit)):
        if harms or -_size(found.reference, record, found.metric) > limit:
            raise Inconclusive(f"There are signs of it, within chance. {_more_rows(found, record)}")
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
            advice="Prune or regularise the model, or train on more rows. Choose the setting on a validation set.",
        )
    ]


def _is_sure(gap: Contrast, *, is_wide: bool) -> bool:
    """The harm is already evident, so a wide gap need only lie outside the test's interval."""
    is_outside = gap.first.value is not None and side_of(gap.second, gap.first.value) != 0
    return is_evident(gap.p_value) or (is_wide and is_outside)


def _more_rows(found: Fit, record: Record) -> str:
    contest, rows = found.reference or found.gap, record.study.sets["test"].rows
    assert contest
    first, second = contest.first, contest.second
    needed = rows_to_settle(rows, (first.high or 0) - (first.low or 0), abs((first.value or 0) - (second.value or 0)))
    needed = min(max(needed or 0, 2 * rows), 10 * rows)
    return f"About {wording.about(needed)} test {record.terms.cases} would settle it."


@check("underfitting", "Does the model find what its features hold?", reads=fit, limit=LIMIT, tags=[Tag.POOR_FIT])
def underfitting(found: Fit, record: Record, limit: float) -> list[Finding]:
    """The model is clearly behind a quick boosted model on the test set, and no better on its own training rows.

    The finding is low: the reported result stands, and a simple model may have been chosen on purpose. The limit is
    read as for `overfitting`. Neither check passes on a quick model that could not use the features.
    """
    if found.reference is None:
        raise NotAssessed(needs.NO_FEATURES)
    if found.gap is None:
        raise NotAssessed(NO_TRAINING_RESULT)
    if not _is_behind(found, record, limit):
        if found.reference.p_value is None:
            raise Inconclusive("The results cannot be compared. The test set needs several cases of every outcome.")
        if reason := found.reference_limits.reason:
            raise Inconclusive(f"{reason} So it cannot show what the model misses.")
        return []
    if _size(found.gap, record, found.metric) > limit:  # a matter for `overfitting`
        return []
    return [
        Finding(
            severity="low",
            title="The model misses patterns that its features hold",
            message=f"Its {record.label(found.metric)} is {wording.estimate(found.reference.first)} on the test set, "
            f"and {wording.point(found.gap.first)} in training, while {_against_reference(found)}.",
            advice="Allow curves and interactions, or regularise less. If it is simple on purpose, say so.",
        )
    ]


@analysis("design.other_sets", "Results on the training and validation sets")
def other_sets(study: Study) -> Evidence[None]:
    if not (scored := {role: sums for role in ("train", "validation") if (sums := sums_of(study, role))}):
        raise NotApplicable("No other set has outcomes and predictions.")
    rows = [row for role, sums in scored.items() for row in measures(sums, metrics_of_set(study, role), dataset=role)]
    return Evidence(None, rows)
