"""How rows form series, and when their labels are known."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ... import _checks, _saving
from ..._tables import arrays, frames
from ..._tables.columns import Columns, positions_of
from ..._tables.groups import Groups
from ..._tables.readers import UntouchedReader
from ..._types import Floats, Indices, Table
from .order import check_order

READER = UntouchedReader(reads_records=True)
#: The share of each series' rows that train the estimator in `fit`.
_TRAINING_SHARE = 0.75
#: The labels that train it in a backtest of an unfitted model.
_WARM_UP_LABELS = 100
_LONGEST_DELAY = 2.0**50


class Timeline(NamedTuple):
    """The series and the delays of one call's rows."""

    series: Groups
    delays: Floats

    def earliest(self) -> tuple[Indices, Indices]:
        """The rows that train in `fit`, and those that run as a stream."""
        is_early = np.zeros(len(self.delays), dtype=bool)
        for rows in self.series.rows():
            steps = np.arange(len(rows))
            is_known = steps + self.delays[rows] < len(rows)
            is_early[rows] = is_known & (steps + 0.5 < _TRAINING_SHARE * len(rows))
        if not is_early.any():
            raise ValueError(
                "no label is known by the last row of its series, so none can train the estimator; "
                "give more rows, or a shorter delay"
            )
        return np.flatnonzero(is_early), np.flatnonzero(~is_early)

    def warm_up(self) -> tuple[Indices, int]:
        """The first rows whose labels are known, and the first row that may use them all."""
        count = len(self.delays)
        first_use = np.empty(count, np.intp)
        for rows in self.series.rows():
            steps = np.minimum(np.arange(len(rows)) + self.delays[rows] + 1, len(rows))
            first_use[rows] = np.append(rows, count)[steps.astype(np.intp)]
        start = int(np.sort(first_use)[:_WARM_UP_LABELS][-1])
        if start == count:
            raise ValueError(
                f"an unfitted model trains its estimator on the first {_WARM_UP_LABELS} labels "
                "that are known, which leaves no row to predict; call fit first, or give more rows"
            )
        return np.flatnonzero(first_use <= start), start


@_saving.part("series_layout")
class Layout(NamedTuple):
    """Where the settings `series` and `delay` are found in X."""

    columns: Columns
    series_columns: list[int]
    delay_column: int | None
    delay: int

    def is_sound(self) -> bool:
        named = [*self.series_columns, *[self.delay_column] * (self.delay_column is not None)]
        return _saving.are_below(named, self.columns.width or 0)

    @classmethod
    def of(cls, batch: Table, columns: Columns, series: Any, delay: Any) -> Layout:
        wanted = list(series) if isinstance(series, tuple) else series
        named = [] if series is None else positions_of(batch, wanted, "series")
        if isinstance(delay, str):
            return cls(columns, named, positions_of(batch, delay, "delay")[0], 0)
        is_whole = isinstance(delay, float) and delay.is_integer()
        name = "delay" if isinstance(delay, Real) else "delay, which is no column's name,"
        return cls(columns, named, None, _checks.count(int(delay) if is_whole else delay, name))

    def other_columns(self) -> list[int] | None:
        """The columns that are neither series nor delay, or None if that is all of them."""
        own = {*self.series_columns, self.delay_column} - {None}
        return [at for at in range(self.columns.width or 0) if at not in own] if own else None

    def series(self, batch: Table) -> Groups:
        series = series_of(batch, self.series_columns)
        check_order(batch, series.codes)
        return series

    def timeline(self, batch: Table) -> Timeline:
        if self.delay_column is None:
            delays = np.broadcast_to(min(float(self.delay), _LONGEST_DELAY), arrays.length(batch))
            return Timeline(self.series(batch), delays)
        hint = "a delay is a whole number of rows, at least 0"
        column = frames.select(batch, [self.delay_column])
        delays = arrays.within(column, "delay", 0.0, _LONGEST_DELAY, hint).reshape(-1)
        for row in np.flatnonzero(delays != np.floor(delays))[:1]:
            raise ValueError(f"delay has {delays[row]} at row {row}; {hint}")
        return Timeline(self.series(batch), delays)


def series_of(batch: Table, columns: list[int]) -> Groups:
    """With no columns, all rows are one series, named ()."""
    count = arrays.length(batch)
    if not (columns and count):
        return Groups(np.zeros(count, np.intp), [()] if count else [])
    groups = Groups.of(frames.select(batch, columns), count, "series").merged()
    for code, name in enumerate(groups.names):
        if name is None or (isinstance(name, tuple) and None in name):
            row = np.argmax(groups.codes == code)
            raise ValueError(f"series is missing at row {row}; give every row its series")
    return groups
