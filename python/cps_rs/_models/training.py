"""The tuning rows as every learner takes them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from .. import _core
from .._types import Floats, Indices, Mask
from .budget import Budget


class Training:
    """Rows of one *unit*, which is a group or else a single row, are never parted by a fold.

    Trees cut the `rising` columns only where the target rises with them.
    """

    def __init__(
        self,
        features: Floats,
        is_code: Mask,
        units: Indices,
        rng: np.random.Generator,
        rising: Sequence[int] = (),
    ):
        self.features, self.is_code, self.units, self.rng = features, is_code, units, rng
        self.budget = Budget(len(features))
        self._rising = list(rising)

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def binned(self) -> _core.Binned:
        return _core.Binned(self.features, self.is_code.tolist(), rising=self._rising)

    @cached_property
    def unit_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.units)))

    def seed(self) -> int:
        return int(self.rng.integers(2**63))

    def subset(self, rows: Indices) -> Training:
        if len(rows) == len(self):
            return self
        return Training(self.features[rows], self.is_code, self.units[rows], self.rng, self._rising)

    def sample(self, most: int) -> Indices:
        """The sorted positions of at most this many rows, in whole units if those are small."""
        if len(self) <= most:
            return np.arange(len(self))
        order = np.argsort(self.rng.permutation(self.units.max() + 1)[self.units], kind="stable")
        is_coarse = self.unit_count * most < 50 * len(self)
        return np.sort((self.rng.permutation(len(self)) if is_coarse else order)[:most])

    def beside(self, extra: Floats, rising: Sequence[int] = ()) -> Training:
        """The same rows with more features."""
        is_code = np.append(self.is_code, np.zeros(extra.shape[1], dtype=bool))
        return Training(np.hstack([self.features, extra]), is_code, self.units, self.rng, rising)


def units_of(groups: Indices | None, count: int) -> Indices:
    return np.arange(count) if groups is None else groups


def folds_of(units: Indices, count: int, rng: np.random.Generator) -> Indices:
    distinct, own = np.unique(units, return_inverse=True)
    return np.asarray(rng.permutation(len(distinct))[own] % count)


def out_of_fold(folds: Indices, predict: Callable[[Indices, Indices], Floats]) -> Floats:
    """Predictions by models that did not see the row, whose errors are like those to come."""
    parts = []
    for fold in np.unique(folds):
        held, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        parts.append(predict(others if len(others) else held, held))
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]
