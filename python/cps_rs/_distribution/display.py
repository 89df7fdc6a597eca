"""What a distribution says about itself in words."""

from typing import TYPE_CHECKING

import numpy as np

from .. import _records
from .._types import Mask
from . import intervals, printing
from .intervals import Promise, Ranking

if TYPE_CHECKING:
    from .distribution import PredictiveDistribution

_ROWS_SHOWN = 5


def preview(dist: PredictiveDistribution) -> printing.Printout:
    """The medians and 90% intervals of the first rows."""
    title = f"PredictiveDistribution of {len(dist):,} row{'s' * (len(dist) != 1)}"
    title += f", from {dist._source.origin.system.seen:,} training rows"
    head = dist[:_ROWS_SHOWN]
    medians, (low, high) = np.full(len(head), np.nan), head.interval(0.9)
    medians[head.monotone] = head[head.monotone].median()
    is_finite = np.isfinite(low) & np.isfinite(high) & (low < high)
    narrowest = np.min(high[is_finite] - low[is_finite], initial=np.inf)
    cells = printing.numbers([*medians, *low, *high], detail=narrowest)
    centres, lows, highs = np.reshape(cells, (3, len(head))).tolist()
    names = range(len(head)) if head._index is None else head._index
    columns = {
        "": [printing.name(name) for name in names],
        "median": ["not monotone" if centre == "-" else centre for centre in centres],
        "90% from": lows,
        "to": highs,
    }
    notes = shortage(head, 0.9, Promise())
    return printing.Printout.of(title, columns, notes, len(dist) - len(head))


def shortage(dist: PredictiveDistribution, confidence: float, promise: Promise) -> list[str]:
    """Sentences on how many rows are needed and where, if any end is infinite for want of them."""
    if dist.guarantee != "exact":
        return []
    sentences, fewest, kind = [], np.inf, promise.title()
    for ranking in intervals.rankings(dist._source, promise):
        origin, ranked = ranking.source.origin, ranking.ranked()
        needed, system = ranking.needed(confidence), origin.system
        is_short = promise.is_open(ranking.ends(np.array([[confidence]])))[:, 0] & (ranked < needed)
        if system.bin_count is None and system.most_breakpoints >= needed:
            # A row that is unlike all of many training rows does not want for more of the same.
            is_short &= ranked > 0
        if is_short.any():
            row = int(np.argmin(np.where(is_short, ranked, np.inf)))
            count, fewest = int(ranked[row]), min(fewest, int(ranked[row]))
            sentences.append(
                f"A finite {printing.percent(confidence)} {kind} needs {needed:,} ranked training "
                f"rows. There are {count:,}{_place(ranking, row, is_short)}, so add "
                f"{needed - count:,}, or lower the confidence."
            )
    if dist._source.origin.system.seen > fewest:
        aside = " Tuning rows and other bins do not count, but rows added by partial_fit do."
        sentences[-1] += aside
    return sentences


def _place(ranking: Ranking, row: int, is_short: Mask) -> str:
    origin = ranking.source.origin
    if not (origin.system.bin_count and origin.system.width):
        return ""
    bins = _records.view(origin.objects, "BaseRow")["bin"]
    title = next((title for title, own in origin.names.items() if own == bins[row]), None)
    if title is None and origin.system.bin_count == 1 and ranking.ranked()[row]:
        return ""
    # A bin that a function named in words is known by a hash alone.
    title = title or (f"bin {bins[row]:g}" if abs(bins[row]) < 2**53 else f"the bin of row {row}")
    short = len(np.unique(bins[is_short]))
    return f" in {title}" + f" (the fewest of {short:,} that have too few)" * (short > 1)
