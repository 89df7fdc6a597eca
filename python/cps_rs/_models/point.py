"""The scale of the errors of a user's regressor.

It is shrunk towards a constant by as much as its left-out CRPS asks for, so it is not trusted where
the columns say nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from .. import _core, _saving
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Table
from . import trees
from .training import Training

#: A learned scale is at least this share of the mean absolute error.
LEAST_SCALE = 0.05
#: With fewer tuning rows than this, a learned scale would be noise.
LEAST_SCALE_ROWS = 30
_TRUSTS = (1.0, 0.95, 0.85, 0.7, 0.5, 0.3, 0.15, 0.0)
_JUDGED_ROWS = 4000


@_saving.part("tree_scale")
class TreeScale(NamedTuple):
    """A forest of the absolute errors, on the features and the prediction."""

    forest: _core.Boosted
    trust: float
    size: float

    def of(self, features: Floats, predictions: Floats) -> Floats:
        relative = trees.predictions(self.forest, np.column_stack([features, predictions]))
        return self.size * _shrunk(relative, self.trust)


def fit_scale(
    training: Training, labels: Floats, points: Floats
) -> tuple[TreeScale | None, Floats]:
    """The scale of these out-of-fold predictions, if one helps, and its own out-of-bag values."""
    errors, ones = labels - points, np.ones(len(labels))
    size = float(np.sum(np.abs(errors) / len(errors)))
    # Errors that are mere rounding say nothing, and scaling by them would split ties.
    if len(labels) < LEAST_SCALE_ROWS or size <= 1e-12 * np.abs(labels).max():
        return None, ones
    least_leaf = int(np.clip(math.sqrt(len(labels)) / 2, 5, 60))
    grown = trees.grow_forest(
        training.beside(points[:, None]), np.abs(errors) / size, 48, least_leaf, 0.7
    )
    relative = grown.out_of_bag(np.arange(len(labels)), trees.NO_LEVELS)[:, 0]
    judged = training.sample(_JUDGED_ROWS)

    def score(trust: float) -> float:
        scales = _shrunk(relative[judged], trust)
        return _crps(errors[judged] / size / scales, scales) * (1 + trust / len(judged))

    trust = min(_TRUSTS, key=score)
    if not trust:
        return None, ones
    return TreeScale(grown.forest.means(), trust, size), size * _shrunk(relative, trust)


def _shrunk(relative: Floats, trust: float) -> Floats:
    return np.maximum(1 - trust + trust * relative, LEAST_SCALE)


def _crps(scaled_errors: Floats, scales: Floats) -> float:
    """The mean CRPS of these rows, if they were calibrated on each other."""
    system, objects = _core.dempster_hill(), np.empty((len(scales), 0))
    out, errors = np.empty((len(scales), 1, 1)), np.ascontiguousarray(scaled_errors)
    system.learned(objects, errors).answer(
        _core.Question.CRPS, objects, values=errors[:, None], taus=None, limits=None, out=out
    )
    return float(np.sum(out[:, 0, 0] * (scales / len(scales))))


@_saving.part("automatic_scale")
class AutomaticScale(NamedTuple):
    """The scale of another model's errors. With no encoder, it looks at the prediction alone."""

    encoder: TableEncoder | None
    scale: TreeScale

    def of(self, X: Table, predictions: Floats) -> Floats:
        if self.encoder is None:
            return self.scale.of(np.empty((len(predictions), 0)), predictions)
        try:
            features = self.encoder.features(X)
        except ValueError as error:
            raise ValueError(
                f"{error}. The automatic scale reads every column; scale=None reads none"
            ) from error
        return self.scale.of(features, predictions)


#: Past this many columns, the automatic scale looks at the prediction alone.
_MOST_SCALE_COLUMNS = 300


def learn_scale(
    X: Table, labels: Floats, points: Floats, units: Indices, rng: np.random.Generator
) -> AutomaticScale | None:
    encoder, features, is_code = None, np.empty((len(labels), 0)), np.zeros(0, dtype=bool)
    if np.prod(getattr(X, "shape", ())[1:]) <= _MOST_SCALE_COLUMNS:
        try:
            encoder, features = TableEncoder.learn(X, np.abs(labels - points), units, rng)
            is_code = encoder.is_code
        except ValueError:
            pass  # The objects are not a table.
    scale, _ = fit_scale(Training(features, is_code, units, rng), labels, points)
    return scale and AutomaticScale(encoder, scale)
