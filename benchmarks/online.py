"""Streams, per step, beside online-cp and crepes."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from cps_rs import LSPM, DempsterHill
from crepes import ConformalPredictiveSystem
from harness import Floats, compare, comparisons, linear_data, seconds
from online_cp import RidgePredictionMachine


def per_step(start: Callable[[], LSPM], run: Callable[[LSPM], object], steps: int) -> float:
    """The best of several runs, each from a new model, so that n stays as stated."""
    times = []
    for _ in range(30 if steps < 1000 else 3):
        model, started = start(), time.perf_counter()
        run(model)
        times.append(time.perf_counter() - started)
    return min(times) / steps


def by_hand(model: LSPM, X: Floats, y: Floats) -> None:
    for step in range(len(y)):
        rows = slice(step, step + 1)
        model.predict_distribution(X[rows]).cdf(y[rows], tau=0.5)
        model.partial_fit(X[rows], y[rows])


def peer_step(X: Floats, y: Floats, X_new: Floats, y_new: Floats) -> float:
    peer, rows = RidgePredictionMachine(), zip(X_new, y_new, strict=True)
    peer.learn_initial_training_set(X, y)
    times = []
    for _, (x, label) in zip(range(30), rows, strict=False):
        started = time.perf_counter()
        distribution, update = peer.predict_cpd(x, return_update=True)
        distribution(label, 0.5)
        peer.learn_one(x, label, update)
        times.append(time.perf_counter() - started)
    return min(times)


def lspm(features: str, n: int, targets: tuple[float, float] | None) -> float:
    # A stretch this long includes its share of refits.
    steps = max(500, n // 5)
    (X, y), new = linear_data(n, 10, features), linear_data(steps, 10, features, seed=1)
    ours = per_step(lambda: LSPM().fit(X, y), lambda model: model.predict_online(*new), steps)
    if targets:
        peer = peer_step(X, y, *new)
        loop = per_step(lambda: LSPM().fit(X, y), lambda model: by_hand(model, *new), steps)
        compare(f"`predict_online`, n = {n:,}: online-cp", ours, peer, targets[0])
        compare(f"a Python loop, n = {n:,}: online-cp", loop, peer, targets[1])
    return ours


def rare_ones(n: int) -> None:
    steps = max(500, n // 10)
    X, y = linear_data(n + steps, 10)

    def step(labels: Floats) -> float:
        start = partial(LSPM().fit, X[:n], labels[:n])
        return per_step(start, lambda model: model.predict_online(X[n:], labels[n:]), steps)

    usual = step(y)
    kinds = {"that X explains": y, "at random": np.random.default_rng(0).random(len(y))}
    for kind, values in kinds.items():
        ours = step(1.0 * (values > np.quantile(values, 0.97)))
        compare(f"3% ones {kind}, n = {n:,}: the usual step", ours, usual, 0.5)


def new_categories() -> None:
    X = np.eye(400).repeat(10, axis=0)
    y = linear_data(len(X), 1)[1]
    ours, whole = seconds(lambda: LSPM().predict_online(X, y), 3), seconds(lambda: LSPM().fit(X, y))
    compare("all of 400 categories, 10 rows each: one `fit`", ours, whole, 1 / 20)


def dempster_hill() -> None:
    y, y_new = linear_data(10**5, 1)[1], linear_data(20_000, 1, seed=1)[1]
    start, peer = lambda: DempsterHill().fit(None, y), ConformalPredictiveSystem().fit(y)
    ours = per_step(start, lambda model: model.predict_online(None, y_new), len(y_new))
    theirs = seconds(lambda: peer.predict_p_online(0 * y_new[:500], y_new[:500])) / 500
    compare("Dempster–Hill, n = 100,000: crepes", ours, theirs, 50)


if __name__ == "__main__":
    for kind in ("gaussian", "skewed"):
        comparisons(f"Streams on {kind} features, per step")
        sizes = {10**3: (30, 3), 10**4: None, 10**5: (500, 100), 10**6: None}
        times = {n: lspm(kind, n, targets) for n, targets in sizes.items()}
        for n in list(sizes)[1:]:
            compare(f"`predict_online`, n = {n:,}: itself at n/10", times[n], times[n // 10], 0.25)
    dempster_hill()
    comparisons("Awkward streams")
    for n in (10**3, 10**4, 10**5):
        rare_ones(n)
    new_categories()
