"""Chooses a column's reading from its cells."""

import dataclasses
import datetime
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._types import Floats
from . import cells, evidence, frames, items, numerals, times
from .cells import Column, Zoned
from .readings import UNREADABLE, Dates, Durations, Levels, Numbers, Reading

#: A reading must fit this share of the distinct values.
_MOST = 0.9
#: A few distinct values show whether a reading may fit, and more which one does.
_FIRST_LOOK, _SAMPLE = 30, 3000
#: Fewer values than this that end in the same letters are names, such as 2WD and 4WD.
_LEAST_MEASURES = 7
#: Spellings are merged unless labels that differ so much between them are rarer than this.
_SPELLING_CHANCE = 0.01
#: Such digits are a date if they can be one.
_COMPACT = re.compile(r"(19|20)\d{6}")


def values_of(reading: Reading, column: Column) -> Floats:
    out = np.empty((cells.length(column), 1))
    _core.read_cells([prepared(reading, column)], [reading], out)
    return out[:, 0]


def prepared(reading: Reading, column: Column) -> Floats | list[Any]:
    """The column's values, or else its cells."""
    if isinstance(column, list):
        return column
    values = reading.values_of(column)
    return cells.listed(column) if values is None else values


def choose(held: Any, column: Column, labels: Floats) -> Reading | None:
    """`held` is the column as the user holds it. None if all its cells are missing."""
    if isinstance(column, Zoned):
        offsets = times.offsets_at(column.instants[~np.isnan(column.instants)], column.zone)
        return _on_clock(Dates(is_typed=True), {column.zone}, offsets.tolist())
    if isinstance(column, np.ndarray):
        if np.isnan(column).all():
            return None
        typed: Reading = {"M": Dates, "m": Durations}.get(column.dtype.kind, Numbers)(is_typed=True)
        return _sized(typed, column, [])
    present = distinct(column)
    if not present:
        return None
    sample = spread(present, _SAMPLE)
    is_dated = all(items.kind_of(item) in ("date", "duration") for item in sample)
    is_category = not is_dated and frames.is_declared_category(held)
    if not (is_category or _are_codes(sample, len(present) / len(column))):
        kinds: list[Callable[[list[Any]], list[Reading]]]
        kinds = [number_readings, date_readings, lambda _: [Durations()]]
        is_compact = all(isinstance(item, str) and _COMPACT.fullmatch(item) for item in sample)
        for candidates in kinds[::-1] if is_compact else kinds:
            few = spread(sample, _FIRST_LOOK)
            if _share(candidates(few)[0], few) > 0.5:
                best = candidates(sample)[0]
                if _share(best, sample) >= _MOST and not _is_a_name(best, present):
                    return _sized(best, column, sample)
    return _levels(column, frames.declared_order(held), labels)


def distinct(column: list[Any]) -> list[Any]:
    """The cells that are not missing, in the order of their first rows."""
    try:
        found = list(dict.fromkeys(column))
    except TypeError:
        found = column
    return [
        item
        for item in found
        if not (items.is_missing_word(item) if isinstance(item, str) else frames.is_missing(item))
    ]


