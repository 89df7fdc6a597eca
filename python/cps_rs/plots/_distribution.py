"""The thick distribution function."""

from typing import Any

from .._diagnostics import uncertainty
from .._distribution.distribution import PredictiveDistribution
from .._types import Axes
from . import _staircase


def distribution(
    dist: PredictiveDistribution,
    *,
    ax: Axes | None = None,
    tau: float | None = None,
    label: str | None = None,
    color: Any = None,
    span: tuple[float, float] | None = None,
) -> Axes:
    """Draws the probability of at most each label, as a band between the two ``cdf_bounds``.

    Parameters
    ----------
    dist : PredictiveDistribution
        Up to 10 rows.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    tau : float, optional
        Also draws the line of ``cdf`` with ties broken so.
    label, color : optional
        For the legend, and to tell apart several calls on the same axes.
    span : pair of float, optional
        The labels to bring into view. By default, all but the outermost 0.1% of the breakpoints.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
    >>> distribution(dist).get_ylabel()
    'cumulative probability'
    """
    uncertainty.check_is_distribution(dist)
    return _staircase.draw(dist, ax=ax, tau=tau, label=label, color=color, span=span)
