"""The thick distribution function."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._distribution import printing
from .._tables import arrays
from .._types import Axes, Floats
from . import _canvas

if TYPE_CHECKING:
    from .._distribution.distribution import PredictiveDistribution

#: As many as matplotlib has colours.
_MOST_ROWS = 10
#: The share of the breakpoints at each end that may lie outside the picture.
_TAIL = 0.001
#: The band goes on for this many widths of the view, which a later plot or the user may widen.
_BEYOND = 1000


def draw(
    dist: PredictiveDistribution,
    *,
    ax: Axes | None = None,
    tau: float | None = None,
    label: str | None = None,
    color: Any = None,
    span: tuple[float, float] | None = None,
) -> Axes:
    check_few_rows(dist)
    if tau is not None and arrays.probabilities(tau, "tau").ndim:
        raise ValueError("tau has several values; give one number")
    steps = [_Steps(row) for row in dist]
    low, high = _common_span(steps) if span is None else checked_span(span)
    ax = _canvas.axes(ax)
    earlier_data = ax.dataLim.frozen()
    for at, (row, row_steps) in enumerate(zip(dist, steps, strict=True)):
        names = row_names(dist, at, label)
        names += ["not monotone"] * (not row.monotone[0])
        names += [] if tau is None else [f"line at τ = {float(tau):g}"]
        _draw(ax, row, row_steps.edges(low, high), tau, ", ".join(names), color)
    ax.dataLim.set(earlier_data)
    ax.update_datalim([(low, 0), (high, 1)])
    ax.set(xlabel=_canvas.label_name(dist), ylabel="cumulative probability", ylim=(-0.02, 1.02))
    _canvas.plain_ticks(ax.xaxis)
    ax.margins(x=0)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="upper left", fontsize="small")
    return ax


def check_few_rows(dist: PredictiveDistribution) -> None:
    if not len(dist):
        raise ValueError("dist has no rows; predict for at least one")
    if len(dist) > _MOST_ROWS:
        raise ValueError(
            f"dist has {len(dist):,} rows, and at most {_MOST_ROWS} can be told apart; "
            "plot dist[0] or dist[:3], or use cps_rs.plots.fan"
        )


def row_names(dist: PredictiveDistribution, at: int, label: str | None) -> list[str]:
    """The parts of a row's entry in the legend."""
    key = at if dist._index is None else dist._index[at]
    names = [_canvas.literal(label)] if label is not None else []
    names += [_canvas.literal(f"row {printing.name(key)}")] * (len(dist) > 1)
    return names + ["uninformative"] * (not dist[at].informative[0])


class _Steps:
    """The labels at which one row's Q may change."""

    def __init__(self, row: PredictiveDistribution) -> None:
        # The interval that is certain to hold the label ends at the limits set by `clip`.
        self.limits = np.concatenate(row.interval(1.0))
        points = row.breakpoints()[0]
        self.points = np.clip(points[np.isfinite(points)], *self.limits)
        self.row = row

    def landmarks(self) -> Floats:
        """Labels that the picture must hold."""
        if len(self.points):
            outer = int(_TAIL * len(self.points))
            ends = self.points[[outer, -1 - outer]]
            if self.row.monotone[0]:
                # Where steps are unequal, the outermost breakpoints may carry real mass.
                ends = np.append(ends, self.row.quantile([2 * _TAIL, 1 - 2 * _TAIL]))
        else:
            ends = self.row.mean() + self.row.std() * np.array([-2.0, 2.0])
        ends = ends[np.isfinite(ends)]
        is_near = np.abs(self.limits - ends.mean()) <= (1.5 * np.ptp(ends) or np.inf)
        return np.append(ends, self.limits[is_near])

    def edges(self, low: float, high: float) -> Floats:
        """Labels between which Q is constant, or changes too little and too briefly to see."""
        parts = [self.points[_canvas.evenly(len(self.points))], self.limits]
        if len(self.points) > _canvas.RESOLUTION:
            inside = self.points[(low < self.points) & (self.points < high)]
            grid = np.linspace(low, high, _canvas.RESOLUTION)
            parts += [inside[_canvas.evenly(len(inside))], grid]
        beyond = min(_BEYOND * (high - low), arrays.LARGEST_LABEL)
        ends = low - beyond, high + beyond
        return np.unique(np.clip(np.concatenate([*parts, ends]), *ends))


def _common_span(steps: list[_Steps]) -> tuple[float, float]:
    return _canvas.padded(np.concatenate([row.landmarks() for row in steps]), 0.1)


def checked_span(span: tuple[float, float]) -> tuple[float, float]:
    ends = arrays.observed(span, "span")
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise ValueError(f"span is {span!r}; give a lower and a higher label")
    return float(ends[0]), float(ends[1])


def _draw(
    ax: Axes,
    row: PredictiveDistribution,
    edges: Floats,
    tau: float | None,
    name: str,
    color: Any,
) -> None:
    middles = (edges[:-1] / 2 + edges[1:] / 2)[None]
    corners = np.repeat(edges, 2)[1:-1]
    lower, upper = (np.repeat(bound[0], 2) for bound in row.cdf_bounds(middles))
    # The outline shows the jumps at ties, and a band that is thinner than a pixel.
    (outline,) = ax.plot(corners, lower, color=color, linewidth=0.8)
    color = outline.get_color()
    ax.plot(corners, upper, color=color, linewidth=0.8)
    ax.fill_between(corners, lower, upper, color=color, alpha=0.3, linewidth=0, label=name or None)
    if tau is not None:
        heights = np.repeat(row.cdf(middles, tau)[0], 2)
        ax.plot(corners, heights, color=color, linewidth=2)
