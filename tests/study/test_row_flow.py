"""Every row of a file is audited, or counted as left out."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import auditor
from auditor.errors import InputError
from auditor.inputs import partitions
from auditor.inputs.cells import SkipReason
from tests.studies import card, record_of

COLUMNS = {"prediction": "guess", "weight": "w"}
FORMATS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t", na_rep=""),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path, row_group_size=40),
}


def shops(rng, rows):
    y = rng.gamma(4, 100, rows).round(2)
    table = pd.DataFrame(
        {"shop": [f"S{i}" for i in range(rows)], "y": y, "guess": (y + rng.normal(0, 50, rows)).round(2)}
    )
    table = table.assign(w=1 * (rng.random(rows) > 0.05))
    return table.assign(**{name: table[name].mask(rng.random(rows) < 0.08) for name in ("y", "guess")})


def with_subtotals(table, size):
    groups = [rows for _, rows in table.groupby(table.index // size)]
    totals = [pd.DataFrame([{"shop": f"Σ{at}", **rows[["y", "guess", "w"]].sum()}]) for at, rows in enumerate(groups)]
    return pd.concat([part for pair in zip(groups, totals, strict=True) for part in pair], ignore_index=True)


@pytest.fixture
def in_partitions(monkeypatch):
    def shrink(rows):
        monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", rows)
        monkeypatch.setattr(partitions, "PARTITION_ROWS", rows)

    return shrink


def audited(path):
    return record_of(card("regression", COLUMNS, data={"test": str(path)}))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", [*FORMATS, "partitions"])
def test_every_row_is_audited_or_counted(tmp_path, in_partitions, form, seed):
    rng = np.random.default_rng([seed, len(form)])
    cases = table = shops(rng, rng.integers(150, 300))
    skipped = Counter()
    if form == "partitions":
        in_partitions(80)
        form = "parquet"
    else:
        table = with_subtotals(cases, rng.integers(10, 200))
        skipped[SkipReason.TOTAL] = len(table) - len(cases)
    if form in ("csv", "tsv.gz", "xlsx"):
        rows = table.to_numpy().tolist()
        for reason, row in ((SkipReason.EMPTY, [None] * 4), (SkipReason.HEADER, list(table))):
            for _ in range(rng.integers(1, 4)):
                rows.insert(rng.integers(1, len(rows)), row)
                skipped[reason] += 1
        table = pd.DataFrame(
            [[None, "(€)", "-", None], *rows, ["Source: tills", None, None, None]], columns=list(table)
        )
        skipped.update([SkipReason.UNITS, SkipReason.NOTE])
    FORMATS[form](table, tmp_path / f"t.{form}")

    record = audited(tmp_path / f"t.{form}")
    facts, usable = record.study.sets["test"], cases[cases["w"] > 0].dropna()
    assert {each.reason: each.rows for each in facts.skipped} == skipped
    assert (facts.rows, facts.rows_read + skipped.total()) == (len(usable), len(table))
    assert record.measure("mae").value == pytest.approx((usable["y"] - usable["guess"]).abs().mean())


@pytest.mark.parametrize(("size", "row"), [(20, 21), (2500, 2501), (6000, 6001)])
def test_totals_in_partitions_are_refused_with_their_rows(tmp_path, in_partitions, size, row):
    in_partitions(1000)
    with_subtotals(shops(np.random.default_rng(0), 6000), size).to_parquet(tmp_path / "t.parquet", row_group_size=500)
    with pytest.raises(InputError, match=rf"holds totals of other rows.* at row {row}\b"):
        audited(tmp_path / "t.parquet")


def test_the_skipped_rows_of_a_split_file_and_of_predictions_are_counted_once_and_shown(tmp_path):
    table = shops(np.random.default_rng(0), 100).assign(part=["train", "test"] * 50)
    (tmp_path / "t.csv").write_text(table.drop(columns="guess").to_csv(index=False) + "# exported by hand\n")
    (tmp_path / "p.csv").write_text(table[["shop", "guess"]][1::2].to_csv(index=False) + "\n\n")
    data = {
        "split": {"path": str(tmp_path / "t.csv"), "column": "part"},
        "test": {"predictions": str(tmp_path / "p.csv")},
    }
    audit = auditor.audit(card("regression", COLUMNS | {"id": "shop"}, data=data), only=["data"])
    audit.save(tmp_path / "out", formats=["html", "json"])
    sets = json.loads((tmp_path / "out" / "audit.json").read_text())["study"]["sets"]
    assert sets["test"]["skipped"] == [{"reason": "A note or a comment", "rows": 1}, {"reason": "Empty", "rows": 2}]
    assert not sets["train"].get("skipped")
    assert "A note or a comment" in (tmp_path / "out" / "dossier.html").read_text()
