"""Where a distribution's answers come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core, _saving, _seeds
from .._core import Question
from .._types import Floats, Guarantee, Indices, Matrix, Seed

#: Atoms held at once when every atom of every row is needed.
_ATOMS_PER_BLOCK = 1 << 19
#: Fewer at a time stay in the cache.
_CACHED_ATOMS = 1 << 15

#: The questions that the crisp distribution answers in any case.
_ESTIMATES = {
    *(Question.MEAN, Question.STD, Question.CRPS, Question.LOWER_MEAN, Question.UPPER_MEAN),
    *(Question.SAMPLE, Question.ATOMS, Question.EVEN_ATOMS, Question.ATOM_COUNT),
}

#: Maps a matrix of labels, which it may overwrite, given the positions of its rows.
type Integrand = Callable[[Floats, Indices], Floats]


class Source(ABC):
    """Immutable rows to ask questions of. Arguments have one row per row, or one for all."""

    @property
    @abstractmethod
    def origin(self) -> SystemSource:
        """The rows before any map of the label."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def ask(
        self,
        question: Question,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        """The answers, of shape (rows, planes, values). `width` stands in for missing values."""

    @abstractmethod
    def take(self, rows: slice | Indices) -> Source: ...

    @abstractmethod
    def clipped(self, limits: Floats) -> Source: ...

    @abstractmethod
    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """The values and masses of the crisp distributions, for a few rows at a time."""

    @abstractmethod
    def label_range(self) -> Floats:
        """Sorted values that show where the training labels lie."""

    @abstractmethod
    def crisp(self) -> Source:
        """The same rows, with the crisp distribution in the place of Q."""

    def uniforms(self, size: int, rng: Seed) -> Floats:
        """So many numbers for each row, which `Question.SAMPLE` turns into draws."""
        return self.origin.drawn(size, rng, _seeds.Purpose.SAMPLE)

    def total(self, by: Any, drawn: Source) -> tuple[Source, Any] | None:
        """The rows' totals and their index, if this source knows how its rows move together.

        `drawn` is this source, or a map of it, whose labels are to be added up.
        """
        return None

    def expect(self, f: Integrand) -> Floats:
        result, positions = np.empty(len(self)), np.arange(len(self))
        for rows, values, masses in self.atoms():
            terms = np.where(masses > 0, f(values, positions[rows]), 0.0)
            result[rows] = np.einsum("ij,ij->i", terms, masses)
        return result


@_saving.part("membership")
class Membership(NamedTuple):
    """The rows' groups in one column of `within`, and the system that ranks within those."""

    system: _core.FittedSystem
    bins: Floats
    names: dict[str, float]


@_saving.part("system_source")
@dataclass(eq=False, slots=True)
class SystemSource(Source):
    system: _core.FittedSystem
    objects: Matrix
    limits: Matrix | None = None
    guarantee: Guarantee | None = "exact"
    #: Whether the crisp distribution takes the place of Q.
    is_crisp: bool = field(default=False, kw_only=True)
    #: Why the rows are not independent, if the guarantee does not tell.
    dependence: Literal["groups", "series"] | None = field(default=None, kw_only=True)
    #: The bin that each title stands for, if columns name the bins.
    names: dict[str, float] = field(default_factory=dict, kw_only=True)
    within: tuple[Membership, ...] = field(default=(), kw_only=True)
    #: Whether the labels alone give the intervals that have an assurance.
    assures_by_labels: bool = field(default=False, kw_only=True)

    def is_sound(self) -> bool:
        count, width = self.objects.shape
        return (
            width == self.system.width
            and _saving.are_limits(self.limits, count)
            and all(len(own.bins) == count for own in self.within)
        )

    @property
    def origin(self) -> SystemSource:
        return self

    def __len__(self) -> int:
        return len(self.objects)

    def ask(
        self,
        question: Question,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        width = width if values is None else values.shape[1]
        out = allocate((len(self.objects), question.planes, width))
        self.system.answer(
            question,
            self.objects,
            values=values,
            taus=taus,
            limits=self.limits,
            out=out,
            crisp=self.is_crisp and question not in _ESTIMATES,
        )
        return out

    def take(self, rows: slice | Indices) -> Source:
        limits = None if self.limits is None else of(self.limits, rows)
        objects = np.ascontiguousarray(self.objects[rows])
        within = tuple(own._replace(bins=own.bins[rows]) for own in self.within)
        return replace(self, objects=objects, limits=limits, within=within)

    def clipped(self, limits: Floats) -> Source:
        return replace(
            self, limits=limits if self.limits is None else intersect(self.limits, limits)
        )

    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        counts = self.ask(Question.ATOM_COUNT)[:, 0, 0]
        step = max(1, _ATOMS_PER_BLOCK // int(counts.max(initial=1)))
        for start in range(0, len(counts), step):
            rows = slice(start, start + step)
            out = self.take(rows).ask(Question.ATOMS, width=int(counts[rows].max()))
            yield rows, out[:, 0], out[:, 1]

    def drawn(self, size: int, rng: Seed, purpose: _seeds.Purpose) -> Floats:
        """So many independent uniform numbers for each row."""
        out = allocate((len(self), 1, size))[:, 0]
        return _seeds.fill_uniform(out, rng, purpose, self.system.seen, out.size)

    def crisp(self) -> Source:
        dependence = "series" if self.guarantee == "long-run" else self.dependence
        return replace(self, is_crisp=True, guarantee=None, dependence=dependence, within=())

    def label_range(self) -> Floats:
        return self.system.label_range()

    def expect(self, f: Integrand) -> Floats:
        # Most rows have as many atoms as the first, at equal masses, and need no sorting.
        if not len(self):
            return np.empty(0)
        width, block = self.system.most_breakpoints, self.system.block
        if len(self) > block:
            width = int(self.take(slice(1)).ask(Question.ATOM_COUNT)[0, 0, 0])
        result, is_odd = np.empty(len(self)), np.ones(len(self), dtype=bool)
        step = block * max(1, _CACHED_ATOMS // max(1, width * block))
        for start in range(0, len(self) if width else 0, step):
            rows = slice(start, start + step)
            own = self.take(rows) if step < len(self) else self
            values = own.ask(Question.EVEN_ATOMS, width=width)
            is_odd[rows] = odd = np.isnan(values[:, 0, 0])
            if odd.all():
                break
            plain, even = (
                values[~odd, 0] if odd.any() else values[:, 0],
                np.flatnonzero(~odd) + start,
            )
            result[even] = np.einsum("ij->i", f(plain, even)) / width
        if len(others := np.flatnonzero(is_odd)):
            result[others] = Source.expect(self.take(others), lambda y, rows: f(y, others[rows]))
        return result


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
