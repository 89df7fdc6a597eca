"""Reads one column of any dtype. The result depends on the values alone, not on their container."""

import datetime
import enum
import math
import uuid
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._types import Floats
from . import arrays, frames

type Kind = Literal["numbers", "dates", "durations", "text"]

_EPOCH = datetime.datetime(1970, 1, 1)
_PER_SECOND = {unit: 1000**at for at, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])}
#: pandas' types, by name, so that it need not be imported.
_NAMED_TYPES = {"Interval", "Period"}


class UnreadableError(arrays.NotANumberError):
    """X holds objects that no table does."""


class Column(NamedTuple):
    #: Numbers, seconds, or positions in `words`. NaN where missing.
    values: Floats
    #: None if all values are missing.
    kind: Kind | None
    words: list[str]


def read_column(array: NDArray[Any], name: Any, mixes: bool) -> Column:
    """If `mixes`, a column that holds both text and numbers is read as text."""
    if array.dtype.kind in "biuf":
        return _column(arrays.floats(array, "X"), "numbers")
    if array.dtype.kind in "Mm":
        return _column(_seconds(array), "dates" if array.dtype.kind == "M" else "durations")
    return read_items(array.tolist(), name, mixes)


def read_items(items: list[Any], name: Any, mixes: bool) -> Column:
    """Reads each distinct item once."""
    numbers = arrays.plain_numbers(items)
    if numbers is not None:
        return _column(numbers, "numbers")
    try:
        distinct = dict.fromkeys(items, math.nan)
    except TypeError:
        for row, item in enumerate(items):
            if read_item(item)[0] == "unknown":
                raise _refusal(item, row, name) from None
        return read_items([None if item is np.ma.masked else item for item in items], name, mixes)
    if any(map(frames.is_zoned, distinct)):
        return read_items(list(map(frames.as_instant, items)), name, mixes)
    words: list[str] = []
    found: Kind | None = None
    for item in distinct:
        kind, value = read_item(item)
        if mixes and {kind, found} == {"text", "numbers"}:
            return read_items([as_word(item) for item in items], name, False)
        if kind == "unknown" or (kind and found and kind != found):
            row = next(row for row, other in enumerate(items) if other is item)
            raise _refusal(item, row, name, None if kind == "unknown" else found)
        found = kind or found
        if isinstance(value, str):
            distinct[item] = len(words)
            words.append(value)
        else:
            distinct[item] = value
    return Column(np.fromiter(map(distinct.__getitem__, items), float, len(items)), found, words)


def read_item(item: Any) -> tuple[Kind | Literal["unknown"] | None, float | str]:
    if isinstance(item, str):
        return "text", item if type(item) is str else str.__str__(item)
    if frames.is_missing(item):
        return None, math.nan
    kind: Kind
    if isinstance(item, datetime.date | np.datetime64):
        kind, value = "dates", _item_seconds(item)
    elif isinstance(item, datetime.timedelta | np.timedelta64):
        kind, value = "durations", _item_seconds(item)
    elif isinstance(item, float | int | np.bool_ | Decimal | Real):
        try:
            kind, value = "numbers", float(item)
        except OverflowError:
            kind, value = "numbers", math.inf
    elif isinstance(item, bytes):
        return "text", item.decode(errors="surrogateescape")
    elif (
        isinstance(item, datetime.time | enum.Enum | uuid.UUID)
        or type(item).__name__ in _NAMED_TYPES
    ):
        return "text", str(item)
    else:
        return "unknown", math.nan
    return kind, value


def as_word(item: Any) -> Any:
    """A number as the text that a file would hold. Anything else stays as it is."""
    kind, value = read_item(item)
    return repr(value).removesuffix(".0") if kind == "numbers" else item


def _column(values: Floats, kind: Kind) -> Column:
    is_empty = not len(values) or (math.isnan(values[0]) and np.isnan(values).all())
    return Column(values, None if is_empty else kind, [])


def _seconds(times: Any) -> Floats:
    """Whole seconds plus a fraction, which rounds the same way in every unit."""
    unit = np.datetime_data(times.dtype)[0]
    unit = unit if unit in _PER_SECOND else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]").astype(np.int64)
    whole, rest = divmod(ticks, _PER_SECOND[unit])
    return np.asarray(np.where(np.isnat(times), np.nan, whole + rest / _PER_SECOND[unit]))


def _item_seconds(item: Any) -> float:
    if hasattr(item, "to_numpy"):
        item = item.to_numpy()
    if isinstance(item, np.generic):
        return float(_seconds(item))
    if isinstance(item, datetime.datetime):
        item = item.replace(tzinfo=None) - _EPOCH - (item.utcoffset() or datetime.timedelta())
    elif isinstance(item, datetime.date):
        item = item - _EPOCH.date()
    return float(86_400 * item.days + item.seconds + item.microseconds / 1e6)


def _refusal(item: Any, row: int, name: Any, among: Kind | None = None) -> ValueError:
    place = f"X has {item!r:.60} at row {row}, column {name!r}"
    if among:
        return ValueError(f"{place}, among {among}; give the column one type, such as str")
    return UnreadableError(
        f"{place}, which is no string, real number, date or missing value; "
        "convert it, or drop the column"
    )
