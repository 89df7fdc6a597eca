"""Parts for frames: the index of a distribution, and the rows of a warm-up.

What has no part, such as a column of a third library's type, saves itself.
"""

import datetime
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

from .values import Part

#: The dtypes that every library turns into a NumPy array of the same values.
PLAIN_DTYPES = {
    *(nw.Float64, nw.Float32, nw.Int64, nw.Int32, nw.Int16, nw.Int8, nw.Boolean, nw.String),
    *(nw.UInt64, nw.UInt32, nw.UInt16, nw.UInt8, nw.Date, nw.Datetime, nw.Duration),
}
#: The types of polars that a list of values and a name restore.
_DTYPES = {own.__name__: own for own in (*PLAIN_DTYPES, nw.Categorical)}


def _pandas(build: Callable[..., Any]) -> Callable[..., Any]:
    def builder(**fields: Any) -> Any:
        import pandas

        return build(pandas, **fields)

    return builder


def _index(pd: Any, values: Any, name: Any, freq: str | None) -> Any:
    index = pd.Index(values, values.dtype, name=name, tupleize_cols=False)
    return index if freq is None else type(index)(index, freq=freq)


def _extension_array(pd: Any, items: list[Any], dtype: str) -> Any:
    """NumPy's types are refused, since their names can ask for any amount of memory."""
    kind = pd.api.types.pandas_dtype(dtype)
    if isinstance(kind, np.dtype):
        raise ValueError(f"{dtype!r:.40} is no type of pandas")
    return pd.array(items, kind)


def _zone(zone: Any) -> Any:
    """pandas would take a string for the name of a file."""
    if not isinstance(zone, datetime.tzinfo | None):
        raise ValueError("a time zone is of the wrong type")
    return zone


def _pandas_frame(pd: Any, columns: list[Any], names: Any, index: Any) -> Any:
    series = {at: pd.Series(own, dtype=own.dtype) for at, own in enumerate(columns)}
    return pd.DataFrame(series).set_axis(index).set_axis(names, axis=1)


def _polars_frame(columns: dict[str, list[Any]], dtypes: list[str]) -> Any:
    schema = {name: _DTYPES[own]() for name, own in zip(columns, dtypes, strict=True)}
    return nw.from_dict(columns, schema, backend="polars").to_native()


def _arrow_table(columns: dict[str, list[Any]], dtypes: list[str]) -> Any:
    import pyarrow

    return pyarrow.table(columns, schema=pyarrow.schema(zip(columns, dtypes, strict=True)))


BUILDERS: dict[str, Callable[..., Any]] = {
    "polars_frame": _polars_frame,
    "arrow_table": _arrow_table,
    "pandas_frame": _pandas(_pandas_frame),
    "pandas_series": _pandas(
        lambda pd, values, index, name: pd.Series(values, dtype=values.dtype, name=name).set_axis(
            index
        )
    ),
    "index": _pandas(_index),
    "range_index": _pandas(lambda pd, ends, name: pd.RangeIndex.from_range(range(*ends), name)),
    "multi_index": _pandas(
        lambda pd, levels, codes, names: pd.MultiIndex(levels, codes, names=names)
    ),
    "categorical": _pandas(
        lambda pd, codes, levels, is_ordered: pd.Categorical.from_codes(codes, levels, is_ordered)
    ),
    "zoned": _pandas(
        lambda pd, utc, zone: pd.DatetimeIndex(utc, tz="UTC").tz_convert(_zone(zone)).array
    ),
    "periods": _pandas(
        lambda pd, ordinals, freq: pd.PeriodIndex.from_ordinals(ordinals, freq=freq).array
    ),
    "pandas_array": _pandas(_extension_array),
    "timestamp": _pandas(lambda pd, utc, zone: pd.Timestamp(utc, tz="UTC").tz_convert(_zone(zone))),
    "duration": _pandas(lambda pd, length: pd.Timedelta(length)),
    "period": _pandas(lambda pd, ordinal, freq: pd.Period(ordinal=ordinal, freq=freq)),
    "interval": _pandas(lambda pd, left, right, closed: pd.Interval(left, right, closed)),
    "missing": _pandas(lambda pd, is_time: pd.NaT if is_time else pd.NA),
}


def part_of(value: Any) -> Part | None:
    library = type(value).__module__.partition(".")[0]
    if library == "pandas":
        pd = dependencies.get_pandas()
        return _container_part(pd, value) or _array_part(pd, value) or _scalar_part(pd, value)
    if dependencies.is_polars_dataframe(value):
        name, columns = "polars_frame", value.to_dict(as_series=False)
        dtypes = [type(own).__name__ for own in value.dtypes]
    elif dependencies.is_pyarrow_table(value):
        name, columns, dtypes = "arrow_table", value.to_pydict(), list(map(str, value.schema.types))
    else:
        return None
    with suppress(Exception):  # Each library refuses a type in its own way.
        if BUILDERS[name](columns, dtypes).schema == value.schema:
            return name, {"columns": columns, "dtypes": dtypes}
    return None


def _values(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _container_part(pd: Any, value: Any) -> Part | None:
    if type(value) is pd.DataFrame and value.size:
        columns = [_values(own) for _, own in value.items()]
        return "pandas_frame", {"columns": columns, "names": value.columns, "index": value.index}
    if type(value) is pd.Series:
        return "pandas_series", {"values": _values(value), "index": value.index, "name": value.name}
    if isinstance(value, pd.RangeIndex):
        return "range_index", {"ends": [value.start, value.stop, value.step], "name": value.name}
    if isinstance(value, pd.MultiIndex):
        return "multi_index", {
            name: list(getattr(value, name)) for name in ("levels", "codes", "names")
        }
    if not isinstance(value, pd.Index):
        return None
    freq = None
    # A name such as that of custom business days does not say which they are, so it is left out.
    with suppress(ValueError):
        is_timed = isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex)
        if is_timed and pd.tseries.frequencies.to_offset(value.freqstr) == value.freq:
            freq = value.freqstr
    return "index", {"values": _values(value), "name": value.name, "freq": freq}


def _array_part(pd: Any, value: Any) -> Part | None:
    if not isinstance(value, pd.api.extensions.ExtensionArray):
        return None
    dtype = value.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "categorical", {
            "codes": value.codes,
            "levels": value.categories,
            "is_ordered": bool(value.ordered),
        }
    if isinstance(dtype, pd.DatetimeTZDtype):
        return "zoned", {"utc": value.tz_convert(None).to_numpy(), "zone": value.tz}
    if isinstance(dtype, pd.PeriodDtype):
        return "periods", {"ordinals": pd.PeriodIndex(value).asi8, "freq": value.freqstr}
    with suppress(TypeError, NotImplementedError):
        if pd.api.types.pandas_dtype(str(dtype)) == dtype:
            return "pandas_array", {"items": value.astype(object).tolist(), "dtype": str(dtype)}
    return None


def _scalar_part(pd: Any, value: Any) -> Part | None:
    if value is pd.NA or value is pd.NaT:
        return "missing", {"is_time": value is pd.NaT}
    if isinstance(value, pd.Timestamp):
        return "timestamp", {"utc": value.to_datetime64(), "zone": value.tz}
    if isinstance(value, pd.Timedelta):
        return "duration", {"length": value.to_timedelta64()}
    if isinstance(value, pd.Period):
        return "period", {"ordinal": value.ordinal, "freq": value.freqstr}
    if isinstance(value, pd.Interval):
        return "interval", {"left": value.left, "right": value.right, "closed": value.closed}
    return None
