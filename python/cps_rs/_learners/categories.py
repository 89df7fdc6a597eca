"""Numbers for words, so that the code can cut a column of text like any other.

Frequent words come first, in the order of their labels, so that one cut parts the low from the
high. All other words follow in alphabetical order, so that words which start alike stay together.
"""

import bisect
import hashlib
from typing import Any, TypeAlias

import numpy as np
from scipy.stats import rankdata

from .._types import Floats

#: Fewer tuning rows than this say too little about a word's labels.
_FREQUENT = 5
#: Where a vocabulary is closed, new words lie this many times its size away, which makes strays.
_DISTANCE = 16

#: `numbers` of the tuning rows' words, the sorted `rare` ones, and the `start` of new words.
Vocabulary: TypeAlias = dict[str, Any]
EMPTY: Vocabulary = {"numbers": {}, "rare": [], "start": 0}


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
    return {
        "numbers": {word: float(number) for number, word in enumerate(ordered)},
        "rare": rare,
        "start": _DISTANCE * len(ordered) if is_closed else len(frequent),
    }


def encode(positions: Floats, words: list[str], vocabulary: Vocabulary) -> Floats:
    known, rare, start = vocabulary["numbers"], vocabulary["rare"], vocabulary["start"]
    numbers = [
        known[word] if word in known else start + bisect.bisect(rare, word) - _fraction(word)
        for word in words
    ]
    # A missing position, which is NaN, becomes the last.
    return np.array([*numbers, np.nan])[np.fmin(positions, len(words)).astype(np.intp)]


def _fraction(word: str) -> float:
    """A number in [0, 1) that is the same in every process, unlike Python's `hash`."""
    digest = hashlib.blake2s(word.encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big") / 2**64
