"""What a calibrator needs of a model: each row's base distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .. import _core, _records, _saving
from .._models.budget import LEVELS
from .._progress import progress
from .._tables import readers
from .._tables.encoder import TableEncoder
from .._tables.schema import Schema
from .._types import Floats, Table

#: How much the same object's value may differ, relatively, from one batch to another.
DOUBLE_ROUNDING = 4 * float(np.finfo(np.float64).eps)
SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)
#: Beyond its outer quantiles, a base scales with its spread for this many spreads.
REACH = 1.0
#: Our own outer quantiles already lie far out, so the tails beyond them are short.
_OWN_REACH = 0.3
#: Rows that are predicted at once, which bounds the memory.
_BLOCK_ROWS = 4096


class BaseModel(ABC):
    @property
    def levels(self) -> Floats | None:
        """Those of the model's quantiles, or None if it gives a location and a scale."""
        return None

    @property
    def table_schema(self) -> Schema | None:
        return None

    @abstractmethod
    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        """Writes the rows' objects."""

    def predict(self, batch: Table) -> Floats | None:
        """Point predictions, unless those are the means of the calibrated distributions."""
        return None

    def attributes(self) -> dict[str, Any]:
        return {}


class QuantileModel(Protocol):
    @property
    def encoder(self) -> TableEncoder: ...

    def quantiles(self, X: Table) -> Floats: ...

    def centres(self, X: Table) -> Floats: ...

    def attributes(self) -> dict[str, Any]: ...


@_saving.part("learned_base")
@dataclass(frozen=True, eq=False)
class LearnedBase(BaseModel):
    """The quantiles of one of our own models."""

    model: QuantileModel
    #: The average of its centres over new rows, if that is known.
    centre: float | None = None
    reach: float = _OWN_REACH

    @property
    def levels(self) -> Floats:
        return LEVELS

    @property
    def table_schema(self) -> Schema:
        return self.model.encoder.schema

    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        if len(out) <= _BLOCK_ROWS:
            return self._fill_block(batch, system, out)
        try:
            with progress(len(out), "predicting") as bar:
                for start in range(0, len(out), _BLOCK_ROWS):
                    rows = np.arange(start, min(len(out), start + _BLOCK_ROWS))
                    self._fill_block(
                        readers.take(batch, rows), system, out[start : start + len(rows)]
                    )
                    bar.update(len(rows))
        except ValueError:
            # An error from all the rows names the row as the user counts it.
            self.table_schema.read(batch)
            raise

    def attributes(self) -> dict[str, Any]:
        return self.model.attributes()

    def _fill_block(self, X: Table, system: _core.FittedSystem, out: Floats) -> None:
        quantiles = self.model.quantiles(X)
        _core.fill_knots(system, quantiles, reach=self.reach, rounding=DOUBLE_ROUNDING, out=out)


def fill_points(
    system: _core.FittedSystem, points: Floats, scales: Floats | None, rounding: float, out: Floats
) -> None:
    _core.fill_knots(system, points.reshape(-1, 1), reach=0.0, rounding=rounding, out=out)
    if scales is not None:
        _records.view(out, "BaseRow")["scale"] = scales
