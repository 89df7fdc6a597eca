"""Nested prediction intervals along one feature, or along time."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._diagnostics import uncertainty
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._tables import arrays, frames
from .._types import Axes, Floats, Indices, Side
from . import _canvas
from ._bands import Bands

#: Up to this many rows can each have a bar of their own.
_MOST_BARS = 60


def fan(
    dist: PredictiveDistribution,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    confidence: ArrayLike = (0.5, 0.8, 0.95),
    side: Side = "both",
    assurance: float | None = None,
    ax: Axes | None = None,
    color: Any = "C0",
    max_rows: int = 2000,
    pool: bool | None = None,
) -> Axes:
    """Shades the rows' prediction intervals along `x`, around their medians.

    Where other columns move the predictions too, the rows' own intervals would zigzag. Rows that
    are neighbours along `x` are then pooled: a band holds its share of their predicted labels taken
    together, so it is wider than one row's interval. Up to 60 rows get a bar each instead.

    An infinite end runs to the edge of the axes, where a triangle marks it. A row that is not
    monotone has the hull of its prediction set, and no median.

    Parameters
    ----------
    dist : PredictiveDistribution
        The predictions for m rows.
    x : array of shape (m,), optional
        A number or a date for each row, in any order. By default, the rows' positions.
    y : array of shape (m,), optional
        The true labels, drawn as dots.
    confidence : float or list of float
        The levels of the intervals.
    side, assurance : optional
        As in ``interval``. With either, each row has its own intervals, and none are pooled.
    ax : matplotlib Axes, optional
        By default, those of a new figure.
    color : matplotlib colour
        The colour of the median, of which the bands are tints.
    max_rows : int
        Of a longer batch, only a fixed random sample of this size is drawn, and the legend says so.
    pool : bool, optional
        True always pools neighbouring rows, and False never. By default they are pooled if they
        would zigzag, unless `x` is None or holds distinct dates.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import LSPM
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> dist = LSPM().fit(X[:200, :2], X[:200].sum(axis=1)).predict_distribution(X[200:, :2])
    >>> fan(dist, X[200:, 0]).get_legend().get_title().get_text()
    'neighbouring rows pooled'
    """
    uncertainty.check_is_distribution(dist)
    places = np.arange(len(dist)) if x is None else _places(x, len(dist))
    labels = None if y is None else uncertainty.batch_labels(dist, y)
    levels = np.unique(arrays.probabilities(confidence, "confidence"))[::-1]
    if not len(levels):
        raise ValueError("confidence is empty; give at least one level")
    rows = _sample_in_order(places, _checks.count(max_rows, "max_rows", least=2))
    shown, places = dist[rows], places[rows]
    promise = Promise.checked(side, assurance)
    if pool and promise != Promise():
        raise ValueError("pooled bands have no side or assurance; leave pool out")
    bands = Bands.of_rows(shown, places, levels, promise)
    is_jagged = bands.is_jagged()
    if pool is None:
        # Dates and positions are a series, whose every turn means something.
        is_series = x is None or (places.dtype.kind == "M" and len(np.unique(places)) == len(rows))
        is_pooled = is_jagged and not is_series and len(rows) > _MOST_BARS and promise == Promise()
        has_bars = is_jagged and not is_series and not is_pooled
    else:
        is_pooled, has_bars = _checks.flag(pool, "pool"), False
    if is_pooled:
        bands = Bands.pooled(shown, places, levels)
    has_bars = has_bars or places[0] == places[-1]
    low, high, medians = bands.low, bands.high, bands.medians
    dots = np.empty(0) if labels is None else labels[rows]
    bottom, top = _canvas.padded(np.concatenate([low.ravel(), high.ravel(), medians, dots]), 0.08)

    ax = _canvas.axes(ax)
    if ax.has_data():
        bottom, top = min(bottom, ax.get_ylim()[0]), max(top, ax.get_ylim()[1])
    for at, level in enumerate(levels):
        ends = np.where(low[:, at] <= high[:, at], [low[:, at], high[:, at]], np.nan)
        lows, highs = np.clip(ends, bottom, top)
        shade = _tint(color, 0.2 + 0.45 * at / max(1, len(levels) - 1))
        name = f"{_canvas.percent(level)} {promise.title()}"
        if has_bars:
            thickness = min(12, 200 / len(np.unique(places)))
            ax.vlines(bands.places, lows, highs, color=shade, linewidth=thickness, label=name)
        else:
            ax.fill_between(bands.places, lows, highs, color=shade, linewidth=0, label=name)
    medians = np.where(np.isinf(medians), np.nan, medians)
    ax.plot(bands.places, medians, "_" if has_bars else "-", color=color, label="median")
    if labels is not None:
        size = float(np.clip(90 / np.sqrt(len(rows)), 3, 6))
        ax.plot(places, dots, ".", color="k", markersize=size, markeredgewidth=0, label="label")
    asked = np.where([[side != "upper"], [side != "lower"]], [low[:, 0], high[:, 0]], 0.0)
    _mark_infinite_ends(ax, bands.places, asked[0], asked[1], (bottom, top))
    ax.set(xlabel=_canvas.name_of(x, "row" if x is None else "x"), ylim=(bottom, top))
    ax.set_ylabel(_canvas.label_name(dist, y))
    _canvas.plain_ticks(ax.yaxis)
    if places.dtype.kind == "M":
        _shorten_dates(ax)
    else:
        _canvas.plain_ticks(ax.xaxis)
    titles = [f"{len(rows):,} of {len(dist):,} rows"] * (len(rows) < len(dist))
    title = "\n".join(titles + ["neighbouring rows pooled"] * is_pooled) or None
    ax.legend(loc="best", title=title, fontsize="small", title_fontsize="small")
    return ax


def _places(x: Any, count: int) -> NDArray[Any]:
    is_index = hasattr(x, "tz_localize") and not hasattr(x, "index")
    split = frames.by_column(x.to_series() if is_index else x, in_utc=False)
    places = np.asarray(x) if split is None else np.array(list(split.columns)).T
    if places.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"x has shape {places.shape}; give one column, with a value for each of {count} rows"
        )
    if places.dtype.kind == "O" and isinstance(places.flat[0], datetime.date):
        places = np.array([_as_its_clock_shows(time) for time in places.flat], "datetime64[us]")
    if places.dtype.kind != "M":
        hint = "drop that row, or fill in a finite value"
        return arrays.within(places, "x", -arrays.LARGEST, arrays.LARGEST, hint).reshape(-1)
    if np.isnat(places).any():
        raise ValueError(f"x has no date at row {np.argmax(np.isnat(places))}; drop that row")
    return places.reshape(-1)


def _as_its_clock_shows(time: Any) -> Any:
    if frames.is_missing(time):
        return None
    return time.replace(tzinfo=None) if isinstance(time, datetime.datetime) else time


def _sample_in_order(places: NDArray[Any], size: int) -> Indices:
    """Random, because every kth row could fall in step with a cycle. Both extremes are kept."""
    order = np.argsort(places, kind="stable")
    if len(order) <= size:
        return order
    inner = 1 + np.random.default_rng(0).choice(len(order) - 2, size - 2, replace=False)
    return np.asarray(np.take(order, np.concatenate([[0], np.sort(inner), [-1]])))


def _tint(color: Any, strength: float) -> tuple[float, float, float]:
    """Opaque, so that each band has the colour that the legend shows."""
    from matplotlib.colors import to_rgb

    red, green, blue = 1 - strength * (1 - np.array(to_rgb(color)))
    return red, green, blue


def _mark_infinite_ends(
    ax: Axes, places: NDArray[Any], low: Floats, high: Floats, edges: tuple[float, float]
) -> None:
    name: str | None = "infinite end"
    for is_open, edge, marker in [(high == np.inf, edges[1], "^"), (low == -np.inf, edges[0], "v")]:
        if is_open.any():
            heights = np.full(np.count_nonzero(is_open), edge)
            ax.plot(places[is_open], heights, marker, color="C3", ms=4, clip_on=False, label=name)
            name = None


def _shorten_dates(ax: Axes) -> None:
    from matplotlib import dates

    formatter: Any = dates.ConciseDateFormatter
    ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
