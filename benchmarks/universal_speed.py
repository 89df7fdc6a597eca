"""UniversalCPS's speed beside numpy.argsort, crepes and online-cp."""

import itertools
import warnings

import harness
import numpy as np
import pandas as pd
import polars as pl
from cps_rs import UniversalCPS
from crepes import ConformalPredictiveSystem
from harness import compare, duration, linear_data, seconds
from online_cp import MondrianTreePredictionMachine


def fitting() -> None:
    harness.comparisons("fit, against argsort of every column, stored contiguously")
    cases = [(10**6, 10, kind) for kind in ("gaussian", "heavy-tailed", "duplicates")]
    cases += [(10**6, 1, "gaussian"), (10**5, 10, "gaussian"), (10**5, 500, "one-hot")]
    for n, p, features in cases:
        X, y = linear_data(n, p, features)
        columns = X.T.copy()
        ours = seconds(lambda X=X, y=y: UniversalCPS().fit(X, y), 1.5)
        peer = seconds(lambda columns=columns: np.argsort(columns), 1.5)
        if (n, p) == (10**6, 10):
            compare(f"n = {n:,}, p = {p}, {features}", ours, peer, 0.5)
        else:
            ratio = f"{harness.rounded(peer / ours)}x"
            harness.row(f"n = {n:,}, p = {p}, {features}", *map(duration, (ours, peer)), ratio, "")


def against_crepes(m: int) -> None:
    """crepes is handed each row's bin, while our time includes finding it."""
    (X, y), (X_new, y_new) = linear_data(10**5, 10), linear_data(m, 10, seed=1)
    model = UniversalCPS().fit(X, y)
    ranked = np.delete(np.arange(len(y)), model.tuning_indices_)
    peer = ConformalPredictiveSystem().fit(y[ranked], bins=model.cells(X[ranked]).cell)
    bins, zeros, rng = model.cells(X_new).cell, np.zeros(m), np.random.default_rng(0)
    calls = {
        "interval": (
            lambda dist: dist.interval(0.9),
            lambda: peer.predict_int(zeros, bins=bins, confidence=0.9),
        ),
        "pit": (lambda dist: dist.pit(y_new, rng), lambda: peer.predict_p(zeros, y_new, bins=bins)),
        "quartiles": (
            lambda dist: dist.quantile([0.25, 0.5, 0.75]),
            lambda: peer.predict_percentiles(zeros, bins=bins, higher_percentiles=[25, 50, 75]),
        ),
        "crps": (
            lambda dist: dist.crps(y_new),
            lambda: peer.evaluate(zeros, y_new, bins=bins, metrics=["CRPS"]),
        ),
    }
    for name, (ours, theirs) in calls.items():
        taken = seconds(lambda ours=ours: ours(model.predict_distribution(X_new)), 1)
        target = 10 if name in ("interval", "pit") else 2
        compare(f"{name}, {m:,} rows", taken / m, seconds(theirs, 1) / m, target)


def against_online_cp() -> None:
    harness.comparisons("per row, against online-cp's Mondrian tree at n = 10,000")
    (X, y), (X_new, y_new) = linear_data(10**4, 10), linear_data(1000, 10, seed=1)
    model, peer = UniversalCPS().fit(X, y), MondrianTreePredictionMachine(rnd_state=0)
    peer.learn_initial_training_set(X, y)
    rng = np.random.default_rng(0)
    peer_interval = seconds(lambda: peer.predict_cpd(X_new[0]).predict_set(0.5, epsilon=0.1), 2)
    peer_pit = seconds(lambda: peer.predict_cpd(X_new[0])(y_new[0], 0.5), 2)
    for m in (1000, 1):
        rows, labels = X_new[:m], y_new[:m]
        interval = seconds(lambda X=rows: model.predict_interval(X))
        pit = seconds(lambda X=rows, y=labels: model.predict_distribution(X).pit(y, rng))
        compare(f"interval, {m:,} rows", interval / m, peer_interval, 1000)
        compare(f"pit, {m:,} rows", pit / m, peer_pit, 1000)


def costs_at(n: int) -> list[str]:
    m = 20_000
    (X, y), (X_new, y_new) = linear_data(n, 10), linear_data(m, 10, seed=1)
    model, rng = UniversalCPS().fit(X, y), np.random.default_rng(0)
    dist, steps = model.predict_distribution(X_new), min(m, n // 10)
    start = model._fitted

    def stream() -> None:
        model._fitted = start
        model.predict_online(X_new[:steps], y_new[:steps], confidence=0.9, rng=rng)

    def loop() -> None:
        model._fitted = start
        for at in range(100):
            model.predict_distribution(X_new[at : at + 1]).pit(y_new[at], rng)
            model.partial_fit(X_new[at : at + 1], y_new[at : at + 1])

    batch = [lambda: dist.interval(0.9), lambda: dist.pit(y_new, rng), lambda: dist.crps(y_new)]
    costs = [*(seconds(call) / m for call in batch), seconds(stream) / steps, seconds(loop) / 100]
    return [*map(duration, costs)]


def long_streams() -> None:
    harness.table("predict_online from no rows, with intervals", "rows", "p", "per step", "depth")
    for n, p in itertools.product([10**4, 10**6], [1, 10]):
        (X, y), model = linear_data(n, p), UniversalCPS()
        taken = seconds(lambda X=X, y=y, model=model: model.predict_online(X, y, confidence=0.9), 0)
        harness.row(f"{n:,}", p, duration(taken / n), model.depth_)


def frames() -> None:
    harness.table("predict_interval by container", "X", "1 row", "per row of 100,000", "fit")
    X, y = linear_data(10**5, 10)
    numeric = pd.DataFrame(X).add_prefix("x")
    mixed = numeric.assign(
        x0=np.char.add("level ", (9 * X[:, 0]).astype(int).astype(str)),
        x1=pd.Categorical(np.where(X[:, 1] > 0, "high", "low")),
        x2=pd.to_datetime(1e6 * X[:, 2], unit="s"),
        x3=numeric["x3"].where(X[:, 4] < 1),
    )
    tables = {"array": X}
    for (kind, frame), library in itertools.product(
        [("numeric", numeric), ("mixed", mixed)], [pd, pl]
    ):
        tables[f"{library.__name__}, {kind}"] = library.DataFrame(frame)
    for name, table in tables.items():
        model = UniversalCPS().fit(table, y)
        costs = [
            seconds(lambda X=rows, model=model: model.predict_interval(X)) / len(rows)
            for rows in (table[:1], table)
        ]
        costs.append(seconds(lambda X=table: UniversalCPS().fit(X, y)))
        harness.row(name, *map(duration, costs))


if __name__ == "__main__":
    # crepes warns of every small bin, and resets the filters.
    warnings.showwarning = lambda *_: None
    fitting()
    harness.comparisons("per row, against crepes' Mondrian system at n = 100,000")
    for rows in (1, 100, 100_000):
        against_crepes(rows)
    against_online_cp()
    harness.table("per row, by n", "n", "interval", "pit", "crps", "online step", "Python loop")
    for size in (10**3, 10**4, 10**5, 10**6):
        harness.row(f"{size:,}", *costs_at(size))
    long_streams()
    frames()
