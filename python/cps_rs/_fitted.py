"""All that an estimator has learned, as one immutable value."""

from typing import Any, NamedTuple

import numpy as np

from . import _core, _saving
from ._columns import Columns
from ._types import Floats, Indices, Table, Tuned


class Fitted(NamedTuple):
    """Learning replaces this in one assignment, so no reader or refusal sees half a change."""

    machine: _core.Machine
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
        return {
            "machine": _saving.pack_machine(self.machine),
            "tuning": _saving.pack("tuning", {"indices": self.tuning_indices.astype(np.float64)}),
            "width": self.columns.width,
            "names": self.columns.names,
            "tuned": self.tuned,
            "waiting": self.waiting,
        }

    @staticmethod
    def restore(state: dict[str, Any]) -> "Fitted":
        width, names, tuned = state["width"], state["names"], state["tuned"]
        fitted = Fitted(
            _saving.unpack_machine(state["machine"]),
            Columns(width, names),
            _saving.unpack(state["tuning"])[1]["indices"].astype(np.intp),
            tuned,
            tuple((batch, labels) for batch, labels in state["waiting"]),
        )
        if not (width is None or (type(width) is int and width >= 0)):
            raise ValueError(f"its number of columns is {width!r}")
        if not (names is None or (isinstance(names, list) and width in (None, len(names)))):
            raise ValueError("its column names do not match its columns")
        waiting = sum(len(labels) for _, labels in fitted.waiting)
        is_warming_up = state["machine"]["kind"] == "warm_up"
        if not (waiting == fitted.machine.seen if is_warming_up else isinstance(tuned, dict)):
            raise ValueError("its tuning is incomplete")
        return fitted
