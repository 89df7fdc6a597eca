"""Streams that are hard to follow: crowded residuals, and categories that keep arriving."""

import pickle

import numpy as np
import pytest
from cps_rs import LSPM
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.lspm import ExactLSPM

RESIDUALS = ["studentized", "ordinary", "deleted"]


def assert_steps_equal_fresh_fits(X, y, first, steps, **settings):
    model = LSPM(**settings).fit(X[:first], y[:first])
    result = model.predict_online(X[first:], y[first:], confidence=0.8, tau=0.3)
    for step in steps:
        dist = LSPM(**settings).fit(X[:step], y[:step]).predict_distribution(X[[step]])
        assert result.pit[step - first] == dist.cdf(y[step], tau=0.3)[0]
        expected = np.ravel(dist.interval(0.8))
        np.testing.assert_allclose(result.interval[step - first], expected, rtol=1e-9, atol=1e-11)
    return model


def arriving_categories(rng, levels, period):
    """One-hot rows: every `period`-th has a new category, and the others any earlier one."""
    newest = np.arange(levels * period) // period
    is_first = np.arange(len(newest)) % period == 0
    return np.eye(levels)[np.where(is_first, newest, rng.integers(newest + 1))]


@pytest.mark.usefixtures("simd_back_end")
@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("skew", [0, 1])
def test_labels_that_are_mostly_zero(residual, skew):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6600, 4)) * np.exp(skew * rng.normal(size=(6600, 1)))
    y = 1.0 * (rng.random(6600) < 0.03)
    assert_steps_equal_fresh_fits(X, y, 6000, range(6000, 6600, 5), residual=residual)


@pytest.mark.usefixtures("simd_back_end")
@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("first", [1, 250])
def test_a_new_category_every_few_rows(residual, fit_intercept, first):
    rng = np.random.default_rng(0)
    X = np.column_stack([arriving_categories(rng, 70, 6), rng.integers(3, size=420)])
    y = rng.integers(4, size=420) / 10
    model = assert_steps_equal_fresh_fits(
        X, y, first, range(first, 420, 5), residual=residual, fit_intercept=fit_intercept
    )
    fresh = LSPM(residual, fit_intercept=fit_intercept).fit(X, y)
    np.testing.assert_allclose(model.coef_, fresh.coef_, atol=1e-10)
    np.testing.assert_allclose(model.predict(X), fresh.predict(X), atol=1e-10)
    assert model.predict_distribution(X).informative.all()


@settings(max_examples=settings().max_examples // 2)
@given(
    seed=st.integers(0, 2**32),
    residual=st.sampled_from(RESIDUALS),
    fit_intercept=st.booleans(),
    unit=st.sampled_from([1.0, -0.3, 1e-200, 1e200]),
)
def test_two_factors_that_grow_together(seed, residual, fit_intercept, unit):
    rng = np.random.default_rng(seed)
    factors = unit * arriving_categories(rng, 6, 4), arriving_categories(rng, 4, 6)
    X = np.column_stack([*factors, rng.normal(size=24).round(1)])
    y = rng.integers(3, size=24) / 10
    model = LSPM(residual, fit_intercept=fit_intercept).fit(X[:1], y[:1])
    for step in range(1, 24):
        exact = ExactLSPM(X[: step + 1], y[:step], fit_intercept=fit_intercept)
        bounds = model.predict_distribution(X[[step]]).cdf_bounds(y[step])
        assert tuple(np.ravel(bounds)) == exact.bounds(y[step], residual)
        model.partial_fit(X[[step]], y[[step]])
        np.testing.assert_allclose(
            model.predict(X[:step]),
            LSPM(fit_intercept=fit_intercept).fit(X[: step + 1], y[: step + 1]).predict(X[:step]),
            atol=1e-10,
        )


def test_a_stream_of_categories_resumes_from_a_pickle_bit_for_bit():
    rng = np.random.default_rng(0)
    X, y = arriving_categories(rng, 60, 5), rng.normal(size=300)
    model = LSPM()
    model.predict_online(X[:222], y[:222], tau=0.5)
    restored = pickle.loads(pickle.dumps(model))
    results = [
        copy.predict_online(X[222:], y[222:], confidence=0.8, tau=0.5) for copy in (model, restored)
    ]
    np.testing.assert_array_equal(results[0].interval, results[1].interval)
