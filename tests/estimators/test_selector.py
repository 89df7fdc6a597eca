"""A shortlist with few false picks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cps_rs import LSPM, CPSWarning, Precomputed, Selector
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def data(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    return X, X[:, 0] + 0.3 * rng.normal(size=n)


@given(st.integers(0, 10**6), st.integers(9, 60))
def test_it_is_the_literal_procedure(seed, count):
    rng = np.random.default_rng(seed)
    scores, new = rng.integers(8, size=count), rng.integers(10, size=12)
    y = scores + rng.integers(3, size=count)
    p = (1 + ((scores >= new[:, None]) & (y <= 5)).sum(axis=1)) / (count + 1)
    expected = stats.false_discovery_control(p) <= 0.2 + 1e-14
    for sign, threshold in [(1, {"above": 5}), (-1, {"below": -5})]:
        selector = Selector(Precomputed(), **threshold).fit(sign * scores, sign * y)
        assert_allclose(selector.p_values(sign * new), p)
        assert_array_equal(selector.select(sign * new, 0.2), expected)


@pytest.mark.parametrize(
    ("signal", "count", "step"),
    [(0, 100, 1e-9), (1, 100, 1), (1, 8, 1e-9)],
    ids=["useless", "tied", "few"],
)
def test_the_false_discovery_rate_holds(signal, count, step):
    rng, shares, picks = np.random.default_rng(0), [], 0
    for _ in range(600):
        y = rng.normal(size=count + 10)
        scores = np.round((2 * signal * y + rng.normal(size=len(y))) / step)
        selector = Selector(Precomputed(), above=0).fit(scores[:count], y[:count])
        picked = y[count:][selector.select(scores[count:], 0.25)]
        shares.append(np.sum(picked <= 0) / max(1, len(picked)))
        picks += len(picked)
    assert picks > 20
    assert np.mean(shares) < 0.25 + 2 * stats.sem(shares)


@pytest.mark.parametrize(
    "estimator", [None, LinearRegression(), make_pipeline(StandardScaler(), LSPM())], ids=str
)
def test_it_finds_most_hits_and_is_saved(estimator):
    (X, y), (new, truth) = data(300), data(400, 1)
    X, new = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(new, columns=["a", "b"])
    selector = clone(Selector(estimator, below=0)).fit(X, y)
    is_picked = selector.select(new, 0.2)
    assert is_picked[truth < 0].mean() > 0.8
    assert np.mean(truth[is_picked] >= 0) < 0.35
    assert_array_equal(pickle.loads(pickle.dumps(selector)).select(new, 0.2), is_picked)
    assert selector.select(new[:0]).shape == (0,)
    with pytest.raises(ValueError, match="feature names"):
        selector.select(new[["b", "a"]])


def test_the_model_never_sees_the_calibration_rows():
    X, y = data(90)
    assert Selector(LSPM(), above=0).fit(X, y).estimator_.n_samples_seen_ == 60
    assert Selector(LSPM(), above=0, calibration_size=9).fit(X, y).estimator_.n_samples_seen_ == 81


def test_it_says_how_many_rows_it_needs():
    X, y = data(57)
    with pytest.warns(CPSWarning, match="needs 19 calibration rows, and there are 10.*57 rows"):
        assert not Selector(LSPM(), above=0).fit(X[:30], y[:30]).select(X + 9, 0.05).any()
    assert Selector(LSPM(), above=0).fit(X, y).select(X + 9, 0.05).all()


def test_bad_input_is_named():
    X, y = data(40)
    for settings, cause in [
        ({}, "either above or below"),
        ({"above": 0, "below": 1}, "either above or below"),
        ({"above": np.nan}, "above is nan"),
        ({"above": 0, "estimator": "trees"}, "estimator is"),
        ({"above": 0, "calibration_size": 40}, "calibration_size"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Selector(**settings).fit(X, y)
    with pytest.raises(NotFittedError):
        Selector(above=0).select(X)
    with pytest.raises(ValueError, match="fdr is 10"):
        Selector(LSPM(), above=0).fit(X, y).select(X, 10)
