"""The ways to read a column. Each turns any cell into one number, whatever the other cells hold."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal
from zoneinfo import ZoneInfo

import numpy as np

from .. import _saving
from .._types import Floats
from . import items, numerals, times
from .cells import Column, Zoned

#: The value of a cell that does not fit its column's reading. That of a missing one is NaN.
UNREADABLE = -math.inf
#: Summer time moves an offset by this much.
_HOUR = 3600.0

type Role = Literal["number", "category", "date", "unused"]


class Reading:
    role: ClassVar[Role] = "number"
    #: Whether the column had a dtype in training, so that a cell that does not fit is refused.
    is_typed = False

    @property
    def held(self) -> str:
        """What the column held in training, for messages."""
        raise NotImplementedError

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether a number is its own value."""
        return False

    @cached_property
    def known(self) -> dict[str, float]:
        """The values of some words."""
        return {}

    def value_of(self, item: Any) -> float:
        kind = items.kind_of(item)
        if kind != "text":
            return math.nan if kind == "missing" else self._of_typed(item, kind)
        word = items.word_of(item)
        if (value := self._of_word(word)) is not None:
            return value
        return math.nan if items.is_missing_word(word) else UNREADABLE

    def values_of(self, column: Column) -> Floats | None:
        """`value_of` each cell, if the column's dtype allows that at once."""
        if self.takes_numbers and isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
            return np.require(column, float, "A")
        return None

    def _of_word(self, word: str) -> float | None:
        raise NotImplementedError

    def _of_typed(self, item: Any, kind: items.Kind) -> float:
        raise NotImplementedError


@_saving.part("number_reading")
@dataclass(frozen=True)
class Numbers(Reading):
    #: The decimal mark of text. None if training showed no comma and no grouping.
    mark: str | None = None
    unit: str = ""
    #: The usual size of a value, where training did not show what 1.234 means.
    size: float = 0.0
    is_typed: bool = False

    def __post_init__(self) -> None:
        if self.mark not in numerals.MARKS:
            raise ValueError(f"{self.mark!r} is no decimal mark")

    @property
    def held(self) -> str:
        written = {None: "", ".": " written as 1,234.5", ",": " written as 1.234,5"}[self.mark]
        return f"numbers{written}" + f" with the unit {self.unit!r}" * bool(self.unit)

    @cached_property
    def takes_numbers(self) -> bool:
        return not self.unit or numerals.is_currency(self.unit)

    def _of_typed(self, item: Any, kind: items.Kind) -> float:
        is_read = kind == "number" and (self.takes_numbers or item == 0)
        return items.number_of(item) if is_read else UNREADABLE

    def _of_word(self, word: str) -> float | None:
        if (numeral := numerals.split(word)) is None:
            return None if self.unit else items.TRUTHS.get(word.strip().lower())
        value = numeral.value(self.mark)
        if value is None:
            return None
        if numeral.unit != self.unit:
            return None if numeral.unit or not (self.takes_numbers or value == 0) else value
        # Nearer to the usual size if it is a thousand times more.
        is_doubtful = 32 * abs(value) < self.size and numerals.TWO_WAYS.fullmatch(numeral.digits)
        return None if is_doubtful else value


@_saving.part("duration_reading")
@dataclass(frozen=True)
class Durations(Reading):
    held: ClassVar[str] = "durations or times of day"
    is_typed: bool = False

    def values_of(self, column: Column) -> Floats | None:
        is_read = isinstance(column, np.ndarray) and column.dtype.kind == "m"
        return times.seconds_of_array(column) if is_read else None

    def _of_typed(self, item: Any, kind: items.Kind) -> float:
        return times.seconds_of(item) if kind == "duration" else UNREADABLE

    def _of_word(self, word: str) -> float | None:
        return times.parse_duration(word)


