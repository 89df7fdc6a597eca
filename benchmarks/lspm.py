"""The LSPM's headline speeds, beside online-cp, crepes, NumPy and scikit-learn."""

from functools import partial

import numpy as np
from cps_rs import LSPM, DempsterHill
from crepes import ConformalPredictiveSystem
from harness import Floats, compare, comparisons, linear_data, seconds
from online_cp import RidgePredictionMachine
from peers import numpy_breakpoints
from sklearn.linear_model import LinearRegression

BATCH = 20_000
SIZES = [(100, 3, 100), (10**3, 10, 200), (10**5, 10, 10_000), (10**6, 10, 100_000)]


def per_row(X: Floats, y: Floats, X_new: Floats, y_new: Floats) -> dict[str, float]:
    model = LSPM().fit(X, y)
    predict = partial(model.predict_distribution, X_new)
    peer = RidgePredictionMachine()
    peer.learn_initial_training_set(X, y)
    residuals = y - model.predict(X)
    split, centres = ConformalPredictiveSystem().fit(residuals), model.predict(X_new[:2000])
    return {
        "interval": seconds(lambda: predict().interval(0.9)) / BATCH,
        "cdf": seconds(lambda: predict().cdf(y_new)) / BATCH,
        "pit": seconds(lambda: predict().pit(y_new)) / BATCH,
        "one row": seconds(lambda: model.predict_distribution(X_new[:1]).interval(0.9)),
        "online-cp": seconds(lambda: peer.predict_cpd(X_new[0]).predict_set(0.5, 0.1), 1),
        "crepes": seconds(lambda: split.predict_int(centres, confidence=0.9)) / len(centres),
    }


def queries(features: str) -> None:
    intervals = {}
    for n, p, target in SIZES:
        times = per_row(*linear_data(n, p, features), *linear_data(BATCH, p, features, seed=1))
        ours = intervals[n] = times["interval"]
        compare(f"`interval`, n = {n:,}: online-cp", ours, times["online-cp"], target)
        compare(f"`interval`, n = {n:,}: crepes", ours, times["crepes"])
        for call in ("cdf", "pit"):
            compare(f"`{call}`, n = {n:,}: our `interval`", times[call], ours, 1)
        if n == 100:
            compare("one row per call, n = 100: online-cp", times["one row"], times["online-cp"], 3)
    compare("`interval`, n = 10⁶: itself at 10³", intervals[10**6], intervals[10**3], 0.5)


def scores(features: str) -> None:
    X_new, y_new = linear_data(BATCH, 10, features, seed=1)
    for n in (10**5, 10**6):
        dist = LSPM().fit(*linear_data(n, 10, features)).predict_distribution(X_new)
        interval = seconds(partial(dist.interval, 0.9)) / BATCH
        calls = {
            "crps": (partial(dist.crps, y_new), 20),
            "mean": (dist.mean, 3),
            "std": (dist.std, 3),
        }
        for name, (call, most) in calls.items():
            call()  # The first call sums the moments.
            compare(
                f"`{name}`, n = {n:,}: our `interval`", seconds(call) / BATCH, interval, 1 / most
            )


def dense(features: str) -> None:
    (X, y), (X_new, _) = linear_data(10**4, 10, features), linear_data(1000, 10, features, seed=1)
    dist, baseline = LSPM().fit(X, y).predict_distribution(X_new), numpy_breakpoints(X, y)
    np.testing.assert_allclose(dist.breakpoints(), baseline(X_new, True), atol=1e-8)
    ours, peer = seconds(dist.breakpoints, 1), seconds(lambda: baseline(X_new, True), 1)
    compare("`breakpoints`, n = 10⁴: NumPy", ours / len(X_new), peer / len(X_new))


def fit(features: str) -> None:
    X, y = linear_data(10**6, 10, features)
    ours, peer = (seconds(partial(kind().fit, X, y), 1.5) for kind in (LSPM, LinearRegression))
    compare("`fit`, n = 10⁶: scikit-learn", ours, peer, 1)


def wide_ridge() -> None:
    """Four times the columns should take about four times as long, where O(p³) would take 64."""
    narrow, wide = (
        seconds(partial(LSPM(alpha=1.0).fit, *linear_data(100, p))) for p in (1000, 4000)
    )
    compare("a ridge's `fit`, n = 100, p = 4,000: itself at 1,000", wide, narrow, 1 / 6)


def sorting() -> None:
    for n in (10**5, 10**6, 10**7):
        y = linear_data(n, 1)[1]
        ours, peer = (
            seconds(partial(DempsterHill().fit, None, y), 1),
            seconds(partial(np.sort, y), 1),
        )
        compare(f"`DempsterHill.fit`, n = {n:,}: `numpy.sort`", ours, peer, 1 / 1.3)


if __name__ == "__main__":
    for kind in ("gaussian", "skewed"):
        comparisons(f"LSPM on {kind} features")
        queries(kind)
        scores(kind)
        dense(kind)
        fit(kind)
    comparisons("Other fits")
    wide_ridge()
    sorting()
