"""How much of a kernel regression rests on each column."""

import numpy as np

from ... import _core
from ..._types import Floats

#: A rough regression on so many rows is asked about so many of them.
_ROWS, _ASKED = 256, 64
#: Keeps a regression with no ridge solvable.
_LEAST_ALPHA = 1e-6


def stakes_of(kernel: _core.Kernel, alpha: float, objects: Floats, targets: Floats) -> Floats:
    """The squared error that not knowing each standardised column adds, over that of the noise."""
    step = -(-len(objects) // _ROWS)
    points, scales = np.ascontiguousarray(objects[::step, :-1]), objects[::step, -1]
    targets, width = np.ascontiguousarray(targets[::step]), points.shape[1]
    coefficients, left_out = _core.fit_kernel_ridge(
        kernel, points, targets, noises=max(alpha, _LEAST_ALPHA) * scales**2, centres=None
    )
    noise = np.mean(((targets - left_out) / scales) ** 2)

    def predict(asked: Floats) -> Floats:
        out = np.empty((len(asked), 2))
        _core.predict_kernel_ridge(
            kernel, asked, centres=points, coefficients=coefficients, noises=np.empty(0), out=out
        )
        return out[:, 0]

    asked = np.ascontiguousarray(points[:: -(-len(points) // _ASKED)])
    known = predict(asked)
    added = [
        np.mean((predict(asked * (np.arange(width) != at)) - known) ** 2) for at in range(width)
    ]
    return np.array(added) / noise if noise > 0 else np.zeros(width)
