"""Which rows tune and which are ranked. No ranked row has a say in that."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from .. import _checks, _seeds
from .._tables.groups import Groups
from .._types import Indices, Seed

#: From so many rows on, so many are ranked: enough for a finite interval at 90%, 95% and 99%.
_ENOUGH = ((2000, 199), (200, 39), (24, 19))
LARGE_ROWS, _MOST_RANKED_ROWS = 2000, 20_000


def least_ranked(n_rows: int) -> int:
    return next((ranked for rows, ranked in _ENOUGH if n_rows >= rows), 0)


def tenth(n_rows: int) -> float:
    """Of a large table, this costs little sharpness, and buys far quantiles."""
    return min(n_rows / 10, _MOST_RANKED_ROWS)


def checked_size(size: Any) -> float | None:
    """The setting `calibration_size`. None stands for "auto"."""
    if isinstance(size, str):
        _checks.choice(size, "calibration_size", ["auto"])
        return None
    number = _checks.number(size, "calibration_size", positive=True)
    if number >= 1 and not isinstance(size, Integral):
        raise ValueError(f"calibration_size is {number}; use a share below 1, or a whole number")
    return number


def tuning_size(n_rows: int, size: float | None, automatic: float, bins: int = 1) -> int:
    """The rows that `calibration_size` leaves. Its "auto" ranks `automatic`, or enough if more."""
    if size is None:
        least = least_ranked(n_rows)
        ranked = max(math.ceil(automatic), least, min(2 * least * (bins - 1), n_rows // 2))
    elif size < 1:
        ranked = math.ceil(round(size * n_rows, 6))
    elif size < n_rows:
        ranked = int(size)
    else:
        raise ValueError(
            f"calibration_size is {size:.0f}, which leaves none of {n_rows} rows to fit; lower it. "
            "With groups, it counts groups"
        )
    return max(1, n_rows - ranked)


def draw(n_rows: int, size: int, seed: Seed) -> tuple[Indices, Indices]:
    """The sorted positions of the tuning rows, and of the others."""
    if not size:
        return np.arange(0), np.arange(n_rows)
    is_tuning = np.zeros(n_rows, dtype=bool)
    is_tuning[_seeds.generator(seed, "random_state").choice(n_rows, size, replace=False)] = True
    return np.flatnonzero(is_tuning), np.flatnonzero(~is_tuning)


def rank_more(
    tuning: Indices, ranked: Indices, wanted: Callable[[Indices], int], seed: Seed
) -> tuple[Indices, Indices]:
    """Half of all rows always tune, and tell how many are `wanted`. The draw stays uniform."""
    half = (len(tuning) + len(ranked) + 1) // 2
    if len(tuning) <= half:
        return tuning, ranked
    order = np.argsort(
        _seeds.by_position(_seeds.key(seed, "random_state"), _seeds.Purpose.TUNING, 0, len(tuning))
    )
    pilot, spare = np.split(tuning[order], [half])
    moved = spare[: max(0, wanted(pilot) - len(ranked))]
    return np.setdiff1d(tuning, moved), np.union1d(ranked, moved)


def one_row_each(groups: Groups, chosen: Indices, key: int, position: int) -> Indices:
    """A random row of each chosen group. `position` is the number of groups before these."""
    sizes = np.bincount(groups.codes, minlength=len(groups.names))
    uniforms = _seeds.by_position(key, _seeds.Purpose.GROUP_ROW, position, len(sizes))
    places = np.cumsum(sizes) - sizes + (uniforms * sizes).astype(np.intp)
    return np.asarray(np.argsort(groups.codes, kind="stable")[places[chosen]])
