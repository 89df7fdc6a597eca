"""Any table as numbers, for the trees and for the smooth models. Learned on tuning rows."""

from typing import Any, NamedTuple

import numpy as np

from .. import _saving
from .._types import Floats, Indices, Mask, Table
from . import dates, frames, reading, text, values
from .categories import Category, learn_category
from .values import Kind

#: A row with a value unlike any in tuning is predicted with each of this many typical ones.
FILL_INS = 16
#: The trees learn what a missing value means from this many rows, or from a tenth of them.
_ENOUGH_MISSING = 10
_CATEGORY_FOLDS = 10


@_saving.part("table_encoder")
class TableEncoder(NamedTuple):
    """Features are the numbers and dates, then the parts of dates, then those of categories."""

    #: What each column is read as, and the form of those that were numbers or dates as text.
    kinds: list[Kind | None]
    formats: dict[int, str]
    numeric: Indices
    date_parts: dict[int, list[int]]
    categories: dict[int, Category]
    #: For each feature: whether it is a code, and whether the trees know it to be missing at times.
    is_code: Mask
    has_gaps: Mask
    #: Typical values of each feature, one row for each fill-in.
    fill_ins: Floats

    @staticmethod
    def learn(X: Table, labels: Floats, units: Indices, rng: np.random.Generator) -> Encoded:
        """Rows of one unit share their folds."""
        table = reading.as_mixed(reading.read(X, mixes=True))
        kinds, formats, numbers = list(table.kinds), {}, table.values
        for at, words in enumerate(table.words):
            if words and (form := text.format_of(words)):
                formats[at], kinds[at] = form, "numbers" if form == text.NUMBER else "dates"
                numbers[:, at] = _parsed(numbers[:, at], words, form)
        least, most = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        varies = (least < most) | (np.isnan(numbers).any(axis=0) & (least == most))
        numeric = np.flatnonzero(varies & np.array([kind != "text" for kind in kinds]))
        parts = {
            int(at): dates.useful_parts(numbers[:, at]) for at in numeric if kinds[at] == "dates"
        }
        blocks = [numbers[:, [at]] for at in numeric]
        blocks += [dates.date_parts(numbers[:, at])[:, own] for at, own in parts.items()]
        sources, categories = [*numeric, *parts], {}
        folds = rng.permutation(units.max() + 1)[units] % _CATEGORY_FOLDS
        for at in (at for at, kind in enumerate(kinds) if kind == "text"):
            if found := learn_category(numbers[:, at], table.words[at], labels, folds):
                categories[at] = found[0]
                blocks.append(found[1])
                sources.append(at)
        # Trees need a column, even if it is constant.
        blocks.append(np.zeros((len(labels), 1)))
        is_code = np.concatenate(
            [
                (np.arange(block.shape[1]) == 0) & (at in categories)
                for at, block in zip([*sources, -1], blocks, strict=True)
            ]
        )
        orders = {at: rng.permutation(FILL_INS) for at in dict.fromkeys([*sources, -1])}
        fill_ins = np.hstack(
            [
                _typical(block, labels if at in categories else None)[orders[at]]
                for at, block in zip([*sources, -1], blocks, strict=True)
            ]
        )
        features = np.ascontiguousarray(np.hstack(blocks))
        gaps = np.isnan(features).sum(axis=0)
        has_gaps = gaps >= max(2, min(_ENOUGH_MISSING, len(labels) / 10))
        for at in np.flatnonzero((gaps > 0) & ~has_gaps).tolist():
            features[np.isnan(features[:, at]), at] = np.median(fill_ins[:, at])
        fields = kinds, formats, numeric, parts, categories, is_code, has_gaps, fill_ins
        return Encoded(TableEncoder(*fields), features)

    def features(self, X: Table) -> Floats:
        """NaN stands for a missing value, and for a category that is new."""
        batch = reading.read(X, mixes=True)
        if batch.shape[1] != len(self.kinds):
            raise ValueError(f"X has {batch.shape[1]} columns, not {len(self.kinds)} as in fit")
        table = reading.as_mixed(batch)
        numbers = table.values
        for at in self.numeric.tolist():
            if table.kinds[at] not in (self.kinds[at], None):
                numbers[:, at] = self._converted(table, at, X)
        blocks = [numbers[:, self.numeric]]
        blocks += [dates.date_parts(numbers[:, at])[:, own] for at, own in self.date_parts.items()]
        for at, category in self.categories.items():
            positions, words = numbers[:, at], table.words[at]
            if table.kinds[at] == "numbers":
                # A reader of files takes a few words that look like numbers to be numbers.
                positions, _, words = values.read_items(
                    list(map(values.as_word, positions)), at, False
                )
            elif table.kinds[at] not in ("text", None):
                raise self._clash(table, at, X)
            blocks.append(reading.look_up(positions, category.of(words)))
        return np.ascontiguousarray(np.concatenate([*blocks, np.zeros((len(numbers), 1))], axis=1))

    def filled(self, features: Floats) -> tuple[Mask, Floats] | None:
        """The rows with a value unlike any in tuning, and their copies: each fill-in in turn."""
        is_unknown = np.isnan(features) & ~self.has_gaps
        if not is_unknown.any():
            return None
        rows = np.asarray(is_unknown.any(axis=1))
        copies = np.where(is_unknown[rows], self.fill_ins[:, None], features[rows])
        return rows, copies.reshape(-1, features.shape[1])

    def _converted(self, table: reading.Mixed, at: int, X: Table) -> Floats:
        if table.kinds[at] != "text" or self.kinds[at] == "durations":
            raise self._clash(table, at, X)
        words = table.words[at]
        form = self.formats.get(at, text.NUMBER if self.kinds[at] == "numbers" else text.ISO)
        if at not in self.formats:
            for place in np.flatnonzero(np.isnan(text.parse(words, form)))[:1]:
                raise self._clash(table, at, X, words[place])
        return _parsed(table.values[:, at], words, form)

    def _clash(self, table: reading.Mixed, at: int, X: Table, word: Any = None) -> ValueError:
        name, expected = (frames.column_names(X) or range(at + 1))[at], self.kinds[at]
        found = table.kinds[at] if word is None else f"text, such as {word!r:.60},"
        return ValueError(
            f"X has {found} in column {name!r}, which held {expected} in training; "
            f"convert the column to {expected}"
        )


