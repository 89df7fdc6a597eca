"""The series of an AdaptiveCPS saved in format 2, which knew them by their names as given."""

from collections.abc import Hashable

from ... import _saving
from ..._estimators.adaptive.names import Names
from ..._tables.keys import key_of


def _listed_series(names: list[Hashable]) -> Names:
    settled: dict[Hashable, tuple[int, Hashable]] = {}
    for at, name in enumerate(names):
        settled[(None, name) if key_of(name) in settled else key_of(name)] = at, name
    return Names(settled, {})


_saving.migration("listed_series", _listed_series)
