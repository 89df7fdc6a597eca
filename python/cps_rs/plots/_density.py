"""Where a row's probability lies: a smooth density, the masses of repeated labels, or both."""

from typing import Any

import numpy as np
from scipy import ndimage

from .._diagnostics import uncertainty
from .._distribution.distribution import PredictiveDistribution
from .._types import Axes, Floats
from . import _canvas, _staircase

#: More labels on a lattice than this are easier to read as a curve.
_MOST_STEMS = 40
#: The least mass that is drawn apart from a curve.
_LEAST_SPIKE = 0.05
#: Where more than so many are about as large, they are part of the curve.
_MOST_SPIKES = 3
#: The share of the probability at each end that may lie outside the picture.
_TAIL = 0.005
#: Nor does the picture go more than this many interquartile ranges past the quartiles.
_FENCE = 5
_CELLS = 512
_MOST_DETAIL = 30


def density(
    dist: PredictiveDistribution,
    *,
    ax: Axes | None = None,
    label: str | None = None,
    color: Any = None,
    span: tuple[float, float] | None = None,
) -> Axes:
    """Draws the crisp distribution: how likely each label is, for each of up to 10 rows.

    Counts and other labels with few values get a stem each, as high as its probability. Others get
    a smoothed density, which is for the eye and has no guarantee. Beside a density, a single label
    with much probability, such as zero rainfall, is a dotted line that states it.

    Parameters
    ----------
    dist : PredictiveDistribution
        Up to 10 rows.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    label, color : optional
        For the legend, and to tell apart several calls on the same axes.
    span : pair of float, optional
        The labels to bring into view. By default, all but the far tails.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> counts = DempsterHill().fit(None, [0, 0, 1, 1, 1, 3]).predict_distribution(None)
    >>> density(counts).get_ylabel()
    'probability'
    """
    uncertainty.check_is_distribution(dist)
    _staircase.check_few_rows(dist)
    shapes = [_Shape(row) for row in dist]
    has_stems = all(shape.is_discrete for shape in shapes)
    ends = np.concatenate([shape.landmarks() for shape in shapes])
    low, high = _canvas.padded(ends, 0.06) if span is None else _staircase.checked_span(span)

    ax = _canvas.axes(ax)
    if ax.has_data() and span is None:
        low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
    gap = np.diff(np.unique(np.concatenate([shape.values for shape in shapes]))).min(initial=np.inf)
    for at, shape in enumerate(shapes):
        style = {"color": color, "label": ", ".join(_staircase.row_names(dist, at, label)) or None}
        if has_stems:
            # Several rows' stems stand side by side.
            nudge = (at - (len(shapes) - 1) / 2) * min(
                0.012 * (high - low), 0.6 * gap / len(shapes)
            )
            (heads,) = ax.plot(shape.values + nudge, shape.masses, "o", markersize=4, **style)
            ax.vlines(shape.values + nudge, 0, shape.masses, color=heads.get_color())
        else:
            _draw_curve(ax, shape, style)
    ax.set(xlabel=_canvas.label_name(dist), xlim=(low, high))
    ax.set_ylabel("probability" if has_stems else "probability density")
    ax.set_ylim(0, 1.08 * ax.dataLim.y1 or 1.0)
    _canvas.plain_ticks(ax.xaxis)
    if not has_stems:
        # A density's height depends on the label's units, and only its shape is read.
        ax.set_yticks([])
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="best", fontsize="small")
    return ax


