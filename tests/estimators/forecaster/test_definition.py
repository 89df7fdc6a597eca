"""Forecaster against literal definitions, and its timing."""

import numpy as np
import pytest
from cps_rs import Forecaster
from cps_rs._estimators.adaptive.tracking import LEVELS
from cps_rs._estimators.forecaster import tracking
from cps_rs._estimators.forecaster.smoothing import Targets
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.isotonic import isotonic_regression

from panels import long, seasonal
from reference import smoothers


def test_the_smoothers_are_kalman_filters():
    y = np.random.default_rng(0).normal(size=30).cumsum() + 3 * (np.arange(30) % 4 == 0) - 5
    y[[7, 8]], y[20] = np.nan, 50
    fitted = Forecaster(5, time="t", season=4).fit({"t": range(30)}, y)._fitted
    targets = Targets(np.zeros(10, int), np.repeat([14, 29], 5), np.tile(np.arange(1, 6), 2))
    found = fitted.model.smoothing.at(fitted.history, targets, np.empty((10, 0))).forecasts
    expected = [smoothers.forecasts(y[: origin + 1], 4, 5) for origin in (14, 29)]
    np.testing.assert_allclose(found, np.ravel(expected), rtol=1e-6)


def test_no_feature_uses_a_label_after_its_origin():
    X, y = long(seasonal())
    fitted = Forecaster(6, time="time", series="store").fit(X, y)._fitted
    history, smoothing = fitted.history, fitted.model.smoothing
    changed = history._replace(labels=np.where(np.arange(288) % 48 > 30, 3 * y, y))
    for origin in (30, 31):
        targets = Targets(np.arange(6).repeat(6), np.full(36, origin), np.tile(np.arange(1, 7), 6))
        found = [smoothing.at(own, targets, np.empty((36, 0))) for own in (history, changed)]
        is_same = [np.array_equal(*pair, equal_nan=True) for pair in zip(*found, strict=True)]
        assert all(is_same) == (origin == 30)


@pytest.mark.parametrize("factor", [3.0, -1.0, 0.0])
def test_changing_later_labels_changes_no_backtest(factor):
    rng = np.random.default_rng(0)
    X, y = long(seasonal(12), kind=rng.choice(list("abcdefghij"), (12, 48)))
    is_kept = (X.store > 3) | X.time.between("2015-06", "2018-08")
    X, y, model = X[is_kept], y[is_kept], Forecaster(6, time="time", series="store")
    dist, labels = model.backtest(X, y, origins=2)
    changed = model.backtest(X, np.where(X.time >= "2018-01", factor * y, y), origins=2)[0]
    is_first = labels.index.get_level_values("time") < "2018-07"
    for ask in (lambda own: own.breakpoints(), lambda own: own.sum(by="time").breakpoints()):
        np.testing.assert_array_equal(ask(dist[is_first]), ask(changed[is_first]))
        assert not np.array_equal(ask(dist[~is_first]), ask(changed[~is_first]))


def test_a_backtest_is_a_fit_at_each_origin():
    X, y = long(seasonal())
    model = Forecaster(6, time="time", series="store")
    dist, labels = model.backtest(X, y, origins=2)
    assert not hasattr(model, "seasons_")
    is_past = X.time < "2018-07"
    ahead = model.fit(X[is_past], y[is_past]).predict_distribution()
    assert dist[36:].to_frame().equals(ahead.to_frame())
    np.testing.assert_array_equal(labels[36:], y[~is_past])


def test_partial_fit_tracks_each_series_and_horizon(monkeypatch):
    values = seasonal(2, 70) + np.arange(70) ** 2 / 100
    values[0, 47] = np.nan
    X, y = long(values)
    step, offsets, waiting = np.tile(np.arange(70), 2), np.zeros((2, 3, len(LEVELS))), {}
    model, whole = (
        Forecaster(3, time="time", series="store").fit(X[step < 40], y[step < 40]) for _ in range(2)
    )
    for now in range(39, 69):
        rows = X[(step > now) & (step <= now + 3)]
        ahead = len(rows) // 2
        found = model.predict_distribution(rows).quantile(LEVELS).reshape(2, ahead, -1)
        with monkeypatch.context() as patch:
            patch.setattr(tracking.Ranks, "offsets", lambda *_: 0.0)
            base = model.predict_distribution(rows).quantile(LEVELS).reshape(found.shape)
            patch.setattr(tracking.Ranks, "offsets", lambda *_: 1.0)
            spreads = model.predict_distribution(rows).quantile(LEVELS).reshape(found.shape) - base
        for store, place in np.ndindex(2, ahead):
            if not np.isnan(values[store, now]):
                moved = base[store, place] + spreads[store, place] * offsets[store, place]
                np.testing.assert_allclose(found[store, place], isotonic_regression(moved))
                waiting.setdefault((store, now + place + 1), []).append(
                    (place, found[store, place])
                )
        for store, label in enumerate(values[:, now + 1]):
            for place, issued in waiting.get((store, now + 1), []) if label == label else []:
                offsets[store, place] += tracking.RATE * (LEVELS - (label <= issued))
        model.partial_fit(X[step == now + 1], y[step == now + 1])
    assert np.abs(offsets).max() > 0.03
    whole.partial_fit(X[step >= 40], y[step >= 40])
    np.testing.assert_array_equal(whole.predict_interval(), model.predict_interval())


@settings(max_examples=4)
@given(seed=st.integers(0, 100), skew=st.floats(-3, 3))
def test_the_shares_of_the_labels_tend_to_the_levels(seed, skew):
    """Under a new law that the model has never seen, with a large step so that it shows soon."""
    rng, rate = np.random.default_rng(seed), 0.3
    y = np.append(rng.normal(size=500), skew * rng.exponential(size=450) + rng.normal(size=450) / 9)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "_STEPS", tracking._STEPS * rate / tracking.RATE)
        patch.setattr(tracking, "RATE", rate)
        model = Forecaster(2, time="t").fit({"t": range(500)}, y[:500])
        ranks = model.partial_fit({"t": range(500, 950)}, y[500:])._fitted.ranks.ranks[1:]
    shares = np.mean(ranks[..., None] <= np.arange(len(LEVELS)), axis=0)
    assert np.abs(shares - LEVELS).max() < 0.02
