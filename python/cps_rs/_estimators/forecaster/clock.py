"""Times as whole *ticks*, of which a step is always the same number."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _saving
from ..._tables import arrays, cells, frames, readers, schema
from ..._types import Floats, Indices, Mask, Table

type Ticks = NDArray[np.int64]

#: In milliseconds, which are the ticks of a time.
_DAY = 86_400_000
_ONE_DAY = np.timedelta64(1, "D")
_YEAR = 365.2425
#: The last day of a month, whatever its length.
_LAST = 31


class Stamps(NamedTuple):
    """A column of times: whole numbers, or milliseconds since 1970 on the local clock."""

    values: Ticks
    is_dated: bool
    #: The same in UTC.
    instants: Ticks
    zone: str | None
    period: str | None

    @classmethod
    def read(cls, table: Table, name: Any) -> Stamps:
        column = cells.columns_of(table)[0]
        first = frames.items(readers.take(table, np.arange(min(1, len(column)))))
        if all(isinstance(item, Real) for item in first):
            hint = "a time is a date, a period or a whole number"
            numbers = arrays.within(column, f"column {name!r}", -(2.0**53), 2.0**53, hint).ravel()
            for row in np.flatnonzero(numbers % 1)[:1]:
                raise ValueError(f"column {name!r} has {numbers[row]} at row {row}; {hint}")
            return cls(numbers.astype(np.int64), False, numbers.astype(np.int64), None, None)
        seconds = schema.read_times(column, name)
        for row in np.flatnonzero(np.isnan(seconds))[:1]:
            raise ValueError(f"column {name!r} is missing at row {row}; give every row its time")
        values = instants = np.rint(1000 * seconds).astype(np.int64)
        if (zone := getattr(first[0], "tzinfo", None)) and (split := frames.by_column(column)):
            instants = next(split.columns).astype("M8[ms]").astype(np.int64)
        period = first[0].freqstr if hasattr(first[0], "asfreq") else None
        return cls(values, True, instants, zone and str(zone), period)


@_saving.part("clock")
class Clock(NamedTuple):
    unit: Literal["number", "instant", "day", "month"]
    #: The ticks in a step.
    stride: int = 1
    #: Of days and months: the time of day, and the day of the month from 1.
    time_of_day: int = 0
    day: int = 1
    #: The days of the week that count, from Monday.
    weekdays: str = "1111111"
    #: How times are given back.
    zone: str | None = None
    period: str | None = None

    def is_sound(self) -> bool:
        return self.stride > 0

    @classmethod
    def of(cls, stamps: Stamps, gaps: Callable[[Ticks], Ticks]) -> Clock:
        """`gaps` gives the distances above 0 between the successive values of each series."""
        clock = cls("number") if not stamps.is_dated else cls._calendar(stamps, gaps(stamps.values))
        sizes, counts = np.unique(gaps(clock.ticks(stamps)[0]), return_counts=True)
        # A time that is off the steps makes two rare distances, and must not shorten the step.
        most = int(counts.max(initial=0))
        is_common = counts >= max(min(3, most), 0.1 * most)
        return clock._replace(stride=int(np.gcd.reduce(sizes[is_common])) or 1)

    @classmethod
    def _calendar(cls, stamps: Stamps, gaps: Ticks) -> Clock:
        days, times_of_day = np.divmod(stamps.values, _DAY)
        usual = _mode(gaps) if len(gaps) else _DAY
        clock = cls("day", time_of_day=_mode(times_of_day), zone=stamps.zone, period=stamps.period)
        if usual % _DAY:
            return clock._replace(unit="instant")
        dates = days.astype("M8[D]")
        day = _mode(_day_of_month(dates, mark_last=True))
        monthly = clock._replace(unit="month", day=day)
        if usual >= 28 * _DAY and monthly.ticks(stamps)[1].mean() < 0.4:
            return monthly
        seen = np.bincount((days + 3) % 7, minlength=7)
        if usual == _DAY and np.ptp(days) >= 14:
            return clock._replace(weekdays="".join(str(int(count > 0)) for count in seen))
        return clock

    def ticks(self, stamps: Stamps) -> tuple[Ticks, Mask]:
        """And which times lie between two ticks."""
        if self.unit in ("number", "instant"):
            return stamps.instants, np.zeros(len(stamps.values), bool)
        dates = (stamps.values // _DAY).astype("M8[D]")
        if self.unit == "month":
            ticks = dates.astype("M8[M]").astype(np.int64)
        else:
            ticks = np.busday_count(self._first_day(), dates, self.weekdays)
        return ticks, self.times(ticks).astype(np.int64) != stamps.values

    def times(self, ticks: Ticks) -> NDArray[Any]:
        """Instants are in UTC."""
        if self.unit in ("number", "instant"):
            return ticks if self.unit == "number" else ticks.astype("M8[ms]")
        if self.unit == "month":
            starts, ends = ((ticks + at).astype("M8[M]").astype("M8[D]") for at in (0, 1))
            dates = np.minimum(starts + (self.day - 1) * _ONE_DAY, ends - _ONE_DAY)
        else:
            dates = np.busday_offset(self._first_day(), ticks, weekmask=self.weekdays)
        return np.asarray(dates + np.timedelta64(self.time_of_day, "ms"))

    def pandas_times(self, ticks: Ticks) -> Any:
        """The times as pandas holds them."""
        import pandas as pd

        if self.unit == "number":
            return pd.Index(ticks)
        index = pd.DatetimeIndex(self.times(ticks)).as_unit("us")
        if self.zone and self.unit == "instant":
            return index.tz_localize("UTC").tz_convert(self.zone)
        if self.zone:
            is_summer = np.ones(len(index), bool)
            return index.tz_localize(self.zone, ambiguous=is_summer, nonexistent="shift_forward")
        return index.to_period(self.period) if self.period else index

    def seasons(self) -> list[float]:
        """The usual ones, in steps."""
        week = self.weekdays.count("1")
        by_unit: dict[str, list[float]] = {
            "number": [],
            "instant": [_DAY, 7 * _DAY],
            "day": [week, _YEAR * week / 7],
            "month": [12],
        }
        return [own / self.stride for own in by_unit[self.unit] if own >= 2 * self.stride]

    def calendar(self, ticks: Ticks) -> Floats:
        """Where each time lies in its day, week, month and year, as far as the steps show it."""
        if self.unit == "number":
            return np.empty((len(ticks), 0))
        times = self.times(ticks)
        dates = times.astype("M8[D]")
        parts = [dates - dates.astype("M8[Y]")]
        if self.unit != "month":
            parts += [_day_of_month(dates), (dates.astype(np.int64) + 3) % 7]
        if self.unit == "instant":
            parts.append(times - dates)
        return np.column_stack([part.astype(float) for part in parts])

    def _first_day(self) -> np.datetime64:
        return np.busday_offset(np.datetime64(0, "D"), 0, "forward", self.weekdays)


def _mode(values: Indices) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[np.argmax(counts)])


def _day_of_month(dates: NDArray[Any], mark_last: bool = False) -> Indices:
    days: Indices = (dates - dates.astype("M8[M]")).astype(np.intp) + 1
    return np.where(
        mark_last & (dates.astype("M8[M]") < (dates + _ONE_DAY).astype("M8[M]")), _LAST, days
    )
