"""The tracking of `AdaptiveCPS`, for each series and horizon, around the model's quantiles.

All that a label does to the offsets follows from its rank among the quantiles that were issued for
it. So a byte for each step and horizon stands for them, where a tracker would keep kilobytes.
"""

import functools
from typing import NamedTuple

import numpy as np

from ... import _core, _records, _saving
from ..._types import ByteMatrix, Floats, Indices
from ..adaptive.tracking import LEVELS
from .history import History
from .model import Bounds, Model
from .shape import lowered, noise_of
from .smoothing import Targets
from .trees import Located

#: How far one label moves a quantile, in spreads. The base is good, and the labels are late.
RATE = 0.01
#: The rank of a label that was not forecast, or is missing.
_NONE = len(LEVELS) + 1
#: For each rank, the step of the offsets.
_STEPS: Floats = RATE * np.vstack([LEVELS - np.triu(np.ones((_NONE, len(LEVELS)))), 0 * LEVELS])


@functools.cache
def _reader() -> _core.Tracker:
    return _core.Tracker(LEVELS.tolist(), rate=RATE, has_quantiles=False, bounds=(-np.inf, np.inf))


def tickets_of(quantiles: Floats, spreads: Floats, seen: int) -> tuple[_core.FittedSystem, Floats]:
    """The quantiles, projected so that they do not cross, and the system that reads them."""
    tickets = np.zeros((len(quantiles), _records.width("Header") + len(LEVELS)))
    _records.view(tickets, "Header")["rest"] = quantiles
    return _reader().complete(tickets, scales=np.ascontiguousarray(spreads), seen=seen), tickets


def quantiles_of(model: Model, located: Located, floors: Floats, offsets: Floats | float) -> Floats:
    quantiles = model.shape.at(noise_of(located, floors))
    quantiles += offsets
    quantiles *= located.spreads[:, None]
    quantiles += located.centres[:, None]
    return quantiles


@_saving.part("forecast_ranks")
class Ranks(NamedTuple):
    """A row for each step that came after the model or its series did, in the history's order."""

    #: For each series, how many of its last steps those are.
    counts: Indices
    #: For each horizon, the number of quantiles below the label.
    ranks: ByteMatrix

    def is_sound(self) -> bool:
        are_counts = _saving.are_below(self.counts, len(self.ranks) + 1)
        return (
            are_counts
            and self.counts.sum() == len(self.ranks)
            and _saving.are_below(self.ranks, _NONE + 1)
        )

    @classmethod
    def none(cls, history: History, horizon: int) -> Ranks:
        return cls(np.zeros(len(history.names), np.intp), np.empty((0, horizon), np.uint8))

    def offsets(self, series: Indices, horizons: Indices) -> Floats | float:
        """After all labels so far. A row beyond the horizon takes those of the last."""
        if not len(self.ranks):
            return 0.0
        distinct, places = np.unique(series, return_inverse=True)
        totals = self._totals(distinct, np.zeros(self.ranks.shape[1], np.intp))
        return np.asarray(totals[places, np.minimum(horizons, self.ranks.shape[1]) - 1])

    def _totals(self, series: Indices, lags: Indices) -> Floats:
        """The offsets by series and horizon, without each horizon's last `lags` steps."""
        counts, horizon = self.counts[series], len(lags)
        owners, ago = _counted(counts)
        ranks = self.ranks[np.cumsum(self.counts)[series][owners] - 1 - ago]
        cells = (owners[:, None] * horizon + np.arange(horizon)) * len(_STEPS) + ranks
        tally = np.bincount(
            cells[ago[:, None] >= lags], minlength=len(series) * horizon * len(_STEPS)
        )
        # Whole numbers, so that the result does not depend on how the labels were cut into calls.
        hits = np.cumsum(tally.reshape(len(series), horizon, len(_STEPS))[..., :-1], axis=2)
        return np.asarray(RATE * (hits[..., -1:] * LEVELS - hits[..., :-1]))

    def extended(self, model: Model, before: Indices, history: History, bounds: Bounds) -> Ranks:
        """After the steps that the series have gained since they had the lengths `before`."""
        horizon, old = self.ranks.shape[1], len(before)
        gains = np.pad(history.lengths[:old] - before, (0, len(history.names) - old))
        counts = np.pad(self.counts, (0, len(gains) - old)) + gains
        firsts, ranks = (
            np.cumsum(counts) - counts,
            np.full((counts.sum(), horizon), _NONE, np.uint8),
        )
        owners, places = _counted(self.counts)
        ranks[firsts[owners] + places] = self.ranks
        active, horizons = np.flatnonzero(gains), np.arange(1, horizon + 1)
        # Place 0 of a series is its first ranked step.
        bases = history.lengths - counts
        for group in np.array_split(active, 1 + gains.sum() * horizon // 200_000):
            owners, ahead = _counted(gains[group])
            series, places = group[owners], self.counts[group][owners] + ahead
            located, labels = _issued(
                model, history, bounds, series, bases[series] + places, horizons
            )
            labels[places[:, None] + 1 < horizons] = np.nan
            offsets = self._totals(group, horizons)
            order = np.argsort(ahead, kind="stable")
            for rows in np.split(order, np.cumsum(np.bincount(ahead))[:-1]):
                own, at = owners[rows], firsts[series[rows]] + places[rows]
                # A forecast h steps ahead had the offsets of h steps ago.
                is_due = places[rows, None] >= horizons
                due = ranks[(at[:, None] - horizons).clip(0), horizons - 1]
                offsets[own] += _STEPS[np.where(is_due, due, _NONE)]
                floors = bounds.floors[series[rows]].repeat(horizon)
                current = Located(*(plane[rows].ravel() for plane in located))
                quantiles = quantiles_of(
                    model, current, floors, offsets[own].reshape(-1, len(LEVELS))
                )
                issued = _records.view(tickets_of(quantiles, current.spreads, 0)[1], "Header")[
                    "rest"
                ]
                below = np.sum(issued < labels[rows].reshape(-1, 1), axis=1).reshape(-1, horizon)
                ranks[at] = np.where(np.isnan(labels[rows]), _NONE, below)
        return Ranks(counts, ranks)


def _counted(counts: Indices) -> tuple[Indices, Indices]:
    """For each of so many items in a row, whose it is, and its place among those."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _issued(
    model: Model,
    history: History,
    bounds: Bounds,
    series: Indices,
    places: Indices,
    horizons: Indices,
) -> tuple[Located, Floats]:
    """For these steps by horizon: what was forecast, and the label, or NaN if there is no pair."""
    grid = Targets(*np.broadcast_arrays(series[:, None], places[:, None] - horizons, horizons))
    steps = grid.steps(history)
    at_origin = history.labels[(steps - horizons).clip(0)]
    cells = np.nonzero((grid.origins >= 0) & ~np.isnan(at_origin + history.labels[steps]))
    order = np.lexsort([grid.origins[cells], grid.series[cells]])
    cells = tuple(own[order] for own in cells)
    targets = Targets(*(own[cells] for own in grid))
    located = model.forecasts(history, targets, history.known[steps[cells]]).located
    planes, labels = np.zeros((2, *steps.shape)), np.full(steps.shape, np.nan)
    planes[:, cells[0], cells[1]], floors = located, bounds.floors[targets.series]
    labels[cells] = lowered(history.labels[steps[cells]], located.spreads, floors, bounds.cap)
    return Located(*planes), labels
