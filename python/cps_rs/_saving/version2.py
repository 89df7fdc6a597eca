"""Format 2's state as today's."""

from typing import Any

from .format import PART, within


def migrate(state: Any) -> Any:
    state = within(state, migrate)
    if type(state) is not dict:
        return state
    match state.get(PART):
        case "mixture":
            return {PART: "learned_base", "model": state}
        case "point_model":
            state.pop("usual_scale", None)
    return state
