"""Checks of estimators' settings."""

import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._types import Floats

RESIDUALS = ("studentized", "ordinary", "deleted")


def choice(value: Any, name: str, options: Collection[str]) -> str:
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} is {value!r}; use one of {', '.join(map(repr, options))}")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} is {value!r}; use True or False")
    return bool(value)


def number(value: Any, name: str, *, positive: bool = False) -> float:
    """A finite number that is at least 0, or above 0."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and 0 <= value <= sys.float_info.max) or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} is {value!r}; use a finite number {bound}")
    return float(value)


def open_probability(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(
            f"{name} is {value!r}; use one number strictly between 0 and 1, not a percentage"
        )
    return float(value)


def count(value: Any, name: str, *, least: int = 0) -> int:
    if isinstance(value, bool) or not (isinstance(value, Integral) and least <= int(value) < 2**63):
        raise ValueError(f"{name} is {value!r:.60}; use a whole number from {least} to 2⁶³")
    return int(value)


def limits(bounds: Any) -> Floats | None:
    """The setting `bounds`, as a matrix of one row."""
    if bounds is None:
        return None
    listed = bounds.tolist() if isinstance(bounds, np.ndarray) else bounds
    pair = listed if isinstance(listed, tuple | list) else []
    if len(pair) == 2 and all(end is None or isinstance(end, Real) for end in pair):
        lower = -np.inf if pair[0] is None else float(pair[0])
        upper = np.inf if pair[1] is None else float(pair[1])
        if lower <= upper and lower < np.inf and upper > -np.inf:
            return np.array([[lower, upper]])
    raise ValueError(f"bounds is {bounds!r:.60}; use a pair (lower, upper), such as (0, None)")
