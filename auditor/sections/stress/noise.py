"""What a slight error in one number costs the model."""

import numpy as np
import pandas as pd

from auditor.analysis import needs
from auditor.analysis.measures import interval, measures
from auditor.analysis.registry import Evidence, NotApplicable, analysis
from auditor.probes.copies import Copy, answers
from auditor.probes.domains import quantities
from auditor.probes.outputs import mean_movement, movement, outputs
from auditor.probes.perturbing import column_of, floats
from auditor.sections.stress.changes import noisy
from auditor.sections.stress.plan import sample_of
from auditor.sections.stress.results import Noise, Sensitivity
from auditor.sections.stress.shifts import compared, list_of, skill_of
from auditor.stats.cases import Cases
from auditor.study.rows import Rows
from auditor.study.study import Study

SLIGHT = 0.05  # standard deviations
SCREENED_ROWS = 200
FEWEST_MEASURED, MOST_MEASURED = 2, 20
NOTABLE = 0.1  # a mean movement of the output, in its standard deviations
NEIGHBOURS = 0.05  # the share of the cases, on either side of a value, that tell how crowded it is
SPAN_IN_SD = 0.1  # a little less than either side spans in the middle of a normal distribution
STEADY = 0.5  # how far the output must follow the sign of the errors, from 0 to 1


@analysis("stress.noise", "Sensitivity to slight noise")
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
    for name, each in zip(results, compared(study, rows, list(results.values()), metrics), strict=True):
        features.append(
            Sensitivity(
                name=name,
                moved=mean_movement(study, rows.cases, results[name]),
                flipped=each.flipped,
                shift=next(iter(each.shifts), None),
                like_codes=_is_like_codes(study, rows, name, results[name]),
            )
        )
        found += measures(each.sums, metrics, only=[each.place], paired=metrics, scenario=f"Slight noise in {name}")
    skill = interval(skill_of(study, rows, metrics[0])) if metrics else None
    part = Noise(size=SLIGHT, rows=len(rows), screened=len(screened), skill=skill, features=features)
    return Evidence(part, found, workpapers={"fragile-to-noise": lambda: _most_moved(study, rows, results)})


def _most_moved(study: Study, rows: Rows, results: dict[str, Cases]) -> pd.DataFrame:
    versions = {"model output": rows.cases} | {f"with noise in {name}": cases for name, cases in results.items()}
    which = np.max([movement(study, rows.cases, cases) for cases in versions.values()], axis=0) >= NOTABLE
    return rows.workpaper(which, **{name: study.task.signal(cases)[which] for name, cases in versions.items()})


def _with_noise(study: Study, rows: Rows, names: list[str]) -> dict[str, Cases]:
    return answers(study, rows, {name: Copy({name: _slightly_off(study, rows, name)}) for name in names})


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
