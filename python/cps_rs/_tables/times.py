"""Dates, times and durations as seconds, from any type or from text."""

import datetime
import re
from typing import Any

import numpy as np

from .._types import Floats
from .numerals import LONGEST

DAY = 86_400.0
#: The orders in which digits may give the day, the month and the year.
ORDERS = ("mdy", "dmy", "ymd")
_EPOCH = datetime.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)
#: Python's dates end a little further from 1970 than this.
_FIRST, _LAST = -62e9, 253e9
_PER_SECOND = {unit: 1000**at for at, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])}
# The calendar module's names follow the locale, and a model must read alike everywhere.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
_DURATION = re.compile(rf"(?:(-?\d+) days?,? \+?)?{_CLOCK}")
_TIME = re.compile(
    rf"(?:,?\s+(?:at )?|[t:_])(?P<clock>{_CLOCK})\s*(?P<utc>z|utc|gmt)?\s*(?P<offset>[-+][\d:]+)?$"
)
_FILLERS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_FIELDS = re.compile(r"q[1-4](?!\d)|\d+|[a-z]+|[^\s,./'-]")
_YEARS = range(1000, 2400)


def seconds_of_array(times: Any) -> Floats:
    """Whole seconds plus a fraction, which rounds the same way in every unit."""
    unit = np.datetime_data(times.dtype)[0]
    unit = unit if unit in _PER_SECOND else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    whole = ticks // _PER_SECOND[unit]
    seconds = whole + (ticks - whole * _PER_SECOND[unit]) / _PER_SECOND[unit]
    return np.asarray(np.where(np.isnat(times), np.nan, seconds))


def seconds_of(item: Any) -> float:
    """Of a duration, or since 1970: in UTC if the item has a zone. A period is its start."""
    if isinstance(item, np.generic):
        return float(seconds_of_array(np.array(item)))
    if hasattr(item, "asm8"):
        # pandas' types reach further and finer than Python's.
        ticks, per_second = int(item.asm8.view(np.int64)), _PER_SECOND[item.unit]
        return float(ticks // per_second + ticks % per_second / per_second)
    if isinstance(item, datetime.datetime):
        item = item - (_EPOCH if item.tzinfo is None else _UTC_EPOCH)
    elif isinstance(item, datetime.date):
        item = item - _EPOCH.date()
    elif isinstance(item, datetime.time):
        item = datetime.datetime.combine(_EPOCH, item, None) - _EPOCH
    elif not isinstance(item, datetime.timedelta):
        return seconds_of(item.start_time)
    return float(86_400 * item.days + item.seconds + item.microseconds / 1e6)


def seconds_of_naive(moment: datetime.datetime) -> float:
    """`seconds_of` the commonest type, in a third of the time."""
    gone = moment - _EPOCH
    return 86_400 * gone.days + gone.seconds + gone.microseconds / 1e6


def offset_at(instant: float, zone: datetime.tzinfo) -> float:
    """How far the zone's clock is ahead of UTC."""
    moment = _UTC_EPOCH + datetime.timedelta(seconds=min(max(instant // 1, _FIRST), _LAST))
    return (moment.astimezone(zone).utcoffset() or datetime.timedelta()).total_seconds()


def offsets_at(instants: Floats, zone: datetime.tzinfo) -> Floats:
    """Asks the zone for each day, and for single instants only on days when the clocks change."""
    days, places = np.unique(np.nan_to_num(instants) // DAY, return_inverse=True)
    edges = {day: offset_at(day * DAY, zone) for day in np.union1d(days, days + 1).tolist()}
    firsts, lasts = (np.array([edges[day] for day in own.tolist()]) for own in (days, days + 1))
    offsets = firsts[places]
    rows = np.flatnonzero((firsts != lasts)[places] & ~np.isnan(instants))
    offsets[rows] = [offset_at(instant, zone) for instant in instants[rows].tolist()]
    return np.asarray(offsets)


def parse_duration(word: str) -> float | None:
    """A time of day, or hours and minutes that may follow a number of days."""
    if len(word) > LONGEST or not (found := _DURATION.fullmatch(word.strip().lower())):
        return None
    days, hours, minutes, seconds, half = found.groups("")
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    whole = DAY * int(days or 0) + 3600 * hour + 60 * int(minutes)
    return whole + float(seconds.replace(",", ".") or 0)


def parse_date(word: str, order: str | None) -> datetime.datetime | None:
    """`order` is needed only where neither a month's name nor a leading year settles it."""
    word = word.strip()
    try:
        return datetime.datetime.fromisoformat(word)
    except ValueError:
        pass
    try:
        return _parse_date(word.lower(), order) if len(word) <= LONGEST else None
    except ValueError, KeyError, OverflowError:
        return None


def _parse_date(word: str, order: str | None) -> datetime.datetime:
    seconds, zone = 0.0, None
    if time := _TIME.search(word):
        word, seconds = word[: time.start()], parse_duration(time["clock"]) or 0.0
        if time["utc"] or time["offset"]:
            zone = datetime.time.fromisoformat(f"00:00{time['offset'] or 'Z'}").tzinfo
    fields = _FIELDS.findall(_FILLERS.sub("", word))
    named = dict(zip(_roles(fields, word, order), fields, strict=True))
    year, month, day = named["y"], named["m"], named.get("d", "1")
    # As in C, a year of two digits lies between 1969 and 2068.
    number = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
    if len(year) not in (2, 4) or number not in _YEARS or max(len(day), seconds / DAY * 2) > 2:
        raise ValueError(word)
    if month[0] == "q":
        month = str(3 * int(month[1:]) - 2)
    start = datetime.datetime(
        number, int(month) if month.isdigit() else _MONTHS[month], int(day), tzinfo=zone
    )
    return start + datetime.timedelta(seconds=seconds)


def _roles(fields: list[str], word: str, order: str | None) -> str:
    """Which field is the day, the month and the year. Empty if that cannot be told."""
    shape = "".join("m" if not own.isdigit() else "y" if len(own) == 4 else "." for own in fields)
    match shape:
        case "y.." | "ym.":
            return "ymd"
        case "m.y" | "m..":
            return "mdy"
        case ".my" | ".m.":
            return "ymd" if shape == ".m." and order == "ymd" else "dmy"
        case "..y":
            return order if order in ("mdy", "dmy") else ""
        case "...":
            return order or ""
        case "ym" | "y.":
            # With a point, the two fields are a number.
            return "ym" * ("m" in shape or "." not in word)
        case "my" | "m." | ".y":
            return "my" * ("m" in shape or "." not in word)
    return ""
