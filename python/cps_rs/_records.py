"""Rows of numbers that cross into the core, read by the names that the core gives their fields."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._types import Floats

_fields = functools.cache(_core.record_fields)


@functools.cache
def width(record: str) -> int:
    return sum(count for _, count in _core.record_fields(record))


def view(rows: Floats, record: str) -> NDArray[Any]:
    """The same memory, by field. The numbers that follow the record are the field "rest"."""
    return rows.view(_dtype(record, rows.shape[-1]))[..., 0]


def stacked(record: str, **fields: Any) -> Floats:
    """A new row, or a matrix of them, from the values of all the fields."""
    rows = np.empty((*np.broadcast(*fields.values()).shape, width(record)))
    named = view(rows, record)
    for name, _ in _fields(record):
        named[name] = fields[name]
    return rows


@functools.cache
def _dtype(record: str, row_width: int) -> np.dtype[Any]:
    fields = [(name, float, (count,) * (count > 1)) for name, count in _core.record_fields(record)]
    return np.dtype([*fields, ("rest", float, (row_width - width(record),))])
