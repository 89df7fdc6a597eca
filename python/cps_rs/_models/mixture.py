"""The base distribution of AutoCPS: a mixture of forests and smooth models around a stacked mean.

The members' left-out predictions are stacked into one mean. Forests then learn the distribution of
the label, and of its distance from that mean. The mixture with the least left-out CRPS is kept.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _saving
from .._estimators.bases import DOUBLE_ROUNDING, LEVELS, BaseModel
from .._progress import progress
from .._tables import arrays, readers, reading
from .._tables.encoder import FILL_INS, TableEncoder
from .._types import Floats, Indices, Table
from . import trees, weights
from .labels import Warp, atoms
from .members import Fit, KernelMember, Member, Members, Output
from .training import Training

#: Rows that are predicted at once, which bounds the memory.
_BLOCK_ROWS = 4096
#: The share of columns that the forests around the stack try at each node.
_TRIED_SHARE = 0.9
#: The deviation of the stack's errors over that of the labels.
_WEAK_FIT = 0.8
#: The outer quantiles already lie far out, so the tails beyond them are short.
_REACH = 0.3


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
class Mixture(BaseModel):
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

    @property
    def levels(self) -> Floats:
        return LEVELS

    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        if len(out) <= _BLOCK_ROWS:
            return self._fill_block(batch, system, out)
        try:
            with progress(len(out), "predicting") as bar:
                for start in range(0, len(out), _BLOCK_ROWS):
                    rows = np.arange(start, min(len(out), start + _BLOCK_ROWS))
                    self._fill_block(
                        readers.take(batch, rows), system, out[start : start + len(rows)]
                    )
                    bar.update(len(rows))
        except ValueError:
            # An error from all the rows names the row as the user counts it.
            reading.read(batch, mixes=True)
            raise

    def attributes(self) -> dict[str, Any]:
        return {"weights_": dict(self.contributions)}

    def _fill_block(self, X: Table, system: _core.FittedSystem, out: Floats) -> None:
        features, rows = self.encoder.features(X), np.arange(len(out))
        filled = self.encoder.filled(features)
        if filled is None:
            quantiles = self._quantiles(X, rows, features)
        else:
            is_odd, copies = filled
            owners = np.concatenate([rows[~is_odd], np.tile(rows[is_odd], FILL_INS)])
            found = self._quantiles(X, owners, np.vstack([features[~is_odd], copies]))
            plain, odd = np.split(found, [len(found) - len(copies)])
            quantiles = np.empty((len(out), len(LEVELS)))
            quantiles[~is_odd] = plain
            quantiles[is_odd] = _pool(odd.reshape(FILL_INS, -1, len(LEVELS)))
        np.clip(quantiles, -arrays.LARGEST_LABEL, arrays.LARGEST_LABEL, out=quantiles)
        _core.spread_ties(quantiles, self.atoms)
        _core.fill_knots(system, quantiles, reach=_REACH, rounding=DOUBLE_ROUNDING, out=out)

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


def _mix(components: list[Floats], shares: Floats) -> Floats:
    out = np.empty(components[0].shape)
    _core.mix(list(map(np.ascontiguousarray, components)), weights=shares, levels=LEVELS, out=out)
    return out


def _pool(fill_ins: Floats) -> Floats:
    """Calibration may narrow the base for usual rows, but an unknown value's effect is no smaller
    for that. So the lowest and highest fill-ins count more, by the arcsine law."""
    order = np.argsort(fill_ins.sum(axis=2), axis=0, kind="stable")
    shares = np.diff(np.arcsin(np.linspace(-1, 1, FILL_INS + 1))) / np.pi
    return _mix(list(fill_ins[order, np.arange(order.shape[1])]), shares)


class Learned(NamedTuple):
    mixture: Mixture
    #: The left-out CRPS of the kernel's own distribution over that of the mixture.
    kernel_ratio: float


def learn(
    members: Members, X: Table, encoder: TableEncoder, training: Training, labels: Floats
) -> Learned:
    with progress(members.count + 1, "fitting", "step") as bar:
        rows, fits = members.fit(X, encoder, training, labels, bar.update)
        _, own, own_labels, judged, warp = rows
        targets, left_out = warp.forward(own_labels), np.column_stack([fit.means for fit in fits])
        optimism = np.array([fit.optimism for fit in fits])
        shares = weights.stack((left_out - targets[:, None]) * optimism, own.unit_count)
        means = _means(own.features, fits, shares)
        # Leaving a high label out lowers its row's mean, so a falling cut would read the label.
        widened = own.beside(means.widened[:, own.features.shape[1] :], means.mean_columns)
        count = members.tree_count(len(labels))
        errors = targets - means.stacked
        # Where the means explain little, small leaves would be mostly noise.
        least_leaf = 3 if errors.std() < _WEAK_FIT * targets.std() else 8
        label_forest = trees.grow_forest(widened, own_labels, count, least_leaf, _TRIED_SHARE)
        # Errors have less structure than labels, so their leaves are larger.
        least_leaf = int(np.clip(0.67 * math.sqrt(len(own)), 8, 40))
        error_forest = trees.grow_forest(widened, errors, count, least_leaf, _TRIED_SHARE)
    pooled = np.quantile(errors, LEVELS)
    components = {at: fit.quantiles for at, fit in enumerate(fits) if fit.quantiles is not None}
    centres = means.stacked[judged, None]
    around_stack = [
        label_forest.out_of_bag(judged, LEVELS)[:, 1:],
        warp.backward(centres + error_forest.out_of_bag(judged, LEVELS)[:, 1:]),
        warp.backward(centres + pooled),
    ]
    components |= enumerate(around_stack, len(fits))
    offered, floor = list(components), 0.0 if labels.min() >= 0 else -arrays.LARGEST_LABEL
    listed = [
        np.ascontiguousarray(own.clip(floor, arrays.LARGEST_LABEL)) for own in components.values()
    ]
    # The forests around the stack inherit its members' optimism.
    optimism = np.sqrt(np.append(optimism, [shares @ optimism] * 3)[offered])
    flat = _core.crps_products(listed, own_labels[judged], levels=LEVELS)
    products = np.reshape(flat, (len(offered), -1)) / len(judged) * np.outer(optimism, optimism)
    mixed = np.zeros(len(fits) + 3)
    mixed[offered] = weights.least_quadratic(products, 3 / min(len(judged), own.unit_count))
    contributions = dict.fromkeys((fit.name for fit in fits), 0.0)
    for fit, share, weight in zip(fits, shares, mixed, strict=False):
        contributions[fit.name] += float(weight + share * mixed[-3:].sum())
    mixture = Mixture(
        encoder,
        warp,
        [fit.member for fit in fits],
        shares,
        label_forest.forest if mixed[-3] else None,
        error_forest.forest if mixed[-2] else None,
        pooled,
        mixed,
        atoms(labels),
        contributions,
    )
    score = mixed[offered] @ products @ mixed[offered]
    places = [
        offered.index(at) for at, fit in enumerate(fits) if isinstance(fit.member, KernelMember)
    ]
    return Learned(
        mixture, float(products[places[0], places[0]] / score) if places and score > 0 else np.inf
    )
