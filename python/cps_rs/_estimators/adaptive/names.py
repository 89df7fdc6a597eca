"""The number of each series, in the order of their first rows."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from ..._tables.groups import Groups
from ..._types import Indices


class Names(NamedTuple):
    """It never changes. A new name copies the few recent ones, and seldom the others."""

    settled: dict[Hashable, int]
    recent: dict[Hashable, int]

    @property
    def size(self) -> int:
        return len(self.settled) + len(self.recent)

    def listed(self) -> list[Hashable]:
        return [*self.settled, *self.recent]

    def number(self, name: Hashable) -> int:
        """That of a name which is not known is `size`."""
        return self.settled.get(name, self.recent.get(name, self.size))

    def numbers(self, series: Groups) -> Indices:
        """For each row."""
        return np.array([self.number(name) for name in series.names], np.intp)[series.codes]

    def including(self, names: Iterable[Hashable]) -> Names:
        size = self.size
        if not (new := [name for name in names if self.number(name) == size]):
            return self
        recent = self.recent | {name: size + at for at, name in enumerate(new)}
        if len(recent) ** 2 > len(self.settled):
            return Names(self.settled | recent, {})
        return Names(self.settled, recent)
