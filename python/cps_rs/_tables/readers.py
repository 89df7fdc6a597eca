"""The ways in which estimators read X, and cut and join its rows."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from .. import _core, _saving
from .._types import Indices, Table
from . import arrays, frames
from .columns import Columns

#: Keywords about validation rows or about columns, which match the rows in number only by chance.
_NEVER_PER_ROW = re.compile(r"(^|_)(val|validation|eval|features?|callbacks)(_|$)")


class Reader:
    """Turns X into a *batch*. This one takes finite numbers, and its batch is their matrix."""

    def prepare(self, X: Table, names: list[Any] | None) -> Table:
        return frames.from_records(X, names)

    def read(self, X: Table) -> Table:
        """The batch may share memory with X."""
        return arrays.matrix(X)

    def columns(self, X: Table, batch: Table) -> Columns:
        return Columns.of(X, batch)

    def read_first(self, X: Table) -> tuple[Table, Columns]:
        X = self.prepare(X, None)
        batch = self.read(X)
        return batch, self.columns(X, batch)

    def read_like(self, X: Table, columns: Columns, owner: str) -> Table:
        X = self.prepare(X, columns.names)
        columns.check_names(X, owner)
        batch = self.read(X)
        columns.check_width(batch, owner)
        return batch

    def take(self, batch: Table, rows: Indices) -> Table:
        """Works in pieces, so that Ctrl-C need not wait."""
        shape = len(rows), *batch.shape[1:]
        _core.require_memory(math.prod(shape), "setting tuning rows aside", "use fewer rows")
        out, step = np.empty(shape, batch.dtype), 1 + 10**6 // max(1, batch[:1].size)
        for start in range(0, len(rows), step):
            batch.take(rows[start : start + step], 0, out[start : start + step], "clip")
        return out

    def join(self, batches: Sequence[Table]) -> Table:
        return np.concatenate(batches)


@_saving.part("untouched_reader")
@dataclass(frozen=True)
class UntouchedReader(Reader):
    """The batch is X itself, for other people's models and functions."""

    #: Whether a dict or a list of dicts stands for a table.
    reads_records: bool = False
    #: Whether later tables must have the same columns.
    has_fixed_columns: bool = True

    def prepare(self, X: Table, names: list[Any] | None) -> Table:
        if self.reads_records:
            return frames.from_records(X, names)
        if isinstance(X, dict) and not sparse.issparse(X):
            raise ValueError("X is a dict, and your model gets X as it is; make a frame of it")
        return X

    def read(self, X: Table) -> Table:
        frames.refuse_lazy(X)
        if not (hasattr(X, "shape") or hasattr(X, "__len__")):
            X = np.asarray(X)
        if getattr(X, "shape", None) == () or isinstance(X, str | bytes):
            raise ValueError(f"X is {X!s:.60}; pass a table with one row per object")
        return X

    def columns(self, X: Table, batch: Table) -> Columns:
        return Columns.of(X, batch) if self.has_fixed_columns else Columns(None, None)

    def read_like(self, X: Table, columns: Columns, owner: str) -> Table:
        if self.has_fixed_columns:
            return super().read_like(X, columns, owner)
        return self.read(self.prepare(X, None))

    def take(self, batch: Table, rows: Indices) -> Table:
        return take(batch, rows)

    def join(self, batches: Sequence[Table]) -> Table:
        try:
            return batches[0] if len(batches) == 1 else _join(batches)
        except Exception as error:  # Each kind of table has exceptions of its own.
            raise ValueError(
                f"X cannot be joined to the earlier rows of the warm-up ({error}); pass the same "
                "kind of table, with the same columns"
            ) from error


def take(X: Table, rows: Indices) -> Table:
    """Some rows of anything that has rows, as the same kind of object."""
    if not len(rows):
        return []
    taken = frames.take(X, rows)
    return _safe_indexing(indexable(X)[0], rows) if taken is None else taken


def cut(keywords: Mapping[str, Any], rows: Indices, count: int) -> dict[str, Any]:
    """The keywords of a fit, with those that have one value per row cut to some of the rows."""
    return {
        name: take(value, rows) if _has_rows(name, value, count) else value
        for name, value in keywords.items()
    }


def _has_rows(name: str, value: Any, count: int) -> bool:
    if _NEVER_PER_ROW.search(name.rpartition("__")[2]):
        return False
    is_listed = isinstance(value, list) and not any(isinstance(item, tuple) for item in value)
    return (is_listed or bool(getattr(value, "shape", ()))) and arrays.length(value) == count


def _join(batches: Sequence[Table]) -> Table:
    if (joined := frames.join(batches)) is not None:
        return joined
    if sparse.issparse(batches[0]):
        return sparse.vstack(batches, format="csr")
    if any(isinstance(batch, np.ma.MaskedArray) for batch in batches):
        return np.ma.concatenate(batches)
    is_array = hasattr(batches[0], "shape")
    return np.concatenate(batches) if is_array else list(itertools.chain(*batches))
