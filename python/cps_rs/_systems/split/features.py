"""Any table as numbers, for the boosted models that SplitCPS brings itself."""

from typing import Any, TypeAlias

import numpy as np

from ..._input import tables
from ..._learners import categories
from ..._types import Floats, Table

#: The `kinds` of the columns, and for each the `numbers` of its words.
Layout: TypeAlias = dict[str, Any]

#: Not NaN, because scikit-learn's trees fail on a column that is all NaN in the rows they get.
_MISSING = -1e299


def learn_layout(X: Table, labels: Floats) -> Layout:
    table = tables.as_mixed(tables.read(X))
    numbers: list[dict[str, float]] = [
        categories.learn(column, listed, labels)["numbers"] if listed else {}
        for column, listed in zip(table.values.T, table.words, strict=True)
    ]
    return {"kinds": table.kinds, "numbers": numbers}


def features(X: Table, layout: Layout) -> Floats:
    """Missing values and words never seen come before all numbers."""
    table = tables.as_mixed(tables.read(X))
    if len(table.kinds) != len(layout["kinds"]):
        raise ValueError(f"X has {len(table.kinds)} columns, not {len(layout['kinds'])} as in fit")
    tables.common_kinds(layout["kinds"], table.kinds)
    for column, listed, numbers in zip(table.values.T, table.words, layout["numbers"], strict=True):
        if listed:
            known = np.array([*(numbers.get(word, np.nan) for word in listed), np.nan])
            column[:] = known[np.fmin(column, len(listed)).astype(np.intp)]
    return np.fmax(table.values, _MISSING)
