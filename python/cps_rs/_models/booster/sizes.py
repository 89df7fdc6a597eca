"""The sizes of the booster's trees, which follow from the number of rows."""

import math
from typing import NamedTuple

import numpy as np

from .examples import Examples

#: From this many rows on, one model with a hold-out is as sharp as the average of several folds'.
LARGE = 20_000
#: A hold-out is an eighth of the units, or about this many rows. It needs this many units in all.
_HELD_ROWS, _HELD_UNITS = 15_000, 200


class Boosting(NamedTuple):
    """The core's settings, where each is explained."""

    power: float
    columns: list[int]
    directions: list[int]
    seed: int
    rate: float
    most_trees: int
    patience: int
    tolerance: float
    abreast: int
    leaves: int
    least_leaf: int
    shrinkage: float
    tries: int
    row_share: float


def fold_counts(rows: int, units: int, held_from: float) -> tuple[int, int]:
    """Into how many folds the units are dealt, and how many of those are left out in turn."""
    if rows >= held_from and units >= _HELD_UNITS:
        return max(8, rows // _HELD_ROWS), 1
    return (min(units, 4 if rows < LARGE else 3),) * 2


def most_edges(rows: int) -> int:
    return int(np.clip(3 * math.sqrt(rows), 16, 253))


def for_mean(examples: Examples, power: float, seed: int) -> Boosting:
    rows, is_large = len(examples.labels), len(examples.labels) >= LARGE
    return Boosting(
        power,
        np.flatnonzero(examples.is_used).tolist(),
        examples.directions.tolist(),
        seed,
        rate=0.1 if is_large else 0.15,
        # These bound the time of a prediction, and the size of the model.
        most_trees=1000 // examples.fold_count if is_large else 200,
        patience=24,
        tolerance=1e-3,
        # Folds are work for the threads already.
        abreast=4 if examples.fold_count == 1 else 1,
        leaves=int(np.clip(rows / 300, 96, 255) if is_large else np.clip(rows**0.5 / 2, 4, 64)),
        least_leaf=10 if is_large else int(np.clip(rows // 200, 2, 8)),
        shrinkage=20.0 if is_large else 1.0,
        # On few rows, random thresholds make a smoother function than the best ones.
        tries=256 if is_large else 6,
        row_share=float(np.clip(100_000 / rows, 0.1, 0.5)) if is_large else 0.8,
    )


def for_spread(examples: Examples, seed: int) -> Boosting:
    """Errors have less structure than labels. A monotone column acts through the mean alone."""
    rows = len(examples.labels)
    return for_mean(examples, 2.0, seed)._replace(
        columns=np.flatnonzero(examples.is_used & (examples.directions == 0)).tolist(),
        rate=0.2,
        most_trees=48 if examples.fold_count > 1 else 96,
        patience=16,
        leaves=int(np.clip(math.sqrt(rows) / 8, 3, 48)),
        least_leaf=int(np.clip(math.sqrt(rows) / 2, 8, 60)),
        shrinkage=20.0,
        tries=16 if rows >= LARGE else 2,
        row_share=float(np.clip(30_000 / rows, 0.05, 0.6)),
    )
