"""Turns users' data into float64 arrays, or says what is wrong with it."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d

from .. import _core
from .._types import Floats, Table
from . import frames

LARGEST = sys.float_info.max
#: Leaves room for sums and differences of labels.
LARGEST_LABEL = 1e300
_FLOAT = np.dtype(np.float64)
_PLAIN_TYPES = {float, int, bool, type(None)}


class NotANumberError(ValueError, TypeError):
    """A `ValueError` like all bad input, and the `TypeError` that scikit-learn expects."""


def floats(data: Any, name: str) -> Floats:
    """`data` as an aligned float64 array in C order, copied only if need be. NaN is let through."""
    if type(data) is np.ndarray and data.dtype == _FLOAT:
        flags = data.flags
        if flags.c_contiguous and flags.aligned:
            return data
    array = _as_array(data, name)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real; take its real part")
    _core.require_memory(array.size, f"{name} as float64", "pass fewer rows at a time")
    if array.dtype.kind not in "biuf":
        return _from_objects(array, data, name)
    with np.errstate(over="ignore"):
        return np.require(array, _FLOAT, ["C", "A", "E"])


def _as_array(data: Any, name: str) -> np.ndarray[Any, Any]:
    if sparse.issparse(data):
        rows = data.shape[0]
        _core.require_memory(
            float(rows) * data.shape[-1],
            f"{name}, a sparse matrix of shape {data.shape}, made dense",
            "reduce its columns first, or use SplitCPS with a regressor that takes sparse input",
        )
        return np.asarray(data.astype(np.result_type(data.dtype, _FLOAT)).toarray(order="C"))
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, data.data)
    if (whole := frames.whole(data)) is not None:
        return whole
    if (split := frames.by_column(data)) is not None:
        columns = list(split.columns)
        if not all(column.dtype.kind in "biuf" for column in columns):
            # Dates must not be passed off as numbers, in whatever unit they happen to have.
            columns = [np.fromiter(column, object, len(column)) for column in columns]
        return np.array(columns).T.reshape(split.shape)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is ragged; give every row the same length") from error
    # NumPy turns the numbers of a list into text if any item is text.
    return np.asarray(data, dtype=object) if array.dtype.kind in "SU" else array


def plain_numbers(items: list[Any]) -> Floats | None:
    """The items, if all are Python's own numbers or None."""
    if _PLAIN_TYPES.issuperset(map(type, items)):
        with suppress(OverflowError):
            return np.array(items, float)
    return None


def _from_objects(array: np.ndarray[Any, Any], data: Any, name: str) -> Floats:
    if array.dtype == object and (numbers := plain_numbers(array.ravel().tolist())) is not None:
        return numbers.reshape(array.shape)
    converted = np.empty(array.size)
    for at, item in enumerate(array.flat):
        try:
            if isinstance(item, str | bytes | np.datetime64 | np.timedelta64 | np.complexfloating):
                raise TypeError(f"it is a {type(item).__name__}")
            converted[at] = np.nan if frames.is_missing(item) else float(item)
        except (TypeError, ValueError, OverflowError) as error:
            raise NotANumberError(
                f"{name} has {item!r:.60}{_place(at, array.shape, data)}, where a number is needed "
                f"({error}); encode strings and dates as numbers"
                + ", or use AutoCPS, which takes them"
                * (name == "X")
            ) from None
    return converted.reshape(array.shape)


def _place(at: int, shape: tuple[int, ...], data: Any) -> str:
    index = [int(part) for part in np.unravel_index(at, shape)]
    if len(index) != 2:
        return f" at row {index[0]}" if index else ""
    column = (frames.column_names(data) or range(shape[1]))[index[1]]
    return f" at row {index[0]}, column {column!r}"


def within(data: Any, name: str, low: float, high: float, hint: str) -> Floats:
    """`floats(data)`, refused if any value is NaN or outside the bounds."""
    array = np.array(data) if type(data) is float else floats(data, name)
    at = _core.first_outside(array, low, high)
    if at is None:
        return array
    value = float(array.flat[at])
    shown = "NaN" if np.isnan(value) else repr(value).replace("inf", "infinity")
    raise ValueError(f"{name} has {shown}{_place(at, array.shape, data)}; {hint}")


def probabilities(data: Any, name: str) -> Floats:
    return within(data, name, 0.0, 1.0, "it must lie between 0 and 1, such as 0.9 for 90%")


def observed(data: Any, name: str = "y") -> Floats:
    hint = "labels must be finite and at most 1e300 in size: drop, replace or rescale it"
    return within(data, name, -LARGEST_LABEL, LARGEST_LABEL, hint)


_SEVERAL_TARGETS = (
    "For several targets, fit one model for each; their intervals hold one by one, not as a joint "
    "region. If the columns are an event and its time, note that censored labels are not supported"
)


def refuse_censored(y: Any) -> None:
    """scikit-survival keeps the event and its time as the two fields of one array."""
    if isinstance(y, np.ndarray) and len(y.dtype.names or ()) > 1:
        raise ValueError(
            f"y has the fields {y.dtype.names}, as survival labels do, but censored labels are not "
            "supported. Dropping the censored rows, or taking their times as labels, would make "
            "every answer too low; use a survival model"
        )


def labels(y: Any) -> Floats:
    """Training labels, as a vector."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None; give labels")
    refuse_censored(y)
    array = observed(y)
    if array.ndim == 1:
        return array
    if array.ndim == 2 and array.shape[1] > 1:
        raise ValueError(f"y has shape {array.shape}; give one label per row. {_SEVERAL_TARGETS}")
    if array.shape[1:] != (1,):
        raise ValueError(f"y has shape {array.shape}; give one label per row, as a vector")
    return np.asarray(column_or_1d(array, warn=True))


def matrix(X: Table) -> Floats:
    """Numeric objects, as a finite matrix with at least one column."""
    if X is None:
        raise ValueError("X is None; pass a table with one row per object")
    hint = "drop that row, fill in a finite value, or use AutoCPS, which takes missing values"
    array = within(X, "X", -LARGEST, LARGEST, hint)
    check_is_table(array.shape)
    return array


def check_is_table(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X has shape {shape}, but needs rows and columns. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row. "
            "From a frame, take one row as X.iloc[[i]], and one column as X[[name]]"
        )
    if shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required. "
            "Use DempsterHill for labels alone"
        )


def length(table: Table) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)
