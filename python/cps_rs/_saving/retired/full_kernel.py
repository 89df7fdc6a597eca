"""Format 2's AutoCPS, where it handed a small table to the kernel machine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _core, _saving
from ..._estimators.parts import Encoder
from ..._models.budget import LEVELS
from ..._models.members import KernelMember
from ..._tables.encoder import FILL_INS, TableEncoder
from ..._tables.readers import Reader
from ..._tables.schema import Schema
from ..._types import Floats, Table

#: A row's fences lie this many times the tuning rows' largest error from its prediction.
_GAP = 4.0
_FEW_ROWS = 50


def _doubt(rows: int) -> float:
    """How many deviations off any label may be, for all that so many tuning rows can tell."""
    return max(_FEW_ROWS / rows, (_FEW_ROWS / rows) ** 2)


@_saving.part("full_kernel_encoder")
@dataclass(frozen=True, eq=False)
class _FullKernelEncoder(Encoder):
    table_reader: Reader
    table: TableEncoder
    #: Fitted to the tuning rows, to tell how much an unknown value matters, and what is wild.
    member: KernelMember
    #: Beyond these, any row's label is wild. With None, objects carry no such limits.
    wild_limits: tuple[float, float] | None = None

    @property
    def reader(self) -> Reader:
        return self.table_reader

    @property
    def table_schema(self) -> Schema | None:
        return self.table.schema

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        features, model = self.table.features(batch), self.member.model
        objects = model.space.objects(features)
        centres, scales = model.predict_objects(objects).T
        if filled := self.table.filled(features):
            is_odd, copies = filled
            copies = model.space.objects(copies)
            own = copies.reshape(FILL_INS, -1, objects.shape[1]).mean(axis=0)
            spreads = model.predict_objects(copies)[:, 0].reshape(FILL_INS, -1).var(axis=0)
            width = np.ptp(np.interp([0.05, 0.95], LEVELS, self.member.errors))
            own[:, -1] = np.sqrt(own[:, -1] ** 2 + spreads / max(width / 3.29, 1e-6) ** 2)
            objects[is_odd], scales[is_odd] = own, np.hypot(scales[is_odd], own[:, -1])
        if self.wild_limits is None:
            return objects
        largest_errors = np.abs(self.member.errors).max() * scales
        reach = np.maximum(_GAP * largest_errors, _doubt(len(model.centres)))
        limits = model.space.warp.backward(np.column_stack([centres - reach, centres + reach]))
        return np.hstack([objects, limits.clip(*self.wild_limits)])

    def attributes(self) -> dict[str, Any]:
        return {"weights_": {"kernel": 1.0}, "bin_edges_": None, "likelihood_ratio_": None}
