"""The mean: a trend, and trees that mend it."""

from typing import NamedTuple

import numpy as np

from ... import _core, _saving
from ..._types import Floats
from ..deviance import deviance, least_mean, log_ceiling
from ..labels import coarse, on_grid
from . import sizes
from .examples import Examples
from .trend import Trend, average, fit_trends

#: A score on a log scale lies at most this far below that of the average row.
_DEEPEST = 30.0
#: The smaller trees that are tried beside the largest, as shares of its leaves.
_TRIED_SIZES = (1 / 4, 1 / 24)


@_saving.part("boosted_mean")
class Mean(NamedTuple):
    """The score is the mean in its own unit, or the logarithm of that."""

    trend: Trend
    trees: _core.Booster
    origin: float
    unit: float
    #: With a logarithm, the highest score. An exponential would blow a far row up.
    ceiling: float | None
    #: With a logarithm, the lowest score.
    floor: float

    def at(self, features: Floats, offsets: Floats | None = None) -> Floats:
        scores = self.trend.at(features)
        self.trees.add_scores(features, scores)
        return self.of(scores, offsets)

    def of(self, scores: Floats, offsets: Floats | None) -> Floats:
        if self.ceiling is None:
            means = self.origin + self.unit * scores
            return means if offsets is None else means + offsets
        means = self.unit * np.exp(np.minimum(np.maximum(scores, self.floor), self.ceiling))
        return means if offsets is None else means * np.exp(offsets)


def histogrammed(examples: Examples) -> _core.Histogrammed:
    return _core.Histogrammed(
        examples.features,
        level_counts=examples.level_counts.tolist(),
        most_edges=sizes.most_edges(len(examples.labels)),
    )


def fit_mean(
    examples: Examples, data: _core.Histogrammed, power: float, seed: int
) -> tuple[Mean, Floats]:
    """Also returns each row's mean, by the model that left it out if one did."""
    own, origin, unit = _standardised(examples, power)
    ceiling = log_ceiling(own.labels) if power else None
    floor = _log_floor(own.labels) if power else 0.0
    trends = fit_trends(own, power, np.inf if ceiling is None else ceiling)
    starts = np.array([trend.at(own.features) for trend in trends])

    def boost(boosting: sizes.Boosting) -> tuple[_core.Booster, Floats, float]:
        return _core.Booster.fit(
            data, own.labels, weights=own.weights, starts=starts, folds=own.folds, boosting=boosting
        )

    # Where the columns explain little, large trees are mostly noise. A few long steps show it.
    boosting = sizes.for_mean(own, power, seed)
    trial = boosting._replace(rate=0.2, most_trees=8)
    least = boost(trial)[2]
    for leaves in dict.fromkeys(max(3, int(share * trial.leaves)) for share in _TRIED_SIZES):
        if (loss := boost(trial._replace(leaves=leaves))[2]) > least:
            break
        boosting, least = boosting._replace(leaves=leaves), loss
    trees, scores, _ = boost(boosting)
    mean = Mean(average(trends), trees, origin, unit, ceiling, floor)
    return mean, mean.of(scores, examples.offsets)


def _log_floor(labels: Floats) -> float:
    return float(coarse(np.log([max(least_mean(labels), np.exp(-_DEEPEST))]))[0])


def fit_linked_mean(examples: Examples, data: _core.Histogrammed, seed: int) -> tuple[Mean, Floats]:
    """By squares or by Poisson's loss, whichever does better on the rows left out."""
    positive = examples._replace(labels=np.maximum(examples.labels, 0))
    fits = [fit_mean(examples, data, 0.0, seed), fit_mean(positive, data, 1.0, seed)]
    rows, unit = examples.left_out, positive.labels.mean()
    # A power halfway between the two favours neither.
    return min(
        fits, key=lambda fit: deviance(positive.labels[rows] / unit, fit[1][rows] / unit, 0.5)
    )


def _standardised(examples: Examples, power: float) -> tuple[Examples, float, float]:
    """With no offsets, and labels of about 1. Also returns their origin and unit."""
    weights, labels = examples.weights, examples.labels - examples.offsets
    if power:
        # A total over an exposure e is a rate, whose variance falls in proportion to e.
        labels = examples.labels / np.exp(examples.offsets)
        weights = weights * np.exp(examples.offsets - examples.offsets.max())
    shares = weights / weights.sum()
    origin = 0.0 if power else float(np.sum(shares * labels))
    unit = float(np.sum(shares * np.abs(labels - origin))) or 1.0
    # Rounding gives the same bits in any unit, and so the same cuts.
    labels = (coarse if power else on_grid)((labels - origin) / unit, 30)
    own = examples._replace(labels=labels, weights=shares * len(shares))
    return own._replace(offsets=np.zeros(len(shares))), origin, unit
