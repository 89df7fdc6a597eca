"""Numbers and dates that were left as text."""

import datetime
import math
import re

import numpy as np

from .._types import Floats
from .values import read_item

NUMBER, ISO = "number", "iso"
_DAYS = ("%m/%d/%Y", "%d/%m/%Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%m/%d/%y")
_NAMED_DAYS = ("%d/%m/%y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
#: Of the formats that read equally many words, the first is taken.
_FORMATS = (
    *(NUMBER, ISO, "%Y-%m", "%b %Y", "%B %Y", "%B %d, %Y", "%H:%M", "%H:%M:%S"),
    *(day + time for day in _DAYS + _NAMED_DAYS for time in _TIMES),
)
#: How files and `astype(str)` spell a missing value.
_MISSING = {"", "nan", "nat", "na", "n/a", "<na>", "none", "null", "?", "-", ".", "missing"}
_DECORATION = re.compile(r"[$€£¥%\s]|,(?=\d{3}(?:\D|$))")
_DECIMAL_COMMA = re.compile(r"^([-+]?\d+),(\d+)$")
#: A format must read this share of the words.
_MOST_WORDS = 0.9
_SAMPLE = 300
_FIRST_LOOK = 5


def is_missing(word: str) -> bool:
    return word.strip().lower() in _MISSING


def parse(words: list[str], form: str) -> Floats:
    """Numbers or seconds, and NaN for each word that is not of this form."""
    return np.array([_parse(word, form) for word in words], dtype=float)


def _parse(word: str, form: str) -> float:
    try:
        if form == NUMBER:
            value = _number(word)
        elif form == ISO:
            value = float(
                read_item(datetime.datetime.fromisoformat(word.strip().replace(" UTC", "Z")))[1]
            )
        else:
            value = float(read_item(datetime.datetime.strptime(word.strip(), form))[1])
    except ValueError, OverflowError:
        return math.nan
    return value if math.isfinite(value) and "_" not in word else math.nan


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return float(_DECIMAL_COMMA.sub(r"\1.\2", _DECORATION.sub("", word)))


def format_of(words: list[str]) -> str | None:
    """The form that nearly all of these distinct words have, if any."""
    words = sorted(word for word in words if not is_missing(word))
    sample = words[:: 1 + len(words) // _SAMPLE]
    if sum(any(map(str.isdigit, word)) for word in sample) < max(1, _MOST_WORDS * len(sample)):
        return None
    best, most = None, _MOST_WORDS * len(sample) - 0.01
    for form in _FORMATS:
        if (
            most < len(sample)
            and not np.isnan(parse(sample[:: 1 + len(sample) // _FIRST_LOOK], form)).all()
        ):
            count = int(np.count_nonzero(~np.isnan(parse(sample, form))))
            best, most = (form, count) if count > most else (best, most)
    return best
