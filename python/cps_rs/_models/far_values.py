"""Far values in columns. Trees do not mind them, but they squash the rest for a smooth model."""

import numpy as np

from .._types import Floats, Indices
from .far_labels import beyond_gap

#: A sentinel is repeated in at least this many rows, and in at most this share of them.
_LEAST_REPEATS, _MOST_SHARE = 3, 0.4
#: A sentinel lies this many of the other values' ranges beyond them.
_SENTINEL_GAP = 4.0
#: As for labels, but wider, since the kernel's warps straighten a column that is merely skewed.
_GAP = 25.0
#: The columns' usual ranges are taken from about this many rows.
_SAMPLE = 1000
#: Of correlation with the labels.
_CLEAR_LOSS = 0.1


def sentinels_of(columns: Floats, labels: Floats) -> Floats:
    """For each column, a repeated value far outside the others' range, such as −999, or NaN.

    A value that the labels follow out is a real one.
    """
    found = np.full(columns.shape[1], np.nan)
    for ends in np.fmax.reduce(columns), np.fmin.reduce(columns):
        is_end = columns == ends
        counts = is_end.sum(axis=0)
        for at in np.flatnonzero(
            (counts >= _LEAST_REPEATS) & (counts <= _MOST_SHARE * len(columns))
        ):
            # Quartering keeps differences of the largest numbers finite.
            others, end = columns[~is_end[:, at], at] / 4, ends[at] / 4
            least, most = float(np.fmin.reduce(others)), float(np.fmax.reduce(others))
            is_far = 0 < most - least < max(end - most, least - end) / _SENTINEL_GAP
            if is_far and not _is_followed(columns[:, at], (4 * least, 4 * most), labels):
                found[at] = ends[at]
    return found


def tame(columns: Floats, labels: Floats) -> None:
    """Moves values that lie beyond a gap to its near side, unless the labels follow them out."""
    for at in _long_tailed(columns):
        column = columns[:, at]
        own = column[~np.isnan(column)]
        is_far = beyond_gap(own / 4, _GAP)
        if is_far.any():
            near = own[~is_far].min(), own[~is_far].max()
            if not _is_followed(column, near, labels):
                columns[:, at] = column.clip(*near)


def _is_followed(column: Floats, near: tuple[float, float], labels: Floats) -> bool:
    """Whether the labels agree clearly better with the column than with its clipped values."""
    own, labels = column[~np.isnan(column)], labels[~np.isnan(column)]
    return _agreement(own, labels) > _agreement(own.clip(*near), labels) + _CLEAR_LOSS


def _long_tailed(columns: Floats) -> Indices:
    """The columns that are worth searching for a gap."""
    sample = np.sort(columns[:: 1 + len(columns) // _SAMPLE] / 4, axis=0)
    counts, each = np.count_nonzero(~np.isnan(sample), axis=0), np.arange(columns.shape[1])
    body = sample[counts * 3 // 4, each] - sample[counts // 4, each]
    span = np.fmax.reduce(columns) / 4 - np.fmin.reduce(columns) / 4
    return np.flatnonzero((span / _GAP > body) & (span > 0))


def _agreement(values: Floats, labels: Floats) -> float:
    """The size of their correlation, or 0 if either is constant."""
    one, other = (own / (np.abs(own).max() or 1.0) for own in (values, labels))
    one, other = one - one.mean(), other - other.mean()
    return float(abs(np.mean(one * other)) / (one.std() * other.std() or 1.0))
