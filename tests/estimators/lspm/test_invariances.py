"""The LSPM's invariances, its regression, and the propositions of Vovk's talk."""

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill
from cps_rs.testing import bags, check_r1a, check_r2
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge

from reference.lspm import ExactLSPM

every_residual = pytest.mark.parametrize("residual", ["studentized", "ordinary", "deleted"])


def bounds(model, X, y, labels):
    return model.fit(X[:-1], y[:-1]).predict_distribution(X[-1:]).cdf_bounds([labels])


@every_residual
@given(bag=bags())
def test_q_is_exactly_uniform_even_where_it_is_not_monotone(residual, bag):
    check_r2(LSPM(residual), *bag)


@every_residual
@given(bag=bags(max_rows=25), data=st.data())
def test_row_order_does_not_matter(residual, bag, data):
    X, y = bag
    order = [*data.draw(st.permutations(range(len(y) - 1))), -1]
    model = LSPM(residual)
    np.testing.assert_array_equal(bounds(model, X, y, y), bounds(model, X[order], y[order], y))


@every_residual
@given(bag=bags(max_rows=25), seed=st.integers(0, 2**32))
def test_affine_changes_do_not_matter(residual, bag, seed):
    (X, y), rng = bag, np.random.default_rng(seed)
    p = X.shape[1]
    mixing = np.triu(rng.integers(-3, 4, size=(p, p)), 1) + np.eye(p)
    moved_X = (X @ mixing + rng.integers(-100, 100, size=p)).round(2) * 10.0 ** rng.integers(-9, 9)
    moved_y = (7 * y + 1000).round(2)
    model = LSPM(residual)
    np.testing.assert_array_equal(bounds(model, X, y, y), bounds(model, moved_X, moved_y, moved_y))


@every_residual
@pytest.mark.parametrize("fit_intercept", [True, False])
@given(bag=bags(max_rows=25))
def test_a_constant_column_gives_dempster_hill(residual, fit_intercept, bag):
    X, y = np.full((len(bag[1]), 1), 0.7), bag[1]
    model = LSPM(residual, fit_intercept=fit_intercept)
    np.testing.assert_array_equal(bounds(model, X, y, y), bounds(DempsterHill(), X, y, y))


@pytest.mark.parametrize(
    ("residual", "rows"), [("ordinary", slice(-1, None)), ("deleted", slice(-1))]
)
@given(bag=bags(min_rows=6, max_rows=20, max_columns=2))
def test_monotone_below_a_leverage_of_one_half(residual, rows, bag):
    X, y = bag
    assume(max(ExactLSPM(X, y[:-1]).leverages[rows]) < 0.5)
    assert LSPM(residual).fit(X[:-1], y[:-1]).predict_distribution(X[-1:]).monotone[0]
    check_r1a(LSPM(residual), X, y)


@pytest.mark.parametrize(
    ("residual", "column", "row"),
    [("ordinary", [0.0, -1.0, 1.01], -1), ("deleted", [-1.01, 0.0, 1.0], 0)],
)
def test_not_monotone_just_above_one_half(residual, column, row):
    X = np.array(column)[:, None]
    y = np.array([1.0, 2.0, 0.0])
    assert 0.5 < ExactLSPM(X, y[:-1], fit_intercept=False).leverages[row] < 0.51
    model = LSPM(residual, fit_intercept=False)
    assert not model.fit(X[:-1], y[:-1]).predict_distribution(X[-1:]).monotone[0]
    with pytest.raises(AssertionError, match="R1a fails"):
        check_r1a(model, X, y)


def test_a_row_that_is_not_monotone_has_a_hull_but_no_functionals():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(30, 1)), rng.normal(size=30)
    dist = LSPM("ordinary").fit(X, y).predict_distribution([[0.0], [25.0]])
    assert dist.monotone.tolist() == [True, False]
    for functional in (dist.mean, dist.std, dist.median, lambda: dist.crps(0.0)):
        with pytest.raises(ValueError, match=r"row 1 .* not monotone"):
            functional()
    points = dist[1].breakpoints()[0]
    labels = np.sort([-1e9, 1e9, *points, *(points[1:] + points[:-1]) / 2])
    for tau in (None, 0.3):
        low, high = (
            dist[1].cdf_bounds([labels]) if tau is None else [dist[1].cdf([labels], tau)] * 2
        )
        inside = np.flatnonzero((high[0] > 0.25) & (low[0] < 0.75))
        # A member between two breakpoints brings both into the closure.
        hull = labels[[inside[0] - (inside[0] + 1) % 2, inside[-1] + (inside[-1] + 1) % 2]]
        np.testing.assert_allclose(np.ravel(dist[1].interval(0.5, tau)), hull)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n", "p", "alpha"), [(50, 4, 0), (50, 4, 2), (6, 15, 0), (6, 15, 2)])
def test_the_regression_is_scikit_learns(n, p, alpha, fit_intercept):
    rng = np.random.default_rng(0)
    X, y = 3 + rng.normal(size=(n, p)) * rng.uniform(0.1, 9, size=p), rng.normal(size=n)
    X[:, -1] = X[:, 0] - X[:, 1]
    peer = Ridge(alpha) if alpha else LinearRegression()
    peer.set_params(fit_intercept=fit_intercept).fit(X, y)
    model = LSPM(alpha=alpha, fit_intercept=fit_intercept).fit(X, y)
    X_new = rng.normal(size=(9, p))
    np.testing.assert_allclose(model.predict(X_new), peer.predict(X_new), atol=1e-9)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-9)
    assert model.intercept_ == pytest.approx(peer.intercept_)


def test_a_category_never_seen_gets_the_whole_band_and_the_training_labels():
    X, y = np.eye(3)[[0, 0, 0, 1, 1]], np.array([1.0, 2.0, 3.0, 7.0, 9.0])
    dist = LSPM().fit(X, y).predict_distribution(np.eye(3))
    assert dist.informative.tolist() == [True, True, False]
    assert dist[2].cdf(4.0, tau=0.3) == 0.3
    assert np.ravel(dist[2].interval(0.5)).tolist() == [-np.inf, np.inf]
    assert dist.mean()[2] == pytest.approx(y.mean())
    assert np.isnan(dist.breakpoints()[2]).all()
    mixed = dist[[0, 2, 1] * 10]
    np.testing.assert_allclose(mixed.expect(lambda label: label), mixed.mean())