def spread(listed: list[Any], most: int) -> list[Any]:
    return listed[:: 1 + len(listed) // most]


def _share(reading: Reading, sample: list[Any]) -> float:
    return float(np.mean(values_of(reading, sample) != UNREADABLE))


def _words(sample: list[Any]) -> list[str]:
    return [items.word_of(item) for item in sample if items.kind_of(item) == "text"]


def _are_codes(sample: list[Any], distinct_share: float) -> bool:
    """Truth values, and digits that repeat and keep a leading zero, as postcodes do."""
    words = [word.strip().lower() for word in _words(sample)]
    if len(words) == len(sample) and items.TRUTHS.keys() >= set(words):
        return True
    is_padded = any(len(word) > 1 and word[0] == "0" for word in words)
    return is_padded and distinct_share <= 0.5 and all(map(str.isdecimal, words))


def _is_a_name(reading: Reading, present: list[Any]) -> bool:
    is_lettered = isinstance(reading, Numbers) and not reading.takes_numbers and reading.unit != "%"
    return is_lettered and len(present) < _LEAST_MEASURES


def _sized(reading: Reading, column: Column, sample: list[Any]) -> Reading:
    if not isinstance(reading, Numbers) or reading.mark or "." in "".join(_words(sample)):
        return reading
    assert not isinstance(column, Zoned)
    sizes = np.abs(values_of(reading, column[:: 1 + len(column) // _SAMPLE]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    # A power of two, so that no row's value is kept.
    size = 2.0 ** np.floor(np.mean(np.log2(sizes))) if len(sizes) else 0.0
    return dataclasses.replace(reading, size=float(size))


def _best_fits[Own: Reading](candidates: list[Own], sample: list[Any]) -> list[tuple[Own, Floats]]:
    """Those that read the most cells, with their values. Of those that agree, the first."""
    found = [(reading, values_of(reading, sample)) for reading in candidates]
    fewest = min(np.sum(values == UNREADABLE) for _, values in found)
    best: dict[bytes, tuple[Own, Floats]] = {}
    for reading, values in found:
        if np.sum(values == UNREADABLE) == fewest:
            best.setdefault(values.tobytes(), (reading, values))
    return list(best.values())


def number_readings(sample: list[Any]) -> list[Reading]:
    """The conventions that fit best and differ, the plainest first."""
    found = list(filter(None, map(numerals.split, _words(sample))))
    # Letters before the digits make a name, such as s12.
    units = Counter(own.unit for own in found if not own.before or numerals.is_currency(own.before))
    units[""] += len(sample) - len(found)
    choices = dict.fromkeys(["", *(unit for unit, _ in units.most_common(2))])
    fits = _best_fits([Numbers(mark, unit) for unit in choices for mark in numerals.MARKS], sample)
    # No price has three decimals, and whoever writes 1,230 for 1.23 does not write 5 for 5.
    has_bare = any(own.digits.isdecimal() and int(own.digits) for own in found)
    has_padded = any(own.digits[-1] == "0" and not own.digits.isdecimal() for own in found)
    if len(fits) > 1 and (numerals.is_currency(fits[0][0].unit) or (has_bare and has_padded)):
        fits = [fit for fit in fits if np.all(fit[1] == np.floor(fit[1]))] or fits
    return [reading for reading, _ in fits]


def date_readings(sample: list[Any]) -> list[Reading]:
    """The orders that fit best and differ, the likeliest first."""
    moments = [item for item in sample if isinstance(item, datetime.datetime)]
    for word in _words(sample):
        parsed = (times.parse_date(word, order) for order in times.ORDERS)
        moments += [moment] if (moment := next(filter(None, parsed), None)) else []
    zoned = [moment for moment in moments if moment.tzinfo]
    clock = Dates()
    if 2 * len(zoned) > len(moments):
        offsets = [(moment.utcoffset() or datetime.timedelta()).total_seconds() for moment in zoned]
        # Some libraries' zones cannot be hashed.
        clock = _on_clock(clock, {id(own.tzinfo): own.tzinfo for own in zoned}.values(), offsets)
    orders = [dataclasses.replace(clock, order=order) for order in (None, *times.ORDERS)]
    fits = [(own, values[np.isfinite(values)]) for own, values in _best_fits(orders, sample)]
    if len(fits) > 1:
        # A day that is taken for the year spreads the dates over decades, or the other way round.
        shortest = min(np.ptp(values) for _, values in fits) + 366 * times.DAY
        fits = [fit for fit in fits if np.ptp(fit[1]) <= shortest or fit[0].order != "ymd"]
        # Monthly dates share their day.
        fits.sort(key=lambda fit: (_days_of_month(fit[1]) > 1, np.ptp(fit[1]) > shortest))
    return [reading for reading, _ in fits]


def _days_of_month(seconds: Floats) -> int:
    days = (seconds // times.DAY).astype("M8[D]")
    return len(np.unique(days - days.astype("M8[M]")))


def _on_clock(reading: Dates, zones: Any, offsets: list[float]) -> Dates:
    names = {getattr(zone, "key", None) or getattr(zone, "zone", None) for zone in zones}
    if len(names) == 1 and None not in names:
        return dataclasses.replace(reading, zone=names.pop())
    if not any(offsets):
        return dataclasses.replace(reading, zone="UTC")
    return dataclasses.replace(reading, offsets=(min(offsets), max(offsets)))


def _levels(column: list[Any], order: list[Any] | None, labels: Floats) -> Levels:
    """In their declared order, or else by value or by the alphabet."""
    try:
        found = list(dict.fromkeys(column))
    except TypeError:
        found = column
    words = sorted({items.word_of(item) for item in found if not frames.is_missing(item)})
    if order is not None:
        places = {items.word_of(item): at for at, item in enumerate(order)}
        words.sort(key=lambda word: places.get(word, len(places)))
    elif all(map(str.isdecimal, words)):
        words.sort(key=len)
    firsts: dict[str, int] = {}
    merged = np.array([firsts.setdefault(items.folded(word), at) for at, word in enumerate(words)])
    if len(firsts) == len(words):
        return Levels(words)
    values = values_of(Levels(words), column)
    is_read = np.isfinite(values)
    spellings, scores = values[is_read].astype(np.intp), evidence.scores_of(labels)[is_read]
    if evidence.Variances.of(spellings, scores, merged[spellings]).p_value < _SPELLING_CHANCE:
        return Levels(words)
    return Levels([words[at] for at in firsts.values()])
