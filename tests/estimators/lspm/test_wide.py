"""A ridge with far more columns than rows."""

import numpy as np
import pytest
from cps_rs import LSPM
from cps_rs.testing import check_r2
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from reference.lspm import ExactLSPM

RESIDUALS = ["studentized", "ordinary", "deleted"]
COLUMNS = 33


def plain(rng, rows):
    return rng.normal(size=(rows, COLUMNS)).round(1)


def duplicates(rng, rows):
    return plain(rng, 3)[rng.integers(3, size=rows)]


def one_hot(rng, rows):
    return np.eye(COLUMNS)[rng.integers(9, size=rows)]


def far_from_zero(rng, rows):
    return (duplicates(rng, rows) + 0.1 * one_hot(rng, rows) + 150).round(1)


def mixed_units(rng, rows):
    return np.column_stack([1e12 * rng.integers(4, size=rows), one_hot(rng, rows)])


def zeros(rng, rows):
    return np.zeros((rows, COLUMNS))


FAMILIES = [plain, duplicates, one_hot, far_from_zero, mixed_units, zeros]


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=settings().max_examples // 8)
@given(
    seed=st.integers(0, 2**32),
    alpha=st.sampled_from([1e-4, 1.0, 300.0]),
    fit_intercept=st.booleans(),
)
def test_equals_exact_arithmetic(family, seed, alpha, fit_intercept):
    rng = np.random.default_rng(seed)
    X, y = family(rng, 8), rng.integers(3, size=8) / 10
    exact = ExactLSPM(X, y[:-1], alpha, fit_intercept)
    for residual in RESIDUALS:
        model = LSPM(residual, alpha, fit_intercept=fit_intercept).fit(X[:-2], y[:-2])
        dist = model.partial_fit(X[-2:-1], y[-2:-1]).predict_distribution(X[-1:])
        for label in (0.0, 0.1, 0.2):
            assert tuple(np.ravel(dist.cdf_bounds(label))) == exact.bounds(label, residual)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("residual", RESIDUALS)
def test_r2_holds(family, residual):
    rng = np.random.default_rng(0)
    check_r2(LSPM(residual, alpha=0.5), family(rng, 10), rng.integers(3, size=10))


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_fifty_thousand_columns(fit_intercept):
    rng = np.random.default_rng(0)
    X, y = 1 + rng.normal(size=(45, 50_000)), rng.normal(size=40)
    X[:, 7] *= 1e4
    X[20:40] = X[:20]
    model = LSPM("ordinary", alpha=9e3, fit_intercept=fit_intercept).fit(X[:40], y)
    peer = Ridge(9e3, fit_intercept=fit_intercept, solver="svd").fit(X[:40], y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-12)
    np.testing.assert_allclose(model.predict(X), peer.predict(X), atol=1e-9)
    assert model.predict_distribution(X).informative.all()
    # At a breakpoint, the test row's residual in the fit to all rows equals a training row's.
    for label in model.predict_distribution(X[40:41]).breakpoints()[0, ::13]:
        labels = np.r_[y, label]
        residuals = labels - peer.fit(X[:41], labels).predict(X[:41])
        assert np.abs(residuals[:-1] - residuals[-1]).min() < 1e-9
