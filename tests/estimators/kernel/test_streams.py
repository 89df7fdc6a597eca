"""The kernel machine as rows arrive, is saved, and meets its limits."""

import _thread
import io
import pickle
import threading
import time

import numpy as np
import pytest
from cps_rs import KernelLSPM, _progress
from cps_rs._models.kernel import learning, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF
from tqdm import tqdm

from reference.kernel import wavy

MODELS = {
    "given": KernelLSPM("rbf", 0.5, 0.1),
    "defaults": KernelLSPM(),
    "low_rank": KernelLSPM(n_components=20),
    "callable": KernelLSPM(RBF(), alpha=0.1),
}
every_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def short_exact_path(monkeypatch):
    monkeypatch.setattr(settings, "EXACT_ROWS", 130)
    monkeypatch.setattr(settings, "_MOST_COMPONENTS", 120)


@every_model
def test_chunks_do_not_matter(name):
    (X, y), (X_new, _) = wavy(600), wavy(5, seed=1)
    whole, pieces = clone(MODELS[name]).partial_fit(X, y), clone(MODELS[name])
    for rows in np.split(np.arange(600), [1, 2, 90, 255, 256, 257, 599]):
        pieces.partial_fit(X[rows], y[rows])
    found, expected = (model.predict_distribution(X_new).breakpoints() for model in (pieces, whole))
    assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_each_step_equals_a_fresh_fit(intercept):
    X, y = wavy(40)
    model = KernelLSPM("matern32", 0.5, 0.1, fit_intercept=intercept)
    found = clone(model).predict_online(X, y, tau=0.3).pit
    fresh = (
        model.fit(X[:n], y[:n]).predict_distribution(X[[n]]).cdf(y[n], 0.3)[0] for n in range(1, 40)
    )
    assert_allclose(found, [0.3, *fresh], atol=1e-12)


@pytest.mark.usefixtures("short_exact_path")
def test_a_stream_that_outgrows_the_exact_path_goes_on_at_low_rank():
    X, y = wavy(200)
    model = KernelLSPM()
    assert_array_equal(model.predict_online(X[:130], y[:130], tau=0.5).pit[:101], 0.5)
    held = model.predict_distribution(X[:5])
    before = held.breakpoints()
    assert model.n_components_ is None

    found = model.predict_online(X[130:], y[130:], tau=0.5).pit
    assert model.n_components_ == 120
    assert_array_equal(model.tuning_indices_, np.arange(100))
    assert_array_equal(held.breakpoints(), before)
    for step in (131, 199):
        fresh = KernelLSPM().partial_fit(X[:step], y[:step]).predict_distribution(X[[step]])
        assert found[step - 130] == fresh.cdf(y[step], 0.5)[0]
    exact = KernelLSPM(n_components=None).partial_fit(X, y)
    assert np.median(np.abs(model.predict_interval(X) - exact.predict_interval(X))) < 0.02


@pytest.mark.usefixtures("short_exact_path")
def test_given_settings_need_tuning_rows_only_for_a_large_fit():
    X, y = wavy(300)
    model = KernelLSPM("rbf", 0.5, 0.1)
    assert (model.fit(X, y).n_components_, len(model.tuning_indices_)) == (120, 150)
    model.fit(X[:130], y[:130]).partial_fit(X[130:], y[130:])
    assert (model.n_components_, len(model.tuning_indices_)) == (None, 0)


@every_model
@pytest.mark.parametrize("saved_at", [50, 120, 150])
@pytest.mark.usefixtures("short_exact_path")
def test_a_saved_stream_resumes_exactly(name, saved_at):
    X, y = wavy(170)
    model = clone(MODELS[name])
    model.predict_online(X[:saved_at], y[:saved_at])
    found, expected = (
        each.predict_online(X[saved_at:], y[saved_at:], confidence=0.8, rng=0)
        for each in (pickle.loads(pickle.dumps(model)), model)
    )
    assert_array_equal(found.pit, expected.pit)
    assert_array_equal(found.interval, expected.interval)


@pytest.mark.parametrize(
    ("n_components", "mend"), [(None, "set n_components"), (10**6, "lower n_components")]
)
def test_a_fit_too_large_for_memory_is_refused_before_tuning(n_components, mend, monkeypatch):
    X, y = wavy(50)
    model = KernelLSPM(n_components=n_components).fit(X, y)
    before = model.predict_interval(X)
    monkeypatch.delattr("cps_rs._estimators.kernel.choose")
    with pytest.raises(MemoryError, match=f"GB.*{mend}"):
        model.fit(np.zeros((2_000_000, 3)), np.zeros(2_000_000))
    assert_array_equal(model.predict_interval(X), before)


