"""Judging a batch, whose rows share their training set and so are not independent."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._core import Question
from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import OnlineResult, online_pit
from .._distribution.source import SystemSource
from .._tables.arrays import LARGEST_LABEL
from .._types import Floats, Guarantee, Indices, Seed

#: The probability with which the ranges and bands of all diagnostics miss.
MISS = 0.05
#: These three are set by the simulations of benchmarks/evaluation.py, on the safe side.
_PER_LEVERAGE_VARIANCE = 0.8
_PER_TIED_BLOCK = 1.5
_PER_BLOCK_OF_A_GROUP = 0.6


class Calibration(NamedTuple):
    """The ``pit`` values of a batch or a stream, and what they are worth."""

    pit: Floats
    #: For a batch. The values of a stream are independent.
    pools: Pools | None
    guarantee: Guarantee | None

    @classmethod
    def of(
        cls, dist: PredictiveDistribution | OnlineResult, y: Floats | None, rng: Seed
    ) -> Calibration:
        if isinstance(dist, OnlineResult):
            return cls(online_pit(dist), None, dist.guarantee)
        assert y is not None
        pit = dist.pit(y, rng)
        return cls(pit, Pools(dist, y, pit) if dist.guarantee == "exact" else None, dist.guarantee)

    def effective_rows(
        self, rows: Indices | slice = slice(None), own: float | None = None
    ) -> float:
        """NaN without an exact guarantee, and then so are all ranges, bands and p-values.

        `own` is what the rows would be worth if they shared no training set, if not their number.
        """
        if self.guarantee != "exact":
            return np.nan
        count = len(self.pit[rows])
        worth = self.pools.effective_rows(rows) if self.pools else float(count)
        return worth if own is None else max(1.0, 1 / (1 / worth - 1 / count + 1 / own))


class Pools:
    """How much the rows of a batch have in common, through the training rows that rank them.

    Two rows ranked among the same n fall below a given rank with correlation 1 / (n + 2), as in
    Pólya's urn. Rows of different pools, such as Mondrian bins, are independent. That is exact if
    the scores are fixed before the ranking. Weights and the LSPMs' refitting each add to it.
    """

    def __init__(self, dist: PredictiveDistribution, labels: Floats, pit: Floats) -> None:
        source = replace(dist._source.origin, limits=None)
        self._ranked = source.ask(Question.RANKED)[:, 0, 0]
        names = source.ask(Question.BIN)[:, 0, 0]
        _, self._pool, self._sizes = np.unique(names, return_inverse=True, return_counts=True)
        # These have Q = τ, whatever the training set.
        self._is_uninformative = ~dist.informative
        if source.system.effective_rows is not None:
            self._ranked = np.minimum(self._ranked, self._worth_in_the_tails(source, pit))
        leverage = np.where(self._is_uninformative, 0.0, source.ask(Question.LEVERAGE)[:, 0, 0])
        #: The weight of a row's own label in its fitted value.
        self._pull = 1 - 1 / (1 + np.clip(leverage, 0.0, 1e12))
        self._ties = _ties(source, labels, self._pull)

    def effective_rows(self, rows: Indices | slice = slice(None)) -> float:
        """The number of independent rows whose mean is as precise as the mean of these."""
        pool, is_alone = self._pool[rows], self._is_uninformative[rows]
        together = np.bincount(pool, weights=~is_alone)[pool]
        # A group's errors may hang on its own share of the training rows, as with a one-hot column.
        ranked = self._ranked[rows] * np.bincount(pool)[pool] / self._sizes[pool]
        correlation = 1 / (ranked + 2)
        if self._pull[rows].any():
            correlation = self._with_refitting(correlation, rows, float(ranked.max()))
        return float(len(pool) / (1 + np.mean(~is_alone * (together - 1) * correlation)))

    def _with_refitting(self, correlation: Floats, rows: Indices | slice, ranked: float) -> Floats:
        """For the LSPMs, whose test rows share the errors of the coefficients as well."""
        pulls = self._pull[rows][~self._is_uninformative[rows]]
        pull = float(pulls.mean())
        # Least squares has only n (1 − pull) degrees of freedom. A ridge can have more, and then
        # the leverages vary little: their variance is twice the mean square of those across rows.
        lost_freedom = correlation / (1 - pull)
        shared = correlation * (1 + pull) + _PER_LEVERAGE_VARIANCE * np.var(np.log1p(-pulls))
        correlation = np.minimum(lost_freedom, shared)
        if self._ties is not None:
            # Rows with one label and one prediction pass other such blocks all at once. The fit
            # has about ranked * pull coefficients, and so tells at least that many blocks apart.
            same_label, same_block = (_chance_of_a_match(codes[rows]) for codes in self._ties)
            block = min(same_block, same_label / max(1.0, ranked * pull))
            # A group's blocks may also pass those of all other groups, however many rows there are.
            outside = 1 - len(correlation) / len(self._pool)
            movement = max(_PER_TIED_BLOCK * np.sqrt(pull), _PER_BLOCK_OF_A_GROUP * outside)
            correlation = correlation + block * movement
        return np.asarray(np.minimum(correlation, 1.0))

    def _worth_in_the_tails(self, source: SystemSource, pit: Floats) -> Floats:
        """Weighted rows are worth less than their usual count if the heavy ones score far out."""
        # Past every breakpoint, Q's thickness is the row's own share of its pool's weight.
        bounds = source.ask(Question.CDF_BOUNDS, np.array([[LARGEST_LABEL]]))[:, :, 0]
        # Each row's part in the variance of a 90% interval's coverage.
        parts = ~self._is_uninformative * ((np.abs(pit - 0.5) > 0.45) - 0.1) ** 2
        shares = np.bincount(self._pool, parts * (bounds[:, 1] - bounds[:, 0]))
        worth = np.bincount(self._pool, parts) / np.maximum(shares, 1e-300) - 1
        return np.asarray(np.maximum(worth, 0.0)[self._pool])


def _ties(source: SystemSource, labels: Floats, pull: Floats) -> tuple[Indices, Indices] | None:
    """Codes for equal labels, and for equal labels with predictions that a refit could reorder."""
    if not pull.any():
        return None
    distinct, label = np.unique(labels, return_inverse=True)
    if len(distinct) == len(labels):
        return None
    low, high = source.ask(Question.INTERVAL, np.array([[0.5]]))[:, :, 0].T
    is_finite = np.isfinite(low) & np.isfinite(high)
    low, high = np.where(is_finite, [low, high], 0.0)
    reach = pull.mean() * np.mean(high - low)
    _, place = np.unique(np.floor((low / 2 + high / 2) / (reach or 1.0)), return_inverse=True)
    return label, label * len(labels) + place


def _chance_of_a_match(codes: Indices) -> float:
    counts = np.unique(codes, return_counts=True)[1]
    return float(counts @ (counts - 1.0) / max(1, len(codes) * (len(codes) - 1)))


def share_range(share: float, effective_rows: float) -> tuple[float, float]:
    """The Clopper–Pearson interval for a share measured on that many independent rows."""
    hits, misses = share * effective_rows, (1 - share) * effective_rows
    low = special.betaincinv(hits, misses + 1, MISS / 2) if hits else 0.0
    high = special.betaincinv(hits + 1, misses, 1 - MISS / 2) if misses else 1.0
    return float(low), float(high)


def mean_half_width(spread: float, count: int) -> float:
    """Student's range for the mean of independent values with this root mean square deviation."""
    if count < 2:
        return np.nan
    return float(special.stdtrit(count - 1, 1 - MISS / 2) * spread / np.sqrt(count - 1))


def band_half_width(effective_rows: float) -> float:
    """How far the distribution function of uniform values strays from the diagonal, at most."""
    return float(special.kolmogi(MISS) / np.sqrt(effective_rows))


def distance_from_uniform(pit: Floats, weights: Floats | None = None) -> float:
    """The largest gap between the values' distribution function and the diagonal."""
    if weights is None:
        values, heights = np.sort(pit), np.arange(len(pit) + 1) / len(pit)
    else:
        order = np.argsort(pit)
        values, heights = pit[order], np.append(0, np.cumsum(weights[order])) / weights.sum()
    return float(max(np.max(values - heights[:-1]), np.max(heights[1:] - values)))


def uniformity_p_value(distance: float, effective_rows: float) -> float:
    """Below `MISS` exactly when the distance exceeds `band_half_width`."""
    return float(special.kolmogorov(distance * np.sqrt(effective_rows)))


def batch_labels(dist: PredictiveDistribution, y: ArrayLike | None) -> Floats:
    """The true labels of a batch that is to be judged."""
    check_is_distribution(dist)
    if y is None:
        raise ValueError("y is None; give the true labels of the batch")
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
