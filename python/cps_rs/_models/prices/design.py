"""The features that a mean may use, and the direction in which each may move it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ... import _saving
from ..._tables import frames
from ..._tables.categories import CODES
from ..._tables.encoder import TableEncoder
from ..._tables.keys import key_of
from ..._types import Floats, Indices, Mask, Table
from ..booster import Examples


@_saving.part("design")
class Design(NamedTuple):
    """The table's features, and after them the rank of each monotone category."""

    table: TableEncoder
    #: The position of each ordered category in X, and its levels in their order.
    ordered: list[tuple[int, list[str]]]
    is_used: Mask
    directions: Indices

    def is_sound(self) -> bool:
        is_whole = len(self.is_used) == len(self.table.is_code) + len(self.ordered)
        return is_whole and _saving.are_below(
            [at for at, _ in self.ordered], len(self.table.schema.readings)
        )

    @classmethod
    def of(
        cls, table: TableEncoder, X: Table, directions: Mapping[int, int], ignored: int | None
    ) -> Design:
        """`directions` and `ignored` are by position in X."""
        sources, is_full = table.sources, table.level_counts > 0
        # A category is read by its fullest code alone, and a monotone date without its calendar.
        is_used = (is_full | ~np.isin(sources, sources[is_full])) & (sources != ignored)
        signs, ordered = np.zeros(len(sources), dtype=np.intp), []
        for at, direction in directions.items():
            is_used &= sources != at
            if levels := frames.declared_order(frames.column_at(X, at)):
                ordered.append((at, [repr(key_of(level)) for level in levels]))
            elif at in table.numeric:
                place = int(np.argmax(sources == at))
                is_used[place], signs[place] = True, direction
            elif at in table.categories:
                raise ValueError(
                    f"monotone names the column {frames.name_at(X, at)!r}, which is not ordered; "
                    "give it numbers, dates or an ordered category"
                )
        ranked = np.array([directions[at] for at, _ in ordered], dtype=np.intp)
        return cls(table, ordered, np.append(is_used, ranked != 0), np.append(signs, ranked))

    def features(self, X: Table, encoded: Floats | None = None) -> Floats:
        """`encoded` are the table's own features of X, if they are at hand."""
        columns = [self.table.features(X) if encoded is None else encoded]
        for at, levels in self.ordered:
            ranks, items = (
                dict(zip(levels, range(len(levels)), strict=True)),
                frames.items(frames.column_at(X, at)),
            )
            found = {item: ranks.get(repr(key_of(item)), np.nan) for item in set(items)}
            columns.append(np.array([[found[item]] for item in items]))
        return columns[0] if len(columns) == 1 else np.hstack(columns)

    def examples(
        self, features: Floats, labels: Floats, weights: Floats, folds: tuple[Indices, int]
    ) -> Examples:
        counts = np.where(self.table.is_code, CODES, self.table.level_counts)
        return Examples.of(
            features,
            labels,
            folds,
            level_counts=np.append(counts, np.zeros(len(self.ordered), dtype=np.intp)),
            is_used=self.is_used,
            directions=self.directions,
            weights=weights,
        )
