"""Finds the groups whose predictions are off: from the truth first, and then by more than those of other groups."""

import numpy as np

from auditor.record.base import Group
from auditor.sections.subgroups.breakdowns import governed, groupings
from auditor.sections.subgroups.residuals import Departure, departure_sums, departures
from auditor.sections.subgroups.search import Compared, Contrast, GroupTest, Hit, picked, search
from auditor.sections.subgroups.sizes import wanted_side
from auditor.sections.subgroups.tracing import trace
from auditor.stats.contrasts import cautious_p_value
from auditor.stats.metric import Metric
from auditor.stats.metrics.regression import BELOW_ZERO
from auditor.stats.significance import ALPHA, holm
from auditor.stats.sums import Sums
from auditor.study.groups import Grouping
from auditor.study.memoize import memoize
from auditor.study.study import Study

MISCALIBRATION = "subgroup-miscalibration"
SHIFT_LIMIT = 0.25  # as for the calibration of the whole test set


def shift_limit(study: Study) -> float:
    return study.card.limits.get(MISCALIBRATION, SHIFT_LIMIT)


def has_calibration(study: Study) -> bool:
    """Whether there are outcomes, and predictions whose level can be held against them."""
    traits, test = study.traits, study.test
    return traits.predicts_outcomes and test.has_outcomes and test.example.cases.has(traits.calibrated_output)


@memoize
def misfits(study: Study) -> tuple[list[Hit], int]:
    """Return the hits, those that break the card's criterion first, and the number of comparisons made.

    A hit's gap is the group's departure from its own predictions.
    """
    if not has_calibration(study):
        return [], 0
    found, limit = departures(study), shift_limit(study)
    declared = governed(study) if study.card.fairness.criterion == "calibration" else []
    tests = [_test(study, each, found.level, each in declared) for each in groupings(study)]
    tests += [_test(study, each, found.slope, False) for each in groupings(study)]
    hits, comparisons = search(tests, limit / 2)
    # Two groups that are off in opposite ways can differ materially while each is within the limit.
    furthest = {hit.test: hit for hit in sorted(hits, key=lambda hit: hit.size)}
    hits = [hit for hit in hits if hit.size >= limit or furthest[hit.test] is hit]
    if not found.at_face_value:
        hits = [hit for hit in hits if not _is_mirror_image(study, hit, hits)]
    return sorted(hits, key=lambda hit: not hit.test.declared), comparisons


@memoize
def reported_misfits(study: Study) -> tuple[dict[Hit, list[Group]], int]:
    return trace(study, misfits(study)[0], shift_limit(study))


@memoize
def level_contrasts(study: Study) -> list[Contrast]:
    """Return a contrast for each scale on which a bias can be material. Only one that is small on all is small."""
    found = departures(study)
    if not _is_amount(study):
        return [found.level.between]
    log_ratio = Metric("log observed / expected", "", "", lambda s: np.log(s[found.outcome] / s[found.predicted]))
    relative = Contrast(log_ratio, 0, lambda gap, *_: np.expm1(np.abs(gap)), found.level.between.can_judge)
    return [found.level.between, relative]


def is_level(hit: Hit) -> bool:
    return hit.metric.name == "level"


def is_favoured(study: Study, hit: Hit) -> bool:
    """Whether the error is in the direction that the people in the group want."""
    wanted = {"positive": -1, "negative": 1, None: 0}[wanted_side(study)]
    return is_level(hit) and hit.sign == wanted


def _is_mirror_image(study: Study, hit: Hit, hits: list[Hit]) -> bool:
    """A score has no truth of its own, so each of two groups departs from the other. The worse off is kept."""
    both = [each for each in hits if each.test is hit.test and each.grouping.size == 2]
    return bool(both) and hit is not min(both, key=lambda each: (is_favoured(study, each), -each.size))


def _test(study: Study, grouping: Grouping, departure: Departure, declared: bool) -> GroupTest:
    """Only a group whose own departure is significant gets a size, and its p-value is that of its gap from others."""
    sums, contrast, limit = departure_sums(study, grouping), departure.between, shift_limit(study)
    own, scale = sums.measure(departure.own), _scale(study, sums, departure)
    side = np.sign(own.value)
    is_tested = contrast.can_judge(sums) & contrast.can_judge(sums.rest())
    own_p_value = np.where(is_tested, cautious_p_value(own, departure.error(sums)), np.nan)
    is_off = holm(own_p_value) < (1 - own.confidence if declared else ALPHA)

    def p_value_against(others: Sums) -> np.ndarray:
        found = contrast(sums, others)
        return np.where(side * found.gap.value * scale >= limit, np.fmin(found.p_value, 1), 1)

    p_value = p_value_against(sums.rest())
    if grouping.size > 2 and departures(study).at_face_value:
        # Where most groups are off, each is much like the rest, and only the group that is least so shows the gap.
        common = sums.measure(contrast.metric)
        ends = np.where(is_tested, [common.high, -common.low], np.inf)
        lowest, highest = np.nan_to_num(ends, nan=np.inf).argmin(axis=1)
        pairwise = p_value_against(picked(sums, np.where(side > 0, lowest, highest)))
        p_value = np.minimum(2 * np.minimum(p_value, pairwise * (grouping.size - 1)), 1)
    near, far = np.where(side > 0, (own.low, own.high), (own.high, own.low))
    sizes = (np.where(is_off, side * each * scale, np.nan) for each in (own.value, near, far))
    compared = Compared(own, own, own, np.where(is_tested, p_value, np.nan), *sizes)
    return GroupTest(grouping, contrast, compared, declared)


def _scale(study: Study, sums: Sums, departure: Departure) -> np.ndarray:
    """Return what turns each group's departure into a size on the scale of the limit.

    A bias in an amount or a count is also judged as observed over expected, since the errors of single cases may dwarf
    it.
    """
    found, own = departures(study), sums.measure(departure.own).value
    scale = departure.between.size(np.ones(len(own)), sums, sums)
    if departure is found.level:
        observed, predicted = sums.mean(found.outcome), sums.mean(found.predicted)
        if _is_amount(study):
            excess = np.abs(observed - predicted) / np.maximum(np.minimum(observed, predicted), 0)
            scale = np.fmax(scale, np.minimum(excess, 1) / np.abs(own))
        return np.where(
            own * (observed - predicted) > 0, scale, 0
        )  # a finding must agree with the means that it quotes
    return scale


@memoize
def _is_amount(study: Study) -> bool:
    return not study.task.classes and not study.test.tally([BELOW_ZERO])[BELOW_ZERO][0, 0]
