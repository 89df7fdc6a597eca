"""The features of a column of categories."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _saving
from .._types import Floats, Indices, Matrix
from . import evidence
from .evidence import Variances
from .readings import Levels

#: The trees tell this many categories apart. The last stands for all the others.
CODES = 32
#: A category with fewer rows has no code of its own.
_FREQUENT = 3
#: With this many rows whose category occurs just once, those show what a new category means.
_ENOUGH_RARE = 20
#: A column with more categories than this is also coded by the labels of each.
FEW_CATEGORIES = 6


@_saving.part("category_features")
class Category(NamedTuple):
    """A category's features are its code and, where there are many, its effect, its rarity and its
    full code."""

    #: The features of each known word, then of a new one, and last of a missing value.
    features: Matrix


class Coded(NamedTuple):
    #: With only the words that are worth keeping.
    levels: Levels
    category: Category
    #: Of the tuning rows.
    features: Floats


def learn_category(
    values: Floats,
    words: list[str],
    scores: Floats,
    residuals: Callable[[], Floats],
    folds: Indices,
) -> Coded | None:
    """None if the column says nothing, as an identifier.

    `residuals` gives the scores less what the columns of numbers explain.
    """
    rows = np.fmin(values, len(words)).astype(np.intp)
    counts = np.bincount(rows, minlength=len(words) + 1)

    def hidden() -> list[Floats]:
        """An effect may hide behind those of the numbers, or lie in the spread."""
        return [residuals(), np.abs(residuals()) - np.abs(residuals()).mean()]

    is_idle = evidence.idle_words(
        rows, counts[:-1], lambda: [(rows, own) for own in (scores, *hidden())]
    )
    if has_others := bool(is_idle.any()):
        # They become one level, which stands for new words too.
        words = [*(words[at] for at in np.flatnonzero(~is_idle)), ""]
        places = np.where(is_idle, len(words) - 1, np.cumsum(~is_idle) - 1)
        rows = np.append(places, len(words))[rows]
        counts = np.bincount(rows, minlength=len(words) + 1)
    frequent = np.argsort(-counts, kind="stable")[: min(CODES - 1, np.sum(counts >= _FREQUENT))]
    codes = np.full(len(counts), CODES - 1.0)
    codes[frequent] = np.arange(len(frequent))
    features, own, new = codes[:, None], codes[rows, None], [CODES - 1.0]
    shrinkage = _shrinkage(rows, counts, scores) if len(words) > FEW_CATEGORIES else None
    if shrinkage is None and len(words) >= CODES:
        for view in hidden():
            if shrinkage is None and Variances.of(rows, view).p_value < evidence.CHANCE:
                scores, shrinkage = view, _shrinkage(rows, counts, view)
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
    singles = np.sum(counts[:-1] == 1)
    is_open = singles >= _ENOUGH_RARE
    unknown = np.array(new) if is_open else np.full(len(new), np.nan)
    # Where new words are usual, a word with no code or effect of its own is like them.
    is_kept = (codes[:-1] < CODES - 1) | (not is_open) | (shrinkage is not None)
    if has_others:
        is_kept[-1], unknown = False, features[-2]
    kept = np.flatnonzero(is_kept)
    missing = features[-1] if counts[-1] >= _FREQUENT else np.full(len(new), np.nan)
    # The words that were seen once foretell how many will be new.
    strangers = counts[:-1][~is_kept | (counts[:-1] == 1)].sum()
    levels = Levels([words[at] for at in kept], float((strangers + 1) / (counts[:-1].sum() + 1)))
    return Coded(levels, Category(np.vstack([features[kept], unknown, missing])), own)


def _shrinkage(rows: Indices, counts: Indices, scores: Floats) -> float | None:
    """The variance within categories over that between them, or None if that may be chance."""
    between, within, freedoms = Variances.of(rows, scores)
    if min(freedoms) < 5 or between <= within * (1 + np.sqrt(2 / freedoms[0] + 2 / freedoms[1])):
        return None
    typical_count = (len(rows) - counts @ counts / len(rows)) / freedoms[0]
    return float(max(0.1, typical_count * within / (between - within)))


def _statistics(sums: Floats, counts: Indices, shrinkage: float) -> Floats:
    # Rarity is coarse, or it would tell the folds apart.
    rarity = np.where(counts < _FREQUENT, shrinkage / (counts + shrinkage), 0.0)
    return np.column_stack([sums / (counts + shrinkage), rarity])
