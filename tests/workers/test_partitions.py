"""Parquet sets that are audited in partitions give the audit that they give in memory."""

import re
import tempfile

import numpy as np
import pandas as pd
import pytest

import auditor
from auditor import InputError
from auditor.card.read import read_card
from auditor.compare.verification import verification
from auditor.inputs import partitions
from auditor.inputs.files import adopt_table
from auditor.inputs.models import Model
from auditor.inputs.models.feature_types import FeatureType
from auditor.inputs.table import SourceTable
from auditor.study import dataset
from auditor.study.loading import bind_models
from auditor.study.tables import MissingValues, TableReader
from auditor.workers.local import LocalWorkers
from tests.report.test_periodic import simulated
from tests.studies import card, record_of, study_of
from tests.workers.layouts import LAYOUTS, ROWS, people, saved, shuffled

FROM_HISTOGRAMS = {"roc_auc", "gini", "ks", "average_precision", "ece", "calibration_slope", "calibration_intercept"}
FROM_HISTOGRAMS |= {"median_absolute_error"}
BY_PARTITION = re.compile(r"\.partitions$|auc_error_bound|most influential")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_partitions_give_the_audit_in_memory_and_leave_no_rows_behind(layout, tmp_path, shrink_memory, monkeypatch):
    study, spare = layout(tmp_path), tempfile.mkdtemp(dir=tmp_path)
    whole = record_of(only=None, **study)
    shrink_memory()
    monkeypatch.setattr(tempfile, "tempdir", spare)
    parted = record_of(only=None, **study)

    assert parted.study.sets["test"].partitions > 1 and not list((tmp_path / spare).iterdir())
    assert parted.provenance == whole.provenance and parted.measures_by_key.keys() == whole.measures_by_key.keys()
    assert [(row.code, row.status) for row in parted.checks] == [(row.code, row.status) for row in whole.checks]
    for row in whole.measures:
        other, tolerance = parted.measures_by_key[row.key], 2e-3 if row.metric in FROM_HISTOGRAMS else 1e-9
        assert (other.n, other.value, other.low) == pytest.approx((row.n, row.value, row.low), abs=tolerance), row.key
    for change in verification(whole, parted).results:
        if change.key.endswith(".replicates") and re.search(r"\[(\w+)", change.key)[1] in FROM_HISTOGRAMS:
            continue
        assert BY_PARTITION.search(change.key) or _numbers(change.new) == pytest.approx(_numbers(change.old), abs=0.02)
    if auc := whole.measure("roc_auc"):
        bound = parted.sections.performance.overall.auc_error_bound
        assert 0 < abs(parted.measure("roc_auc").value - auc.value) <= bound < 1e-3


def _numbers(value):
    return list(value.values()) if isinstance(value, dict) else value


def test_a_set_that_fits_in_memory_is_exact_though_its_file_does_not_fit(tmp_path, shrink_memory):
    table = people(0).assign(set=np.where(np.arange(ROWS) % 10, "train", "test"))
    asked = card(columns={"score": "a"}, data={"split": {"path": saved(tmp_path, all=table)["all"], "column": "set"}})
    whole = record_of(asked)
    shrink_memory()
    parted = record_of(asked)
    assert [parted.study.sets[role].partitions for role in ("train", "test")] == [3, 1]
    assert parted.measures == whole.measures


def test_hashes_are_counted_and_matched_a_range_at_a_time(tmp_path, shrink_memory, monkeypatch):
    shrink_memory()
    monkeypatch.setattr(dataset, "HASHES_AT_ONCE", 700)
    train, test = people(0).dropna(), people(1).dropna()
    asked = card(columns={"score": "a", "entity": "person"}, data=saved(tmp_path, test=test))
    sets = study_of(asked, train=train).sets
    assert sets["test"].count_distinct(lambda rows: rows.entity) == test["person"].nunique()
    common = sets["test"].in_common(sets["train"], lambda rows: rows.entity)
    assert len(common) == len({*train["person"]} & {*test["person"]})
    assert sets["test"].fold(lambda rows: common.holds(rows.entity).sum()) == test["person"].isin(train["person"]).sum()


