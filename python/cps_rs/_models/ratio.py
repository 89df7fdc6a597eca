"""The likelihood ratio of objects in use to objects in training: given, or estimated."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from .. import _core, _saving
from .._tables import arrays, categories, readers, schema
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Table
from . import smooth, trees
from .booster import deal
from .booster.mean import Mean, fit_mean, histogrammed
from .fitting import examples_of
from .labels import coarse
from .training import Training, folds_of

#: Leaves room for sums of weights.
_LARGEST = 1e290
#: The gain in log likelihood, on rows left out, from which a shift is believed.
_CLEAR_GAIN = 4.0
_MOST_ROWS = 20_000
#: More rows of one side add little, and push the trees' shares to where they are clipped.
_MOST_IMBALANCE = 8
#: A category of this many units would have had its code whichever rows were drawn.
_COMMON = 10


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
    #: Format 2 holds the plain trees.
    boosted: Mean | _core.Boosted
    slopes: Floats
    #: The least and greatest log odds. Beyond the tuning rows' own, nothing is known.
    limits: Floats

    def is_sound(self) -> bool:
        return len(self.limits) == 2 and _saving.are_below(
            self.linear.dense.sources, len(self.encoder.is_code)
        )

    def of(self, X: Table) -> Floats:
        features = _features(self.encoder, X)
        if isinstance(self.boosted, Mean):
            boosted = self.boosted.at(features)
        else:
            boosted = trees.predictions(self.boosted, features)
        log_odds = (_basis(self.linear.predict(features), boosted) * self.slopes).sum(axis=1)
        return np.asarray(np.exp(np.clip(log_odds, *self.limits)))


def _as_table(X: Table) -> Table:
    """A vector, such as precomputed predictions, is one column, and an image is one row."""
    if not hasattr(X, "shape") and all(map(np.isscalar, X[:1])):
        X = np.asarray(X)
    is_flat = len(getattr(X, "shape", (0, 0))) == 2
    return X if is_flat else np.asarray(X).reshape(len(X), -1)


def _features(encoder: TableEncoder, X: Table) -> Floats:
    """New and missing categories join the rare ones."""
    features = encoder.features(_as_table(X))
    features[np.isnan(features) & encoder.is_code] = categories.CODES - 1
    return features


def _encoder(X: Table, units: Indices, rng: np.random.Generator) -> tuple[TableEncoder, Indices]:
    """An encoder, and the rows of X that it treats as it will treat new ones.

    A rare category has a code only because it was seen. Beside the rows in which it was, any
    others would seem shifted, so those rows are then set aside.
    """
    X = _as_table(X)
    encoder, features = TableEncoder.learn(X, np.zeros(len(units)), units, rng)
    spreads = (
        np.unique(np.unique(np.column_stack([codes, units]), axis=0)[:, 0], return_counts=True)[1]
        for codes in features.T[encoder.is_code]
    )
    if units.max() < 2 or all(np.sum(counts < _COMMON) <= 1 for counts in spreads):
        return encoder, np.arange(len(units))
    is_aside = folds_of(units, 3, rng) == 0
    aside = np.flatnonzero(is_aside)
    learned = TableEncoder.learn(readers.take(X, aside), np.zeros(len(aside)), units[aside], rng)
    return learned.encoder, np.flatnonzero(~is_aside)


def _units_like(own: Floats, units: Indices, others: Floats) -> Indices:
    """The groups of objects from use, if columns that are constant in a group tell them apart.

    Otherwise the trees would know each of these groups by heart, and take that for a shift.
    """
    own, others = np.nan_to_num(own), np.nan_to_num(others)
    _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
    is_constant = np.all(own == own[firsts[places]], axis=0)
    if len(firsts) == len(own) or len(np.unique(own[:, is_constant], axis=0)) < len(firsts) / 2:
        return np.arange(len(others))
    return np.unique(others[:, is_constant], axis=0, return_inverse=True)[1].ravel()


def _basis(linear: Floats, boosted: Floats) -> Floats:
    share = np.clip(boosted, 0.02, 0.98)
    return np.column_stack([linear, np.log(share / (1 - share)), np.ones(len(share))])


def estimate(
    X: Table, units: Indices, target: Table, rng: np.random.Generator
) -> EstimatedRatio | None:
    """None if the rows show no shift."""
    if not arrays.length(target):
        raise ValueError("X_target has no rows; pass objects like those to be predicted")
    encoder, rows = _encoder(X, units, rng)
    try:
        with schema.quietly(False):
            others = _features(encoder, target)
    except ValueError as error:
        raise ValueError(f"in X_target: {error}") from error
    most = min(_MOST_ROWS, _MOST_IMBALANCE * min(len(rows), len(others)))
    rows, others = rng.permutation(rows)[:most], rng.permutation(others)[:most]
    own, units = _features(encoder, X)[rows], units[rows]
    features, group_size = np.vstack([own, others]), len(units) / len(np.unique(units))
    is_target = (np.arange(len(features)) >= len(rows)).astype(float)
    units = np.concatenate([units, units.max() + 1 + _units_like(own, units, others)])
    training = Training(features, encoder.is_code, units, rng)
    linear, linear_scores = smooth.fit_ridge(encoder, training, is_target)
    examples = examples_of(encoder, training, is_target, deal(units, rng, np.inf))
    boosted, boosted_scores = fit_mean(examples, histogrammed(examples), 0.0, training.seed())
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
    # The rows of a group may all be the same piece of evidence.
    if loss(start)[0] - found.fun < _CLEAR_GAIN * group_size:
        return None
    slopes = coarse(found.x - start)
    log_odds = basis @ slopes
    return EstimatedRatio(
        encoder, linear, boosted, slopes, coarse(np.quantile(log_odds, [0.0, 0.995]))
    )
