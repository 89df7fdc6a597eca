"""The tuning labels under a warp.

A density can be made as high as one likes at a label that is repeated, or at the lowest label, by
bending the warp around it or by shrinking the noise. So each label stands for its cell: the stretch
of the range that reaches halfway to its distinct neighbours.
"""

from typing import NamedTuple

import numpy as np

from ... import _core, _records
from ..._types import Floats
from .embedding import fit_warps, warps_of

#: Keeps the cells of nearly equal labels wider than their rounding.
_LEAST_CELL = 1e-6


class Warped(NamedTuple):
    warp: Floats
    values: Floats
    #: The log Jacobian across the cells, up to a constant.
    log_stretch: float
    #: The variance of rounding the repeated labels to their cells.
    least_noise: float


class Labels:
    def __init__(self, labels: Floats, intercept: bool) -> None:
        self._labels, self._intercept = labels[:, None], intercept
        distinct, self._counts = np.unique(labels, return_counts=True)
        places = (distinct - distinct[:1]) / (np.ptp(distinct) if len(distinct) > 1 else 1.0)
        edges = np.concatenate([places[:1], (places[1:] + places[:-1]) / 2, places[-1:]])
        self._cells = np.column_stack([edges[:-1] - _LEAST_CELL, edges[1:] + _LEAST_CELL])

    @property
    def atom_share(self) -> float:
        """The share of the rows that repeat the commonest label."""
        return float(self._counts.max(initial=1) - 1) / max(1, len(self._labels))

    def warped(self, bend: Floats) -> Warped:
        if self._intercept:
            (warp,), values = fit_warps(self._labels, bend)
            unit = float(_records.view(warp, "Warp")["spread"])
        else:
            # With no intercept, zero must stay where it is.
            size = np.abs(self._labels).max(initial=0.0) or 1.0
            warp, values = warps_of(span=size), self._labels / size
            unit = 1 / ((np.ptp(values) if len(values) else 0.0) or 1.0)
        ends = _core.warp(self._cells, warps_of(bend=np.repeat(bend, 2), spread=unit))
        widths, counts = ends[:, 1] - ends[:, 0], self._counts
        least_noise = (counts - 1) @ widths**2 / 12 / max(1, len(values))
        return Warped(warp, values[:, 0], float(counts @ np.log(widths)), float(least_noise))
