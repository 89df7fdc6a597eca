"""The groups of rows that ``by=`` asks for."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .._tables import frames
from .._tables.groups import Groups, rows_by_group
from .._types import Indices


def groups_of(by: Any, count: int, index: Any) -> dict[Hashable, Indices]:
    """A dict's groupings stand one after another. Other columns are crossed."""
    if by is None:
        return {}
    if isinstance(by, Mapping):
        return {
            (title, name): rows
            for title, column in by.items()
            for name, rows in groups_of(column, count, index).items()
        }
    if _is_list_of_columns(by, count):
        for column in by:
            frames.check_aligned(index, column, "by")
        table = np.empty((count, len(by)), object)
        for at, column in enumerate(by):
            table[:, at] = frames.items(column)
        by = table
    frames.check_aligned(index, by, "by")
    return rows_by_group(by, count)


def units_of(groups: Any, count: int, index: Any) -> Indices | None:
    """For ``groups=``: a number for each row, which rows that move together share."""
    if groups is None:
        return None
    frames.check_aligned(index, groups, "groups")
    return Groups.complete(groups, count).codes


def _is_list_of_columns(by: Any, count: int) -> bool:
    if not isinstance(by, list | tuple) or not by:
        return False
    # A list with an item for each row names their groups, unless its items are arrays or series.
    is_by_row = len(by) == count and not hasattr(by[0], "dtype")
    return not is_by_row and all(np.shape(column) == (count,) for column in by)
