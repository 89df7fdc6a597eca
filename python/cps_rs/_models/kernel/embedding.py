"""What the kernel sees of a row: warped and scaled columns, and the scale of its noise."""

import numpy as np
from numpy.typing import ArrayLike

from ... import _core, _records
from ..._tables import arrays
from ..._types import Floats

#: Standardised values are clipped here, so that a kernel value never overflows.
_FARTHEST = 1e6
#: Noise follows a column for about this many standard deviations, and then levels off.
_NOISE_REACH = 3.0


def fit_warps(values: Floats, bends: Floats) -> tuple[Floats, Floats]:
    """The warps that bend each column and then standardise it, and the values that they give."""
    if not len(values):
        return warps_of(bend=bends), values
    low = values.min(axis=0)
    with np.errstate(over="ignore"):
        span = np.minimum(values.max(axis=0) - low, arrays.LARGEST)
    warps = warps_of(low=low, span=np.where(span > 0, span, 1.0), bend=bends)
    bent = np.minimum(_core.warp(values, warps), 1.0)
    # A search does this thousands of times, and the methods `mean` and `std` are slow to call.
    centre = np.add.reduce(bent) / len(bent)
    bent -= centre
    spread = np.where(span > 0, np.sqrt(np.add.reduce(bent * bent) / len(bent)), 1.0)
    named = _records.view(warps, "Warp")
    named["centre"], named["spread"] = centre, spread
    return warps, bent / spread


def warps_of(**fields: ArrayLike) -> Floats:
    """The core's warps. A field that is not given is that of the identity."""
    identity = {"low": 0.0, "span": 1.0, "bend": 0.0, "centre": 0.0, "spread": 1.0}
    return _records.stacked("Warp", **(identity | fields))


def noise_basis(standardised: Floats) -> Floats:
    """The bounded functions of x in which log σ(x) is linear."""
    return _NOISE_REACH * np.tanh(standardised / _NOISE_REACH)


class BendableColumns:
    """The tuning rows' columns under any bends. A column with two values has none to try."""

    def __init__(self, X: Floats) -> None:
        self._warps, self._standardised = fit_warps(X, np.zeros(X.shape[1]))
        self._basis = noise_basis(self._standardised)
        least, most = X.min(axis=0, initial=np.inf), X.max(axis=0, initial=-np.inf)
        self._bendable = np.flatnonzero(((least < X) & (most > X)).any(axis=0))
        self._values = np.ascontiguousarray(X[:, self._bendable])

    def bent(self, bends: Floats) -> tuple[Floats, Floats, Floats]:
        """The warps, the standardised columns and their noise basis."""
        warps, standardised, basis = (
            self._warps.copy(),
            self._standardised.copy(),
            self._basis.copy(),
        )
        if len(self._bendable):
            warps[self._bendable], values = fit_warps(self._values, bends[self._bendable])
            standardised[:, self._bendable], basis[:, self._bendable] = values, noise_basis(values)
        return warps, standardised, basis


def embed(X: Floats, warps: Floats | None, is_scaled: bool, noise_slopes: Floats) -> Floats:
    """The kernel machine's objects: each row's point, followed by σ(x)."""
    _core.require_memory(4.0 * X.size, "scaling X", "pass fewer rows at a time")
    objects = np.ones((len(X), X.shape[1] + 1))
    objects[:, :-1] = X
    if warps is not None:
        standardised = np.clip(_core.warp(X, warps), -_FARTHEST, _FARTHEST)
        # A column that was constant in the tuning rows has no unit, so only its sign can count.
        was_constant = _records.view(warps, "Warp")["centre"] == 0
        if was_constant.any() and not was_constant.all():
            standardised[:, was_constant] = np.sign(standardised[:, was_constant])
        # Unlike a matrix product, this sum is rounded alike for equal rows wherever they stand.
        log_scale = (noise_basis(standardised) * noise_slopes).sum(axis=1)
        objects[:, -1] = np.exp(np.clip(log_scale, -20.0, 20.0))
        if is_scaled:
            objects[:, :-1] = standardised
    return objects
