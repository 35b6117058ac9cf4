import numpy as np
import pandas as pd
import pytest

from auditor.errors import InputError
from auditor.inputs import totals
from auditor.inputs.files import adopt_table, read_table
from auditor.inputs.totals import total_rows

AMOUNTS = {
    "even": lambda rng, rows: rng.normal(5000, 900, rows).round(2),
    "skewed": lambda rng, rows: rng.lognormal(3, 2, rows).round(2),
    "counts": lambda rng, rows: rng.poisson(8, rows),
}


def stores(sizes, kind="even", seed=0):
    rng, rows = np.random.default_rng(seed), sum(sizes)
    sales = AMOUNTS[kind](rng, rows)
    return pd.DataFrame(
        {
            "store": [f"S{number}" for number in range(rows)],
            "region": np.repeat([f"R{number}" for number in range(len(sizes))], sizes),
            "year": 2024,
            "sales": sales,
            "forecast": (sales * rng.lognormal(0, 0.2, rows) + rng.random(rows)).round(2),
        }
    )


def total(rows, label):
    return pd.DataFrame([{"store": label, "year": 2024, **rows[["sales", "forecast"]].sum().round(2)}])


def subtotalled(cases):
    return [part for name, rows in cases.groupby("region", sort=False) for part in (rows, total(rows, f"Σ {name}"))]


LAYOUTS = {
    "none": lambda cases: [cases],
    "below": lambda cases: [cases, total(cases, "Gesamt")],
    "above": lambda cases: [total(cases, "合計"), cases],
    "within": lambda cases: [cases[:9], total(cases, "All"), cases[9:]],
    "subtotals": subtotalled,
    "subtotals and total": lambda cases: [*subtotalled(cases), total(cases, None)],
    "total above subtotals": lambda cases: [total(cases, "Σ"), *subtotalled(cases)],
    "subtotals above": lambda cases: [*subtotalled(cases), total(cases, "Σ")][::-1],
    "subtotals at the end": lambda cases: [cases, *(total(rows, "All") for _, rows in cases.groupby("region"))],
}


@pytest.mark.parametrize("kind", AMOUNTS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sizes", [[8, 1, 30, 2, 1, 1, 12, 5], [2500, 2600]], ids=["small groups", "large groups"])
def test_totals_are_known_by_their_sums(layout, kind, sizes):
    table = pd.concat(LAYOUTS[layout](stores(sizes, kind)), ignore_index=True)
    np.testing.assert_array_equal(total_rows(table), table["region"].isna())


@pytest.mark.parametrize("seed", range(30))
def test_no_ordinary_row_is_taken_for_a_total(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([5, 12, 60, 400])
    columns = {
        "number": np.arange(1, rows + 1),
        "twelfths": np.arange(rows) / 12,
        "flag": rng.integers(0, 2, rows),
        "count": rng.poisson(2, rows),
        "residual": rng.normal(size=rows).round(2),
        "zipf": np.sort(rng.pareto(1, rows)).round(3),
        "fee": rng.integers(0, 2, rows) * np.log(1000),
        "thirds": (rng.integers(0, 4, rows) / 0.3).astype(np.float32),
    }
    table = pd.DataFrame(columns)[rng.choice(list(columns), rng.integers(1, 8), replace=False)]
    assert not total_rows(table).any()
    assert not total_rows(table.loc[table.index.repeat(2)]).any()


def test_a_value_that_returns_after_zeros_is_no_sum():
    plan = np.random.default_rng(0).integers(0, 2, 500)
    rates = np.append(np.linspace(3, 9, 200), plan * 3.258)
    assert not total_rows(pd.DataFrame({"rate": rates, "cap": np.append(rates[:200] ** 2, plan * 8.294)})[::-1]).any()


@pytest.mark.parametrize("spread", [0.2, 2.2])
def test_blocks_are_sought_only_near_the_ends_of_a_long_ordinary_table(monkeypatch, spread):
    rng, rows, searched, search = np.random.default_rng(0), 300_000, [], totals._first_block
    monkeypatch.setattr(
        totals, "_first_block", lambda values, *rest: searched.append(len(values)) or search(values, *rest)
    )
    table = pd.DataFrame(
        {"a": rng.lognormal(3, spread, rows), "y": rng.integers(0, 2, rows), "z": rng.normal(size=rows)}
    )
    assert not total_rows(table).any()
    assert sum(searched) < rows / 10


def test_weights_that_balance_cases_and_controls_are_no_totals():
    rng = np.random.default_rng(0)
    weights = np.concatenate([[*[1 / size] * size, 1] for size in rng.integers(2, 40, 100)])
    table = pd.DataFrame({"arm": np.where(weights == 1, "case", "control"), "weight": weights})
    assert not total_rows(table.assign(risk=rng.random(len(table)))).any()


def test_a_total_leaves_no_trace_in_the_types_and_is_counted(tmp_path):
    cases = stores([20], "counts")[["year", "sales", "forecast"]]
    last = f"Summe,{cases['sales'].sum()},{cases['forecast'].sum():.0f}\n"
    (tmp_path / "t.csv").write_text(cases.to_csv(index=False) + last)
    table = read_table(tmp_path / "t.csv", expected=[])
    pd.testing.assert_frame_equal(table.frame, cases)
    assert table.skipped == {"A total of other rows": 1}


def test_the_margin_of_a_pivot_table_is_no_case():
    pivot = stores([30]).pivot_table(["sales", "forecast"], "store", aggfunc="sum", margins=True)
    assert adopt_table(pivot, "t").lines.tolist() == list(range(1, 31))


def test_a_first_row_called_total_that_sums_nothing_is_refused():
    cases = stores([30])
    with pytest.raises(InputError, match="row 1: this looks like a row of totals"):
        adopt_table(pd.concat([total(cases[::2], "Total"), cases]), "t")
