"""What a second core gains; and time, memory and the wait after Ctrl-C on very large inputs.

Each measurement has a process of its own, because threads and peak memory are per process.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from cps_rs import LSPM, AdaptiveCPS, AutoCPS, DempsterHill, KernelLSPM, SplitCPS, UniversalCPS
from harness import duration, linear_data, rounded, row, seconds, table
from sklearn.linear_model import LinearRegression

MODELS: dict[str, Callable[[], Any]] = {
    "AutoCPS": AutoCPS,
    "SplitCPS": SplitCPS,
    "AdaptiveCPS": AdaptiveCPS,
    "LSPM": LSPM,
    "KernelLSPM, exact": lambda: KernelLSPM("rbf", 0.1, 0.1, n_components=None),
    "UniversalCPS": UniversalCPS,
    "SplitCPS, prefit": lambda: SplitCPS(LinearRegression().fit(*linear_data(99, 10)), prefit=True),
    "DempsterHill": DempsterHill,
}
SIZES = {
    "KernelLSPM, exact": (3000, 10_000),
    **dict.fromkeys(["AutoCPS", "SplitCPS"], (10**5, 10**6)),
    "AdaptiveCPS": (10**4, 10**5),
}


def threads(name: str, n: int, m: int, call: str) -> list[float]:
    (X, y), (X_new, y_new) = linear_data(n, 10), linear_data(m, 10, seed=1)
    model = MODELS[name]().fit(X, y)
    dist = model.predict_distribution(X_new)
    calls = {
        "interval": dist.interval,
        "cdf": lambda: dist.cdf(y_new),
        "fit": lambda: model.fit(X, y),
    }
    return [seconds({**calls, "crps": lambda: dist.crps(y_new)}[call], 1.5)]


def size(name: str, n: int, m: int) -> list[float]:
    """Times, memory beyond the data, and the longest stretch in which no signal is handled."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n, 10)), rng.normal(size=n)
    X_new, before = X[:m].copy(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ticks = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
    model = MODELS[name]().fit(X, y)
    fitted = time.perf_counter()
    model.predict_interval(X_new)
    predicted = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    model.predict_distribution(X_new[:16]).crps(0.0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    wait = np.diff([*ticks, time.perf_counter()]).max()
    return [fitted - ticks[0], (predicted - fitted) / m, peak * 1024, X.nbytes, wait]


def apart(cores: int, measure: Callable[..., list[float]], *arguments: object) -> Any:
    command = [sys.executable, __file__, json.dumps([measure.__name__, arguments])]
    environment = {**os.environ, "OMP_NUM_THREADS": str(cores)}
    return json.loads(subprocess.check_output(command, env=environment))


def main() -> None:
    table("A second core", "model", "call", "n", "rows", "one thread", "two threads", "gain")
    for name, n, m, call in [
        ("LSPM", 10**5, 10**6, "interval"),
        ("LSPM", 10**5, 10**6, "cdf"),
        ("LSPM", 10**4, 10**4, "crps"),
        ("LSPM", 10**6, 1, "fit"),
        ("AutoCPS", 5000, 1, "fit"),
        ("KernelLSPM, exact", 3000, 4096, "interval"),
        ("UniversalCPS", 10**5, 10**6, "interval"),
        ("SplitCPS, prefit", 10**5, 10**6, "cdf"),
        *(("LSPM", 1000, m, "interval") for m in (1, 100, 1000)),
    ]:
        (one,), (two,) = (apart(cores, threads, name, n, m, call) for cores in (1, 2))
        row(
            name, f"`{call}`", f"{n:,}", f"{m:,}", duration(one), duration(two), f"{one / two:.2f}x"
        )

    table(
        "Large inputs, 10 columns",
        "model",
        "n",
        "`fit`",
        "`interval`, per row",
        "peak memory beyond the data",
        "longest wait for Ctrl-C",
    )
    for name in MODELS:
        for n in SIZES.get(name, (10**6, 10**7)):
            fit, interval, peak, data, wait = apart(2, size, name, n, n // 30)
            memory = f"{rounded(peak / 1e6)} MB ({peak / data:.1f} × X)"
            row(name, f"{n:,}", duration(fit), duration(interval), memory, duration(wait))


if __name__ == "__main__":
    if sys.argv[1:]:
        measure, arguments = json.loads(sys.argv[1])
        print(json.dumps({"threads": threads, "size": size}[measure](*arguments)))
    else:
        main()
