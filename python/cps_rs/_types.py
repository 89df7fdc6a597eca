"""Names for the types that the package passes around."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
#: With two and three dimensions. Loading checks that, and takes a saved `Floats` to have one.
type Matrix = Floats
type ByteMatrix = NDArray[np.uint8]
type Planes = Floats
#: With as many as what was asked for has.
type Shaped = Floats
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Seed = int | np.random.Generator | np.random.RandomState | None
#: "exact": Q is uniform for IID rows. "long-run": frequencies tend to their levels on any sequence.
type Guarantee = Literal["exact", "long-run"]
type Side = Literal["both", "lower", "upper"]
type Bounds = tuple[float | None, float | None] | None

#: Objects as users hold them: an array, a list, a frame or a sparse matrix.
type Table = Any

# Optional libraries are imported only if someone asks what these stand for.
if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy as SearchStrategy
    from matplotlib.axes import Axes as Axes
    from pandas import DataFrame as DataFrame
else:
    type Axes = import_module("matplotlib.axes").Axes
    type DataFrame = import_module("pandas").DataFrame
    type SearchStrategy[Item] = import_module("hypothesis.strategies").SearchStrategy[Item]


def public[Class: type](cls: Class) -> Class:
    """Makes pickles name a class as ``cps_rs.Name``, wherever its code moves."""
    cls.__module__ = "cps_rs"
    return cls
