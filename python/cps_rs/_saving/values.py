"""Parts for the values that users' labels of rows, columns and groups may be."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

#: A name among the builders, and its arguments.
type Part = tuple[str, dict[str, Any]]

SCALARS = {str, float, int, bool, type(None)}


def _array(items: list[Any], dtype: str, shape: tuple[int, ...]) -> NDArray[Any]:
    """Text takes the width that its items need, whatever the file says."""
    found = np.fromiter(items, object, len(items))
    return found.astype({"O": "O", "U": "U", "S": "S"}[dtype]).reshape(shape)


def _times(ticks: NDArray[np.int64], dtype: str) -> Any:
    if np.dtype(dtype).kind not in "mM":
        raise ValueError(f"{dtype!r:.40} is no type of times")
    return np.asarray(ticks, np.int64).view(dtype)[()]


def _scalar(value: float, dtype: str) -> Any:
    if np.dtype(dtype).kind not in "biuf":
        raise ValueError(f"{dtype!r:.40} is no type of numbers")
    return np.dtype(dtype).type(value)


BUILDERS: dict[str, Callable[..., Any]] = {
    "array": _array,
    "times": _times,
    "scalar": _scalar,
    "word": lambda text: np.str_(text),
    "date": lambda text: datetime.date.fromisoformat(text),
    "datetime": lambda text, zone, fold: datetime.datetime.fromisoformat(text).replace(
        tzinfo=zone, fold=fold
    ),
    "time": lambda text, zone, fold: datetime.time.fromisoformat(text).replace(
        tzinfo=zone, fold=fold
    ),
    "timedelta": lambda lengths: datetime.timedelta(*lengths),
    "offset": lambda offset: datetime.timezone(offset),
    "zone": lambda key: ZoneInfo(key),
    "decimal": lambda text: Decimal(text),
    "uuid": lambda text: UUID(text),
    "bytes": lambda text: bytes.fromhex(text),
}
_AS_TEXT = {datetime.date: "date", Decimal: "decimal", UUID: "uuid", np.str_: "word"}


def part_of(value: Any) -> Part | None:
    kind = type(value)
    if kind in _AS_TEXT:
        return _AS_TEXT[kind], {"text": str(value)}
    if kind is np.ndarray or isinstance(value, np.generic):
        return _numpy_part(value)
    if kind is datetime.datetime or kind is datetime.time:
        text = value.replace(tzinfo=None).isoformat()
        return kind.__name__, {"text": text, "zone": value.tzinfo, "fold": value.fold}
    if kind is datetime.timedelta:
        return "timedelta", {"lengths": [value.days, value.seconds, value.microseconds]}
    if kind is datetime.timezone:
        return "offset", {"offset": value.utcoffset(None)}
    if kind is ZoneInfo and value.key:
        return "zone", {"key": value.key}
    return ("bytes", {"text": value.hex()}) if kind is bytes else None


def _numpy_part(value: Any) -> Part | None:
    """Arrays of numbers are plain already."""
    dtype, is_array = value.dtype, isinstance(value, np.ndarray)
    if dtype.kind in "mM":
        return "times", {"ticks": np.asarray(value).astype(np.int64), "dtype": dtype.name}
    if is_array and dtype.kind in "OUS":
        return "array", {"items": value.ravel().tolist(), "dtype": dtype.kind, "shape": value.shape}
    if not is_array and dtype.kind in "biuf" and dtype.itemsize <= 8:
        return "scalar", {"value": value.item(), "dtype": dtype.name}
    return None
