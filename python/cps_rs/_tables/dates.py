"""The calendar parts of a date."""

import numpy as np

from .._types import Floats

_DAY = 86_400.0
_YEAR = 365.2425 * _DAY
#: Each part of a date is its place in a cycle: the day, the week, the month and the year.
_CYCLES = np.array([_DAY, 7 * _DAY, 30 * _DAY, _YEAR])


def date_parts(seconds: Floats) -> Floats:
    """The hour, the day of the week, the day of the month and the share of the year gone by."""
    days = np.floor(seconds / _DAY)
    dates = np.fmin(np.fmax(days, -1e9), 1e9).astype("M8[D]")
    of_month = (dates - dates.astype("M8[M]")).astype(float) + 0 * days
    return np.column_stack(
        [seconds % _DAY / 3600, (days + 3) % 7, of_month, days * _DAY / _YEAR % 1]
    )


def useful_parts(seconds: Floats) -> list[int]:
    """The parts that vary, and whose cycle comes round more than once."""
    known = seconds[~np.isnan(seconds)]
    is_useful = (np.ptp(date_parts(known), axis=0) > 0) & (np.ptp(known) > 1.5 * _CYCLES)
    return [int(part) for part in np.flatnonzero(is_useful)]