class Encoded(NamedTuple):
    encoder: TableEncoder
    #: Of the tuning rows.
    features: Floats


def _parsed(positions: Floats, words: list[str], form: str) -> Floats:
    return np.asarray(reading.look_up(positions, np.append(text.parse(words, form), np.nan)))


def _typical(block: Floats, labels: Floats | None) -> Floats:
    """One value for each equal share of the rows. Categories are in the order of their labels."""
    step = 1 + len(block) // 20_000
    rows = block[::step][~np.isnan(block[::step]).any(axis=1)]
    if not rows.size:
        return np.zeros((FILL_INS, block.shape[1]))
    middles = (2 * np.arange(FILL_INS) + 1) * len(rows) // (2 * FILL_INS)
    if labels is None:
        # Between neighbours, so that the model keeps no row's value unless many share it.
        ordered, reach = np.sort(rows, axis=0), max(1, len(rows) // (8 * FILL_INS))
        below, above = np.maximum(middles - reach, 0), np.minimum(middles + reach, len(rows) - 1)
        return ordered[below] / 2 + ordered[above] / 2
    codes = rows[:, 0].astype(np.intp)
    ranks = np.argsort(np.argsort(labels[::step], kind="stable"))
    means = np.bincount(codes, ranks) / np.maximum(np.bincount(codes), 1)
    return rows[np.lexsort([rows[:, min(1, rows.shape[1] - 1)], means[codes]])[middles]]
