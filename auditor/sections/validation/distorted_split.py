"""Whether the split kept the classes in proportion."""

from math import isnan, nan

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.banding import by_outcome
from auditor.analysis.measures import is_significant
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, analysis, check
from auditor.analysis.views import without_predictions
from auditor.card.data import SET_NAMES
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.tags import Tag
from auditor.sections.validation import thresholds
from auditor.sections.validation.results import ClassShare, ClassShares
from auditor.stats.estimates import Estimates, difference
from auditor.stats.metric import ROWS, UNIT
from auditor.stats.significance import holm
from auditor.study.dataset import Dataset
from auditor.study.study import Study


@analysis("design.class_shares", "The classes in each set")
def class_shares(study: Study) -> Evidence[ClassShares]:
    needs.trait(study, study.traits.has_classes)
    needs.cases(study, "actual")
    classes = study.task.classes
    in_training, shares = _shares(needs.dataset(study, "train", outcomes=True), len(classes)), []
    for role in ("test", "validation"):
        if role in study.sets and study.sets[role].has_outcomes:
            found = _shares(study.sets[role], len(classes))
            p_values = holm(difference(found, in_training).p_value())
            shares += [
                ClassShare(
                    label=label,
                    dataset=role,
                    share=found.value[i],
                    in_training=in_training.value[i],
                    p_value=p_values[i],
                )
                for i, label in enumerate(classes)
            ]
    return Evidence(ClassShares(shares=shares))


def _shares(dataset: Dataset, classes: int) -> Estimates:
    sums = dataset.tally([ROWS], by_outcome(classes), without_predictions)
    return sums.estimate(sums.shares(), UNIT, pooled=True)


def _relative_difference(each: ClassShare) -> float:
    """Return the difference between the two shares over the larger, or NaN if either is unknown."""
    one, other = each.share, each.in_training
    if one is None or other is None:
        return nan
    return abs(one - other) / max(one, other) if one or other else 0


@check(
    "distorted-split",
    "Did the split keep the classes in proportion?",
    reads=class_shares,
    limit=thresholds.CLASS_SHARE_LIMIT,
    explains=[Tag.CALIBRATION],
    distorts="observed_expected",
    tags=[Tag.SPLIT_FAULT],
)
def distorted_split(found: ClassShares, record: Record, limit: float) -> list[Finding]:
    """Compares each class's share of the test and validation sets with its share of the training set.

    The limit is the part of the larger share by which they may differ. The finding is medium when, beyond chance, a
    class is absent from a set, or differs in a `validation.split` that is random or stratified; else it is low.
    Across times or sources shares may fairly change, which the drift section judges.
    """
    split, is_random = set(record.card.validation.split), record.card.validation.is_random_split
    has_new_sites = (sites := record.study.sites) is not None and sites.in_training != sites.tested
    may_change = not is_random and (
        record.card.expects_future or has_new_sites or bool(split & {"by_time", "external"})
    )
    absent = [each for each in found.shares if _relative_difference(each) == 1]
    changed = [
        each
        for each in found.shares
        if not may_change and _relative_difference(each) > limit and is_significant(each.p_value)
    ]
    if not (absent or changed):
        if may_change:
            raise NotApplicable("The sets come from different times or sources, so their shares may differ.")
        if any(isnan(_relative_difference(each)) for each in found.shares):
            raise Inconclusive("The share of a class could not be estimated in every set.")
        return []
    worst = max([*absent, *changed], key=lambda each: (is_significant(each.p_value), _relative_difference(each)))
    name = SET_NAMES[worst.dataset]
    if worst in absent:
        title = f"The {'training' if worst.share else name} set has no “{worst.label}” {record.terms.cases}"
        consequence = (
            "The model cannot have learnt this class." if worst.share else "The model is not tested on it there."
        )
    else:
        title = f"The split changes the share of “{worst.label}”"
        consequence = "Precision, accuracy and calibration depend on it, and only one share can be that of real use."
    return [
        Finding(
            severity="medium" if is_significant(worst.p_value) and (is_random or worst in absent) else "low",
            title=title,
            message=f"It is {wording.percent(worst.in_training)} of the training set and "
            f"{wording.percent(worst.share)} of the {name} set. {consequence}",
            advice="Ask for a stratified split in which only training rows are resampled, so that the test set has "
            "the shares that are met in use.",
        )
    ]
