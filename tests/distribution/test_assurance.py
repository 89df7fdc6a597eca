"""Intervals that hold for this fitted model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cps_rs import LSPM, AdaptiveCPS, AutoCPS, DempsterHill, Precomputed, SplitCPS, evaluate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

SIDES = ["both", "lower", "upper"]


def ranks(count):
    return DempsterHill().fit(None, range(1, count + 1)).predict_distribution(None)


def literal(count, confidence, assurance, side):
    """The narrowest pair of ranks, where 0 and count + 1 are infinite."""
    out = np.arange(count // 2 + 1 if side == "both" else count + 1)
    low, high = out * (side != "upper"), count + 1 - out * (side != "lower")
    chances = stats.beta.sf(confidence, high - low, np.maximum(count + 1 - high + low, 1e-9))
    last = np.flatnonzero(np.append(True, chances[1:] >= assurance))[-1]
    return low[last] or -np.inf, high[last] if high[last] <= count else np.inf


@given(st.integers(1, 700), st.floats(0.01, 0.995), st.floats(0.51, 0.999), st.sampled_from(SIDES))
def test_the_ranks_are_those_of_the_beta_law(count, confidence, assurance, side):
    found = ranks(count).interval(confidence, side=side, assurance=assurance)
    assert_allclose(np.ravel(found), literal(count, confidence, assurance, side))


@pytest.mark.parametrize(("side", "needed"), [("both", 93), ("upper", 59), ("lower", 59)])
def test_wilks_sample_sizes_are_needed_and_named(side, needed):
    asked = {"confidence": 0.95, "side": side, "assurance": 0.95}
    assert evaluate(ranks(needed), [3], **asked).infinite == 0
    short = evaluate(ranks(needed - 1), [3], **asked)
    assert short.infinite == 1
    assert f"with 95% assurance needs {needed} ranked" in str(short)


def test_the_stated_share_of_fitted_models_covers():
    rng, models, rows = np.random.default_rng(0), 2000, 200
    X = np.column_stack([np.zeros(models * rows), np.repeat(np.arange(models), rows)])
    model = SplitCPS(Precomputed(0), bins=lambda X: X[:, 1]).fit(X, rng.random(len(X)))
    plain, assured = (model.predict_interval(X[::rows], assurance=own) for own in (None, 0.9))
    assert 0.4 < np.mean(np.diff(plain) >= 0.9) < 0.6
    assert 0.88 < np.mean(np.diff(assured) >= 0.9) < 0.96


def test_every_call_gives_the_same_ends():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "site": rng.choice(["a", "b"], 600, p=[0.2, 0.8])})
    y = X.x + rng.normal(size=600)
    model = SplitCPS(Precomputed("x"), bins="site").fit(X, y)
    dist = model.predict_distribution(X)
    for side, level in itertools.product(SIDES, [0.5, 0.9]):
        asked = {"side": side, "assurance": 0.9}
        ends = np.column_stack(dist.interval(level, **asked))
        at = int(level == 0.9)
        assert_array_equal(model.predict_interval(X, [0.5, 0.9], **asked)[:, :, at], ends)
        assert_array_equal(dist.to_frame(confidence=level, **asked)[["lower", "upper"]], ends)
        assert_allclose(np.column_stack((2 * dist + 1).interval(level, **asked)), 2 * ends + 1)
        by_row = dist.interval(np.full((600, 1), level), **asked)
        assert_array_equal(np.column_stack(by_row), ends)
        report = evaluate(dist, y, confidence=level, **asked)
        assert report.coverage == np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))
    assert "in site='a'" in str(evaluate(dist, y, confidence=0.98, assurance=0.99))
    assert dist[:0].interval([0.5, 0.9], assurance=0.9)[0].shape == (0, 2)


def test_a_small_table_is_assured_by_its_labels_alone():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(48, 2)), rng.lognormal(size=48)
    found = AutoCPS().fit(X, y).predict_interval(X[:1], 0.7, assurance=0.9)
    assert_allclose(found, DempsterHill().fit(X, y).predict_interval(X[:1], 0.7, assurance=0.9))
    assert np.isinf(AutoCPS().partial_fit(X, y).predict_interval(X, assurance=0.9)).all()


def test_others_refuse_it():
    X = np.random.default_rng(0).normal(size=(60, 1))
    shifted = SplitCPS(Precomputed(), likelihood_ratio=lambda X: np.exp(X[:, 0]))
    for model in (LSPM(), shifted, AdaptiveCPS(Precomputed())):
        with pytest.raises(ValueError, match="assurance needs"):
            model.fit(X, X[:, 0] ** 2).predict_distribution(X).interval(assurance=0.9)
    with pytest.raises(ValueError, match="assurance needs"):
        ranks(50).crisp.interval(assurance=0.9)
    with pytest.raises(ValueError, match="assurance is 95"):
        ranks(50).interval(assurance=95)
    with pytest.raises(ValueError, match="tau and assurance"):
        ranks(50).interval(tau=0.5, assurance=0.9)
