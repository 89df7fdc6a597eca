"""The model that SplitCPS brings itself."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _saving
from ..._models.budget import MASSES
from ..._tables.schema import Schema
from ..._types import Floats, Table
from ..bases import LearnedBase, QuantileModel


@_saving.part("mean_regressor")
class MeanRegressor(NamedTuple):
    model: QuantileModel

    @property
    def table_schema(self) -> Schema:
        return self.model.encoder.schema

    def predict(self, X: Table) -> Floats:
        # Unlike a matrix product, this sum is rounded alike for equal rows wherever they stand.
        return np.asarray((self.model.quantiles(X) * MASSES).sum(axis=1))


@_saving.part("default_model")
@dataclass(frozen=True, eq=False)
class DefaultModel(LearnedBase):
    def attributes(self) -> dict[str, Any]:
        found = {**super().attributes(), "estimator_": MeanRegressor(self.model), "scale_": None}
        return {name: value for name, value in found.items() if name != "weights_"}
