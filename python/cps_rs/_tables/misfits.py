"""Cells that do not fit their column's reading: converted, or named with a remedy."""

import math
import re
from typing import Any

import numpy as np

from .._types import Floats, Table
from .._warnings import warn
from . import arrays, cells, choosing, frames, items, numerals, times
from .readings import UNREADABLE, Dates, Numbers, Reading

_RUNS = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
_YEAR = re.compile(r"(19|20)\d\d")


def shown(item: Any) -> str:
    if items.kind_of(item) == "text":
        return f"{items.word_of(item)!r:.60}"
    return f"{item!s:.60}"


def refuse_impossible(column: cells.Column, X: Table, at: int) -> None:
    """Infinity, and objects that no table holds."""
    if isinstance(column, list):
        if not {str, type(None), bool}.issuperset(map(type, column)):
            _refuse_impossible(column, range(len(column)), frames.name_at(X, at))
    elif isinstance(column, np.ndarray) and column.dtype.kind == "f":
        rows = np.flatnonzero(np.abs(column) > np.float64(arrays.LARGEST))
        _refuse_impossible(column, rows[:1], frames.name_at(X, at))


def _refuse_impossible(column: Any, rows: Any, name: Any) -> None:
    for row in rows:
        item = column[row]
        kind = "number" if type(item) is float else items.kind_of(item)
        if kind == "number" and math.isinf(items.number_of(item)):
            raise ValueError(
                f"X has infinity at row {row}, column {name!r}; "
                "replace it with a finite value, or with NaN if it is missing"
            )
        if kind == "unknown":
            raise cells.UnreadableError(
                f"X has {shown(item)} at row {row}, column {name!r}, which is no string, real "
                "number, date or missing value; convert it, or drop the column"
            )


def readings_like(reading: Reading, sample: list[Any]) -> list[Reading]:
    """The readings of the same kind that fit these cells best."""
    if isinstance(reading, Numbers):
        return choosing.number_readings(sample)
    if not isinstance(reading, Dates):
        return []
    return [
        Dates(other.order, reading.zone, reading.offsets)
        for other in choosing.date_readings(sample)
        if isinstance(other, Dates)
    ]


def mended(reading: Reading, column: list[Any], values: Floats, name: Any) -> Floats:
    """The values of a batch in another form, if it has one meaning. Or else a stray is missing."""
    rows = np.flatnonzero(np.isinf(values))
    _refuse_impossible(column, rows, name)
    found = f"X has {shown(column[rows[0]])} at row {rows[0]}, column {name!r}"
    sample = choosing.spread(choosing.distinct(column), 3000)
    whole = [
        (other, own)
        for other in readings_like(reading, sample)
        if _is_same_measure(reading, other)
        and UNREADABLE not in (own := choosing.values_of(other, column))
    ]
    is_read = np.isfinite(values)
    has_form = bool(getattr(reading, "mark", None) or getattr(reading, "order", None))
    if len(whole) == 1 and not (has_form and np.any(whole[0][1][is_read] != values[is_read])):
        return whole[0][1]
    example = column[rows[0]]
    is_foreign = items.kind_of(example) != "text" or looks_measured(items.word_of(example))
    if whole or reading.is_typed or (is_foreign and not is_read.any()):
        raise ValueError(
            f"{found}, which held {reading.held} in training. That has no one meaning there; "
            "convert the column to the type and form that it had in training"
        )
    warn_of_unreadable(reading, example, name)
    return np.where(is_read, values, np.nan)


def _is_same_measure(reading: Reading, other: Reading) -> bool:
    """A unit may be left out, unless it is a factor such as %. Only a currency may be added."""
    if not (isinstance(reading, Numbers) and isinstance(other, Numbers)):
        return True
    if not other.unit:
        return not numerals.has_factor(reading.unit)
    return other.unit == reading.unit or (not reading.unit and other.takes_numbers)


def warn_of_unreadable(reading: Reading, example: Any, name: Any) -> None:
    warn(
        f"Column {name!r} is read as {reading.held}, so values such as {shown(example)} count as "
        "missing. Write the column in one form, and use None for what is missing"
    )


def warn_of_rivals(reading: Reading, rivals: list[Reading], sample: list[Any], name: Any) -> bool:
    """Whether another reading gives a cell another value."""
    for rival in rivals:
        own, other = (choosing.values_of(one, sample) for one in (reading, rival))
        for row in np.flatnonzero(np.isfinite(own) & np.isfinite(other) & (own != other))[:1]:
            kind = "dates" if isinstance(reading, Dates) else "numbers"
            taken, left = (_as_text(reading, values[row]) for values in (own, other))
            warn(
                f"Column {name!r} can be read in two ways: {shown(sample[row])} is taken as "
                f"{taken}, but may be {left}. Convert the column to {kind} before fit"
            )
            return True
    return False


def _as_text(reading: Reading, value: float) -> str:
    if isinstance(reading, Dates):
        return str(np.datetime64(int(value // times.DAY), "D"))
    return items.word_of(value)


def looks_measured(word: str) -> bool:
    """Whether it seems to be a number, a range or a date, and not a name or an identifier."""
    if len(word) > numerals.LONGEST:
        return False
    numeral = numerals.split(word)
    if numeral and (numerals.is_currency(numeral.before) or numeral.before in "<=>=~≤≥≈"):
        return True
    runs = _RUNS.findall(word)
    digits = [run for run in runs if run[0].isdigit()]
    if not digits or len(runs) - len(digits) > 4:
        return False
    if len(digits) == 1 and not digits[0].isdecimal() and len(runs) <= 3:
        return True  # No identifier has decimals.
    others = [run for run in digits if not _YEAR.fullmatch(run)]
    if len(digits) > 2 or (len(others) < len(digits) and " " in word.strip()):
        # Dates and times have short fields, where telephone and order numbers have long ones.
        parts = _parts(others)["/" in word and " " in word :]
        return all(len(part) <= 2 or _YEAR.fullmatch(part) for part in parts)
    is_brief = all(len(run) <= 7 for run in runs if run not in digits) and len(runs) <= 4
    is_brief &= all(len(run) <= 4 or not run.isdecimal() for run in digits[1:])
    return runs[0] == digits[0] and is_brief and len(runs) - len(digits) <= len(digits)


def units_of(word: str) -> set[str]:
    """The runs of letters, unless a year makes them part of a date."""
    runs = _RUNS.findall(word.lower())
    is_dated = any(map(_YEAR.fullmatch, runs))
    return {run for run in runs if not (is_dated or run[0].isdigit())}


def _parts(runs: list[str]) -> list[str]:
    return [part for run in runs for part in run.split(".")]
