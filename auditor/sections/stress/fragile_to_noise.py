"""The check that a slight error in one number does not cost far more than its size would explain."""

from typing import NamedTuple

import numpy as np

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.registry import Inconclusive, NotAssessed, check
from auditor.probes.effects import worse
from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.stress.noise import SLIGHT, noise
from auditor.sections.stress.results import Noise, Sensitivity, Shift
from auditor.sections.stress.sentences import in_doubt
from auditor.stats.significance import ALPHA, holm

WILD = 0.5  # a movement of ten times the noise, so that the loss needs no more than its interval to show it


class Loss(NamedTuple):
    """As shares of the model's lead over chance."""

    feature: Sensitivity
    shift: Shift
    least: float
    size: float
    most: float


@check("fragile-to-noise", "Does the model withstand slight errors of measurement?", reads=noise, limit=0.2)
def fragile_to_noise(found: Noise, record: Record, limit: float) -> list[Finding]:
    """Adds noise of 5% of a feature's standard deviation to one feature at a time; less where values crowd together,
    or vary less within a series or query.

    Even a model that rests wholly on that feature should lose no more than about 5% of its lead over chance. The
    finding is medium when it loses the limit's share (a fifth) or more, and chance does not explain that. It is
    typical of a model that subtracts two nearly equal features, or has memorised exact values. It is low for numbers
    that the model treats as codes, since those are not measured.
    """
    if found.skill is None:
        raise NotAssessed(needs.remedy("actual"))
    if side_of(found.skill) <= 0:
        raise Inconclusive(
            f"The model is not clearly better than chance on these {record.terms.cases}, so it has little to lose."
        )
    scale = worse(record.metrics[str(record.study.headline)]) / (found.skill.value or np.nan)
    losses = [loss for each in found.features if (loss := _loss(each, scale))]
    if not losses:
        raise Inconclusive("The loss could not be estimated: the model failed on the noisy values.")
    p_values = holm(np.array([loss.shift.p_value for loss in losses], float))
    fragile = [loss for loss, p_value in zip(losses, p_values, strict=True) if _is_shown(loss, p_value, limit)]
    if not fragile and any(loss.most >= limit for loss in losses):
        raise Inconclusive(f"A loss out of proportion {in_doubt(record, found.rows)}")
    fragile.sort(key=lambda loss: -loss.size)
    kinds = ([loss for loss in fragile if loss.feature.like_codes == like_codes] for like_codes in (False, True))
    return [_finding(record, found, alike) for alike in kinds if alike]


def _loss(feature: Sensitivity, scale: float) -> Loss | None:
    match feature.shift:
        case Shift(change=Interval(low=float(low), value=float(value), high=float(high))) as shift:
            return Loss(feature, shift, *sorted(scale * end for end in (low, value, high)))
    return None


def _is_shown(loss: Loss, p_value: float, limit: float) -> bool:
    is_wild = loss.feature.moved is not None and loss.feature.moved >= WILD and loss.least > 0
    return loss.size >= limit and (is_wild or (loss.least > min(SLIGHT, limit) and p_value < ALPHA))


def _finding(record: Record, found: Noise, losses: list[Loss]) -> Finding:
    names, (worst, shift, _, lost, _) = [loss.feature.name for loss in losses], losses[0]
    flips = f", and reverses {wording.percent(worst.flipped.value)} of the decisions" if worst.flipped else ""
    if worst.like_codes:
        why = "The model treats these numbers as codes: neighbouring values give unrelated outputs."
        advice = "If they are codes, check them against a list on entry. If they are measured, smooth the model."
    else:
        why = "The model needs more exact inputs than measurements usually are."
        advice = (
            "Confirm that these inputs are that exact in use. If the model takes the difference of two large "
            "readings, measure the difference itself; otherwise regularise it."
        )
    return Finding(
        severity="low" if worst.like_codes else "medium",
        title=f"A slight error in {wording.listed(names, 3, 'or')} costs "
        f"{'all' if lost >= 1 else wording.percent(lost)} of the model's lead over chance",
        message=f"On {found.rows:,} {record.terms.cases}, noise of at most {wording.percent(SLIGHT)} of the spread of "
        f"{worst.name} changes {record.label(shift.metric)} by {wording.estimate(shift.change, signed=True)}{flips}. "
        f"{why}",
        advice=advice,
        columns=names,
        about="codes" if worst.like_codes else "",
    )
