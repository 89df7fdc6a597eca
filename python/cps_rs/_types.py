"""Names for the types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

#: Objects as users hold them: an array, a list, a frame or a sparse matrix.
Table: TypeAlias = Any

#: What an estimator chose from its tuning rows. Keys that end in "_" become its attributes.
Tuned: TypeAlias = dict[str, Any]
