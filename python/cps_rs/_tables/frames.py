"""The one place that knows frames and series: those of pandas, polars and Arrow, by narwhals."""

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from narwhals.dependencies import get_pandas, get_pyarrow
from numpy.typing import NDArray

from .. import _saving
from .._saving.frames import PLAIN_DTYPES
from .._types import Indices, Table

#: Up to this many rows, a frame is read faster as a whole than column by column.
FEW_ROWS = 16
#: pandas' and NumPy's types, by name, so that pandas need not be imported.
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_SCALARS = {float, int, bool, str, type(None), datetime.date, datetime.datetime}
_NEVER_FRAMES = (np.ndarray, list, tuple, type(None), float, int)


def _by_type(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """narwhals' tests take a microsecond each, which adds up in a prediction for one row."""
    answers: dict[type, bool] = {}

    def remembered(data: Any) -> bool:
        answer = answers.get(type(data))
        return answers.setdefault(type(data), test(data)) if answer is None else answer

    return remembered


is_pandas_dataframe = _by_type(dependencies.is_pandas_dataframe)
is_pandas_series = _by_type(dependencies.is_pandas_series)
is_polars_dataframe = _by_type(dependencies.is_polars_dataframe)
is_polars_series = _by_type(dependencies.is_polars_series)
is_pyarrow_table = _by_type(dependencies.is_pyarrow_table)
is_pyarrow_chunked_array = _by_type(dependencies.is_pyarrow_chunked_array)


def is_missing(item: Any) -> bool:
    """None, NaN, NaT, NA and masked values are all the one missing value."""
    if type(item).__name__ in _MISSING_TYPES:
        return True
    differs = item != item
    return isinstance(differs, bool | np.bool_) and bool(differs)


def is_zoned(item: Any) -> bool:
    return isinstance(item, datetime.datetime) and item.tzinfo is not None


def as_instant(item: Any) -> Any:
    """Within its own zone, Python takes the hour that repeats each autumn for one hour."""
    return item.astimezone(datetime.UTC).replace(tzinfo=None) if is_zoned(item) else item


@_saving.part("named_columns")
@dataclass(eq=False, slots=True)
class Records:
    """A dict of columns or a list of records, as a table. Columns are lists, arrays or series."""

    columns: list[Any]
    names: list[Any] | None

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), len(self.columns)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, name: Any) -> NDArray[Any]:
        return np.array(items(self.columns[(self.names or []).index(name)]))


def from_records(X: Table, order: list[Any] | None) -> Table:
    """Keys have no order that counts, so they take that of the training columns."""
    if hasattr(X, "shape"):
        return X
    if isinstance(X, dict | Mapping):
        names = _in_order(X, order)
        if all(type(value) in _SCALARS or not _has_rows(value) for value in X.values()):
            return Records([[X[name]] for name in names], names)
        columns = [_as_column(X[name], name) for name in names]
        if len(set(map(len, columns))) > 1:
            lengths = dict(zip(names, map(len, columns), strict=True))
            raise ValueError(f"X's columns have the lengths {lengths}; give each one value per row")
        return Records(columns, names)
    if (
        isinstance(X, list | tuple)
        and X
        and all(issubclass(own, Mapping) for own in set(map(type, X)))
    ):
        keys = X[0] if len(X) == 1 or X[0].keys() >= set().union(*X) else dict.fromkeys(chain(*X))
        names = _in_order(keys, order)
        return Records([[row.get(name) for row in X] for name in names], names)
    wrap(X)  # Refuses a lazy frame.
    return X


def _in_order(keys: Mapping[Any, Any], order: list[Any] | None) -> list[Any]:
    return order if order and keys.keys() == set(order) else list(keys)


def _has_rows(value: Any) -> bool:
    return (
        hasattr(value, "__len__")
        and not isinstance(value, str | bytes | Mapping)
        and (getattr(value, "shape", None) != ())
    )


