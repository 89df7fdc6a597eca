"""The quantiles of a label, given its mean and its spread: a table learned from left-out rows."""

from typing import NamedTuple

import numpy as np

from ... import _core, _saving
from ..._types import Floats, Indices, Planes
from ..labels import coarse

_SPREAD_KNOTS = 7
#: How far a knot borrows rows, in shares of them, before that shrinks with their number.
_MEAN_WIDTH, _SPREAD_WIDTH = 0.6, 2.5
#: In standard errors of the mean.
_CHANCE = 3.0
#: The errors are pooled in at most this many blocks, of at least two rows, so that none is kept.
_BLOCKS = 192


@_saving.part("shape")
class Shape(NamedTuple):
    #: The knots, and the quantiles at each pair of them.
    means: Floats
    spreads: Floats
    quantiles: Planes
    #: Whether quantiles beyond the outer means are scaled with the mean, and not shifted.
    is_proportional: bool

    def at(self, means: Floats, spreads: Floats) -> Floats:
        return _core.shape_at(self, means, spreads)

    def proportional(self) -> Shape:
        return self._replace(quantiles=self.quantiles.clip(0), is_proportional=True)

    def rising(self) -> Shape:
        """With no quantile that falls as the mean rises."""
        above = np.maximum.accumulate(self.quantiles, axis=1)
        below = np.minimum.accumulate(self.quantiles[:, ::-1], axis=1)[:, ::-1]
        return self._replace(quantiles=np.ascontiguousarray((above + below) / 2))


class Sizes(NamedTuple):
    """The mean absolute error at some means."""

    means: Floats
    sizes: Floats

    def at(self, means: Floats) -> Floats:
        return np.interp(means, self.means, self.sizes)


def _shares(count: int) -> Floats:
    """From 0 to 1, and closer at the ends, where values lie further apart."""
    return np.round(np.sin(np.linspace(0, np.pi / 2, count)) ** 2, 10)


def _knots(values: Floats, count: int) -> Floats:
    knots = np.unique(np.quantile(values, _shares(count)))
    return knots if len(knots) > 1 else np.append(knots, knots[0] + abs(knots[0]) + 1e-9)


def _nearest(knots: Floats, values: Floats) -> Indices:
    return np.searchsorted((knots[1:] + knots[:-1]) / 2, values)


def _narrowing(errors: Floats) -> float:
    """The widths shrink with the number of rows. Where a few errors dominate, only those count."""
    squares = (errors / (np.abs(errors).max() or 1.0)) ** 2
    count = 3 * squares.sum() ** 2 / (np.sum(squares**2) or 1.0)
    return float(np.clip(count, 1, len(errors)) ** -0.3)


def _nearness(knots: Floats, cells: Indices, width: float, errors: Floats) -> Floats:
    """How much each knot's rows count at each other. `width` is in shares of the rows.

    Leaving a high label out lowers its whole fold's predictions. So that the table cannot read
    that, knots are also pooled where they differ by no more than such `errors` move a fold.
    """
    count, counts = len(cells), np.bincount(cells, minlength=len(knots))
    places = np.arcsin(np.sqrt((np.cumsum(counts) - counts / 2) / count)) / (np.pi / 2)
    largest = np.abs(errors).max() or 1.0
    chance = _CHANCE * largest * (np.std(errors / largest) or 1.0) / np.sqrt(count)
    gaps = np.abs(places[:, None] - places) / width
    gaps = np.minimum(gaps, np.abs(knots[:, None] - knots) / chance)
    return coarse(np.exp(-0.5 * gaps**2) + 1e-9)


def fit_sizes(means: Floats, errors: Floats, weights: Floats, is_proportional: bool) -> Sizes:
    knots = _knots(means, int(np.clip(len(means) ** 0.4, 5, 40)))
    cells = _nearest(knots, means)
    # On a log scale, errors grow with the mean about as a Tweedie law's do.
    power = 0.75 * is_proportional
    nearness = _nearness(knots, cells, _MEAN_WIDTH * _narrowing(errors / means**power), errors)
    sizes, expected = (
        (nearness * np.bincount(cells, weights * own, len(knots))).sum(axis=1)
        for own in (np.abs(errors), means**power)
    )
    usual = np.average(np.abs(errors), weights=weights) or 1.0
    return Sizes(knots, np.maximum(knots**power * (sizes / expected), 1e-3 * usual))


def fit_shape(
    means: Floats, spreads: Floats, errors: Floats, weights: Floats, sizes: Sizes, levels: Floats
) -> Shape:
    """Each pair of knots takes the scaled errors of the rows near it."""
    scaled, knots = errors / (sizes.at(means) * spreads), _knots(spreads, _SPREAD_KNOTS)
    order, count = np.argsort(scaled, kind="stable"), len(scaled)
    starts = np.unique((_shares(_BLOCKS)[:-1] * (count // 2)).astype(np.intp)) * 2
    lengths, blocks = np.diff(starts, append=count), np.empty(count, dtype=np.intp)
    blocks[order] = np.repeat(np.arange(len(starts)), lengths)
    values = np.add.reduceat(scaled[order], starts) / lengths
    rows, columns = _nearest(knots, spreads), _nearest(sizes.means, means)
    layout = len(knots), len(sizes.means), len(starts)
    cells = np.ravel_multi_index((rows, columns, blocks), layout)
    masses = np.bincount(cells, weights, np.prod(layout)).reshape(layout)
    narrowing = _narrowing(scaled)
    by_spread = _nearness(knots, rows, _SPREAD_WIDTH * narrowing, np.abs(scaled))
    by_mean = _nearness(sizes.means, columns, _MEAN_WIDTH * narrowing, errors)
    masses = np.einsum("ij,jkb->ikb", by_spread, np.einsum("kl,jlb->jkb", by_mean, masses))
    passed = (np.cumsum(masses, axis=2) - masses / 2) / masses.sum(axis=2, keepdims=True)
    found = [np.interp(levels, own, values) for own in passed.reshape(-1, layout[2])]
    scales = knots[:, None, None] * sizes.sizes[:, None]
    quantiles = sizes.means[:, None] + scales * np.reshape(found, (*layout[:2], -1))
    return Shape(sizes.means, knots, quantiles, False)


def shape_around(means: Floats, labels: Floats, levels: Floats) -> Shape:
    """For another model's left-out means, from a log link, and a spread that is always 1."""
    errors, ones = labels - means, np.ones(len(means))
    sizes = fit_sizes(means, errors, ones, True)
    return fit_shape(means, ones, errors, ones, sizes, levels).proportional()
