"""A mixture of the members' own distributions, and of two forests around their stacked mean.

The members' left-out predictions are stacked into one mean. Forests then learn the distribution of
the label, and of its distance from that mean. The mixture with the least left-out CRPS is kept.
"""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .. import _core, _saving
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Table
from . import excess, mixing, trees, weights
from .booster import Booster
from .budget import LEVELS
from .fitting import Fit, Task
from .labels import Warp, on_grid, uncommon_count
from .members import BoosterMember, Member, UserMember


@_saving.part("stacked_mixture")
class Mixture(NamedTuple):
    """It holds only what has a share or a weight."""

    encoder: TableEncoder
    warp: Warp
    members: list[Member]
    #: Of each member's mean in the stack.
    shares: Floats
    #: Forests of the label given the means, and of its distance from the stacked mean.
    label_forest: _core.Forest | None
    error_forest: _core.Forest | None
    #: Of each member's own distribution, and of the two forests.
    weights: Floats
    contributions: dict[str, float]
    lines: list[excess.Line]

    def is_sound(self) -> bool:
        has_forests = [own is not None for own in (self.label_forest, self.error_forest)]
        is_weighted = (self.weights[len(self.members) :] > 0).tolist()
        if is_weighted != has_forests or not self.weights.max() > 0:
            return False
        # Loading calls no model of the user's.
        return any(isinstance(own, UserMember) for own in self.members) or _answers(self)

    def attributes(self) -> dict[str, Any]:
        return {"weights_": dict(self.contributions)}

    def quantiles(self, X: Table) -> Floats:
        """Each row's quantiles at `LEVELS`."""
        return mixing.quantiles_of(X, self.encoder, self._quantiles)

    def centres(self, X: Table) -> Floats:
        """The stacked means."""
        features = excess.trimmed(self.lines, self.encoder.features(X))
        rows = np.arange(len(features))
        outputs = [own.outputs(X, rows, features, self.warp, False) for own in self.members]
        return _stack([own.means for own in outputs], self.shares)[:, -1]

    def _quantiles(self, X: Table, owners: Indices, whole: Floats) -> Floats:
        features = excess.trimmed(self.lines, whole)
        outputs = [
            member.outputs(X, owners, features, self.warp, weight > 0)
            for member, weight in zip(self.members, self.weights.tolist(), strict=False)
        ]
        means = _stack([own.means for own in outputs], self.shares)
        components = [own.quantiles for own in outputs if own.quantiles is not None]
        widened = np.concatenate([features, means], axis=1)
        if self.label_forest is not None:
            components.append(trees.forest_outputs(self.label_forest, widened, LEVELS)[:, 1:])
        if self.error_forest is not None:
            errors = trees.forest_outputs(self.error_forest, widened, LEVELS)[:, 1:]
            components.append(self.warp.backward(means[:, -1:] + errors))
        mixed = mixing.mix(components, self.weights[self.weights > 0])
        return excess.moved(self.lines, mixed, whole)


def _stack(means: list[Floats], shares: Floats) -> Floats:
    """The means that have a share, as columns, and last their stack."""
    used = [(own, share) for own, share in zip(means, shares.tolist(), strict=True) if share]
    stacked = sum((own * share for own, share in used), np.zeros(len(means[0])))
    columns = np.column_stack([*(own for own, _ in used), stacked])
    # Means that are equal but for rounding must not be cut apart, or the labels' unit would matter.
    return on_grid(columns, 26)


@_saving.part("lone_booster")
class LoneBooster(NamedTuple):
    """The booster's own distribution, with no stack around it."""

    encoder: TableEncoder
    booster: Booster
    #: Under which it learned the labels, if any.
    warp: Warp | None

    def is_sound(self) -> bool:
        return _answers(self)

    def attributes(self) -> dict[str, Any]:
        return {"weights_": {"boost": 1.0}}

    def quantiles(self, X: Table) -> Floats:
        return mixing.quantiles_of(X, self.encoder, self._quantiles)

    def centres(self, X: Table) -> Floats:
        return self.booster.mean.at(self.encoder.features(X))

    def _quantiles(self, X: Table, owners: Indices, features: Floats) -> Floats:
        found = self.booster.quantiles(features, self.booster.mean.at(features))
        return found if self.warp is None else self.warp.backward(found)


