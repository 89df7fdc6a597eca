"""The members of the stack. Each gives a mean, and most also a distribution of their own."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _core, _saving
from .._input import arrays, readers
from .._types import Floats, Indices, Table
from . import regressors, smooth, trees
from .bases import LEVELS
from .encoder import TableEncoder
from .labels import Warp
from .training import FOLDS, Training, folds_of, out_of_fold
from .trees import P

NAMES = ("forest", "kernel", "linear")
#: The smooth members learn from at most this many rows.
_MOST_KERNEL_ROWS = P.get("kmost", 10_000)
_MOST_LINEAR_ROWS = 30_000
#: No mean lies further out than this, in deviations of the warped labels.
_FARTHEST = 1e6


class Member(Protocol):
    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> tuple[Floats, Floats | None]:
        """The means of the warped label and, if it has weight, the quantiles of the label."""


@_saving.part("forest_member")
class ForestMember(NamedTuple):
    forest: _core.Forest

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> tuple[Floats, Floats | None]:
        found = trees.forest_outputs(
            self.forest, features, LEVELS if has_weight else trees.NO_LEVELS
        )
        return warp.forward(found[:, 0]), found[:, 1:] if has_weight else None


@_saving.part("boosted_member")
class BoostedMember(NamedTuple):
    model: _core.Boosted

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> tuple[Floats, None]:
        return trees.predictions(self.model, features), None


@_saving.part("linear_member")
class LinearMember(NamedTuple):
    model: smooth.Ridge
    errors: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> tuple[Floats, Floats | None]:
        means = self.model.predict(features)
        return means, self.quantiles(means, warp) if has_weight else None

    def quantiles(self, means: Floats, warp: Warp) -> Floats:
        return warp.backward(means[:, None] + self.errors)


@_saving.part("kernel_member")
class KernelMember(NamedTuple):
    model: smooth.KernelRegression
    errors: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> tuple[Floats, Floats | None]:
        own, scales = self.model.predict(features)
        return self.means(own, warp), self.quantiles(own, scales) if has_weight else None

    def means(self, own: Floats, warp: Warp) -> Floats:
        return _within_reach(warp.forward(self.model.warp.backward(own)))

    def quantiles(self, own: Floats, scales: Floats) -> Floats:
        return self.model.warp.backward(own[:, None] + scales[:, None] * self.errors)


@_saving.part("user_member")
class UserMember(NamedTuple):
    model: Any
    #: None if the regressor takes X as it is.
    dense: smooth.Dense | None

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> tuple[Floats, None]:
        if self.dense is None:
            own = _predict(self.model, X)[owners]
        else:
            own = _predict(self.model, self.dense.of(features))
        # Equal rows must get equal means, in whichever batch they come.
        return np.round(_within_reach(warp.forward(own)) * 2**16) / 2**16, None


def _predict(model: Any, X: Table) -> Floats:
    return regressors.one_per_row(model.predict(X), arrays.length(X), "a member's prediction")


def _within_reach(means: Floats) -> Floats:
    return np.minimum(np.maximum(means, -_FARTHEST), _FARTHEST)


class Fit(NamedTuple):
    name: str
    member: Member
    #: Left-out means of the stack's rows, and left-out quantiles of the judged ones.
    means: Floats
    quantiles: Floats | None = None


class Members:
    """The checked setting `members`."""

    def __init__(self, members: Any) -> None:
        listed = list(NAMES) if isinstance(members, str) and members == "auto" else members
        if not (isinstance(listed, list | tuple) and listed and all(map(_is_member, listed))):
            raise ValueError(
                f'members is {members!r:.200}; use "auto", or a list of "forest", "kernel", '
                '"linear" and regressors'
            )
        self.names = {name for name in listed if isinstance(name, str)}
        self.regressors = [model for model in listed if not isinstance(model, str)]
        self.count = len(self.names) + len(self.regressors)
        self.is_quick = self.names == {"forest"} and not self.regressors
        self.tree_count = P.get("qtrees", 40) if self.is_quick else P.get("trees", 80)
        self.kernel: smooth.KernelChoice | None = None

    def fit(
        self,
        X: Table,
        encoder: TableEncoder,
        training: Training,
        labels: Floats,
        stacked: Indices,
        judged: Indices,
        tick: Callable[[], None],
    ) -> tuple[Warp, list[Fit]]:
        """`stacked` are positions among the rows, and `judged` among those."""
        fits, warp, features = [], Warp.straight(labels), training.features[stacked]
        if "forest" in self.names:
            grown = trees.grow_forest(
                training, labels, self.tree_count, P.get("leafA", 1), P.get("triesA", 1.0)
            )
            means = grown.out_of_bag(stacked, trees.NO_LEVELS)[:, 0]
            quantiles = grown.out_of_bag(stacked[judged], LEVELS)[:, 1:]
            warp = Warp.learn(labels[stacked], means) if P.get("warp", 1) else warp
            boosted, left_out = trees.boost(
                training, warp.forward(labels), P.get("qeffort", 0.5) if self.is_quick else 1.0
            )
            fits += [Fit("forest", ForestMember(grown.forest), warp.forward(means), quantiles)]
            fits += [Fit("forest", BoostedMember(boosted), left_out[stacked])]
            tick()
        own, own_labels = training.subset(stacked), labels[stacked]
        if "linear" in self.names or (self.is_quick and P.get("trend", 0)):
            rows, targets = own.sample(_MOST_LINEAR_ROWS), warp.forward(own_labels)
            ridge, left_out = smooth.fit_ridge(encoder, own.subset(rows), targets[rows])
            means = left_out if len(rows) == len(own) else ridge.predict(features)
            means[rows] = left_out
            linear = LinearMember(ridge, np.quantile(targets - means, LEVELS))
            fits += [Fit("linear", linear, means, linear.quantiles(means[judged], warp))]
            tick()
        if "kernel" in self.names:
            rows = own.sample(_MOST_KERNEL_ROWS)
            self.kernel = smooth.KernelChoice.learn(encoder, own.subset(rows), own_labels[rows])
            model, left_out, own_scales = smooth.fit_kernel(
                self.kernel, own.subset(rows), own_labels[rows]
            )
            means, scales = (
                (left_out, own_scales) if len(rows) == len(own) else model.predict(features)
            )
            means[rows] = left_out
            kernel = KernelMember(
                model, np.quantile((model.warp.forward(own_labels) - means) / scales, LEVELS)
            )
            fits += [
                Fit(
                    "kernel",
                    kernel,
                    kernel.means(means, warp),
                    kernel.quantiles(means[judged], scales[judged]),
                )
            ]
            tick()
        for template in self.regressors:
            member, means = _fit_regressor(
                template, readers.take(X, stacked), encoder, own, own_labels
            )
            name, taken = type(template).__name__, {fit.name for fit in fits}
            name = next(
                own
                for own in (name, *(f"{name}_{at}" for at in range(2, self.count + 2)))
                if own not in taken
            )
            fits += [Fit(name, member, _within_reach(warp.forward(means)))]
            tick()
        return warp, fits


def _is_member(member: Any) -> bool:
    if isinstance(member, str):
        return member in NAMES
    return regressors.offers(member, "fit") and regressors.offers(member, "predict")


def _fit_regressor(
    template: Any, X: Table, encoder: TableEncoder, training: Training, labels: Floats
) -> tuple[UserMember, Floats]:
    """A regressor gets X as it is if it can take that, and otherwise our encoding of it."""
    groups = None if training.unit_count == len(training) else training.units

    def fit_on(inputs: Table) -> tuple[Any, Floats]:
        def trained(rows: Indices) -> Any:
            own = None if groups is None else groups[rows]
            return regressors.fitted(
                template, readers.take(inputs, rows), labels[rows], own, {}, training.rng
            )

        model, folds = (
            trained(np.arange(len(labels))),
            folds_of(training.units, FOLDS, training.rng),
        )
        return model, out_of_fold(
            folds, lambda rows, held: _predict(trained(rows), readers.take(inputs, held))
        )

    dense = smooth.Dense.learn(encoder, training.features, labels, smooth.MOST_LINEAR_COLUMNS, 32)
    try:
        model, means = fit_on(X)
        return UserMember(model, None), means
    except Exception:  # Each library refuses text and missing values in its own way.
        model, means = fit_on(dense.of(training.features))
        return UserMember(model, dense), means
