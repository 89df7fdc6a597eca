"""The kernel machine's speed and memory: `python benchmarks/kernel.py`."""

import resource
import time

import numpy as np
from cps_rs import KernelLSPM
from harness import Floats, compare, comparisons, duration, row, seconds, table
from online_cp import GaussianKernel, KernelRidgePredictionMachine

GAMMA, ALPHA = 0.05, 0.1


def nonlinear_data(n: int, seed: int = 0) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 10))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n)


def against_online_cp(n: int = 3_000, m: int = 2_048) -> None:
    (X, y), (X_new, y_new) = nonlinear_data(n), nonlinear_data(m, seed=1)
    ours = KernelLSPM("rbf", GAMMA, ALPHA, fit_intercept=False)
    peer = KernelRidgePredictionMachine(GaussianKernel(sigma=(2 * GAMMA) ** -0.5), a=ALPHA)
    comparisons(f"Fixed settings, n = {n:,}, against online-cp")
    compare(
        "`fit`",
        seconds(lambda: ours.fit(X, y), 2),
        seconds(lambda: peer.learn_initial_training_set(X, y), 2),
        4,
    )
    batch = seconds(lambda: ours.predict_interval(X_new), 2) / m
    one_row = seconds(lambda: peer.predict_cpd(X_new[0]).predict_set(0.5, 0.1), 1)
    compare("90% intervals for a batch, per row", batch, one_row, 10)
    compare(
        "one-row update",
        seconds(lambda: ours.partial_fit(X_new[:1], y_new[:1]), 0.1),
        seconds(lambda: peer.learn_one(X_new[0], y_new[0]), 1),
        30,
    )
    square, columns = np.ones((n, n)), np.ones((n, m))
    product = seconds(lambda: square @ columns, 2) / m
    compare("the batch, against NumPy's bare n × n × m product", batch, product, 1 / 1.5)


def a_million_rows(n: int = 1_000_000) -> None:
    (X, y), (X_new, y_new) = nonlinear_data(n), nonlinear_data(2_000, seed=1)
    started = time.perf_counter()
    model = KernelLSPM().fit(X, y)
    fitted = time.perf_counter()
    low, high = model.predict_interval(X_new).T
    per_row = (time.perf_counter() - fitted) / len(X_new)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    table(f"Defaults, n = {n:,}", "rank", "`fit`", "interval, per row", "peak memory", "coverage")
    coverage = np.mean((low <= y_new) & (y_new <= high))
    row(
        model.n_components_,
        duration(fitted - started),
        duration(per_row),
        f"{peak:.1f} GB",
        f"{coverage:.3f}",
    )


if __name__ == "__main__":
    against_online_cp()
    a_million_rows()
