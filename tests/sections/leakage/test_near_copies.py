from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.metrics import roc_auc_score

from auditor.inputs import partitions
from auditor.sections.leakage import near_copies
from auditor.sections.leakage.near_copies import PointSet, find_neighbours
from tests.sections.subscribers import FEATURES, NUMBERS, audited, sets, severities
from tests.studies import findings


def raised(record):
    return [each for each in (*record.findings, *record.questions) if each.code == "duplicate-rows"]


def numbers_only(values):
    return PointSet(values, np.zeros((len(values), 0), np.uint64))


def with_noisy_copies(noise, count=300):
    train, test = sets()
    test.loc[: count - 1, [*FEATURES, "p", "y"]] = train.loc[: count - 1, [*FEATURES, "p", "y"]]
    test[NUMBERS] += np.random.default_rng(0).normal(0, noise, (len(test), len(NUMBERS)))
    return train, test


def panel():
    """Six noisy records of each person, with a personal effect on the outcome, split at random."""
    rng = np.random.default_rng(0)
    people = sets(400)[0].assign(own=rng.normal(size=400))
    rows = people.loc[people.index.repeat(6)].sample(frac=1, random_state=0).reset_index(drop=True)
    rows[NUMBERS] += rng.normal(0, 0.1, (len(rows), len(NUMBERS)))
    return rows.assign(p=rows["a"], y=rows["a"] + rows["own"] + rng.normal(0, 0.3, len(rows)))


@pytest.mark.parametrize("size", [300, 6000])
def test_the_nearest_neighbour_is_that_of_a_full_search(size):
    later, earlier = np.split(np.random.default_rng(0).normal(size=(100 + size, 5)) * [1, 10, 100, 1, 1], [100])
    found = find_neighbours(numbers_only(later), numbers_only(earlier))[0]
    distances = cdist(later, earlier, "seuclidean", V=earlier.var(axis=0))
    assert found.distances[:, 0] == pytest.approx(distances.min(axis=1), rel=1e-4)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_chance_is_the_isolated_share_of_uniform_points(dimension):
    found = find_neighbours(*map(numbers_only, np.random.default_rng(0).random((2, 3000, dimension))))[0]
    share = near_copies.is_isolated(found, 1 / 3).mean()
    assert near_copies.chance_of_isolation(found, 1 / 3) == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("noise", [0.0001, 0.01, 0.05])
def test_noisy_copies_are_counted(noise):
    record = audited(*with_noisy_copies(noise))
    fewest = 290 if noise < 0.05 else 150  # more noise hides some among the chance neighbours
    assert fewest <= record.sections.design.copied_rows.overlaps[0].near <= 360
    assert severities(record, "duplicate-rows") == ["high"]


def test_copies_with_one_field_edited_are_counted():
    train, test = with_noisy_copies(0)
    record = audited(train, test.assign(d=test["d"] + 0.3 * np.sign(test["a"])))
    assert record.sections.design.copied_rows.overlaps[0].near == pytest.approx(300, rel=0.25)


def test_the_nearest_line_is_that_of_a_full_search():
    rng = np.random.default_rng(0)
    earlier, classes = zscore(rng.normal(size=(near_copies.LINE_ENDS, 4))), np.arange(near_copies.LINE_ENDS) % 2
    point = rng.normal(size=4)
    pairs = [pair for label in (0, 1) for pair in combinations(earlier[classes == label], 2)]
    squares = [np.linalg.lstsq((b - a)[:, None], point - a, rcond=None)[1][0] for a, b in pairs]
    found = near_copies.find_lines(point[None], earlier, classes)
    assert found.distances[0, :10] == pytest.approx(np.sqrt(sorted(squares)[:10]), rel=1e-3)


@pytest.mark.parametrize(("count", "more_features"), [(1500, 0), (500, 12)])
def test_rows_interpolated_before_the_split_are_found(count, more_features):
    rng, rows = np.random.default_rng(0), sets()[0]
    rows = rows.join(pd.DataFrame(rng.normal(size=(len(rows), more_features))).add_prefix("x"))
    rare, numbers = rows[rows["y"] == 1], [*NUMBERS, *rows.filter(like="x")]
    x, chosen = rare[numbers].to_numpy(), rng.integers(len(rare), size=count)
    partner = cdist(x, x).argsort(axis=1)[chosen, rng.integers(1, 6, count)]
    made = rare.iloc[chosen].copy()
    made[numbers] = x[chosen] + rng.random((count, 1)) * (x[partner] - x[chosen])
    rows = pd.concat([rows, made]).sample(frac=1, random_state=0)
    record = audited(rows[:-900], rows[-900:], {"features": [*numbers, "tier"]})
    assert severities(record, "duplicate-rows") in (["medium"], ["high"])
    assert record.sections.design.copied_rows.overlaps[0].near > 0.25 * 900 * count / len(rows)


