"""The features of a column of categories."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .. import _saving
from .._types import Floats, Indices

#: The trees tell this many categories apart. The last stands for all the others.
CODES = 32
#: A category with fewer rows has no code of its own.
_FREQUENT = 3
#: With this many rows whose category occurs just once, those show what a new category means.
_ENOUGH_RARE = 20
#: A column with more categories than this is also coded by the labels of each.
FEW_CATEGORIES = 6


@_saving.part("category")
class Category(NamedTuple):
    """A category's features are its code and, where there are many, its effect, its rarity and its
    number in the alphabet."""

    places: dict[str, int]
    #: The features of each known word, then of a new one, and last of a missing value.
    features: Floats

    def of(self, words: list[str]) -> Floats:
        """The features of these words, and last those of a missing value."""
        new = len(self.places)
        return self.features[[*(self.places.get(word, new) for word in words), new + 1]]


def learn_category(
    positions: Floats, words: list[str], labels: Floats, folds: Indices
) -> tuple[Category, Floats] | None:
    """The coding, and these rows' features. None if the column says nothing, as an identifier."""
    distinct, places = np.unique(np.array(words, dtype=object), return_inverse=True)
    rows = np.append(places, len(distinct))[np.fmin(positions, len(words)).astype(np.intp)]
    counts = np.bincount(rows, minlength=len(distinct) + 1)
    frequent = np.argsort(-counts, kind="stable")[: min(CODES - 1, np.sum(counts >= _FREQUENT))]
    codes = np.full(len(counts), CODES - 1.0)
    codes[frequent] = np.arange(len(frequent))
    features, own, new = codes[:, None], codes[rows, None], [CODES - 1.0]
    scores = _scores(labels)
    shrinkage = _shrinkage(rows, counts, scores) if len(distinct) > FEW_CATEGORIES else None
    if shrinkage is not None:
        sums = np.bincount(rows, scores, len(counts)).astype(float)
        features = np.column_stack(
            [codes, _statistics(sums, counts, shrinkage), np.arange(len(counts))]
        )
        own, new = features[rows], [*new, 0.0, 1.0, -1.0]
        # A row's own label, and its group's, must not reach its features.
        for fold in np.unique(folds):
            held = rows[folds == fold]
            others = sums - np.bincount(held, scores[folds == fold], len(counts))
            other_counts = counts - np.bincount(held, minlength=len(counts))
            own[folds == fold, 1:3] = _statistics(others, other_counts, shrinkage)[held]
    elif counts[frequent].sum() < len(rows) / 4 or np.ptp(own) == 0:
        return None
    is_open = np.sum(counts == 1) >= _ENOUGH_RARE
    unknown = np.array(new) if is_open else np.full(len(new), np.nan)
    # Where new words are usual, a word seen once is like them, and need not be kept.
    kept = np.flatnonzero(counts[:-1] > (is_open and shrinkage is None))
    missing = features[-1] if counts[-1] >= _FREQUENT else np.full(len(new), np.nan)
    table = np.vstack([features[kept], unknown, missing])
    return Category({distinct[at]: place for place, at in enumerate(kept)}, table), own


def _scores(labels: Floats) -> Floats:
    """Between the labels and their ranks, so that a wild one cannot brand its category."""
    low, high = np.quantile(labels, [0.01, 0.99])
    parts = [rankdata(labels), (np.clip(labels, low, high) - low) / ((high - low) or 1.0)]
    return np.asarray(sum((part - part.mean()) / (part.std() or 1.0) for part in parts))


def _shrinkage(rows: Indices, counts: Indices, scores: Floats) -> float | None:
    """The variance within categories over that between them, or None if that may be chance."""
    used = counts > 0
    means = np.bincount(rows, scores, len(counts)) / np.maximum(counts, 1)
    freedom = used.sum() - 1, len(rows) - used.sum()
    if min(freedom) < 5:
        return None
    between = counts @ means**2 / freedom[0]
    within = np.sum((scores - means[rows]) ** 2) / freedom[1]
    if between <= within * (1 + np.sqrt(2 / freedom[0] + 2 / freedom[1])):
        return None
    typical_count = (len(rows) - counts @ counts / len(rows)) / freedom[0]
    return float(max(0.1, typical_count * within / (between - within)))


def _statistics(sums: Floats, counts: Indices, shrinkage: float) -> Floats:
    # Rarity is coarse, or it would tell the folds apart.
    rarity = np.where(counts < _FREQUENT, shrinkage / (counts + shrinkage), 0.0)
    return np.column_stack([sums / (counts + shrinkage), rarity])
