"""The part of a label that follows a column's long tail in a straight line.

Forests average the few outermost rows with their neighbours, and a warp bends the line. So the
members learn each such row as if it stood where the tail starts, and their quantiles are moved out.
"""

from typing import NamedTuple

import numpy as np

from .. import _saving
from .._types import Floats, Indices, Matrix
from .labels import coarse

#: A tail is this share of the rows, and at least so many.
_TAIL_SHARE, _LEAST_TAIL = 0.01, 20
#: It is long if it spans more than so many times the column's central two thirds.
_LONG = 1.5
#: The line must explain this share of its labels' variance, with and without the outermost row.
_CLEAR = 0.75
#: It goes on for this share of the tail's length beyond that row.
_REACH = 0.1
#: Where it starts, it must be so many usual errors from the usual label.
_APART = 4.0
#: The gain in log likelihood for which errors are taken not to grow along it.
_CLEAR_GAIN = 2.0


@_saving.part("tail_line")
class Line(NamedTuple):
    """A value moves only as far as it has left the usual label. So a row that the column does not
    act on stays where it is, and errors may grow along the line."""

    column: int
    start: float
    end: float
    #: What the label gains from start to end.
    rise: float
    usual: float
    #: A value so far from the usual label gets the whole rise. None gets more than `most` rises.
    knee: float
    most: float

    def shares(self, features: Matrix) -> Floats:
        with np.errstate(over="ignore"):
            shares = (features[:, self.column] - self.start) / (self.end - self.start)
        return np.fmin(np.fmax(shares, 0), 1)

    def moved(self, quantiles: Matrix, features: Matrix) -> Matrix:
        rises = self.rise * self.shares(features)[:, None]
        return quantiles + rises * ((quantiles - self.usual) / self.knee).clip(0, self.most)

    def moved_back(self, labels: Floats, features: Matrix) -> Floats:
        rises = self.rise * self.shares(features)
        return labels - rises * ((labels - self.usual) / (self.knee + rises)).clip(0, self.most)


def trimmed(lines: list[Line], features: Matrix) -> Matrix:
    features = features.copy() if lines else features
    for column, start, end, *_ in lines:
        features[:, column] = (np.minimum if start < end else np.maximum)(
            features[:, column], start
        )
    return features


def moved(lines: list[Line], quantiles: Matrix, features: Matrix) -> Matrix:
    for line in reversed(lines):
        quantiles = line.moved(quantiles, features)
    return quantiles


def fit_lines(features: Matrix, columns: Indices, labels: Floats) -> tuple[list[Line], Floats]:
    """The steepest first. Also returns the labels, moved back along them."""
    count = max(_LEAST_TAIL, int(_TAIL_SHARE * len(labels)))
    tails = [
        own for at in columns for side in (1, -1) if (own := _tail(features, int(at), side, count))
    ]
    found: list[Line] = []
    while tails:
        usual = float(np.median(labels))
        lines = [_fitted(line, features[rows], labels[rows], usual) for line, rows in tails]
        best = int(np.argmax([abs(line.rise) for line in lines]))
        if not lines[best].rise:
            break
        found.append(lines[best])
        labels = lines[best].moved_back(labels, features)
        del tails[best]
    return found, labels


def _tail(features: Matrix, column: int, side: int, count: int) -> tuple[Line, Indices] | None:
    """A flat line along the tail, and its rows from the inside outwards."""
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
    return Line(column, float(side * start), float(side * end), 0.0, 0.0, 1.0, 0.0), rows


def _fitted(flat: Line, features: Matrix, labels: Floats, usual: float) -> Line:
    """By least squares. It stays flat unless the line is clear."""
    shares, unit = flat.shares(features), np.abs(labels - usual).max() or 1.0
    heights = (labels - usual) / unit
    for rows in (slice(-1), slice(None)):
        (across, both), (_, along) = np.cov(shares[rows], heights[rows])
        if both**2 <= _CLEAR * across * along:
            return flat
    rise = both / across
    first, rise = coarse(np.array([heights.mean() - rise * shares.mean(), rise]))
    if first * rise <= 0:
        return flat
    growths, errors = 1 + rise / first * shares, np.abs(heights - first - rise * shares) + 1e-9
    if abs(first) < _APART * np.median(errors / growths):
        return flat
    gain = len(errors) * np.log(np.mean(errors / growths) / errors.mean()) + np.log(growths).sum()
    knee, most = (0.7, 1.0) if gain > _CLEAR_GAIN else (1.0, 4.0)
    return flat._replace(
        rise=float(unit * rise), usual=usual, knee=float(knee * unit * first), most=most
    )
