"""UniversalCPS's convergence on known laws, and its scores on the data sets of a folder."""

import sys
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from cps_rs import LSPM, DempsterHill, UniversalCPS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference.laws import LAWS, cdf_error

SIZES = [10**3, 10**4, 10**5, 10**6]


def consistency() -> None:
    columns = [f"n = {n:,}" for n in SIZES]
    harness.table("mean absolute error of the CDF", "law", *columns, "gain", "stream", "LSPM")
    for name, law in LAWS.items():
        errors = [
            np.mean([cdf_error(UniversalCPS(), law, n, seed=seed) for seed in range(3)])
            for n in SIZES
        ]
        stream = cdf_error(UniversalCPS(), law, SIZES[-1], "partial_fit")
        linear = cdf_error(LSPM(), law._replace(objects=lambda x: x[:, None]), SIZES[-1])
        cells = [f"{error:.4f}" for error in (*errors, stream, linear)]
        harness.row(name, *cells[:-2], f"{errors[0] / errors[-1]:.1f}x", *cells[-2:])


def scores(X: pd.DataFrame, y: harness.Floats, train: np.ndarray, test: np.ndarray) -> list[float]:
    dist = UniversalCPS().fit(X.iloc[train], y[train]).predict_distribution(X.iloc[test])
    baseline = DempsterHill().fit(None, y[train]).predict_distribution(None)
    low, high = dist.interval(0.9)
    crps = [
        harness.pinball_crps(each.quantile(harness.LEVELS), y[test], y[train])
        for each in (dist, baseline)
    ]
    return [np.mean((low <= y[test]) & (y[test] <= high)), np.mean(high - low), *crps]


def data_sets(folder: str) -> None:
    best, ratios = harness.best_peers(folder), []
    harness.table("90% intervals, and CRPS", "data", "coverage", "width", "CRPS", "DH", "best peer")
    for name, X, y in harness.data_sets(folder):
        ours = np.mean([scores(X, y, *split) for split in harness.splits(len(y))], axis=0)
        harness.row(name, f"{ours[0]:.3f}", *map(harness.rounded, [*ours[1:], best.crps[name]]))
        ratios.append(ours[2] / best.crps[name])
    print(f"\nCRPS over the best peer's, geometric mean: {harness.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    consistency()
    for folder in sys.argv[1:]:
        data_sets(folder)
