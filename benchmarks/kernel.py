"""The kernel machine's speed and memory: `python benchmarks/kernel.py`."""

import resource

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


def at_the_defaults(n: int, steps: int = 100) -> None:
    (X, y), (X_new, y_new) = nonlinear_data(n), nonlinear_data(2_000, seed=1)
    model = KernelLSPM()
    fit = seconds(lambda: model.fit(X, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    rank, (low, high) = model.n_components_ or "exact", model.predict_interval(X_new).T
    interval = seconds(lambda: model.predict_interval(X_new)) / len(X_new)
    step = seconds(lambda: model.predict_online(X_new[:steps], y_new[:steps]), 0) / steps
    coverage = np.mean((low <= y_new) & (y_new <= high))
    times = map(duration, [fit, interval, step])
    row(f"{n:,}", rank, *times, f"{peak:.1f} GB", f"{coverage:.3f}")


if __name__ == "__main__":
    # Peak memory never falls, so sizes grow and the peer comes last.
    columns = ["`fit`", "interval, per row", "online step", "peak memory", "90% coverage"]
    table("Defaults, p = 10", "n", "rank", *columns)
    for n in [500, 4_000, 20_000, 1_000_000]:
        at_the_defaults(n)
    against_online_cp()
