"""`KernelLSPM()` on real tables: `python benchmarks/sharpness.py DATA_FOLDER [--ngboost]`.

The folder holds CSV files with the label last, and `peer_scores.csv` with the columns dataset,
method and crps, scored on the same splits. `--ngboost` also times NGBoost's default fit.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cps_rs import KernelLSPM
from harness import LEVELS, Floats, data_sets, duration, pinball_crps, rounded, row, splits, table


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
    peers = pd.read_csv(Path(folder) / "peer_scores.csv").sort_values("crps")
    best = peers.drop_duplicates("dataset").set_index("dataset")
    columns = ["data", "rank", "CRPS", "best peer", "ratio", "90% coverage", "`fit`"]
    table("Sharpness at the defaults", *columns, *["NGBoost's fit"] * with_ngboost)
    ratios = []
    for name, frame, y in data_sets(folder):
        X, model = pd.get_dummies(frame).to_numpy(dtype=float), KernelLSPM()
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
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f} (target 0.92)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--ngboost", action="store_true")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.ngboost)
