"""AdaptiveCPS through outages, in long batches, at a floor, and out of order."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import AdaptiveCPS, CPSWarning, Precomputed
from scipy.signal import lfilter

NOISE = np.random.default_rng(0).normal(size=20_000)


def is_covered(ends, y):
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


@pytest.mark.parametrize("delay", [0, 6])
@pytest.mark.parametrize("days", [3, 10, 40])
@pytest.mark.parametrize("odd", [[0.0], [99999.0], [5e3, 9e4, 2e4], [1e6, -1e6]])
def test_a_series_is_itself_again_soon_after_an_outage(odd, days, delay):
    y = 1000 + 20 * NOISE[:600]
    y[400 : 400 + days] = np.resize(odd, days)
    model = AdaptiveCPS(Precomputed(), delay=delay).fit(np.full(402, 1000.0), y[:402])
    model = pickle.loads(pickle.dumps(model))
    ends = model.predict_online(np.full(198, 1000.0), y[402:], confidence=0.9).interval
    after = slice(days + delay + 3, days + delay + 43)
    assert np.median(np.diff(ends[after])) < 2.5 * 20 * 3.29
    assert is_covered(ends, y[402:])[after].mean() > 0.8


@pytest.mark.parametrize("memory", [0.0, 0.9, 1.0])
def test_each_row_of_a_batch_has_the_width_of_its_own_lead(memory):
    y, leads = lfilter([1], [1, -memory], NOISE[: 1000 + 100 * 100]), [0, 3, 15, 99]
    model, widths, covered = AdaptiveCPS(Precomputed()).fit(np.zeros(1000), y[:1000]), [], []
    for labels in y[1000:].reshape(-1, 100):
        dist = model.predict_distribution(np.zeros(100))
        ends = np.column_stack(dist.interval(0.9))
        widths.append(np.diff(ends)[leads, 0])
        covered.append(is_covered(ends, labels))
        model.update(dist, labels)
    needed = 3.29 * np.sqrt(np.cumsum(memory ** (2 * np.arange(100))))[leads]
    np.testing.assert_allclose(widths[0], needed, rtol=0.5)
    np.testing.assert_allclose(np.quantile(widths, [0.25, 0.75], axis=0), [needed] * 2, rtol=0.35)
    for part in (slice(5), slice(5, 50), slice(50, None)):
        assert np.mean(np.array(covered)[:, part]) == pytest.approx(0.9, abs=0.05)


def test_weekly_updates_settle_after_a_shift():
    model, widths = AdaptiveCPS(Precomputed()).fit(np.zeros(1000), NOISE[:1000]), []
    for week, noise in enumerate(NOISE[1000:][: 62 * 168].reshape(62, 168)):
        dist = model.predict_distribution(np.zeros(168))
        widths.append(np.median(np.diff(dist.interval(0.9), axis=0)))
        model.update(dist, noise + 3 * (week >= 52))
    assert 2.8 < min(widths[54:]) <= max(widths[54:]) < 6


@pytest.mark.parametrize(
    ("bounds", "atom", "sign"), [(None, 0, 1), ((-5, None), -5, 1), ((None, 5), 5, -1)]
)
def test_a_label_that_is_often_at_a_bound_keeps_its_probability(bounds, atom, sign):
    rng = np.random.default_rng(0)
    y = atom + sign * (rng.random(1300) < 0.3) * rng.gamma(2, 100, 1300)
    model = AdaptiveCPS(Precomputed(), bounds=bounds).fit(np.full(1000, sign * 60.0), y[:1000])
    masses = []
    for label in y[1000:]:
        dist = model.predict_distribution([sign * 60.0])
        masses.append(dist.expect(lambda value: value == atom))
        model.update(dist, label)
    assert np.mean(masses) == pytest.approx(0.7, abs=0.07)


def test_the_floor_at_zero_holds_until_a_label_is_negative():
    y = np.append(np.random.default_rng(0).poisson(1.0, 1000), NOISE[:2000])
    ends = AdaptiveCPS(Precomputed()).predict_online(np.ones(3000), y, confidence=0.9).interval
    assert ends[10:1000, 0].min() == 0
    assert np.mean(y[1100:] < ends[1100:, 0]) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("delay", "glow"), [(0, 0.0), (23, 0.0), (0, 0.03)])
def test_sure_nights_do_not_pay_for_misses_by_day(delay, glow):
    rng, hour = np.random.default_rng(6), np.arange(24 * 120)
    sun = 100 * np.maximum(0, np.sin((hour % 24 - 6) / 12 * np.pi)).round(9)
    y = sun * rng.beta(5, 2, len(hour)) + (rng.random(len(hour)) < glow) * rng.random(len(hour))
    model = AdaptiveCPS(Precomputed(), delay=delay).fit(sun[:1440] * 5 / 7, y[:1440])
    twin, sun, y = pickle.loads(pickle.dumps(model)), sun[1440:], y[1440:]
    ends = model.predict_online(sun * 5 / 7, y, confidence=0.9).interval
    np.testing.assert_array_equal(
        twin.predict_online(sun * 5 / 7, y, confidence=0.9).interval, ends
    )
    assert is_covered(ends, y)[sun > 0].mean() == pytest.approx(0.9, abs=0.03)
    assert is_covered(ends, y)[sun == 0].mean() > 0.9
    assert np.diff(ends[sun == 0]).mean() < 0.2


DAYS = pd.date_range("2020", periods=20)
PANEL = pd.DataFrame({"store": np.repeat([1, 2], 20), "day": DAYS.append(DAYS), "forecast": 0.0})


@pytest.mark.parametrize(
    "held",
    [
        lambda X: X,
        lambda X: X.set_index("day"),
        lambda X: X.set_index("day").to_period("D"),
        lambda X: X.assign(day=X.day.dt.tz_localize("UTC"), born=DAYS[::-1].append(DAYS)),
        lambda X: pl.from_pandas(X),
        lambda X: pl.from_pandas(X).to_arrow(),
    ],
)
def test_dates_that_run_backwards_are_named(held):
    model = AdaptiveCPS(Precomputed("forecast"), series="store")
    with warnings.catch_warnings(action="error"):
        model.fit(held(PANEL), NOISE[:40])
    for call in (model.predict, lambda X: model.fit(X, NOISE[:40])):
        with pytest.warns(CPSWarning, match=r"('day'|index) goes back in time at row 1"):
            call(held(PANEL[::-1]))


def test_series_can_come_one_at_a_time():
    X = pd.DataFrame({"store": np.tile(np.arange(200), 10), "forecast": 0.0})
    model = AdaptiveCPS(Precomputed("forecast"), series="store").fit(X, NOISE[:2000])
    for store in range(200, 230):
        model.update(model.predict_distribution([{"store": store, "forecast": 0.0}]), 1.0)
    twin, rows = pickle.loads(pickle.dumps(model)), X[:3].assign(store=[5, 229, 999])
    assert twin.series_ == list(range(230))
    np.testing.assert_array_equal(twin.predict_interval(rows), model.predict_interval(rows))
