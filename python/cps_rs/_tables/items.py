"""What one cell of a table holds, whichever library's type it has."""

import datetime
import enum
import math
import unicodedata
import uuid
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from . import frames

type Kind = Literal["number", "date", "duration", "text", "missing", "unknown"]

#: How files, spreadsheets and `astype(str)` spell a missing value.
_MISSING_WORDS = {
    *("", "nan", "nat", "na", "n/a", "n.a.", "#n/a", "<na>", "none", "null", "\\n"),
    *("?", "-", "--", "–", "—", ".", "missing"),
}
TRUTHS = {"true": 1, "false": 0}
_USUAL_KINDS: dict[type, Kind] = {
    str: "text",
    **dict.fromkeys([int, bool, np.int64, np.bool_], "number"),
    **dict.fromkeys([datetime.date, datetime.datetime], "date"),
}


def kind_of(item: Any) -> Kind:
    """A period is a date, and a time of day is a duration."""
    if usual := _USUAL_KINDS.get(type(item)):
        return usual
    if isinstance(item, str | bytes | enum.Enum | uuid.UUID):
        return "text"
    if frames.is_missing(item):
        return "missing"
    # pandas' types go by name, so that it need not be imported.
    name = type(item).__name__
    if isinstance(item, datetime.date | np.datetime64) or name == "Period":
        return "date"
    if isinstance(item, datetime.timedelta | datetime.time | np.timedelta64):
        return "duration"
    if isinstance(item, float | Decimal | Real):
        return "number"
    return "text" if name == "Interval" else "unknown"


def number_of(item: Any) -> float:
    try:
        return float(item)
    except OverflowError:
        return math.inf


def word_of(item: Any) -> str:
    """The item as a file would hold it. Equal numbers give one word."""
    if isinstance(item, enum.Enum):
        return word_of(item.value) if isinstance(item.value, str | int) else item.name
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    if kind_of(item) != "number":
        return str(item).removesuffix(" 00:00:00")
    number = number_of(item)
    is_whole = number.is_integer() or (isinstance(item, Integral) and math.isfinite(number))
    return str(int(item)) if is_whole and item == int(item) else repr(number)


def is_missing_word(word: str) -> bool:
    return word.strip().lower() in _MISSING_WORDS


def folded(word: str) -> str:
    """One spelling for those that differ in case, in spaces or in how they write a number."""
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    whole, _, fraction = word.partition(".")
    if whole.isdecimal() and (not fraction or fraction.isdecimal()):
        return f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").removesuffix(".")
    return str(TRUTHS.get(word, word))
