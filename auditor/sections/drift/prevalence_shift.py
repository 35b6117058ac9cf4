"""Compares the outcome's distribution between sets, and checks for label shift."""

import numpy as np

from auditor.analysis.measures import interval
from auditor.analysis.needs import give_training_or
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.drift.periods import dataset_pairs
from auditor.sections.drift.results import DriftTag, OutcomeShift
from auditor.stats.cases import Cases
from auditor.stats.contrasts import conservative_p_value
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import Metric, mean_of
from auditor.stats.metrics.binary import EVENTS, prevalence
from auditor.stats.metrics.multiclass import of_class
from auditor.stats.metrics.rates import exposure_of, per_exposure
from auditor.stats.significance import rows_for_half_width
from auditor.study.dataset import SEARCH_ROWS, Dataset
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.wording import about, decimals_of, estimate, number

SMALLEST_SHARE = 1e-6  # a share of 0 or 1 has no odds
MEAN = mean_of(EVENTS)  # the total of the outcome, also where that is a number


@analysis("drift.outcomes", "Shifts in the outcome")
def outcomes(study: Study) -> Evidence[list[OutcomeShift]]:
    if study.traits.has_series:
        raise NotApplicable("The outcome of a forecast is expected to move with time.")
    known = [pair for pair in dataset_pairs(study) if all(dataset.has_outcomes for dataset in pair)]
    if not known:
        raise NotAssessed(
            f"It needs outcomes in the test set and another. {give_training_or(study, 'data.monitoring')}"
        )
    return Evidence([_outcome_shift(study, *pair) for pair in known])


def _outcomes(rows: Rows) -> Cases:
    """Return the outcomes, as rates if they have an exposure, so that shorter exposures are no shift."""
    return per_exposure(rows.facts)


def _spread(cases: Cases) -> float:
    """Return the standard deviation of the outcomes, or of their rates weighted by exposure."""
    return float(np.sqrt(np.cov(per_exposure(cases).actual, aweights=exposure_of(cases), ddof=0)))


def _outcome_shift(study: Study, reference: Dataset, later: Dataset) -> OutcomeShift:
    """Return the shift of the class whose share moved most, or of the mean of a numeric outcome."""
    classes = list(enumerate(study.task.classes))
    if study.traits.has_positive_class:  # the negative class only mirrors the positive one
        classes = classes[1:]
    has_classes = study.traits.has_classes
    metrics: dict[str | None, Metric] = (
        {label: of_class(prevalence, i) for i, label in classes} if has_classes else {None: MEAN}
    )
    tallies = [dataset.tally(metrics.values(), view=_outcomes) for dataset in (reference, later)]
    spread = None if has_classes else _spread(reference.sample(SEARCH_ROWS).outcomes)
    found = []
    for label, metric in metrics.items():
        before, after = (each.measure(metric) for each in tallies)
        gap = difference(after, before)
        size, *ends = _sizes(before, gap, spread)
        found.append(
            OutcomeShift(
                reference=reference.role,
                later=later.role,
                label=label,
                before=interval(before),
                after=interval(after),
                size=size,
                largest=np.max(ends),
                p_value=np.fmin(conservative_p_value(gap)[0] * len(metrics), 1),
            )
        )
    return max(found, key=_importance)


def _importance(shift: OutcomeShift) -> tuple[bool, float]:
    """Rank significant shifts by their size, and then the others by how large they could be."""
    size = shift.size if shift.is_significant else shift.largest
    return shift.is_significant, 0 if size is None else size


def _sizes(before: Estimates, gap: Estimates, spread: float | None) -> np.ndarray:
    """Return the size of the gap and of its confidence bounds: in standard deviations, or as an odds ratio less 1."""
    moves = np.concatenate([gap.value, gap.low, gap.high])
    if spread is not None:
        return np.abs(moves) / max(spread, 1e-12)
    shares = (before.value + np.append(0, moves)).clip(SMALLEST_SHARE, 1 - SMALLEST_SHARE)
    odds = shares / (1 - shares)
    return np.maximum(odds[1:] / odds[0], odds[0] / odds[1:]) - 1


@check(
    "prevalence-shift",
    "Is the outcome as common in every set?",
    reads=outcomes,
    limit=0.25,
    explains=[Tag.PROBABILITIES, Tag.GRADE_CALIBRATION],
    distorts="observed_expected",
    tags=[DriftTag.OUTCOMES, Tag.DATA_SHIFT, Tag.DRIFT],
    related=[Tag.SPLIT_FAULT],
)
def prevalence_shift(found: list[OutcomeShift], record: Record, limit: float) -> list[Finding]:
    """Compares the outcome between the training and the test set, and between the test and the monitoring set.

    For classes the limit is on the odds: at 0.25, the odds of a class must be 1.25 times as high in one set as in
    the other, as for 24% against 20%, and chance must not explain it. That finding is medium. For a number, the limit
    is a move of its mean in standard deviations, and the finding is low, since a sound model may follow such a move.
    """
    if shifted := [each for each in found if each.is_past(limit)]:
        return [_finding(record, each) for each in shifted]
    for each in found:
        if not each.is_within(limit):
            rows = min(record.study.sets[role].rows for role in (each.reference, each.later))
            size, largest, edge = np.log1p(np.array([each.size, each.largest, limit], float))
            estimated = rows_for_half_width(rows, largest - size, abs(edge - size))
            needed = 2 * rows if estimated is None else max(estimated, 2 * rows)
            raise Inconclusive(
                f"A shift past the limit in the {SET_NAMES[each.later]} set is neither shown nor ruled out. "
                f"About {about(needed)} {record.terms.cases} in each set would settle it."
            )
    return []


def _finding(record: Record, shift: OutcomeShift) -> Finding:
    reference, later, cases = SET_NAMES[shift.reference], SET_NAMES[shift.later], record.terms.cases
    assert shift.after.value is not None and shift.before.value is not None
    rose, rows = shift.after.value > shift.before.value, record.study.sets[shift.later].rows
    cause = "sampled or labelled differently" if shift.later == "test" else "labelled differently, or is not yet ripe"
    if shift.label is None:
        title = f"The outcome is {'higher' if rose else 'lower'} in the {later} set than in the {reference} set"
        message = (
            f"Its mean over {record.cases(rows)} is {estimate(shift.after)}, against {estimate(shift.before)}: "
            f"{number(shift.size, 1)} standard deviations apart. A model that does not follow this is biased."
        )
    else:
        what = "The outcome" if record.traits.has_positive_class else f"The class “{shift.label}”"
        title = f"{what} is {'more' if rose else 'less'} common in the {later} set than in the {reference} set"
        after, before = (each.mapped(lambda share: 100 * share) for each in (shift.after, shift.before))
        now, low, high, was = (
            f"{number(each, decimals_of(after))}%" for each in (after.value, after.low, after.high, before.value)
        )
        message = (
            f"It is {now} ({low} to {high}) of {record.cases(rows)}, against {was}. Precision, calibration and the "
            "worth of decisions all depend on this share."
        )
    return Finding(
        severity="low" if shift.label is None else "medium",
        title=title,
        message=message,
        advice=f"Find out whether one set was {cause}. If the change is real, recalibrate the model on recent {cases}.",
        columns=[record.card.columns.target],
        about=shift.later,
        dataset=shift.later,
    )
