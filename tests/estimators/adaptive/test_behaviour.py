"""What AdaptiveCPS answers: on awkward series, on many series, and to every question."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from cps_rs import LSPM, AdaptiveCPS, Precomputed, SplitCPS, plots, predict_distribution
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression

matplotlib.use("Agg")
STEPS = np.arange(3000)
NOISE = np.random.default_rng(0).normal(size=3000)
LEVELS = np.arange(1, 20) / 20


def backtest(y, forecast=0.0, **settings):
    model = AdaptiveCPS(Precomputed(), **settings)
    ends = model.predict_online(
        np.full(len(y), forecast), y, confidence=np.arange(10) / 10
    ).interval
    return np.hstack([ends[:, 0, ::-1], ends[:, 1, 1:]])


def assert_calibrated(quantiles, y):
    assert np.all(np.mean(y[:, None] < quantiles, axis=0) <= LEVELS + 0.02)
    assert np.all(np.mean(y[:, None] <= quantiles, axis=0) >= LEVELS - 0.02)


@pytest.mark.parametrize("delay", [0, 24])
@pytest.mark.parametrize(
    ("centre", "size", "wild"), [(1000, 1, 0), (0, 1000, 0), (0, 0.001, 0), (0, 1, 1e12)]
)
def test_it_soon_recovers_from_a_shock(centre, size, wild, delay):
    y = np.where(STEPS < 1000, NOISE, centre + size * NOISE) + wild * (STEPS == 1000)
    quantiles = backtest(y, delay=delay)
    assert_calibrated(quantiles[50:], y[50:])
    ends = (quantiles[1300:, [0, -1]] - centre) / size
    np.testing.assert_allclose(np.median(ends, axis=0), [-1.645, 1.645], atol=0.25)
    assert np.abs(ends).max() < 5


@pytest.mark.parametrize("row", [0, 1000])
def test_one_wild_label_leaves_little_trace(row):
    quantiles = backtest(NOISE + 1e12 * (row == STEPS))
    assert np.abs(quantiles[max(row, 10) :]).max() < 6


@pytest.mark.parametrize("value", [0.0, 5.0, 5.3, -1e200])
def test_a_constant_series_is_predicted_exactly(value):
    assert np.all(backtest(np.full(500, value), value)[10:] == value)


@pytest.mark.parametrize(("chance", "mean"), [(1.0, 2), (0.1, 8), (0.08, 80)])
def test_counts_have_whole_quantiles_of_a_sensible_size(chance, mean):
    rng = np.random.default_rng(1)
    y = (rng.random(3000) < chance) * rng.poisson(mean, 3000).astype(float)
    quantiles = backtest(y, chance * mean, bounds=(0, None), delay=3)[200:]
    assert_calibrated(quantiles, y[200:])
    assert np.all(quantiles == quantiles.round())
    assert quantiles.min() == 0
    assert np.median(quantiles[:, -1]) == pytest.approx(np.quantile(y, 0.95), rel=0.25)
    assert quantiles.max() < 4 * y.max()


def test_a_season_that_the_forecast_misses_is_found():
    quantiles = backtest(NOISE + 8 * (STEPS % 24 == 0), delay=5)[2000:]
    assert np.median(quantiles[STEPS[2000:] % 24 == 0, 9]) > 6


@given(
    st.lists(
        st.tuples(*[st.floats(-1e300, 1e300)] * 2, st.integers(1, 12)), min_size=1, max_size=20
    ),
    st.integers(0, 3),
)
def test_any_numbers_give_finite_ordered_quantiles(runs, delay):
    forecast, y, lengths = np.array(runs).T
    forecast, y = (np.tile(np.repeat(own, lengths.astype(int)), 3) for own in (forecast, y))
    model = AdaptiveCPS(Precomputed(), delay=delay)
    result = model.predict_online(forecast, y, confidence=0.99, crps=True)
    assert np.isfinite(result.interval[delay + 1 :]).all()
    assert np.all((result.pit >= 0) & (result.pit <= 1))
    points = pickle.loads(pickle.dumps(model)).predict_distribution(forecast[:2]).breakpoints()
    assert np.isfinite(points).all()
    assert np.all(points[:, 1:] >= points[:, :-1])


def stores(units, steps=300):
    rng = np.random.default_rng(2)
    size = np.tile(units, steps)
    X = pd.DataFrame({"store": np.tile([f"s{at}" for at in range(len(units))], steps)})
    return X.assign(forecast=100.0 * size), size * (100 + rng.exponential(5, len(X)))


def test_each_series_runs_by_itself_in_its_own_units():
    X, y = stores([1.0, 2.0**40, 2.0**-30])
    together = AdaptiveCPS(Precomputed(), series="store").predict_online(X, y, confidence=0.9)
    for at, unit in enumerate([1.0, 2.0**40, 2.0**-30]):
        alone = AdaptiveCPS(Precomputed()).predict_online(
            [100.0] * 300, y[at::3] / unit, confidence=0.9
        )
        np.testing.assert_array_equal(together.interval[at::3] / unit, alone.interval)


def test_a_new_series_starts_from_the_others():
    model = AdaptiveCPS(Precomputed(), series="store").fit(*stores([1.0, 10.0, 100.0, 1000.0]))
    new = pd.DataFrame({"store": ["new"], "forecast": [5e6]})
    low, high = model.predict_interval(new)[0]
    assert 0.5 < (high - low) / (5e4 * 5 * 2.94) < 3
    assert model.series_ == ["s0", "s1", "s2", "s3"]
    np.testing.assert_array_equal(
        model.predict_online(new, [5.1e6], confidence=0.9).interval, [[low, high]]
    )
    assert model.series_[-1] == "new"


def test_a_short_series_takes_the_shape_of_the_others():
    X, y = stores([1.0] * 6)
    is_kept = (X.store != "s0") | (X.index < 60)
    skews = []
    for rows in (is_kept, is_kept & (X.store == "s0")):
        model = AdaptiveCPS(Precomputed(), series="store").fit(X[rows], y[rows])
        low, middle, high = model.predict_distribution(X[:1]).quantile([0.025, 0.5, 0.975])[0]
        skews.append((high - middle) / (middle - low))
    assert skews[0] > 1.2 * skews[1]


@pytest.mark.parametrize("estimator", [LinearRegression(), LSPM(), SplitCPS()])
def test_any_estimator_is_kept_calibrated_under_drift(estimator):
    X, y = stores([1.0, 1.1], steps=1000)
    y = y + np.arange(2000) / 50
    model = AdaptiveCPS(estimator, series="store", delay=2).fit(X[:400], y[:400])
    result = model.predict_online(X[400:], y[400:], confidence=0.9, crps=True)
    assert result.guarantee == "long-run"
    covered = (result.interval[:, 0] <= y[400:]) & (y[400:] <= result.interval[:, 1])
    assert covered.mean() == pytest.approx(0.9, abs=0.025)
    assert result.crps.mean() < 3.3


@pytest.mark.parametrize("levels", [None, [0.1, 1 / 3, 0.5, 0.9], [0.9]])
def test_the_distribution_is_the_line_through_the_tracked_quantiles(levels):
    model = AdaptiveCPS(Precomputed(), levels=levels).fit(np.zeros(3000), NOISE)
    dist, levels = model.predict_distribution([0.0]), model.levels_
    tracked = dist.quantile(levels)[0]
    np.testing.assert_array_equal(dist.interval(levels, side="upper")[1][0], tracked)
    np.testing.assert_array_equal(dist.interval(1 - levels, side="lower")[0][0], tracked)
    np.testing.assert_allclose(dist.cdf(tracked[None])[0], levels, atol=0.003)
    inner = np.array(
        [level for level in np.arange(1, 100) / 100 if levels[0] <= level <= levels[-1]]
    )
    np.testing.assert_allclose(
        dist.quantile(inner)[0], np.interp(inner, levels, tracked), atol=1e-12
    )
    assert -6 < dist.quantile(0.001) < tracked[0] <= tracked[-1] < dist.quantile(0.999) < 6


def test_every_question_has_a_sensible_answer():
    model = AdaptiveCPS(Precomputed()).fit(np.zeros(3000), NOISE)
    dist = model.predict_distribution(pd.Series([0.0], index=["a"]))
    assert dist.guarantee == dist[0].guarantee == (2 * dist).clip(0).guarantee == "long-run"
    found = [dist.mean(), dist.std(), dist.crps(0.0), dist.tail_mean(0.9), dist.sf(1.0)]
    np.testing.assert_allclose(np.ravel(found), [0, 1, 0.234, 1.755, 0.159], rtol=0.2, atol=0.1)
    np.testing.assert_allclose(dist.expect(np.square), dist.var() + dist.mean() ** 2)
    np.testing.assert_allclose(np.sum(dist.masses() * dist.breakpoints()), dist.mean()[0])
    assert dist.sample(4000, rng=0).std() == pytest.approx(dist.std()[0], rel=0.1)
    assert dist.to_frame().index.tolist() == ["a"]
    assert "of 1 row, from 3,000 training rows" in repr(dist)


def test_a_transformed_target_comes_back_in_its_units():
    X, inner = np.zeros((300, 1)), AdaptiveCPS(Precomputed())
    model = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)
    dist = predict_distribution(model.fit(X, np.exp(NOISE[:300])), X[:1])
    np.testing.assert_allclose(
        dist.interval(0.9), np.exp(model.regressor_.predict_interval(X[:1]).T)
    )


def test_the_plot_puts_the_history_before_the_fan():
    model = AdaptiveCPS(Precomputed()).fit(np.zeros(100), NOISE[:100])
    days = pd.date_range("2020-01-01", periods=30)
    dist = model.predict_distribution(pd.Series(0.0, days[25:]))
    for history in (pd.Series(NOISE[:25], days[:25]), NOISE[:25]):
        ax = plots.forecast(dist, y=NOISE[25:30], history=history)
        past, median = ax.lines[:2]
        np.testing.assert_array_equal(np.append(past.get_xdata(), median.get_xdata()), days)
        np.testing.assert_array_equal(median.get_ydata(), dist.median())
        assert ax.get_ylim()[0] < NOISE[:30].min() < NOISE[:30].max() < ax.get_ylim()[1]
    with pytest.raises(ValueError, match="more than one series"):
        plots.forecast(dist, [1, 1, 2, 2, 3])
    with pytest.raises(ValueError, match="only one holds dates"):
        plots.forecast(dist, history=[1.0, 2.0], history_time=[1, 2])
    matplotlib.pyplot.close("all")
