"""Streams, for every system."""

import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill
from scipy import stats

from systems import answers, data, every_system, fitted, make


@every_system
def test_a_stream_equals_predicting_and_learning_by_hand(name):
    X, y = data(330)
    if name.startswith("auto"):
        y += np.random.default_rng(1).random(len(y))  # The next test has its ties.
    taus = np.random.default_rng(0).random(len(y))
    result = make(name).predict_online(X, y, confidence=0.8, crps=True, tau=taus)
    assert (result.pit[0], *result.interval[0]) == (taus[0], -np.inf, np.inf)
    model = make(name).partial_fit(X[:1], y[:1])
    for step in range(1, len(y)):
        dist = model.predict_distribution(X[[step]])
        assert result.pit[step] == dist.cdf(y[step], taus[step])[0]
        np.testing.assert_allclose(result.interval[step], np.ravel(dist.interval(0.8)), atol=1e-8)
        assert result.crps[step] == pytest.approx(dist.crps(y[step])[0])
        model.partial_fit(X[[step]], y[[step]])
    assert dist.informative[0]


def test_a_stream_places_a_count_in_its_atom_by_the_number_that_the_row_keeps():
    X, y = data(330)
    ends = [make("auto_forest").predict_online(X, y, tau=tau).pit for tau in (0.0, 1.0)]
    model = make("auto_forest").partial_fit(X[:100], y[:100])
    for step in range(100, len(y)):
        dist = model.predict_distribution(X[[step]])
        assert (
            dist.cdf(y[step], 0.0)[0] <= ends[0][step] < ends[1][step] <= dist.cdf(y[step], 1.0)[0]
        )
        assert ends[1][step] - ends[0][step] == pytest.approx(1 / (model.effective_rows_ + 1))
        model.partial_fit(X[[step]], y[[step]])


@every_system
def test_chunks_do_not_matter(name):
    (X, y), (X_new, _) = data(330), data(20, seed=1)
    whole = make(name).partial_fit(X, y)
    for cuts in ([1, 2, 50, 329], range(7, 330, 7)):
        model = make(name)
        for rows in np.split(np.arange(len(y)), cuts):
            model.partial_fit(X[rows], y[rows])
        np.testing.assert_array_equal(model.tuning_indices_, whole.tuning_indices_)
        np.testing.assert_allclose(answers(model, X_new), answers(whole, X_new), atol=1e-6)


@every_system
def test_a_held_distribution_does_not_change(name):
    model, X, y = fitted(name)
    dist, tuning = model.predict_distribution(X), model.tuning_indices_
    before = dist.breakpoints()
    model.partial_fit(X[:1], y[:1]).predict_online(X, y + 50)
    np.testing.assert_array_equal(model.tuning_indices_, tuning)
    model.fit(X, -y)
    np.testing.assert_array_equal(dist.breakpoints(), before)


@every_system
@pytest.mark.parametrize("pause", [5, 290])
def test_a_pickled_stream_resumes_exactly(name, pause):
    X, y = data(400)
    X += np.sin(X)
    model = make(name)
    model.predict_online(X[:pause], y[:pause])
    resumed = pickle.loads(pickle.dumps(model))
    first, second = (
        each.predict_online(X[pause:], y[pause:], confidence=0.8, rng=0)
        for each in (model, resumed)
    )
    np.testing.assert_array_equal(first.pit, second.pit)
    np.testing.assert_array_equal(first.interval, second.interval)


@every_system
def test_a_long_run_is_uniform_and_independent(name):
    pit = make(name).predict_online(*data(1200), rng=0).pit
    assert stats.kstest(pit, "uniform").pvalue > 1e-3
    pairs = np.histogram2d(pit[::2], pit[1::2], bins=4, range=[[0, 1], [0, 1]])[0]
    assert stats.chisquare(pairs.ravel()).pvalue > 1e-3


@pytest.mark.parametrize(
    "model",
    [DempsterHill(), *(LSPM(residual, 0.5) for residual in ("studentized", "ordinary", "deleted"))],
)
def test_over_all_orders_each_sequence_of_ranks_comes_once(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2, 6))
    counts = np.arange(1, 7)
    ranks = Counter()
    for order in map(list, itertools.permutations(range(6))):
        pit = pickle.loads(pickle.dumps(model)).predict_online(X[order, None], y[order], tau=0).pit
        ranks[tuple(np.rint(pit * counts))] += 1
    assert ranks == Counter(itertools.product(*map(range, counts)))


def test_a_stream_meets_new_categories_at_any_time():
    rng = np.random.default_rng(0)
    categories = (rng.random(600) * (1 + np.arange(600) / 60)).astype(int)
    X = np.column_stack([np.eye(11)[categories], rng.integers(5, size=600)])
    y = rng.integers(4, size=600) + categories
    result = LSPM().predict_online(X, y, tau=0.3)
    for step in range(1, 600):
        dist = LSPM().fit(X[:step], y[:step]).predict_distribution(X[[step]])
        assert result.pit[step] == dist.cdf(y[step], tau=0.3)[0]


def test_nothing_drifts_over_a_million_steps():
    rng = np.random.default_rng(0)
    X = 1e3 + rng.normal(size=(10**6, 2))
    y = X.sum(axis=1) + rng.normal(size=10**6)
    model = LSPM()
    result = model.predict_online(X, y, tau=0.5)
    fresh = LSPM().fit(X[:-1], y[:-1]).predict_distribution(X[-1:])
    assert result.pit[-1] == fresh.cdf(y[-1], tau=0.5)[0]
    expected = LSPM().fit(X, y).predict_interval(X[:1])
    np.testing.assert_allclose(model.predict_interval(X[:1]), expected, rtol=1e-13)


def test_a_step_that_is_not_monotone_has_no_score():
    X, y = data(30)
    X[-1] *= 100
    result = LSPM("ordinary").predict_online(X, y, crps=True)
    assert not result.monotone[-1]
    np.testing.assert_array_equal(np.isnan(result.crps[1:]), ~result.monotone[1:])
