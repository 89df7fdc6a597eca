"""The oracles, and both of the talk's limit theorems by simulation."""

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill, theory
from scipy import integrate, stats

RESIDUALS = ["studentized", "ordinary", "deleted"]
T = np.array([-1.5, -0.7, 0.0, 1.0])
REPEATS = 1500
#: In standard errors. Some 80 estimates are held to it, so a right limit fails under 1% of seeds.
TOLERANCE = 4


@pytest.fixture(scope="module")
def deviations():
    models = [LSPM(residual=residual) for residual in RESIDUALS]
    return theory.simulate_deviations(models, T, n=5000, repeats=REPEATS, rng=0)


def covariance_errors(draws, covariance):
    """For Gaussian draws, the product at s and t has variance C(s, s) C(t, t) + C(s, t)²."""
    limit = covariance(T[:, None], T)
    variances = np.diag(limit)
    return np.abs(np.cov(draws.T) - limit) / np.sqrt(
        (np.outer(variances, variances) + limit**2) / REPEATS
    )


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize(
    ("process", "covariance"),
    [("from_oracle_i", theory.covariance_i), ("from_oracle_ii", theory.covariance_ii)],
)
def test_the_lspm_has_the_limit_mean_and_covariance(deviations, residual, process, covariance):
    draws = getattr(deviations, process)[RESIDUALS.index(residual)]
    assert np.all(np.abs(draws.mean(axis=0)) < TOLERANCE * np.sqrt(covariance(T, T) / REPEATS))
    assert covariance_errors(draws, covariance).max() < TOLERANCE


def test_the_first_theorem_fails_without_its_last_term(deviations):
    for draws in deviations.from_oracle_i:
        assert covariance_errors(draws, theory.covariance_ii).max() > 2 * TOLERANCE


def test_the_three_residuals_converge_to_each_other(deviations):
    def gaps(draws):
        return np.mean((draws - np.roll(draws, 1, axis=0)) ** 2, axis=(1, 2))

    models = [LSPM(residual=residual) for residual in RESIDUALS]
    small = theory.simulate_deviations(models, T, n=40, repeats=300, rng=1)
    # Their ranks differ by a few rows at any n, so these mean squares fall like 1 / n: 250 times.
    for early, late in zip(small, deviations, strict=True):
        assert np.all(gaps(late) < gaps(early) / 100)
        assert np.all(gaps(late) < theory.covariance_i(T, T).min() / 100)


def test_dempster_hill_has_its_variance_against_the_truth():
    rng, n = np.random.default_rng(0), 1000
    models = (DempsterHill().fit(None, rng.normal(size=n)) for _ in range(REPEATS))
    values = [model.predict_distribution(None).cdf(T[None], rng.random())[0] for model in models]
    variances = n * np.mean((values - stats.norm.cdf(T)) ** 2, axis=0)
    tolerance = TOLERANCE * np.sqrt(2 / REPEATS)
    np.testing.assert_allclose(variances, theory.dempster_hill_variance(T), rtol=tolerance)


@pytest.mark.parametrize(("s", "t"), [(-1.0, 0.5), (2.0, 0.3), (0.8, 0.8)])
def test_the_covariances_are_those_of_the_influence_functions(s, t):
    def influence(error, at, estimates_sigma):
        shift = error + estimates_sigma * at * (error**2 - 1) / 2
        return (error <= at) - stats.norm.cdf(at) + stats.norm.pdf(at) * shift

    def product(error, estimates_sigma):
        first, second = (influence(error, at, estimates_sigma) for at in (s, t))
        return first * second * stats.norm.pdf(error)

    for covariance, estimates_sigma in [(theory.covariance_i, 1), (theory.covariance_ii, 0)]:
        expected = integrate.quad(product, -10, 10, args=(estimates_sigma,), points=[s, t])[0]
        assert covariance(s, t) == pytest.approx(expected, abs=1e-9)
        assert covariance(s, np.inf) == 0


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_oracles_equal_the_textbook_formulas(fit_intercept):
    rng = np.random.default_rng(0)
    X, y, X_new, at = rng.normal(size=(12, 2)), rng.normal(size=12), rng.normal(size=(3, 2)), 0.4
    design, rows = (np.c_[np.ones((len(part), int(fit_intercept))), part] for part in (X, X_new))
    inverse = np.linalg.inv(design.T @ design)
    w, freedom = inverse @ design.T @ y, 12 - design.shape[1]
    scores = (at - rows @ w) / np.sqrt(1 + np.diag(rows @ inverse @ rows.T))
    sigma = np.sqrt(np.sum((y - design @ w) ** 2) / freedom)
    first = theory.oracle_i(X, y, X_new, fit_intercept=fit_intercept)
    second = theory.oracle_ii(X, y, X_new, sigma=2, fit_intercept=fit_intercept)
    third = theory.oracle_iii(X_new, coef=[1, 3], intercept=-1, sigma=2)
    np.testing.assert_allclose(first.cdf(at), stats.t.cdf(scores / sigma, freedom))
    np.testing.assert_allclose(second.cdf(at), stats.norm.cdf(scores / 2))
    np.testing.assert_allclose(third.cdf(at), stats.norm.cdf((at + 1 - X_new @ [1, 3]) / 2))


def test_offsets_and_redundant_columns_change_no_oracle():
    rng = np.random.default_rng(0)
    x, y = rng.integers(1000, size=(23, 1)).astype(float), rng.normal(size=20)
    awkward = np.hstack([x + 1.7e9, 1e-9 * x, np.full_like(x, 0.1)])
    plain, other = (theory.oracle_i(X[:20], y, X[20:]).ppf(0.9) for X in (x, awkward))
    np.testing.assert_allclose(other, plain, rtol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.oracle_i([[0], [1]], [0, 1], [[2]]), "cannot be estimated"),
        (lambda: theory.oracle_i([[0], [0], [0]], [0, 1, 3], [[0], [2]]), "row 1 of X_new"),
        (lambda: theory.oracle_i([[0], [1]], [0, 1, 2], [[2]]), "one label per row"),
        (lambda: theory.oracle_ii([[0], [1]], [0, 1], [[2]], sigma=0), "sigma is 0"),
        (lambda: theory.oracle_iii([[0]], coef=[1, 2], sigma=1), "coef has shape"),
        (lambda: theory.covariance_i(0, np.nan), "t has NaN"),
        (lambda: theory.simulate_deviations([LSPM()], [0], n=2), "n is 2"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
