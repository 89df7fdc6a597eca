"""Forests, with sizes that follow from the numbers of rows and columns."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Floats, Indices
from .training import Training

NO_LEVELS = np.empty(0)
#: How much a split's change of spread and of quantiles counts beside its change of mean.
_SHAPE = 1.5


class Grown(NamedTuple):
    """A forest, and what it takes to predict its own rows with the trees that did not see them."""

    forest: _core.Forest
    training: Training
    sampling: tuple[int, float]

    def out_of_bag(self, rows: Indices, levels: Floats) -> Floats:
        """Each row's mean, and then its quantiles."""
        out, units = np.empty((len(rows), 1 + len(levels))), self.training.units[rows]
        out_of_bag = self.sampling, units.astype(np.uint32)
        self.forest.predict(
            self.training.features[rows], levels=levels, out=out, out_of_bag=out_of_bag
        )
        return out


def grow_forest(
    training: Training, targets: Floats, trees: int, least_leaf: int, share: float = 1.0
) -> Grown:
    """`share` of the columns are tried at each node."""
    rows, budget = len(training), training.budget
    sampling = training.seed(), min(budget.forest_share, budget.tree_rows / rows)
    forest = _core.Forest(
        training.binned,
        np.ascontiguousarray(targets),
        units=training.units.astype(np.uint32),
        trees=trees,
        tries=share,
        least_leaf=max(least_leaf, round(rows * sampling[1] / (2 * budget.most_leaves))),
        shape=_SHAPE,
        sampling=sampling,
    )
    return Grown(forest, training, sampling)


def forest_outputs(forest: _core.Forest, features: Floats, levels: Floats) -> Floats:
    out = np.empty((len(features), 1 + len(levels)))
    forest.predict(features, levels=levels, out=out)
    return out


def predictions(model: _core.Boosted, features: Floats) -> Floats:
    out = np.empty(len(features))
    model.predict(features, out)
    return out
