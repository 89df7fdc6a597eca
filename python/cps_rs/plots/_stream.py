"""A stream's coverage and its test martingale."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .. import _checks
from .._diagnostics.drift import DriftMonitor
from .._diagnostics.scores import is_inside, stream_pit
from .._diagnostics.uncertainty import MISS
from .._distribution.intervals import Promise
from .._distribution.online import OnlineResult
from .._types import Axes, Side
from . import _canvas


def coverage(
    stream: OnlineResult | ArrayLike,
    *,
    confidence: float = 0.9,
    side: Side = "both",
    window: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of steps so far whose label was in the central prediction set.

    That set uses the step's τ, so for IID rows the count is exactly binomial, and at any one step
    the curve is inside the band at least 95% of the time. The default intervals cover no less.
    A result whose guarantee is "long-run" has no band.

    Parameters
    ----------
    stream : OnlineResult or array
        The result of ``predict_online``, or its ``pit`` values.
    confidence : float
        The level of the prediction sets.
    side : "both", "lower" or "upper"
        For one bound in place of the central set.
    window : int, optional
        Counts only this many latest steps, which shows a change sooner.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> stream = DempsterHill().predict_online(None, np.random.default_rng(0).normal(size=300))
    >>> coverage(stream, window=100).get_ylabel()
    'coverage of the last 100 steps'
    """
    pit = stream_pit(stream)
    level = _checks.open_probability(confidence, "confidence")
    steps = np.arange(len(pit))
    longest = len(pit) if window is None else _checks.count(window, "window", least=1)
    counted = np.minimum(steps + 1, longest)
    hits = np.concatenate([[0], np.cumsum(is_inside(pit, level, Promise.checked(side, None).side))])
    shares = (hits[1:] - hits[steps + 1 - counted]) / counted
    kept = _canvas.outline(shares)
    grid = _canvas.evenly(len(pit))
    band = np.empty((0, len(grid)))

    ax = _canvas.axes(ax)
    ax.plot(kept, shares[kept], linewidth=1.2, zorder=3, label="observed")
    if not isinstance(stream, OnlineResult) or stream.guarantee == "exact":
        band = np.array(stats.binom.interval(1 - MISS, counted[grid], level)) / counted[grid]
        ax.fill_between(grid, band[0], band[1], label="95% band at each step", **_canvas.EXPECTED)
    ax.axhline(level, label=f"nominal {_canvas.percent(level)}", **_canvas.REFERENCE)
    # The first few shares swing between 0 and 1, and would flatten all the rest.
    settled = min(len(pit) // 50, longest)
    in_view = np.concatenate([shares[settled:], band[:, grid >= settled].ravel(), [level]])
    ax.set(xlabel="step", ylim=_canvas.padded(in_view, 0.1))
    ax.set_ylabel("coverage so far" if window is None else f"coverage of the last {window:,} steps")
    _canvas.plain_ticks(ax.xaxis)
    ax.legend(loc="best", fontsize="small")
    return ax


def martingale(monitor: DriftMonitor | OnlineResult | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The test martingale on a logarithmic scale, with its threshold and its alarm.

    Parameters
    ----------
    monitor : DriftMonitor, OnlineResult or array
        A monitor that has seen a stream, or the stream's ``pit`` values, for a default monitor.
        A result whose guarantee is "long-run" is refused, as by `DriftMonitor`.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> stream = DempsterHill().predict_online(None, np.random.default_rng(0).normal(size=300))
    >>> martingale(stream).get_xlabel()
    'step'
    """
    if not isinstance(monitor, DriftMonitor):
        stream = monitor if isinstance(monitor, OnlineResult) else stream_pit(monitor)
        monitor = DriftMonitor()
        monitor.update(stream)
    if not monitor.n_steps:
        raise ValueError("the monitor has seen no steps; call its update method first")
    path = monitor.history / np.log(10)
    kept = _canvas.outline(path)

    ax = _canvas.axes(ax)
    ax.plot(kept, path[kept], linewidth=1.2, label="martingale")
    name = f"threshold ({_canvas.percent(monitor.false_alarm)})"
    ax.axhline(monitor.log_threshold / np.log(10), label=name, **_canvas.REFERENCE)
    if monitor.alarm_step is not None:
        name = f"alarm at step {monitor.alarm_step:,}"
        ax.axvline(monitor.alarm_step, color="C3", linewidth=1, label=name)
    if path.max() > 100:
        # On a linear axis the threshold and the quiet stretch would merge into one line.
        ax.set_yscale("symlog", linthresh=10)
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.set_ylim(bottom=min(path.min(), 0.0) - 1)
    ax.set(xlabel="step", ylabel="evidence of drift (log10)")
    _canvas.plain_ticks(ax.xaxis)
    ax.legend(loc="best", fontsize="small")
    return ax
