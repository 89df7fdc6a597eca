"""What all the training rows say about readings that the tuning rows chose. It changes nothing."""

from collections import Counter
from typing import Any

import numpy as np

from .._types import Table
from .._warnings import warn
from . import cells, choosing, frames, items, misfits
from .readings import UNREADABLE, Levels, Reading
from .schema import Schema

_SAMPLE, _FEW = 3000, 100
#: Fewer distinct values are as well off as categories.
_LEAST_DISTINCT = 20
#: The share of them that must look like numbers or dates.
_MOST = 0.7
#: Digits with more kinds of letters than there are months are codes or addresses.
_MOST_UNITS = 12


def review(schema: Schema, X: Table) -> None:
    for at, (reading, held) in enumerate(zip(schema.readings, cells.columns_of(X), strict=True)):
        column, name = cells.plain(held), frames.name_at(X, at)
        misfits.refuse_impossible(column, X, at)
        if not isinstance(column, list):
            continue
        if reading is None or isinstance(reading, Levels):
            _review_words(reading, column, frames.is_declared_category(held), name)
        else:
            _review_form(reading, choosing.distinct(column), name)


def _review_form(reading: Reading, present: list[Any], name: Any) -> None:
    sample = choosing.spread(present, _SAMPLE)
    rivals = misfits.readings_like(reading, sample)
    if not misfits.warn_of_rivals(reading, rivals, sample, name):
        for row in np.flatnonzero(choosing.values_of(reading, present) == UNREADABLE)[:1]:
            misfits.warn_of_unreadable(reading, present[row], name)


def _review_words(reading: Levels | None, column: list[Any], is_declared: bool, name: Any) -> None:
    """Numbers and dates are lost as categories, unless each of them comes often."""
    present = choosing.distinct(column)
    if len(present) < _LEAST_DISTINCT or (reading and (is_declared or reading.new_share < 0.1)):
        return
    sample = choosing.spread(present, _FEW)
    measured = [
        item
        for item in sample
        if items.kind_of(item) != "text" or misfits.looks_measured(items.word_of(item))
    ]
    # Declared store numbers that do not matter are rightly unused.
    is_sparse = 2 * len(present) > len(column) - Counter(column)[None]
    units = set().union(*(misfits.units_of(items.word_of(item)) for item in measured))
    is_measured = len(measured) >= _MOST * len(sample) and len(units) <= _MOST_UNITS
    if is_measured and (is_sparse or not is_declared):
        cause = "is declared a category" if is_declared else "has no one form"
        warn(
            f"Column {name!r} looks like numbers or dates, such as {misfits.shown(measured[0])} "
            f"and {misfits.shown(measured[-1])}, but {cause}, so it is "
            f"{'read as categories' if reading else 'not used'}. Convert it to numbers or dates, "
            "or drop it if it is an identifier"
        )
