"""Numbers for words, so that the code can cut a column of text like any other.

Frequent words come first, in the order of their labels, so that one cut parts the low from the
high. All other words follow in alphabetical order, so that words which start alike stay together.
"""

import bisect
import hashlib
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .. import _saving
from .._types import Floats
from . import evidence, items, times
from .readings import UNREADABLE, Levels, Reading

#: Fewer tuning rows than this say too little about a word's labels.
_FREQUENT = 5
#: Where a vocabulary is closed, new words lie this many times its size away, which makes strays.
_DISTANCE = 16
#: Labels may follow the starts of words, which runs of this many neighbours show.
_NEIGHBOURS = 8


@_saving.part("new_words")
class NewWords(NamedTuple):
    """Where the words that are not among a column's levels lie."""

    #: The spellings of the rare levels, sorted.
    rare: list[str]
    start: int

    def number_of(self, spelling: str) -> float:
        return self.start + bisect.bisect(self.rare, spelling) - fraction(spelling)


def learn(values: Floats, words: list[str], labels: Floats) -> tuple[Levels, NewWords]:
    """`values` holds each tuning row's place in `words`, or NaN. A level's place is its number."""
    is_present = ~np.isnan(values)
    rows, scores = values[is_present].astype(np.intp), evidence.scores_of(labels)[is_present]
    counts = np.bincount(rows, minlength=len(words))
    is_idle = evidence.idle_words(
        rows, counts, lambda: [(rows, scores), (rows // _NEIGHBOURS, scores)]
    )
    rank_sums = np.bincount(rows, rankdata(labels)[is_present], len(words))
    frequent = np.flatnonzero((counts >= _FREQUENT) & ~is_idle)
    frequent = frequent[np.argsort(rank_sums[frequent] / counts[frequent], kind="stable")]
    rare = [words[at] for at in np.flatnonzero((counts < _FREQUENT) & ~is_idle)]
    ordered = [words[at] for at in frequent] + sorted(rare, key=items.folded)
    # Words that were seen once foretell new ones. Without any, a new word is a surprise.
    strangers = int(counts[is_idle | (counts == 1)].sum())
    start = len(frequent) if strangers else _DISTANCE * len(ordered)
    levels = Levels(ordered, (strangers + 1) / (len(rows) + 1))
    return levels, NewWords(sorted(map(items.folded, rare)), start)


@_saving.part("open_reading")
@dataclass(frozen=True)
class Anything(Reading):
    """For a column that was empty in the tuning rows."""

    role: ClassVar = "unused"
    held: ClassVar[str] = "nothing"

    def _of_typed(self, item: Any, kind: items.Kind) -> float:
        if kind == "unknown":
            return UNREADABLE
        return items.number_of(item) if kind == "number" else times.seconds_of(item)

    def _of_word(self, word: str) -> float:
        return -fraction(items.folded(word))


def fraction(word: str) -> float:
    """A number in [0, 1) that is the same in every process, unlike Python's `hash`."""
    digest = hashlib.blake2s(word.encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], "big") / 2**64
