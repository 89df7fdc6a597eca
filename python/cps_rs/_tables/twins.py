"""Rows that were copied. A ranked row whose twin tuned the model makes intervals too narrow."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._types import Floats, Table
from .._warnings import warn
from . import cells, readers, times

#: Fewer distinct rows show no pattern.
_LEAST_ROWS = 30
#: Past this many rows, only those with some of the labels are looked at.
_MOST_ROWS = 50_000
_ODD = np.uint64(0x9E3779B97F4A7C15)

type _Hashes = NDArray[np.uint64]


def warn_of_twins(X: Table, labels: Floats) -> None:
    rows, marks = np.arange(len(labels)), _mixed(np.zeros(len(labels), np.uint64), labels)
    if len(labels) > _MOST_ROWS:
        # Twins share their label, so they are kept or left out together.
        some = np.flatnonzero(marks < np.uint64(2**64 * _MOST_ROWS // len(labels)))
        rows = some if len(some) > _MOST_ROWS / 10 else rows
    if len(rows) < 2 * _LEAST_ROWS or _share_repeated(_counts(marks[rows])) <= 0.5:
        return
    try:
        columns = _columns(X if len(rows) == len(labels) else readers.take(X, rows))
    except TypeError, ValueError:
        return  # The objects are not a table.
    objects = reduce(_mixed, columns, np.zeros(len(rows), np.uint64))
    whole = _mixed(objects, labels[rows])
    _, firsts, counts = np.unique(whole, return_index=True, return_counts=True)
    if len(counts) < _LEAST_ROWS or _share_repeated(counts) <= 0.5:
        return
    is_fine = any(2 * len(np.unique(own[firsts])) > len(firsts) for own in [labels[rows], *columns])
    if _come_in_sets(counts) or (
        is_fine and _share_their_noise(objects[firsts], marks[rows][firsts])
    ):
        first, second = rows[whole == whole[firsts[counts > 1].min()]][:2]
        warn(
            f"{_share_repeated(counts):.0%} of the rows have an identical twin in X and y, such "
            f"as rows {first} and {second}, so intervals may be far too narrow. Drop the "
            "duplicates, or give the copies of a row one group with fit(X, y, groups=...)"
        )


def _counts(hashes: _Hashes) -> NDArray[np.intp]:
    return np.unique(hashes, return_counts=True)[1]


def _share_repeated(counts: NDArray[np.intp]) -> float:
    return float(counts[counts > 1].sum() / counts.sum())


def _come_in_sets(counts: NDArray[np.intp]) -> bool:
    """Under chance, rows that come k − 1 or k + 1 times outnumber those that come k times."""
    sizes = np.bincount(counts, minlength=counts.max() + 2)
    k = 2 + int(np.argmax(sizes[2:]))
    return bool(sizes[k] >= _LEAST_ROWS and 2 * (sizes[k - 1] + sizes[k + 1]) < sizes[k])


def _share_their_noise(objects: _Hashes, labels: _Hashes) -> bool:
    """Of the distinct rows, hardly two have the same X, though labels seldom agree by chance."""
    agreement = np.sum((_counts(labels) / len(labels)) ** 2)
    return bool(len(_counts(objects)) > 0.9 * len(objects) and agreement < 0.25)


def _columns(X: Table) -> list[NDArray[Any]]:
    """Numbers that are equal where the cells are."""
    if sparse.issparse(X):
        return [sparse.csr_array(X) @ np.random.default_rng(0).random(X.shape[1])]
    return [numbers(cells.plain(column)) for column in cells.columns_of(X)]


def numbers(column: cells.Column) -> NDArray[Any]:
    if isinstance(column, list):
        places: dict[object, int] = {}
        # NaN equals nothing, not even its twin.
        cleaned = (None if type(own) is float and own != own else own for own in column)
        return np.array([places.setdefault(own, len(places)) for own in cleaned])
    if isinstance(column, cells.Zoned):
        return column.instants
    return times.seconds_of_array(column) if column.dtype.kind in "Mm" else column


def _mixed(hashes: _Hashes, values: NDArray[np.generic]) -> _Hashes:
    mixed = hashes ^ (values.astype(float) + 0.0).view(np.uint64)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
    return np.asarray(mixed)