def test_a_stream_too_large_for_memory_is_refused():
    model = KernelLSPM("rbf", 0.5, 0.1).fit(*wavy(50))
    with pytest.raises(MemoryError, match="set n_components"):
        model.partial_fit(np.zeros((2_000_000, 3)), np.zeros(2_000_000))
    assert model.n_samples_seen_ == 50


@pytest.mark.parametrize(
    "model",
    [KernelLSPM(), KernelLSPM("rbf", 0.5, 0.1, n_components=None), KernelLSPM("rbf", 0.5, 0.1)],
    ids=["tuning", "exact", "low_rank"],
)
def test_ctrl_c_stops_a_long_fit_within_a_second(model):
    X, y = wavy(15_000)
    pressed = []

    def press():
        pressed.append(time.process_time())
        _thread.interrupt_main()

    timer = threading.Timer(0.4, press)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        timer.cancel()
    assert time.process_time() - pressed[0] < 1
    assert not hasattr(model, "n_samples_seen_")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"kernel": "gauss"}, "kernel is 'gauss'; use one of"),
        ({"gamma": 0}, "gamma is 0"),
        ({"gamma": "scale"}, "gamma is 'scale'"),
        ({"gamma": None}, "gamma is None"),
        ({"gamma": [1.0, 2.0]}, "one per column"),
        ({"gamma": [1.0, -2.0, 1.0]}, "gamma has -2.0"),
        ({"alpha": 0}, "alpha is 0"),
        ({"alpha": None}, "alpha is None"),
        ({"n_components": 0}, "n_components is 0"),
        ({"residual": "raw"}, "residual is 'raw'"),
        ({"degree": 2.5}, "degree is 2.5"),
        ({"kernel": "rbf", "gamma": 1e-6, "alpha": 1e-30}, "raise alpha"),
        ({"kernel": "polynomial", "gamma": 1e150, "alpha": 1}, "too large for float64"),
        ({"kernel": "polynomial", "gamma": 1e150}, "rescale X"),
        ({"kernel": lambda A, B: -A @ B.T, "alpha": 1}, "not positive semidefinite"),
        ({"kernel": lambda A, B: (A @ B.T).ravel()}, "one value for each pair"),
        ({"kernel": lambda A, B: A @ B.T * np.nan}, r"kernel\(A, B\) has NaN"),
    ],
)
def test_bad_settings_are_named(bad, message):
    with pytest.raises(ValueError, match=message):
        KernelLSPM(**bad).fit(*wavy(40))


def test_a_failure_in_a_callable_reaches_the_user_and_changes_nothing():
    def kernel(A, B):
        if (B > 100).any():
            raise ZeroDivisionError
        return A @ B.T

    X, y = wavy(300)
    model = KernelLSPM(kernel, alpha=1.0).fit(X, y)
    before = model.predict_interval(X)
    with pytest.raises(ZeroDivisionError):
        model.partial_fit(X + 1000, y)
    with pytest.raises(ZeroDivisionError):
        model.predict_interval(np.vstack([X, X + 1000]))
    assert_array_equal(model.predict_interval(X), before)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("n_components", "shown"), [(None, "fitting:  10%"), (20, "fitting 550 rows")]
)
def test_long_fits_show_progress_and_give_the_same_model(n_components, shown, monkeypatch):
    def slow_kernel(A, B):
        time.sleep(0.002)
        return RBF()(A, B)

    X, y = wavy(590 if n_components else 1100)
    model = KernelLSPM(slow_kernel, alpha=0.1, n_components=n_components)
    expected = model.fit(X, y).predict_interval(X[:5])
    terminal = Terminal()
    eager = {"file": terminal, "delay": 0, "mininterval": 0}
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(_progress, "_bar_class", lambda: lambda **given: tqdm(**given | eager))
    monkeypatch.setattr(learning, "_QUICK_ROWS", 0)
    monkeypatch.setattr(learning, "_TICK_SECONDS", 0.001)
    assert_allclose(model.fit(X, y).predict_interval(X[:5]), expected, atol=1e-10)
    assert shown in terminal.getvalue()
