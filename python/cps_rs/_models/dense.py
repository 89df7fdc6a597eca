"""Features as finite, standardised numbers, for the models that need them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _saving
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices
from .far_values import sentinels_of, tame

#: A standardised value counts as at most this far beyond the tuning rows' range.
_REACH = 0.5
_LEAST_SPAN = 1e-300
#: For a kernel, categories are corners of a cube with this many sides, about equally far apart.
_CUBE = 12
_MOST_CUBES = 2
#: The kinds of column. Any other is the indicator of a code.
_PLAIN, _MISSING, _CORNER = -1, -2, -3


@_saving.part("dense_columns")
class Dense(NamedTuple):
    """Gaps are filled and marked, and categories become indicators or corners."""

    sources: Indices
    #: `_CORNER - k` stands for the k-th coordinate of a corner.
    kinds: Indices
    centres: Floats
    spreads: Floats
    lows: Floats
    highs: Floats
    #: The value that stands for "unknown" in each column's source, or NaN.
    sentinels: Floats

    def is_sound(self) -> bool:
        return _saving.are_alike(*self)

    @staticmethod
    def learn(
        encoder: TableEncoder, features: Floats, labels: Floats, most: int, has_cubes: bool
    ) -> Dense:
        """Keeps the `most` columns that follow the labels best."""
        ranks = np.argsort(np.argsort(labels)).astype(float) - (len(labels) - 1) / 2
        # The user's own numbers come first, and only they can be far.
        numbers, sentinels = len(encoder.numeric), np.full(features.shape[1], np.nan)
        sentinels[:numbers] = sentinels_of(features[:, :numbers], labels)
        has_gaps = encoder.has_gaps | ~np.isnan(sentinels)
        offered = _columns(replace(encoder, has_gaps=has_gaps), features, ranks, most, has_cubes)
        sources, kinds = np.array(offered, dtype=np.intp).T
        raw = _raw(features, sources, kinds, sentinels[sources])
        tame(raw[:, : np.searchsorted(sources, numbers)], labels)
        # Halving keeps differences of the largest numbers finite.
        low, span = (
            np.nan_to_num(np.fmin.reduce(raw) / 2),
            np.fmax.reduce(raw) / 2 - np.fmin.reduce(raw) / 2,
        )
        varies, span = span > _LEAST_SPAN, np.where(span > _LEAST_SPAN, span, 1.0)
        unit = (raw / 2 - low) / span
        mean = np.nansum(unit, axis=0) / np.maximum(np.sum(~np.isnan(unit), axis=0), 1)
        unit = np.nan_to_num(unit - mean)
        spread = np.where(varies, np.sqrt(np.mean(unit**2, axis=0)), 1.0)
        strengths = np.where(
            kinds <= _CORNER, np.inf, np.abs(np.einsum("i,ij->j", ranks, unit)) / spread
        )
        order = np.argsort(np.where(varies, -strengths, 1.0), kind="stable")
        kept = np.sort(order[: max(1, min(most, varies.sum()))])
        scaling = (
            low + mean * span,
            spread * span,
            (-_REACH - mean) / spread,
            (1 + _REACH - mean) / spread,
        )
        return Dense(
            sources[kept], kinds[kept], *(own[kept] for own in (*scaling, sentinels[sources]))
        )

    def of(self, features: Floats) -> Floats:
        return self.clip(self.unclipped(features))

    def unclipped(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standardised = (
                _raw(features, self.sources, self.kinds, self.sentinels) / 2 - self.centres
            ) / self.spreads
        standardised[np.isnan(standardised)] = 0.0
        return np.ascontiguousarray(standardised)

    def clip(self, standardised: Floats) -> Floats:
        return np.asarray(np.minimum(np.maximum(standardised, self.lows), self.highs))


def _columns(
    encoder: TableEncoder, features: Floats, ranks: Floats, most: int, has_cubes: bool
) -> list[tuple[int, int]]:
    """Each column's feature and its kind."""
    starts = np.flatnonzero(encoder.is_code).tolist()
    is_rich = [category.features.shape[1] > 1 for category in encoder.categories.values()]
    rich = [at for at, has_effect in zip(starts, is_rich, strict=True) if has_effect]
    is_plain = ~encoder.is_code
    is_plain[[at + 3 for at in rich]] = False
    columns = [(at, _MISSING) for at in np.flatnonzero(encoder.has_gaps).tolist()]
    for at in set(starts) - set(rich):
        codes = np.unique(features[:, at]).astype(int).tolist()
        columns += [(at, code) for code in codes[len(codes) == 2 : _CUBE if has_cubes else None]]
    rich.sort(
        key=lambda at: -np.sum(ranks * features[:, at + 1]) / (features[:, at + 1].std() or 1.0)
    )
    for at in rich[: _MOST_CUBES if has_cubes else None]:
        numbers, counts = np.unique(features[:, at + 3].astype(int), return_counts=True)
        if not has_cubes or len(numbers) <= _CUBE:
            columns += [
                (at + 3, number)
                for number in numbers[np.argsort(-counts, kind="stable")[:most]].tolist()
            ]
        elif len(ranks) >= 4 * len(numbers):
            columns += [(at + 3, _CORNER - side) for side in range(_CUBE)]
        else:
            continue
        # An effect differs from fold to fold, which would blur the category that it stands for.
        is_plain[at + 1 : at + 3] = False
    return sorted(columns + [(at, _PLAIN) for at in np.flatnonzero(is_plain).tolist()])


def _raw(features: Floats, sources: Indices, kinds: Indices, sentinels: Floats) -> Floats:
    own = features[:, sources]
    own[own == sentinels] = np.nan
    if np.all(kinds == _PLAIN):
        return own
    marks = np.where(kinds == _MISSING, np.isnan(own), own == kinds).astype(float)
    if (is_corner := kinds <= _CORNER).any():
        numbers = own[:, is_corner]
        mixed = (np.fmax(numbers, 0).astype(np.uint64) + np.uint64(1)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
        sides = mixed >> (60 + kinds[is_corner]).astype(np.uint64) & np.uint64(1)
        marks[:, is_corner] = np.where(numbers >= 0, sides, np.nan)
    return np.where(kinds == _PLAIN, own, marks)
