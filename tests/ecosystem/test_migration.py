"""The equalities of docs/ecosystem.md, against the other libraries themselves."""

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill, KernelLSPM, SplitCPS
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression


def data(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, X @ [1.0, -2.0] + rng.exponential(size=rows)


LINE = LinearRegression().fit(*data(50, seed=0))
X_NEW, Y_NEW = data(7, seed=1)


def with_crepes(rows, theirs=None, ours=None):
    X, y = data(rows, seed=2)
    peer = pytest.importorskip("crepes").WrapRegressor(LINE)
    peer.calibrate(X, y, cps=True, **(theirs or {}))
    model = SplitCPS(LINE, prefit=True, **(ours or {})).fit(X, y)
    return peer, model, model.predict_distribution(X_NEW)


@pytest.mark.parametrize("rows", [99, 100, 150, 199])
def test_crepes_gives_the_same_breakpoints_and_intervals(rows):
    peer, model, dist = with_crepes(rows)
    assert_allclose(peer.predict_cpds(X_NEW), dist.breakpoints())
    assert_allclose(peer.predict_int(X_NEW, confidence=0.95), model.predict_interval(X_NEW, 0.95))
    ends = peer.predict_percentiles(X_NEW, lower_percentiles=5, higher_percentiles=95)
    assert_allclose(ends.T, dist.interval(0.9))
    clipped = peer.predict_int(X_NEW, confidence=0.95, y_min=-1, y_max=2)
    assert_allclose(clipped.clip(-1, 2).T, dist.clip(-1, 2).interval(0.95))


def test_rounding_can_widen_an_interval_of_crepes_by_one_rank():
    peer, model, dist = with_crepes(99)
    assert_allclose(model.predict_interval(X_NEW, 0.9), dist.breakpoints()[:, [4, 94]])
    assert_allclose(peer.predict_int(X_NEW, confidence=0.9), dist.breakpoints()[:, [3, 94]])


@pytest.mark.parametrize(("rows", "ranks_lower"), [(99, 1), (100, 0), (150, 0), (199, 1)])
def test_a_quantile_is_one_rank_below_crepes_at_a_whole_rank(rows, ranks_lower):
    peer, _, dist = with_crepes(rows)
    theirs = np.ravel(peer.predict_percentiles(X_NEW, lower_percentiles=5))
    rank = np.abs(dist.breakpoints()[0] - theirs[0]).argmin()
    assert_allclose(dist.quantile(0.05, tau=1), dist.breakpoints()[:, rank - ranks_lower])


def test_the_p_values_of_crepes_lie_in_our_band():
    peer, _, dist = with_crepes(100)
    low, high = dist.cdf_bounds(Y_NEW)
    theirs = peer.predict_p(X_NEW, Y_NEW, seed=0)
    assert np.all((low <= theirs) & (theirs <= high))


def test_the_difficulty_of_crepes_is_our_scale():
    difficulty = pytest.importorskip("crepes.extras").DifficultyEstimator()
    difficulty.fit(data(50, seed=0)[0], k=5)
    peer, _, dist = with_crepes(100, {"de": difficulty}, {"scale": difficulty.apply})
    assert_allclose(peer.predict_cpds(X_NEW), dist.breakpoints())


def test_the_categories_of_crepes_are_our_bins():
    categories = pytest.importorskip("crepes.extras").MondrianCategorizer()
    categories.fit(data(50, seed=0)[0], f=LINE.predict, no_bins=2)
    peer, model, _ = with_crepes(200, {"mc": categories}, {"bins": categories.apply})
    assert_allclose(peer.predict_int(X_NEW, confidence=0.9), model.predict_interval(X_NEW))


def test_the_categories_of_crepes_are_random_at_ties():
    categories = pytest.importorskip("crepes.extras").MondrianCategorizer()
    X = np.ones((200, 1))
    categories.fit(X, f=lambda X: X[:, 0], no_bins=2)
    assert not np.array_equal(categories.apply(X), categories.apply(X))


def mapie_interval(rows):
    peer = pytest.importorskip("mapie.regression").SplitConformalRegressor(LINE, prefit=True)
    return peer.conformalize(*data(rows, seed=2)).predict_interval(X_NEW)


def test_mapie_is_symmetric_and_needs_ten_rows():
    points, ends = mapie_interval(10)
    assert np.isfinite(ends).all()
    assert_allclose(ends.mean(axis=(1, 2)), points)
    assert_allclose(SplitCPS(LINE, prefit=True).fit(*data(10, seed=2)).predict(X_NEW), points)
    with pytest.raises(ValueError, match="samples"):
        mapie_interval(9)


@pytest.mark.parametrize("rows", [18, 19])
def test_we_need_nineteen_rows(rows):
    ends = SplitCPS(LINE, prefit=True).fit(*data(rows, seed=2)).predict_interval(X_NEW)
    assert np.isfinite(ends).all() == (rows == 19)


@pytest.mark.parametrize("kind", ["ridge", "kernel", "labels"])
def test_online_cp_gives_the_same_distribution(kind):
    machines = pytest.importorskip("online_cp.CPS")
    X, y = data(60, seed=2)
    if kind == "labels":
        peer, model = machines.DempsterHillConformalPredictiveSystem(), DempsterHill()
        peer.learn_initial_training_set(y)
        theirs = peer.predict_cpd()
    else:
        peer, model = machines.RidgePredictionMachine(a=0.5), LSPM(alpha=0.5, fit_intercept=False)
        if kind == "kernel":
            kernel = pytest.importorskip("online_cp.kernels").GaussianKernel(2.0)
            peer = machines.KernelRidgePredictionMachine(kernel, a=0.5)
            model = KernelLSPM("rbf", gamma=1 / (2 * 2.0**2), alpha=0.5, fit_intercept=False)
        peer.learn_initial_training_set(X, y)
        theirs = peer.predict_cpd(X_NEW[0])
    dist = model.fit(X, y).predict_distribution(X_NEW[:1])
    for label in Y_NEW:
        assert_allclose(dist.cdf(label, 0.3), theirs(label, 0.3))
    assert_allclose(dist.quantile(0.4, 0.3), theirs.quantile(0.4, 0.3))
    ends = theirs.predict_set(0.3, 0.2)
    assert_allclose(np.ravel(dist.interval(0.8, 0.3)), [ends.lower, ends.upper])
