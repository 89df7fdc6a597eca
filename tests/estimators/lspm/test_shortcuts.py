"""The mean, deviation and CRPS of large models, against sums over all the breakpoints."""

import numpy as np
import pytest
from cps_rs import LSPM, KernelLSPM
from hypothesis import given, settings
from hypothesis import strategies as st

RESIDUALS = ["studentized", "ordinary", "deleted"]
TEST_ROWS = 20

FEATURES = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "skewed": lambda rng, n, p: np.exp(rng.normal(size=(n, p)) + rng.normal(size=(n, 1))),
    "heavy tails": lambda rng, n, p: rng.standard_t(1.5, size=(n, p)),
    "duplicates": lambda rng, n, p: rng.normal(size=(40, p))[rng.integers(40, size=n)],
    "far rows": lambda rng, n, p: (
        rng.normal(size=(n, p)) * np.r_[1e4, 300, 90, [1] * (n - 3)][:, None]
    ),
    "rare categories": lambda rng, n, p: np.eye(p + 2)[
        np.r_[0, 1, 1, rng.integers(p, size=n - 3) + 2]
    ],
}
NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(size=n),
    "whole": lambda rng, n: rng.integers(3, size=n),
    "rare": lambda rng, n: rng.random(n) < 0.03,
    "none": lambda rng, n: np.zeros(n),
}


def problem(rng, features, noise, n, p):
    """Training rows, and test rows of which the last are further and further out."""
    X = FEATURES[features](rng, n + TEST_ROWS, p)
    if features != "rare categories":
        X[-6:] *= np.geomspace(2, 300, 6)[:, None]
    y = X.sum(axis=1) + NOISES[noise](rng, len(X))
    return X[:n], y[:n], np.vstack([X[n:], X[:3]]), np.r_[y[n:], y[:3]]


def assert_equals_dense(dist, labels, lower=-np.inf, upper=np.inf):
    lower, upper = (np.broadcast_to(limit, labels.shape) for limit in (lower, upper))
    clipped = dist.clip(lower, upper)
    found = zip(clipped.mean(), clipped.std(), clipped.crps(labels), strict=True)
    for row, (points, (mean, std, crps)) in enumerate(zip(dist.breakpoints(), found, strict=True)):
        points = points[np.isfinite(points)]
        spread, points = points.std(), points.clip(lower[row], upper[row])
        rounding = 8 * np.spacing(np.abs(points).mean())
        assert abs(mean - points.mean()) <= 1e-11 * spread + rounding
        assert abs(std - points.std()) <= 1e-11 * spread + rounding
        excess, levels = points - labels[row], (np.arange(len(points)) + 0.5) / len(points)
        expected = 2 * np.mean(excess * ((excess > 0) - levels))
        assert abs(crps - expected) <= 1e-6 * expected + rounding


def assert_all_limits(model, X_test, labels):
    dist = model.predict_distribution(X_test)
    kept = dist.monotone & dist.informative
    dist, labels = dist[kept], labels[kept]
    low, middle, high = dist.quantile([[0.1, 0.5, 0.8]]).T
    assert_equals_dense(dist, labels)
    assert_equals_dense(dist, middle)
    assert_equals_dense(dist, labels, lower=np.median(labels))
    assert_equals_dense(dist, labels, low, high)
    assert_equals_dense(dist, middle, upper=middle)


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("features", FEATURES)
def test_awkward_data(features, noise, residual):
    X, y, X_test, labels = problem(np.random.default_rng(0), features, noise, 25_000, 2)
    assert_all_limits(LSPM(residual).fit(X, y), X_test, labels)


@pytest.mark.usefixtures("simd_back_end")
@settings(max_examples=settings().max_examples // 2)
@given(
    seed=st.integers(0, 2**32),
    kinds=st.tuples(st.sampled_from(list(FEATURES)), st.sampled_from(list(NOISES))),
    shape=st.sampled_from([(2000, 1), (8000, 3), (40_000, 10)]),
    residual=st.sampled_from(RESIDUALS),
    alpha=st.sampled_from([0.0, 50.0]),
    fit_intercept=st.booleans(),
    late=st.sampled_from([0, 5]),
)
def test_any_settings(seed, kinds, shape, residual, alpha, fit_intercept, late):
    X, y, X_test, labels = problem(np.random.default_rng(seed), *kinds, *shape)
    model = LSPM(residual, alpha, fit_intercept=fit_intercept).fit(X[late:], y[late:])
    if late:
        # Sums that were kept for the earlier rows must not outlive them.
        model.predict_distribution(X[-1:]).mean()
        model.partial_fit(X[:late], y[:late])
    assert_all_limits(model, X_test, labels)


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_any_unit_of_the_labels(unit):
    X, y, X_test, labels = problem(np.random.default_rng(0), "normal", "normal", 25_000, 2)
    plain, scaled = (LSPM().fit(X, u * y).predict_distribution(X_test) for u in (1, unit))
    np.testing.assert_allclose(scaled.mean() / unit, plain.mean(), rtol=1e-10)
    np.testing.assert_allclose(scaled.std() / unit, plain.std(), rtol=1e-10)
    np.testing.assert_allclose(scaled.crps(unit * labels) / unit, plain.crps(labels), rtol=2e-6)


def test_a_row_scores_the_same_alone_and_among_others():
    X, y, X_test, labels = problem(np.random.default_rng(0), "skewed", "normal", 25_000, 2)
    together = LSPM().fit(X, y).predict_distribution(X_test).crps(labels)
    dist = LSPM().fit(X, y).predict_distribution(X_test)
    alone = [dist[[row]].crps(label)[0] for row, label in enumerate(labels)]
    np.testing.assert_allclose(alone, together, rtol=1e-12)


def test_a_perfect_fit_but_for_one_wild_pair():
    X, y = np.eye(3)[np.r_[0, 0, np.arange(3000) % 2 + 1]], np.r_[-1e12, 1e12, np.zeros(3000)]
    dist = LSPM().fit(X, y).predict_distribution(X[2:4])
    assert_equals_dense(dist, np.zeros(2))
    assert_equals_dense(dist, np.zeros(2), lower=1e9)


@pytest.mark.parametrize("alpha", ["auto", 0.1])
def test_the_low_rank_kernel_machine(alpha):
    """It is an LSPM with unranked rows, and with weights and a warp if it tunes its ridge."""
    X, y, X_test, labels = problem(np.random.default_rng(0), "normal", "normal", 20_000, 1)
    assert_all_limits(KernelLSPM(alpha=alpha, n_components=4).fit(X, y), X_test, labels)
