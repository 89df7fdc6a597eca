"""Format 2's default model of SplitCPS: trees for a point, and a forest for its scale."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _core, _saving
from ..._estimators import bases
from ..._estimators.bases import DOUBLE_ROUNDING, BaseModel
from ..._models import trees
from ..._models.labels import Warp
from ..._models.point import TreeScale
from ..._tables.encoder import FILL_INS, TableEncoder
from ..._tables.schema import Schema
from ..._types import Floats, Table


@_saving.part("tree_regressor")
class TreeRegressor(NamedTuple):
    encoder: TableEncoder
    members: list[_core.Boosted]
    weights: Floats
    warp: Warp
    #: The deviation of a normal law as wide as the scaled errors.
    error_spread: float

    @property
    def table_schema(self) -> Schema | None:
        return self.encoder.schema

    def predict(self, X: Table) -> Floats:
        return self.outputs(X, None, False)[0]

    def outputs(self, X: Table, scale: TreeScale | None, widens: bool) -> tuple[Floats, Floats]:
        """Predictions and scales. A row with a value unlike any in tuning pools its fill-ins."""
        features = self.encoder.features(X)
        points, scales = self._outputs(features, scale)
        if filled := self.encoder.filled(features):
            own, own_scales = (
                part.reshape(FILL_INS, -1) for part in self._outputs(filled[1], scale)
            )
            points[filled[0]] = centres = np.sum(own / FILL_INS, axis=0)
            gaps = (own - centres) / self.error_spread * widens
            pooled = np.hypot.reduce(np.vstack([own_scales, gaps]), axis=0) / math.sqrt(FILL_INS)
            scales[filled[0]] = pooled
        return points, scales

    def _outputs(self, features: Floats, scale: TreeScale | None) -> tuple[Floats, Floats]:
        warped = np.zeros(len(features))
        for member, weight in zip(self.members, self.weights, strict=True):
            warped += weight * trees.predictions(member, features)
        points = self.warp.backward(warped)
        return points, np.ones(len(points)) if scale is None else scale.of(features, points)


@_saving.part("tree_model")
@dataclass(frozen=True, eq=False)
class TreeModel(BaseModel):
    """Our own regressor, which shares its features with its automatic scale."""

    regressor: TreeRegressor
    scale: TreeScale | None

    @property
    def table_schema(self) -> Schema | None:
        return self.regressor.table_schema

    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        points, scales = self.regressor.outputs(batch, self.scale, True)
        bases.fill_points(system, points, scales, DOUBLE_ROUNDING, out)

    def predict(self, batch: Table) -> Floats:
        return self.regressor.predict(batch)

    def attributes(self) -> dict[str, Any]:
        return {"estimator_": self.regressor, "scale_": self.scale}
