"""Baselines in NumPy, for work that no peer does in a batch."""

from collections.abc import Callable

import numpy as np
from harness import Floats


def numpy_breakpoints(X: Floats, y: Floats) -> Callable[[Floats], Floats]:
    """The studentized LSPM's formula, in place on blocks that fit the cache, and NumPy's sort."""
    Z, R = np.linalg.qr(np.column_stack([np.ones(len(X)), X]))
    whitener, theta = np.linalg.inv(R), Z.T @ y
    root_w = np.sqrt(1 - (Z**2).sum(axis=1))
    keys, reaches = (y - Z @ theta) / root_w, np.ascontiguousarray(Z.T / root_w)
    block = max(4, 60_000 // len(X), X.shape[1] // 4)

    def breakpoints(X_new: Floats) -> Floats:
        Z_new = whitener[0] + X_new @ whitener[1:]
        centres, scales = Z_new @ theta, np.sqrt(1 + (Z_new**2).sum(axis=1, keepdims=True))
        Z_new /= scales
        out, scratch = np.empty((len(X_new), len(X))), np.empty((block, len(X)))
        for start in range(0, len(X_new), block):
            rows = slice(start, start + block)
            points = out[rows]
            gamma = np.matmul(Z_new[rows], reaches, out=scratch[: len(points)])
            np.square(gamma, out=points)
            points += 1
            np.sqrt(points, out=points)
            points -= gamma
            points *= keys
            points *= scales[rows]
            points += centres[rows, None]
            points.sort()
        return out

    return breakpoints