def test_partitions_find_the_same_copies(tmp_path, monkeypatch):
    train, test = with_noisy_copies(0.001)
    test.loc[:59, NUMBERS] = train.loc[:59, NUMBERS]
    files = {"train": tmp_path / "train.parquet", "test": tmp_path / "test.parquet"}
    for table, path in zip((train, test), files.values(), strict=True):
        table.to_parquet(path, row_group_size=500)
    whole = audited(**files)
    monkeypatch.setattr(partitions, "ROWS_IN_MEMORY", 400)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 500)
    parted = audited(**files)
    assert parted.study.sets["train"].partitions == parted.study.sets["test"].partitions == 3
    (first,), (second,) = (each.sections.design.copied_rows.overlaps for each in (whole, parted))
    assert (second.rows, second.near) == (first.rows, first.near)
    assert second.rows - second.near == 60 and second.near == pytest.approx(240, rel=0.15)


def test_a_large_set_is_estimated_from_a_sample(monkeypatch):
    monkeypatch.setattr(near_copies, "LATER_ROWS", (500, 500))
    train, test = with_noisy_copies(0.001, 600)
    record = audited(train, test)
    (overlap,) = record.sections.design.copied_rows.overlaps
    assert overlap.rows == pytest.approx(600, rel=0.15)
    assert overlap.effect.others.value == pytest.approx(roc_auc_score(test["y"][600:], test["p"][600:]), abs=0.06)
    assert findings(record, "duplicate-rows")[0].title.startswith("About")


@pytest.mark.parametrize("step", [1e-9, 0.05, 0.3])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_smooth_data_without_noise_is_left_alone(task, step):
    train, test = sets(2500)
    for table in (train, test):
        table[["a", "b"]] = (table[["a", "b"]] / step).round() * step
        wave = np.sin(3 * table["a"]) * np.cos(3 * table["b"])
        table["y"] = (wave > 0).astype(int) if task == "binary" else wave
    assert not raised(audited(train, test, {"features": ["a", "b"]}, task=task))


def test_an_entity_without_a_column_is_a_question_that_the_card_answers():
    rows = panel()
    train, test = rows[:1700].drop(columns="who"), rows[1700:].drop(columns="who")
    (question,) = raised(audited(train, test, task="regression"))
    assert question.answered_by == "columns.entity"
    assert not raised(audited(train, test, task="regression", deployment={"new_entities": False}))
    assert not raised(audited(rows[:1700], rows[1700:], {"entity": "who"}, task="regression"))


def test_a_feature_that_gives_the_entity_away_is_named():
    rows = panel()
    rows["d"] = rows.groupby("who")["d"].transform("first")
    (question,) = raised(audited(rows[:1700], rows[1700:], task="regression"))
    assert question.columns == ["d"]


def test_oversampling_is_named_and_gets_no_score_from_the_remaining_rows():
    rows = sets()[0].query("y == 0 or index % 4 == 0")
    rows = pd.concat([rows, rows.query("y == 1").sample(800, replace=True, random_state=0)])
    rows = rows.sample(frac=1, random_state=1)
    record = audited(rows[:1300], rows[1300:])
    (finding,) = findings(record, "duplicate-rows")
    assert finding.severity == "high" and "the outcome is “1”, as after oversampling" in finding.message
    assert "Without them" not in finding.message and record.sections.design.without_leaks.effect is None


@pytest.mark.parametrize(("copies", "drops_repeats"), [(250, False), (0, False), (0, True)])
def test_copies_in_coarse_data_show_in_how_pairs_are_parted(copies, drops_repeats):
    rng = np.random.default_rng(0)
    rows = pd.concat(sets(), ignore_index=True).assign(**{name: rng.integers(8, size=3000) for name in NUMBERS})
    train = rows[:2000].drop_duplicates([*FEATURES, "y"]) if drops_repeats else rows[:2000]
    record = audited(train, pd.concat([rows[2000:], train[:copies]]))
    assert severities(record, "duplicate-rows") == ["high"] * bool(copies)
