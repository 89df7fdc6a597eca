"""The boosted models of a SplitCPS saved in format 1. They predict, and are never fitted."""

from typing import NamedTuple

import numpy as np

from .. import _core, _saving
from .._input import tables
from .._input.values import Kind
from .._types import Floats, Table
from . import trees
from .point import LEAST_SCALE

_MISSING = -1e299


@_saving.part("ranked_words")
class RankedWords(NamedTuple):
    """Missing values and words never seen come before all numbers."""

    kinds: list[Kind | None]
    numbers: list[dict[str, float]]

    def features(self, X: Table) -> Floats:
        table = tables.as_mixed(tables.read(X))
        tables.common_kinds(self.kinds, table.kinds)
        for column, words, numbers in zip(table.values.T, table.words, self.numbers, strict=True):
            if words:
                known = np.array([*(numbers.get(word, np.nan) for word in words), np.nan])
                column[:] = tables.look_up(column, known)
        return np.fmax(table.values, _MISSING)


@_saving.part("boosted_regressor")
class BoostedRegressor(NamedTuple):
    layout: RankedWords
    trees: _core.Boosted

    def predict(self, X: Table) -> Floats:
        return trees.predictions(self.trees, self.layout.features(X))


@_saving.part("boosted_scale")
class BoostedScale(NamedTuple):
    layout: RankedWords | None
    trees: _core.Boosted
    size: float

    def of(self, X: Table, predictions: Floats) -> Floats:
        columns = [predictions] if self.layout is None else [predictions, self.layout.features(X)]
        relative = np.exp(trees.predictions(self.trees, np.column_stack(columns)))
        return np.maximum(self.size * relative, LEAST_SCALE * self.size)
