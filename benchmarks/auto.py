"""AutoCPS on real tables: `python benchmarks/auto.py DATA_FOLDER [sharpness few_rows speed ...]`.

The folder holds `tables.csv`, which names the tables, and `table_scores.csv`, with the peers'
scores on the same splits.
"""

import argparse
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cps_rs import LSPM, AutoCPS, KernelLSPM
from harness import (
    LEVELS,
    Floats,
    best_peers,
    compare,
    comparisons,
    data_sets,
    duration,
    geometric_mean,
    linear_data,
    one_hot,
    pinball_crps,
    row,
    seconds,
    splits,
    table,
    threads,
)
from ngboost import NGBRegressor
from quantile_forest import ExtraTreesQuantileRegressor

#: Where the 5%, 50% and 95% quantiles stand among `LEVELS`.
CENTRAL = [4, 49, 94]
#: The peers take minutes on the larger tables.
TIMED_TABLES = ["yacht", "hitters", "carseats", "births", "concrete", "abalone", "protein"]


def forest() -> AutoCPS:
    return AutoCPS(["forest"])


def boost() -> AutoCPS:
    return AutoCPS(["boost"])


def extra_trees() -> Any:
    return ExtraTreesQuantileRegressor(min_samples_leaf=3, max_samples_leaf=None, n_jobs=threads())


def quantiles_of(
    make: Callable[[], Any], X: Any, y: Floats, most_rows: int | None = None
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each split: the test rows' quantiles, their labels, and the training labels."""
    for train, test in splits(len(y)):
        train, frame = train[:most_rows], pd.DataFrame(X)
        model = make().fit(frame.iloc[train], y[train])
        if hasattr(model, "predict_distribution"):
            yield model.predict_distribution(frame.iloc[test]).quantile(LEVELS), y[test], y[train]
        else:
            yield model.predict(frame.iloc[test], quantiles=list(LEVELS)), y[test], y[train]


def coverage_by_fifths(quantiles: Floats, y: Floats) -> Floats:
    """Of the 90% intervals: by their width, and by the median."""
    low, median, high = quantiles[:, CENTRAL].T
    is_covered = (low <= y) & (y <= high)
    orders = (np.argsort(key, kind="stable") for key in (high - low, median))
    return np.array([[part.mean() for part in np.array_split(is_covered[o], 5)] for o in orders])


def sharpness(folder: str) -> None:
    models = {"AutoCPS()": AutoCPS, '["boost"]': boost}
    best, ratios, fifths = best_peers(folder), [], {"AutoCPS()": [], "extra trees": []}
    table("CRPS over the best peer's", "table", "rows", "best peer", *models)
    for name, X, y in data_sets(folder):
        found = [list(quantiles_of(make, X, y)) for make in models.values()]
        scores = [np.mean([pinball_crps(*split) for split in own]) for own in found]
        ratios.append(np.array(scores) / best.crps[name])
        row(name, f"{len(found[0][0][2]):,}", best.method[name], *(f"{r:.2f}" for r in ratios[-1]))
        pairs = zip(
            fifths.values(), [found[0], quantiles_of(extra_trees, one_hot(X), y)], strict=True
        )
        for listed, own in pairs:
            listed.append(np.mean([coverage_by_fifths(*split[:2]) for split in own], axis=0))
    for title, summary in [
        ("geometric mean", geometric_mean),
        ("median", np.median),
        ("worst", max),
    ]:
        row(f"**{title}**", "", "", *(f"{summary(own):.3f}" for own in np.transpose(ratios)))
    table("Mean coverage at 90%", "model", "fifths of", "lowest", "2", "3", "4", "highest")
    for name, listed in fifths.items():
        for key, shares in zip(["width", "median"], np.mean(listed, axis=0), strict=True):
            row(name, key, *(f"{share:.1%}" for share in shares))


def few_rows(folder: str) -> None:
    table("AutoCPS's CRPS over that of", "training rows", "KernelLSPM", "LSPM")
    for rows in (30, 60, 100):
        scores = [
            [
                np.mean([pinball_crps(*split) for split in quantiles_of(make, own, y, rows)])
                for make, own in [(AutoCPS, X), (KernelLSPM, one_hot(X)), (LSPM, one_hot(X))]
            ]
            for _, X, y in data_sets(folder)
        ]
        ours, *others = map(geometric_mean, np.transpose(scores))
        row(rows, *(f"{ours / other:.3f}" for other in others))


def once(call: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def times_on(X: pd.DataFrame, y: Floats) -> dict[tuple[str, float], tuple[float, float]]:
    """Our time and the peer's, for each kind of work with its target."""
    (train, test), numbers, ours, theirs = next(splits(len(y))), one_hot(X), forest(), extra_trees()
    raw, plain, new = (X.iloc[train], y[train]), (numbers[train], y[train]), X.iloc[test]
    default, one_row, levels = once(AutoCPS().fit, *raw), new[:1], list(LEVELS)
    return {
        ("`fit`; NGBoost", 10): (default, once(NGBRegressor(verbose=False).fit, *plain)),
        ("forest `fit`; extra trees", 2): (once(ours.fit, *raw), once(theirs.fit, *plain)),
        ("forest, 99 quantiles a row; extra trees", 2): (
            seconds(lambda: ours.predict_distribution(new).quantile(LEVELS)) / len(new),
            seconds(lambda: theirs.predict(numbers[test], quantiles=levels)) / len(new),
        ),
        ("forest, one row of a frame; extra trees", 10): (
            seconds(lambda: ours.predict_interval(one_row)),
            seconds(lambda: theirs.predict(numbers[test[:1]], quantiles=[0.05, 0.95])),
        ),
    }


def speed(folder: str) -> None:
    found = [times_on(X, y) for name, X, y in data_sets(folder) if name in TIMED_TABLES]
    comparisons(f"Geometric means over {len(found)} tables")
    for work, target in found[0]:
        pairs = [own[work, target] for own in found]
        compare(work, *map(geometric_mean, np.transpose(pairs)), target)


def peak_memory() -> float:
    """In GB, on Linux."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6


def large_fit(make: Callable[[], Any], rows: int) -> list[str]:
    model, (X, y) = make(), linear_data(rows, 20)
    taken = once(model.fit, X, y + np.sin(3 * X[:, 0]) * X[:, 1])
    cells = [model, f"{rows:,}", duration(taken), f"{peak_memory():.1f} GB"]
    saved = pickle.dumps(model)
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        answering = apart.submit(large_prediction, saved).result()
    return [*map(str, cells), f"{len(saved) / 1e6:.0f} MB", *answering]


def large_prediction(saved: bytes) -> list[str]:
    model, X = pickle.loads(saved), linear_data(10**6, 20, seed=1)[0]
    # Starts the peak anew, without that of making the data.
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_memory()
    taken = once(model.predict_interval, X)
    return [duration(taken), f"{peak_memory() - before:.2f} GB"]


def size(_: str) -> None:
    columns = "`fit`", "peak memory of the process", "saved", "10⁶ intervals", "their memory"
    table("20 columns", "model", "rows", *columns)
    for make, rows in product([AutoCPS, boost], [10**5, 10**6]):
        with ProcessPoolExecutor(1) as apart:
            row(*apart.submit(large_fit, make, rows).result())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sharpness, few_rows, speed, size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.folder)
