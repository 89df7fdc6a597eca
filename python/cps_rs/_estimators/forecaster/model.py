"""One model for all series and horizons, learned from forecasts of their pasts."""

from typing import NamedTuple

import numpy as np

from ... import _saving
from ..._types import Floats, Indices, Mask
from .dependence import OCCASIONS, Dependence
from .history import History
from .shape import Shape, lowered, noise_of
from .smoothing import Smoothed, Smoothing, Targets
from .trees import Located, Trees, fit_trees

#: The trees learn from about this many forecasts at most, and from this many of each origin.
_MOST_EXAMPLES, _HORIZONS_EACH = 100_000, 8
#: The dependence between horizons is learned from about this many forecasts, in whole paths.
_PATH_ROWS = 40_000
#: Forecasts made at once.
_BLOCK = 100_000
#: In a frame that has negative labels, a series needs this many others to have a floor at 0.
_UNSIGNED_LABELS = 20


class Bounds(NamedTuple):
    #: For each series, or −∞.
    floors: Floats
    cap: float

    @classmethod
    def of(cls, history: History, limits: Floats | None) -> Bounds:
        lower, upper = (-np.inf, np.inf) if limits is None else limits[0]
        is_signed = history.totals(history.labels < 0) > 0
        is_signed |= is_signed.any() & (history.lengths < _UNSIGNED_LABELS)
        return cls(np.where(is_signed, lower, max(lower, 0.0)), upper)


class Forecasts(NamedTuple):
    located: Located
    quickness: Floats


@_saving.part("forecast_model")
class Model(NamedTuple):
    smoothing: Smoothing
    trees: Trees
    shape: Shape
    dependence: Dependence

    def forecasts(self, history: History, targets: Targets, known: Floats) -> Forecasts:
        return _forecasts(self.smoothing, self.trees, history, targets, known)


def _forecasts(
    smoothing: Smoothing, trees: Trees, history: History, targets: Targets, known: Floats
) -> Forecasts:
    out, adjusted = np.empty((3, len(known))), smoothing.adjusted(history)
    for start in range(0, len(known), _BLOCK):
        rows = slice(start, start + _BLOCK)
        smoothed = smoothing.at(adjusted, targets.take(rows), known[rows])
        out[:, rows] = *trees.at(smoothed), smoothed.quickness
    return Forecasts(Located(out[0], out[1]), out[2])


def fit_model(
    history: History,
    smoothing: Smoothing,
    horizon: int,
    bounds: Bounds,
    level_counts: Indices,
    rng: np.random.Generator,
) -> Model:
    targets, is_late = _examples(history, horizon, rng)
    steps = targets.steps(history)
    smoothed = smoothing.at(smoothing.adjusted(history), targets, history.known[steps])
    # A series that has always been 0 gives its errors no unit.
    rows = smoothed.units > 1e-30 * smoothing.sizes[targets.series]
    smoothed, steps, is_late = (
        Smoothed._make(own[rows] for own in smoothed),
        steps[rows],
        is_late[rows],
    )
    labels, floors = history.labels[steps], bounds.floors[targets.series[rows]]
    # Forecasts that overlap share their errors.
    worth = len(np.unique(steps)) / np.sqrt(horizon)
    trees, located = fit_trees(
        smoothed, labels, is_late, worth, level_counts, int(rng.integers(2**62))
    )
    errors = (
        lowered(labels, located.spreads, floors, bounds.cap) - located.centres
    ) / located.spreads
    shape = Shape.learn(errors, noise_of(located, floors), is_late, worth)

    def past_errors(series: Indices, origins: Indices, horizons: Indices) -> Floats:
        """And the quickness, as two planes in the shape of the arguments. NaN without a label."""
        grid = Targets(*np.broadcast_arrays(series, origins, horizons))
        is_known = _has_label(history, grid)
        own = grid.take(is_known)
        steps = own.steps(history)
        (centres, spreads), quickness = _forecasts(
            smoothing, trees, history, own, history.known[steps]
        )
        out = np.full((2, *is_known.shape), np.nan)
        out[:, is_known] = (history.labels[steps] - centres) / spreads.clip(1e-150), quickness
        return out

    series, origins = _origins(history, max(_PATH_ROWS // horizon, 200), rng)
    paths, quickness = past_errors(series[:, None], origins[:, None], np.arange(1, horizon + 1))
    ago, horizons = _occasions(history, horizon)
    every = np.arange(len(history.names))[:, None]
    occasions = past_errors(every, history.lengths[:, None] - 1 - ago, horizons)[0]
    dependence = Dependence.learn(
        paths, np.fmax.reduce(quickness, axis=1, initial=0.0), occasions, ago[0]
    )
    return Model(smoothing, trees, shape, dependence)


def _has_label(history: History, targets: Targets) -> Mask:
    places = targets.origins + targets.horizons
    is_inside = (targets.origins >= 0) & (places < history.lengths[targets.series])
    return np.asarray(is_inside & ~np.isnan(history.labels[targets.steps(history) * is_inside]))


def _origins(history: History, most: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """About `most`. A series' first steps are unlike its present, and are drawn less often."""
    series = history.series
    places = np.arange(len(series)) - history.starts[series]
    progress = (places + 1) / history.lengths[series]
    chances = np.minimum(3 * progress, 1) ** 2 * (progress < 1) * ~np.isnan(history.labels)
    is_drawn = rng.random(len(series)) < chances * min(1, most / max(chances.sum(), 1))
    return series[is_drawn], places[is_drawn]


def _examples(history: History, horizon: int, rng: np.random.Generator) -> tuple[Targets, Mask]:
    """And which are late: they start where the others of their series have all ended."""
    each = int(
        np.clip(_MOST_EXAMPLES // len(history.labels), min(_HORIZONS_EACH, horizon), horizon)
    )
    series, origins = _origins(history, _MOST_EXAMPLES // each, rng)
    horizons = 1 + ((np.arange(each) + rng.random((len(series), 1))) * horizon / each).astype(
        np.intp
    )
    targets = Targets(series.repeat(each), origins.repeat(each), horizons.ravel())
    lengths = history.lengths[targets.series]
    cuts = lengths - 1 - np.clip(1.5 * horizon, 0.15 * lengths, 0.4 * lengths).astype(np.intp)
    is_late = targets.origins >= cuts
    is_early = targets.origins + targets.horizons <= cuts
    rows = np.flatnonzero((is_early | is_late) & _has_label(history, targets))
    return targets.take(rows), is_late[rows]


def _occasions(history: History, horizon: int) -> tuple[Indices, Indices]:
    """How far before its series' end each origin lies, furthest first, and its horizon."""
    span = min(max(OCCASIONS, 5 * horizon), 0.75 * np.quantile(history.lengths, 0.75))
    longest = int(np.clip(span / 2, 1, horizon))
    # Multiples of the golden ratio spread the horizons evenly over the times.
    horizons = 1 + (np.arange(OCCASIONS) * 0.618034 % 1 * longest).astype(np.intp)
    ago = horizons + np.linspace(0, max(span - longest / 2, 0), OCCASIONS).astype(np.intp)
    order = np.argsort(-ago, kind="stable")
    return ago[order], horizons[order]
