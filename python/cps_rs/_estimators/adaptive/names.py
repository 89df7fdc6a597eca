"""The number of each series, in the order of their first rows. A name is known by its value."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from ... import _saving
from ..._tables.groups import Groups
from ..._tables.keys import key_of
from ..._types import Indices


@_saving.part("series_names")
class Names(NamedTuple):
    """It never changes. A new name copies the few recent ones, and seldom the others."""

    #: By their keys: the number, and the name as it was first given. An earlier release may have
    #: told 1 from "1", and then the later one's key is (None, name).
    settled: dict[Hashable, tuple[int, Hashable]]
    recent: dict[Hashable, tuple[int, Hashable]]

    @property
    def size(self) -> int:
        return len(self.settled) + len(self.recent)

    def listed(self) -> list[Hashable]:
        return [name for _, name in (*self.settled.values(), *self.recent.values())]

    def number(self, name: Hashable) -> int:
        """That of a name which is not known is `size`."""
        key = key_of(name)
        found = self.settled.get((None, name)) or self.settled.get(key) or self.recent.get(key)
        return found[0] if found else self.size

    def numbers(self, series: Groups) -> Indices:
        """For each row."""
        return np.array([self.number(name) for name in series.names], np.intp)[series.codes]

    def including(self, names: Iterable[Hashable]) -> Names:
        size = self.size
        if not (new := [name for name in names if self.number(name) == size]):
            return self
        recent = self.recent | {key_of(name): (size + at, name) for at, name in enumerate(new)}
        if len(recent) ** 2 > len(self.settled):
            return Names(self.settled | recent, {})
        return Names(self.settled, recent)
