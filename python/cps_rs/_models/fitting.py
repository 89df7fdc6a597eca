"""Fits the members, each of which also predicts the rows that it has not seen."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._progress import progress
from .._tables import readers
from .._tables.categories import CODES
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Table
from . import booster, deviance, excess, members, regressors, smooth, trees
from .additive import fit_additive
from .budget import LEVELS, Budget
from .dense import Dense
from .kernel.tuning import QUICK, ROUGH, THOROUGH
from .labels import Warp, uncommon_count
from .training import Training, folds_of, out_of_fold

#: A rough kernel's error over that of its best rival.
_CLEAR_LEAD, _LEAD, _NEAR, _HOPEFUL = 0.8, 0.9, 1.03, 1.3
#: In deviations of the warped labels.
_LOW_ERROR = 0.25


class Task(NamedTuple):
    """The tuning rows, as every member takes them."""

    X: Table
    table: TableEncoder
    training: Training
    labels: Floats
    budget: Budget
    #: The booster's.
    folds: tuple[Indices, int]
    #: The positions of the rows that the stack learns from.
    stacked: Indices
    #: The members' means are of the labels under this warp.
    warp: Warp
    #: Grown first, since its errors choose the warp.
    forest: trees.Grown | None
    #: What was taken off the labels and the features, and the features before that.
    lines: list[excess.Line]
    whole_features: Floats

    @classmethod
    def of(
        cls, X: Table, table: TableEncoder, training: Training, labels: Floats, names: list[str]
    ) -> Task:
        budget, folds = training.budget, _folds(training, labels, names)
        stacked, warp, forest = np.flatnonzero(folds[0] < folds[1]), Warp.straight(labels), None
        lines: list[excess.Line] = []
        whole = training.features
        if len(stacked) == len(labels):
            stacked = training.sample(budget.stacked_rows)
        # A user's regressor would still see the tails.
        if "forest" in names and set(names) <= set(_NAMED):
            numbers = np.flatnonzero(~table.is_code & (table.level_counts == 0))
            lines, labels = excess.fit_lines(whole, numbers, labels)
            trimmed = excess.trimmed(lines, whole)
            training = Training(trimmed, table.is_code, training.units, training.rng)
        # On few rows, a handful of huge labels would decide a lone booster's every cut.
        is_swayed = names == ["boost"] and len(labels) <= budget.swayed_rows
        if "forest" in names or (is_swayed and deviance.suits_log_link(labels)):
            forest = trees.grow_forest(training, labels, budget.trees, 1)
            means = forest.out_of_bag(stacked, trees.NO_LEVELS)[:, 0]
            warp = Warp.learn(labels[stacked], means, hides_ends=is_swayed)
        return cls(X, table, training, labels, budget, folds, stacked, warp, forest, lines, whole)

    @property
    def is_held_out(self) -> bool:
        return bool(self.folds[0].max() >= self.folds[1])

    @property
    def suits_log_link(self) -> bool:
        return deviance.suits_log_link(self.labels)

    @property
    def targets(self) -> Floats:
        """The warped labels of the stack's rows."""
        return self.warp.forward(self.labels[self.stacked])


def _folds(training: Training, labels: Floats, names: list[str]) -> tuple[Indices, int]:
    # A user's regressor learns from the stack's rows alone, so a hold-out would starve it.
    has_booster = set(names) <= set(_NAMED) and not {"forest", "boost"}.isdisjoint(names)
    held_from = booster.LARGE if names == ["boost"] else training.budget.folded_rows
    # A hold-out of a label that is mostly one value would see too few of the others.
    may_hold_out = has_booster and uncommon_count(labels) >= held_from / 3
    return booster.deal(training.units, training.rng, held_from if may_hold_out else math.inf)


class Fit(NamedTuple):
    """A member, and what it predicts for each of the stack's rows when that is left out."""

    member: members.Member
    means: Floats
    #: Of the rows at some positions among the stack's.
    quantiles: Callable[[Indices], Floats] | None = None
    #: Its errors on new rows over these, if it chose many settings on the same rows.
    optimism: float = 1.0


#: Takes the members that were fitted before it, as rivals.
type Fitter = Callable[[Task, list[Fit]], Fit | None]


