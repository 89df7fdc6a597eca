"""The format: plain data, with a version and a checksum.

Our own objects, and the dates and frames among users' data, become dicts that carry the name of
their *part*. So a file names no private code, and every key is a string, as skops needs. Other
people's objects, such as a regressor, save themselves.
"""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from . import checking, frames, values

FORMAT_VERSION = 3
#: The key of a part's name.
PART = "__part__"

_NAMES: dict[type, str] = {
    _core.FittedSystem: "system",
    _core.Forest: "forest",
    _core.Boosted: "boosted",
    _core.Booster: "histogram_trees",
    _core.Tracker: "tracker",
}
#: All that a file can make the loading call.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "system": lambda kind, arrays, callback: _core.restore(kind, _aligned(arrays), callback),
    "forest": lambda **arrays: _core.Forest.restore(_aligned(arrays)),
    "boosted": lambda **arrays: _core.Boosted.restore(_aligned(arrays)),
    "histogram_trees": lambda **arrays: _core.Booster.restore(_aligned(arrays)),
    "tracker": lambda **arrays: _core.Tracker.restore(_aligned(arrays)),
    "dict": lambda keys, items: dict(zip(keys, items, strict=True)),
    **values.BUILDERS,
    **frames.BUILDERS,
}


def part[Class: type](name: str) -> Callable[[Class], Class]:
    """Saves a dataclass or a named tuple by its fields. A field added later needs a default.

    Loading checks the fields against their annotations, and asks the method `is_sound`, if there
    is one, whether sizes and indices agree.
    """

    def register(cls: Class) -> Class:
        _BUILDERS[name], _NAMES[cls] = cls, name
        checking.PARTS.add(cls)
        return cls

    return register


def migration(name: str, build: Callable[..., Any]) -> None:
    """For a part of an earlier format, whose fields `build` turns into today's objects."""
    _BUILDERS[name] = build


def save(value: Any) -> dict[str, Any]:
    state = _plain(value)
    return {"format_version": FORMAT_VERSION, "state": state, "checksum": checksum(state)}


def _plain(value: Any) -> Any:
    if type(value) in values.SCALARS:
        return value
    found: values.Part | None
    if type(value) in _NAMES:
        found = _NAMES[type(value)], _fields(value)
    elif type(value) is dict and (PART in value or not set(map(type, value)) <= {str}):
        found = "dict", {"keys": list(value), "items": list(value.values())}
    else:
        found = values.part_of(value) or frames.part_of(value)
    return {PART: found[0], **within(found[1], _plain)} if found else within(value, _plain)


def rebuild(state: Any) -> Any:
    """The objects that plain state stands for."""
    rebuilt = within(state, rebuild)
    if type(state) is not dict or PART not in state:
        return rebuilt
    builder: Any = _BUILDERS[rebuilt.pop(PART)]
    if builder in checking.PARTS:
        return checking.built(builder, rebuilt)
    return builder(**rebuilt)


def within(value: Any, convert: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: convert(item) for key, item in value.items()}
    if type(value) not in (list, tuple):
        return value
    return type(value)(value if set(map(type, value)) <= values.SCALARS else map(convert, value))


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, _core.FittedSystem):
        kind, arrays = value.state()
        return {"kind": kind, "arrays": arrays, "callback": value.callback}
    if isinstance(value, _core.Forest | _core.Boosted | _core.Booster | _core.Tracker):
        return value.state()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dict(value._asdict())


def _aligned(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: np.require(array, None, ["C", "A", "E"]) for name, array in arrays.items()}


def checksum(value: Any, start: int = 0) -> int:
    """Covers text, numbers and arrays in any nesting, but not other libraries' objects."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "c":
        return checksum([value.real, value.imag], start)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        dtype = "<f8" if value.itemsize == 8 else value.dtype.newbyteorder("<")
        start = zlib.crc32(str(value.shape).encode(), start)
        return zlib.crc32(np.ravel(value.astype(dtype, copy=False)).data, start)
    if type(value) is list and set(map(type, value)) == {str}:
        return checksum(";".join(value), start)
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            start = checksum(item, start)
        return start
    text = value if isinstance(value, str) else ""
    if isinstance(value, int | float):
        text = float(value).hex() if isinstance(value, float) else hex(value)
    return zlib.crc32(f"{text};".encode(errors="surrogatepass"), start)
