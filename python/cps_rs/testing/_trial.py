"""One fit of a system on a bag, and its Q for the row that was left out."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, _records
from .._estimators import learning
from .._estimators.calibration import CalibratedSystem, CalibratorEncoder
from .._estimators.parts import Encoder, Tuning
from .._estimators.transducer import conformal_transducer
from .._tables import arrays, readers
from .._tables.groups import Groups
from .._types import Floats, Indices, Table

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Trial:
    """A system fitted on some rows of a bag, in some order, and asked about the last of them.

    If `is_tied`, whatever the system draws for a ranked row stays with that row in every order: its
    uniform number at an atom, and its being the row that stands for its group.
    """

    def __init__(
        self,
        system: Any,
        X: Table,
        y: ArrayLike,
        order: Indices | None = None,
        groups: Indices | None = None,
        is_tied: bool = False,
    ) -> None:
        labels = arrays.labels(y)
        order = np.arange(len(labels)) if order is None else order
        self.tuning, self.weight, self._distribution = np.arange(0), 1.0, None
        model = copy.deepcopy(system)
        if is_tied and isinstance(model, CalibratedSystem):
            order = _tie_draws(model, X, order, groups)
        self.labels, self.label = labels[order[:-1]], float(labels[order[-1]])
        training, test, self.steps = _rows(X, order[:-1]), _rows(X, order[-1:]), self.labels
        if not hasattr(system, "fit"):
            self._transducer = conformal_transducer(system, training, self.labels)
            self._object = None if test is None else np.asarray(test)[0]
            return
        model.fit(
            training, self.labels, **({} if groups is None else {"groups": groups[order[:-1]]})
        )
        self._distribution = model.predict_distribution(test)
        self.tuning = order[np.asarray(getattr(model, "tuning_indices_", self.tuning), np.intp)]
        if getattr(model, "likelihood_ratio_", None) is not None:
            self.weight = float(model.likelihood_ratio_(test)[0])
        if hasattr(self._distribution, "breakpoints"):
            points = self._distribution.breakpoints()[0]
            self.steps = np.append(self.labels, points[np.isfinite(points)])

    def at(self, label: float) -> Callable[[Floats], Floats]:
        """Q(label, ·) as a function of a vector of τ."""
        distribution = self._distribution
        if distribution is None:
            low, high = self._transducer(self._object, label, [0.0, 1.0])
            return lambda taus: low + taus * (high - low)
        return lambda taus: distribution[[0] * len(taus)].cdf(label, tau=taus)

    def far(self) -> float:
        return min(1e6 * float(np.abs(self.steps).max(initial=1.0)), arrays.LARGEST_LABEL)


def _rows(X: Table, rows: Indices) -> Table:
    if X is None:
        return None
    return readers.take(np.asarray(X) if isinstance(X, list) else X, rows) if len(rows) else X[:0]


@dataclass(frozen=True, eq=False)
class _TiedEncoder(CalibratorEncoder):
    #: Those of the ranked rows, and last that of the test row.
    uniforms: Floats

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        objects = super().encode(batch, system)
        _records.view(objects, "BaseRow")["uniform"] = self.uniforms[-1]
        return objects

    def encode_ranked(self, batch: Table, system: _core.FittedSystem, position: int) -> Floats:
        objects = super().encode(batch, system)
        _records.view(objects, "BaseRow")["uniform"] = self.uniforms[:-1]
        return objects


def _tie_draws(
    model: CalibratedSystem, X: Table, order: Indices, groups: Indices | None
) -> Indices:
    """Changes the model, and returns the order in which each group's first row is the drawn one."""
    recipe, order = model._recipe(), order.copy()
    own = None if groups is None else Groups.of(groups[order[:-1]], len(order) - 1, "groups")
    partitions = recipe.partitions(_rows(X, order[:-1]))
    _, ranked = learning.roles(recipe, len(order) - 1, own, False, partitions)
    if own is not None:
        firsts = np.unique(own.codes, return_index=True)[1][own.codes[ranked]]
        order[ranked], order[firsts] = order[firsts], order[ranked]
    uniforms, tune = (1 + np.append(order[ranked], order[-1])) * _GOLDEN_RATIO % 1, recipe.tune

    def tied(tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        system, encoder = tune(tuning)
        is_random = isinstance(encoder, CalibratorEncoder) and encoder.model.levels is not None
        return system, _TiedEncoder(**vars(encoder), uniforms=uniforms) if is_random else encoder

    recipe.__dict__["tune"], model.__dict__["_recipe"] = tied, lambda: recipe
    return order
