"""The drift alarm for a model that scores batches and learns nothing."""

import pickle

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill, DriftMonitor, Precomputed, SplitCPS
from cps_rs._diagnostics.frozen import WatchedScores
from numpy.testing import assert_array_equal
from scipy import stats


@pytest.mark.parametrize("step", [1e-9, 2.0], ids=["continuous", "tied"])
def test_false_alarms_are_rare_with_few_calibration_rows_and_sorted_batches(step):
    rng, alarms = np.random.default_rng(0), 0
    for seed in range(100):
        y = np.round(rng.normal(size=1020) / step)
        dist = DempsterHill().fit(None, y[:20]).predict_distribution(np.zeros((500, 1)))
        monitor = DriftMonitor(0.05)
        alarms += [monitor.update(dist, np.sort(own), rng=seed) for own in np.split(y[20:], 2)][-1]
    assert alarms <= 9


def counts(n, seed, factor=1):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.random(n), rng.integers(2, size=n)])
    return X, rng.poisson(factor * X.sum(axis=1))


def test_counts_in_bins_give_uniform_values_until_they_rise():
    model = SplitCPS(bins=[1]).fit(*counts(300, 0))
    X, y = counts(3000, 1)
    dist = model.predict_distribution(X)
    assert stats.kstest(WatchedScores.of(dist).ranked(dist, y, 0)[1], "uniform").pvalue > 0.01
    monitor, scaled = DriftMonitor(), DriftMonitor()
    assert not monitor.update(dist, y)
    scaled.update(dist * 2, y * 2)
    assert_array_equal(scaled.history, monitor.history)
    model, monitor = pickle.loads(pickle.dumps((model, monitor)))
    X, y = counts(300, 2, factor=2)
    assert monitor.update(model.predict_distribution(X), y)


def test_what_voids_the_rate_is_refused():
    X, y = counts(60, 0)
    model, monitor = SplitCPS(Precomputed(0)).fit(X, y), DriftMonitor()
    monitor.update(model.predict_distribution(X), y)
    for other, cause in [
        (model.partial_fit(X[:1], y[:1]), "has changed"),
        (LSPM().fit(X, y), "no fixed scores"),
        (SplitCPS(Precomputed(0)).fit(X, y, groups=np.arange(60) // 2), "groups"),
        (SplitCPS(Precomputed(0), likelihood_ratio=lambda X: X[:, 0]).fit(X, y), "shift"),
    ]:
        with pytest.raises(ValueError, match=cause):
            monitor.update(other.predict_distribution(X), y)
    with pytest.raises(ValueError, match="frozen model"):
        monitor.update([0.5])
    assert monitor.n_steps == 60
