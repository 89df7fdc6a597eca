"""Names for the types that the package passes around."""

from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
#: "exact": Q is uniform for IID rows. "long-run": frequencies tend to their levels on any sequence.
Guarantee: TypeAlias = Literal["exact", "long-run"]
Bounds: TypeAlias = tuple[float | None, float | None] | None

#: Objects as users hold them: an array, a list, a frame or a sparse matrix.
Table: TypeAlias = Any

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Makes pickles name a class as ``cps_rs.Name``, wherever its code moves."""
    cls.__module__ = "cps_rs"
    return cls
