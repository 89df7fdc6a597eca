"""What must hold with no setting changed: enough ranked rows, seeds, threads and progress."""

import io
import subprocess
import sys

import numpy as np
import pytest
from cps_rs import (
    LSPM,
    AutoCPS,
    DempsterHill,
    DriftMonitor,
    KernelLSPM,
    Precomputed,
    SplitCPS,
    UniversalCPS,
    evaluate,
    predict_distribution,
)
from cps_rs._progress import progress
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, RobustScaler

DEFAULTS = [
    DempsterHill(),
    LSPM(),
    KernelLSPM(),
    UniversalCPS(),
    SplitCPS(),
    SplitCPS(Ridge()),
    SplitCPS(Precomputed(0), scale=Ridge()),
    AutoCPS(),
    AutoCPS(["forest"]),
]


def data(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, 2))
    return X, X[:, 0] + rng.normal(size=n)


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
@pytest.mark.parametrize(("n", "level"), [(24, 0.9), (25, 0.9), (47, 0.9), (72, 0.9), (200, 0.95)])
def test_enough_rows_are_ranked_for_a_finite_interval(model, n, level):
    ends = clone(model).fit(*data(n)).predict_interval(data(30, 1)[0], level)
    assert np.isfinite(ends).all()


@pytest.mark.parametrize(
    ("model", "n", "ranked"),
    [
        (SplitCPS(Ridge(), scale=None), 76, 19),
        (SplitCPS(Ridge(), scale=None), 2000, 500),
        (AutoCPS(["forest"]), 200, 47),
        (AutoCPS(["forest"]), 2000, 200),
        (SplitCPS(), 5000, 500),
    ],
)
def test_the_automatic_calibration_size(model, n, ranked):
    assert clone(model).fit(*data(n)).effective_rows_ == ranked


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_too_few_rows_are_counted_and_adding_that_many_is_enough(model):
    model, (X, y) = clone(model).fit(*data(15)), data(40, 1)
    dist, ranked = model.predict_distribution(X), int(model.effective_rows_)
    for text in (repr(dist), repr(evaluate(dist, y))):
        assert (
            f"needs 19 ranked training rows. There are {ranked}, so add {19 - ranked},"
            in " ".join(text.split())
        )
    assert "needs 199 ranked" in " ".join(repr(evaluate(dist, y, confidence=0.99)).split())
    dist = model.partial_fit(*data(19 - ranked, 2)).predict_distribution(X)
    assert np.isfinite(dist.interval(0.9)).all()
    assert "needs" not in repr(dist) + repr(evaluate(dist, y))


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_a_nested_pipeline_as_the_targets_transformer_equals_its_function(model):
    (X, y), (new, y_new) = data(60), data(8, 1)
    scaler = RobustScaler().fit(np.arcsinh(y)[:, None])
    steps = make_pipeline(make_pipeline(FunctionTransformer(np.arcsinh, np.sinh)), RobustScaler())
    functions = {
        "func": lambda y: (np.arcsinh(y) - scaler.center_) / scaler.scale_,
        "inverse_func": lambda z: np.sinh(z * scaler.scale_ + scaler.center_),
    }
    piped, plain = (
        predict_distribution(TransformedTargetRegressor(model, **own).fit(X, y), new)
        for own in ({"transformer": steps}, functions)
    )
    assert_allclose(piped.mean(), plain.mean(), equal_nan=False)
    assert_allclose(piped.crps(y_new), plain.crps(y_new), equal_nan=False)


@pytest.mark.parametrize("seed", [0, 1, 42])
@pytest.mark.parametrize("source", [int, np.random.default_rng], ids=["integer", "generator"])
def test_random_numbers_do_not_repeat_the_datas(seed, source):
    uniforms = np.random.default_rng(seed).random(2000)
    # With all labels tied, Q is τ itself.
    model = DempsterHill().fit(None, [0.0])
    batch = model.predict_distribution(np.zeros((2000, 1))).pit(0.0, source(seed))
    stream = model.predict_online(None, np.zeros(2000), rng=source(seed)).pit
    for taus in (batch, stream):
        assert abs(np.corrcoef(taus, uniforms)[0, 1]) < 0.08
    result = DempsterHill().predict_online(None, uniforms < 0.3, rng=source(seed))
    assert not DriftMonitor().update(result.pit)


def test_the_split_does_not_repeat_the_users_own():
    X, y = data(2000)
    is_tuning = np.isin(np.arange(2000), SplitCPS(Ridge(), scale=None).fit(X, y).tuning_indices_)
    for draw in (
        lambda rng: rng.permutation(2000)[:1500],
        lambda rng: rng.choice(2000, 1500, False),
    ):
        assert is_tuning[draw(np.random.default_rng(0))].mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("call", ["predict_online", "pit"])
def test_one_seed_in_each_call_of_a_stream_gives_fresh_numbers(size, call):
    model, zeros, taus = DempsterHill().fit(None, [0.0]), np.zeros(size), []
    for _ in range(300):
        if call == "pit":
            taus.extend(model.predict_distribution(zeros[:, None]).pit(zeros, 3))
            model.partial_fit(None, zeros)
        else:
            taus.extend(model.predict_online(None, zeros, rng=3).pit)
    assert len(set(taus)) == len(taus)
    assert stats.kstest(taus, "uniform").pvalue > 0.001


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("kind", "shows"), [(Terminal, True), (Notebook, True), (io.StringIO, False)]
)
def test_a_bar_shows_only_where_it_is_watched(kind, shows, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with progress(10, "fitting") as bar:
        assert not stream.getvalue()
        bar.delay = bar.mininterval = 0
        bar.update(5)
    assert ("fitting" in stream.getvalue()) == shows


@pytest.mark.parametrize("is_none", [True, False], ids=["none", "closed"])
def test_work_goes_on_without_stderr(is_none, monkeypatch):
    closed = Terminal()
    closed.close()
    monkeypatch.setattr(sys, "stderr", None if is_none else closed)
    for model in (AutoCPS(["forest"]), KernelLSPM()):
        assert len(model.fit(*data(60)).predict(data(5000)[0])) == 5000
    assert len(DempsterHill().predict_online(None, np.arange(100_000.0)).pit) == 100_000


def test_a_bar_leaves_the_start_method_open_and_starts_no_thread():
    script = """
import io, multiprocessing, sys, threading
import numpy as np, cps_rs
class Terminal(io.StringIO):
    isatty = lambda self: True
sys.stderr = Terminal()
X = np.random.default_rng(0).normal(size=(60, 2))
cps_rs.AutoCPS().fit(X, X[:, 0])
print("tqdm" in sys.modules, multiprocessing.get_start_method(True), threading.active_count())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["True", "None", "1"]
