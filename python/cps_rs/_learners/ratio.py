"""The likelihood ratio of objects in use to objects in training: given, or estimated."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from .. import _core, _saving
from .._input import arrays
from .._types import Floats, Indices, Table
from . import smooth, trees
from .encoder import TableEncoder
from .labels import coarse
from .training import Training

#: Leaves room for sums of weights.
_LARGEST = 1e290
#: The gain in log likelihood, on rows left out, from which a shift is believed.
_CLEAR_GAIN = 4.0
_MOST_ROWS = 20_000


@_saving.part("given_ratio")
class GivenRatio(NamedTuple):
    function: Callable[[Any], Any]

    def of(self, X: Table) -> Floats:
        name, count = "likelihood_ratio(X)", arrays.length(X)
        hint = "a ratio must be finite and at least 0"
        ratios = arrays.within(self.function(X), name, 0.0, _LARGEST, hint)
        if ratios.size != count or ratios.ndim > 2:
            raise ValueError(f"{name} has shape {ratios.shape}; give one for each of {count} rows")
        return ratios.reshape(count)


@_saving.part("estimated_ratio")
class EstimatedRatio(NamedTuple):
    """The odds that an object is from use, by a linear score and boosted trees."""

    encoder: TableEncoder
    linear: smooth.Ridge
    boosted: _core.Boosted
    slopes: Floats
    #: The least and greatest log odds. Beyond the tuning rows' own, nothing is known.
    limits: Floats

    def of(self, X: Table) -> Floats:
        features = self.encoder.features(X)
        scores = self.linear.predict(features), trees.predictions(self.boosted, features)
        log_odds = (_basis(*scores) * self.slopes).sum(axis=1)
        return np.exp(np.clip(log_odds, *self.limits))


def _basis(linear: Floats, boosted: Floats) -> Floats:
    share = np.clip(boosted, 0.02, 0.98)
    return np.column_stack([linear, np.log(share / (1 - share)), np.ones(len(share))])


def estimate(
    X: Table, units: Indices, target: Table, rng: np.random.Generator
) -> EstimatedRatio | None:
    """None if the rows show no shift."""
    if not arrays.length(target):
        raise ValueError("X_target has no rows; pass objects like those to be predicted")
    encoder, own = TableEncoder.learn(X, np.zeros(len(units)), units, rng)
    try:
        others = encoder.features(target)
    except ValueError as error:
        raise ValueError(f"in X_target: {error}") from error
    rows, others = rng.permutation(len(own))[:_MOST_ROWS], rng.permutation(others)[:_MOST_ROWS]
    features = np.vstack([own[rows], others])
    is_target = (np.arange(len(features)) >= len(rows)).astype(float)
    units = np.concatenate([units[rows], units.max() + 1 + np.arange(len(others))])
    training = Training(features, encoder.is_code, units, rng)
    linear, linear_scores = smooth.fit_ridge(encoder, training, is_target)
    boosted, boosted_scores = trees.boost(training, is_target)
    basis = _basis(linear_scores, boosted_scores)

    def loss(slopes: Floats) -> tuple[float, Floats]:
        log_odds = basis @ slopes
        total = (
            np.sum(np.logaddexp(0, log_odds) - is_target * log_odds) + slopes[:2] @ slopes[:2] / 100
        )
        return total, (expit(log_odds) - is_target) @ basis + [*slopes[:2] / 50, 0]

    start = np.array([0.0, 0.0, np.log(len(others) / len(rows))])
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None), (0, None), (None, None)]
    )
    if loss(start)[0] - found.fun < _CLEAR_GAIN:
        return None
    slopes = coarse(found.x - start)
    log_odds = basis @ slopes
    return EstimatedRatio(
        encoder, linear, boosted, slopes, coarse(np.quantile(log_odds, [0.0, 0.995]))
    )
