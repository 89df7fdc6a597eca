"""Named groups of rows: ranking within those that overlap, and ranking enough rows of each."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _saving
from .._distribution.intervals import rebinned
from .._distribution.online import Recorder
from .._distribution.source import Membership
from .._tables import arrays
from .._tables.groups import Groups
from .._types import Floats, Indices, Table
from .._warnings import warn

#: So many ranked rows give a finite 90% interval.
_ENOUGH = 19
#: A group that expects so many hardly ever has too few.
_AMPLE = 32
_MOST_NAMED = 5


class Partition(NamedTuple):
    """The rows of a batch, parted by the values of a column or of several."""

    column: Any
    groups: Groups

    @classmethod
    def of(cls, batch: Table, column: Any, setting: str) -> Partition:
        groups = Groups.of_columns(batch, column, arrays.length(batch), setting)
        return cls(column, groups.merged())

    def title(self, code: int) -> str:
        name = self.groups.names[code]
        return f"{self.column}={name.item() if isinstance(name, np.generic) else name!r}"

    def numbers(self) -> tuple[Floats, dict[str, float]]:
        """Each row's bin in a calibrator, and the bin that each title stands for."""
        codes, names = self.groups
        numbers = Groups(np.arange(len(names)), names).by_value().numbers()
        return numbers[codes], {self.title(at): own for at, own in enumerate(numbers.tolist())}

    def counts(self, rows: Indices) -> Indices:
        return np.bincount(self.groups.codes[rows], minlength=len(self.groups.names))


@_saving.part("grouping")
class Grouping(NamedTuple):
    """A column of `within`, and a calibrator that ranks the same scores within its groups."""

    column: Any
    system: _core.FittedSystem

    def membership(self, batch: Table) -> Membership:
        return Membership(self.system, *Partition.of(batch, self.column, "within").numbers())

    def learned(
        self,
        bins: Floats,
        objects: Floats,
        labels: Floats,
        recorder: Recorder | None = None,
        limits: Floats | None = None,
    ) -> Grouping:
        """After these rows. They are the recorder's last steps, whose intervals they widen."""
        objects = rebinned(objects, bins)
        if recorder is None:
            return self._replace(system=self.system.learned(objects, labels))
        return self._replace(system=recorder.widen(self.system, objects, labels, limits))


def checked(within: Any) -> list[Any]:
    """The columns that the setting names."""
    columns = list(within) if isinstance(within, list | tuple) else [within] * (within is not None)
    if not all(isinstance(column, str | Integral) for column in columns):
        raise ValueError(f"within is {within!r:.60}; use a column's name, or a list of them")
    return list(dict.fromkeys(columns))


def groupings(columns: Sequence[Any], tuned: _core.FittedSystem) -> tuple[Grouping, ...]:
    return tuple(Grouping(column, _core.ranks_only(tuned)) for column in columns)


def ranked_size(partitions: Sequence[Partition], pilot: Indices) -> int:
    """Enough for each group, judged by rows that always tune, and at most as many as those."""
    counts = np.concatenate([partition.counts(pilot) for partition in partitions])
    # A group that is too rare even then is not worth the model's rows.
    rarest = int(counts[counts > _ENOUGH / 2].min(initial=len(pilot)))
    return min(math.ceil(_AMPLE * len(pilot) / max(1, rarest)), len(pilot))


def warn_of_short_groups(partitions: Sequence[Partition], ranked: Indices) -> None:
    short = sorted(
        (count, place, code)
        for place, partition in enumerate(partitions)
        for code, count in enumerate(partition.counts(ranked).tolist())
        if count < _ENOUGH
    )
    if short:
        named = [f"{partitions[at].title(code)} has {n}" for n, at, code in short[:_MOST_NAMED]]
        named += [f"{len(short) - _MOST_NAMED:,} more have too few"] * (len(short) > _MOST_NAMED)
        warn(
            f"a finite 90% interval needs {_ENOUGH} ranked rows in its group, but "
            f"{', '.join(named)}. Merge rare groups, add rows, or raise calibration_size"
        )
