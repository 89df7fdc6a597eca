"""The fitted members of a mixture. Each gives a mean, and most also a distribution of their own."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _core, _saving
from .._tables import arrays
from .._types import Floats, Indices, Table
from . import regressors, smooth, trees
from .additive import Additive
from .booster import Booster, Shape
from .budget import LEVELS
from .dense import Dense
from .labels import Warp, on_grid

#: No mean lies further out than this, in deviations of the warped labels.
_FARTHEST = 1e6


class Output(NamedTuple):
    #: Of the warped label.
    means: Floats
    #: Of the label, if the member's own distribution has weight.
    quantiles: Floats | None = None


class Member(Protocol):
    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        """`owners` says which row of X each row of features stands for."""


@_saving.part("forest_member")
class ForestMember(NamedTuple):
    forest: _core.Forest

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        found = trees.forest_outputs(
            self.forest, features, LEVELS if has_weight else trees.NO_LEVELS
        )
        return Output(warp.forward(found[:, 0]), found[:, 1:] if has_weight else None)


@_saving.part("booster_member")
class BoosterMember(NamedTuple):
    model: Booster
    #: Whether it learned the warped label.
    is_warped: bool

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        means = self.model.mean.at(features)
        quantiles = self.model.quantiles(features, means) if has_weight else None
        return Output(
            self.means(means, warp),
            quantiles if quantiles is None else self.quantiles(quantiles, warp),
        )

    def means(self, own: Floats, warp: Warp) -> Floats:
        return own if self.is_warped else warp.forward(own)

    def quantiles(self, own: Floats, warp: Warp) -> Floats:
        return warp.backward(own) if self.is_warped else own


@_saving.part("linear_member")
class LinearMember(NamedTuple):
    model: smooth.Ridge
    errors: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        means = self.model.predict(features)
        return Output(means, self.quantiles(means, warp) if has_weight else None)

    def quantiles(self, means: Floats, warp: Warp) -> Floats:
        return warp.backward(means[:, None] + self.errors)


@_saving.part("additive_member")
class AdditiveMember(NamedTuple):
    model: Additive
    shape: Shape

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        means = self.model.at(features)
        return Output(warp.forward(means), self.quantiles(means) if has_weight else None)

    def quantiles(self, means: Floats) -> Floats:
        return self.shape.at(means, np.ones(len(means)))


@_saving.part("kernel_member")
class KernelMember(NamedTuple):
    model: smooth.KernelRidge
    errors: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        own, scales = self.model.predict(features).T
        return Output(self.means(own, warp), self.quantiles(own, scales) if has_weight else None)

    def means(self, own: Floats, warp: Warp) -> Floats:
        return within_reach(warp.forward(self.model.space.warp.backward(own)))

    def quantiles(self, own: Floats, scales: Floats) -> Floats:
        return self.model.space.warp.backward(own[:, None] + scales[:, None] * self.errors)


@_saving.part("user_member")
class UserMember(NamedTuple):
    model: Any
    #: None if the regressor takes X as it is.
    dense: Dense | None

    def is_sound(self) -> bool:
        return regressors.offers(self.model, "predict")

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        if self.dense is None:
            own = predictions_of(self.model, X)[owners]
        else:
            own = predictions_of(self.model, self.dense.of(features))
        # Equal rows must get equal means, in whichever batch they come.
        return Output(on_grid(within_reach(warp.forward(own)), 16))


def predictions_of(model: Any, X: Table) -> Floats:
    return regressors.one_per_row(model.predict(X), arrays.length(X), "a member's prediction")


def within_reach(means: Floats) -> Floats:
    return np.minimum(np.maximum(means, -_FARTHEST), _FARTHEST)
