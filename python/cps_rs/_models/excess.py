"""The part of a label that follows a column's long tail in a straight line.

Forests average the few outermost rows with their neighbours, and a warp bends the line. So that
part is taken off the labels, and the tail off the column. It is added to the members' quantiles.
"""

from typing import NamedTuple

import numpy as np

from .. import _saving
from .._types import Floats, Indices
from .labels import coarse

#: A tail is this share of the rows, and at least so many.
_TAIL_SHARE, _LEAST_TAIL = 0.01, 20
#: It is long if it spans more than so many times the column's central two thirds.
_LONG = 1.5
#: The line must explain this share of its labels' variance, with and without the outermost row.
_CLEAR = 0.75
#: It goes on for this share of the tail's length beyond that row.
_REACH = 0.1


@_saving.part("excess")
class Excess(NamedTuple):
    """Each term is a column that is held between where its tail starts and ends."""

    columns: Indices
    starts: Floats
    ends: Floats
    #: What the label gains from start to end.
    rises: Floats

    def at(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            shares = (features[:, self.columns] - self.starts) / (self.ends - self.starts)
        return np.asarray((np.fmin(np.fmax(shares, 0), 1) * self.rises).sum(axis=1))

    def trimmed(self, features: Floats) -> Floats:
        features = features.copy()
        for column, start, end in zip(self.columns, self.starts, self.ends, strict=True):
            features[:, column] = (np.minimum if start < end else np.maximum)(
                features[:, column], start
            )
        return features


def fit_excess(features: Floats, columns: Indices, labels: Floats) -> Excess | None:
    """Takes the tails of these columns in turn, that which explains most first."""
    count = max(_LEAST_TAIL, int(_TAIL_SHARE * len(labels)))
    tails = [
        tail for at in columns for side in (1, -1) if (tail := _tail(features, at, side, count))
    ]
    found: list[Excess] = []
    while tails:
        rises = [_rise(line.at(features[rows]), labels[rows]) for line, rows in tails]
        best = int(np.argmax(np.abs(rises)))
        if not rises[best]:
            break
        found.append(tails.pop(best)[0]._replace(rises=np.array([rises[best]])))
        labels = labels - found[-1].at(features)
    return Excess(*map(np.concatenate, zip(*found, strict=True))) if found else None


def _tail(features: Floats, column: int, side: int, count: int) -> tuple[Excess, Indices] | None:
    """A line that rises by 1 along the tail, and its rows from the inside outwards."""
    values = side * features[:, column]
    known = np.flatnonzero(np.abs(values) < 1e300)
    if len(known) < 10 * count:
        return None
    places = [len(known) // 6, 5 * len(known) // 6, len(known) - count]
    order = known[np.argpartition(values[known], places)]
    (low, high, start), rows = values[order[places]], np.sort(order[-count:])
    rows = rows[np.argsort(values[rows], kind="stable")]
    if values[rows[-2]] - start <= _LONG * (high - low):
        return None
    end = start + (1 + _REACH) * (values[rows[-1]] - start)
    return Excess(
        np.array([column]), side * np.array([start]), side * np.array([end]), np.ones(1)
    ), rows


def _rise(shares: Floats, labels: Floats) -> float:
    """By least squares, or 0 if the line is not clear."""
    unit = np.ptp(labels) or 1.0
    for rows in (slice(-1), slice(None)):
        (across, both), (_, along) = np.cov(shares[rows], (labels[rows] - labels[0]) / unit)
        if both**2 <= _CLEAR * across * along:
            return 0.0
    return float(unit * coarse(both / across))
