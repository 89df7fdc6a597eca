"""`KernelLSPM()` on real tables: `python benchmarks/sharpness.py DATA_FOLDER [--ngboost]`.

The folder is that of auto.py. `--ngboost` also times NGBoost's default fit.
"""

import argparse
import time
from typing import Any

import numpy as np
from cps_rs import KernelLSPM
from harness import (
    LEVELS,
    Floats,
    best_peers,
    data_sets,
    duration,
    geometric_mean,
    one_hot,
    pinball_crps,
    rounded,
    row,
    splits,
    table,
)


def fit_time(model: Any, X: Floats, y: Floats) -> float:
    started = time.process_time()
    model.fit(X, y)
    return time.process_time() - started


def score(model: Any, X: Floats, y: Floats) -> Floats:
    """The CRPS, the 90% coverage and the fit's CPU time, as means over the splits."""
    results = []
    for train, test in splits(len(y)):
        taken = fit_time(model, X[train], y[train])
        quantiles = model.predict_distribution(X[test]).quantile(LEVELS)
        low, high = quantiles[:, [LEVELS.index(0.05), LEVELS.index(0.95)]].T
        covered = np.mean((low <= y[test]) & (y[test] <= high))
        results.append((pinball_crps(quantiles, y[test], y[train]), covered, taken))
    return np.mean(results, axis=0)


def ngboost_time(X: Floats, y: Floats) -> float:
    from ngboost import NGBRegressor

    train, _ = next(splits(len(y)))
    return fit_time(NGBRegressor(verbose=False), X[train], y[train])


def main(folder: str, with_ngboost: bool) -> None:
    best = best_peers(folder)
    columns = ["data", "rank", "CRPS", "best peer", "ratio", "90% coverage", "`fit`"]
    table("Sharpness at the defaults", *columns, *["NGBoost's fit"] * with_ngboost)
    ratios = []
    for name, frame, y in data_sets(folder):
        X, model = one_hot(frame), KernelLSPM()
        crps, coverage, taken = score(model, X, y)
        ratios.append(crps / best.crps[name])
        row(
            name,
            model.n_components_ or "exact",
            rounded(crps),
            f"{rounded(best.crps[name])} ({best.method[name]})",
            f"{ratios[-1]:.2f}",
            f"{coverage:.3f}",
            duration(taken),
            *([duration(ngboost_time(X, y))] if with_ngboost else []),
        )
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--ngboost", action="store_true")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.ngboost)
