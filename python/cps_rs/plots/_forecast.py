"""A series in time, with the fan of its forecasts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._diagnostics import uncertainty
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._estimators.forecaster.paths import PathSource
from .._tables import arrays, frames
from .._types import Axes, Floats, Side
from . import _canvas, _panels
from ._fan import _places, fan


def forecast(
    dist: PredictiveDistribution,
    time: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    series: Any = None,
    history: ArrayLike | None = None,
    history_time: ArrayLike | None = None,
    confidence: ArrayLike = (0.5, 0.8, 0.95),
    side: Side = "both",
    assurance: float | None = None,
    ax: Axes | None = None,
    color: Any = "C0",
) -> Any:
    """Draws a series' past as a line, and the prediction intervals of its next steps as a fan.

    Parameters
    ----------
    dist : PredictiveDistribution
        One row for each step of one series. That of a `Forecaster` brings its own times and
        history, and may have many series: the first nine get a panel each.
    time : array of shape (m,), optional
        A number or a date for each row. By default the index of X if that holds dates, and else
        the steps 1, 2, …, with the history ending at 0.
    y : array of shape (m,), optional
        The labels that came, drawn as dots.
    series : name or list of names, optional
        Of a `Forecaster`'s series, those to draw. A name of several columns is a tuple.
    history : array of shape (n,), optional
        Earlier labels. A missing one leaves a gap.
    history_time : array of shape (n,), optional
        Their times. By default the index of `history` if that holds dates, and else steps as long
        as those of `time`, leading up to it.
    confidence : float or list of float
        The levels of the intervals.
    side, assurance : optional
        As in `PredictiveDistribution.interval`.
    ax : Axes, optional
    color : matplotlib color

    Returns
    -------
    Axes, or an array of them for several series

    Examples
    --------
    >>> from cps_rs import AdaptiveCPS, Precomputed
    >>> past = np.random.default_rng(0).normal(size=200)
    >>> model = AdaptiveCPS(Precomputed(), delay=5).fit(np.zeros(200), past)
    >>> forecast(model.predict_distribution(np.zeros(6)), history=past[-30:]).get_xlabel()
    'steps ahead'
    """
    uncertainty.check_is_distribution(dist)
    promise = Promise.checked(side, assurance)
    if not isinstance(source := dist._source, PathSource):
        if series is not None:
            raise ValueError("series is for the distributions of a Forecaster; draw dist[rows]")
        return _draw(dist, time, y, history, history_time, confidence, promise, ax, color)
    codes = _panels.chosen(source, series)
    if len(codes) > 1 and not (time is None and history is None and ax is None):
        raise ValueError("dist holds more than one series; name one with series=")
    labels = None if y is None else uncertainty.batch_labels(dist, y)
    found = [_canvas.axes(ax)] if len(codes) == 1 else _panels.grid(len(codes))
    for own, code in zip(found, codes, strict=False):
        panel, past = _panels.panel(source, code), (history, history_time)
        if time is None and history is None and len(panel.history):
            past = panel.history, panel.history_time
        came = None if labels is None else labels[panel.rows]
        times = panel.time if time is None else time
        _draw(dist[panel.rows], times, came, *past, confidence, promise, own, color)
        own.set(title=panel.title, xlabel=_canvas.literal(source.paths.layout.time_name))
        if own is not found[0] and (legend := own.get_legend()):
            legend.remove()
    return found[0] if len(codes) == 1 else np.array(found)


def _draw(
    dist: PredictiveDistribution,
    time: Any,
    y: Any,
    history: Any,
    history_time: Any,
    confidence: ArrayLike,
    promise: Promise,
    ax: Axes | None,
    color: Any,
) -> Axes:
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
    drawn = len(ax.collections)
    fan(dist, places, y, confidence=confidence, **promise._asdict(), ax=ax, color=color, pool=False)
    if past is not None:
        first = dist[int(np.argmin(places))]
        _join(ax, past, first, places.min(), confidence, promise, drawn, color)
    ax.set_xlabel(_canvas.name_of(time, "steps ahead" if time is None else "time"))
    ax.set_ylabel(_canvas.label_name(dist, history if y is None else y))
    return ax


def _join(
    ax: Axes,
    past: tuple[NDArray[Any], Floats],
    first: PredictiveDistribution,
    place: Any,
    confidence: ArrayLike,
    promise: Promise,
    drawn: int,
    color: Any,
) -> None:
    """Opens the fan from the last label. Its bands are the collections from `drawn` on."""
    times, values = past
    if not len(known := np.flatnonzero((times < place) & np.isfinite(values))):
        return
    last = known[np.argmax(times[known])]
    ends, start = np.array([times[last], place]), values[last]
    for level, band in zip(np.unique(confidence)[::-1], list(ax.collections[drawn:]), strict=True):
        low, high = np.clip(np.ravel(first.interval(level, **promise._asdict())), *ax.get_ylim())
        shade = band.get_facecolor() if len(band.get_facecolor()) else band.get_edgecolor()
        ax.fill_between(ends, [start, low], [start, high], color=shade, linewidth=0)
    if first.informative[0] and first.monotone[0]:
        ax.plot(ends, [start, first.median()[0]], color=color)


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
