"""Checks of estimators' settings, and random numbers that leave NumPy's global state alone."""

import functools
import os
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._types import Seed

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


@functools.cache
def _unseeded(process: int) -> np.random.Generator:
    """Seeding costs more than a small prediction. A forked child must not repeat its parent."""
    return np.random.default_rng()


def generator(seed: Seed, name: str) -> np.random.Generator:
    if seed is None:
        return _unseeded(os.getpid())
    if isinstance(seed, np.random.RandomState):
        seed = int(seed.randint(2**31 - 1))
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} is {seed!r}; use None, a whole number of at least 0, or a NumPy Generator"
        ) from error
