"""What Forecaster answers, on laws whose answers are known."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from cps_rs import CPSWarning, Forecaster, evaluate, plots

from panels import coverage, long, seasonal
from saved_objects import private_names

matplotlib.use("Agg")


def forecaster(horizon=6, **settings):
    return Forecaster(horizon, **{"time": "time", "series": "store", **settings})


def test_it_follows_each_series_in_its_own_units():
    dist, y = forecaster().backtest(*long(seasonal(40, 60)), origins=1)
    assert np.median(np.abs(np.log(dist.median() / y))) < 0.045  # The noise alone gives 0.034.
    assert evaluate(dist, y).coverage == pytest.approx(0.9, abs=0.06)
    assert dist.guarantee == "long-run"


@pytest.mark.parametrize(("is_walk", "shared"), [(False, 0.0), (True, 0.0), (False, 1.0)])
def test_totals_have_the_spread_of_their_law(is_walk, shared):
    rng = np.random.default_rng(1)
    shocks = rng.normal(size=(60, 100)) + shared * rng.normal(size=100)
    values = 100 + (shocks.cumsum(axis=1) if is_walk else shocks)
    ahead = forecaster(season=None).fit(*long(values)).predict_distribution()
    over_steps = np.sqrt((1 + shared**2) * (91 if is_walk else 6))
    assert np.median(ahead.sum(by="store").std()) == pytest.approx(over_steps, rel=0.25)
    assert 0.7 < ahead.sum(by="time").std()[0] / np.sqrt(60 + (60 * shared) ** 2) < 1.7
    draws, total = ahead.sample(2000, rng=0), ahead.sum()
    assert draws.sum(axis=0).std() == pytest.approx(total.std()[0], rel=0.1)
    assert total.mean()[0] == pytest.approx(ahead.mean().sum(), rel=1e-3)
    assert np.mean(draws <= ahead.quantile(0.8)[:, None]) == pytest.approx(0.8, abs=0.015)


def test_totals_are_indexed_by_what_they_keep_apart():
    X, y = long(seasonal(4))
    X = X.assign(region=np.where(X.store < 2, "west", "east"), store=X.store % 2)
    ahead = forecaster(2, series=["region", "store"]).fit(X, y).predict_distribution()
    means = pd.Series(ahead.mean(), ahead.to_frame().index)
    assert means.index.names == ["region", "store", "time"]
    for by in ("region", "store", "time", ["time", "region"]):
        for scaled, factor in [(ahead, 1), (ahead * np.arange(1, 9), np.arange(1, 9))]:
            total, expected = scaled.sum(by=by), (factor * means).groupby(level=by).sum()
            assert total.to_frame().index.equals(expected.index)
            np.testing.assert_allclose(total.mean(), expected, rtol=0.01)
    np.testing.assert_allclose(ahead[[3]].sum().interval(0.8), ahead[[3]].interval(0.8), rtol=0.01)
    with pytest.raises(ValueError, match="name some of the columns"):
        ahead.sum(by="shop")
    with pytest.raises(ValueError, match="call sum on the forecasts"):
        ahead.sum(by="store").sum()


def test_intermittent_counts_keep_their_zeros_and_their_mean():
    rng = np.random.default_rng(2)
    rates = np.exp(rng.normal(-1, 1, (60, 1)))
    model = forecaster(7).fit(*long(rng.poisson(rates, (60, 120)), "D"))
    ahead = model.predict_distribution()
    assert ahead.cdf(0).mean() == pytest.approx(np.exp(-rates).mean(), abs=0.07)
    assert ahead.mean().mean() == pytest.approx(rates.mean(), rel=0.12)
    for found in (ahead.breakpoints(), ahead.sum(by="store").breakpoints()):
        assert found.min() == 0
        assert not np.any(found % 1)


@pytest.mark.parametrize("held", [lambda own: own, lambda own: np.where(own, "yes", "no")])
def test_a_promotion_that_is_known_in_advance_is_used(held):
    promoted = np.random.default_rng(3).random((6, 60)) < 0.15
    X, y = long(seasonal(6, 60) * (1 + promoted), promotion=held(promoted))
    dist, labels = forecaster(12).backtest(X, y, origins=1)
    assert np.abs(np.log(dist.median() / labels)).max() < 0.25
    with pytest.raises(ValueError, match="pass the rows to forecast"):
        forecaster().fit(X, y).predict_distribution()


def test_short_gappy_and_new_series_are_forecast():
    X, y = long(seasonal(30, 54), region=np.arange(30).repeat(54) % 3)
    is_past, rng = X.time < "2019", np.random.default_rng(4)
    first = X.store.map({0: "2018-12", 1: "2018-09", 2: "2030"}).fillna("2015").astype("M8[s]")
    is_seen = is_past & (X.time >= first) & ((rng.random(len(X)) < 0.85) | (X.store == 0))
    model = forecaster().fit(X[is_seen], y[is_seen])
    assert len(model.predict_distribution()) == 29 * 6
    with pytest.warns(CPSWarning, match="ends before the others"):
        model.predict_distribution().sum(by="time")
    with pytest.warns(CPSWarning, match="1 series had no label, such as 2"):
        dist = model.predict_distribution(X[~is_past])
    assert coverage(dist, y[~is_past]) > 0.8
    assert coverage(dist[:18], y[~is_past][:18], 0.95) > 0.7
    assert np.isfinite(dist.sum(by="time").interval(0.9)).all()
    model.partial_fit(X[~is_past], y[~is_past])
    assert model.series_[-1] == 2
    assert np.abs(np.log(model.predict()[-6:] / y[X.store == 2].mean())).max() < 0.6


@pytest.mark.parametrize(
    "y", [[5.0], [0.0] * 30, [-2.5, 3.0], [1e140, 1.0, 1e-140] * 9, [7.0] * 99]
)
def test_any_history_gives_finite_ordered_quantiles(y):
    ahead = Forecaster(4, time="t").fit({"t": range(len(y))}, y).predict_distribution()
    for points in (ahead.breakpoints(), ahead.sum().breakpoints()):
        assert np.isfinite(points).all()
        assert np.all(np.diff(points) >= 0)


def test_a_long_season_stays_stable_long_after_its_gains_are_fixed():
    hours = np.arange(3000)
    wave = 5 * np.sin(hours * np.pi / 12) + 3 * (hours % 168 >= 120)
    X, y = long((wave + np.random.default_rng(5).normal(size=3000))[None], "h")
    dist, _ = forecaster(48).backtest(X, y, origins=1)
    assert np.abs(dist.median() - wave[-48:]).mean() < 0.5


@pytest.mark.parametrize("odd", [0.0, 99999.0, 1e9])
def test_three_odd_labels_leave_little_trace(odd):
    values = np.random.default_rng(8).normal(1000, 20, (1, 200))
    values[0, 150:153] = odd
    ends = forecaster().fit(*long(values, "D")).predict_interval()
    np.testing.assert_allclose(ends, [[967, 1033]] * 6, atol=40)


def test_bounds_hold():
    X, y = long(np.random.default_rng(6).normal(95, 5, (5, 60)).clip(max=100))
    ahead = forecaster(bounds=(None, 100)).fit(X, y).predict_distribution()
    assert ahead.quantile(0.95).min() == ahead.quantile(0.999).max() == 100
    assert ahead.sum().quantile(0.999) <= 3000


def test_a_saved_model_and_its_forecasts_resume_exactly():
    X, y = long(seasonal(20), price=np.random.default_rng(7).random((20, 48)))
    first, second, third = X.time < "2018", X.time.between("2018", "2018-06"), X.time > "2018-06"
    model = forecaster().fit(X[first], y[first]).partial_fit(X[second], y[second])
    ahead = model.predict_distribution(X[third])
    assert not private_names([model, ahead, ahead.sum()])
    twin, saved = pickle.loads(pickle.dumps((model, ahead)))
    assert saved.sum(by="time").to_frame().equals(ahead.sum(by="time").to_frame())
    later = X[third].assign(time=lambda own: own.time + pd.DateOffset(months=6))
    found = [own.partial_fit(X[third], y[third]).predict(later) for own in (model, twin)]
    np.testing.assert_array_equal(*found)


def test_a_history_that_has_doubled_is_learned_afresh():
    X, y = long(seasonal())
    is_early = X.time < "2015-10"
    model = forecaster().partial_fit(X[is_early], y[is_early])
    assert model.seasons_ == []
    model.partial_fit(X[~is_early], y[~is_early])
    np.testing.assert_array_equal(model.predict(), forecaster().fit(X, y).predict())


def test_the_plot_brings_the_history_and_joins_it():
    X, y = long(seasonal(11))
    ahead = forecaster().fit(X, y).predict_distribution()
    assert [ax.get_title() for ax in plots.forecast(ahead)] == list("012345678")
    ax = plots.forecast(ahead, series=10)
    past, median, join = ax.lines
    np.testing.assert_array_equal(past.get_ydata(), y[-36:])
    np.testing.assert_array_equal(join.get_ydata(), [y[-1], ahead.median()[-6]])
    np.testing.assert_array_equal(join.get_xdata(), [past.get_xdata()[-1], median.get_xdata()[0]])
    assert len(plots.forecast(ahead.sum(by="time")).lines) == 1
    with pytest.raises(ValueError, match="no series 'x'"):
        plots.forecast(ahead, series="x")
    matplotlib.pyplot.close("all")


@pytest.mark.parametrize(
    ("steps", "factor"),
    [
        *((slice(at, at + 1), factor) for at in (0, 1) for factor in (1e3, 1e-3)),
        *((slice(at, None), factor) for at in (42, 53) for factor in (100, 0.01)),
        (slice(50, 54), 0),
    ],
    ids=str,
)
def test_a_wild_start_a_jump_or_an_outage_leaves_the_forecast_right(steps, factor):
    values = seasonal(20, 66)
    values[:4, steps] *= factor
    ahead = forecaster().fit(*long(values[:, :60])).predict_distribution()[:24]
    came, (low, high) = values[:4, 60:].ravel(), ahead.interval(0.9)
    assert np.median(np.abs(np.log(ahead.median() / came))) < 0.07  # The noise alone gives 0.034.
    assert np.median((high - low) / came) < 0.3  # And 0.165.


def test_intermittent_amounts_have_their_mean():
    rng = np.random.default_rng(0)
    values = (rng.random((200, 100)) < 0.3) * rng.gamma(2, 50, (200, 100))
    ahead = forecaster().fit(*long(values, "D")).predict_distribution()
    assert ahead.mean().mean() == pytest.approx(values.mean(), rel=0.04)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({range(60, 199): 3}, 300),
        ({range(start, start + 2): 3 for start in range(48, 200, 30)}, 100),
        ({range(195, 197): 0, range(197, 200): 0.6}, 90),
    ],
    ids=["an outlier long after a jump", "promotions that recur", "a partial reopening"],
)
def test_what_is_no_jump_is_not_followed(changes, expected):
    values = 100 + 3 * np.random.default_rng(0).normal(size=(5, 200))
    for steps, factor in changes.items():
        values[0, steps] *= factor
    ahead = forecaster().fit(*long(values, "D")).predict_distribution()[:6]
    assert np.median(ahead.median()) == pytest.approx(expected, rel=0.3)


def test_a_fresh_jump_may_still_be_undone():
    values = 100 + 3 * np.random.default_rng(0).normal(size=(5, 200))
    values[0, -2:] *= 3
    low, high = forecaster().fit(*long(values, "D")).predict_distribution().interval(0.9)
    assert low[0] < 200 < 300 < high[0]