def _as_column(value: Any, name: Any) -> Any:
    if not _has_rows(value):
        raise ValueError(f"X has one value in column {name!r}; give each column one value per row")
    if type(value) is list or is_pandas_series(value) or is_polars_series(value):
        return value
    if isinstance(series := wrap(value), nw.Series):
        return series.to_native()
    return value if isinstance(value, np.ndarray) and value.ndim == 1 else items(value)


def wrap(data: Any) -> Any:
    """A narwhals frame or series, or None."""
    if isinstance(data, _NEVER_FRAMES):
        return None
    if (arrow := get_pyarrow()) and isinstance(data, arrow.RecordBatch | arrow.Array):
        is_column = isinstance(data, arrow.Array)
        data = arrow.chunked_array([data]) if is_column else arrow.Table.from_batches([data])
    if (pandas := get_pandas()) and isinstance(data, pandas.Categorical):
        data = pandas.Series(data)
    if is_pandas_dataframe(data):
        # narwhals wants names that are distinct, and mostly text.
        data = data.set_axis([str(at) for at in range(data.shape[1])], axis=1)
    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise ValueError("a lazy frame was passed; call its collect or compute method first")
    return wrapped if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def refuse_lazy(X: Table) -> None:
    if not (isinstance(X, Records) or is_pandas_dataframe(X) or is_polars_dataframe(X)):
        column_names(X)


def column_names(X: Table) -> list[Any] | None:
    if type(X) is np.ndarray:
        return None
    if is_pandas_dataframe(X):
        return list(X.columns.tolist())
    if isinstance(X, Records):
        return X.names
    if is_polars_dataframe(X):
        return list(X.columns)
    if is_pyarrow_table(X):
        return list(X.column_names)
    return list(frame.columns) if isinstance(frame := wrap(X), nw.DataFrame) else None


def name_at(X: Table, at: int) -> Any:
    names = column_names(X)
    return at if names is None else names[at]


def declared_order(column: Any) -> list[Any] | None:
    """The levels of an ordered category, or of an Enum."""
    series = wrap(column)
    if isinstance(series, nw.Series) and series.dtype == nw.Enum:
        return list(series.dtype.categories)  # type: ignore[attr-defined]
    return None


def name_of(column: Any) -> Any:
    """The name of a series, or of a frame's first column, or None."""
    names = column_names(column) or [getattr(column, "name", None)]
    return None if names[0] == "" else names[0]


def whole(data: Any) -> NDArray[Any] | None:
    """A frame or a series as one array, where that is the quickest way to read it."""
    if isinstance(data, Records):
        cells = [item for column in data.columns for item in items(column)]
        return _objects(cells).reshape(data.shape[::-1]).T
    if is_pandas_series(data) or is_pandas_dataframe(data):
        if len(data) <= FEW_ROWS and data.ndim == 2:
            return np.asarray(data.to_numpy())
        dtypes = data.dtypes.tolist() if data.ndim == 2 else [data.dtype]
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return np.asarray(data.to_numpy(dtype=float))
    elif isinstance(frame := wrap(data), nw.DataFrame):
        if set(frame.schema.values()) == {nw.Float64}:
            return np.asarray(frame.to_numpy())
        if 0 < len(frame) <= FEW_ROWS:
            return _objects([item for row in frame.rows() for item in row]).reshape(frame.shape)
    return None


class Split(NamedTuple):
    shape: tuple[int, ...]
    columns: Iterator[NDArray[Any]]


def by_column(data: Any, in_utc: bool = True) -> Split | None:
    """The columns of a frame or a series. Zoned times are in UTC, or else as their clocks show."""
    wrapped = wrap(data)
    if wrapped is None:
        return None
    series = [wrapped] if isinstance(wrapped, nw.Series) else wrapped.iter_columns()
    return Split(wrapped.shape, (values_of(column, in_utc) for column in series))


