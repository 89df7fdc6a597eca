"""A series in time, with the fan of its forecasts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._diagnostics import uncertainty
from .._distribution.distribution import PredictiveDistribution
from .._tables import arrays, frames
from .._types import Axes, Floats
from . import _canvas
from ._fan import _places, fan


def forecast(
    dist: PredictiveDistribution,
    time: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    history: ArrayLike | None = None,
    history_time: ArrayLike | None = None,
    confidence: ArrayLike = (0.5, 0.8, 0.95),
    ax: Axes | None = None,
    color: Any = "C0",
) -> Axes:
    """Draws a series' past as a line, and the prediction intervals of its next steps as a fan.

    Parameters
    ----------
    dist : PredictiveDistribution
        One row for each step of one series.
    time : array of shape (m,), optional
        A number or a date for each row. By default the index of X if that holds dates, and else
        the steps 1, 2, …, with the history ending at 0.
    y : array of shape (m,), optional
        The labels that came, drawn as dots.
    history : array of shape (n,), optional
        Earlier labels. A missing one leaves a gap.
    history_time : array of shape (n,), optional
        Their times. By default the index of `history` if that holds dates, and else steps as long
        as those of `time`, leading up to it.
    confidence : float or list of float
        The levels of the intervals.
    ax : Axes, optional
    color : matplotlib color

    Returns
    -------
    Axes

    Examples
    --------
    >>> from cps_rs import AdaptiveCPS, Precomputed
    >>> past = np.random.default_rng(0).normal(size=200)
    >>> model = AdaptiveCPS(Precomputed(), delay=5).fit(np.zeros(200), past)
    >>> forecast(model.predict_distribution(np.zeros(6)), history=past[-30:]).get_xlabel()
    'steps ahead'
    """
    uncertainty.check_is_distribution(dist)
    time = _dates(dist._index) if time is None else time
    places = np.arange(1.0, len(dist) + 1) if time is None else _places(time, len(dist))
    if len(np.unique(places)) < len(places):
        raise ValueError(
            "time repeats, so dist holds more than one series or horizon; draw one: dist[rows]"
        )
    if history is None and history_time is not None:
        raise ValueError("history_time is given without history; give both")
    past = None if history is None else _past(history, history_time, places, time is not None)

    ax = _canvas.axes(ax)
    if past is not None:
        ax.plot(*past, color="k", linewidth=1, label="history")
    fan(dist, places, y, confidence=confidence, ax=ax, color=color)
    ax.set_xlabel(_canvas.name_of(time, "steps ahead" if time is None else "time"))
    ax.set_ylabel(_canvas.name_of(history if y is None else y, "label y"))
    return ax


def _dates(index: Any) -> Any:
    """A pandas index, if it holds dates or periods."""
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    return index if getattr(getattr(index, "dtype", None), "kind", "") == "M" else None


def _past(
    history: Any, given_time: Any, places: NDArray[Any], has_time: bool
) -> tuple[NDArray[Any], Floats]:
    values = arrays.floats(history, "history")
    if values.shape[1:] not in ((), (1,)) or not values.ndim or not values.size:
        raise ValueError(f"history has shape {values.shape}; give the earlier labels of one series")
    if given_time is None and has_time and places.dtype.kind == "M":
        given_time = _dates(frames.index_of(history))
    if given_time is not None:
        times = _places(given_time, len(values))
        if (times.dtype.kind == "M") != (places.dtype.kind == "M"):
            raise ValueError("of time and history_time, only one holds dates; give both alike")
        return times, values.ravel()
    if has_time and len(places) < 2:
        raise ValueError("one forecast does not show how long a step is; give history_time")
    gaps = np.sort(np.diff(np.sort(places))) if has_time else np.ones(1)
    return places.min() - gaps[len(gaps) // 2] * np.arange(len(values), 0, -1), values.ravel()
