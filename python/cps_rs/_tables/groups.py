"""Columns that name groups of rows. Only the values count, not their container or dtype."""

import datetime
import enum
import hashlib
import math
from collections.abc import Hashable
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._types import Floats, Indices, Table
from . import frames
from .columns import positions_of
from .keys import key_of


class Groups(NamedTuple):
    #: Each row's position in `names`.
    codes: Indices
    #: In the order of their first rows. The missing value is None.
    names: list[Hashable]

    @classmethod
    def of(cls, column: Any, count: int, setting: str) -> Groups:
        """Several columns give each row the tuple of its values."""
        shape: tuple[int, ...] = (
            (len(column),) if isinstance(column, list | tuple | range) else np.shape(column)
        )
        if len(shape) == 2 and shape[0] == count and shape[1] > 1:
            parts = [cls.of(frames.select(column, [at]), count, setting) for at in range(shape[1])]
            joint = cls._of_items(list(zip(*(part.codes.tolist() for part in parts), strict=True)))
            names: list[Hashable] = [
                tuple(part.names[code] for part, code in zip(parts, codes, strict=True))  # type: ignore[call-overload]
                for codes in joint.names
            ]
            return cls(joint.codes, names)
        if shape not in ((count,), (count, 1)):
            raise ValueError(
                f"{setting} has shape {shape}; give one group for each of the {count} rows, "
                "such as a column of X"
            )
        items = frames.items(column)
        if items and isinstance(items[0], list):
            return cls.of(np.array(items, dtype=object), count, setting)
        try:
            return cls._of_items(items)
        except TypeError as error:
            raise ValueError(
                f"{setting} cannot name groups ({error}); use numbers or text"
            ) from None

    @classmethod
    def complete(cls, column: Any, count: int) -> Groups:
        """The argument ``groups``, which no row may lack."""
        groups = cls.of(column, count, "groups").merged()
        for code, name in enumerate(groups.names):
            if name is None or (isinstance(name, tuple) and None in name):
                row = np.argmax(groups.codes == code)
                raise ValueError(f"groups is missing at row {row}; give every row its group")
        return groups

    @classmethod
    def of_columns(cls, X: Table, wanted: Any, count: int, setting: str) -> Groups:
        return cls.of(frames.select(X, positions_of(X, wanted, setting)), count, setting)

    def by_value(self) -> Groups:
        """With names that are keys, so that 1, 1.0 and "1" are one group."""
        merged = Groups._of_items(list(map(key_of, self.names)))
        return Groups(merged.codes[self.codes], merged.names)

    def merged(self) -> Groups:
        """As `by_value`, but each group keeps the first name that the user gave it."""
        if len(set(map(type, self.names)) - {type(None)}) == 1 and type(self.names[0]) is not tuple:
            return self
        codes = Groups._of_items(list(map(key_of, self.names))).codes
        firsts = np.unique(codes, return_index=True)[1]
        return Groups(codes[self.codes], [self.names[at] for at in firsts])

    def plain(self) -> Groups:
        """With the names by which format 2 knew bins."""
        return Groups(self.codes, list(map(_plain, self.names)))

    @classmethod
    def _of_items(cls, items: list[Any]) -> Groups:
        places: dict[Hashable, int] = {}
        codes = {
            item: places.setdefault(None if frames.is_missing(item) else item, len(places))
            for item in dict.fromkeys(items)
        }
        return cls(np.fromiter(map(codes.__getitem__, items), np.intp, len(items)), list(places))

    def rows(self) -> list[Indices]:
        """The rows of each group."""
        ends = np.cumsum(np.bincount(self.codes, minlength=len(self.names)))
        return np.split(np.argsort(self.codes, kind="stable"), ends)[:-1]

    def numbers(self) -> Floats:
        """A number for each row's group, the same in every batch and every process."""
        return np.asarray(np.array([_number(name) for name in self.names], float)[self.codes])

    def hashes(self, is_by_value: bool = True) -> NDArray[np.uint64]:
        """For each group, a number that tells it from others and does not spell its name."""
        keys = map(key_of if is_by_value else _plain, self.names)
        digests = b"".join(_digest(_text(key))[:8] for key in keys)
        return np.frombuffer(digests, "<u8").astype(np.uint64)


def numbers_of(column: Any, count: int, setting: str, is_by_value: bool) -> Floats:
    """``Groups.of(...).numbers()``, which a plain array of whole numbers is already."""
    if hasattr(column, "dtype"):
        column = np.asarray(column)
    if type(column) is np.ndarray and column.shape == (count,) and column.dtype.kind in "biuf":
        numbers = column.astype(float)
        if np.all((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))):
            return numbers
    found = Groups.of(column, count, setting)
    return (found.by_value() if is_by_value else found).numbers()


def rows_by_group(by: Any, count: int) -> dict[Hashable, Indices]:
    """The rows of each group, in the groups' order where they have one, and missing values last."""
    groups = Groups.of(by, count, "by").merged()
    rows = dict(zip(groups.names, groups.rows(), strict=True))
    names: list[Any] = [name for name in rows if name is not None]
    order = frames.declared_order(by)
    if hasattr(getattr(by, "dtype", None), "ordered"):
        order = list(by.dtype.categories)
    elif names and isinstance(names[0], enum.Enum):
        order = list(type(names[0]).__members__.values())
    if order is not None:
        names = [name for name in dict.fromkeys([*order, *names]) if name in rows]
    else:
        try:
            names = sorted(names)
        except TypeError:
            names = sorted(names, key=str)
    return {name: rows[name] for name in [*names, None] if name in rows}


def _plain(name: Any) -> Any:
    """One form for values that libraries hand over in several, such as a date."""
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, datetime.datetime):
        return frames.as_instant(name)
    if isinstance(name, datetime.date):
        return np.datetime64(name)
    is_whole = isinstance(name, float | Decimal) and math.isfinite(name) and name == int(name)
    return int(name) if is_whole else name


def _is_small_number(name: Any) -> bool:
    return isinstance(name, Real | np.bool_) and bool(abs(name) < 2**53)  # type: ignore[operator]


def _number(name: Any) -> float:
    if _is_small_number(name):
        return float(name)
    # Past 2⁵³, where no number is its own group.
    return float(2**53 + 2 * int.from_bytes(_digest(_text(name))[:6], "big"))


def _digest(text: str) -> bytes:
    return hashlib.blake2s(text.encode(errors="surrogatepass")).digest()


def _text(name: Any) -> str:
    if isinstance(name, tuple):
        return repr([_number(part) for part in name])
    if frames.is_missing(name):
        return "\0missing"
    if isinstance(name, np.datetime64) or (isinstance(name, datetime.datetime) and not name.tzinfo):
        return str(np.array(name).astype("datetime64[us]"))
    return f"\0{float(name) + 0.0!r}" if _is_small_number(name) else str(name)
