"""What all plots share. matplotlib is imported only when something is drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._distribution import printing
from .._distribution.printing import percent as percent
from .._tables import frames
from .._types import Axes, Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axis import Axis

    from .._distribution.distribution import PredictiveDistribution

#: More columns than a figure has pixels, so that thinning a curve to this many does not show.
RESOLUTION = 2000
#: The style of the region in which a valid model's curve is expected.
EXPECTED: dict[str, Any] = {"color": "0.5", "alpha": 0.25, "linewidth": 0}
#: The style of the line that a curve is held against.
REFERENCE: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 1}


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib; run pip install matplotlib") from error
    return pyplot.subplots(layout="constrained")[1]


def literal(text: object) -> str:
    """Text that matplotlib neither reads as mathematics nor hides from a legend."""
    from matplotlib import rcParams

    shown = str(text).replace("$", r"\$") if rcParams["text.parse_math"] else str(text)
    return f" {shown}" if shown.startswith("_") else shown


def name_of(column: object, default: str) -> str:
    """The name of a pandas or polars column."""
    name = frames.name_of(column)
    return default if name is None else literal(name)


def label_name(dist: PredictiveDistribution, y: object = None) -> str:
    """The name of the true labels' column, or else that of the training labels'."""
    return name_of(y, "label" if dist._label_name is None else literal(dist._label_name))


def plain_ticks(axis: Axis) -> None:
    """60,000 rather than 6 beside 1e4, and no offset."""
    from matplotlib.ticker import ScalarFormatter

    class Plain(ScalarFormatter):
        def format_ticks(self, values: Any) -> list[str]:
            ticks = np.asarray(values, float)
            if len(ticks) < 2 or not 1e4 < np.abs(ticks).max() < 1e12 or np.any(ticks % 1):
                return super().format_ticks(values)
            self.set_locs([])
            return [printing.fixed(tick, 0).replace("-", "−") for tick in ticks]

    if type(axis.get_major_formatter()) is ScalarFormatter:
        axis.set_major_formatter(Plain(useOffset=False))
        if axis is axis.axes.xaxis and np.abs(axis.get_view_interval()).max() > 1e4:
            # Long numbers need more room side by side than matplotlib leaves them.
            axis.axes.locator_params(axis="x", nbins=4)


def evenly(count: int) -> Indices:
    """At most `RESOLUTION` of that many positions, the first and last among them."""
    return np.linspace(0, count - 1, min(count, RESOLUTION)).round().astype(np.intp)


def outline(curve: Floats) -> Indices:
    """Few enough positions to draw quickly, which keep the curve's ends and every peak and dip."""
    size = -(-len(curve) // RESOLUTION)
    blocks = np.pad(curve, (0, -len(curve) % size), mode="edge").reshape(-1, size)
    starts = size * np.arange(len(blocks))
    extremes = [starts + blocks.argmin(axis=1), starts + blocks.argmax(axis=1)]
    return np.unique(np.concatenate([*extremes, [0, len(curve) - 1]]))


def padded(values: Floats, margin: float) -> tuple[float, float]:
    """A range of positive length around the finite values."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    # Ends that differ only by a tolerance for ties are one label.
    is_point = high - low <= 1e-12 * abs(high)
    room = (0.1 * abs(high) or 1.0) if is_point else margin * (high - low)
    return low - room, high + room
