"""A Forecaster's distribution, cut into its series, each with its times and its history."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._estimators.forecaster.paths import PathSource
from .._tables.keys import key_of
from .._types import Axes, Floats, Indices
from . import _canvas

#: Of more series, only the first are drawn.
_MOST = 9


class Panel(NamedTuple):
    title: str
    rows: Indices
    time: Any
    history: Floats
    history_time: Any


def chosen(source: PathSource, wanted: Any) -> list[int]:
    """The numbers of the series that `wanted` names, or else of all."""
    names, codes = source.paths.names, np.unique(source.paths.series[source.owners]).tolist()
    if wanted is not None:
        known = {key_of(names[code]): code for code in codes}
        listed = wanted if isinstance(wanted, list) else [wanted]
        for name in (name for name in listed if key_of(name) not in known):
            raise ValueError(f"dist has no series {name!r}; name one such as {names[0]!r}")
        codes = [known[key_of(name)] for name in listed]
    if not codes:
        raise ValueError("there is no series to draw; give at least one row")
    return list(codes)


def panel(source: PathSource, code: int) -> Panel:
    name, clock = source.paths.names[code], source.paths.layout.clock
    rows = np.flatnonzero(source.paths.series[source.owners] == code)
    ticks, labels = source.past(int(rows[np.argmin(source.ticks[rows])]))
    times = clock.pandas_times if clock.zone else clock.times
    title = _canvas.literal(", ".join(map(str, name if isinstance(name, tuple) else [name])))
    return Panel(title, rows, times(source.ticks[rows]), labels, times(ticks))


def grid(count: int) -> list[Axes]:
    """A new figure, with axes for as many of the series as it shows."""
    first, shown = _canvas.axes(None), min(count, _MOST)
    figure: Any = first.figure
    first.remove()
    columns = math.ceil(math.sqrt(shown))
    rows = math.ceil(shown / columns)
    figure.set_size_inches(4.4 * columns, 2.9 * rows)
    if shown < count:
        figure.suptitle(f"{shown} of {count:,} series")
    return [figure.add_subplot(rows, columns, 1 + at) for at in range(shown)]
