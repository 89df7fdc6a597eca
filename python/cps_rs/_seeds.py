"""Random numbers that leave NumPy's global state alone, and never repeat the user's own.

Users draw their data with the same small seeds that they give us. So no number of ours comes
straight from a seed: each is hashed with its purpose and with its position in the model's stream.
"""

import enum
import functools
import os
from typing import Any

import numpy as np

from . import _core
from ._types import Floats, Seed

_KEYS = 2**63


class Purpose(enum.IntEnum):
    """Saved models depend on these numbers."""

    TUNING = 0x1F2E3D4C5B6A7988
    TAU = 0x6A09E667F3BCC908
    SAMPLE = 0x3C6EF372FE94F82B
    ATOM = 0x510E527FADE682D1
    GROUP_ROW = 0x5BE0CD19137E2179


@functools.cache
def _unseeded(process: int) -> np.random.Generator:
    """Seeding costs more than a small prediction. A forked child must not repeat its parent."""
    return np.random.default_rng()


def _source(seed: Any, name: str) -> np.random.Generator:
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


def _is_key(seed: Seed) -> bool:
    return isinstance(seed, int | np.integer) and 0 <= int(seed) < _KEYS


def checked(seed: Seed) -> Seed:
    """The setting `random_state`. Checking it draws nothing."""
    if not (_is_key(seed) or isinstance(seed, np.random.RandomState)):
        _source(seed, "random_state")
    return seed


def key(seed: Seed, name: str) -> int:
    """One number that stands for the seed."""
    return int(seed if _is_key(seed) else _source(seed, name).integers(_KEYS))  # type: ignore[arg-type]


def generator(seed: Seed, name: str) -> np.random.Generator:
    return np.random.default_rng([Purpose.TUNING, key(seed, name)])


def fill_uniform(out: Floats, seed: Seed, purpose: Purpose, position: int, width: int) -> Floats:
    """Each `width` numbers of `out` belong to the next step of a stream, from `position` on."""
    _core.scramble(_source(seed, "rng").random(out=out), purpose, position=position, width=width)
    return out


def by_position(key: int, purpose: Purpose, position: int, count: int) -> Floats:
    """A uniform number for each step of a stream, however the stream is cut into calls."""
    out = np.zeros(count)
    _core.scramble(out, key ^ purpose, position=position, width=1)
    return out
