"""The predictive system of labels alone."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Tags

from .. import _core
from .._types import Floats, Table, Tuned
from .base import ConformalPredictiveSystem


class DempsterHill(ConformalPredictiveSystem):
    """The next label is equally likely to fall in each gap between the training labels.

    The contents of X are ignored, and X may be None; predicting for None gives one row.
    ``predict`` gives the mean label. It is the baseline that any use of X should beat.

    Examples
    --------
    >>> model = DempsterHill().fit(None, [3.0, 1.0, 2.0])
    >>> model.predict_distribution(None).cdf_bounds(2.5)
    (array([0.5]), array([0.75]))
    """

    def _read(self, X: Table) -> Table:
        if X is None:
            return None
        shape = X.shape if hasattr(X, "shape") else np.asarray(X, dtype=object).shape
        if not shape:
            raise ValueError(f"X is {X!r:.60}; pass a table with one row per object, or None")
        return np.broadcast_to(False, shape[:2])

    def _join(self, batches: Sequence[Table]) -> Table:
        return None

    def _tune(
        self, batch: Table, labels: Floats, n_rows: int | None
    ) -> tuple[_core.FittedSystem, Tuned]:
        return _core.dempster_hill(), {}

    def _encode(self, batch: Table, tuned: Tuned) -> Floats:
        return np.empty((len(batch), 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.no_validation = tags.input_tags.allow_nan = tags.regressor_tags.poor_score = True
        return tags
