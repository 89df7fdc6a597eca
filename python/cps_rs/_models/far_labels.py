"""The one rule that keeps far labels, such as a code for "unknown", out of the learning.

One of them would decide every model. They are still ranked, and still count in every average.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from .._tables import readers
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Mask, Table
from .._warnings import warn
from . import trees
from .training import Training

#: A far label is this many times as far from the median as the last label before a gap.
GAP = 4.0
#: At most this share of the labels on one side of the median are far.
_MOST_SHARE = 0.1
#: With fewer labels than this on a side, a gap is no surprise.
_LEAST_SIDE = 8
_SHOWN = 5
_TREES = 96
_TREND_ROWS = 3000
_LEAST_CORRELATION = 0.4


def find(X: Table, labels: Floats, units: Indices, rng: np.random.Generator) -> Mask:
    """The labels that lie far beyond all others, unless the columns say which rows those are."""
    is_far = np.zeros(len(labels), dtype=bool)
    for signed in (labels, -labels):
        unexplained = (
            far
            for far in _beyond_gaps(signed, GAP)
            if not _is_explained(X, signed, far, units, rng)
        )
        is_far |= next(unexplained, False)
    return is_far


def beyond_gap(labels: Floats, gap: float = GAP) -> Mask:
    """The labels that lie far beyond all others, whatever the columns say."""
    is_far = np.zeros(len(labels), dtype=bool)
    for signed in (labels, -labels) if len(labels) else ():
        is_far |= next(_beyond_gaps(signed, gap), False)
    return is_far


def report(rows: Indices, labels: Floats) -> None:
    """Only the user knows a code from a loss. `rows` are the positions of these far labels."""
    if not len(rows):
        return
    shown = ", ".join(
        f"{label:.10g} at row {row}" for row, label in zip(rows[:_SHOWN], labels, strict=False)
    )
    more = f", and {len(rows) - _SHOWN:,} more" * (len(rows) > _SHOWN)
    warn(
        f"y has labels far beyond all others, which the columns do not explain: {shown}{more}. "
        "The model does not learn from them, but they count in every mean and tail. If they are "
        "codes or slips, drop or mend those rows"
    )


def without(
    is_left_out: Mask, X: Table, labels: Floats, units: Indices
) -> tuple[Table, Floats, Indices]:
    rows = np.flatnonzero(~is_left_out)
    return readers.take(X, rows) if is_left_out.any() else X, labels[rows], units[rows]


def _beyond_gaps(labels: Floats, gap: float) -> Iterator[Mask]:
    """For each gap in the upper tail, from the innermost on, the labels above it."""
    low, median, high = np.quantile(labels, [0.1, 0.5, 0.9])
    side, reach = np.sort(labels[labels > median]), high - low
    if len(side) <= _MOST_SHARE * len(labels) / 2 and np.sum(labels < median) > max(
        len(side), _LEAST_SIDE
    ):
        # The median is a cap or a floor, so only the other side has a scale.
        tail, reach = np.append(median, side), median - labels.min()
    elif len(side) >= _LEAST_SIDE:
        tail = side[-1 - math.ceil(_MOST_SHARE * len(side)) :]
    else:
        return
    is_gap = (tail[1:] - median) / gap > np.maximum(tail[:-1] - median, reach)
    yield from (labels >= first for first in tail[1:][is_gap])


def _is_explained(
    X: Table, labels: Floats, is_far: Mask, units: Indices, rng: np.random.Generator
) -> bool:
    """Whether these rows are at the far end of a trend, or a forest picks them out unseen."""
    rows, marks = np.flatnonzero(is_far), is_far.astype(float)
    encoder, features = TableEncoder.learn(X, marks, units, rng)
    training = Training(features, encoder.is_code, units, rng)
    if _end_a_trend(features, labels, is_far, np.union1d(training.sample(_TREND_ROWS), rows)):
        return True
    if len(np.unique(units[rows])) < 2:
        return False
    found = trees.grow_forest(training, marks, _TREES, 1).out_of_bag(rows, trees.NO_LEVELS).mean()
    # Among several far rows, two are often neighbours by chance. One such pair must not suffice.
    return bool(found > 3 * marks.mean() + min(0.25, 1 / len(rows)))


def _end_a_trend(features: Floats, labels: Floats, is_far: Mask, rows: Indices) -> bool:
    """Whether most far rows lie beyond all the others, in a column that the labels follow."""
    own, is_far = features[rows], is_far[rows]
    is_above = np.mean(own[is_far] > np.fmax.reduce(own[~is_far]), axis=0) > 0.5
    is_below = np.mean(own[is_far] < np.fmin.reduce(own[~is_far]), axis=0) > 0.5
    for at in np.flatnonzero(is_above | is_below):
        is_known = ~np.isnan(own[:, at])
        ranks = rankdata(own[is_known, at]), rankdata(labels[rows][is_known])
        if np.corrcoef(*ranks)[0, 1] * (1 if is_above[at] else -1) > _LEAST_CORRELATION:
            return True
    return False