def _forest(task: Task, rivals: list[Fit]) -> Fit:
    grown, stacked = task.forest, task.stacked
    assert grown is not None
    return Fit(
        members.ForestMember(grown.forest),
        task.warp.forward(grown.out_of_bag(stacked, trees.NO_LEVELS)[:, 0]),
        lambda rows: grown.out_of_bag(stacked[rows], LEVELS)[:, 1:],
    )


def _boost(task: Task, rivals: list[Fit]) -> Fit:
    # Many rows show the spread without a warp, which would only cost the mean.
    is_warped = task.warp.is_bent and not task.is_held_out
    targets = task.warp.forward(task.labels) if is_warped else task.labels
    examples = examples_of(task.table, task.training, targets, task.folds)
    power = None if task.suits_log_link and not is_warped else 0.0
    model, left_out = booster.fit_booster(examples, LEVELS, task.training.seed(), power=power)
    member, places = (
        members.BoosterMember(model, is_warped),
        np.searchsorted(left_out.rows, task.stacked),
    )
    means, spreads = left_out.means[places], left_out.spreads[places]
    return Fit(
        member,
        member.means(means, task.warp),
        lambda rows: member.quantiles(model.shape.at(means[rows], spreads[rows]), task.warp),
    )


def examples_of(
    table: TableEncoder, training: Training, labels: Floats, folds: tuple[Indices, int]
) -> booster.Examples:
    """The booster reads a category by its fullest code alone."""
    is_full = table.level_counts > 0
    counts = np.where(table.is_code, CODES, table.level_counts)
    is_used = is_full | ~np.isin(table.sources, table.sources[is_full])
    return booster.Examples.of(
        training.features, labels, folds, level_counts=counts, is_used=is_used
    )


def _linear(task: Task, rivals: list[Fit]) -> Fit:
    training, targets = task.training.subset(task.stacked), task.targets
    used = training.sample(task.budget.linear_rows)
    ridge, left_out = smooth.fit_ridge(task.table, training.subset(used), targets[used])
    means = left_out if len(used) == len(targets) else ridge.predict(training.features)
    means[used] = left_out
    linear = members.LinearMember(ridge, np.quantile(targets - means, LEVELS))
    return Fit(linear, means, lambda rows: linear.quantiles(means[rows], task.warp))


def _trend(task: Task, rivals: list[Fit]) -> Fit:
    """Trees cannot cut along a trend, unless it is one of their columns."""
    return _linear(task, rivals)._replace(quantiles=None)


def _additive(task: Task, rivals: list[Fit]) -> Fit | None:
    """With a log link, where no warp does its job."""
    has_enough = uncommon_count(task.labels) >= task.budget.least_additive_labels
    if task.warp.is_bent or not (task.suits_log_link and has_enough):
        return None
    examples = examples_of(task.table, task.training, np.maximum(task.labels, 0), task.folds)
    model, means = fit_additive(examples, 1.0)
    means = means[task.stacked]
    member = members.AdditiveMember(
        model, booster.shape_around(means, examples.labels[task.stacked], LEVELS)
    )
    return Fit(member, task.warp.forward(means), lambda rows: member.quantiles(means[rows]))


def _kernel(task: Task, rivals: list[Fit]) -> Fit:
    """A rough fit shows whether a careful one is worth its time."""
    stack, targets, budget = task.training.subset(task.stacked), task.targets, task.budget
    used, rough_rows = stack.sample(budget.kernel_rows), budget.rough_kernel_rows
    training, labels = stack.subset(used), task.labels[task.stacked[used]]
    space = smooth.KernelSpace.learn(task.table, training, labels, rough_rows, ROUGH)
    model, left_out = smooth.fit_kernel(space, training, labels, rough_rows)
    rough = members.KernelMember(model, LEVELS).means(left_out[:, 0], task.warp)
    error = np.abs(rough - targets[used]).mean()
    rival = min((np.abs(fit.means - targets).mean() for fit in rivals), default=np.inf)
    is_large = len(used) > 1.5 * rough_rows
    leads = is_large and error < _LEAD * rival
    # With little noise, a longer search finds structure that a short one misses.
    is_precise = len(used) > QUICK.block_rows and error < min(_LOW_ERROR, _HOPEFUL * rival)
    if task.is_held_out and not leads:
        # Its rivals have seen many more rows, and more time would not make up for that.
        is_precise = is_large = False
    if leads or is_precise:
        effort = THOROUGH if is_precise or error < _CLEAR_LEAD * rival else QUICK
        space = smooth.KernelSpace.learn(
            task.table, training, labels, budget.careful_kernel_rows, effort
        )
    if is_precise or (is_large and error < _NEAR * rival):
        rank = budget.leading_kernel_rank if leads else budget.kernel_rank
        model, left_out = smooth.fit_kernel(space, training, labels, rank)
    found = left_out if len(used) == len(targets) else model.predict(stack.features)
    found[used] = left_out
    means, scales = found.T
    errors = (space.warp.forward(task.labels[task.stacked]) - means) / scales
    kernel = members.KernelMember(model, np.quantile(errors, LEVELS))
    return Fit(
        kernel,
        kernel.means(means, task.warp),
        lambda rows: kernel.quantiles(means[rows], scales[rows]),
        # As in Akaike's criterion. It matters where columns are nearly as many as rows.
        optimism=1 + (2 + len(space.weights)) / len(used),
    )


