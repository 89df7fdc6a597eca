"""A mixture of forests and smooth models around a stacked mean.

The members' left-out predictions are stacked into one mean. Forests then learn the distribution of
the label, and of its distance from that mean. The mixture with the least left-out CRPS is kept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _saving
from .._tables import arrays
from .._tables.encoder import FILL_INS, TableEncoder
from .._types import Floats, Indices, Table
from . import trees, weights
from .budget import LEVELS
from .fitting import Fit, Task
from .labels import Warp
from .members import Member, Output
from .support import common_values

#: The share of columns that the forests around the stack try at each node.
_TRIED_SHARE = 0.9
#: The deviation of the stack's errors over that of the labels.
_WEAK_FIT = 0.8


class Means(NamedTuple):
    """What the components may use of some rows. Means are of the warped label."""

    features: Floats
    #: The features, each member's mean, the kernel's scale, and the stacked mean.
    widened: Floats
    stacked: Floats
    #: The columns of `widened` that are means.
    mean_columns: list[int]


def _means(features: Floats, outputs: Sequence[Output | Fit], shares: Floats) -> Means:
    means = np.column_stack([own.means for own in outputs])
    scales = [own.scales for own in outputs if own.scales is not None]
    stacked = (means * shares).sum(axis=1)
    # Repeating a column has the trees draw it more often.
    repeats = [stacked] * (1 + int(math.sqrt(features.shape[1]) / 2))
    widened = np.column_stack([features, means, *scales, *repeats])
    added = range(features.shape[1], widened.shape[1])
    return Means(features, widened, stacked, [*added[: len(outputs)], *added[-len(repeats) :]])


@_saving.part("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    encoder: TableEncoder
    warp: Warp
    members: list[Member]
    shares: Floats
    #: Forests of the label given the means, and of its distance from the stacked mean.
    label_forest: _core.Forest | None
    error_forest: _core.Forest | None
    #: The quantiles of all rows' distances from the stacked mean.
    pooled_errors: Floats
    #: Of each member's own distribution, of the two forests, and of the pooled errors.
    weights: Floats
    atoms: Floats
    contributions: dict[str, float]

    def attributes(self) -> dict[str, Any]:
        return {"weights_": dict(self.contributions)}

    def quantiles(self, X: Table) -> Floats:
        """Each row's quantiles at `LEVELS`."""
        return _finished(_quantiles_of(X, self.encoder, self._quantiles), self.atoms)

    def centres(self, X: Table) -> Floats:
        """The stacked means."""
        features = self.encoder.features(X)
        rows = np.arange(len(features))
        outputs = [own.outputs(X, rows, features, self.warp, False) for own in self.members]
        return _means(features, outputs, self.shares).stacked

    def _quantiles(self, X: Table, owners: Indices, features: Floats) -> Floats:
        """`owners` says which row of X each row of features stands for."""
        outputs = [
            member.outputs(X, owners, features, self.warp, weight > 0)
            for member, weight in zip(self.members, self.weights, strict=False)
        ]
        means = _means(features, outputs, self.shares)
        components = [own.quantiles for own in outputs if own.quantiles is not None]
        if self.label_forest is not None:
            components.append(trees.forest_outputs(self.label_forest, means.widened, LEVELS)[:, 1:])
        if self.error_forest is not None:
            errors = trees.forest_outputs(self.error_forest, means.widened, LEVELS)[:, 1:]
            components.append(self.warp.backward(means.stacked[:, None] + errors))
        if self.weights[-1]:
            components.append(self.warp.backward(means.stacked[:, None] + self.pooled_errors))
        return _mix(components, self.weights[self.weights > 0])


@_saving.part("lone_member")
class LoneMember(NamedTuple):
    """The booster's own distribution, with no stack around it."""

    encoder: TableEncoder
    warp: Warp
    member: Member

    def attributes(self) -> dict[str, Any]:
        return {"weights_": {"boost": 1.0}}

    def quantiles(self, X: Table) -> Floats:
        return _bounded(_quantiles_of(X, self.encoder, self._quantiles))

    def centres(self, X: Table) -> Floats:
        features = self.encoder.features(X)
        return self.member.outputs(X, np.arange(len(features)), features, self.warp, False).means

    def _quantiles(self, X: Table, owners: Indices, features: Floats) -> Floats:
        quantiles = self.member.outputs(X, owners, features, self.warp, True).quantiles
        assert quantiles is not None
        return quantiles


