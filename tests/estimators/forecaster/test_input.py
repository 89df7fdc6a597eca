"""The frames and times that Forecaster takes, and those that it refuses."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import Forecaster
from sklearn.base import clone

from panels import long, seasonal

X, Y = long(seasonal(3, 30))
X = X.assign(store=X.store.map(dict(enumerate("bca"))))


def fitted(X=X, y=Y, **settings):
    return Forecaster(**{"horizon": 3, "time": "time", "series": "store", **settings}).fit(X, y)


@pytest.mark.parametrize(
    "held",
    [
        pl.from_pandas,
        lambda X: pl.from_pandas(X).with_columns(pl.col("time").dt.date()).to_arrow(),
        lambda X: X.to_dict("records"),
        lambda X: X.assign(time=X.time.dt.to_period("M"), store=X.store.astype("category")),
        lambda X: X.assign(time=X.time.dt.strftime("%Y-%m-%d")),
        lambda X: X.assign(time=X.time.dt.date),
        lambda X: X.assign(time=X.time.dt.tz_localize("Asia/Tokyo")),
    ],
)
def test_any_frame_in_any_order_gives_the_same_forecasts(held):
    order = np.random.default_rng(0).permutation(len(X))
    model = fitted(held(X.iloc[order]), Y[order])
    np.testing.assert_array_equal(model.predict_interval(), fitted().predict_interval())
    rows = pd.DataFrame({"store": ["c", "a"], "time": pd.to_datetime(["2017-08", "2017-07"])})
    np.testing.assert_array_equal(model.predict(held(rows)), model.predict()[[7, 0]])
    assert model.series_ == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("times", "seasons"),
    [
        (pd.date_range("2020", periods=43, freq="ME"), [12]),
        (pd.date_range("2020", periods=43, freq="MS") + pd.Timedelta(days=14, hours=9), [12]),
        (pd.date_range("2020", periods=43, freq="QE"), [4]),
        (pd.date_range("1980", periods=43, freq="YS"), []),
        (pd.date_range("2020", periods=43, freq="4W"), [365.2425 / 28]),
        (pd.date_range("2020", periods=103, freq="W"), [365.2425 / 7]),
        (pd.date_range("2020", periods=43, freq="B"), [5]),
        (pd.date_range("2020-02-18", periods=43, tz="Europe/Paris"), [7]),
        (pd.date_range("2020-10-23 10:00", periods=43, freq="h", tz="Europe/Paris"), [24]),
        (pd.date_range("2020", periods=43, freq="100ms"), []),
        (pd.period_range("2020", periods=43, freq="Q-MAR"), [4]),
        (pd.period_range("2020", periods=43, freq="W"), []),
        (pd.Index(range(1900, 2115, 5)), []),
    ],
)
def test_the_step_and_the_seasons_are_found(times, seasons):
    past = times[:-3].delete([5, 6, 20])
    y = np.random.default_rng(0).normal(size=len(past))
    model = Forecaster(3, time="t").fit(pd.DataFrame({"t": past}), y)
    assert model.predict_distribution().to_frame().index.tolist() == times[-3:].tolist()
    assert model.seasons_ == pytest.approx(seasons)


@pytest.mark.parametrize("period", [4, 7, 12, 24])
def test_a_season_in_whole_numbers_is_found_from_the_labels(period):
    rng = np.random.default_rng(0)
    y = np.resize(3 * rng.normal(size=period), 150) + rng.normal(size=150)
    assert Forecaster(2, time="t").fit({"t": range(150)}, y).seasons_ == [period]


def moved(row, **by):
    return X.assign(time=X.time.mask(X.index == row, X.time + pd.DateOffset(**by)))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (moved(35, months=1), {}, "series 'c' repeats the time of row 36"),
        (moved(35, days=3), {}, "series 'c' has an irregular time at row 35"),
        (X.assign(time=[*range(0, 623, 7), 624]), {}, "series 'a' has an irregular time at row 89"),
        (X.assign(time=np.random.default_rng(0).integers(10**12, size=90)), {}, "irregular"),
        (X.assign(time=100 * X.time.dt.year + X.time.dt.month), {}, "spell dates"),
        (X.assign(time=np.arange(90) / 2), {}, "0.5 at row 1"),
        (X.assign(time=X.time.mask(X.index == 4)), {}, "missing at row 4"),
        (X.assign(store=X.store.mask(X.index == 4)), {}, "missing at row 4"),
        (X[["time"]], {"series": None}, "the series repeats the time"),
        (X, {"time": "day"}, "names the column 'day'"),
        (X, {"time": "store"}, "not among series"),
        (X, {"horizon": 0}, "horizon"),
        (X, {"horizon": 10**9}, "at most 2,000"),
        (X, {"season": "yearly"}, "season"),
        (X, {"bounds": (None, 1)}, "outside bounds"),
        (X[:5], {}, "one label for each"),
    ],
)
def test_bad_frames_and_settings_are_refused(table, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(table, **settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.partial_fit(X[-1:], Y[-1:]), "last label of series 'a'"),
        (lambda model: model.partial_fit(moved(89, days=40)[-1:], [1]), "irregular"),
        (lambda model: model.partial_fit(moved(89, months=1)[-1:], [np.inf]), "beyond"),
        (lambda model: model.predict(X[-1:]), "judge the past with backtest"),
        (lambda model: model.predict(moved(89, months=4)[-1:]), "4 steps ahead"),
        (lambda model: model.predict(X.assign(time=7)), "held dates"),
        (lambda model: model.fit(X, Y * np.nan), "0 sample"),
        (lambda model: model.fit(X, Y, sample_weight=Y), "cannot honour"),
        (lambda model: model.backtest(X, Y, origins=10), "no row to fit on"),
    ],
)
def test_a_refused_call_loses_nothing(call, message):
    model = fitted()
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert pickle.dumps(model) == before


def test_no_rows_are_no_trouble():
    model = clone(fitted()).fit(X, Y)
    assert len(model.partial_fit(X[:0], []).predict_distribution(X[:0]).sum(by="store")) == 0
    assert model.n_samples_seen_ == 90
