"""The distribution function of the ``pit`` values, against the uniform one."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._diagnostics import scores, uncertainty
from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import OnlineResult
from .._types import Axes, Seed
from . import _canvas


def calibration(
    dist: PredictiveDistribution | OnlineResult,
    y: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    difference: bool = False,
    label: str | None = None,
    rng: Seed = 0,
) -> Axes:
    """For each probability, how often the label was at or below the quantile of that level.

    A valid model's whole curve stays inside the band 95% of the time. For a batch, the band allows
    for the rows sharing their training set, so it does not shrink to nothing as the batch grows.
    A model whose guarantee is "long-run" has no band.

    Parameters
    ----------
    dist : PredictiveDistribution or OnlineResult
        The predictions for a batch, or the result of ``predict_online``.
    y : array of shape (m,)
        The true labels of a batch.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    difference : bool
        Subtracts the diagonal, which shows a narrow band better.
    label : str, optional
        The curve's name in the legend.
    rng : int or Generator
        Breaks the ties of a batch, as in ``evaluate``.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
    >>> calibration(dist[[0, 0, 0]], [3, 8, 15]).get_xlabel()
    'predicted probability'
    """
    if isinstance(dist, OnlineResult) and y is not None:
        raise ValueError("y is given, but a stream's result has its pit values; leave y out")
    found = uncertainty.Calibration.of(dist, scores.labels_of(dist, y), rng)
    pit = found.pit
    # Both corners of each step, from (0, 0) to (1, 1).
    levels = np.concatenate([[0.0], np.repeat(np.sort(pit), 2), [1.0]])
    shares = np.repeat(np.arange(len(pit) + 1) / len(pit), 2)
    kept = _canvas.outline(shares - levels)
    slope = float(_checks.flag(difference, "difference"))

    ax = _canvas.axes(ax)
    name = "observed" if label is None else _canvas.literal(label)
    (curve,) = ax.plot(levels[kept], (shares - slope * levels)[kept], zorder=3, label=name)
    if found.guarantee == "exact":
        reach = uncertainty.band_half_width(found.effective_rows())
        grid = np.unique(np.clip([0, reach, 1 - reach, 1], 0, 1))
        band = np.clip([grid - reach, grid + reach], 0, 1) - slope * grid
        band_name = "95% band" if label is None else f"95% band, {name}"
        style = {**_canvas.EXPECTED, "color": curve.get_color(), "alpha": 0.18}
        ax.fill_between(grid, band[0], band[1], label=band_name, **style)
    ax.plot([0, 1], [0, 1 - slope], **_canvas.REFERENCE)
    ax.margins(y=0.3 if difference else 0.02)
    ax.set(xlabel="predicted probability", xlim=(0, 1))
    ax.set_ylabel("observed frequency" + " minus probability" * difference)
    ax.legend(loc="upper left", fontsize="small")
    return ax
