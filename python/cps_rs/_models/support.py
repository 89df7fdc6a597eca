"""Where labels can lie: their common values, their ends and their lattice."""

from typing import NamedTuple

import numpy as np

from .. import _records
from .._types import Floats, Indices
from .labels import coarse

#: A common value has this share of the labels, and at least so many.
_COMMON_SHARE, _COMMON_COUNT = 0.005, 3
#: On a coarse lattice, the central 80% of the labels span at most so many steps.
_COARSE_STEPS = 100
#: Other labels are summarised in about so many cells, of at least so many each.
_CELLS, _CELL_COUNT = 48, 4
#: Rows that come later may lie further out, by up to 2 to this power of the labels' range.
_OUTER_POWER = 8


class Support(NamedTuple):
    """What the tuning labels show. It holds until a later label breaks it."""

    common: Floats
    #: The core's `Lattice`.
    lattice: Floats | None
    #: An extreme that is common, or else 0 if no label lies beyond that.
    ends: tuple[float, float]

    @classmethod
    def of(cls, labels: Floats) -> Support:
        if not len(labels):
            return cls(labels, None, (-np.inf, np.inf))
        lattice = _lattice(labels, *np.unique(labels, return_counts=True))
        labels = _snapped(labels, lattice)
        values, common = np.unique(labels), _common_values(labels)
        floor = values[0] if values[0] in common else 0.0 if values[0] >= 0 else -np.inf
        cap = values[-1] if values[-1] in common else 0.0 if values[-1] <= 0 else np.inf
        return cls(common, lattice, (float(floor), float(cap)))


def _snapped(labels: Floats, lattice: Floats | None) -> Floats:
    """Differences such as 0.3 − 0.2 and 0.2 − 0.1 are one value."""
    if lattice is None:
        return labels
    own = _records.view(lattice, "Lattice")
    steps = np.round((labels - own["origin"]) * own["divisor"] / own["step"])
    return np.asarray(own["origin"] + steps * own["step"] / own["divisor"])


def _common_values(labels: Floats) -> Floats:
    """Those that get a probability of their own."""
    values, counts = np.unique(labels, return_counts=True)
    # Labels that were seen once foretell new ones. Without any, these few are all that there are.
    if counts.min() > 1 and len(values) * _COMMON_SHARE <= 1 and counts.mean() >= 10:
        return values
    return values[counts >= max(_COMMON_COUNT, _COMMON_SHARE * len(labels))]


def _lattice(labels: Floats, values: Floats, counts: Indices) -> Floats | None:
    """That of the least gap between labels, or else the whole numbers."""
    gaps = np.diff(values)
    # A few labels may be evenly spaced by chance.
    if len(labels) >= 20 and len(gaps) and (len(values) > 3 or counts.max() >= _COMMON_COUNT):
        found = _spaced(labels, values, float(gaps[gaps > 1e-9 * gaps.max()].min()))
        if found is not None:
            return found
    return None if np.any(values % 1) else _spaced(labels, values, 1.0)


def _spaced(labels: Floats, values: Floats, step: float) -> Floats | None:
    """The lattice with about this step, if it is coarse and holds every label."""
    size = float(np.abs(values).max())
    slack = 16 * np.finfo(float).eps * size
    body = np.ptp(np.quantile(labels, [0.1, 0.9]))
    if not (size / 2**20 <= step and body / _COARSE_STEPS <= step and step > 1e-305):
        return None
    steps = np.round((values - values[0]) / step)
    step = float(np.ptp(values) / steps[-1]) if steps[-1] else step
    origin = 0.0 if abs(np.round(values[0] / step) * step - values[0]) <= slack else values[0]
    steps = np.round((values - origin) / step)
    # Of the ways to write the step, one may give the very numbers that the user has.
    ways = [(1.0, max(1.0, round(1 / step))), (float(f"{step:.12g}"), 1.0), (step, 1.0)]
    misses = [np.abs(origin + steps * top / bottom - values).max() for top, bottom in ways]
    if min(misses) > slack:
        return None
    step, divisor = ways[int(np.argmin(misses))]
    return _records.stacked(
        "Lattice", origin=origin, step=step, divisor=divisor, slack=slack * bool(min(misses))
    )


def cell_edges(labels: Floats, support: Support) -> Floats:
    """Each cell ends with its edge. A common value has its own, and no other label is an edge."""
    ordered = np.sort(_snapped(labels, support.lattice))
    gaps, count = np.diff(ordered), len(ordered)
    ranks = np.sin(np.arange(1, _CELLS) / _CELLS * np.pi / 2) ** 2 * count / _CELL_COUNT
    cuts = np.unique(
        np.searchsorted(ordered, ordered[np.minimum(ranks.astype(int) * _CELL_COUNT, count - 1)])
    )
    # A cell that is mostly one gap is cut there, so that no mass lies in it.
    for start, end in zip([0, *cuts], [*cuts, count], strict=True):
        own = gaps[start : end - 1]
        if len(own) >= 2 * _CELL_COUNT and own.max() > own.sum() / 2:
            cuts = np.append(cuts, start + 1 + own.argmax())
    cuts = cuts[cuts > 0]
    between = ordered[cuts - 1] / 2 + ordered[cuts] / 2
    is_apart = np.isin(ordered[cuts - 1], support.common) | np.isin(ordered[cuts], support.common)
    span = np.ptp(ordered) or abs(ordered[0]) or 1.0
    beyond = coarse(np.array(span), 4) * 2.0 ** np.arange(-6, _OUTER_POWER + 1)
    edges = [between[~is_apart], ordered[0] - beyond, ordered[-1] + beyond]
    return np.unique(
        np.concatenate([*edges, support.common, np.nextafter(support.common, -np.inf)])
    )


def layout(labels: Floats, gap: float) -> Floats:
    """The core's `Layout`."""
    ordered, reach = np.sort(labels), max(1, len(labels) // 20)
    middle = ordered[max(0, len(labels) // 2 - reach) : len(labels) // 2 + reach]
    centre = middle[0] + np.sum((middle - middle[0]) / len(middle))
    distances = np.abs(labels - centre)
    unit = np.median(distances[distances > 0]) if distances.any() else abs(centre) or 1.0
    unit, reach = coarse(np.array([unit, distances.max()]), 12)
    return _records.stacked("Layout", centre=centre, unit=unit, gap=gap, reach=reach)
