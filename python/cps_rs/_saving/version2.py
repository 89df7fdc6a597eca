"""Format 2's state as today's."""

from typing import Any

import numpy as np

from .. import _records
from .._types import Floats
from .format import PART, within

_OLD_PART = ("part",)


def migrate(state: Any) -> Any:
    state = within(state, migrate)
    if type(state) is not dict:
        return state
    if _OLD_PART in state:
        state[PART] = state.pop(_OLD_PART)
    match state.get(PART):
        case "mixture":
            return {PART: "learned_base", "model": state}
        case "system" if state["kind"] == "calibrator":
            state["arrays"] = _calibrator(dict(state["arrays"]))
        case "tracking":
            state["names"] = {PART: "listed_series", "names": list(state.pop("series"))}
        case "point_model":
            state.pop("usual_scale", None)
    return state


def _calibrator(arrays: dict[str, Floats]) -> dict[str, Floats]:
    arrays["floor"], arrays["cap"] = (
        np.zeros(bool(arrays.pop("starts_at_zero").item()) * 1),
        np.empty(0),
    )
    if arrays.pop("is_whole").item():
        arrays["lattice"] = _records.stacked("Lattice", origin=0, step=1, divisor=1, slack=0)
    return arrays
