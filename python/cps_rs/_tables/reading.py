"""Reads tables that mix numbers, dates, text and missing values."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import _core, _saving
from .._types import Floats, Indices, Table
from . import arrays, frames
from .values import Column, Kind, UnreadableError, read_column, read_items


@_saving.part("mixed")
class Mixed(NamedTuple):
    """The fields of `values.Column`, for each column of a table."""

    values: Floats
    kinds: list[Kind | None]
    words: list[list[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


#: A table of numbers and missing values is just its matrix.
type Batch = Floats | Mixed


def read(X: Table, mixes: bool = False) -> Batch:
    """If `mixes`, a column that holds both text and numbers is read as text."""
    if X is None:
        return arrays.matrix(X)
    batch = _read(X, mixes)
    values = batch.values if isinstance(batch, Mixed) else batch
    if _core.first_outside(values, -arrays.LARGEST, arrays.LARGEST) is not None:
        for row, column in np.argwhere(np.isinf(values))[:1]:
            name = (frames.column_names(X) or range(values.shape[1]))[column]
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


def take(batch: Mixed, rows: Indices) -> Mixed:
    """A copy of some rows, with only the words that they use."""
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


def _read(X: Table, mixes: bool) -> Batch:
    array = X if isinstance(X, np.ndarray) or sparse.issparse(X) else frames.whole(X)
    if array is None and (split := frames.by_column(X)) is not None:
        names = frames.column_names(X) or [0]
        columns = (read_column(*pair, mixes) for pair in zip(split.columns, names, strict=True))
        return _gather(split.shape, columns)
    array = _as_array(X) if array is None else array
    if (
        type(array) is np.ndarray
        and array.dtype == object
        and array.ndim
        and len(array) <= frames.FEW_ROWS
    ):
        numbers = arrays.plain_numbers(array.ravel().tolist())
        array = array if numbers is None else numbers.reshape(array.shape)
    if array.dtype.kind in "biufc":
        values = arrays.floats(array, "X")
        arrays.check_is_table(values.shape)
        return values
    if array.ndim != 1:
        arrays.check_is_table(array.shape)
    matrix = array.reshape(-1, 1) if array.ndim == 1 else array
    pairs = zip(matrix.T, frames.column_names(X) or range(matrix.shape[1]), strict=True)
    if isinstance(matrix, np.ma.MaskedArray):
        return _gather(array.shape, (read_items(list(own), name, mixes) for own, name in pairs))
    return _gather(array.shape, (read_column(np.ravel(own), name, mixes) for own, name in pairs))


def _as_array(X: Table) -> Any:
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise UnreadableError("X is ragged; give every row the same length") from error
    # NumPy turns the numbers of a list into text or durations if any item is one.
    is_coerced = array.dtype.kind in "SUm" and isinstance(X, list | tuple)
    return np.asarray(X, dtype=object) if is_coerced else array


def _gather(shape: tuple[int, ...], columns: Iterable[Column]) -> Mixed:
    if len(shape) > 1:
        arrays.check_is_table(shape)
        _core.require_memory(3.0 * shape[0] * shape[1], "X as float64", "pass fewer rows at a time")
    values, kinds, words = zip(*columns, strict=True)
    # Text cannot be mistaken for one row of numbers, so a vector of it is one column.
    if kinds == ("numbers",):
        arrays.check_is_table(shape)
    return Mixed(np.ascontiguousarray(np.array(values).T), list(kinds), list(words))


def look_up(positions: Floats, entries: Any) -> Any:
    """The entry of each position in a column's words. That of a missing value is the last."""
    return entries[np.fmin(positions, len(entries) - 1).astype(np.intp)]
