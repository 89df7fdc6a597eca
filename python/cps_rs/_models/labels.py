"""What the tuning labels show: where labels can lie, and on which scale their errors are even."""

from typing import NamedTuple

import numpy as np

from .. import _core, _records, _saving
from .._types import Floats
from .kernel.embedding import fit_warps, warps_of

_BENDS = (0.0, 1.0, 2.0, 3.0, 4.5)
#: The gain in log likelihood, for each row, for which a stronger bend is taken.
_CLEAR_GAIN = 0.01


def has_atom(labels: Floats) -> bool:
    return uncommon_count(labels) < 0.9 * len(labels) - 1


def uncommon_count(labels: Floats) -> int:
    """The number of labels that differ from the commonest."""
    return len(labels) - int(np.unique(labels, return_counts=True)[1].max())


def widened_range(labels: Floats, reach: float) -> Floats:
    """The least and the greatest label, each moved outwards by `reach` times their distance."""
    margin = reach * np.ptp(labels)
    return np.array([labels.min() - margin, labels.max() + margin])


def coarse(values: Floats, bits: int = 20) -> Floats:
    """Rounded, so that the last bits of a threaded matrix product cannot reach the model."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(on_grid(fractions, bits), exponents))


def on_grid(values: Floats, bits: int) -> Floats:
    """Rounded to so many binary places, for values that are already standardised."""
    return np.asarray(np.round(values * 2**bits) / 2**bits)


@_saving.part("warp")
class Warp(NamedTuple):
    """An increasing map that standardises the labels, and may straighten a skew."""

    numbers: Floats

    @staticmethod
    def straight(labels: Floats) -> Warp:
        own = _records.view(fit_warps(labels[:, None].copy(), np.zeros(1))[0][0], "Warp")
        # Starting from the mean, it keeps no single label.
        mean = own["low"] + own["centre"] * own["span"]
        return Warp(warps_of(low=mean, span=own["span"], spread=own["spread"]))

    @staticmethod
    def learn(labels: Floats, predictions: Floats, *, hides_ends: bool) -> Warp:
        """The warp under which these errors are likeliest. An atom would bend it without end."""
        best = Warp.straight(labels)
        if has_atom(labels):
            return best
        least, step, spanned = np.inf, 1e-4 * np.ptp(labels), labels
        if hides_ends:
            # A warp keeps its range, which would be two of the labels.
            ordered = np.sort(labels)
            spanned = labels.clip(ordered[:2].mean(), ordered[-2:].mean())
        for bend in _BENDS:
            warp = Warp(fit_warps(spanned[:, None].copy(), np.array([bend]))[0][0])
            warped = warp.forward(labels)
            error = np.abs(warped - warp.forward(predictions)).mean()
            slopes = np.maximum(warp.forward(labels + step) - warped, 1e-300)
            loss = np.log(error + 1e-300) - np.log(slopes).mean()
            if loss < least - _CLEAR_GAIN:
                best, least = warp, loss
        return best

    @property
    def is_bent(self) -> bool:
        return bool(_records.view(self.numbers, "Warp")["bend"])

    def forward(self, labels: Floats) -> Floats:
        column = np.ascontiguousarray(labels).reshape(-1, 1)
        return _core.warp(column, self.numbers[None]).reshape(labels.shape)

    def backward(self, warped: Floats) -> Floats:
        labels = np.array(warped, order="C")
        _core.unwarp(labels, self.numbers)
        return labels
