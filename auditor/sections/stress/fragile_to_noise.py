"""Measures what slight noise in one numeric feature costs, and checks that the loss is in proportion."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.probes.budget import affordable
from auditor.probes.domains import numeric_domains
from auditor.probes.outputs import mean_movement, movement, output_matrix
from auditor.probes.perturbing import PerturbedCopy, column_of, floats, successful_predictions
from auditor.record.base import Interval, side_of
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.sections.stress.comparisons import compare_versions, lead_over_chance, list_codes, undecided_sentence
from auditor.sections.stress.plan import stress_sample
from auditor.sections.stress.results import MetricShift, NoiseResults, NoiseSensitivity, StressTag
from auditor.sections.stress.thresholds import ERRATIC_MOVEMENT, MIN_SIGN_AGREEMENT, NOISE_SD, NOTABLE_MOVEMENT
from auditor.sections.stress.trials import add_noise
from auditor.stats.cases import Cases
from auditor.stats.significance import ALPHA, holm
from auditor.study.rows import Rows
from auditor.study.study import Study

SCREENED_ROWS = 200
FEWEST_MEASURED, MOST_MEASURED = 2, 20  # features whose loss is measured after the screen
NEIGHBOURS = 0.05  # the share of the cases, on either side of a value, that measures the local density
SPAN_IN_SD = 0.1  # about what that share spans at the centre of a normal distribution, rounded down


@analysis("stress.noise", "Sensitivity to slight noise")
def noise(study: Study) -> Evidence[NoiseResults]:
    """Screen every numeric feature by output movement on a few rows, then measure the loss for the most sensitive."""
    needs.model(study)
    if not numeric_domains(study):
        raise NotApplicable("The model has no feature that is a measured number.")
    few = study.test.sample(affordable(study, SCREENED_ROWS, len(numeric_domains(study))))
    screened = {
        name: movement(study, few.cases, cases).mean()
        for name, cases in _with_noise(study, few, list(numeric_domains(study))).items()
    }
    ranked = sorted(screened, key=lambda name: -screened[name])[:MOST_MEASURED]
    chosen = [
        name for place, name in enumerate(ranked) if place < FEWEST_MEASURED or screened[name] >= NOTABLE_MOVEMENT
    ]

    rows, metrics = stress_sample(study), [study.headline] if study.headline else []
    results, features, found = _with_noise(study, rows, chosen), [], []
    for name, each in zip(results, compare_versions(study, rows, list(results.values()), metrics), strict=True):
        features.append(
            NoiseSensitivity(
                name=name,
                moved=mean_movement(study, rows.cases, results[name]),
                flipped=each.flipped,
                shift=next(iter(each.shifts), None),
                like_codes=_acts_as_categorical(study, rows, name, results[name]),
            )
        )
        found += measures(each.sums, metrics, only=[each.place], paired=metrics, scenario=f"Slight noise in {name}")
    skill = interval(lead_over_chance(study, rows, metrics[0])) if metrics else None
    part = NoiseResults(size=NOISE_SD, rows=len(rows), screened=len(screened), skill=skill, features=features)
    return Evidence(part, found, workpapers={"fragile-to-noise": lambda: _most_moved(study, rows, results)})


def _most_moved(study: Study, rows: Rows, results: dict[str, Cases]) -> pd.DataFrame:
    versions = {"model output": rows.cases} | {f"with noise in {name}": cases for name, cases in results.items()}
    which = np.max([movement(study, rows.cases, cases) for cases in versions.values()], axis=0) >= NOTABLE_MOVEMENT
    return rows.workpaper(which, **{name: study.task.signal(cases)[which] for name, cases in versions.items()})


def _with_noise(study: Study, rows: Rows, names: list[str]) -> dict[str, Cases]:
    return successful_predictions(
        study, rows, {name: PerturbedCopy({name: _noisy_column(study, rows, name)}) for name in names}
    )


def _noisy_column(study: Study, rows: Rows, name: str) -> np.ndarray:
    """Return the column with noise scaled to the least of its overall, local and within-list spreads.

    With the overall spread alone, a few large values or series would make the noise swamp all other differences.
    """
    domain, values = numeric_domains(study)[name], floats(column_of(rows, name))
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return column_of(rows, name)
    place = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
    below, above = (
        ordered.take((place + side * NEIGHBOURS * len(ordered)).astype(np.intp), mode="clip") for side in (-1, 1)
    )
    scale = np.minimum(domain.spread, np.minimum(above - values, values - below) / SPAN_IN_SD)
    if study.card.columns.query or study.card.columns.series:
        scale = np.fmin(scale, pd.Series(values).groupby(list_codes(study, rows)).transform("std").to_numpy())
    return add_noise(study, rows, domain, NOISE_SD * scale)


def _acts_as_categorical(study: Study, rows: Rows, name: str, cases: Cases) -> bool:
    """Return whether the values are whole or repeated, and the output's jumps ignore the sign of the noise."""
    values = floats(column_of(rows, name))
    if not (numeric_domains(study)[name].is_whole or len(np.unique(values)) < len(rows) / 2):
        return False
    direction = np.nan_to_num(np.sign(_noisy_column(study, rows, name) - values))
    change = output_matrix(study, cases) - output_matrix(study, rows.cases)
    return bool(np.abs(direction @ change).sum() < MIN_SIGN_AGREEMENT * np.abs(change).sum())


