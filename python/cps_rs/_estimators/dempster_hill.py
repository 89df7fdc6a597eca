"""The predictive system of labels alone."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import Tags

from .. import _core, _saving
from .._tables.readers import Reader
from .._types import Bounds, Floats, Table, public
from .base import ConformalPredictiveSystem
from .parts import Encoder, Recipe, Tuning


class _ShapeReader(Reader):
    def read(self, X: Table) -> Table:
        if X is None:
            return None
        shape = X.shape if hasattr(X, "shape") else np.asarray(X, dtype=object).shape
        if not shape:
            raise ValueError(f"X is {X!r:.60}; pass a table with one row per object, or None")
        # One byte stands for every cell.
        return np.ndarray(shape[:2], bool, b"\0", strides=(0, 0)[: len(shape)])


_SHAPES = _ShapeReader()


@_saving.part("no_objects")
@dataclass(frozen=True)
class _NoObjects(Encoder):
    reader = _SHAPES

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        return np.empty((len(batch), 0))


class _Recipe(Recipe):
    reader = _SHAPES

    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        return _core.dempster_hill(), _NoObjects()


@public
class DempsterHill(ConformalPredictiveSystem):
    """The next label is equally likely to fall in each gap between the training labels.

    The contents of X are ignored, and X may be None; predicting for None gives one row.
    ``predict`` gives the mean label. It is the baseline that any use of X should beat.

    Parameters
    ----------
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Distributions are clipped to them, and a label
        outside is refused.

    Examples
    --------
    >>> model = DempsterHill().fit(None, [3.0, 1.0, 2.0])
    >>> model.predict_distribution(None).cdf_bounds(2.5)
    (array([0.5]), array([0.75]))
    """

    def __init__(self, *, bounds: Bounds = None) -> None:
        self.bounds = bounds

    def _recipe(self) -> Recipe:
        return _Recipe()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = tags.input_tags.allow_nan = tags.regressor_tags.poor_score = True
        return tags
