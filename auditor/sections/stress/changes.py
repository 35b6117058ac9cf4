"""What each kind of scenario does to the features."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from auditor.probes.domains import Category, Quantity, domains, quantities
from auditor.probes.perturbing import (
    Changes,
    Column,
    as_column,
    blanked,
    chance,
    column_of,
    floats,
    with_numbers,
    with_value,
)
from auditor.sections.stress.settings import Scenario
from auditor.stats.resampling import mix
from auditor.study.rows import Rows
from auditor.study.study import Study
from auditor.tasks.columns import hashed


def changes_of(study: Study, rows: Rows, scenario: Scenario, size: float) -> Changes:
    """The new columns, were it to happen to every case."""
    if scenario.kind == "delayed":
        return _previous(study, rows, scenario.features)
    if scenario.kind == "extreme":
        return _extreme(study, rows, scenario.features)
    return {name: _changed(study, rows, scenario, name, size) for name in scenario.features}


def noisy(study: Study, rows: Rows, domain: Quantity, error: np.ndarray | float) -> Column:
    """With normal errors of this standard deviation. A sentinel gets none."""
    column = column_of(rows, domain.name)
    return _moved(column, domain, column + error * ndtri(chance(study, rows.key, f"noise {domain.name}")), domain.valid)


def _moved(column: Column, domain: Quantity, new: np.ndarray, within: tuple[float, float]) -> Column:
    old = floats(column)
    stays = (old == domain.sentinel) | (new == old)
    return with_numbers(column, np.where(stays, old, domain.nearest(new, within)))


def _changed(study: Study, rows: Rows, scenario: Scenario, name: str, size: float) -> Column:
    column, domain = column_of(rows, name), domains(study)[name]
    if scenario.kind == "missing":
        return blanked(column, chance(study, rows.key, f"missing {name}") < size)
    if scenario.kind == "source":
        stuck = domain.commonest if isinstance(domain, Category) else domain.tidy(np.array([domain.centre]))[0]
        return with_value(column, {"blank": np.nan, "zero": 0, "stuck": stuck}[scenario.failure])
    if isinstance(domain, Category):
        return with_value(column, domain.unseen)
    values, step = floats(column), size * domain.spread
    if scenario.kind == "noise":
        is_amount = domain.valid[0] >= 0 and domain.steps is None  # near zero, its error is in proportion to itself
        return noisy(study, rows, domain, np.minimum(step, size * values) if is_amount else step)
    if scenario.kind == "rounding":
        return _moved(column, domain, np.round(values / step) * step, domain.valid)
    direction = 1 if scenario.kind == "drift" else np.where(values < domain.centre, -1, 1)
    return _moved(column, domain, values + direction * step, domain.possible)


def _extreme(study: Study, rows: Rows, names: list[str]) -> Changes:
    """Each case gets the low or the high end of one feature."""
    place, end = np.divmod((chance(study, rows.key, "extreme") * 2 * len(names)).astype(np.intp), 2)
    changes, known = {}, quantities(study)
    for index, name in enumerate(sorted(names)):
        ends = known[name].nearest(np.array(known[name].valid), known[name].valid)
        changes[name] = with_numbers(column_of(rows, name), np.where(place == index, ends[end], np.nan))
    return changes


def _previous(study: Study, rows: Rows, names: list[str]) -> Changes:
    """From the entity's latest earlier row in the test set, sampled or not. A first row stays as it is."""
    column = study.card.columns.entity or study.card.columns.series

    def owners(part: Rows) -> np.ndarray:
        return hashed(part.frame[column]) if column else mix(np.zeros(len(part)))

    wanted = np.unique(owners(rows))

    def history(part: Rows) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        owner = owners(part)
        own = np.isin(owner, wanted) & (owner != 0) & ~pd.isna(part.time)
        places = pd.DataFrame({"owner": owner[own], "time": part.time[own], "key": part.key[own]})
        return [(places, part.frame.loc[own, names])]

    places, values = (pd.concat(parts, ignore_index=True) for parts in zip(*study.test.fold(history), strict=True))
    past = places.assign(source=len(rows) + places.index).sort_values(["time", "key"])
    now = pd.DataFrame({"owner": owners(rows), "time": rows.time}).dropna().sort_values("time").reset_index()
    found = pd.merge_asof(now, past, on="time", by="owner", allow_exact_matches=False).dropna(subset="source")
    source = np.arange(len(rows))
    source[found["index"]] = found["source"]
    return {name: as_column(pd.concat([rows.frame[name], values[name]])).take(source) for name in names}
