"""Whether a slight error in one number costs the model far more than its size would explain."""

import numpy as np
import pandas as pd

from auditor import wording
from auditor.analyses import needs
from auditor.analyses.measures import interval, measures
from auditor.analyses.registry import Evidence, Inconclusive, NotApplicable, NotAssessed, analysis, check
from auditor.analyses.stress.changes import noisy
from auditor.analyses.stress.plan import sample_of
from auditor.analyses.stress.shifts import flips_in, shifts, skill_of, tallied
from auditor.probes.copies import Copy, predict
from auditor.probes.domains import quantities
from auditor.probes.effects import movement
from auditor.record.record import Record
from auditor.record.rows import Finding
from auditor.record.sections.stress import Noise, Sensitivity
from auditor.stats.cases import Cases
from auditor.stats.significance import EVIDENCE, holm
from auditor.study.rows import Rows
from auditor.study.study import Study

SLIGHT = 0.05  # standard deviations
SCREENED_ROWS = 200
FEWEST_MEASURED, MOST_MEASURED = 2, 20
NOTABLE = 0.1  # a mean movement of the output, in its standard deviations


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
    before, results, features, found = rows.tally(metrics), _with_noise(study, rows, chosen), [], []
    moved = {name: movement(study, rows.cases, cases) for name, cases in results.items()}
    for name, cases in results.items():
        after = tallied(study, rows, cases, metrics)
        shift = next(iter(shifts(before, after, metrics)), None)
        mean = np.average(moved[name], weights=cases.weights)
        features.append(Sensitivity(name=name, moved=mean, flipped=flips_in(study, after), shift=shift))
        found += measures(after, metrics, paired=metrics, scenario=f"Slight noise in {name}")
    skill = interval(skill_of(study, rows, before, metrics[0])) if metrics else None
    part = Noise(size=SLIGHT, rows=len(rows), screened=len(screened), skill=skill, features=features)
    outputs = {"model output": rows.cases} | {f"with noise in {name}": cases for name, cases in results.items()}

    def paper() -> pd.DataFrame:
        which = np.max([np.zeros(len(rows)), *moved.values()], axis=0) >= NOTABLE
        return rows.workpaper(which, **{name: study.task.signal(cases)[which] for name, cases in outputs.items()})

    return Evidence(part, found, workpapers={"fragile-to-noise": paper})


def _with_noise(study: Study, rows: Rows, names: list[str]) -> dict[str, Cases]:
    known = quantities(study)
    results = predict(study, rows, [Copy({name: noisy(study, rows, known[name], SLIGHT)}) for name in names])
    return {name: cases for name, cases in zip(names, results, strict=True) if isinstance(cases, Cases)}


@check("fragile-to-noise", "Does the model withstand slight errors of measurement?", reads=noise, limit=0.2)
def fragile_to_noise(found: Noise, record: Record, limit: float) -> list[Finding]:
    """Adds noise of 5% of a feature's standard deviation to one feature at a time.

    Even a model that rests wholly on that feature should lose no more than about 5% of its lead over chance. The
    finding is medium when it loses the limit's share (a fifth) or more, and chance does not explain that. It is
    typical of a model that subtracts two nearly equal features, or has memorised exact values.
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
    is_fragile = (ends[:, 1] >= limit) & (ends[:, 0] > min(SLIGHT, limit)) & (p_values < EVIDENCE)
    if not is_fragile.any():
        if ends[:, 2].max() >= limit:
            more = wording.about(4 * found.rows)
            raise Inconclusive(
                f"A loss out of proportion can be neither shown nor ruled out. About {more} {cases} may settle it."
            )
        return []
    names = [each.name for (each, _), fragile in zip(measured, is_fragile, strict=True) if fragile]
    worst, shift = measured[place := int(np.where(is_fragile, ends[:, 1], -np.inf).argmax())]
    flips = f", and reverses {wording.percent(worst.flipped.value)} of the decisions" if worst.flipped else ""
    lost = "all" if ends[place, 1] >= 1 else wording.percent(ends[place, 1])
    return [
        Finding(
            severity="medium",
            title=f"A slight error in {wording.listed(names, 3, 'or')} costs {lost} of the model's lead over chance",
            message=f"On {found.rows:,} {cases}, noise of {wording.percent(SLIGHT)} of the spread of {worst.name} "
            f"changes {record.label(shift.metric)} by {wording.estimate(shift.change, signed=True)}{flips}. "
            "The model needs more exact inputs than measurements usually are.",
            advice="Confirm that these inputs are that exact in use. If the model takes the difference of two large "
            "readings, measure the difference itself; otherwise regularise it.",
            columns=names,
        )
    ]
