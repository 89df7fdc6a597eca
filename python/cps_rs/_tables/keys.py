"""The keys of bins, groups and series, known by their value whatever their type."""

import datetime
import math
import re
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from . import items, times

#: Only as Python writes a number: 007 and 1.10 may be other names than 7 and 1.1.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,40})(\.(0|\d{0,20}[1-9]))?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")


def key_of(name: Any) -> Hashable:
    """None, an integer, a float, a word, a time in UTC, a duration, or a tuple of these."""
    if type(name) is int:
        return name
    if isinstance(name, tuple):
        return tuple(map(key_of, name))
    match items.kind_of(name):
        case "missing":
            return None
        case "text":
            return _of_word(items.word_of(name))
        case "number":
            return _of_number(name)
        case "date":
            return np.datetime64(round(times.seconds_of(name) * 1e6), "us").item()
        case "duration":
            return datetime.timedelta(seconds=times.seconds_of(name))
    return name  # type: ignore[no-any-return]


def _of_number(name: Any) -> Hashable:
    number = items.number_of(name)
    if math.isfinite(number) and name == int(name):
        return int(name)
    # A float32 that held 0.1 stands for 0.1.
    is_single = abs(number) < 1e38 and float(np.float32(number)) == number
    return float(str(np.float32(number))) if is_single and len(repr(number)) > 12 else number


def _of_word(word: str) -> Hashable:
    if _NUMBER.fullmatch(word):
        return _of_number(float(word)) if "." in word else int(word)
    if _DATE.fullmatch(word):
        with suppress(ValueError):
            return key_of(datetime.datetime.fromisoformat(word))
    return {"True": 1, "False": 0, "true": 1, "false": 0}.get(word, word)
