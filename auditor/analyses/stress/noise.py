"""Whether a slight error in one number costs the model far more than its size would explain."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.measures import interval, measures
from auditor.analyses.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analyses.stress.changes import noisy
from auditor.analyses.stress.plan import sample_of
from auditor.analyses.stress.shifts import compared, list_of, skill_of
from auditor.probes.copies import Copy, predict
from auditor.probes.domains import quantities
from auditor.probes.effects import movement, outputs
from auditor.probes.perturbing import column_of, floats
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.stress import Noise, Sensitivity, Shift
from auditor.stats.cases import Cases
from auditor.stats.significance import EVIDENCE, holm
from auditor.study.rows import Rows
from auditor.study.study import Study

SLIGHT = 0.05  # standard deviations
SCREENED_ROWS = 200
FEWEST_MEASURED, MOST_MEASURED = 2, 20
NOTABLE = 0.1  # a mean movement of the output, in its standard deviations
WILD = 0.5  # such a movement is ten times the noise, so the loss needs no more than its interval to show it
NEIGHBOURS = 0.05  # the share of the cases, on either side of a value, that tell how crowded it is
SPAN_IN_SD = 0.1  # a little less than either side spans in the middle of a normal distribution
STEADY = 0.5  # how far the output must follow the sign of the errors, from 0 to 1


@analysis("Sensitivity to slight noise")
def noise(study: Study) -> Evidence[Noise]:
    """Every number is screened on a few rows by the output alone; the loss is measured for those that move it most."""
    needs.model(study)
    if not quantities(study):
        raise NotApplicable("The model has no feature that is a measured number.")
    few = study.test.sample(SCREENED_ROWS)
    screened = {
        name: movement(study, few.cases, cases).mean()
        for name, cases in _with_noise(study, few, list(quantities(study))).items()
    }
    ranked = sorted(screened, key=lambda name: -screened[name])[:MOST_MEASURED]
    chosen = [name for place, name in enumerate(ranked) if place < FEWEST_MEASURED or screened[name] >= NOTABLE]

    rows, metrics = sample_of(study), [study.headline] if study.headline else []
    results, features, found = _with_noise(study, rows, chosen), [], []
    moved = {name: movement(study, rows.cases, cases) for name, cases in results.items()}
    for name, each in zip(results, compared(study, rows, list(results.values()), metrics), strict=True):
        features.append(
            Sensitivity(
                name=name,
                moved=np.average(moved[name], weights=rows.cases.weights),
                flipped=each.flipped,
                shift=next(iter(each.shifts), None),
                like_codes=_is_like_codes(study, rows, name, results[name]),
            )
        )
        found += measures(each.sums, metrics, only=[each.place], paired=metrics, scenario=f"Slight noise in {name}")
    skill = interval(skill_of(study, rows, metrics[0])) if metrics else None
    part = Noise(size=SLIGHT, rows=len(rows), screened=len(screened), skill=skill, features=features)
    versions = {"model output": rows.cases} | {f"with noise in {name}": cases for name, cases in results.items()}

    def paper() -> pd.DataFrame:
        which = np.max([np.zeros(len(rows)), *moved.values()], axis=0) >= NOTABLE
        return rows.workpaper(which, **{name: study.task.signal(cases)[which] for name, cases in versions.items()})

    return Evidence(part, found, workpapers={"fragile-to-noise": paper})


def _with_noise(study: Study, rows: Rows, names: list[str]) -> dict[str, Cases]:
    results = predict(study, rows, [Copy({name: _slightly_off(study, rows, name)}) for name in names])
    return {name: cases for name, cases in zip(names, results, strict=True) if isinstance(cases, Cases)}


def _slightly_off(study: Study, rows: Rows, name: str) -> np.ndarray:
    """An error is slight only if it is small beside the feature's spread, and beside that among like cases.

    A few large values, or a few large series, would otherwise make it swamp the differences between all the others.
    """
    domain, values = quantities(study)[name], floats(column_of(rows, name))
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return column_of(rows, name)
    place = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
    below, above = (
        ordered.take((place + side * NEIGHBOURS * len(ordered)).astype(np.intp), mode="clip") for side in (-1, 1)
    )
    scale = np.minimum(domain.spread, np.minimum(above - values, values - below) / SPAN_IN_SD)
    if study.card.columns.query or study.card.columns.series:
        scale = np.fmin(scale, pd.Series(values).groupby(list_of(study, rows)).transform("std").to_numpy())
    return noisy(study, rows, domain, SLIGHT * scale)


def _is_like_codes(study: Study, rows: Rows, name: str, cases: Cases) -> bool:
    """Whole or repeated numbers, at which the output jumps up and down without following them."""
    values = floats(column_of(rows, name))
    if not (quantities(study)[name].is_whole or len(np.unique(values)) < len(rows) / 2):
        return False
    direction = np.nan_to_num(np.sign(_slightly_off(study, rows, name) - values))
    change = outputs(study, cases) - outputs(study, rows.cases)
    return bool(np.abs(direction @ change).sum() < STEADY * np.abs(change).sum())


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
    skill, cases = found.skill.value or 0, record.terms.cases
    if (found.skill.low or 0) <= 0:
        raise Inconclusive(f"The model is not clearly better than chance on these {cases}, so it has little to lose.")
    sign = -1 if record.metrics[str(record.study.headline)].better == "higher" else 1
    measured = [(each, each.shift) for each in found.features if each.shift and each.shift.change.low is not None]
    if not measured:
        raise Inconclusive("The loss could not be estimated: the model failed on the noisy values.")
    ends = np.sort(
        [[sign * (end or 0) / skill for end in (s.change.low, s.change.value, s.change.high)] for _, s in measured]
    )
    p_values = holm(np.array([shift.p_value for _, shift in measured], float))
    is_wild = np.array([(each.moved or 0) >= WILD for each, _ in measured]) & (ends[:, 0] > 0)
    is_fragile = (ends[:, 1] >= limit) & (is_wild | (ends[:, 0] > min(SLIGHT, limit)) & (p_values < EVIDENCE))
    if not is_fragile.any():
        if ends[:, 2].max() >= limit:
            more = wording.about(4 * found.rows)
            raise Inconclusive(
                f"A loss out of proportion can be neither shown nor ruled out. About {more} {cases} may settle it."
            )
        return []
    fragile = sorted(np.flatnonzero(is_fragile), key=lambda place: -ends[place, 1])
    return [
        _finding(record, found, [measured[place][0].name for place in own], *measured[own[0]], ends[own[0], 1])
        for like_codes in (False, True)
        if (own := [place for place in fragile if measured[place][0].like_codes == like_codes])
    ]


def _finding(record: Record, found: Noise, names: list[str], worst: Sensitivity, shift: Shift, lost: float) -> Finding:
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
