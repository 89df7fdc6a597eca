"""Where a distribution's answers come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core, _saving
from .._types import Floats, Indices

#: Atoms held at once when every atom of every row is needed.
_ATOMS_PER_BLOCK = 1 << 19
#: Fewer at a time stay in the cache.
_CACHED_ATOMS = 1 << 15
_TWO_PLANES = {"cdf_bounds", "interval_both", "interval_lower", "interval_upper", "atoms"}


class Source(ABC):
    """Immutable rows to ask questions of. Arguments have one row per row, or one for all."""

    @property
    @abstractmethod
    def machine(self) -> _core.FittedSystem: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def ask(
        self,
        question: str,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        """The answers, of shape (rows, planes, values). `width` stands in for missing values."""

    @abstractmethod
    def take(self, rows: slice | Indices) -> "Source": ...

    @abstractmethod
    def clipped(self, limits: Floats) -> "Source": ...

    @abstractmethod
    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """The values and masses of the crisp distributions, for a few rows at a time."""

    def expect(self, f: Callable[[Floats], Floats]) -> Floats:
        """The expectations of a function that maps a matrix of labels, which it may overwrite."""
        result = np.empty(len(self))
        for rows, values, masses in self.atoms():
            result[rows] = np.einsum("ij,ij->i", np.where(masses > 0, f(values), 0.0), masses)
        return result

    @abstractmethod
    def labels(self) -> Floats:
        """The training labels."""

    @abstractmethod
    def state(self) -> dict[str, Any]: ...


class MachineSource(Source):
    def __init__(
        self, machine: _core.FittedSystem, objects: Floats, limits: Floats | None = None
    ) -> None:
        self._machine, self._objects, self._limits = machine, objects, limits

    @property
    def machine(self) -> _core.FittedSystem:
        return self._machine

    def __len__(self) -> int:
        return len(self._objects)

    def ask(
        self,
        question: str,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        planes = 2 if question in _TWO_PLANES else 1
        out = allocate((len(self._objects), planes, width if values is None else values.shape[1]))
        self._machine.answer(question, self._objects, values, taus, self._limits, out)
        return out

    def take(self, rows: slice | Indices) -> Source:
        limits = None if self._limits is None else of(self._limits, rows)
        return MachineSource(self._machine, np.ascontiguousarray(self._objects[rows]), limits)

    def clipped(self, limits: Floats) -> Source:
        limits = limits if self._limits is None else intersect(self._limits, limits)
        return MachineSource(self._machine, self._objects, limits)

    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        counts = self.ask("atom_count")[:, 0, 0]
        step = max(1, _ATOMS_PER_BLOCK // int(counts.max(initial=1)))
        for start in range(0, len(counts), step):
            rows = slice(start, start + step)
            out = self.take(rows).ask("atoms", width=int(counts[rows].max()))
            yield rows, out[:, 0], out[:, 1]

    def expect(self, f: Callable[[Floats], Floats]) -> Floats:
        # Most rows have as many atoms as the first, at equal masses, and need no sorting.
        if not len(self):
            return np.empty(0)
        width, block = self._machine.most_breakpoints, self._machine.block
        if len(self) > block:
            width = int(self.take(slice(1)).ask("atom_count")[0, 0, 0])
        result, is_odd = np.empty(len(self)), np.ones(len(self), dtype=bool)
        step = block * max(1, _CACHED_ATOMS // max(1, width * block))
        for start in range(0, len(self) if width else 0, step):
            rows = slice(start, start + step)
            values = (self.take(rows) if step < len(self) else self).ask("even_atoms", width=width)
            is_odd[rows] = odd = np.isnan(values[:, 0, 0])
            if odd.all():
                break
            plain = values[~odd, 0] if odd.any() else values[:, 0]
            result[rows][~odd] = np.einsum("ij->i", f(plain)) / width
        if is_odd.any():
            result[is_odd] = Source.expect(self.take(np.flatnonzero(is_odd)), f)
        return result

    def labels(self) -> Floats:
        return self._machine.labels()

    def state(self) -> dict[str, Any]:
        limits = {} if self._limits is None else {"limits": self._limits}
        return {
            "machine": _saving.pack_machine(self._machine),
            "rows": _saving.pack("rows", {"objects": self._objects, **limits}),
        }

    @staticmethod
    def restore(state: dict[str, Any]) -> Source:
        _, arrays = _saving.unpack(state["rows"])
        machine = _saving.unpack_machine(state["machine"])
        return MachineSource(machine, arrays["objects"], arrays.get("limits"))


def of(matrix: Floats, rows: slice | Indices) -> Floats:
    """Some rows of a matrix that may have a single row for all."""
    return matrix if len(matrix) == 1 else np.ascontiguousarray(matrix[rows])


def intersect(earlier: Floats, later: Floats) -> Floats:
    """The limits that clipping twice amounts to."""
    return np.clip(earlier, later[:, :1], later[:, 1:])


def allocate(shape: tuple[int, int, int]) -> Floats:
    size = shape[0] * shape[1] * shape[2]
    if size > 100_000:
        _core.require_memory(
            size,
            f"an answer of {shape[0]:,} rows by {shape[1] * shape[2]:,} values",
            "ask for a slice of the rows at a time, or for a few quantiles",
        )
    return np.empty(shape)
