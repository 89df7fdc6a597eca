"""How each column of a table is read. Learned on tuning rows, and held to in prediction."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _saving
from .._types import Floats, Matrix, Table
from .._warnings import warn
from . import arrays, cells, choosing, frames, misfits
from .readings import UNREADABLE, Dates, Levels, Reading, Role

_IS_QUIET = ContextVar("is_quiet", default=False)
#: A column's limits are taken from about this many rows, and its extremes.
_SAMPLE = 4000
#: A value is far if it is this share of the range beyond it, or further where the tail is long.
_LEAST_REACH = 0.5
#: With few distinct values, the range says little: it reaches this many steps further.
_STEPS = 10
#: In a positive column, a far value is at least this many times below the least.
_LEAST_RATIO = 4.0
#: Chance brings outliers to this share of a batch, so they must lie this many widths further out.
_CHANCE_SHARE, _LONE_REACH = 0.1, 2.0


@contextmanager
def quietly(is_quiet: bool = True) -> Iterator[None]:
    """A cell that does not fit is missing, and nothing is said, since `review` sees all rows."""
    token = _IS_QUIET.set(is_quiet)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)


@_saving.part("schema")
@dataclass(frozen=True, eq=False)
class Schema:
    #: None for a column that is not used.
    readings: list[Reading | None]
    #: A row of lows and a row of highs. A value beyond them is far, new or unreadable.
    limits: Matrix

    def __post_init__(self) -> None:
        are_readings = all(isinstance(own, Reading | None) for own in self.readings)
        if not are_readings or self.limits.shape != (2, len(self.readings)):
            raise ValueError("its readings do not match its columns")

    @staticmethod
    def of(readings: list[Reading | None], values: Floats | None = None) -> Schema:
        """Without the tuning rows' values, no number is far."""
        limits = np.tile([[-arrays.LARGEST], [arrays.LARGEST]], len(readings))
        for at, reading in enumerate(readings):
            if reading is None:
                limits[:, at] = -np.inf, np.inf
            elif isinstance(reading, Levels):
                limits[1, at] = len(reading.words) - 1
            elif values is not None:
                limits[:, at] = _limits(values[:, at])
        return Schema(readings, limits)

    @property
    def roles(self) -> list[Role]:
        return ["unused" if reading is None else reading.role for reading in self.readings]

    @cached_property
    def _is_numeric(self) -> bool:
        return all(reading is None or reading.takes_numbers for reading in self.readings)

    def read(self, X: Table) -> Floats:
        """A number for each cell, and NaN where it is missing. May share memory with X."""
        held = cells.split_quickly(X, self._is_numeric)
        width = len(held) if isinstance(held, list) else held.shape[1]
        if width != len(self.readings):
            raise ValueError(
                f"X has {width} columns, not {len(self.readings)} as in fit; give the same ones"
            )
        if isinstance(held, np.ndarray) and self._is_numeric:
            values = held
        else:
            values = _values(self.readings, held if isinstance(held, list) else list(held.T))
        for at in _core.columns_outside(values, self.limits):
            column = held[at] if isinstance(held, list) else held[:, at]
            if np.count_nonzero(np.isinf(values[:, at])):
                values = values.copy() if values is held else values
                values[:, at] = self._mended(X, at, cells.plain(column), values[:, at])
            if not _IS_QUIET.get():
                self._warn_of_strangers(X, at, column, values[:, at])
        return values

    def _mended(self, X: Table, at: int, column: cells.Column, values: Floats) -> Floats:
        reading = self.readings[at]
        assert reading is not None
        if _IS_QUIET.get():
            return np.where(np.isinf(values), np.nan, values)
        return misfits.mended(reading, cells.listed(column), values, frames.name_at(X, at))

    def _warn_of_strangers(self, X: Table, at: int, column: Any, values: Floats) -> None:
        reading, (low, high) = self.readings[at], self.limits[:, at].tolist()
        rows = np.nonzero((values < low) | (values > high))[0]
        if not len(rows):
            return
        if isinstance(reading, Levels):
            count = np.count_nonzero(values == values)
            if not _are_too_many(len(rows), int(count), reading.new_share):
                return
            problem = (
                "mostly categories that training did not have, such as {}, so predictions ignore "
                "it. Spell them as in training, or fit again with them"
            )
        else:
            if len(rows) <= _CHANCE_SHARE * len(values):
                slack = _LONE_REACH * (high - low)
                rows = np.nonzero((values < low - slack) | (values > high + slack))[0]
                if not len(rows):
                    return
            problem = (
                "values far beyond its range in training, such as {}, where intervals may be "
                "narrow and wrong. Check the unit, replace a code by NaN, or fit again with them"
            )
        example = column[rows[0]] if type(column) is list else _cell(column, rows[:1])
        warn(f"Column {frames.name_at(X, at)!r} has {problem.format(misfits.shown(example))}")


