"""Every series on its own even steps, from its first label to its last."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ... import _saving
from ..._tables.keys import key_of
from ..._types import Floats, Indices, Mask, Matrix
from .clock import Ticks
from .rows import Layout, Rows, rank_of

#: There may be this many steps for each label, and this many besides.
_STEPS_PER_LABEL, _SPARE_STEPS = 50, 10_000


@_saving.part("history")
class History(NamedTuple):
    """The series lie one after another. A gap is NaN."""

    names: list[Hashable]
    first_ticks: Ticks
    #: Where each series starts, and where the last ends.
    starts: Indices
    labels: Floats
    #: The columns known in advance, as numbers.
    known: Matrix

    def is_sound(self) -> bool:
        is_whole = self.starts[0] == 0 and self.starts[-1] == len(self.labels) == len(self.known)
        return bool(is_whole and self.lengths.min() > 0) and _saving.are_alike(
            self.names, self.first_ticks, self.lengths
        )

    @classmethod
    def empty(cls, width: int) -> History:
        ticks = np.empty(0, np.int64)
        return cls([], ticks, np.zeros(1, np.intp), np.empty(0), np.empty((0, width)))

    @property
    def lengths(self) -> Indices:
        return np.diff(self.starts)

    @property
    def series(self) -> Indices:
        """Of each step."""
        return np.repeat(np.arange(len(self.names)), self.lengths)

    def totals(self, values: Floats | Mask) -> Floats:
        """For each series, the sum of a value of its steps. NaN counts as 0."""
        return np.add.reduceat(np.nan_to_num(values).astype(float), self.starts[:-1])

    def numbers(self, names: list[Hashable]) -> Indices:
        """Of these series, or −1 for one that is new."""
        known = {key_of(name): at for at, name in enumerate(self.names)}
        return np.array([known.get(key_of(name), -1) for name in names], np.intp)

    def extended(self, layout: Layout, rows: Rows, labels: Floats, known: Floats) -> History:
        """With these later rows. New series go last, sorted."""
        stride, has_label = layout.clock.stride, ~np.isnan(labels)
        codes, numbers = rows.series.codes, self.numbers(rows.series.names)
        new = np.unique(codes[has_label & (numbers[codes] < 0)]).tolist()
        new.sort(key=lambda code: rank_of(rows.series.names[code]))
        numbers[new] = len(self.names) + np.arange(len(new))
        names = [*self.names, *(rows.series.names[code] for code in new)]
        kept = np.flatnonzero(has_label)
        series, ticks = numbers[codes[kept]], rows.ticks[kept]

        firsts = np.append(self.first_ticks, np.full(len(new), np.iinfo(np.int64).max))
        is_new = series >= len(self.names)
        np.minimum.at(firsts, series[is_new], ticks[is_new])
        places, rests = np.divmod(ticks - firsts[series], stride)
        layout.refuse_irregular(rows, np.bincount(kept, rests, len(labels)) > 0)
        lengths = np.append(self.lengths, np.zeros(len(new), np.intp))
        for row in kept[places < lengths[series]][:1]:
            raise ValueError(
                f"row {row} is not later than the last label of {rows.name(row)}; give partial_fit "
                "only newer rows, or call fit with them all"
            )
        np.maximum.at(lengths, series, places + 1)
        if (
            lengths.sum(dtype=float)
            > _STEPS_PER_LABEL * (len(kept) + len(self.labels)) + _SPARE_STEPS
        ):
            row = kept[np.argmax(places)]
            raise ValueError(
                f"{rows.name(row)} has irregular times: row {row} is {places.max():,} steps after "
                f"its first, with few rows between; round column {layout.time_name!r} to even "
                "steps, and give a step with nothing to count the label 0"
            )

        starts = np.append(0, np.cumsum(lengths))
        at = starts[series] + places
        for row in kept[np.bincount(at)[at] > 1][-1:]:
            raise ValueError(
                f"{rows.name(row)} repeats the time of row {row}; name every column that tells "
                "series apart in series, or add up the rows that share a time"
            )
        moved = (
            np.arange(len(self.labels)) + (starts[: len(self.starts)] - self.starts)[self.series]
        )
        all_labels, all_known = (
            np.full(starts[-1], np.nan),
            np.full((starts[-1], known.shape[1]), np.nan),
        )
        all_labels[moved], all_labels[at] = self.labels, labels[kept]
        all_known[moved], all_known[at] = self.known, known[kept]
        return History(names, firsts, starts, all_labels, all_known)
