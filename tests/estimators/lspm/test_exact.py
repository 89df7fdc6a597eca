"""The LSPM against exact arithmetic, on the data that rounding gets wrong."""

import numpy as np
import pytest
from cps_rs import LSPM
from cps_rs.testing import bags
from hypothesis import given
from hypothesis import strategies as st

from reference.lspm import ExactLSPM

RESIDUALS = ["studentized", "ordinary", "deleted"]


def decimals(rng, *shape):
    return rng.normal(size=shape).round(2)


def one_hot(categories, levels):
    return np.eye(levels)[categories]


def plain(rng):
    return decimals(rng, 16, 2), decimals(rng, 16)


def ties(rng):
    return rng.integers(3, size=(20, 1)), rng.choice([0.1, 0.3, 4.9], size=20)


def perfect_fit(rng):
    X = rng.integers(-9, 10, size=(12, 2))
    return X, (X @ [0.3, 0.7] - 0.9).round(1)


def perfect_fit_far_from_zero(rng):
    X = (1e6 + decimals(rng, 12, 1)).round(2)
    return X, (3 * X[:, 0] - 3e6).round(2)


def constant_label(rng):
    return decimals(rng, 12, 2), np.full(12, 2.7)


def collinear(rng):
    a, b = decimals(rng, 2, 15)
    X = np.column_stack([a, a + 273.15, b, a - 2 * b, np.full(15, 0.1), np.zeros(15)])
    return X.round(2), rng.integers(4, size=15)


def full_one_hot(rng):
    X = np.column_stack([one_hot(rng.integers(3, size=18), 3), decimals(rng, 18)])
    return X, decimals(rng, 18)


def rare_categories(rng):
    return one_hot(rng.integers(8, size=14), 8), rng.integers(4, size=14)


def two_rare_factors(rng):
    X = np.column_stack([one_hot(rng.integers(5, size=12), 5) for _ in range(2)])
    return X, rng.integers(3, size=12)


def few_rows(rng):
    rows = rng.integers(2, 8)
    return decimals(rng, rows, 4), decimals(rng, rows)


def timestamps(rng):
    start, step = [(1.7e9, 1), (1.7e12, 1), (1.7e18, 1e9)][rng.integers(3)]
    return start + step * rng.integers(4000, size=(20, 1)), decimals(rng, 20)


def large_labels(rng):
    return decimals(rng, 16, 2), (1e9 + decimals(rng, 16)).round(2)


def mixed_units(rng):
    return decimals(rng, 16, 3) * [1e-200, 1e8, 1e200], decimals(rng, 16)


def polynomial(rng):
    return rng.integers(30, 90, size=(30, 1)).astype(float) ** np.arange(1, 8), decimals(rng, 30)


def far_rows(rng):
    X, y = plain(rng)
    X[rng.choice([0, -1]), : rng.integers(1, 3)] = 10.0 ** rng.integers(2, 7)
    return X, y


FAMILIES = [
    plain,
    ties,
    perfect_fit,
    perfect_fit_far_from_zero,
    constant_label,
    collinear,
    full_one_hot,
    rare_categories,
    two_rare_factors,
    few_rows,
    timestamps,
    large_labels,
    mixed_units,
    polynomial,
    far_rows,
]


def assert_exact(X, y, **settings):
    exact = ExactLSPM(X, y[:-1], **settings)
    labels = np.unique([*y[-8:], y.min() - 50, y.max() + 50])
    for residual in RESIDUALS:
        expected = np.transpose([exact.bounds(label, residual) for label in labels])
        whole = LSPM(residual, **settings).fit(X[:-1], y[:-1])
        streamed = LSPM(residual, **settings)
        streamed.predict_online(X[:-1], y[:-1], tau=0.5)
        for model in (whole, streamed):
            dist = model.predict_distribution(X[-1:])
            np.testing.assert_array_equal(np.vstack(dist.cdf_bounds([labels])), expected)
            pruned = np.hstack([dist.cdf_bounds(label) for label in labels])
            np.testing.assert_array_equal(pruned, expected)
            low, high = dist.interval(0.6)
            is_member = (expected[1] > 0.2) & (expected[0] < 0.8)
            assert np.all((low <= labels) & (labels <= high) | ~is_member)


@pytest.mark.parametrize("family", FAMILIES)
@given(seed=st.integers(0, 2**32))
def test_awkward_families(family, seed):
    assert_exact(*family(np.random.default_rng(seed)))


@given(bag=bags(), alpha=st.sampled_from([0.0, 1e-6, 0.5, 4.0]), fit_intercept=st.booleans())
def test_any_small_bag(bag, alpha, fit_intercept):
    assert_exact(*bag, alpha=alpha, fit_intercept=fit_intercept)


@pytest.mark.parametrize("rows", [2_000, 300_000])
def test_ties_survive_long_sums(rows):
    rng = np.random.default_rng(0)
    groups, y = rng.integers(3, size=rows), rng.choice([0.1, 0.3, 4.9], size=rows)
    dist = LSPM().fit(one_hot(groups, 3), y).predict_distribution(one_hot([1], 3))
    for label in [0.1, 0.3, 4.9]:
        low, high = dist.cdf_bounds(label)
        assert round((high - low)[0] * (rows + 1)) == np.sum((groups == 1) & (y == label)) + 1


def test_a_huge_condition_number_does_not_smear_scores():
    rng = np.random.default_rng(0)
    a, b, y = rng.normal(size=(3, 201))
    X = np.column_stack([a, a + 1e-9 * b])
    dist = LSPM().fit(X[:-1], y[:-1]).predict_distribution(X[-1:])
    points = dist.breakpoints()[0]
    low, high = dist.cdf_bounds([(points[1:] + points[:-1]) / 2])
    np.testing.assert_allclose(high - low, 1 / 201)


@pytest.mark.parametrize(("rows", "levels"), [(700, 40), (6_000, 150), (150_000, 60)])
@pytest.mark.parametrize("late", [0, 300])
def test_rare_categories_and_perfect_fits_in_a_large_table(rows, levels, late):
    rng = np.random.default_rng(0)
    categories = rng.integers(levels // 2, size=rows)
    categories[: levels // 2] = np.arange(levels // 2, levels)
    X = np.column_stack([one_hot(categories, levels), rng.integers(5, size=rows)])
    perfect = (0.1 * categories + 0.3 * X[:, -1]).round(1)
    ranked = rows - levels // 2
    for y in (perfect, perfect + rng.integers(3, size=rows)):
        model = LSPM().fit(X[: rows - late], y[: rows - late])
        model.predict_online(X[rows - late :], y[rows - late :])
        for row in range(100, 110):
            dist = model.predict_distribution(X[[row]])
            assert dist.cdf(-1e9, tau=1.0)[0] == 1 / (ranked + 1)
            twins = np.sum((X[row] == X).all(axis=1) & (y == y[row]))
            tied = np.diff(np.ravel(dist.cdf_bounds(y[row])))[0] * (ranked + 1)
            assert round(tied) == 1 + (ranked if y is perfect else twins)
