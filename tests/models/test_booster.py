"""What the booster promises: monotone answers, offsets, weights, and honest left-out rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cps_rs import AutoCPS
from cps_rs._models.booster import Examples, deal, fit_booster
from cps_rs._models.budget import LEVELS
from hypothesis import given, settings
from hypothesis import strategies as st


def fitted(X, y, *, units=None, held_from=np.inf, power=0.0, **extras):
    units = np.arange(len(y)) if units is None else units
    folds = deal(units, np.random.default_rng(0), held_from)
    return fit_booster(Examples.of(X, y, folds, **extras), LEVELS, 0, power=power)


def answers(model, X, offsets=None):
    means = model.mean.at(X, offsets)
    return np.column_stack([means, model.quantiles(X, means)])


@settings(max_examples=25, deadline=None)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([1, 3, 40, 400]),
    power=st.sampled_from([0.0, 1.0, 1.5]),
    direction=st.sampled_from([1, -1]),
    held_from=st.sampled_from([0, np.inf]),
)
def test_the_mean_and_every_quantile_are_monotone(seed, rows, power, direction, held_from):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(3, size=(rows, 3))
    # The label wiggles, and its spread falls as its mean rises.
    signal = np.sin(3 * X[:, 0]) + np.tanh(X[:, 0]) * (direction + X[:, 1])
    y = np.abs(4 + signal + rng.normal(size=rows) * np.exp(-np.tanh(signal)))
    X[rng.random(X.shape) < 0.1] = np.nan
    model, _ = fitted(
        X, y, power=power, held_from=held_from, directions=np.array([direction, 0, 0])
    )
    for row in rng.normal(size=(5, 3)):
        path = np.tile(row, (200, 1))
        path[:, 0] = np.sort(rng.standard_cauchy(200))
        found = answers(model, path)
        assert (direction * np.diff(found, axis=0) >= 0).all()
        assert (np.diff(found[:, 1:]) >= 0).all()


@pytest.mark.parametrize("power", [1.0, 1.5])
def test_the_mean_follows_the_exposure_and_the_known_rate(power):
    rng = np.random.default_rng(0)
    X, years = rng.uniform(size=(6000, 2)), rng.uniform(0.05, 1, 6000)
    rates = np.exp(X[:, 0] - (X[:, 1] > 0.5))
    y = rng.poisson(rates * years).astype(float)
    model, left_out = fitted(X, y, power=power, offsets=np.log(years))
    np.testing.assert_allclose(model.mean.at(X, np.log(years)), years * model.mean.at(X))
    assert np.mean(np.abs(model.mean.at(X) / rates - 1)) < 0.08
    assert left_out.means.sum() == pytest.approx(y.sum(), rel=0.02)


def test_weights_decide_which_rows_are_learned():
    rng = np.random.default_rng(0)
    X, is_true = rng.normal(size=(1000, 1)), rng.random(1000) < 0.5
    y = np.where(is_true, 1, -1) * np.abs(X[:, 0]) + rng.normal(size=1000) / 10
    found = answers(fitted(X, y, weights=7.0 * is_true)[0], X)
    assert np.abs(found[:, [0, 10, 54]] - np.abs(X)).mean() < 0.15


@pytest.mark.parametrize("held_from", [0, np.inf])
def test_left_out_rows_never_see_their_unit(held_from):
    rng, units = np.random.default_rng(0), np.arange(2400) // 4
    X, y = rng.normal(size=(600, 3))[units], rng.normal(size=600)[units]
    _, left_out = fitted(X, y, units=units, held_from=held_from)
    assert len(left_out.rows) == (2400 if held_from else 300)
    assert np.std(y[left_out.rows] - left_out.means) > 0.97 * np.std(y[left_out.rows])


def test_left_out_quantiles_cover_where_the_spread_differs():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(4000, 2))
    y = 5 * X[:, 0] + np.where(X[:, 1] > 0.5, 3.0, 0.3) * rng.exponential(size=4000)
    model, left_out = fitted(X, y)
    is_below = y[:, None] <= model.shape.at(left_out.means, left_out.spreads)
    for half in X[:, 1] > 0.5, X[:, 1] <= 0.5:
        np.testing.assert_allclose(is_below[half].mean(axis=0), LEVELS, atol=0.07)


def test_thousands_of_levels_each_get_their_effect():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(2000, size=16_000), rng.normal(size=2000)
    X = np.column_stack([codes, rng.normal(size=16_000)])
    y = effects[codes] + 10 * X[:, 1] + rng.normal(size=16_000)
    model, _ = fitted(X, y, level_counts=np.array([2000, 0]), held_from=0)
    found = model.mean.at(np.column_stack([np.arange(2000), np.zeros(2000)]))
    # Knowing the law, about 0.35 would be left.
    assert np.std(found - effects) < 0.4


@pytest.mark.parametrize("members", [["boost"], ["forest"], "auto"], ids=str)
def test_the_end_of_a_long_tail_does_not_saturate(members):
    rng = np.random.default_rng(0)
    X = np.column_stack([10 * rng.lognormal(0, 1.2, 5000), rng.normal(size=5000)])
    y = X[:, 0] + 10 * np.sin(2 * X[:, 1]) + 5 * rng.normal(size=5000)
    top = np.array([[0.9 * X[:, 0].max(), 0.0]])
    low, high = AutoCPS(members).fit(X, y).predict_interval(top, confidence=0.9)[0]
    assert 0.95 * top[0, 0] < low < top[0, 0] < high < 1.05 * top[0, 0]


def test_a_saved_booster_keeps_no_label_and_no_value():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(300, 3))
    for y in X[:, 0] + rng.normal(size=300), rng.normal(size=300):
        model, _ = fitted(X, y)
        kept = [*model.mean.trend, *model.mean[2:4], *model.shape[:3]]
        kept += [trees.state()["edges"] for trees in (model.mean.trees, model.spread)]
        numbers = np.concatenate([np.ravel(own) for own in kept])
        secrets = np.concatenate([y, X.ravel(), X.ravel() / 2])
        assert not np.isclose(numbers[:, None], secrets, rtol=1e-12, atol=0).any()


def test_the_member_alone_reads_a_raw_frame_and_is_saved_whole():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=600), "town": rng.choice(list("abcdefghij"), 600)})
    y = X["size"] + 3 * (X.town < "d") + rng.normal(size=600) / 3
    model, new = AutoCPS(["boost"]).fit(X, y), X[:20].replace({"town": {"a": "unheard of"}})
    intervals = model.predict_interval(new)
    assert model.weights_ == {"boost": 1.0}
    assert np.ptp(model.predict_interval(X), axis=1).mean() < 1.5
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_interval(new), intervals
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_level_with_large_labels_is_learned(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.arange(3000) < 5, rng.normal(size=3000)])
    y = rng.gamma(20, 5, 3000) * np.where(X[:, 0], 100, 1)
    found = answers(fitted(X, y, level_counts=np.array([32, 0]))[0], X)[:, [0, 32]]
    np.testing.assert_allclose(found[:5], y[:5].mean(), rtol=0.2)
    np.testing.assert_allclose(found[5:], 100, rtol=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_the_shape_cannot_read_a_label_off_its_folds_level(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(2000, 2)), (rng.random(2000) < 0.01).astype(float)
    fine = (np.arange(2000) + 0.5) / 2000
    model, _ = fit_booster(Examples.of(X, y, deal(np.arange(2000), rng)), fine, 0)
    found = answers(model, rng.normal(size=(200, 2)))
    np.testing.assert_allclose([found[:, 0].mean(), found[:, 1:].mean()], y.mean(), rtol=0.15)


def test_slopes_that_cancel_still_do_so_a_little_past_the_range():
    rng = np.random.default_rng(0)
    level, signal = rng.uniform(size=300), rng.normal(size=300)
    X = np.column_stack([level, level + signal / 100])
    model = AutoCPS(["boost"]).fit(X, signal + rng.normal(size=300) / 20)
    assert model.predict([[1.4, 1.41], [-0.4, -0.41]]) == pytest.approx([1, -1], abs=0.3)


def test_a_long_tail_leaves_alone_the_rows_that_it_does_not_act_on_and_keeps_its_spread():
    rng = np.random.default_rng(0)
    x, is_active = rng.lognormal(0, 1.2, 4000), rng.random(4000) > 0.03
    y = is_active * 10 * x * (1 + 0.1 * rng.normal(size=4000))
    model, top = AutoCPS(["forest"]).fit(np.column_stack([x, is_active]), y), 0.8 * x.max()
    assert model.predict_distribution([[top, 0]]).median() < 2 * top
    low, high = model.predict_interval([[top, 1]])[0]
    assert 6 * top < low < 9 * top < 11 * top < high < 14 * top