@_saving.part("date_reading")
@dataclass(frozen=True)
class Dates(Reading):
    """Seconds since 1970 on the local clock."""

    role: ClassVar[Role] = "date"
    #: Of the day, the month and the year in text, if that needs one.
    order: str | None = None
    #: The one zone of the training times, to which others are converted.
    zone: str | None = None
    #: Or else their least and greatest offset from UTC, if they had any.
    offsets: tuple[float, float] | None = None
    is_typed: bool = False

    def __post_init__(self) -> None:
        if self.order not in (None, *times.ORDERS):
            raise ValueError(f"{self.order!r} is no order of a date")

    @property
    def held(self) -> str:
        names = {"d": "day", "m": "month", "y": "year"}
        written = " written as " + "/".join(names[field] for field in self.order or "")
        zone = "a" if self.zone or self.offsets else "no"
        return f"dates{written * bool(self.order)} with {zone} time zone"

    @cached_property
    def _clock(self) -> datetime.tzinfo | None:
        if self.zone is None:
            return None
        return datetime.UTC if self.zone == "UTC" else ZoneInfo(self.zone)

    @cached_property
    def _takes_no_zone(self) -> bool:
        """A time with no zone may be UTC or local. That is one meaning only if they agree."""
        return self.zone in (None, "UTC") and self.offsets is None

    def value_of(self, item: Any) -> float:
        if type(item) is datetime.datetime and item.tzinfo is None and self._takes_no_zone:
            return times.seconds_of_naive(item)
        return super().value_of(item)

    def values_of(self, column: Column) -> Floats | None:
        if isinstance(column, Zoned) and self._clock:
            return column.instants + times.offsets_at(column.instants, self._clock)
        if isinstance(column, Zoned):
            return self._local(column.instants, times.offsets_at(column.instants, column.zone))
        is_read = isinstance(column, np.ndarray) and column.dtype.kind == "M"
        return times.seconds_of_array(column) if is_read and self._takes_no_zone else None

    def _of_typed(self, item: Any, kind: items.Kind) -> float:
        if kind != "date":
            return UNREADABLE
        seconds = times.seconds_of(item)
        if getattr(item, "tzinfo", None) is None:
            return seconds if self._takes_no_zone else UNREADABLE
        if self._clock:
            return seconds + times.offset_at(seconds, self._clock)
        return float(self._local(seconds, item.utcoffset().total_seconds()))

    def _of_word(self, word: str) -> float | None:
        found = times.parse_date(word, self.order)
        return None if found is None else self.value_of(found)

    def _local(self, instants: Any, offsets: Any) -> Floats:
        """Times keep their own clock, unless training was in one place and they are in another."""
        if self.offsets is None:
            is_utc = (offsets == 0) | np.isnan(instants)
            return np.asarray(np.where(is_utc, instants, UNREADABLE))
        least, most = self.offsets
        nearest = np.minimum(np.maximum(offsets, least), most)
        is_own = (most - least > _HOUR) | (np.abs(offsets - nearest) <= _HOUR)
        return np.asarray(instants + np.where(is_own, offsets, nearest))


@_saving.part("level_reading")
@dataclass(frozen=True)
class Levels(Reading):
    """A word's position among the known ones. Every other word comes just after them."""

    role: ClassVar[Role] = "category"
    held: ClassVar[str] = "categories"
    words: list[str]
    #: The share of rows that are expected to have another word.
    new_share: float = 1.0

    @cached_property
    def known(self) -> dict[str, float]:
        return {word: float(at) for at, word in enumerate(self.words)}

    @cached_property
    def _by_fold(self) -> dict[str, float]:
        """A spelling between two words that training told apart is neither."""
        found: dict[str, float] = {}
        for word, at in self.known.items():
            fold = items.folded(word)
            found[fold] = len(self.words) if fold in found else at
        return found

    def spelling(self, item: Any) -> str:
        """What tells a new word from others."""
        return items.folded(items.word_of(item))

    def _of_typed(self, item: Any, kind: items.Kind) -> float:
        if kind == "unknown" or (kind == "number" and math.isinf(items.number_of(item))):
            return UNREADABLE
        return self.value_of(items.word_of(item))

    def _of_word(self, word: str) -> float | None:
        at = self.known.get(word, self.known.get(word.strip()))
        at = self._by_fold.get(items.folded(word)) if at is None else at
        return at if at is not None or items.is_missing_word(word) else len(self.words)
