"""Forks, Ctrl-C and memory caps."""

import signal
import threading

import joblib
import numpy as np
import pytest
from cps_rs import LSPM

from processes import linux_only, run
from systems import answers, data, every_system, fitted


def test_answers_do_not_depend_on_the_number_of_threads():
    script = """
        X, y = systems.data(200_000)
        dist = cps_rs.LSPM().fit(X + np.sin(X), y).predict_distribution(X[:20_000])
        print(json.dumps([dist.interval()[0].tolist(), dist[:40].crps(0.0).tolist()]))
    """
    one, four = (run(script, RAYON_NUM_THREADS=threads) for threads in "14")
    assert one[0] == four[0]
    # With more threads, each lists breakpoints in smaller blocks, which round differently.
    np.testing.assert_allclose(one[1], four[1], rtol=1e-13)


@linux_only
def test_a_forked_child_has_threads_of_its_own():
    script = """
        import multiprocessing
        X, y = systems.data(100_000)
        def total(_):
            return cps_rs.LSPM().fit(X, y).predict_interval(X).sum()
        before = total(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(json.dumps([before, *pool.map(total, range(2))]))
    """
    assert len(set(run(script, RAYON_NUM_THREADS="3"))) == 1


@every_system
def test_joblib_workers_agree(name):
    model, X, _ = fitted(name)
    parts = joblib.Parallel(2)(joblib.delayed(model.predict_interval)(part) for part in (X, X))
    np.testing.assert_array_equal(parts, [model.predict_interval(X)] * 2)


def interrupt(call):
    """Sends Ctrl-C into a call that would take minutes."""
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


@linux_only
def test_ctrl_c_stops_long_calls_and_leaves_a_consistent_model():
    X, y = data(300_000)
    X += np.random.default_rng(0).random(X.shape)
    model = LSPM().fit(X[:100_000], y[:100_000])
    dist = model.predict_distribution(X)
    for call in (lambda: dist.tail_mean(0.3), lambda: dist.expect(np.abs)):
        interrupt(call)

    wide = np.random.default_rng(0).random((20_000, 1500))
    before = answers(model, X[:5])
    interrupt(lambda: model.fit(wide, y[:20_000]))
    np.testing.assert_array_equal(answers(model, X[:5]), before)

    interrupt(lambda: model.predict_online(X[100_000:], y[100_000:], crps=True))
    seen = model.n_samples_seen_
    assert 100_000 <= seen < 300_000
    np.testing.assert_allclose(
        answers(model, X[:5]), answers(LSPM().fit(X[:seen], y[:seen]), X[:5])
    )


CAP = """
    import resource
    def cap(megabytes):
        pages = int(open("/proc/self/statm").read().split()[0])
        size = pages * resource.getpagesize() + megabytes * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (size, resource.RLIM_INFINITY))
"""


@linux_only
def test_oversized_work_is_refused_and_the_model_lives_on():
    script = """
    from scipy import sparse
    X, y = systems.data(30_000)
    model = cps_rs.LSPM().fit(X, y)
    dist, before = model.predict_distribution(X), model.predict_interval(X)
    wide = np.ones((30_000, 1000))
    exact = cps_rs.KernelLSPM("rbf", gamma=1.0, alpha=1.0, n_components=None)
    cap(300)
    messages = []
    for call in [
        dist.breakpoints,
        lambda: dist.sample(10**4),
        lambda: dist.sample(10**15),
        lambda: dist.quantile(np.linspace(0, 1, 10**4)),
        lambda: model.fit(sparse.eye(30_000, format="csr"), y),
        lambda: model.fit(wide, y),
        lambda: exact.fit(X, y),
    ]:
        try:
            call()
        except MemoryError as error:
            messages.append(str(error))
    print(json.dumps([messages, np.array_equal(model.predict_interval(X), before)]))
    """
    messages, is_unchanged = run(CAP + script)
    assert len(messages) == 7
    assert all(" GB" in message and "; " in message for message in messages)
    assert is_unchanged


@linux_only
def test_large_queries_need_little_memory():
    script = """
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120_000, 10)), rng.normal(size=120_000)
    model = cps_rs.LSPM().fit(X, y)
    cap(100)
    dist = model.predict_distribution(X)
    dist.interval(), dist.pit(y), dist.quantile([0.1, 0.5, 0.9]), dist.sample(3), dist.monotone
    few = dist[:500]
    few.mean(), few.std(), few.crps(0.0), few.expect(np.abs)
    print(len(dist))
    """
    assert run(CAP + script, RAYON_NUM_THREADS="1") == 120_000
