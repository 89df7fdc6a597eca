"""Where a distribution's answers come from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _core, _saving
from ._types import Floats, Indices

#: Atoms held at once when every atom of every row is needed.
_ATOMS_PER_BLOCK = 1 << 19
_TWO_PLANES = {"cdf_bounds", "interval_both", "interval_lower", "interval_upper", "atoms"}


class Source(NamedTuple):
    """A fitted machine, the objects to predict for, and the limits of the labels."""

    machine: _core.Machine
    objects: Floats
    #: A pair for each row, or one pair for all.
    limits: Floats | None = None

    def ask(
        self,
        question: str,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        """The answers, of shape (rows, planes, values). `width` stands in for missing values."""
        planes = 2 if question in _TWO_PLANES else 1
        out = allocate((len(self.objects), planes, width if values is None else values.shape[1]))
        self.machine.answer(question, self.objects, values, taus, self.limits, out)
        return out

    def take(self, rows: slice | Indices) -> "Source":
        return Source(self.machine, np.ascontiguousarray(self.objects[rows]), of(self.limits, rows))

    def clipped(self, limits: Floats) -> "Source":
        if self.limits is not None:
            limits = np.clip(self.limits, limits[:, :1], limits[:, 1:])
        return self._replace(limits=limits)

    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """The values and masses of the crisp distributions, for a few rows at a time."""
        counts = self.ask("atom_count")[:, 0, 0]
        step = max(1, _ATOMS_PER_BLOCK // int(counts.max(initial=1)))
        for start in range(0, len(counts), step):
            rows = slice(start, start + step)
            out = self.take(rows).ask("atoms", width=int(counts[rows].max()))
            yield rows, out[:, 0], out[:, 1]

    def state(self) -> dict[str, Any]:
        limits = {} if self.limits is None else {"limits": self.limits}
        return {
            "machine": _saving.pack_machine(self.machine),
            "rows": _saving.pack("rows", {"objects": self.objects, **limits}),
        }

    @staticmethod
    def restore(state: dict[str, Any]) -> "Source":
        _, arrays = _saving.unpack(state["rows"])
        machine = _saving.unpack_machine(state["machine"])
        return Source(machine, arrays["objects"], arrays.get("limits"))


def of(matrix: Floats | None, rows: slice | Indices) -> Floats | None:
    """Some rows of a matrix that may have a single row for all."""
    return matrix if matrix is None or len(matrix) == 1 else np.ascontiguousarray(matrix[rows])


def allocate(shape: tuple[int, int, int]) -> Floats:
    size = shape[0] * shape[1] * shape[2]
    if size > 100_000:
        _core.require_memory(
            size,
            f"an answer of {shape[0]:,} rows by {shape[1] * shape[2]:,} values",
            "ask for a slice of the rows at a time, or for a few quantiles",
        )
    return np.empty(shape)
