"""The points whose kernel columns span the low-rank feature map."""

import numpy as np
from scipy.cluster.vq import vq

from ..._types import Floats

_LLOYD_STEPS = 5
#: A few tuning rows say little about where further landmarks should go.
_MOST_PER_ROW = 10
#: An invented landmark is a row, moved by this share of the difference between two others.
_JITTER = 0.35


def choose_landmarks(
    points: Floats, weights: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """About `count` points that cover the tuning rows, in the kernel's own metric."""
    distinct = rng.permutation(np.unique(points, axis=0))
    if len(distinct) > count:
        return _cluster_centres(points, distinct[:count], weights)
    missing = min(count, _MOST_PER_ROW * len(distinct)) - len(distinct)
    start, first, second = distinct[rng.integers(max(1, len(distinct)), size=(3, missing))]
    return np.concatenate([distinct, start + _JITTER * first - _JITTER * second])


def _cluster_centres(points: Floats, centres: Floats, weights: Floats) -> Floats:
    origin, scales = points[0], np.sqrt(weights)
    for _ in range(_LLOYD_STEPS if len(centres) else 0):
        nearest, _ = vq((points - origin) * scales, (centres - origin) * scales, check_finite=False)
        sizes = np.bincount(nearest, minlength=len(centres))
        shifts = np.zeros_like(centres)
        np.add.at(shifts, nearest, points - centres[nearest])
        centres = centres + shifts / np.maximum(sizes, 1)[:, None]
    return centres