def _regressor(template: Any, task: Task, rivals: list[Fit]) -> Fit:
    """A regressor gets X as it is if it can take that, and otherwise our encoding of it."""
    training, labels = task.training.subset(task.stacked), task.labels[task.stacked]
    groups = None if training.unit_count == len(training) else training.units

    def fit_on(inputs: Table, dense: Dense | None) -> Fit:
        def trained(rows: Indices) -> Any:
            own = None if groups is None else groups[rows]
            return regressors.fitted(
                template, readers.take(inputs, rows), labels[rows], own, {}, training.rng
            )

        model = trained(np.arange(len(labels)))
        means = out_of_fold(
            folds_of(training.units, task.budget.folds, training.rng),
            lambda rows, held: members.predictions_of(trained(rows), readers.take(inputs, held)),
        )
        return Fit(members.UserMember(model, dense), members.within_reach(task.warp.forward(means)))

    try:
        return fit_on(readers.take(task.X, task.stacked), None)
    except Exception:  # Each library refuses text and missing values in its own way.
        dense = Dense.learn(
            task.table, training.features, labels, task.budget.linear_columns, False
        )
        return fit_on(dense.of(training.features), dense)


#: What each name in the setting `members` stands for, in the order of fitting.
_NAMED: dict[str, list[Fitter]] = {
    "forest": [_forest, _boost, _trend],
    "boost": [_boost],
    "linear": [_linear, _additive],
    "kernel": [_kernel],
}


def fitters_of(setting: Any) -> list[tuple[str, Fitter]]:
    """The setting `members` as a flat list, each under the name that `weights_` gives it."""
    listed = list(_NAMED) if isinstance(setting, str) and setting == "auto" else setting
    if not (isinstance(listed, list | tuple) and listed and all(map(_is_member, listed))):
        raise ValueError(
            f'members is {setting!r:.200}; use "auto", or a list of "boost", "forest", '
            '"kernel", "linear" and regressors'
        )
    names = [name for name in listed if isinstance(name, str)]
    fitters = [(name, own) for name in _NAMED if name in names for own in _NAMED[name]]
    for name, stand_in in [("boost", _boost), ("linear", _trend)]:
        if name in names:
            fitters = [pair for pair in fitters if pair != ("forest", stand_in)]
    counts = Counter[str]()
    for template in (model for model in listed if not isinstance(model, str)):
        counts[name := type(template).__name__] += 1
        fitters.append(
            (name + f"#{counts[name]}" * (counts[name] > 1), partial(_regressor, template))
        )
    return fitters


def _is_member(member: Any) -> bool:
    if isinstance(member, str):
        return member in _NAMED
    return regressors.offers(member, "fit") and regressors.offers(member, "predict")


def fit_all(fitters: list[tuple[str, Fitter]], task: Task) -> tuple[list[str], list[Fit]]:
    """The members that suit the task, and their names."""
    names: list[str] = []
    fits: list[Fit] = []
    with progress(len(fitters), "fitting", "step") as bar:
        for name, fitter in fitters:
            if fit := fitter(task, fits):
                names.append(name)
                fits.append(fit)
            bar.update()
    return names, fits
