"""Plays a reader of audit.json who knows everybody's groups, and tries to solve for what was withheld."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import orth

from auditor.study import groups
from auditor.study.groups import disclosure_of
from auditor.study.levels import MISSING, RARE
from auditor.study.privacy import Disclosure
from auditor.study.rows import Grouper
from tests.studies import card, record_of, scored, study_of

MINIMUM = 5


def staff(seed, count=None):
    """Teams within divisions, a copy of the divisions with a few moves, crossed columns, and years that nearly nest."""
    rng = np.random.default_rng(seed)
    count = count or rng.integers(150, 1500)

    def skewed(levels):
        return rng.choice(levels, count, p=rng.dirichlet(np.full(levels, 0.5)))

    def moved(codes):
        return np.where(np.arange(count) < rng.integers(1, 4), np.roll(codes, 7), codes)

    team = np.where(rng.random(count) < 5 / count, rng.integers(12, 16, count), skewed(12))
    division = rng.integers(0, 4, 16)[team]
    codes = {"team": team, "division": division, "floor": moved(division), "sex": skewed(2), "origin": skewed(4)}
    table = pd.DataFrame({name: [f"{name}{each}" for each in column] for name, column in codes.items()})
    table["origin"] = table["origin"].mask(rng.random(count) < 2 / count)
    table["hired"] = pd.to_datetime([f"{2000 + each}-06-01" for each in moved(team % 5)])
    table = table.rename_axis("person").reset_index()
    if seed % 3 == 0:
        table = table.loc[table.index.repeat(rng.integers(1, 5, count))].reset_index(drop=True)
    return table.assign(y=rng.normal(50, 9, len(table)), guess=rng.normal(50, 3, len(table)))


def staff_card(table):
    columns = {"prediction": "guess", "sensitive": ["sex", "origin", "division"], "segments": ["team"], "time": "hired"}
    columns |= {} if table["person"].is_unique else {"entity": "person"}
    required = [{"metric": "mean_error", "max": 5, "by": "floor"}]
    return card("regression", columns, requirements=required, privacy={"min_group": MINIMUM})


def mean_errors(record):
    """Every group of the record with its mean error, or None where that is not given exactly."""
    for row in (*record["measures"], *record["requirements"]):
        if row["metric"] == "mean_error" and row.get("subject", "model") == "model":
            yield row["group"], None if row.get("reason") else row["value"]
    for strata in record["sections"]["errors"]["breakdowns"]["breakdowns"]:
        yield from (({strata["by"]: each["label"]}, each["bias"].get("value")) for each in strata["strata"])


def small_sets(people, chosen=(), start=0):
    """Every set of atoms that holds too few people."""
    for atom in range(start, len(people)):
        if len(people[atom].union(*(people[each] for each in chosen))) < MINIMUM:
            yield [*chosen, atom]
            yield from small_sets(people, (*chosen, atom), atom + 1)


@pytest.mark.parametrize("seed", range(12))
def test_no_withheld_result_and_no_sum_over_a_few_people_follows_from_the_record(seed):
    table = staff(seed)
    record = record_of(staff_card(table), only=["performance", "subgroups", "errors"], test=table)
    found = list(mean_errors(json.loads(record.model_dump_json())))
    labels = table.assign(period=table["hired"].dt.year.astype(str))
    for column in ("team", "division", "floor", "sex", "origin"):
        is_rare = table.groupby(column)["person"].transform("nunique") < MINIMUM
        labels[column] = table[column].mask(is_rare, RARE).fillna(MISSING)
    cells = np.array([(labels[list(group)] == pd.Series(group)).all(axis=1) for group, _ in found], float)
    values = np.array([value for _, value in found], float)
    errors, means = (table["y"] - table["guess"]).to_numpy(), cells / cells.sum(axis=1, keepdims=True)
    is_exact = np.isclose(values, means @ errors, rtol=1e-4, atol=0)
    assert is_exact.sum() > 5 and np.isnan(values).any()

    known = orth(cells[is_exact].T)
    withheld = cells[np.isnan(values)].T
    assert np.abs(withheld - known @ (known.T @ withheld)).max(axis=0).min() > 1e-6

    # Rows whose sum is known have a leverage of 1 over their number, or more.
    _, atom = np.unique(cells.T, axis=0, return_inverse=True)
    most_rows = (MINIMUM - 1) * table["person"].value_counts().max()
    atoms = [np.flatnonzero(atom == each) for each in set(atom[np.square(known).sum(axis=1) >= 0.99 / most_rows])]
    for chosen in small_sets([set(table["person"][rows]) for rows in atoms]):
        own = known[np.concatenate([atoms[each] for each in chosen])]
        assert np.linalg.eigvalsh(own @ own.T).max() < 1 - 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_a_set_that_is_screened_on_a_sample_withholds_the_same(seed, monkeypatch):
    table = staff(seed, 3000)

    def withheld():
        study = study_of(staff_card(table), test=table)
        tables = [("team",), ("floor",), ("sex", "origin"), ("sex", "origin", "division")]
        return [study.grouping(*columns).disclosure.tolist() for columns in tables]

    whole = withheld()
    monkeypatch.setattr(groups, "SEARCH_ROWS", 400)
    assert withheld() == whole
    assert any(Disclosure.SHIELDING in each for each in whole)


def segmented(**columns):
    test = scored(len(next(iter(columns.values())))).assign(**columns)
    return study_of(card(columns={"probability": "p", "segments": list(columns)}), test=test)


def test_one_team_shields_the_chief_of_its_division_and_all_else_is_shown():
    team = np.repeat(["chief", "plant", "sales", "stores"], [1, 400, 300, 200])
    study = segmented(team=team, division=np.where(np.isin(team, ["chief", "sales"]), "office", "works"))
    teams = study.grouping("team")
    assert [group["team"] for group, how in zip(teams.groups, teams.disclosure, strict=True) if how] == ["sales", RARE]
    assert not study.grouping("division").disclosure.any()


def test_among_thousands_of_teams_each_small_one_costs_one_more():
    """The nine people of a small team stand out little from the ten of any other."""
    team = np.repeat(np.arange(5000), np.where(np.arange(5000) % 2500, 10, 9))
    shift = np.random.default_rng(0).choice(list("abcd"), len(team))
    study = segmented(team=[f"t{each}" for each in team], division=[f"d{each}" for each in team // 20], shift=shift)
    assert np.count_nonzero(study.grouping("team").disclosure) == 2
    assert not study.grouping("division").disclosure.any()


@pytest.mark.parametrize("moved", [1, 4, 9, 10])
def test_among_dozens_of_columns_one_that_nearly_repeats_another_is_withheld(moved):
    codes = np.random.default_rng(moved).integers(0, 4, (30, 2000))
    nearly = (codes[0] < 2) ^ (np.arange(2000) < moved)
    study = segmented(**{f"c{index}": column for index, column in enumerate(codes)}, nearly=nearly)
    assert any(study.grouping(name).disclosure.any() for name in ("c0", "nearly")) == (moved < 10)
    assert not study.grouping("c1").disclosure.any()


def test_a_slice_that_is_nearly_a_declared_group_is_withheld():
    study = segmented(site=np.repeat(["a", "b"], 300))

    def first(count):
        return Grouper(2, lambda rows: (np.arange(len(rows)) < count).astype(int))

    assert disclosure_of(study.test, first(303)).all()
    assert not disclosure_of(study.test, first(300)).any()
    assert not disclosure_of(study.test, first(310)).any()