def _answers(model: Mixture | LoneBooster) -> bool:
    """One row passes through every part, which shows whether their sizes agree."""
    found = model._quantiles(None, np.zeros(1, np.intp), model.encoder.fill_ins[:1].copy())
    return found.shape == (1, len(LEVELS))


class LeftOut(NamedTuple):
    """What a model predicts for its own rows when each is left out."""

    #: All the rows, or a random sample of very many.
    rows: Indices
    #: Of the rows at some positions among those.
    quantiles: Callable[[Indices], Floats]
    #: As the model's `centres`. They are linear in the members, so their average holds in use.
    centres: Floats


def learn(task: Task, names: list[str], fits: list[Fit]) -> tuple[Mixture | LoneBooster, LeftOut]:
    match fits:
        case [Fit(BoosterMember(booster, is_warped), means, own)] if own is not None:
            centres = means if is_warped else task.warp.backward(means)
            left_out = LeftOut(task.stacked, lambda rows: mixing.bounded(own(rows)), centres)
            return LoneBooster(task.table, booster, task.warp if is_warped else None), left_out
    return _learn_mixture(task, names, fits)


def _learn_mixture(task: Task, names: list[str], fits: list[Fit]) -> tuple[Mixture, LeftOut]:
    training, labels = task.training.subset(task.stacked), task.labels[task.stacked]
    targets, budget, warp = task.targets, task.budget, task.warp

    optimism = np.array([fit.optimism for fit in fits])
    if task.suits_log_link and not warp.is_bent:
        own = warp.backward(np.column_stack([fit.means for fit in fits]))
        shares = weights.stack_by_deviance(own, labels, optimism, training.unit_count)
    else:
        misses = np.column_stack([fit.means - targets for fit in fits]) * optimism
        shares = weights.stack(misses, training.unit_count)
    means = _stack([fit.means for fit in fits], shares)
    centres = means[:, -1:]

    # Leaving a high label out lowers its row's mean, so a falling cut would read the label.
    rising = (training.features.shape[1] + np.arange(means.shape[1])).tolist()
    widened, count = training.beside(means, rising), budget.stacked_trees
    of_labels = trees.grow_forest(widened, labels, count, budget.label_leaf)
    of_errors = trees.grow_forest(widened, targets - centres[:, 0], count, budget.error_leaf)
    components = [
        *(fit.quantiles for fit in fits),
        lambda rows: of_labels.out_of_bag(rows, LEVELS)[:, 1:],
        lambda rows: warp.backward(centres[rows] + of_errors.out_of_bag(rows, LEVELS)[:, 1:]),
    ]

    # Labels that are all one value say little of the weights.
    wanted = budget.judged_rows * len(labels) // max(1, uncommon_count(labels))
    judged, mixed = training.sample(min(wanted, budget.folded_rows)), np.zeros(len(components))
    offered = {at: own(judged) for at, own in enumerate(components) if own is not None}
    inherited = np.append(optimism, [shares @ optimism] * 2)[list(offered)]
    mixed[list(offered)] = weights.mix(
        list(offered.values()), labels[judged], inherited, training.unit_count
    )
    parts = mixed[:-2] + shares * mixed[-2:].sum()
    if not mixed[-2:].any():
        shares = parts  # No forest reads the stack, so it need keep no member alive.
    contributions = dict.fromkeys(names, 0.0)
    for name, part in zip(names, parts.tolist(), strict=True):
        contributions[name] += part
    mixture = Mixture(
        encoder=task.table,
        warp=warp,
        members=[fit.member for fit in compress(fits, parts)],
        shares=shares[parts > 0],
        label_forest=of_labels.forest if mixed[-2] else None,
        error_forest=of_errors.forest if mixed[-1] else None,
        weights=np.append(mixed[:-2][parts > 0], mixed[-2:]),
        contributions=contributions,
        lines=task.lines,
    )

    kept_centres = _stack([fit.means for fit in compress(fits, parts)], mixture.shares)[:, -1]

    def left_out(rows: Indices) -> Floats:
        used = [own(rows) for own in compress(components, mixed) if own]
        found = mixing.mix(used, mixed[mixed > 0])
        return mixing.bounded(
            excess.moved(task.lines, found, task.whole_features[task.stacked[rows]])
        )

    return mixture, LeftOut(task.stacked, left_out, kept_centres)