def _cell(column: Any, row: Any) -> Any:
    taken = frames.take(column, row)
    return frames.items(column[row] if taken is None else taken)[0]


def _values(readings: list[Reading | None], held: list[Any]) -> Floats:
    count = cells.length(held[0])
    if count > 1000:
        _core.require_memory(3.0 * count * len(held), "X as float64", "pass fewer rows at a time")
    columns = [
        column
        if reading is None or type(column) is list
        else choosing.prepared(reading, cells.plain(column))
        for reading, column in zip(readings, held, strict=True)
    ]
    values = np.empty((count, len(held)), order="F")
    _core.read_cells(columns, readings, values)
    return values


class Chosen(NamedTuple):
    """Every word of a category is a level, and only an empty column has no reading."""

    readings: list[Reading | None]
    #: Of the tuning rows.
    values: Floats


def choose(X: Table, labels: Floats) -> Chosen:
    held = cells.columns_of(X)
    columns = list(map(cells.plain, held))
    for at, column in enumerate(columns):
        misfits.refuse_impossible(column, X, at)
    readings = [choosing.choose(*pair, labels) for pair in zip(held, columns, strict=True)]
    values = _values(readings, columns)
    values[values == UNREADABLE] = np.nan
    return Chosen(readings, values)


def check(X: Table) -> None:
    """Refuses a table that no choice of readings could take."""
    for at, column in enumerate(cells.columns_of(X)):
        misfits.refuse_impossible(cells.plain(column), X, at)


def read_times(column: Any, name: Any) -> Floats:
    """One column of dates, periods or their text, as seconds since 1970 on the local clock."""
    own = cells.plain(column)
    if isinstance(own, list):
        reading, *rivals = choosing.date_readings(choosing.distinct(own))
        misfits.warn_of_rivals(reading, rivals, own, name)
    else:
        reading = choosing.choose(column, own, np.empty(0)) or Dates()
    values = choosing.values_of(reading if isinstance(reading, Dates) else Dates(), own)
    for row in np.flatnonzero(values == UNREADABLE)[:1]:
        raise ValueError(
            f"X has {misfits.shown(cells.listed(own)[row])} at row {row}, column {name!r}, where "
            "a date is needed; convert the column to dates"
        )
    return values


def _limits(values: Floats) -> tuple[float, float]:
    """Each tail reaches further by the factor by which its last tenth already stretches it."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    steps = np.unique(np.append(values[:: 1 + len(values) // _SAMPLE], ends))
    steps = steps[np.isfinite(steps)].tolist()
    if len(steps) < 2:
        return -arrays.LARGEST, arrays.LARGEST
    middle, tenth = steps[len(steps) // 2], len(steps) // 10
    least = (steps[-1] - steps[0]) * (_LEAST_REACH + _STEPS / (len(steps) - 1))
    reaches = []
    for end, near in (steps[0], steps[tenth]), (steps[-1], steps[-1 - tenth]):
        stretch = (end - near) / (near - middle) if near != middle else 0.0
        reaches.append(max(least, abs(end - middle) * stretch))
    low = max(-arrays.LARGEST, steps[0] - reaches[0])
    if steps[0] > 0 and len(steps) > _STEPS:
        # A share served for a percentage is far on a scale of ratios. The power of two hides a row.
        ratio = steps[0] / max(steps[-1] / steps[0], _LEAST_RATIO)
        low = max(low, math.ldexp(1.0, math.frexp(ratio)[1] - 1) if ratio else 0.0)
    return low, min(arrays.LARGEST, steps[-1] + reaches[1])


def _are_too_many(new: int, count: int, expected: float) -> bool:
    """Whether most words are new, and chance would hardly bring so many, by Chernoff's bound."""
    share = new / count
    if share <= (1 + expected) / 2:
        return False
    surprise = new * math.log(share / expected)
    if new < count:
        surprise += (count - new) * math.log((1 - share) / (1 - expected))
    return surprise > math.log(200)
