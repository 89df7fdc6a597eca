"""The boosted models of a SplitCPS saved in format 1. They predict, and are never fitted."""

from typing import NamedTuple

import numpy as np

from ... import _core, _saving
from ..._models import trees
from ..._models.point import LEAST_SCALE
from ..._tables import reading
from ..._tables.values import Kind
from ..._types import Floats, Table

_MISSING = -1e299


@_saving.part("ranked_words")
class RankedWords(NamedTuple):
    """Missing values and words never seen come before all numbers."""

    kinds: list[Kind | None]
    numbers: list[dict[str, float]]

    def features(self, X: Table) -> Floats:
        table = reading.as_mixed(reading.read(X))
        reading.common_kinds(self.kinds, table.kinds)
        for column, words, numbers in zip(table.values.T, table.words, self.numbers, strict=True):
            if words:
                known = np.array([*(numbers.get(word, np.nan) for word in words), np.nan])
                column[:] = reading.look_up(column, known)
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
