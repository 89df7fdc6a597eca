"""The law of an error, in spreads. It is skewed where the spread is large beside the forecast."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ... import _saving
from ..._types import Floats, Mask, Matrix
from ..adaptive.tracking import LEVELS
from .trees import Located

#: Student's law with 4 degrees of freedom, whose mean size is 1, is worth this many labels.
_PRIOR: Floats = stdtrit(4, LEVELS)
_WORTH = 15.0
#: Each noise level's quantiles come from about this many labels, or more.
_LABELS_EACH, _MOST_KNOTS = 400, 8
_MOST_ERROR = 30.0
#: Past forecasts had shorter histories than the coming ones, and so larger errors.
_MATURITY = 0.96


def noise_of(located: Located, floors: Floats) -> Floats:
    """From 0, where the floor is far below, to 1 at the floor."""
    return located.spreads / (located.spreads + (located.centres - floors).clip(0) + 1e-300)


def lowered(labels: Floats, spreads: Floats, floors: Floats, cap: float) -> Floats:
    """As in `AdaptiveCPS`, a label at a bound counts as a spread beyond it, to keep its mass."""
    return np.asarray(labels + spreads * (1.0 * (labels == cap) - (labels == floors)))


@_saving.part("forecast_shape")
class Shape(NamedTuple):
    noises: Floats
    #: At each of those, for each of `LEVELS`.
    quantiles: Matrix

    def is_sound(self) -> bool:
        return self.quantiles.shape == (len(self.noises), len(LEVELS)) and len(self.noises) > 0

    @classmethod
    def learn(cls, errors: Floats, noises: Floats, is_late: Mask, worth: float) -> Shape:
        """`worth` is the number of independent labels behind the errors."""
        errors = errors.clip(-_MOST_ERROR, _MOST_ERROR)
        if not len(errors):
            return cls(np.zeros(1), 2 * _PRIOR[None])
        knots = int(np.clip(worth / _LABELS_EACH, 1, _MOST_KNOTS))
        parts = np.array_split(np.argsort(noises, kind="stable"), knots)
        seen = np.array([np.quantile(errors[rows], LEVELS) for rows in parts])
        quantiles = seen + (_PRIOR - seen) * _WORTH / (_WORTH + worth / knots)
        # The trees had not seen the late rows, whose errors are the most like those to come.
        middle, sizes = quantiles[:, [len(LEVELS) // 2]], np.abs(errors).clip(max=4)
        late_worth = worth * is_late.mean()
        excess = (sizes[is_late].sum() + 1) / (sizes.mean() * is_late.sum() + 1) - 1
        widening = (1 + excess * late_worth / (late_worth + _WORTH)) * (1 + 2 / max(worth, 2))
        centres = np.array([np.median(noises[rows]) for rows in parts])
        # Near the floor, errors are noise that no history removes, and narrowing lowers the mean.
        maturity = _MATURITY ** (1 - 2 * centres[:, None]).clip(0)
        return cls(centres, middle + widening * maturity * (quantiles - middle))

    def at(self, noises: Floats) -> Floats:
        places = np.interp(noises, self.noises, np.arange(len(self.noises)))
        below = places.astype(np.intp)
        rises = np.diff(self.quantiles, axis=0, append=self.quantiles[-1:])
        return np.asarray(self.quantiles[below] + (places - below)[:, None] * rises[below])
