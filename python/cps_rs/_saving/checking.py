"""A checksum catches accidents alone. These checks hold for a file that anyone may have written."""

import functools
import typing
from collections.abc import Callable, Hashable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._types import ByteMatrix, Floats, Indices, Matrix, Planes, Shaped
from .values import SCALARS

#: The classes that are saved by their fields.
PARTS: set[Any] = set()

_ACCEPTED: dict[Any, Any] = {
    float: Real,
    int: Integral,
    bool: (bool, np.bool_),
}
_DIMENSIONS = {Matrix: (2,), ByteMatrix: (2,), Planes: (3,), Shaped: (0, 1, 2, 3)}
_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def built[Built](cls: type[Built], fields: dict[str, Any]) -> Built:
    for name, value in fields.items():
        expect(value, _hints(cls)[name], f"{cls.__name__}.{name}")
    # The core reads arrays in place, and an integer must not set the type of a sum.
    made = cls(**{name: _usable(value, _hints(cls)[name]) for name, value in fields.items()})
    with np.errstate(all="ignore"):
        require(not hasattr(made, "is_sound") or made.is_sound(), f"the sizes of {cls.__name__}")
    return made


def _usable(value: Any, kind: Any) -> Any:
    if isinstance(value, np.ndarray) and kind is not Any:
        return np.require(value, None, ["C", "A"])
    return float(value) if kind is float else value


def expect(value: Any, kind: Any, name: str) -> None:
    if not _is_of(value, kind):
        raise ValueError(f"{name} is of the wrong type")


def require(holds: Any, subject: str) -> None:
    if not holds:
        raise ValueError(f"{subject} disagree")


def are_below(indices: Any, count: int) -> bool:
    return bool(np.all((np.asarray(indices) >= 0) & (np.asarray(indices) < count)))


def are_alike(*arrays: Floats | Indices | list[Any] | NDArray[Any]) -> bool:
    return len(set(map(len, arrays))) == 1


def are_limits(limits: Matrix | None, rows: int = 1) -> bool:
    """A low and a high for all rows, or for each."""
    return limits is None or limits.shape in ((1, 2), (rows, 2))


def assign(owner: Any, attributes: Mapping[str, Any]) -> None:
    """An attribute must not take the place of one of our methods, which would then be called."""
    ours = next(cls for cls in type(owner).__mro__ if cls.__module__.partition(".")[0] == "cps_rs")
    for name in attributes:
        if not isinstance(name, str) or callable(getattr(ours, name, None)):
            raise ValueError(f"{name!r:.60} cannot be an attribute")
    vars(owner).update(attributes)


def _is_of(value: Any, kind: Any, dimensions: tuple[int, ...] = (1,)) -> bool:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return type(value).__module__ != _core.__name__
    if isinstance(kind, TypeAliasType):
        return _is_of(value, kind.__value__, _DIMENSIONS.get(kind, dimensions))
    if origin is Union:
        return any(_is_of(value, own) for own in arguments)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    if origin is NDArray:
        return (
            isinstance(value, np.ndarray)
            and value.dtype == arguments[0]
            and value.ndim in dimensions
        )
    if origin in (list, tuple, dict):
        return type(value) is origin and _are_items_of(value, arguments)
    if origin is Callable:
        return callable(value)
    if kind in _ACCEPTED or kind in (str, Hashable, type(None)):
        return isinstance(value, _ACCEPTED.get(kind, kind))
    if typing.is_protocol(kind):
        members = typing.get_protocol_members(kind)
        return type(value) in PARTS and all(hasattr(value, name) for name in members)
    # Otherwise a file could have us ask another library's object what only our own should answer.
    return isinstance(value, kind) and (type(value) in PARTS or type(value) is kind)


def _are_items_of(value: Any, kinds: tuple[Any, ...]) -> bool:
    if type(value) is dict:
        return _are_items_of(list(value), kinds[:1]) and _are_items_of(
            list(value.values()), kinds[1:]
        )
    if type(value) is list or kinds[-1] is ...:
        # One scalar stands for all of its type.
        items = {type(own) if type(own) in SCALARS else id(own): own for own in value}
        return all(_is_of(item, kinds[0]) for item in items.values())
    return len(value) == len(kinds) and all(map(_is_of, value, kinds, strict=True))
