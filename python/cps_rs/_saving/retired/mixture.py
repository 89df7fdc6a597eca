"""Format 2's mixture, whose forests read every member's mean and the kernel's scale."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ..._models import mixing, trees
from ..._models.budget import LEVELS
from ..._models.labels import Warp
from ..._models.members import KernelMember, Member, Output
from ..._tables.encoder import TableEncoder
from ..._types import Floats, Indices, Table
from ..format import part


@part("constant_member")
class ConstantMember(NamedTuple):
    quantiles: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        count = len(features)
        return Output(np.zeros(count), np.tile(self.quantiles, (count, 1)) if has_weight else None)


@part("boosted_member")
class BoostedMember(NamedTuple):
    model: _core.Boosted

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        return Output(trees.predictions(self.model, features))


@part("mixture")
@dataclass(frozen=True, eq=False)
class WideMixture:
    encoder: TableEncoder
    warp: Warp
    members: list[Member]
    shares: Floats
    label_forest: _core.Forest | None
    error_forest: _core.Forest | None
    #: The quantiles of all rows' distances from the stacked mean. Theirs is the last weight.
    pooled_errors: Floats
    weights: Floats
    #: Equal quantiles are spread apart, except at these values.
    atoms: Floats
    contributions: dict[str, float]

    def attributes(self) -> dict[str, Any]:
        return {"weights_": dict(self.contributions)}

    def quantiles(self, X: Table) -> Floats:
        quantiles = mixing.quantiles_of(X, self.encoder, self._quantiles)
        _core.spread_ties(quantiles, self.atoms)
        return quantiles

    def centres(self, X: Table) -> Floats:
        return self.quantiles(X)[:, len(LEVELS) // 2]

    def _quantiles(self, X: Table, owners: Indices, features: Floats) -> Floats:
        outputs = [
            member.outputs(X, owners, features, self.warp, weight > 0)
            for member, weight in zip(self.members, self.weights, strict=False)
        ]
        means = np.column_stack([own.means for own in outputs])
        stacked = (means * self.shares).sum(axis=1, keepdims=True)
        kernels = (member for member in self.members if isinstance(member, KernelMember))
        scales = [kernel.model.predict(features)[:, 1] for kernel in kernels]
        repeats = [stacked] * (1 + int(math.sqrt(features.shape[1]) / 2))
        widened = np.column_stack([features, means, *scales, *repeats])
        components = [own.quantiles for own in outputs if own.quantiles is not None]
        if self.label_forest is not None:
            components.append(trees.forest_outputs(self.label_forest, widened, LEVELS)[:, 1:])
        if self.error_forest is not None:
            errors = trees.forest_outputs(self.error_forest, widened, LEVELS)[:, 1:]
            components.append(self.warp.backward(stacked + errors))
        if self.weights[-1]:
            components.append(self.warp.backward(stacked + self.pooled_errors))
        return mixing.mix(components, self.weights[self.weights > 0])
