"""Numbers for words, so that the code can cut a column of text like any other.

Frequent words come first, in the order of their labels, so that one cut parts the low from the
high. All other words follow in alphabetical order, so that words which start alike stay together.
"""

import bisect
import hashlib
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from .. import _saving
from .._types import Floats
from . import reading

#: Fewer tuning rows than this say too little about a word's labels.
_FREQUENT = 5
#: Where a vocabulary is closed, new words lie this many times its size away, which makes strays.
_DISTANCE = 16


@_saving.part("vocabulary")
class Vocabulary(NamedTuple):
    #: Of the tuning rows' words.
    numbers: dict[str, float]
    #: Sorted.
    rare: list[str]
    #: Where the numbers of new words start.
    start: int


EMPTY = Vocabulary({}, [], 0)


def learn(positions: Floats, words: list[str], labels: Floats) -> Vocabulary:
    """`positions` holds each tuning row's place in `words`, or NaN."""
    is_present = ~np.isnan(positions)
    distinct = sorted(set(words))
    places = {word: place for place, word in enumerate(distinct)}
    which = np.array([places[word] for word in words], np.intp)[positions[is_present].astype(int)]
    counts = np.bincount(which, minlength=len(distinct))
    rank_sums = np.bincount(which, rankdata(labels)[is_present], len(distinct))
    frequent = np.flatnonzero(counts >= _FREQUENT)
    frequent = frequent[np.argsort(rank_sums[frequent] / counts[frequent], kind="stable")]
    rare = [distinct[place] for place in np.flatnonzero(counts < _FREQUENT)]
    ordered = [distinct[place] for place in frequent] + rare
    # Words that were seen once foretell new ones. Without any, a new word is a surprise.
    is_closed = not np.any(counts == 1)
    numbers = {word: float(number) for number, word in enumerate(ordered)}
    return Vocabulary(numbers, rare, _DISTANCE * len(ordered) if is_closed else len(frequent))


def encode(positions: Floats, words: list[str], vocabulary: Vocabulary) -> Floats:
    known, rare, start = vocabulary
    numbers = [
        known[word] if word in known else start + bisect.bisect(rare, word) - _fraction(word)
        for word in words
    ]
    return np.asarray(reading.look_up(positions, np.array([*numbers, np.nan])))


def _fraction(word: str) -> float:
    """A number in [0, 1) that is the same in every process, unlike Python's `hash`."""
    digest = hashlib.blake2s(word.encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big") / 2**64
