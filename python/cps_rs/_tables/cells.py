"""Any table as its columns, and any column in one of three plain forms."""

import datetime
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow
from numpy.typing import NDArray
from scipy import sparse

from .._types import Floats, Table
from . import arrays, frames, items, times
from .frames import (
    is_pandas_dataframe,
    is_pandas_series,
    is_polars_dataframe,
    is_polars_series,
    is_pyarrow_chunked_array,
    is_pyarrow_table,
)

#: pandas hands over a column in the time of this many cells, and a whole row in that of about 40.
_CELLS_PER_COLUMN, _CELLS_PER_ROW = 6, 40
_POLARS_ARRAYS = {"Float64", "Float32", "Int64", "Int32", "Int16", "Int8", "Date", "Datetime"}


class UnreadableError(arrays.NotANumberError):
    """X holds objects that no table does."""


class Zoned(NamedTuple):
    """A column of times with one zone."""

    instants: Floats
    zone: datetime.tzinfo


#: An array holds numbers, or times or durations with no zone. A list holds anything.
type Column = NDArray[Any] | Zoned | list[Any]


def split(X: Table) -> Floats | list[Any]:
    """A matrix of numbers as float64, or else each column as it is held."""
    if isinstance(X, frames.Records):
        arrays.check_is_table(X.shape)
        return X.columns
    if X is None:
        return arrays.matrix(X)
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return _split_array(X)
    if is_pandas_dataframe(X):
        arrays.check_is_table(X.shape)
        if all(isinstance(own, np.dtype) and own.kind in "biuf" for own in X.dtypes.tolist()):
            return arrays.floats(X.to_numpy(dtype=float), "X")
        return [column for _, column in X.items()]
    if is_polars_dataframe(X):
        arrays.check_is_table(X.shape)
        return list(X.get_columns())
    if (wrapped := frames.wrap(X)) is None:
        return _split_array(_as_array(X))
    if isinstance(wrapped, nw.Series):
        return _as_one_column(wrapped.to_native())
    arrays.check_is_table(wrapped.shape)
    native = wrapped.to_native()
    if is_pyarrow_table(native):
        return list(native.columns)
    return [column.to_native() for column in wrapped.iter_columns()]


def split_quickly(X: Table, is_numeric: bool) -> Floats | list[Any]:
    """As `split`, but a few rows may lose their dtypes. `is_numeric` says what to expect."""
    if isinstance(X, frames.Records) and X.columns:
        return X.columns
    if is_pandas_dataframe(X):
        count, width = X.shape
        if count <= frames.FEW_ROWS and (is_numeric or width > _CELLS_PER_ROW):
            return _split_array(X.to_numpy())
        if count <= _CELLS_PER_COLUMN:
            cell, rows = X.iat, range(count)
            return [[cell[row, at] for row in rows] for at in range(width)]
        return split(X) if is_numeric else [column for _, column in X.items()]
    if is_polars_dataframe(X) and 0 < len(X) <= frames.FEW_ROWS:
        return list(map(list, zip(*X.rows(), strict=True)))
    if is_pyarrow_table(X) and len(X) <= frames.FEW_ROWS:
        return [column.to_pylist() for column in X.columns]
    return split(X)


def columns_of(X: Table) -> list[Any]:
    found = split(X)
    return found if isinstance(found, list) else list(found.T)


def _as_array(X: Table) -> Any:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise UnreadableError("X is ragged; give every row the same length") from error
    # NumPy turns the numbers of a list into text or durations if any item is one.
    is_coerced = array.dtype.kind in "SUm" and isinstance(X, list | tuple)
    return np.asarray(X, dtype=object) if is_coerced else array


def _split_array(array: Any) -> Floats | list[Any]:
    if array.dtype.kind in "biufc":
        arrays.check_is_table(array.shape)
        return arrays.floats(array, "X")
    if array.ndim == 1:
        return _as_one_column(array)
    arrays.check_is_table(array.shape)
    if type(array) is np.ndarray and array.dtype == object:
        return list(array.T.tolist())
    return [np.ravel(column) for column in array.T]


def _as_one_column(vector: Any) -> list[Any]:
    """Text cannot be mistaken for one row of numbers, so a vector of it is one column."""
    kinds = map(items.kind_of, frames.items(vector))
    if set(kinds) - {"missing"} == {"number"}:
        arrays.check_is_table((len(vector),))
    return [vector]


def plain(column: Any) -> Column:
    """The commonest dtypes are asked of their own library, which is many times quicker."""
    if isinstance(column, list | Zoned):
        return column
    if type(column) is np.ndarray and column.dtype.kind in "biufMm":
        return column
    if is_pandas_series(column):
        if isinstance(column.dtype, np.dtype):
            return plain(np.asarray(column.values))
        if hasattr(column.dtype, "pyarrow_dtype"):
            return plain(column.array.__arrow_array__())
        if column.dtype.kind == "O":
            return cast(list[Any], column.tolist())
    elif is_polars_series(column):
        dtype = column.dtype
        if dtype.to_python() is str:
            return cast(list[Any], column.to_list())
        if type(dtype).__name__ in _POLARS_ARRAYS and not getattr(dtype, "time_zone", None):
            return np.asarray(column.to_numpy())
    elif is_pyarrow_chunked_array(column):
        types, dtype = get_pyarrow().types, column.type
        if types.is_floating(dtype) or types.is_integer(dtype):
            return np.asarray(column.to_numpy())
        if types.is_dictionary(dtype) and column.num_chunks == 1:
            levels, codes = column.chunk(0).dictionary.to_pylist(), column.chunk(0).indices
            table = np.fromiter([*levels, None], object, len(levels) + 1)
            return list(table[codes.cast("int64").fill_null(-1).to_numpy()].tolist())
        if types.is_string(dtype) or types.is_large_string(dtype):
            return list(column.to_numpy().tolist())
    series = frames.wrap(column)
    if series is None:
        return frames.items(column)
    if series.dtype == nw.Datetime and series.dtype.time_zone and len(some := series.drop_nulls()):
        instants = times.seconds_of_array(frames.values_of(series))
        return Zoned(instants, some.head(1).to_list()[0].tzinfo)
    if series.dtype.is_numeric() or series.dtype.is_temporal() or series.dtype == nw.Boolean:
        return plain(frames.values_of(series))
    return list(column.to_pylist() if is_pyarrow_chunked_array(column) else series.to_list())


def length(column: Any) -> int:
    return len(column.instants if isinstance(column, Zoned) else column)


def listed(column: Column) -> list[Any]:
    if not isinstance(column, Zoned):
        return frames.items(column)
    return [
        None if np.isnan(instant) else datetime.datetime.fromtimestamp(instant, column.zone)
        for instant in column.instants.tolist()
    ]
