"""The curves of a fan: each row's own, or those of neighbouring rows taken together."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._types import Floats
from . import _canvas

_MOST_POOLS = 16
_FEWEST_POOLED_ROWS = 15
#: Each row adds its quantiles at these levels to its pool.
_LEVELS = (np.arange(200) + 0.5) / 200


class Bands(NamedTuple):
    """Places are sorted. The ends have a column for each level, with the widest first."""

    places: NDArray[Any]
    low: Floats
    high: Floats
    medians: Floats

    @classmethod
    def of_rows(
        cls, dist: PredictiveDistribution, places: NDArray[Any], levels: Floats, promise: Promise
    ) -> Bands:
        medians, is_monotone = np.full(len(dist), np.nan), dist.monotone
        medians[is_monotone] = dist[is_monotone].median()
        ends = dist._interval(levels, None, promise)
        return cls(places, ends[:, 0], ends[:, 1], medians)

    @classmethod
    def pooled(cls, dist: PredictiveDistribution, places: NDArray[Any], levels: Floats) -> Bands:
        """The quantiles of the mixture of each pool's distributions."""
        is_usable = dist.monotone & dist.informative
        if not is_usable.any():
            return cls.of_rows(dist, places, levels, Promise())
        labels, places = dist[is_usable].quantile(_LEVELS), places[is_usable]
        medians, cuts = labels[:, len(_LEVELS) // 2], _cuts(places)
        xs = (places - places[0]).astype(float)
        widest = xs[-1] / _MOST_POOLS
        pools = itertools.pairwise([0, *cuts, len(places)])
        cuts = [cut for start, end in pools for cut in _parted(xs, medians, start, end, widest)][1:]
        asked = np.concatenate([(1 - levels) / 2, (1 + levels) / 2, [0.5]])
        found = [np.quantile(own, asked, method="inverted_cdf") for own in np.split(labels, cuts)]
        centres = [own[len(own) // 2] for own in np.split(places, cuts)]
        # The outermost pools reach to the outermost rows.
        curves = np.array([found[0], *found, found[-1]])
        low, high = np.split(curves[:, :-1], 2, axis=1)
        return cls(np.array([places[0], *centres, places[-1]]), low, high, curves[:, -1])

    def is_jagged(self) -> bool:
        """Whether a curve keeps turning back, by steps large enough to see."""
        curves = [self.medians, self.low[:, 0], self.high[:, 0]]
        bottom, top = _canvas.padded(np.concatenate(curves), 0.0)
        for curve in curves:
            steps = np.diff(curve[np.isfinite(curve)])
            moves = np.sign(steps[steps != 0])
            turns = np.count_nonzero(np.diff(moves))
            if turns > max(3, len(moves) / 3) and np.abs(steps).mean() > 0.015 * (top - bottom):
                return True
        return False


def _cuts(places: NDArray[Any]) -> list[int]:
    """Where sorted rows part into pools of about one size. Rows at one place stay together."""
    size = max(_FEWEST_POOLED_ROWS, len(places) / _MOST_POOLS, np.sqrt(len(places)) * 2)
    changes = (1 + np.flatnonzero(places[1:] != places[:-1])).tolist()
    if len(changes) < _MOST_POOLS:
        return list(changes)
    cuts = [0]
    for change in changes:
        if change - cuts[-1] >= size and len(places) - change >= size / 2:
            cuts.append(change)
    return cuts[1:]


def _parted(
    xs: Floats, medians: Floats, start: int, end: int, widest: float, noise: float | None = None
) -> list[int]:
    """The first rows of a pool's parts. A wide one is halved if its halves differ beyond chance."""
    if xs[end - 1] - xs[start] <= widest:
        return [start]
    with np.errstate(invalid="ignore"):
        if noise is None:
            # Of normal values, the median step is about their standard deviation.
            noise = float(np.median(np.abs(np.diff(medians[start:end]))))
        cut = int(np.searchsorted(xs, xs[start] / 2 + xs[end - 1] / 2, "right"))
        gap = abs(medians[start:cut].mean() - medians[cut:end].mean())
    if not gap > 3 * noise * np.sqrt(1 / (cut - start) + 1 / (end - cut)):
        return [start]
    return [
        *_parted(xs, medians, start, cut, widest, noise),
        *_parted(xs, medians, cut, end, widest, noise),
    ]
