"""Splits rows by a column of any kind of names."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._types import Indices


def rows_by_group(by: Any, count: int) -> dict[Hashable, Indices]:
    """The rows of each group, in the groups' order where they have one, and missing values last."""
    values: Any = by if hasattr(by, "shape") else np.array(by, dtype=object)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"by has shape {values.shape}; give one group for each of the {count} rows, "
            "such as a column of X"
        )
    rows: dict[Hashable, list[int]] = {}
    for row, name in enumerate(_items(values)):
        rows.setdefault(None if _is_missing(name) else name, []).append(row)
    names: list[Any] = [name for name in rows if name is not None]
    if hasattr(getattr(values, "dtype", None), "ordered"):
        names = [name for name in values.dtype.categories if name in rows]
    else:
        try:
            names = sorted(names)
        except TypeError:
            names = sorted(names, key=str)
    return {name: np.array(rows[name]) for name in [*names, None] if name in rows}


def _items(values: Any) -> list[Any]:
    # NumPy would turn the integers of a series with missing values into floats.
    if hasattr(values, "to_frame") and hasattr(values, "to_list"):
        return list(values.to_list())
    array = np.asarray(values).reshape(-1)
    # `tolist` would turn fine dates into integers.
    return list(array if array.dtype.kind in "mM" else array.tolist())


def _is_missing(name: Any) -> bool:
    try:
        return bool(name != name)
    except TypeError:  # pandas.NA has no truth value.
        return True
