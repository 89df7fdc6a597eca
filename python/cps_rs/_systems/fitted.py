"""All that an estimator has learned, as one immutable value."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core, _saving
from .._input.columns import Columns
from .._types import Floats, Indices, Table, Tuned


class Fitted(NamedTuple):
    """Learning replaces this in one assignment, so no reader or refusal sees half a change."""

    machine: _core.FittedSystem
    columns: Columns
    tuning_indices: Indices
    #: None during a warm-up.
    tuned: Tuned | None
    #: The objects and labels of a warm-up so far, chunk by chunk.
    waiting: tuple[tuple[Table, Floats], ...] = ()

    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        found = {name: value for name, value in (self.tuned or {}).items() if name.endswith("_")}
        found["tuning_indices_"] = self.tuning_indices.copy()
        if self.columns.width is not None:
            found["n_features_in_"] = self.columns.width
        if self.columns.text_names is not None:
            found["feature_names_in_"] = np.array(self.columns.names, dtype=object)
        return found

    def state(self) -> dict[str, Any]:
        fields = {
            "tuning_indices": self.tuning_indices,
            "width": self.columns.width,
            "names": self.columns.names,
            "tuned": self.tuned,
            "waiting": self.waiting,
        }
        machine = _saving.pack_machine(self.machine)
        return {"machine": machine, **fields, "checksum": _checksum(machine, fields)}

    @staticmethod
    def restore(state: dict[str, Any]) -> "Fitted":
        if _checksum(state["machine"], state) != state["checksum"]:
            raise ValueError("its columns and tuning do not match their checksum")
        return Fitted(
            _saving.unpack_machine(state["machine"]),
            Columns(state["width"], state["names"]),
            np.array(state["tuning_indices"], dtype=np.intp),
            state["tuned"],
            state["waiting"],
        )


def _checksum(machine: dict[str, Any], fields: dict[str, Any]) -> int:
    names = ("tuning_indices", "width", "names", "tuned", "waiting")
    return _saving.checksum([machine["kind"], *(fields[name] for name in names)])
