"""The thick distribution function."""

from typing import TYPE_CHECKING, Any

from .._diagnostics import uncertainty
from .._distribution import drawing
from .._distribution.distribution import PredictiveDistribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def distribution(
    dist: PredictiveDistribution,
    *,
    ax: "Axes | None" = None,
    tau: float | None = None,
    label: str | None = None,
    color: Any = None,
    span: tuple[float, float] | None = None,
) -> "Axes":
    """Shades the band between Q(y, 0) and Q(y, 1), for each of up to 10 rows.

    Parameters
    ----------
    tau : float, optional
        Also draws the line Q(·, τ).
    label, color : optional
        For the legend, and to tell apart several calls on the same axes.
    span : pair of float, optional
        The labels to bring into view. By default, all but the outermost 0.1% of the breakpoints.
    """
    uncertainty.check_is_distribution(dist)
    return drawing.draw(dist, ax=ax, tau=tau, label=label, color=color, span=span)
