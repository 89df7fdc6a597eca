"""The members of the stack. Each gives a mean, and most also a distribution of their own."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _core, _saving
from .._estimators.bases import LEVELS
from .._tables import arrays, readers
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Table
from . import regressors, smooth, trees
from .dense import Dense
from .kernel.tuning import QUICK, THOROUGH
from .labels import Warp
from .training import FOLDS, Training, folds_of, out_of_fold

NAMES = ("forest", "kernel", "linear")
#: The smooth members learn from at most this many rows.
_MOST_KERNEL_ROWS = 10_000
#: The stack and the forests around it learn from at most this many rows.
_MOST_STACKED_ROWS = 100_000
_MOST_JUDGED_ROWS = 3000
_MOST_LINEAR_ROWS = 30_000
#: The rows that tune a rough kernel, which are also its rank, and those that tune a careful one.
_ROUGH_ROWS, _CAREFUL_ROWS = 500, 3072
_RANK, _LEADING_RANK = 1000, 2400
#: The rough kernel's error over that of its best rival.
_CLEAR_LEAD, _LEAD, _NEAR, _HOPEFUL = 0.8, 0.97, 1.1, 1.3
#: In deviations of the warped labels.
_LOW_ERROR = 0.25
#: No mean lies further out than this, in deviations of the warped labels.
_FARTHEST = 1e6


class Output(NamedTuple):
    #: Of the warped label.
    means: Floats
    #: Of the label, if the member's own distribution has weight.
    quantiles: Floats | None = None
    #: A hint for the forests at how far off each mean may be.
    scales: Floats | None = None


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


@_saving.part("constant_member")
class ConstantMember(NamedTuple):
    """A tree with no cut: what is left to say where the columns say nothing."""

    quantiles: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        count = len(features)
        return Output(np.zeros(count), np.tile(self.quantiles, (count, 1)) if has_weight else None)


@_saving.part("boosted_member")
class BoostedMember(NamedTuple):
    model: _core.Boosted

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        return Output(trees.predictions(self.model, features))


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


@_saving.part("kernel_member")
class KernelMember(NamedTuple):
    model: smooth.KernelRidge
    errors: Floats

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        own, scales = self.model.predict(features).T
        return Output(
            self.means(own, warp), self.quantiles(own, scales) if has_weight else None, scales
        )

    @property
    def deviation(self) -> float:
        """That of a normal law with the central 90% of the scaled errors."""
        return max(float(np.ptp(np.interp([0.05, 0.95], LEVELS, self.errors))) / 3.29, 1e-6)

    def means(self, own: Floats, warp: Warp) -> Floats:
        return _within_reach(warp.forward(self.model.space.warp.backward(own)))

    def quantiles(self, own: Floats, scales: Floats) -> Floats:
        return self.model.space.warp.backward(own[:, None] + scales[:, None] * self.errors)


@_saving.part("user_member")
class UserMember(NamedTuple):
    model: Any
    #: None if the regressor takes X as it is.
    dense: Dense | None

    def outputs(
        self, X: Table, owners: Indices, features: Floats, warp: Warp, has_weight: bool
    ) -> Output:
        if self.dense is None:
            own = _predict(self.model, X)[owners]
        else:
            own = _predict(self.model, self.dense.of(features))
        # Equal rows must get equal means, in whichever batch they come.
        return Output(np.round(_within_reach(warp.forward(own)) * 2**16) / 2**16)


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
    #: How much larger its errors will be than these, because it chose settings on these rows.
    #: Below 1, it gives the member the benefit of the doubt.
    optimism: float = 1.0
    scales: Floats | None = None


class Rows(NamedTuple):
    """The rows that the stack learns from."""

    encoder: TableEncoder
    training: Training
    labels: Floats
    #: The positions of those that judge the mixture.
    judged: Indices
    warp: Warp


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

    def tree_count(self, rows: int) -> int:
        """Fewer trees for many rows bound the model's size."""
        return 48 if self.is_quick else int(np.clip(4e6 / rows, 64, 120))

    def fit(
        self,
        X: Table,
        encoder: TableEncoder,
        training: Training,
        labels: Floats,
        tick: Callable[[], None],
    ) -> tuple[Rows, list[Fit]]:
        stacked = training.sample(_MOST_STACKED_ROWS)
        own, fits = training.subset(stacked), []
        rows = Rows(
            encoder, own, labels[stacked], own.sample(_MOST_JUDGED_ROWS), Warp.straight(labels)
        )
        if "forest" in self.names:
            grown = trees.grow_forest(training, labels, self.tree_count(len(labels)), 1)
            means = grown.out_of_bag(stacked, trees.NO_LEVELS)[:, 0]
            quantiles = grown.out_of_bag(stacked[rows.judged], LEVELS)[:, 1:]
            rows = rows._replace(warp=Warp.learn(rows.labels, means))
            effort = 0.5 if self.is_quick else 1.5
            boosted, left_out = trees.boost(training, rows.warp.forward(labels), effort)
            fits += [Fit("forest", ForestMember(grown.forest), rows.warp.forward(means), quantiles)]
            fits += [Fit("forest", BoostedMember(boosted), left_out[stacked]), _fit_constant(rows)]
            tick()
        if "linear" in self.names:
            fits += [_fit_linear(rows)]
            tick()
        elif "forest" in self.names:
            # Trees cannot cut along a trend, unless it is one of their columns.
            fits += [_fit_linear(rows)._replace(name="forest", quantiles=None)]
        if "kernel" in self.names:
            fits += [_fit_kernel(rows, fits)]
            tick()
        for template in self.regressors:
            member, means = _fit_regressor(template, readers.take(X, stacked), rows)
            name, count = (
                type(template).__name__,
                sum(fit.name.split("#")[0] == type(template).__name__ for fit in fits),
            )
            fits += [
                Fit(
                    f"{name}#{count + 1}" if count else name,
                    member,
                    _within_reach(rows.warp.forward(means)),
                )
            ]
            tick()
        return rows, fits


