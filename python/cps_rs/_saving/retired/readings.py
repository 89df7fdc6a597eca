"""How formats 1 and 2 read a column, and their encoders as today's.

A time was in UTC, a period was text, a word had one spelling, and no category was declared.
"""

import datetime
import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ... import _saving
from ..._estimators.universal import ColumnCoder
from ..._tables import frames, items, times, vocabulary
from ..._tables.categories import Category
from ..._tables.cells import Column, Zoned
from ..._tables.encoder import TableEncoder
from ..._tables.readings import UNREADABLE, Levels, Reading, Role
from ..._tables.schema import Schema
from ..._types import Floats, Indices

_KINDS = {"numbers": "number", "dates": "date", "durations": "duration"}
_DECORATION = re.compile(r"[$€£¥%\s]|,(?=\d{3}(?:\D|$))")
_DECIMAL_COMMA = re.compile(r"^([-+]?\d+),(\d+)$")


def _word(item: Any) -> str | None:
    """None if the item was not text."""
    if isinstance(item, str | bytes):
        return str.__str__(item) if isinstance(item, str) else items.word_of(item)
    is_named = isinstance(item, datetime.time) or type(item).__name__ == "Period"
    # An IntEnum was a number.
    is_text = items.kind_of(item) == "text" and not isinstance(item, int | float)
    return str(item) if is_named or is_text else None


def _parsed(word: str, form: str) -> float:
    try:
        if form == "iso":
            moment = datetime.datetime.fromisoformat(word.strip().replace(" UTC", "Z"))
            value = times.seconds_of(moment)
        elif form != "number":
            value = times.seconds_of(datetime.datetime.strptime(word.strip(), form))
        else:
            value = float(_DECIMAL_COMMA.sub(r"\1.\2", _DECORATION.sub("", word)))
    except ValueError, OverflowError:
        return math.nan
    return value if math.isfinite(value) and "_" not in word else math.nan


@_saving.part("released_values")
@dataclass(frozen=True)
class ReleasedValues(Reading):
    #: None if the column was empty, so that it takes any kind.
    kind: str | None
    #: That of numbers or dates that were text, "hash" if a word gives a number, or None.
    form: str | None = None
    is_typed = True

    @property
    def role(self) -> Role:  # type: ignore[override]
        return "unused" if self.kind is None else "date" if self.kind == "dates" else "number"

    @property
    def held(self) -> str:
        return self.kind or "nothing"

    @cached_property
    def takes_numbers(self) -> bool:
        return self.kind in ("numbers", None)

    def values_of(self, column: Column) -> Floats | None:
        if isinstance(column, Zoned):
            return column.instants if self.kind == "dates" else None
        dated = {"dates": "M", "durations": "m"}.get(self.held)
        if isinstance(column, np.ndarray) and column.dtype.kind == dated:
            return times.seconds_of_array(column)
        return super().values_of(column)

    def value_of(self, item: Any) -> float:
        if (word := _word(item)) is not None:
            return self._of_word(word)
        kind = "number" if isinstance(item, int) else items.kind_of(item)
        if kind == "missing":
            return math.nan
        if kind == "number" and self.form not in (None, "number", "hash"):
            return _parsed(items.word_of(item), str(self.form))
        if kind == "unknown" or (self.kind and kind != _KINDS[self.kind]):
            return UNREADABLE
        return items.number_of(item) if kind == "number" else times.seconds_of(item)

    def _of_word(self, word: str) -> float:
        if self.kind is None:
            return -vocabulary.fraction(word) if self.form == "hash" else math.nan
        if self.form:
            return _parsed(word, self.form)
        value = _parsed(word, "number" if self.kind == "numbers" else "iso")
        return UNREADABLE if math.isnan(value) or self.kind == "durations" else value


@_saving.part("released_levels")
@dataclass(frozen=True)
class ReleasedLevels(Levels):
    is_typed = True

    def spelling(self, item: Any) -> str:
        word = _word(item)
        return repr(items.number_of(item)).removesuffix(".0") if word is None else word

    def value_of(self, item: Any) -> float:
        if frames.is_missing(item):
            return math.nan
        if _word(item) is None and items.kind_of(item) not in ("number", "text"):
            return UNREADABLE
        return self.known.get(self.spelling(item), len(self.words))


def released_levels(numbers: dict[str, Any]) -> ReleasedLevels:
    return ReleasedLevels(sorted(numbers, key=numbers.__getitem__))


def _table_encoder(
    kinds: list[str | None],
    formats: dict[int, str],
    numeric: Indices,
    categories: dict[int, dict[str, Any]],
    **others: Any,
) -> TableEncoder:
    readings: list[Reading | None] = [None] * len(kinds)
    for at in numeric.tolist():
        readings[at] = ReleasedValues(kinds[at], formats.get(at))
    for at, category in categories.items():
        readings[at] = released_levels(category["places"])
    features = {at: Category(category["features"]) for at, category in categories.items()}
    fields = {"schema": Schema.of(readings), "numeric": numeric, "categories": features}
    return _saving.built(TableEncoder, fields | others)


def _universal_encoder(
    kinds: list[str | None], vocabularies: dict[int, dict[str, Any]]
) -> ColumnCoder:
    readings: list[Reading | None] = [
        ReleasedValues(kind, None if kind else "hash") for kind in kinds
    ]
    new_words = {}
    for at in (at for at, kind in enumerate(kinds) if kind == "text"):
        own = vocabularies.get(at, {"numbers": {}, "rare": [], "start": 0})
        readings[at] = released_levels(own["numbers"])
        new_words[at] = vocabulary.NewWords(own["rare"], own["start"])
    return ColumnCoder(Schema.of(readings), new_words)


def _mixed(values: Floats, kinds: list[str | None], words: list[list[str]]) -> frames.Records:
    """A chunk of a warm-up."""
    columns: list[Any] = []
    for column, kind, listed in zip(values.T, kinds, words, strict=True):
        if kind == "text":
            columns.append([None if math.isnan(at) else listed[int(at)] for at in column])
        else:
            unit = {"dates": "M8[us]", "durations": "m8[us]"}.get(kind or "")
            columns.append(np.round(column * 1e6).astype(unit) if unit else column)
    return frames.Records(columns, None)


def _records(values: Any, names: list[Any]) -> frames.Records:
    return frames.Records(values.T.tolist(), names)


_MIGRATIONS: dict[str, Any] = {
    "table_encoder": _table_encoder,
    "category": dict,
    "universal_encoder": _universal_encoder,
    "vocabulary": dict,
    "mixed": _mixed,
    "records": _records,
}
for _name, _build in _MIGRATIONS.items():
    _saving.migration(_name, _build)
