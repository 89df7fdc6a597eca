"""Exact collinearity beside near-collinearity, as from columns that went through float32."""

import numpy as np
import pytest
from cps_rs import LSPM
from cps_rs.testing import check_r2
from hypothesis import given, settings
from hypothesis import strategies as st


def with_derived_columns(rng, base, exact, near, gap=None):
    """Adds combinations of the columns, some exact and some nearly so, and shuffles them all."""
    columns = list(base.T)
    for is_near in [False] * exact + [True] * near:
        one, other = base.T[rng.integers(base.shape[1], size=2)]
        if not is_near:
            columns.append(one / 16 + rng.integers(2) * other)
        elif gap is None:
            columns.append((one / 20 + rng.integers(2) * other / 3).astype(np.float32))
        else:
            columns.append(one + gap * one.std() * rng.normal(size=len(one)))
    return rng.permutation(np.column_stack(columns), axis=1)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([12, 90, 1500])), draw(st.sampled_from([2, 5, 40]))
    base = draw(
        st.sampled_from(
            [
                lambda: rng.integers(200, size=shape),
                lambda: 1e4 + rng.normal(size=shape).round(2),
                lambda: rng.integers(40, size=shape) * (rng.random(shape) < 0.1),
                lambda: rng.standard_cauchy(size=shape),
            ]
        )
    )()
    gap = draw(st.sampled_from([None, None, *10.0 ** np.arange(-15, -6)]))
    X = with_derived_columns(rng, base, draw(st.integers(1, 4)), draw(st.integers(1, 4)), gap)
    return X, rng.normal(size=len(X))


@settings(max_examples=3 * settings().max_examples)
@given(
    table=tables(),
    residual=st.sampled_from(["studentized", "ordinary", "deleted"]),
    alpha=st.sampled_from([0.0, 0.0, 1e-24, 1e-12, 1.0]),
    fit_intercept=st.booleans(),
    late=st.sampled_from([0, 1, 10, 80]),
)
def test_a_training_row_is_informative(table, residual, alpha, fit_intercept, late):
    X, y = table
    first = max(1, len(y) - late)
    model = LSPM(residual, alpha, fit_intercept=fit_intercept).fit(X[:first], y[:first])
    for row in range(first, len(y)):
        model.partial_fit(X[[row]], y[[row]])
    assert model.predict_distribution(X).informative.all()
    # A large batch may be answered from a refit, and a single row never is.
    assert all(model.predict_distribution([row]).informative[0] for row in X[-20:])


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("gap", [None, 1e-8, 1e-9, 1e-10])
@pytest.mark.parametrize("seed", range(3))
def test_r2_holds(seed, gap, fit_intercept):
    rng = np.random.default_rng(seed)
    X = with_derived_columns(rng, rng.integers(200, size=(30, 3)), 2, 2, gap)
    check_r2(LSPM(fit_intercept=fit_intercept), X, rng.normal(size=30))


@pytest.mark.parametrize("seed", range(20))
def test_redundant_columns_and_their_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    base, y = rng.integers(200, size=(300, 2)), rng.normal(size=300)
    needed = np.column_stack([base, (base[:, 0] / 20).astype(np.float32)])
    X = rng.permutation(np.column_stack([needed, base / 16, base.sum(axis=1)]), axis=1)
    points = [
        LSPM().fit(table[:200], y[:200]).predict_distribution(table[200:]).breakpoints()
        for table in (needed, X)
    ]
    assert np.isfinite(points).all()
    np.testing.assert_allclose(*points, atol=1e-5)


def test_a_row_that_breaks_an_exact_relation_is_still_never_seen():
    rng = np.random.default_rng(0)
    base = rng.integers(200, size=(201, 2))
    X = np.column_stack([base, (base[:, 0] / 20).astype(np.float32), base[:, 1] / 16])
    X[-1, -1] += 1e-6
    dist = LSPM().fit(X[:150], rng.normal(size=150)).predict_distribution(X[150:])
    assert dist.informative.tolist() == [True] * 50 + [False]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("alpha", "gap"), [(0, None), (1e-20, None), (1e-6, None), (0, 1e-11), (0, 1e-12), (0, 1e-13)]
)
def test_a_lone_row_has_a_score_in_training_exactly_if_it_has_one_as_the_test_row(alpha, gap, seed):
    rng = np.random.default_rng(seed)
    X = with_derived_columns(rng, rng.integers(200, size=(40, 2)), 1, 1, gap)
    check_r2(LSPM(alpha=alpha), np.column_stack([X, np.eye(40)[:, :2]]), rng.normal(size=40))