class _Shape:
    """One row's crisp distribution, with equal labels merged."""

    def __init__(self, row: PredictiveDistribution) -> None:
        _, values, masses = next(row._source.atoms())
        is_held = masses > 0
        self.values, places = np.unique(values[is_held], return_inverse=True)
        self.masses: Floats = np.bincount(places, masses[is_held]).astype(float)
        # An estimate ends where labels do, and Q's steps only where the training rows happen to.
        self.is_estimated = row._source.origin.system.is_estimating
        self.limits = np.concatenate((row.crisp if self.is_estimated else row).interval(1.0))
        if self.values[0] >= 0:
            self.limits[0] = max(self.limits[0], 0.0)
        first, last = _quantiles(self.values, self.masses, [_TAIL, 1 - _TAIL])
        central = self.values[(first <= self.values) & (self.values <= last)]
        # The spacing of a lattice, such as whole minutes, or else 0.
        gap = np.diff(central).min(initial=np.inf) if len(central) > 1 else 1.0
        steps = (central - first) / gap
        self.spacing = (
            gap if steps[-1] < 1e4 and np.allclose(steps, steps.round(), 0, 1e-6) else 0.0
        )
        is_count = self.spacing and steps[-1] <= _MOST_STEMS and (len(central) > 3 or gap % 1 == 0)
        neighbours = ndimage.median_filter(self.masses, 9, mode="mirror")
        is_lump = (
            self.masses > 3 * neighbours
            if self.spacing
            else (np.bincount(places) > 3) | (self.masses > 10 * np.median(self.masses))
        )
        self.is_spike = is_lump & (self.masses >= _LEAST_SPIKE) | (len(self.values) == 1)
        self.is_discrete = bool(
            is_count
            or (self.masses[self.masses >= _LEAST_SPIKE].sum() > 0.8 and self.is_estimated)
            or self.masses[self.is_spike].sum() > 0.8
        )
        if not self.is_discrete and len(self.masses) > _MOST_SPIKES:
            self.is_spike &= self.masses > 2 * np.sort(self.masses)[-_MOST_SPIKES - 1]

    def landmarks(self) -> Floats:
        ends = _quantiles(self.values, self.masses, [_TAIL, 1 - _TAIL])
        quartiles = self._quartiles()
        if spread := np.ptp(quartiles):
            ends = np.clip(ends, *(quartiles + _FENCE * spread * np.array([-1, 1])))
        reach = 0.0 if self.is_discrete else self._bandwidth()
        ends = np.clip(ends + reach * np.array([-2, 2]), *self.limits)
        return np.append(ends, self.values[self.is_spike])

    def curve(self) -> tuple[Floats, Floats]:
        """A normal kernel's estimate, whose area is the probability outside the spikes."""
        values, masses = self.values[~self.is_spike], self.masses[~self.is_spike]
        if not (bandwidth := self._bandwidth()):
            return np.empty(0), np.empty(0)
        ends = _quantiles(values, masses, [_TAIL / 5, 1 - _TAIL / 5])
        low, high = np.clip(ends + bandwidth * np.array([-4, 4]), *self.limits)
        cells = int(np.clip(4 * (high - low) / bandwidth, _CELLS, 20 * _CELLS))
        shares = np.histogram((values - low) / (high - low), cells, (0, 1), weights=masses)[0]
        step = (high - low) / cells
        # Reflection keeps the probability inside a bound.
        heights = ndimage.gaussian_filter1d(shares / step, bandwidth / step, mode="reflect")
        return low + step * (np.arange(cells) + 0.5), heights

    def _quartiles(self) -> Floats:
        """Of what lies outside the spikes, if anything does."""
        kept = ~self.is_spike | self.is_spike.all()
        return _quantiles(self.values[kept], self.masses[kept], [0.25, 0.75])

    def _bandwidth(self) -> float:
        """Silverman's rule, on the quartiles, which a long tail does not move."""
        values, masses = self.values[~self.is_spike], self.masses[~self.is_spike]
        if len(values) < 2:
            return 0.0
        spread = np.ptp(self._quartiles()) or np.ptp(values)
        # An estimate has many atoms, but no more detail than its quantiles have.
        atoms = min(
            masses.sum() ** 2 / (masses @ masses), _MOST_DETAIL if self.is_estimated else np.inf
        )
        return float(max(1.06 * spread / 1.34 * atoms**-0.2, self.spacing))


def _quantiles(values: Floats, masses: Floats, levels: list[float]) -> Floats:
    totals = np.cumsum(masses)
    return np.asarray(values[np.searchsorted(totals, np.multiply(levels, totals[-1]))])


def _draw_curve(ax: Axes, shape: _Shape, style: dict[str, Any]) -> None:
    labels, heights = shape.curve()
    (line,) = ax.plot(labels, heights, **style)
    color = line.get_color()
    ax.fill_between(labels, heights, color=color, alpha=0.2, linewidth=0)
    is_apart = shape.is_spike | (not len(labels))
    for value, mass in zip(shape.values[is_apart], shape.masses[is_apart], strict=True):
        ax.axvline(value, color=color, linestyle=":")
        ax.annotate(
            f"{mass:.0%} at {value:,.6g}",
            (value, 0.96 - 0.06 * (len(ax.texts) % 12)),
            xycoords=("data", "axes fraction"),
            xytext=(4, 0),
            textcoords="offset points",
            color=color,
            fontsize="small",
            verticalalignment="top",
        )
