"""What a series' past says of a later step, before any tree is asked."""

import functools
from typing import NamedTuple

import numpy as np

from ... import _core, _records, _saving
from ..._types import Floats, Indices, Mask
from .clock import Clock
from .history import History
from .known import Effects

#: In steps. The smoothers' gains take three turns of a season to settle.
LONGEST_SEASON = 1500
#: Tried where times are whole numbers.
_COMMON_SEASONS = (4, 7, 12, 24, 52)
#: What is added to labels before their logarithm, in their mean: if all are positive, or if not.
_SMALL_SHIFT, _SHIFT = 0.02, 1.0


class Targets(NamedTuple):
    """Steps to forecast, in the order of their series and then of their origins."""

    series: Indices
    #: The place in its series of the last label that may be used.
    origins: Indices
    horizons: Indices

    def take(self, rows: Indices | Mask | slice) -> Targets:
        return Targets(self.series[rows], self.origins[rows], self.horizons[rows])

    def steps(self, history: History) -> Indices:
        return history.starts[self.series] + self.origins + self.horizons


class Smoothed(NamedTuple):
    forecasts: Floats
    #: About the size of their errors.
    units: Floats
    #: The share of an error that stays in the level.
    quickness: Floats
    horizons: Indices
    features: Floats


@_saving.part("smoothing")
class Smoothing(NamedTuple):
    clock: Clock
    seasons: list[float]
    effects: Effects
    #: Of each series, from the labels that it first came with. A shift is NaN if any was negative.
    sizes: Floats
    shifts: Floats

    @classmethod
    def learn(
        cls, history: History, clock: Clock, seasons: list[float] | None, level_counts: Indices
    ) -> Smoothing:
        sizes, shifts = _sizes(history)
        if seasons is None:
            seasons = _found(history) if clock.unit == "number" else clock.seasons()
            longest = min(history.lengths.max() / 1.5, LONGEST_SEASON)
            seasons = [own for own in seasons if own <= longest]
        lag = round(seasons[0]) if seasons and seasons[0] < np.median(history.lengths) / 2 else 1
        effects = Effects.learn(history, level_counts, sizes + 0 * shifts, lag)
        return cls(clock, seasons, effects, sizes, shifts)

    def including(self, history: History) -> Smoothing:
        """With the series that are new."""
        sizes, shifts = _sizes(history)
        sizes[: len(self.sizes)], shifts[: len(self.shifts)] = self.sizes, self.shifts
        return self._replace(sizes=sizes, shifts=shifts)

    def adjusted(self, history: History) -> History:
        """With the labels that the smoothers see."""
        if not self.effects.slopes.any():
            return history
        return history._replace(
            labels=history.labels / self._factors(history.series, history.known)
        )

    def at(self, adjusted: History, targets: Targets, known: Floats) -> Smoothed:
        series, origins, horizons = targets
        out = np.empty((len(series), _records.width("Extrapolation")))
        _smoothers(*self.seasons).extrapolate(
            _records.stacked("Asked", series=series, origin=origins, horizon=horizons),
            labels=adjusted.labels,
            starts=adjusted.starts,
            sizes=self.sizes,
            shifts=self.shifts,
            out=out,
        )
        found, factors = _records.view(out, "Extrapolation"), self._factors(series, known)
        ticks = adjusted.first_ticks[series] + self.clock.stride * (origins + horizons)
        distinct, places = np.unique(ticks, return_inverse=True)
        changes = known - adjusted.known[adjusted.starts[series] + origins]
        features = np.hstack(
            [known, changes, self.clock.calendar(distinct)[places], found["features"]]
        )
        forecasts, units = factors * found["forecast"], factors * found["unit"]
        return Smoothed(forecasts, units, found["quickness"].copy(), horizons, features)

    def _factors(self, series: Indices, known: Floats) -> Floats:
        return np.where(np.isnan(self.shifts[series]), 1.0, self.effects.factors(known))


@functools.lru_cache(maxsize=4)
def _smoothers(*seasons: float) -> _core.Smoothers:
    return _core.Smoothers(list(seasons), int(np.clip(3 * max(seasons, default=0), 512, 4096)))


def _sizes(history: History) -> tuple[Floats, Floats]:
    labels = history.labels
    sizes = np.where(labels == 0, np.nan, np.abs(labels))
    typical = np.exp(history.totals(np.log(sizes)) / history.totals(sizes > 0).clip(1))
    # One wild label must not set the size.
    sizes = np.minimum(sizes, 100 * typical[history.series])
    sizes = history.totals(sizes) / history.totals(~np.isnan(labels))
    least = np.fmin.reduceat(labels, history.starts[:-1])
    shifts = np.select([least > 0, least == 0], [_SMALL_SHIFT, _SHIFT], np.nan)
    return np.where(sizes > 0, sizes, 1.0), shifts


def _found(history: History) -> list[float]:
    """The common season at whose lag the changes most often agree in sign, if beyond chance."""
    series = history.series
    signs = np.sign(np.diff(history.labels, prepend=np.nan))
    signs[history.starts[:-1]] = np.nan
    signs = np.nan_to_num(signs)
    signs -= (signs != 0) * (history.totals(signs) / history.totals(signs != 0).clip(1))[series]
    seasons, best = [], 0.0
    for lag in _COMMON_SEASONS:
        products = signs[lag:] * signs[:-lag] * (series[lag:] == series[:-lag])
        count = max(int(np.count_nonzero(products)), 1)
        # A multiple of a season agrees as well as the season itself.
        if (agreement := products.sum() / count) > max(3 / np.sqrt(count), 0.02, 1.25 * best):
            seasons, best = [float(lag)], agreement
    return seasons
