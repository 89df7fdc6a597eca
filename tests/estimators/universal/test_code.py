"""The default code is injective, shares the data evenly, and makes the system consistent."""

import numpy as np
import pytest
from cps_rs import LSPM, UniversalCPS, _core
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from reference.laws import LAWS, cdf_error

any_float = st.floats(allow_infinity=False)


@given(X=arrays(float, st.tuples(st.integers(1, 70), st.just(2)), elements=any_float), x=any_float)
def test_distinct_vectors_get_distinct_codes(X, x):
    model = UniversalCPS(depth=5).fit(X, np.arange(len(X)) % 5)
    near = np.nextafter(x, 0)
    objects = np.vstack([X, [[x, x], [near, x], [x, near], [x, np.nan], [0.0, 0.0], [-0.0, 0.0]]])
    distinct = {tuple(None if value != value else value for value in row) for row in objects}
    assert len(np.unique(model.codes(objects, 300), axis=0)) == len(distinct)
    assert np.isfinite(model.predict(objects)).all()


#: No two are spellings of one word, and none is a number.
WORDS = st.text().map(lambda text: f"w{text.encode().hex()}x")


@given(seen=st.lists(WORDS, min_size=1, max_size=40), unseen=st.lists(WORDS, max_size=20))
def test_distinct_words_get_distinct_codes(seen, unseen):
    model = UniversalCPS().fit(seen * 6, np.arange(6 * len(seen)))
    objects = [*seen, *unseen, seen[0] + "\0", "x" * 500 + "a", "x" * 500 + "b", "\ud800", None]
    assert len(np.unique(model.codes(objects, 300), axis=0)) == len(set(objects))


@pytest.mark.parametrize("depth", [1, 3, 6, 11, 62])
def test_a_cell_is_a_prefix_of_the_code(depth):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy((600, 3)) ** 3
    X[::7, 1] = np.nan
    model = UniversalCPS(depth=depth).fit(X, rng.normal(size=600))
    cell, size = model.cells(X)
    assert_array_equal(cell % 2**depth, model.codes(X, depth) @ 2 ** np.arange(depth)[::-1])
    assert 0 < np.mean(cell >= 2**depth) < 0.1
    assert_array_equal(size, np.sum(cell[:, None] == np.delete(cell, model.tuning_indices_), 1))


SHAPES = {
    "independent": lambda Z: Z,
    "correlated": lambda Z: Z[:, :1] + 0.01 * Z,
    "skewed": lambda Z: np.exp(3 * Z),
    "in any units": lambda Z: Z * [1e-300, 1e300, 1, 1e-9, 1] + [0, 0, 1e9, 0, 0],
    "with gaps": lambda Z: np.where(Z[:, ::-1] > 1, np.nan, Z),
    "with rare flags": lambda Z: np.column_stack([Z[:, :2], Z[:, 2:] > 2]),
}


def shaped_rows(shape, n):
    Z = np.random.default_rng(0).normal(size=(n, 6))
    return SHAPES[shape](Z[:, :5]), Z[:, 0] + Z[:, 2] + Z[:, 5]


@pytest.mark.parametrize("shape", SHAPES)
def test_cells_hold_similar_shares(shape):
    X, y = shaped_rows(shape, 20_000)
    model = UniversalCPS().fit(X, y)
    shares = model.cells(X).size / (15_000 / 2**model.depth_)
    assert model.depth_ == 8
    assert np.mean((shares > 0.5) & (shares < 2)) > 0.95


@pytest.mark.parametrize("shape", SHAPES)
def test_cells_keep_refining_beyond_the_tree(shape):
    X, y = shaped_rows(shape, 50_000)
    model = UniversalCPS().partial_fit(X, y)
    shares = model.cells(X).size / (50_000 / 2**model.depth_)
    assert model.depth_ == 10
    assert np.median(shares) < 4
    assert np.mean(shares < 0.1) < 0.02


def test_irrelevant_columns_cost_little():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 30))
    y = X[:, 17] ** 2 + 0.3 * rng.normal(size=12_000)
    scores = [
        UniversalCPS().fit(Z[:10_000], y[:10_000]).predict_distribution(Z[10_000:]).crps(y[10_000:])
        for Z in (X, X[:, [17]])
    ]
    assert scores[0].mean() < 1.15 * scores[1].mean()


@pytest.mark.parametrize("far", [[1e6, "a"], [-1e6, "a"], [np.nan, "a"], [0.5, "new"]])
def test_an_object_unlike_the_data_gets_no_point_mass(far):
    """Every cell holds one label alone, so joining any of them would give a point mass."""
    x = np.arange(2000) % 4
    model = UniversalCPS().fit([[value, "ab"[value % 2]] for value in x], x)
    assert model.cells([far]).size[0] == 0
    dist = model.predict_distribution([[3, "b"], far])
    assert_array_equal(dist.interval(0.9), [[3, 0], [3, 3]])
    assert dist.std()[1] > 0.5


@pytest.mark.parametrize("law", LAWS)
def test_the_cdf_converges_where_the_lspm_stays_wrong(law):
    small, large = (cdf_error(UniversalCPS(), LAWS[law], n) for n in (1000, 100_000))
    assert large < min(0.015, small / 3)
    assert cdf_error(LSPM(), LAWS[law]._replace(objects=lambda x: x[:, None]), 100_000) > 3 * large


def test_a_stream_converges_too():
    errors = [cdf_error(UniversalCPS(), LAWS["two modes"], n, "partial_fit") for n in (1000, 10**5)]
    assert errors[1] < errors[0] / 3


def test_impossible_state_is_refused_or_harmless():
    X = np.random.default_rng(0).normal(size=(200, 2))
    kind, state = UniversalCPS(depth=6).fit(X, X[:, 0])._fitted.system.state()
    refused = 0
    for name, array in state.items():
        for damaged in (array[:-1], array * 0, array * 0 - 1, array * 0 + 1e300, array + 0.5):
            try:
                machine = _core.restore(kind, {**state, name: damaged})
            except ValueError:
                refused += 1
            else:
                out = np.full(200, np.nan)
                machine.predict(X, out)
                assert np.isfinite(out).all()
    assert refused > len(state)


@pytest.mark.parametrize("quirk", ["heavy tails", "rare gaps", "rare flags"])
def test_what_is_normal_for_a_wide_table_makes_few_strays(quirk):
    rng = np.random.default_rng(0)
    X = {
        "heavy tails": rng.standard_cauchy((3000, 200)),
        "rare gaps": np.where(rng.random((3000, 200)) < 1e-3, np.nan, rng.random((3000, 200))),
        "rare flags": rng.random((3000, 200)) < 1e-3,
    }[quirk]
    model = UniversalCPS().fit(X[:1000], rng.normal(size=1000))
    assert np.mean(model.cells(X[1000:]).cell >= 2**model.depth_) < 0.05
    assert model.cells(np.full((1, 200), 1e9)).cell[0] >= 2**model.depth_
