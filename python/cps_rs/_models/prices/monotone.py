"""A whole distribution whose mean and quantiles never move against some columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _saving
from ..._tables.encoder import TableEncoder
from ..._types import Floats, Indices, Table
from .. import booster, deviance
from ..budget import LEVELS
from ..mixture import LeftOut
from .blend import Blend, fit_blend
from .design import Design


@_saving.part("monotone_model")
@dataclass(frozen=True, eq=False)
class MonotoneModel:
    design: Design
    blend: Blend
    #: It starts from the blend's mean, and adds the spread and the shape.
    booster: booster.Booster

    def is_sound(self) -> bool:
        features = np.zeros((1, len(self.design.is_used)))
        return self.booster.quantiles(features, self._means(features)).shape == (1, len(LEVELS))

    @property
    def encoder(self) -> TableEncoder:
        return self.design.table

    def attributes(self) -> dict[str, Any]:
        return {"weights_": {"boost": self.blend.share, "linear": 1 - self.blend.share}}

    def centres(self, X: Table) -> Floats:
        return self._means(self.design.features(X))

    def quantiles(self, X: Table) -> Floats:
        features = self.design.features(X)
        return self.booster.quantiles(features, self._means(features))

    def _means(self, features: Floats) -> Floats:
        return self.booster.mean.at(features, self.blend.at(features))


def fit_monotone(
    design: Design,
    features: Floats,
    labels: Floats,
    weights: Floats,
    units: Indices,
    rng: np.random.Generator,
) -> tuple[MonotoneModel, LeftOut]:
    examples = design.examples(features, labels, weights, booster.deal(units, rng, np.inf))
    blend, means = fit_blend(
        examples, 1.5 * deviance.suits_log_link(labels), int(rng.integers(2**63))
    )
    model, left_out = booster.fit_booster(
        examples._replace(offsets=means), LEVELS, int(rng.integers(2**63))
    )
    return MonotoneModel(design, blend, model), LeftOut(
        left_out.rows,
        lambda rows: model.shape.at(left_out.means[rows], left_out.spreads[rows]),
        left_out.means,
    )
