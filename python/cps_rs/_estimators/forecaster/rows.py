"""The rows of a long frame: their series, their ticks and what is known of them in advance."""

from collections.abc import Hashable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from ... import _saving
from ..._tables import arrays, frames, readers
from ..._tables.columns import Columns, positions_of
from ..._tables.groups import Groups
from ..._tables.keys import key_of
from ..._types import Floats, Indices, Mask, Table
from ..adaptive.layout import series_of
from .clock import Clock, Stamps, Ticks


class Rows(NamedTuple):
    series: Groups
    ticks: Ticks
    #: The other columns, or None.
    others: Table

    def take(self, rows: Indices) -> Rows:
        codes = Groups.of(self.series.codes[rows], len(rows), "series")
        series = Groups(codes.codes, [self.series.names[code] for code in codes.names])  # type: ignore[call-overload]
        others = None if self.others is None else readers.take(self.others, rows)
        return Rows(series, self.ticks[rows], others)

    def name(self, row: int | np.intp) -> str:
        name = self.series.names[self.series.codes[row]]
        return "the series" if name == () else f"series {name!r}"


@_saving.part("frame_layout")
class Layout(NamedTuple):
    """Where the settings `time` and `series` are found in X, and how its times run."""

    columns: Columns
    time_column: int
    series_columns: list[int]
    clock: Clock

    def is_sound(self) -> bool:
        named = [self.time_column, *self.series_columns]
        return _saving.are_below(named, self.columns.width or 0) and len(set(named)) == len(named)

    @classmethod
    def of(cls, batch: Table, columns: Columns, time: Any, series: Any) -> tuple[Layout, Rows]:
        wanted = list(series) if isinstance(series, tuple) else series
        named = [] if series is None else positions_of(batch, wanted, "series")
        times = positions_of(batch, time, "time")
        if len(times) != 1 or times[0] in named:
            raise ValueError(f"time is {time!r}; name one column, which is not among series")
        layout = cls(columns, times[0], named, Clock("number"))
        groups, stamps = layout._series(batch), layout._stamps(batch)
        _refuse_dates_as_numbers(stamps, layout.time_name)
        order = np.lexsort([stamps.instants, groups.codes])
        is_same_series = np.diff(groups.codes[order]) == 0

        def gaps(values: Ticks) -> Ticks:
            distances = np.diff(values[order])
            return np.asarray(distances[is_same_series & (distances > 0)])

        layout = layout._replace(clock=Clock.of(stamps, gaps))
        return layout, layout._rows(batch, groups, stamps)

    @property
    def time_name(self) -> Any:
        return self._name(self.time_column)

    @property
    def series_names(self) -> list[Any]:
        return [self._name(at) for at in self.series_columns]

    @property
    def other_columns(self) -> list[int]:
        own = {self.time_column, *self.series_columns}
        return [at for at in range(self.columns.width or 0) if at not in own]

    def read(self, batch: Table) -> Rows:
        stamps = self._stamps(batch)
        if len(stamps.values) and stamps.is_dated != (self.clock.unit != "number"):
            held = "whole numbers" if stamps.is_dated else "dates"
            raise ValueError(f"column {self.time_name!r} held {held} in fit; give {held} again")
        return self._rows(batch, self._series(batch), stamps)

    def refuse_irregular(self, rows: Rows, is_off: Mask) -> None:
        for row in np.flatnonzero(is_off)[:1]:
            step = {"number": "", "instant": " ms"}.get(self.clock.unit, f" {self.clock.unit}(s)")
            raise ValueError(
                f"{rows.name(row)} has an irregular time at row {row}, which is not a whole number "
                f"of steps of {self.clock.stride:,}{step} from the others; round column "
                f"{self.time_name!r} to its steps, and add up the rows that then share a time"
            )

    def pandas_index(self, names: list[Hashable], series: Indices, ticks: Ticks) -> Any:
        """A pandas index of series and time, if pandas is installed."""
        if not find_spec("pandas"):
            return None
        import pandas as pd

        distinct, places = np.unique(ticks, return_inverse=True)
        times = self.clock.pandas_times(distinct).rename(self.time_name)
        if not self.series_columns:
            return times[places]
        parts = [names] if len(self.series_columns) == 1 else zip(*names, strict=True)
        codes, levels = zip(*(pd.Index(list(part)).factorize() for part in parts), strict=True)
        return pd.MultiIndex(
            [*levels, times],
            [*(own[series] for own in codes), places],
            names=[*self.series_names, self.time_name],
        )

    def _name(self, at: int) -> Any:
        return self.columns.names[at] if self.columns.names else at

    def _stamps(self, batch: Table) -> Stamps:
        return Stamps.read(frames.select(batch, [self.time_column]), self.time_name)

    def _series(self, batch: Table) -> Groups:
        return series_of(batch, self.series_columns)

    def _rows(self, batch: Table, series: Groups, stamps: Stamps) -> Rows:
        ticks, is_off = self.clock.ticks(stamps)
        others = frames.select(batch, self.other_columns) if self.other_columns else None
        rows = Rows(series, ticks, others)
        self.refuse_irregular(rows, is_off)
        return rows


def rank_of(name: Hashable) -> tuple[object, ...]:
    """Sorts names of mixed types too."""
    if isinstance(name, tuple):
        return tuple(map(rank_of, name))
    key = key_of(name)
    return "" if isinstance(key, int | float) else type(key).__name__, key


def sorted_codes(groups: Groups) -> Indices:
    """For each row, the place of its group among the sorted names."""
    order = sorted(range(len(groups.names)), key=lambda code: rank_of(groups.names[code]))
    return np.argsort(order)[groups.codes]


def labels_of(X: Table, y: Any, count: int, limits: Floats | None) -> Floats:
    """A missing label is NaN."""
    arrays.refuse_censored(y)
    labels = arrays.floats(y, "y")
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise ValueError(f"y has shape {labels.shape}; stack its columns as series of a long frame")
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(f"y has shape {labels.shape}; give one label for each of X's {count} rows")
    frames.check_aligned(frames.index_of(X), y, "y")
    labels, (low, high) = labels.ravel(), (-np.inf, np.inf) if limits is None else limits[0]
    for row in np.flatnonzero((np.abs(labels) > 1e150) | (labels < low) | (labels > high))[:1]:
        raise ValueError(
            f"y has {labels[row]} at row {row}, which is outside bounds or beyond 1e150; make it "
            "NaN, or widen the bounds"
        )
    return labels


def _refuse_dates_as_numbers(stamps: Stamps, name: Any) -> None:
    """After 202312, the number 202401 would be read as a gap of 88 steps."""
    for months in () if stamps.is_dated else (stamps.values, stamps.values // 100):
        years, month = np.divmod(months, 100)
        is_month = (years >= 1000) & (years < 3000) & (month >= 1) & (month <= 12)
        if is_month.all() and np.ptp(months) > 0 and (np.ptp(years) or months is not stamps.values):
            raise ValueError(
                f"column {name!r} has numbers such as {stamps.values[0]}, which spell dates and so "
                "are not evenly spaced; convert them to dates"
            )
