"""Models that several threads share. These also run on free-threaded Python."""

import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cps_rs import AdaptiveCPS, DempsterHill, DriftMonitor, Precomputed, SplitCPS
from numpy.testing import assert_array_equal

from systems import data, every_exact_system, every_system, fitted, make


def test_importing_the_core_leaves_a_free_threaded_python_free():
    assert sys._is_gil_enabled() != bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


@every_system
def test_readers_see_whole_models_while_another_thread_learns(name):
    (model, X, _), (reference, _, _) = fitted(name), fitted(name)
    chunks = [data(2, seed) for seed in range(60)]
    expected = [reference.predict_interval(X)]
    expected += [reference.partial_fit(*chunk).predict_interval(X) for chunk in chunks]
    with ThreadPoolExecutor(4) as pool:
        readers = [
            pool.submit(lambda: [model.predict_interval(X) for _ in range(60)]) for _ in range(3)
        ]
        pool.submit(lambda: [model.partial_fit(*chunk) for chunk in chunks]).result()
    for seen in (seen for reader in readers for seen in reader.result()):
        assert np.isclose(expected, seen).all(axis=(1, 2)).any()


def test_threads_that_learn_at_once_lose_no_rows():
    model = DempsterHill().fit(None, [0.0])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.partial_fit(None, np.arange(2000.0)), range(100)))
    assert model.n_samples_seen_ == 200_001


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@every_exact_system
@pytest.mark.usefixtures("frequent_switches")
def test_threads_lose_no_rows_from_a_warm_up_on(name):
    model = make(name)

    def learn(step):
        (model.partial_fit if step % 2 else model.predict_online)(*data(5, step))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learn, range(40)))
    assert model.n_samples_seen_ == 200


@pytest.mark.usefixtures("frequent_switches")
def test_of_threads_that_bring_the_same_group_one_is_accepted():
    model = SplitCPS(Precomputed())

    def learn(step):
        try:
            return bool(model.partial_fit([0.0], [step // 4], [step // 4]))
        except ValueError:
            return False

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(learn, range(200))) == 50
    assert_array_equal(model.predict_distribution([0.0]).breakpoints()[0], np.arange(50))


def test_a_monitor_loses_no_value():
    monitor, alone = DriftMonitor(), DriftMonitor()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(monitor.update, np.full((100, 500), 0.7)))
    alone.update(np.full(50_000, 0.7))
    assert_array_equal(monitor.history, alone.history)


def test_a_tracker_loses_no_update():
    X, y = data(400)
    model = AdaptiveCPS(Precomputed(0)).fit(X[:300], y[:300])
    dist = model.predict_distribution(X[300:])

    def work(row):
        model.update(dist[row], y[300 + row])
        return np.isfinite(model.predict_distribution(X[:2]).breakpoints()).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(100)))
    assert model.n_samples_seen_ == 400
