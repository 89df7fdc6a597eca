"""Another library's quantiles, completed to a distribution so that they can be scored."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._distribution.intervals import Promise
from .._tables import arrays
from .._types import Floats
from .scores import RowScores

#: The CRPS is twice the pinball loss, averaged over all levels. These stand for them.
_GRID = (np.arange(500) + 0.5) / 500
_ROWS_PER_BLOCK = 1000


class Quantiles(NamedTuple):
    """Sorted quantiles, joined by straight lines on the scale that makes a normal law straight."""

    values: Floats
    levels: Floats

    @classmethod
    def read(cls, values: Any, levels: Any, count: int) -> Quantiles:
        levels = arrays.probabilities(levels, "levels")
        is_inside = np.all((levels > 0) & (levels < 1))
        if levels.ndim != 1 or not (is_inside and 2 <= len(levels) == len(np.unique(levels))):
            raise ValueError("levels must be two or more different numbers strictly within 0 and 1")
        hint = "give finite quantiles, or leave out the levels that have none"
        largest = arrays.LARGEST_LABEL
        values = arrays.within(values, "quantiles", -largest, largest, hint)
        if values.shape != (count, len(levels)):
            raise ValueError(
                f"quantiles has shape {values.shape}; give ({count}, {len(levels)}), with a row "
                "for each label and a column for each level"
            )
        return cls(np.sort(values, axis=1), np.sort(levels).round(12))

    def at(self, levels: Floats, rows: slice = slice(None)) -> Floats:
        """The outermost lines go on into the tails."""
        known, asked = special.ndtri(self.levels), special.ndtri(levels.round(12))
        left = np.clip(np.searchsorted(known, asked, "right") - 1, 0, len(known) - 2)
        share = (asked - known[left]) / (known[left + 1] - known[left])
        below, above = self.values[rows, left], self.values[rows, left + 1]
        # A given quantile comes back to the last bit, since a label may tie with it.
        return np.where(share == 1, above, below + share * (above - below))

    def scores(self, y: Floats, confidence: float, promise: Promise) -> RowScores:
        crps = np.empty(len(y))
        for start in range(0, len(y), _ROWS_PER_BLOCK):
            rows = slice(start, start + _ROWS_PER_BLOCK)
            crps[rows] = 2 * pinball(self.at(_GRID, rows), _GRID, y[rows])
        found = self.at(np.append(promise.tails(confidence), 0.5))
        if promise.side != "both":
            found[:, int(promise.side == "lower")] = np.inf if promise.side == "lower" else -np.inf
        return RowScores.of_ends(found[:, :2, None], promise, y, crps, found[:, 2])


def pinball(quantiles: Floats, levels: Floats, y: Floats) -> Floats:
    """Each row's pinball loss, averaged over the levels."""
    errors = y[:, None] - quantiles
    return np.asarray(np.mean(errors * (levels - (errors < 0)), axis=1))
