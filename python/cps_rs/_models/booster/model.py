"""The booster: how it is fitted, and what it answers."""

from typing import NamedTuple

import numpy as np

from ... import _core, _saving
from ..._types import Floats, Indices
from . import sizes
from .examples import Examples
from .mean import Mean, fit_linked_mean, fit_mean, histogrammed
from .shape import Shape, fit_shape, fit_sizes

#: The spread learns from errors within these multiples of the usual one.
_LEAST_ERROR, _MOST_ERROR = 0.01, 8.0


@_saving.part("booster")
class Booster(NamedTuple):
    """A row's quantiles depend on its mean and its spread alone. Under a monotone constraint, the
    spread ignores that column and the shape rises with the mean, so every quantile obeys it."""

    mean: Mean
    #: Of the logarithm of the error's size, over what is usual at that mean.
    spread: _core.Booster
    shape: Shape

    def quantiles(self, features: Floats, means: Floats) -> Floats:
        """`means` are those of `self.mean.at`."""
        scores = np.zeros(len(features))
        self.spread.add_scores(features, scores)
        return self.shape.at(means, np.exp(scores))


class LeftOut(NamedTuple):
    """What models that had not seen them said of some training rows."""

    rows: Indices
    means: Floats
    #: `Booster.shape.at` turns means and spreads into quantiles.
    spreads: Floats


def deal(
    units: Indices, rng: np.random.Generator, held_from: float = sizes.LARGE
) -> tuple[Indices, int]:
    """Each row's fold, and the number of folds that are left out in turn. No unit is parted.

    That is all of them, or from `held_from` rows on only one.
    """
    numbers = np.cumsum(np.bincount(units) > 0) - 1
    dealt, left_out = sizes.fold_counts(len(units), int(numbers[-1]) + 1, held_from)
    return rng.permutation(numbers[-1] + 1)[numbers[units]] % dealt, left_out


def fit_booster(
    examples: Examples, levels: Floats, seed: int, *, power: float | None = 0.0
) -> tuple[Booster, LeftOut]:
    """`power` is 0 for the squared loss, or from 1 (Poisson) to 2 (gamma) for a Tweedie loss with a
    log link. With None, the rows left out choose."""
    data, rows = histogrammed(examples), examples.left_out
    if power is None:
        mean, means = fit_linked_mean(examples, data, seed)
    else:
        mean, means = fit_mean(examples, data, power, seed)
    is_logarithmic = mean.ceiling is not None
    # A row with no weight still counts a little, in case all those left out have none.
    errors, weights = examples.labels - means, examples.weights[rows] + 1e-12
    usual = fit_sizes(means[rows], errors[rows], weights, is_logarithmic)
    relative, is_seen = np.abs(errors) / usual.at(means), examples.folds == examples.fold_count
    if is_seen.any():
        # The errors of rows that the trees saw are too small, but they show where errors are large.
        relative[is_seen] /= np.mean(examples.weights[is_seen] * relative[is_seen]) or 1.0
    relative = relative.clip(_LEAST_ERROR, _MOST_ERROR)
    spread, scores, _ = _core.Booster.fit(
        data,
        relative / np.mean(examples.weights * relative),
        weights=examples.weights,
        starts=np.zeros((examples.fold_count, len(means))),
        folds=examples.folds,
        boosting=sizes.for_spread(examples, seed + 1),
    )
    left_out = LeftOut(rows, means[rows], np.exp(scores[rows]))
    shape = fit_shape(left_out.means, left_out.spreads, errors[rows], weights, usual, levels)
    if is_logarithmic:
        shape = shape.proportional()
    return Booster(mean, spread, shape.rising() if examples.directions.any() else shape), left_out