def _fit_constant(rows: Rows) -> Fit:
    count, quantiles = len(rows.labels), np.quantile(rows.labels, LEVELS, method="inverted_cdf")
    judged = np.tile(quantiles, (len(rows.judged), 1))
    # On few rows, one of the many other members often looks better by chance.
    return Fit("forest", ConstantMember(quantiles), np.zeros(count), judged, 1 - 1 / (count + 1))


def _fit_linear(rows: Rows) -> Fit:
    used, targets = rows.training.sample(_MOST_LINEAR_ROWS), rows.warp.forward(rows.labels)
    ridge, left_out = smooth.fit_ridge(rows.encoder, rows.training.subset(used), targets[used])
    means = left_out if len(used) == len(targets) else ridge.predict(rows.training.features)
    means[used] = left_out
    linear = LinearMember(ridge, np.quantile(targets - means, LEVELS))
    return Fit("linear", linear, means, linear.quantiles(means[rows.judged], rows.warp))


def _fit_kernel(rows: Rows, rivals: list[Fit]) -> Fit:
    """A rough fit shows whether a careful one is worth its time."""
    used, targets = rows.training.sample(_MOST_KERNEL_ROWS), rows.warp.forward(rows.labels)
    training, labels = rows.training.subset(used), rows.labels[used]
    space = smooth.KernelSpace.learn(rows.encoder, training, labels, _ROUGH_ROWS, QUICK)
    model, left_out = smooth.fit_kernel(space, training, labels, _ROUGH_ROWS)
    rough = KernelMember(model, LEVELS).means(left_out[:, 0], rows.warp)
    error = np.abs(rough - targets[used]).mean()
    rival = min((np.abs(fit.means - targets).mean() for fit in rivals), default=np.inf)
    is_large = len(used) > 1.5 * _ROUGH_ROWS
    leads = is_large and error < _LEAD * rival
    # With little noise, a longer search finds structure that a short one misses.
    is_precise = len(used) > QUICK.block_rows and error < min(_LOW_ERROR, _HOPEFUL * rival)
    if leads or is_precise:
        effort = THOROUGH if is_precise or error < _CLEAR_LEAD * rival else QUICK
        space = smooth.KernelSpace.learn(rows.encoder, training, labels, _CAREFUL_ROWS, effort)
    if is_precise or (is_large and error < _NEAR * rival):
        rank = _LEADING_RANK if leads else _RANK
        model, left_out = smooth.fit_kernel(space, training, labels, rank)
    found = left_out if len(used) == len(targets) else model.predict(rows.training.features)
    found[used] = left_out
    means, scales = found.T
    kernel = KernelMember(
        model, np.quantile((space.warp.forward(rows.labels) - means) / scales, LEVELS)
    )
    quantiles = kernel.quantiles(means[rows.judged], scales[rows.judged])
    choices = min(2 + len(space.weights), 4 * math.sqrt(len(space.weights)))
    return Fit(
        "kernel",
        kernel,
        kernel.means(means, rows.warp),
        quantiles,
        1 + choices / len(used),
        scales,
    )


def _is_member(member: Any) -> bool:
    if isinstance(member, str):
        return member in NAMES
    return regressors.offers(member, "fit") and regressors.offers(member, "predict")


def _fit_regressor(template: Any, X: Table, rows: Rows) -> tuple[UserMember, Floats]:
    """A regressor gets X as it is if it can take that, and otherwise our encoding of it."""
    encoder, training, labels, *_ = rows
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

    dense = Dense.learn(encoder, training.features, labels, smooth.MOST_LINEAR_COLUMNS, False)
    try:
        model, means = fit_on(X)
        return UserMember(model, None), means
    except Exception:  # Each library refuses text and missing values in its own way.
        model, means = fit_on(dense.of(training.features))
        return UserMember(model, dense), means
