"""The pruned and dense paths against each other, and against the formula in plain NumPy."""

import numpy as np
import pytest
from cps_rs import LSPM
from hypothesis import given, settings
from hypothesis import strategies as st

residuals = st.sampled_from(["studentized", "ordinary", "deleted"])


@st.composite
def problems(draw):
    """Training rows, then 80 test rows, of which some are far out."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.sampled_from([70, 400, 3000])), draw(st.sampled_from([1, 3, 10, 30]))
    shape = (n + 80, p)
    X = draw(
        st.sampled_from(
            [
                lambda: rng.normal(size=shape),
                lambda: np.exp(rng.normal(size=shape) + rng.normal(size=(n + 80, 1))),
                lambda: rng.standard_t(1.5, size=shape),
                lambda: rng.normal(size=(2 * p + 3, p))[rng.integers(2 * p + 3, size=n + 80)],
            ]
        )
    )()
    noise = draw(
        st.sampled_from(
            [
                rng.normal(size=n + 80),
                rng.standard_cauchy(size=n + 80),
                rng.integers(3, size=n + 80),
                np.zeros(n + 80),
                np.arange(n + 80) > n - 20,
            ]
        )
    )
    X[-8:] *= rng.uniform(2, 100, size=(8, 1))
    return X[:n], (X.sum(axis=1) + noise)[:n], X[n:]


def formula(X, y, X_test, residual, alpha):
    """Each test row's breakpoints, unsorted, and their denominators."""
    X, X_test = (np.column_stack([np.ones(len(part)), part]) for part in (X, X_test))
    penalty = np.sqrt(alpha) * np.eye(X.shape[1])[1:]
    Q, R = np.linalg.qr(np.vstack([X, penalty]))
    Z, Z_test = Q[: len(X)], np.linalg.solve(R.T, X_test.T).T
    e, w = y - Z @ (Z.T @ y), 1 - (Z**2).sum(axis=1)
    cross, inflation = Z_test @ Z.T, 1 + (Z_test**2).sum(axis=1, keepdims=True)
    D = {
        "studentized": cross + np.sqrt(inflation * w + cross**2),
        "ordinary": 1 + cross,
        "deleted": inflation * w + cross**2 + cross,
    }[residual]
    return (Z_test @ (Z.T @ y))[:, None] + inflation * e / D, D


@pytest.mark.usefixtures("simd_back_end")
@given(problem=problems(), residual=residuals, late=st.sampled_from([0, 1, 40, 300]))
def test_pruned_equals_dense(problem, residual, late):
    X, y, X_test = problem
    late = min(late, len(y) // 2)
    model = LSPM(residual).fit(X[: len(y) - late], y[: len(y) - late])
    model.predict_online(X[len(y) - late :], y[len(y) - late :], tau=0.5)
    dist = model.predict_distribution(X_test)
    dist = dist[dist.monotone & dist.informative]
    points = dist.breakpoints()
    is_complete = np.isfinite(points).all(axis=1)
    dist, points, n = dist[is_complete], points[is_complete], points.shape[1]
    assert np.all(np.diff(points) >= 0)
    slack = 1e-8 * (1 + np.abs(np.median(points, axis=1)) + np.ptp(y))
    # A whole batch shares shortlists. A single row reads a stream's runs without a refit.
    for rows in [slice(None), *(slice(row, row + 1) for row in (0, len(dist) - 1))]:
        for rank in {1, 2, n // 20, n // 3, n // 2, n - 1, n}:
            expected = points[rows, rank - 1]
            found = dist[rows].quantile(rank / (n + 1), tau=0.0)
            assert np.all(np.abs(found - expected) <= slack[rows] + 1e-8 * np.abs(expected))
            # A breakpoint with a tiny denominator lies far out, and ties within 1e-7 of that.
            gap = slack[rows] + 2e-7 * np.abs(expected - np.median(points[rows], axis=1))
            for label in (expected - 10 * gap, expected + 10 * gap):
                bounds = np.rint(np.array(dist[rows].cdf_bounds(label)) * (n + 1))
                assert np.all((label - gap > points[rows].T).sum(axis=0) <= bounds[0])
                assert np.all((label + gap > points[rows].T).sum(axis=0) >= bounds[1] - 1)
            # Many labels at once are ranked in the sorted list, with the very same tolerance.
            listed = dist[rows].cdf_bounds(np.repeat(label[:, None], n // 20 + 2, axis=1))
            np.testing.assert_array_equal(dist[rows].cdf_bounds(label), np.array(listed)[..., 0])


@pytest.mark.usefixtures("simd_back_end")
@settings(max_examples=settings().max_examples // 2)
@given(problem=problems(), residual=residuals, alpha=st.sampled_from([1e-2, 3.0]))
def test_dense_equals_the_formula(problem, residual, alpha):
    X, y, X_test = problem
    points, D = formula(X, y, X_test[:-8], residual, alpha)
    dist = LSPM(residual, alpha).fit(X, y).predict_distribution(X_test[:-8])
    np.testing.assert_array_equal(dist.monotone, (D > 0).all(axis=1))
    close = {"rtol": 1e-5, "atol": 1e-6 * np.abs(y).max()}
    np.testing.assert_allclose(dist.breakpoints(), np.sort(points), **close)
    monotone = dist[dist.monotone]
    np.testing.assert_allclose(monotone.mean(), points[dist.monotone].mean(axis=1), **close)
    draws, listed = monotone.sample(5, rng=0), monotone.breakpoints()
    for row in range(len(monotone)):
        assert np.isclose(draws[row, :, None], listed[row], rtol=1e-12).any(axis=1).all()


@pytest.mark.usefixtures("simd_back_end")
@settings(max_examples=settings().max_examples // 4)
@given(problem=problems(), residual=residuals)
def test_online_steps_equal_fresh_fits(problem, residual):
    X, y, _ = problem
    result = LSPM(residual).predict_online(X, y, confidence=0.8, tau=0.3)
    for step in np.unique(np.geomspace(1, len(y) - 1, 40).astype(int)):
        dist = LSPM(residual).fit(X[:step], y[:step]).predict_distribution(X[step : step + 1])
        assert result.pit[step] == dist.cdf(y[step], tau=0.3)[0]
        assert result.monotone[step] == dist.monotone[0]
        np.testing.assert_allclose(
            result.interval[step], np.ravel(dist.interval(0.8)), atol=1e-7 * np.abs(y).max()
        )
