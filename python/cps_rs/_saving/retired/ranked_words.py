"""The boosted models of a SplitCPS saved in format 1. They predict, and are never fitted."""

from typing import NamedTuple

import numpy as np

from ... import _core, _saving
from ..._models import trees
from ..._models.point import LEAST_SCALE
from ..._tables.readings import Reading
from ..._tables.schema import Schema
from ..._types import Floats, Table
from .readings import ReleasedValues, released_levels

_MISSING = -1e299


@_saving.part("ranked_words")
class RankedWords(NamedTuple):
    """Missing values and words never seen come before all numbers."""

    kinds: list[str | None]
    numbers: list[dict[str, float]]

    def features(self, X: Table) -> Floats:
        pairs = zip(self.kinds, self.numbers, strict=True)
        readings: list[Reading | None] = [
            released_levels(own) if kind == "text" else ReleasedValues(kind) for kind, own in pairs
        ]
        values = np.array(Schema.of(readings).read(X))
        for column, kind, numbers in zip(values.T, self.kinds, self.numbers, strict=True):
            if kind == "text":
                known = np.array([*sorted(numbers.values()), np.nan])
                column[:] = known[np.fmin(column, len(numbers)).astype(np.intp)]
        return np.ascontiguousarray(np.fmax(values, _MISSING))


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
