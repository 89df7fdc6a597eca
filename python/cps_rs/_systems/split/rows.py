"""Takes and joins rows of X without changing what they are."""

import hashlib
import itertools
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from ..._types import Floats, Indices, Table


def take(X: Table, rows: Indices) -> Table:
    return _safe_indexing(indexable(X)[0], rows) if len(rows) else []


def join(batches: Sequence[Table]) -> Table:
    try:
        return _join(batches)
    except Exception as error:  # Each kind of table has exceptions of its own.
        raise ValueError(
            f"X cannot be joined to the earlier rows of the warm-up ({error}); pass the same kind "
            "of table, with the same columns"
        ) from error


def _join(batches: Sequence[Table]) -> Table:
    first = batches[0]
    if len(batches) == 1:
        return first
    if sparse.issparse(first):
        return sparse.vstack(batches, format="csr")
    if hasattr(first, "iloc"):
        joined = sys.modules["pandas"].concat(batches)
        if first.ndim == 1:
            return joined
        # pandas drops the category dtype where chunks list different categories.
        return joined.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    if hasattr(first, "vstack"):
        return sys.modules["polars"].concat(batches, how="vertical_relaxed")
    if hasattr(first, "num_columns"):
        return sys.modules["pyarrow"].concat_tables(batches)
    return np.concatenate(batches) if hasattr(first, "shape") else list(itertools.chain(*batches))


def group_numbers(groups: Any, rows: int) -> Floats:
    """A number for each group label, the same in every batch and every process."""
    labels = np.asarray(groups, dtype=None if hasattr(groups, "dtype") else object)
    if labels.shape not in ((rows,), (rows, 1)) and not isinstance(groups, list):
        raise ValueError(
            f"bins gave shape {labels.shape}; return one group for each of {rows} rows"
        )
    if labels.dtype.kind in "biuf" and np.all(np.abs(labels.astype(float)) < 2**53):
        return labels.astype(float).ravel()
    items = groups if isinstance(groups, list) else list(labels.ravel())
    if len(items) != rows:
        raise ValueError(f"bins gave {len(items)} groups; return one for each of {rows} rows")
    numbers = {item: _group_number(item) for item in set(items)}
    return np.fromiter(map(numbers.__getitem__, items), float, rows)


def _group_number(label: Any) -> float:
    if isinstance(label, Real | np.bool_) and abs(float(label)) < 2**53:
        return float(label)
    # Past 2⁵³, where no number is its own group.
    digest = hashlib.blake2s(_text(label).encode(errors="surrogatepass")).digest()
    return float(2**53 + 2 * int.from_bytes(digest[:6], "big"))


def _text(label: Any) -> str:
    if isinstance(label, tuple):
        return repr([_group_number(part) for part in label])
    if isinstance(label, np.datetime64):
        return str(label.astype("datetime64[us]"))
    is_missing = type(label).__name__ in ("NoneType", "NAType", "NaTType") or label != label
    return "\0missing" if is_missing else str(label)
