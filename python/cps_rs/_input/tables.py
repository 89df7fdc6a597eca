"""Reads tables that mix numbers, dates, text and missing values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from .. import _core
from .._types import Floats, Indices, Table
from . import arrays
from .columns import column_names
from .values import Column, Kind, plain_numbers, read_column, read_items

#: Up to this many rows, a frame is read faster as a whole than column by column.
_FEW_ROWS = 16
#: Beyond this many rows, polars finds the distinct strings faster than Python can.
_MANY_ROWS = 4096


class Mixed(NamedTuple):
    """The fields of `values.Column`, for each column of a table."""

    values: Floats
    kinds: list[Kind | None]
    words: list[list[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


#: A table of numbers and missing values is just its matrix.
Batch: TypeAlias = Floats | Mixed


def read(X: Table) -> Batch:
    if X is None:
        return arrays.matrix(X)
    table = _as_table(X)
    numbers = _as_numbers(table)
    batch: Batch
    if numbers is not None:
        batch = values = arrays.floats(numbers, "X")
        arrays.check_is_table(values.shape)
    else:
        batch = _read_mixed(table, column_names(X))
        values = batch.values
    if _core.first_outside(values, -arrays.LARGEST, arrays.LARGEST) is not None:
        for row, column in np.argwhere(np.isinf(values))[:1]:
            name = (column_names(X) or range(values.shape[1]))[column]
            raise ValueError(
                f"X has infinity at row {row}, column {name!r}; "
                "replace it with a finite value, or with NaN if it is missing"
            )
    return batch


def as_mixed(batch: Batch) -> Mixed:
    if isinstance(batch, Mixed):
        return batch
    is_missing = np.ravel(np.isnan(batch).all(axis=0))
    kinds: list[Kind | None] = [None if missing else "numbers" for missing in is_missing]
    return Mixed(batch, kinds, [[] for _ in kinds])


def take(batch: Batch, rows: Indices) -> Batch:
    """A copy of some rows, with only the words that they use."""
    if not isinstance(batch, Mixed):
        return batch[rows]
    values, words = batch.values[rows], list(batch.words)
    for at in np.flatnonzero([bool(listed) for listed in words]):
        is_present = ~np.isnan(values[:, at])
        used, values[is_present, at] = np.unique(values[is_present, at], return_inverse=True)
        words[at] = [words[at][int(position)] for position in used]
    return Mixed(values, batch.kinds, words)


def join(batches: Sequence[Batch]) -> Mixed:
    """All the rows in turn. A word may be listed more than once."""
    first, *others = map(as_mixed, batches)
    parts, kinds, words = [first.values], first.kinds, first.words
    for batch in others:
        kinds = common_kinds(kinds, batch.kinds)
        parts.append(batch.values + [len(listed) for listed in words])
        words = [earlier + later for earlier, later in zip(words, batch.words, strict=True)]
    return Mixed(np.concatenate(parts), kinds, words)


def kinds_of(batches: Iterable[Batch], width: int) -> list[Kind | None]:
    """The kinds of batches that are known to agree."""
    kinds: list[Kind | None] = [None] * width
    for batch in batches:
        kinds = common_kinds(kinds, as_mixed(batch).kinds)
        if all(kinds):
            break
    return kinds


def common_kinds(
    fitted: list[Kind | None], given: list[Kind | None], names: Sequence[Any] | None = None
) -> list[Kind | None]:
    for at, (expected, found) in enumerate(zip(fitted, given, strict=True)):
        if expected and found and expected != found:
            raise ValueError(
                f"X has {found} in column {names[at] if names else at!r}, which held {expected} "
                f"in training; convert the column to {expected}"
            )
    return [expected or found for expected, found in zip(fitted, given, strict=True)]


def _as_table(X: Table) -> Table:
    """A frame, a sparse matrix or an array."""
    if hasattr(type(X), "collect"):
        raise ValueError("X is a lazy frame; call its collect method first")
    if hasattr(X, "iloc") and len(X) <= _FEW_ROWS:
        return X.to_numpy(dtype=object)
    if isinstance(X, np.ndarray) or hasattr(X, "columns") or sparse.issparse(X):
        return X
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError("X is ragged; give every row the same length, or pass code=") from error
    # NumPy turns the numbers of a list into text or durations if any item is one.
    is_coerced = array.dtype.kind in "SUm" and isinstance(X, list | tuple)
    return np.asarray(X, dtype=object) if is_coerced else array


def _as_numbers(X: Table) -> Table | None:
    """Something for `arrays.floats` to read, unless a column needs more than that."""
    if hasattr(X, "iloc"):
        return X if all(dtype.kind in "biuf" for dtype in X.dtypes.tolist()) else None
    if hasattr(X, "get_columns"):
        is_numeric = all(dtype.is_float() or dtype.is_integer() for dtype in set(X.dtypes))
        if is_numeric and len(X) <= _FEW_ROWS:
            return X.to_numpy()
        return X if is_numeric else None
    if hasattr(X, "columns"):
        return None
    if type(X) is np.ndarray and X.dtype.kind == "O" and X.ndim and len(X) <= _FEW_ROWS:
        numbers = plain_numbers(X.ravel().tolist())
        return None if numbers is None else numbers.reshape(X.shape)
    return X if X.dtype.kind in "biufc" else None


def _read_mixed(X: Table, names: Sequence[Any] | None) -> Mixed:
    if len(X.shape) == 1:
        # Text cannot be mistaken for one row of numbers, so a vector of it is one column.
        column = _read_mixed(X.reshape(-1, 1), None)
        if column.kinds != ["numbers"]:
            return column
    arrays.check_is_table(X.shape)
    rows, width = X.shape
    _core.require_memory(3.0 * rows * width, "X as float64", "pass fewer rows at a time")
    values, kinds, words = zip(*_columns(X, names or range(width)), strict=True)
    return Mixed(np.ascontiguousarray(np.array(values).T), list(kinds), list(words))


def _columns(X: Table, names: Sequence[Any]) -> Iterator[Column]:
    if isinstance(X, np.ma.MaskedArray):
        return map(read_items, [list(column) for column in X.T], names)
    if isinstance(X, np.ndarray):
        return map(read_column, np.asarray(X).T, names)
    if hasattr(X, "iloc"):
        return map(_read_pandas, (series for _, series in X.items()), names)
    if hasattr(X, "get_columns"):
        return map(_read_polars, X.get_columns(), names)
    if hasattr(X, "num_columns"):
        return map(_read_arrow, X.columns, names)
    raise ValueError(f"X is a {type(X).__name__}; convert it to a pandas or polars frame")


def _read_pandas(series: Any, name: Any) -> Column:
    if series.dtype.name == "category" and len(series.dtype.categories) <= len(series):
        used = series.array.remove_unused_categories()
        return _expand(read_column(used.categories.to_numpy(), name), used.codes)
    if series.dtype.kind in "biuf":
        return read_column(arrays.floats(series, "X"), name)
    if getattr(series.dtype, "tz", None) is not None:
        series = series.dt.tz_convert(None)
    return read_column(series.to_numpy(), name)


def _read_polars(series: Any, name: Any) -> Column:
    if series.dtype.is_nested() or series.dtype.is_decimal():
        return read_items(series.to_list(), name)
    if len(series) > _MANY_ROWS and series.dtype.to_python() is str:
        series = series.cast(str)
        distinct = series.unique().drop_nulls()
        positions = series.replace_strict(distinct, np.arange(len(distinct)), default=-1)
        return _expand(read_items(distinct.to_list(), name), positions.to_numpy())
    return read_column(series.to_numpy(), name)


def _read_arrow(array: Any, name: Any) -> Column:
    if hasattr(array.type, "index_type"):
        array = array.cast(array.type.value_type)
    return read_column(array.to_numpy(zero_copy_only=False), name)


def _expand(distinct: Column, positions: Indices) -> Column:
    """The column that has these of the distinct values, where −1 is a missing one."""
    return distinct._replace(values=np.append(distinct.values, np.nan)[positions])
