"""AdaptiveCPS against its literal reference, its bound, and its timing."""

import numpy as np
import pandas as pd
import pytest
from cps_rs import LSPM, AdaptiveCPS, Precomputed
from cps_rs._estimators.adaptive import starting
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from reference.adaptive import Series

LEVELS = [0.05, 0.3, 0.7, 0.95]


def issued(model, X, y):
    """The quantiles of a backtest, at levels that are symmetric about one half."""
    levels = np.array(model.levels)
    ends = model.predict_online(X, y, confidence=1 - 2 * levels[levels < 0.5]).interval
    return np.hstack([ends[:, 0], ends[:, 1, ::-1]])


def eventful(steps, rng):
    """Forecasts and labels with a season, a wild label, an outage, a jump, and a burst of noise."""
    time = np.arange(steps)
    forecast = 10 + 3 * np.sin(time / 5) + rng.normal(size=steps)
    noise = rng.normal(size=steps) * np.where(time > 0.9 * steps, 500, 1)
    y = 1.1 * forecast + 3 * (time % 7 == 0) + noise + 1000 * (time > 0.7 * steps)
    y[steps // 2] = 1e6
    y[steps // 3 :][:25] += 5000
    return forecast, y


@pytest.mark.parametrize("delay", [0, 5, "random", "batches"])
def test_a_backtest_equals_the_reference(delay):
    rng = np.random.default_rng(0)
    forecast, y = eventful(1200, rng)
    uneven = {"random": rng.integers(9, size=1200), "batches": 11 - np.arange(1200) % 12}
    delays = np.full(1200, uneven.get(delay, delay))
    model = AdaptiveCPS(Precomputed("forecast"), delay="late", levels=LEVELS)
    found = issued(model, pd.DataFrame({"forecast": forecast, "late": delays}), y)
    series = Series(LEVELS, starting.RATE)
    for step, label in enumerate(y):
        row = series.issue(forecast[step], delays[step])
        if row.quantiles is None:
            assert np.isinf(found[step]).all()
        else:
            np.testing.assert_allclose(found[step], row.quantiles.clip(row.floor), rtol=1e-7)
        series.hold(row, label)
    assert series.errors.era == 5


def test_a_backtest_around_distributions_equals_the_reference():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(700, 2))
    y = X @ [1.0, 2.0] + rng.normal(size=700) + np.arange(700) / 300
    inner = LSPM().fit(X[:300], y[:300])
    model = AdaptiveCPS(FrozenEstimator(inner), delay=2, levels=LEVELS)
    found, dist = issued(model, X[300:], y[300:]), inner.predict_distribution(X[300:])
    medians, own = dist.median(), dist.quantile(LEVELS)
    spreads = np.abs(dist.quantile([0.1, 0.25, 0.75, 0.9]) - medians[:, None]).mean(axis=1)
    series = Series(LEVELS, starting.RATE)
    for step, label in enumerate(y[300:]):
        row = series.issue(medians[step], 2, spreads[step], own[step])
        np.testing.assert_allclose(found[step], row.quantiles.clip(row.floor), rtol=1e-7, atol=1e-9)
        series.hold(row, label)


#: Each sees the issued quantiles, and says where the label goes, in scales from the centre.
OPPONENTS = {
    "just above": lambda scaled, step: scaled[-1] + 0.1,
    "just below": lambda scaled, step: scaled[0] - 0.1,
    "between": lambda scaled, step: scaled.mean() + 0.01,
    "in turn": lambda scaled, step: (-1) ** step * 2.0,
    "in runs": lambda scaled, step: (-1) ** (step // 17) * 1.0,
    "one side": lambda scaled, step: 1.0,
}


@settings(max_examples=12)
@given(
    opponents=st.lists(st.sampled_from(sorted(OPPONENTS)), min_size=1, max_size=3),
    level=st.sampled_from([0.1, 0.25, 0.45]),
    rate=st.sampled_from([1.0, 3.0]),
    delay=st.integers(0, 3),
    seed=st.integers(0, 100),
)
def test_the_bound_holds_against_an_opponent(opponents, level, rate, delay, seed):
    steps, levels, rng = 600, [level, 1 - level], np.random.default_rng(seed)
    series, y, distances = Series(levels, rate), rng.normal(size=steps), []
    for step in range(steps):
        row = series.issue(0.0, delay)
        if row.quantiles is not None:
            opponent = OPPONENTS[opponents[step * len(opponents) // steps]]
            place = opponent((row.quantiles - row.centre) / row.scale, step)
            # Within two scales, and never so near that the scale shrinks into rounding.
            y[step] = row.centre + row.scale * np.clip(place, -2, 2) + 1e-3 * y[step]
            distances.append(np.abs(y[step] - row.base).max() / row.scale)
        series.hold(row, y[step])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(starting, "RATE", rate)
        found = issued(AdaptiveCPS(Precomputed(), delay=delay, levels=levels), np.zeros(steps), y)
    learned = slice(delay + 1, steps - delay)
    shares, count = np.mean(y[learned, None] <= found[learned], axis=0), len(y[learned])
    bound = np.sqrt(2 * (2 * np.mean(distances[:count]) / rate + 2 * delay + 1) / count)
    assert np.abs(shares - levels).max() <= bound < 0.35
    assert np.all(found[:, 0] <= found[:, 1])


def panel(steps=150):
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"time": np.repeat(np.arange(steps), 3), "horizon": [1, 2, 6] * steps})
    X = X.assign(late=X.horizon - 1, x=rng.normal(size=len(X)))
    X = X[(X.horizon != 2) | (X.time > 100)]
    return X, X.x.to_numpy() + rng.normal(size=len(X))


@pytest.mark.parametrize(
    ("estimator", "fitted_until", "order"),
    [
        (Precomputed("x"), 0, "time"),
        (Precomputed("x"), 0, "horizon"),
        (Precomputed("x"), 90, "horizon"),
        (LinearRegression(), 0, "time"),
        (LinearRegression(), 90, "time"),
        (LinearRegression(), 12, "time"),
    ],
)
def test_changing_the_future_changes_no_forecast(estimator, fitted_until, order):
    X, y = panel()
    rows = np.argsort(X[order].to_numpy(), kind="stable")
    X, y = X.iloc[rows], y[rows]
    is_past = (X.time < fitted_until).to_numpy()

    def backtest(labels):
        model = AdaptiveCPS(estimator, series="horizon", delay="late", levels=LEVELS)
        if fitted_until:
            model.fit(X[is_past], labels[is_past])
        return issued(model, X[~is_past], labels[~is_past])

    found, time = backtest(y), X.time[~is_past]
    for now in (fitted_until, fitted_until + 2, 55 + fitted_until // 2, 103, 120):
        changed = backtest(np.where(X.time + X.late >= now, y + 7, y))
        np.testing.assert_array_equal(changed[time <= now], found[time <= now])
        assert not np.array_equal(changed, found)


def test_a_label_is_used_as_soon_as_it_is_due():
    y = np.random.default_rng(3).normal(size=60)
    first, second = (
        issued(AdaptiveCPS(Precomputed(), delay=4, levels=LEVELS), np.zeros(60), labels)
        for labels in (y, y + 2 * (np.arange(60) == 40))
    )
    assert np.argmax((first != second).any(axis=1)) == 45


def test_the_size_of_the_calls_does_not_matter():
    forecast, y = eventful(500, np.random.default_rng(4))
    whole, cut = (AdaptiveCPS(Precomputed(), delay=7, levels=LEVELS) for _ in range(2))
    cut.fit(forecast[:3], y[:3])
    pieces = [
        issued(cut, forecast[rows], y[rows]) for rows in np.split(np.arange(3, 500), [1, 1, 99])
    ]
    np.testing.assert_array_equal(np.vstack(pieces), issued(whole, forecast, y)[3:])


@pytest.mark.parametrize("block", [1, 6])
def test_live_use_equals_the_backtest(block):
    forecast, y = eventful(600, np.random.default_rng(5))
    late = np.where(np.arange(600) < 300, 0, block - 1 - np.arange(600) % block)
    X = np.column_stack([forecast, late])
    frame = pd.DataFrame(X, columns=["forecast", "late"])
    live, backtest = (
        AdaptiveCPS(Precomputed("forecast"), delay="late", levels=LEVELS).fit(frame[:300], y[:300])
        for _ in range(2)
    )
    expected = issued(backtest, frame[300:], y[300:])
    for start in range(300, 600, block):
        dist = live.predict_distribution(frame[start : start + block])
        np.testing.assert_array_equal(dist.quantile(LEVELS), expected[start - 300 :][:block])
        live.update(dist, y[start : start + block])
