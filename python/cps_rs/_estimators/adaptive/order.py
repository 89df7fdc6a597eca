"""Whether the dates of a table bear out that its rows are in time order."""

from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._tables import frames
from ..._types import Indices, Table
from ..._warnings import warn


def check_order(batch: Table, series: Indices) -> None:
    """One set of dates in order is enough, as the others may be dates of birth."""
    if len(series) < 2 or not (clocks := list(_clocks(batch))):
        return
    order = np.argsort(series, kind="stable")
    is_same_series = np.diff(series[order]) == 0
    falls = {}
    for name, times in clocks:
        is_fall = is_same_series & (times[order[1:]] < times[order[:-1]])
        if not is_fall.any() and (times != times[0]).any():
            return
        if is_fall.any():
            falls[name] = order[1:][is_fall].min()
    for name, row in list(falls.items())[:1]:
        warn(
            f"{name} goes back in time at row {row}, but AdaptiveCPS takes the rows of a series in "
            "the order given; sort them by the time of their forecasts, or name their series"
        )


def _clocks(batch: Table) -> Iterator[tuple[str, NDArray[Any]]]:
    names = frames.column_names(batch) or []
    if (index := frames.index_of(batch)) is not None:
        levels = [index.get_level_values(at) for at in range(index.nlevels)]
        yield from (("X's index", _ranks(own)) for own in levels if _holds_times(own.dtype))
        for at, dtype in enumerate(batch.dtypes.tolist() if names else []):
            if _holds_times(dtype):
                yield f"column {names[at]!r}", _ranks(batch.iloc[:, at])
    elif names and not isinstance(batch, frames.Records):
        for column in frames.wrap(batch).iter_columns():
            if column.dtype in (nw.Date, nw.Datetime):
                yield f"column {column.name!r}", column.to_numpy()


def _ranks(times: Any) -> NDArray[Any]:
    codes: Indices = times.factorize(sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def _holds_times(dtype: Any) -> bool:
    """pandas' dates, with a zone or without, and its periods."""
    return bool(dtype.kind == "M") or hasattr(dtype, "freq")
