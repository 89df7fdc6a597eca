"""Whether the labels differ between the levels of a category by more than chance."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc
from scipy.stats import rankdata

from .._types import Floats, Indices, Mask

#: A word with fewer rows is rare. Many rare words are identifiers, unless the labels follow them.
_RARE, _MANY_RARE = 20, 32
#: What happens less often than this is not put down to chance.
CHANCE = 1e-3
_MOST_STEPS = 12


def scores_of(labels: Floats) -> Floats:
    """Between the labels and their ranks, so that a wild one cannot brand its category."""
    low, high = np.quantile(labels, [0.01, 0.99])
    parts = [rankdata(labels), (np.clip(labels, low, high) - low) / ((high - low) or 1.0)]
    return np.asarray(sum((part - part.mean()) / (part.std() or 1.0) for part in parts))


def residuals_of(scores: Floats, columns: Floats) -> Floats:
    """The scores, less straight lines in the ranks of the columns that follow them best."""
    residuals = scores.copy()
    if not columns.size:
        return residuals
    ranks = np.nan_to_num(rankdata(columns, axis=0, nan_policy="omit"), nan=len(scores) / 2)
    ranks -= ranks.mean(axis=0)
    squares = np.maximum(np.sum(ranks**2, axis=0), 1.0)
    for _ in range(min(_MOST_STEPS, 2 * columns.shape[1], len(scores) // 20)):
        products = np.einsum("i,ij->j", residuals, ranks)
        at = np.argmax(products**2 / squares)
        residuals -= products[at] / squares[at] * ranks[:, at]
    return residuals


class Variances(NamedTuple):
    """An analysis of variance: mean squares between and within levels, and their freedoms."""

    between: float
    within: float
    freedoms: tuple[int, int]

    @classmethod
    def of(cls, levels: Indices, scores: Floats, coarser: Indices | None = None) -> Variances:
        """Only what the levels add to the coarser ones counts."""
        fine, count = _means(levels, scores)
        coarse, coarse_count = _means(np.zeros_like(levels) if coarser is None else coarser, scores)
        freedoms = count - coarse_count, len(levels) - count
        squares = np.sum((fine - coarse) ** 2), np.sum((scores - fine) ** 2)
        between, within = (squares / np.maximum(freedoms, 1)).tolist()
        return cls(between, within, freedoms)

    @property
    def p_value(self) -> float:
        if min(self.freedoms) < 1 or self.between < 1e-20:
            return 1.0
        # Tied labels can make a few pairs agree exactly.
        return float(fdtrc(*self.freedoms, self.between / (self.within + self.between / 1e3)))


def idle_words(
    rows: Indices, counts: Indices, views: Callable[[], Iterable[tuple[Indices, Floats]]]
) -> Mask:
    """The rare words, if they are many and in no view do the rows' scores follow their levels."""
    is_rare = counts < _RARE
    own = np.append(is_rare, False)[rows]
    is_idle = is_rare.sum() > _MANY_RARE and all(
        Variances.of(levels[own], scores[own]).p_value >= CHANCE for levels, scores in views()
    )
    return np.asarray(is_rare & is_idle)


def _means(levels: Indices, scores: Floats) -> tuple[Floats, int]:
    """The mean of each row's level, and the number of levels."""
    counts = np.bincount(levels)
    means = np.bincount(levels, scores) / np.maximum(counts, 1)
    return means[levels], int(np.count_nonzero(counts))