class NoiseLoss(NamedTuple):
    """A loss and its confidence bounds, as shares of the model's lead over chance."""

    feature: NoiseSensitivity
    shift: MetricShift
    lower: float
    size: float
    upper: float


@check(
    "fragile-to-noise",
    "Does the model withstand slight errors of measurement?",
    reads=noise,
    limit=0.2,
    tags=[StressTag.UNUSUAL_INPUTS],
)
def fragile_to_noise(found: NoiseResults, record: Record, limit: float) -> list[Finding]:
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
    scale = -record.metrics[str(record.study.headline)].sign / (found.skill.value or np.nan)
    losses = [loss for each in found.features if (loss := _relative_loss(each, scale))]
    if not losses:
        raise Inconclusive("The loss could not be estimated: the model failed on the noisy values.")
    p_values = holm(np.array([loss.shift.p_value for loss in losses], float))
    fragile = [loss for loss, p_value in zip(losses, p_values, strict=True) if _is_fragile(loss, p_value, limit)]
    if not fragile and any(loss.upper >= limit for loss in losses):
        raise Inconclusive(f"A loss out of proportion {undecided_sentence(record, found.rows)}")
    fragile.sort(key=lambda loss: -loss.size)
    kinds = ([loss for loss in fragile if loss.feature.like_codes == like_codes] for like_codes in (False, True))
    return [_finding(record, found, alike) for alike in kinds if alike]


def _relative_loss(feature: NoiseSensitivity, scale: float) -> NoiseLoss | None:
    match feature.shift:
        case MetricShift(change=Interval(low=float(low), value=float(value), high=float(high))) as shift:
            return NoiseLoss(feature, shift, *sorted(scale * end for end in (low, value, high)))
    return None


def _is_fragile(loss: NoiseLoss, p_value: float, limit: float) -> bool:
    is_erratic = loss.feature.moved is not None and loss.feature.moved >= ERRATIC_MOVEMENT and loss.lower > 0
    return loss.size >= limit and (is_erratic or (loss.lower > min(NOISE_SD, limit) and p_value < ALPHA))


def _finding(record: Record, found: NoiseResults, losses: list[NoiseLoss]) -> Finding:
    names, (worst, shift, _, lost, _) = [loss.feature.name for loss in losses], losses[0]
    flips = f", and reverses {wording.percent(worst.flipped.value)} of the decisions" if worst.flipped else ""
    if worst.like_codes:
        why = "The model treats these numbers as codes: neighbouring values give unrelated outputs."
        advice = "If they are codes, check them against a list on entry. If not, ask for a smoother model."
    else:
        why = "The model needs more exact inputs than measurements usually are."
        advice = (
            "Confirm that these inputs are that exact in use. If the model takes the difference of two large "
            "readings, have the difference itself measured; otherwise ask the developers to regularise it."
        )
    return Finding(
        severity="low" if worst.like_codes else "medium",
        title=f"A slight error in {wording.listed(names, 3, 'or')} costs "
        f"{'all' if lost >= 1 else wording.percent(lost)} of the model's lead over chance",
        message=f"On {record.cases(found.rows)}, noise of at most {wording.percent(NOISE_SD)} of the spread "
        f"of “{worst.name}” changes {record.label(shift.metric)} by "
        f"{wording.estimate(shift.change, signed=True)}{flips}. {why}",
        advice=advice,
        columns=names,
        about="codes" if worst.like_codes else "",
    )
