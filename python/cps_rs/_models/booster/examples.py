"""What a booster learns from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._types import Floats, Indices, Mask


class Examples(NamedTuple):
    features: Floats
    #: For each feature: 0 if it is a number, or how many levels its codes stand for.
    level_counts: Indices
    is_used: Mask
    #: For each feature: 1 if no answer may fall as it rises, −1 if none may rise, or 0.
    directions: Indices
    labels: Floats
    #: Their mean is 1.
    weights: Floats
    #: Added to the score, which is the mean or its logarithm.
    offsets: Floats
    #: The fold that leaves each row out, or `fold_count` if none does.
    folds: NDArray[np.uint32]
    fold_count: int

    @staticmethod
    def of(
        features: Floats,
        labels: Floats,
        folds: tuple[Indices, int],
        *,
        level_counts: Indices | None = None,
        is_used: Mask | None = None,
        directions: Indices | None = None,
        weights: Floats | None = None,
        offsets: Floats | None = None,
    ) -> Examples:
        """`folds` is what `deal` returns. By default, all features are free numbers."""
        rows, width = features.shape
        weights = np.ones(rows) if weights is None else weights / weights.max()
        return Examples(
            np.ascontiguousarray(features),
            np.zeros(width, dtype=np.intp) if level_counts is None else level_counts,
            np.ones(width, dtype=bool) if is_used is None else is_used,
            np.zeros(width, dtype=np.intp) if directions is None else directions,
            np.ascontiguousarray(labels),
            weights / weights.mean(),
            np.zeros(rows) if offsets is None else offsets,
            np.minimum(*folds).astype(np.uint32),
            folds[1],
        )

    @property
    def left_out(self) -> Indices:
        return np.flatnonzero(self.folds < self.fold_count)

    def thinned(self, most: int) -> Examples:
        """At most this many rows, evenly spaced."""
        step = -(-len(self.labels) // most)
        names = "features", "labels", "weights", "offsets", "folds"
        return self._replace(**{name: getattr(self, name)[::step] for name in names})