def values_of(series: Any, in_utc: bool = True) -> NDArray[Any]:
    dtype, native = series.dtype, series.to_native()
    if is_pandas_series(native) and getattr(native.dtype, "tz", None) is not None:
        return np.asarray(native.dt.tz_convert(None) if in_utc else native.dt.tz_localize(None))
    arrow_type = getattr(native.dtype, "pyarrow_dtype", None) if is_pandas_series(native) else None
    if not in_utc and (getattr(dtype, "time_zone", None) or getattr(arrow_type, "tz", None)):
        # Arrow drops a zone by going to UTC, so the clocks are read one by one.
        times = (None if is_missing(at) else at.replace(tzinfo=None) for at in series.to_list())
        return np.array(list(times), "datetime64[us]")
    if getattr(dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    is_plain = type(dtype) in PLAIN_DTYPES or (dtype == nw.Categorical and is_pandas_series(native))
    return np.asarray(series.to_numpy()) if is_plain else _objects(series.to_list())


def _objects(listed: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(listed, object, len(listed))


def items(column: Any) -> list[Any]:
    """The values of a vector or of a one-column frame, each of its own type."""
    if isinstance(column, Records):
        return items(column.columns[0])
    wrapped = wrap(column)
    if wrapped is not None:
        # NumPy would turn the integers of a series with missing values into floats.
        return list((wrapped if isinstance(wrapped, nw.Series) else wrapped[:, 0]).to_list())
    if isinstance(column, list | tuple | range):
        return list(column)
    array = np.asanyarray(column).reshape(-1)
    # `tolist` would turn fine dates into integers.
    return list(array if array.dtype.kind in "mM" else array.tolist())


def select(X: Table, positions: list[int]) -> Table:
    """Some columns of any table, by their positions."""
    if isinstance(X, Records):
        names = X.names and [X.names[at] for at in positions]
        return Records([X.columns[at] for at in positions], names)
    if is_pandas_dataframe(X):
        return X.iloc[:, positions]
    frame = wrap(X)
    if frame is not None:
        return frame[:, positions].to_native()
    return (X if hasattr(X, "shape") else np.array(X, dtype=object))[:, positions]


def column_at(X: Table, at: int) -> Any:
    """One column of any table, as a series or a vector."""
    if isinstance(X, Records):
        return X.columns[at]
    if is_pandas_dataframe(X):
        return X.iloc[:, at]
    frame = wrap(X)
    return select(X, [at])[:, 0] if frame is None else frame[:, at].to_native()


def as_records(X: Table) -> Records:
    return Records([column_at(X, at) for at in range(X.shape[1])], column_names(X))


def mixed(X: Table, rows: Indices) -> Table:
    """A table of the same kind. `rows` says from which row each cell is taken."""
    if isinstance(X, np.ndarray):
        return np.take_along_axis(X, rows, axis=0)
    columns = [_take_cells(column_at(X, at), own) for at, own in enumerate(rows.T)]
    if isinstance(X, Records):
        return Records(columns, X.names)
    if is_pandas_dataframe(X):
        return type(X)(dict(enumerate(own.array for own in columns))).set_axis(X.columns, axis=1)
    frame = wrap(X)
    named = dict(zip(frame.columns, map(wrap, columns), strict=True))
    return nw.from_dict(named, backend=frame.implementation).to_native()


def take(X: Table, rows: Indices) -> Table | None:
    """Some rows of a frame or a series, as the same kind of object. None for other tables."""
    if isinstance(X, Records):
        return Records([_take_cells(column, rows) for column in X.columns], X.names)
    if is_pandas_dataframe(X) or is_pandas_series(X):
        return _without_pandas_views(X).take(rows)
    return None if (wrapped := wrap(X)) is None else _without_views(wrapped)[rows].to_native()


def _take_cells(column: Any, rows: Indices) -> Any:
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    taken = take(column, rows)
    return column[rows] if taken is None else taken


def _without_views(wrapped: Any) -> Any:
    """Arrow cannot take rows of the views of text that polars hands it."""
    if not wrapped.implementation.is_pyarrow():
        return wrapped
    arrow, native = get_pyarrow(), wrapped.to_native()
    plain = {arrow.string_view(): arrow.large_string(), arrow.binary_view(): arrow.large_binary()}
    if isinstance(wrapped, nw.Series):
        return wrap(native.cast(plain.get(native.type, native.type)))
    fields = [field.with_type(plain.get(field.type, field.type)) for field in native.schema]
    return wrap(native.cast(arrow.schema(fields, native.schema.metadata)))


def _without_pandas_views(X: Table) -> Table:
    """pandas can hold those views, but can neither take nor convert them."""
    if X.ndim == 1:
        return _without_pandas_views(X.to_frame()).iloc[:, 0].rename(X.name)
    for at, dtype in enumerate(X.dtypes.tolist()):
        if str(getattr(dtype, "pyarrow_dtype", "")) == "string_view":
            X, views = X.copy(deep=False), X.iloc[:, at].array
            X.isetitem(at, type(views)(views.__arrow_array__().cast("large_string")))
    return X


def _join_cells(columns: Sequence[Any]) -> Any:
    is_declared = all(
        is_declared_category(own) and type(own) is type(columns[0]) for own in columns
    )
    return join(columns) if is_declared else list(chain(*map(items, columns)))


def is_declared_category(column: Any) -> bool:
    series = wrap(column)
    return series is not None and series.dtype in (nw.Categorical, nw.Enum)


def join(parts: Sequence[Table]) -> Table | None:
    """Frames one below another. None for other tables."""
    if isinstance(parts[0], Records):
        columns = zip(*(part.columns for part in parts), strict=True)
        return Records(list(map(_join_cells, columns)), parts[0].names)
    first = wrap(parts[0])
    if first is None:
        return None
    library = nw.get_native_namespace(first)
    if first.implementation.is_polars():
        how = "vertical" if isinstance(first, nw.Series) else "vertical_relaxed"
        return library.concat(parts, how=how)
    if first.implementation.is_pyarrow():
        tables = [_without_views(wrap(part)).to_native() for part in parts]
        if isinstance(first, nw.Series):
            return library.chunked_array([chunk for own in tables for chunk in own.chunks])
        return library.concat_tables(tables, promote_options="permissive")
    joined = library.concat(parts)
    # pandas drops the category dtype where chunks list different categories.
    if joined.ndim == 1:
        return joined.astype("category") if is_declared_category(parts[0]) else joined
    return joined.astype(dict.fromkeys(parts[0].select_dtypes("category"), "category"))


def index_of(data: Any) -> Any:
    """The index of a pandas object, or None."""
    if type(data) is np.ndarray:
        return None
    return data.index if is_pandas_dataframe(data) or is_pandas_series(data) else None


def check_aligned(index: Any, column: Any, name: str) -> None:
    """Rows are matched by position, which is in doubt if an index says otherwise."""
    other = None if index is None else index_of(column)
    if other is None or len(other) != len(index) or other.equals(index):
        return
    if index.nlevels == other.nlevels and other.isin(index).all() and index.isin(other).all():
        raise ValueError(
            f"X and {name} have the same index labels in another order, so it is unclear which "
            f"rows belong together; pass {name}.loc[X.index] to match them by label, or "
            f"{name}.to_numpy() to match them by position"
        )


def aligned_mask(index: Any, mask: Any) -> Any:
    """A mask with an index is matched by that, as pandas does."""
    own = None if index is None else index_of(mask)
    if own is None or mask.ndim > 1 or mask.dtype.kind != "b" or own.equals(index):
        return mask
    if not (own.is_unique and index.isin(own).all()):
        raise ValueError(
            "the mask's index does not match the rows' index; pass mask.to_numpy() to match them "
            "by position"
        )
    return mask.reindex(index)
