"""Judging a batch, whose rows share their training set and so are not independent."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._core import Question
from .._distribution.distribution import PredictiveDistribution
from .._types import Floats, Indices

#: The probability with which the ranges and bands of all diagnostics miss.
MISS = 0.05


class Pools:
    """For each row of a batch, the training rows that it is ranked among.

    Two rows ranked among the same n fall below a given rank with correlation 1 / (n + 2), as in
    Pólya's urn. Rows of different pools, such as Mondrian bins, are independent.
    """

    def __init__(self, dist: PredictiveDistribution) -> None:
        self._ranked = dist._source.ask(Question.RANKED)[:, 0, 0]
        names = dist._source.ask(Question.POOL)[:, 0, 0]
        _, self._pool, self._sizes = np.unique(names, return_inverse=True, return_counts=True)
        # These have Q = τ, whatever the training set.
        self.is_uninformative = ~dist.informative

    def effective_rows(self, rows: Indices | slice = slice(None)) -> float:
        """The number of independent rows whose mean is as precise as the mean of these."""
        pool, is_alone = self._pool[rows], self.is_uninformative[rows]
        together = np.bincount(pool, weights=~is_alone)[pool]
        # A group's errors may hang on its own share of the training rows, as with a one-hot column.
        ranked = self._ranked[rows] * np.bincount(pool)[pool] / self._sizes[pool]
        correlations = np.where(is_alone, 0.0, (together - 1) / (ranked + 2))
        return float(len(pool) / (1 + correlations.mean()))


def share_range(share: float, effective_rows: float) -> tuple[float, float]:
    """The Clopper–Pearson interval for a share measured on that many independent rows."""
    hits, misses = share * effective_rows, (1 - share) * effective_rows
    low = special.betaincinv(hits, misses + 1, MISS / 2) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - MISS / 2) if misses else 1.0
    return float(low), float(high)


def band_half_width(effective_rows: float) -> float:
    """How far the distribution function of uniform values strays from the diagonal, at most."""
    return float(special.kolmogi(MISS) / np.sqrt(effective_rows))


def distance_from_uniform(pit: Floats) -> float:
    """The largest gap between the values' distribution function and the diagonal."""
    gaps = np.sort(pit) - np.arange(len(pit)) / len(pit)
    return float(max(gaps.max(), 1 / len(pit) - gaps.min()))


def uniformity_p_value(distance: float, effective_rows: float) -> float:
    """Below `MISS` exactly when the distance exceeds `band_half_width`."""
    return float(special.kolmogorov(distance * np.sqrt(effective_rows)))


def batch_labels(dist: PredictiveDistribution, y: ArrayLike) -> Floats:
    """The true labels of a batch that is to be judged."""
    check_is_distribution(dist)
    labels = dist._labels(y)
    if labels.shape not in ((len(dist),), (len(dist), 1)):
        raise ValueError(
            f"y has shape {labels.shape}; give one label for each of the {len(dist)} rows of dist"
        )
    return labels.reshape(-1)


def check_is_distribution(dist: object) -> None:
    if not isinstance(dist, PredictiveDistribution):
        raise TypeError(f"dist is a {type(dist).__name__}; pass the result of predict_distribution")
    if not len(dist):
        raise ValueError("dist has no rows; predict for at least one")
