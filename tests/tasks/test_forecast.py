"""Forecasts, against series worked by hand and against plain loops."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from auditor.errors import InputError
from auditor.study.baselines import baselines_of
from tests.studies import card, record_of, study_of
from tests.tasks import simulated

COLUMNS = {"time": "t", "prediction": "f"}


def forecast_card(columns=None, season=None):
    return card("forecast", COLUMNS | (columns or {}), evaluation={"season": season})


def per_row(study):
    """What the task works out for each test row."""
    rows = study.test.sample(10**6)
    made = {rival.name: rival.view(rows).predicted for rival in baselines_of(study)}
    return pd.DataFrame(made | {name: rows.cases.extra.get(name) for name in ("horizon", "scale")})


def one_series(times, tested, season=None, dropped=()):
    rows = pd.DataFrame({"t": times, "y": np.arange(len(times)) ** 2.0, "f": 0.0}).drop(index=list(dropped))
    return study_of(forecast_card(season=season), train=rows[:-tested], test=rows[-tested:])


def test_a_series_worked_by_hand():
    train = pd.DataFrame({"t": [1, 2, 3, 4], "y": [10, 20, 14, 22]})  # seasons differ by 4 and 2: a scale of 3
    test = pd.DataFrame({"t": [5, 6, 7], "y": [0, 30, 10], "f": [0, 24, 13]})
    record = record_of(forecast_card(season=2), train=train, test=test)
    ours = {name: record.measure(name).value for name in ("mase", "wape", "smape", "mean_error")}
    assert ours == pytest.approx({"mase": 1, "wape": 9 / 40, "smape": (12 / 54 + 6 / 23) / 3, "mean_error": 1})
    assert record.measure("mape").value is None
    theirs = {name: record.measure("mae", subject=name).value for name in ("naive", "seasonal_naive", "mean")}
    assert theirs == pytest.approx({"naive": 42 / 3, "seasonal_naive": 26 / 3, "mean": 36.5 / 3})


def by_loops(row, origin, known, train, season):
    past = {t: y for (shop, t), y in sorted(known.items()) if shop == row.shop and t <= origin}
    same_point = [y for t, y in past.items() if (row.t - t) % season == 0]
    own = train[train["shop"] == row.shop].dropna().set_index("t")["y"]
    return {
        "naive": [*past.values()][-1],
        "seasonal_naive": (same_point or [*past.values()])[-1],
        "mean": np.mean([*past.values()]),
        "horizon": row.t - origin,
        "scale": np.mean([abs(y - own[t - season]) for t, y in own.items() if t - season in own]),
    }


@pytest.mark.parametrize("is_back_test", [False, True])
def test_baselines_know_only_the_past_in_shuffled_series_with_gaps(is_back_test):
    rng = np.random.default_rng(0)
    rows = simulated.demand(6, 40)[["shop", "t"]].sample(frac=0.85, random_state=0)
    rows["y"] = np.where(rng.random(len(rows)) < 0.05, np.nan, rng.normal(size=len(rows)))
    age = rows["t"] - rows["shop"].str[1:].astype(int)  # each series has its own origin
    train, validation, test = rows[age <= 20], rows[age.between(21, 24)], rows[age > 24].dropna().assign(f=0.0)
    columns, history = {"series": "shop"}, pd.concat([train, validation, test] if is_back_test else [train, validation])
    if is_back_test:
        test, columns["origin"] = pd.concat([test.assign(o=test["t"] - ahead) for ahead in (1, 3, 6)]), "o"
    known = history.dropna(subset="y").set_index(["shop", "t"])["y"].to_dict()
    origins = test["o"] if is_back_test else [max(t for shop, t in known if shop == each) for each in test["shop"]]
    expected = pd.DataFrame(by_loops(*pair, known, train, 4) for pair in zip(test.itertuples(), origins, strict=True))
    found = per_row(study_of(forecast_card(columns, 4), train=train, validation=validation, test=test))
    pd.testing.assert_frame_equal(found, expected, check_like=True)


def iso_weeks(count):
    return [int(day.strftime("%G%V")) for day in pd.date_range("2019-10-07", periods=count, freq="7D")]


@pytest.mark.parametrize(
    ("times", "period", "season"),
    [
        (pd.date_range("2020-01-01", periods=120, freq="15min"), "period", 1),
        (pd.date_range("2020-03-27", periods=120, freq="h", tz="Europe/London"), "hour", 24),
        (pd.date_range("2020-02-01", periods=120, freq="D", tz="Europe/London"), "day", 7),
        (pd.bdate_range("2020-01-01", periods=120), "working day", 5),
        (pd.date_range("2020-01-01", periods=120, freq="W").strftime("%d/%m/%Y"), "week", 52),
        (pd.date_range("2020-01-01", periods=60, freq="W"), "week", 1),
        (pd.date_range("2000-01-01", periods=120, freq="ME"), "month", 12),
        (pd.date_range("2000-01-01", periods=120, freq="MS").strftime("%Y%m").astype(int), "month", 12),
        (iso_weeks(120), "week", 52),
        (pd.date_range("1990-01-01", periods=120, freq="QS"), "quarter", 4),
        (pd.date_range("1900-01-01", periods=120, freq="YS"), "year", 1),
        (np.arange(120) * 5, "period", 1),
        ((2000 + np.arange(120) / 12).round(3), "period", 1),
    ],
)
def test_periods_and_seasons_follow_the_calendar(times, period, season):
    count = len(times)
    study = one_series(times, tested=3, dropped=[20, 21, count - 3])
    frequency, found = study.task.frequency, per_row(study)
    assert (frequency.calendar.period, frequency.season) == (period, season)
    assert found["horizon"].tolist() == [1, 3, 4]
    if season > 1:
        assert found["seasonal_naive"].tolist() == [(place - season) ** 2 for place in count - np.array([4, 2, 1])]
    else:
        assert "seasonal_naive" not in found


def test_a_season_of_seven_days_counts_the_closed_ones():
    study = one_series(pd.bdate_range("2020-01-01", periods=40), tested=1, season=7)
    assert per_row(study)["seasonal_naive"][0] == (39 - 5) ** 2


@pytest.mark.parametrize("origin", ["2021-01-01", "2021-01-31"])
def test_an_origin_may_be_any_day_of_its_period(origin):
    rows = pd.DataFrame({"t": pd.date_range("2020-01-01", periods=16, freq="MS"), "y": np.arange(16.0), "f": 0.0})
    found = per_row(study_of(forecast_card({"origin": "o"}), train=rows[:13], test=rows[13:].assign(o=origin)))
    assert found["horizon"].tolist() == [1, 2, 3]
    assert set(found["naive"]) == {12}


def test_mase_leaves_out_series_without_a_scale():
    train = pd.DataFrame({"s": list("aaabbb"), "t": [1, 2, 3] * 2, "y": [1, 3, 5, 7, 7, 7]})
    test = pd.DataFrame({"s": ["a", "b", "new"], "t": 4, "y": 10, "f": [7, 0, 0]})
    record = record_of(forecast_card({"series": "s"}, season=12), train=train, test=test)
    design = record.sections.performance.forecasts.design
    assert (record.measure("mase").value, record.measure("mase").count) == (1.5, 1)
    assert (design.series, design.series_unscaled, design.rows_without_history) == (3, 2, 1)


def test_without_history_the_headline_is_the_absolute_error():
    keys, inputs = simulated.forecast()
    record = record_of(keys, test=inputs["test"])
    assert record.study.headline == "mae"
    assert {row.against for row in record.comparisons} == {"mean"}


def test_the_history_may_lack_the_models_features():
    keys, inputs = simulated.forecast(model=True)
    bare = inputs | {"train": inputs["train"][["shop", "t", "y"]]}
    assert record_of(keys, **bare).measure("mase") == record_of(keys, **inputs).measure("mase")


@pytest.mark.parametrize(
    ("series", "unit", "count"), [(1, "blocks of time", 6), (3, "blocks of time", 6), (12, "series", 12)]
)
def test_few_series_are_resampled_in_blocks_of_time(series, unit, count):
    keys, inputs = simulated.forecast(series, periods=60, horizon=36)
    study = study_of(keys, **inputs)
    assert (study.task.unit_noun("", ""), study.test.resampler.buckets) == (unit, count)


def test_a_users_own_horizon_is_not_replaced():
    keys, inputs = simulated.forecast()
    for offset, name in ((24, "horizon"), (0, "horizon (derived)")):
        test = inputs["test"].assign(horizon=inputs["test"]["t"] - offset)
        study = study_of(keys, train=inputs["train"], test=test)
        assert [group[name] for group in study.grouping(name).groups] == list("12345678")
        assert study.test.sample(1000).frame["horizon"].tolist() == test["horizon"].tolist()


@pytest.mark.parametrize(
    ("changed", "columns", "message"),
    [
        ({}, {"time": None}, "columns.time"),
        ({"t": [3, 3]}, {}, "row 2.*has this time twice.*columns.series"),
        ({"t": [3, None]}, {}, "the time is blank"),
        ({"t": ["2020-01-13", "2020-01-14"]}, {}, "dates and period numbers are mixed"),
        ({"o": 3}, {"origin": "o"}, "the origin is not before"),
        ({"s": "a"}, {"series": "s"}, "train table: there is no column 's'"),
    ],
)
def test_bad_input_is_refused(changed, columns, message):
    test = pd.DataFrame({"t": [3, 4], "y": 1, "f": 1}).assign(**changed)
    with pytest.raises(InputError, match=message):
        study_of(forecast_card(columns), train=pd.DataFrame({"t": [1, 2], "y": [1, 2]}), test=test)


@pytest.mark.parametrize(("persistence", "is_widened"), [(0.0, False), (0.9, True)])
def test_errors_that_persist_widen_the_intervals_of_one_series(persistence, is_widened):
    errors = lfilter([1], [1, -persistence], np.random.default_rng(0).normal(size=200))
    rows = pd.DataFrame({"t": np.arange(200), "y": errors, "f": 0.0})
    study = study_of(forecast_card(), train=rows[:100], test=rows[100:])
    assert (study.test.resampler.widening > 1.2) == is_widened and study.sets["train"].resampler.widening == 1
