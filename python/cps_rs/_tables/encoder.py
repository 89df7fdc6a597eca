"""Any table as numbers, for the trees and for the smooth models. Learned on tuning rows."""

from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from .. import _core, _saving
from .._types import Floats, Indices, Mask, Matrix, Table
from . import arrays, evidence, schema, times
from .categories import Category, learn_category
from .readings import Dates, Levels
from .schema import Schema

#: A row with a value unlike any in tuning is predicted with each of this many typical ones.
FILL_INS = 16
#: The trees learn what a missing value means from this many rows, or from a tenth of them.
_ENOUGH_MISSING = 10
_CATEGORY_FOLDS = 10
#: Each part of a date is its place in a cycle: the day, the week, the month and the year.
_CYCLES = np.array([1, 7, 30, 365.2425]) * times.DAY


@_saving.part("feature_encoder")
@dataclass(frozen=True, eq=False)
class TableEncoder:
    """Features are the numbers and dates, then the parts of dates, then those of categories."""

    schema: Schema
    numeric: Indices
    date_parts: dict[int, list[int]]
    categories: dict[int, Category]
    #: For each feature: whether it is a code, and whether the trees know it to be missing at times.
    is_code: Mask
    has_gaps: Mask
    #: Typical values of each feature, one row for each fill-in.
    fill_ins: Matrix

    def is_sound(self) -> bool:
        columns = [*self.numeric, *self.date_parts, *self.categories]
        parts = [part for own in self.date_parts.values() for part in own]
        width = len(self.schema.readings)
        if not (
            _saving.are_below(columns, width)
            and _saving.are_below(parts, 2**8)
            and len(self.fill_ins) == FILL_INS
        ):
            return False
        self._layout.fill(np.zeros((1, width)), np.empty((1, len(self.is_code))))
        return True

    def __post_init__(self) -> None:
        sources = self.sources
        shapes = self.is_code.shape, self.has_gaps.shape, self.fill_ins.shape[1:]
        if set(shapes) != {sources.shape} or sources.max() >= len(self.schema.readings):
            raise ValueError("its features do not match its columns")

    @staticmethod
    def learn(X: Table, labels: Floats, units: Indices, rng: np.random.Generator) -> Encoded:
        """Rows of one unit share their folds."""
        readings, values = schema.choose(X, labels)
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        varies = (least < most) | (np.isnan(values).any(axis=0) & (least == most))
        numeric = np.flatnonzero(varies & [not isinstance(own, Levels) for own in readings])
        parts = {
            at: _useful_parts(values[:, at])
            for at in numeric.tolist()
            if isinstance(readings[at], Dates)
        }
        blocks = [values[:, [at]] for at in numeric]
        blocks += [_date_parts(values[:, at], own) for at, own in parts.items()]
        sources, categories = [*numeric, *parts], {}
        folds = rng.permutation(units.max() + 1)[units] % _CATEGORY_FOLDS
        scores = cache(lambda: evidence.scores_of(labels))
        residuals = cache(lambda: evidence.residuals_of(scores(), values[:, numeric]))
        for at, reading in enumerate(readings):
            coded = None
            if isinstance(reading, Levels):
                coded = learn_category(values[:, at], reading.words, scores(), residuals, folds)
            if coded:
                readings[at], categories[at] = coded.levels, coded.category
                blocks.append(coded.features)
                sources.append(at)
            elif isinstance(reading, Levels) or not varies[at]:
                readings[at] = None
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
        learned = numeric, parts, categories, is_code, has_gaps, fill_ins
        return Encoded(TableEncoder(Schema.of(readings, values), *learned), features)

    @cached_property
    def sources(self) -> Indices:
        """For each feature, the column that it comes from. The last is constant, and has −1."""
        dated = [at for at, parts in self.date_parts.items() for _ in parts]
        coded = [at for at, own in self.categories.items() for _ in own.features.T]
        return np.array([*self.numeric, *dated, *coded, -1], np.intp)

    @cached_property
    def level_counts(self) -> Indices:
        """For each feature that is a category's full code, its number of levels. Otherwise 0."""
        counts = np.zeros(len(self.is_code), np.intp)
        for start, own in zip(np.flatnonzero(self.is_code), self.categories.values(), strict=True):
            if own.features.shape[1] > 1:
                # A missing value comes after the words, even if it is too rare to have features.
                is_rare = np.isnan(own.features[-1, -1])
                counts[start + 3] = np.nanmax(own.features[:, -1]) + 1 + is_rare
        return counts

    @cached_property
    def _layout(self) -> _core.FeatureLayout:
        return _core.FeatureLayout(
            numeric=self.numeric.tolist(),
            date_parts=list(self.date_parts.items()),
            categories=[
                (at, arrays.floats(own.features, "X")) for at, own in self.categories.items()
            ],
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """What is cached is made again."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def features(self, X: Table) -> Floats:
        """NaN stands for a missing value, and for a category that is new."""
        values = self.schema.read(X)
        out = np.empty((len(values), len(self.is_code)))
        self._layout.fill(values, out)
        return out

    def filled(self, features: Floats) -> tuple[Mask, Floats] | None:
        """The rows with a value unlike any in tuning, and their copies: each fill-in in turn."""
        is_unknown = np.isnan(features) > self.has_gaps
        if not np.count_nonzero(is_unknown):
            return None
        rows = np.logical_or.reduce(is_unknown, axis=1)
        copies = np.where(is_unknown[rows], self.fill_ins[:, None], features[rows])
        return rows, copies.reshape(-1, features.shape[1])


class Encoded(NamedTuple):
    encoder: TableEncoder
    #: Of the tuning rows.
    features: Floats


def _date_parts(seconds: Floats, parts: list[int]) -> Floats:
    """Of the hour, the day of the week, the day of the month and the share of the year gone by."""
    out = np.empty((len(seconds), len(parts) + 1))
    _core.FeatureLayout(numeric=[], date_parts=[(0, parts)], categories=[]).fill(
        seconds[:, None], out
    )
    return out[:, :-1]


def _useful_parts(seconds: Floats) -> list[int]:
    """The parts that vary, and whose cycle comes round more than once."""
    known = seconds[~np.isnan(seconds)]
    parts = _date_parts(known, list(range(len(_CYCLES))))
    return np.flatnonzero((np.ptp(parts, axis=0) > 0) & (np.ptp(known) > 1.5 * _CYCLES)).tolist()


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