def test_a_class_that_the_sample_misses_is_still_a_class(tmp_path, shrink_memory, monkeypatch):
    shrink_memory()
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 100)
    labels = np.array(["b", "c"] * (ROWS // 2 - 1) + ["a", "b"])
    data = saved(tmp_path, test=pd.DataFrame({"y": labels, "said": shuffled(pd.Series(labels)).to_numpy()}))
    assert study_of(card("multiclass", {"prediction": "said"}, data=data)).task.classes == ["a", "b", "c"]


def test_a_model_that_numbers_categories_gets_those_that_the_sample_misses(tmp_path, shrink_memory, monkeypatch):
    shrink_memory()
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 100)
    table = people(0).assign(area=lambda rows: rows["area"].mask(rows.index == 4321, "abroad"))
    model = Model(None, pd.DataFrame.copy, "number", "Simulated", features=["area"], kinds={0: FeatureType("category")})
    card_file = read_card(card(data=saved(tmp_path, train=table, test=table)))
    with LocalWorkers(1) as workers:
        reader = TableReader(card_file, (), (), MissingValues.of(card_file.card, model), workers)
        bind_models(card_file, reader.sets({}), model, [])
    assert model.conform(table)["area"].cat.categories.tolist() == ["abroad", "city", "rural", "town"]


def test_parts_that_read_a_column_differently_are_joined_as_the_whole_is_read():
    whole = pd.DataFrame({"flag": [True, False, True, None], "count": [1, 2, 3, None]})
    parts = [whole[:2].astype({"flag": bool, "count": int}), whole[2:]]
    joined = SourceTable.joined([adopt_table(part, "part") for part in parts])
    pd.testing.assert_frame_equal(joined.frame, adopt_table(whole, "whole").frame)


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (np.r_[:4321, 4322 : ROWS + 1], r"cases.parquet, row 4322, column 'id': at least 1 row of"),
        (np.r_[:4321, 7, 4322:ROWS], r"scores.parquet, row 4322, column 'id': this id is repeated"),
    ],
)
def test_predictions_that_do_not_match_are_refused_at_their_row(ids, message, tmp_path, shrink_memory):
    shrink_memory()
    paths = saved(tmp_path, cases=people(0).assign(id=np.arange(ROWS)), scores=pd.DataFrame({"id": ids, "p": 0.5}))
    data = {"test": {"path": paths["cases"], "predictions": paths["scores"]}}
    with pytest.raises(InputError, match=message):
        auditor.audit(card(columns={"probability": "p", "id": "id"}, data=data))


def test_an_id_that_repeats_in_another_partition_is_refused(tmp_path, shrink_memory, monkeypatch):
    shrink_memory()
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 100)
    people(0).assign(id=np.arange(ROWS) % (ROWS - 2)).to_parquet(tmp_path / "test.parquet", row_group_size=500)
    with pytest.raises(InputError, match="2 rows repeat an id"):
        auditor.audit(card(columns={"score": "a", "id": "id"}, data={"test": str(tmp_path / "test.parquet")}))


@pytest.mark.parametrize("name", ["test.parquet", "test.csv.gz"])
def test_a_url_is_read_only_with_consent(name, shrink_memory):
    shrink_memory()
    url, table = f"memory://bucket/{name}", people(0)
    table.to_parquet(url, row_group_size=500) if name.endswith("parquet") else table.to_csv(url, index=False)
    asked = card(columns={"score": "a"}, data={"test": url})
    with pytest.raises(InputError, match="--allow-urls"):
        auditor.audit(asked)
    record = record_of(asked, allow_urls=True)
    assert record.measure("prevalence").value == pytest.approx(table["y"].mean())
    assert "bucket" not in record.model_dump_json()


def test_the_quarters_of_a_monitoring_set_are_those_in_memory(tmp_path, shrink_memory):
    for role, starts in (("test", ["2025-10-01"]), ("monitoring", ["2026-01-01", "2026-04-01"])):
        pd.concat(map(simulated, starts)).to_parquet(tmp_path / f"{role}.parquet", index=False, row_group_size=500)
    data = {role: str(tmp_path / f"{role}.parquet") for role in ("test", "monitoring")}
    declared = card(columns={"probability": "p", "time": "day"}, data=data)
    whole = record_of(declared, only="drift").sections.drift.periods
    shrink_memory()
    parted = record_of(declared, only="drift")
    assert parted.study.sets["monitoring"].partitions > 1 and len(whole) == 2
    for was, now in zip(whole, parted.sections.drift.periods, strict=True):
        assert (now.span, now.n, now.predictions.value) == (was.span, was.n, pytest.approx(was.predictions.value))
        assert [row.value for row in now.measures] == pytest.approx([row.value for row in was.measures], abs=2e-3)
