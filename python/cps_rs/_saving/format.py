"""Pickled state: plain arrays with a format version and a checksum."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats

FORMAT_VERSION = 1


def pack(kind: str, arrays: dict[str, Floats]) -> dict[str, Any]:
    return {"kind": kind, "arrays": arrays, "checksum": _checksum(kind, arrays)}


def unpack(packed: dict[str, Any]) -> tuple[str, dict[str, Floats]]:
    kind = packed["kind"]
    arrays = {
        name: np.require(array, np.float64, ["C", "A", "E"])
        for name, array in packed["arrays"].items()
    }
    if _checksum(kind, arrays) != packed["checksum"]:
        raise ValueError("its arrays do not match their checksum")
    return kind, arrays


def pack_machine(machine: _core.FittedSystem) -> dict[str, Any]:
    return {**pack(*machine.state()), "callback": machine.callback}


def unpack_machine(packed: dict[str, Any]) -> _core.FittedSystem:
    return _core.restore(*unpack(packed), packed.get("callback"))


def _checksum(kind: str, arrays: dict[str, Floats]) -> int:
    return checksum([kind, sorted(arrays.items())])


def checksum(value: Any, start: int = 0) -> int:
    """Covers text, numbers and arrays in any nesting, but not other libraries' objects."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        start = zlib.crc32(str(value.shape).encode(), start)
        return zlib.crc32(np.ravel(value.astype("<f8", copy=False)).data, start)
    if isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            start = checksum(part, start)
        return start
    text = value if isinstance(value, str) else ""
    if isinstance(value, int | float):
        text = float(value).hex() if isinstance(value, float) else hex(value)
    return zlib.crc32(f"{text};".encode(errors="surrogatepass"), start)


@contextmanager
def loading(state: Any, owner: str) -> Iterator[None]:
    """Checks the format version, and turns any failure to read the state into one clear error."""
    version = state.get("format_version") if isinstance(state, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"this {owner} was saved in format version {version}, which is newer than version "
            f"{FORMAT_VERSION} that this cps_rs reads; upgrade cps_rs"
        )
    try:
        if type(version) is not int or version != FORMAT_VERSION:
            raise ValueError(f"its format version is {version!r}")
        yield
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(
            f"the saved state of this {owner} is damaged ({cause}); restore it from a backup, "
            "or fit the model again"
        ) from error
