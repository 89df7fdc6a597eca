"""What a calibrator needs of a model: each row's base distribution."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats, Table

#: The columns of a calibrator's objects, as in the core. The knots follow.
BIN, ROUNDING, WEIGHT, UNIFORM, SCALE, KNOTS = range(6)
#: How much the same object's value may differ, relatively, from one batch to another.
DOUBLE_ROUNDING = 4 * float(np.finfo(np.float64).eps)
SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)
#: The levels at which a whole distribution is taken. They are closest in the tails. Rounding
#: keeps the last bit of a sine, which differs between NumPy's releases, from deciding a tie.
LEVELS = np.round(np.sin(np.arange(1, 64) / 64 * np.pi / 2) ** 2, 10)
#: Beyond its outer quantiles, a base scales with its spread for this many spreads.
REACH = 1.0


class BaseModel(ABC):
    @property
    def levels(self) -> Floats | None:
        """Those of the model's quantiles, or None if it gives a location and a scale."""
        return None

    @property
    def usual_scale(self) -> float | None:
        """That of the tuning rows, by which the core tells a wild label. With None, none is."""
        return 1.0

    @abstractmethod
    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        """Writes the rows' objects."""

    def predict(self, batch: Table) -> Floats | None:
        """Point predictions, unless those are the means of the calibrated distributions."""
        return None

    def attributes(self) -> dict[str, Any]:
        return {}


def fill_points(
    system: _core.FittedSystem, points: Floats, scales: Floats | None, rounding: float, out: Floats
) -> None:
    _core.fill_knots(system, points.reshape(-1, 1), reach=0.0, rounding=rounding, out=out)
    if scales is not None:
        out[:, SCALE] = scales