def _quantiles_of(
    X: Table, encoder: TableEncoder, predict: Callable[[Table, Indices, Floats], Floats]
) -> Floats:
    """A row with a value unlike any in tuning pools the predictions of its fill-ins."""
    features = encoder.features(X)
    rows, filled = np.arange(len(features)), encoder.filled(features)
    if filled is None:
        return predict(X, rows, features)
    is_odd, copies = filled
    owners = np.concatenate([rows[~is_odd], np.tile(rows[is_odd], FILL_INS)])
    found = predict(X, owners, np.vstack([features[~is_odd], copies]))
    quantiles, plain = np.empty((len(rows), len(LEVELS))), len(found) - len(copies)
    quantiles[~is_odd] = found[:plain]
    quantiles[is_odd] = _pool(found[plain:].reshape(FILL_INS, -1, len(LEVELS)))
    return quantiles


def _bounded(quantiles: Floats) -> Floats:
    return quantiles.clip(-arrays.LARGEST_LABEL, arrays.LARGEST_LABEL, out=quantiles)


def _mix(components: list[Floats], shares: Floats) -> Floats:
    out = np.empty(components[0].shape)
    _core.mix(list(map(np.ascontiguousarray, components)), weights=shares, levels=LEVELS, out=out)
    return out


def _finished(quantiles: Floats, atoms: Floats) -> Floats:
    _core.spread_ties(_bounded(quantiles), atoms)
    return quantiles


def _pool(fill_ins: Floats) -> Floats:
    """Calibration may narrow the base for usual rows, but an unknown value's effect is no smaller
    for that. So the lowest and highest fill-ins count more, by the arcsine law."""
    order = np.argsort(fill_ins.sum(axis=2), axis=0, kind="stable")
    shares = np.diff(np.arcsin(np.linspace(-1, 1, FILL_INS + 1))) / np.pi
    return _mix(list(fill_ins[order, np.arange(order.shape[1])]), shares)


class LeftOut(NamedTuple):
    """What a model predicts for its own rows when each is left out."""

    #: All the rows, or a random sample of very many.
    rows: Indices
    #: Of the rows at some positions among those.
    quantiles: Callable[[Indices], Floats]
    #: As the model's `centres`. They are linear in the members, so their average holds in use.
    centres: Floats


def learn(task: Task, names: list[str], fits: list[Fit]) -> tuple[Mixture | LoneMember, LeftOut]:
    if names == ["boost"] and (own := fits[0].quantiles):
        lone = LoneMember(task.table, task.warp, fits[0].member)
        return lone, LeftOut(task.stacked, lambda rows: _bounded(own(rows)), fits[0].means)
    training, labels = task.training.subset(task.stacked), task.labels[task.stacked]
    targets, budget, warp = task.targets, task.budget, task.warp

    misses = np.column_stack([fit.means - targets for fit in fits])
    shares = weights.stack(misses, training.unit_count)
    means = _means(training.features, fits, shares)
    errors = targets - means.stacked

    # Leaving a high label out lowers its row's mean, so a falling cut would read the label.
    widened = training.beside(means.widened[:, training.features.shape[1] :], means.mean_columns)
    # Where the means explain little, small leaves would be mostly noise.
    label_leaf = 3 if errors.std() < _WEAK_FIT * targets.std() else 8
    of_labels = trees.grow_forest(widened, labels, budget.trees, label_leaf, _TRIED_SHARE)
    of_errors = trees.grow_forest(widened, errors, budget.trees, budget.error_leaf, _TRIED_SHARE)
    pooled, centres = np.quantile(errors, LEVELS), means.stacked[:, None]
    components = [
        *(fit.quantiles for fit in fits),
        lambda rows: of_labels.out_of_bag(rows, LEVELS)[:, 1:],
        lambda rows: warp.backward(centres[rows] + of_errors.out_of_bag(rows, LEVELS)[:, 1:]),
        lambda rows: warp.backward(centres[rows] + pooled),
    ]

    judged, mixed = training.sample(budget.judged_rows), np.zeros(len(components))
    offered = {at: own(judged) for at, own in enumerate(components) if own is not None}
    mixed[list(offered)] = weights.mix(list(offered.values()), labels[judged], training.unit_count)
    contributions = dict.fromkeys(names, 0.0)
    for name, share, weight in zip(names, shares, mixed, strict=False):
        contributions[name] += float(weight + share * mixed[len(fits) :].sum())
    mixture = Mixture(
        encoder=task.table,
        warp=warp,
        members=[fit.member for fit in fits],
        shares=shares,
        label_forest=of_labels.forest if mixed[-3] else None,
        error_forest=of_errors.forest if mixed[-2] else None,
        pooled_errors=pooled,
        weights=mixed,
        atoms=common_values(task.labels),
        contributions=contributions,
    )

    def left_out(rows: Indices) -> Floats:
        used = [own(rows) for own, weight in zip(components, mixed, strict=True) if own and weight]
        return _finished(_mix(used, mixed[mixed > 0]), mixture.atoms)

    return mixture, LeftOut(task.stacked, left_out, means.stacked)
