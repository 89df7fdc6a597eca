"""What a distribution says about itself in words."""

import math
from typing import TYPE_CHECKING

import numpy as np

from .._core import Question
from . import printing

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
    return printing.Printout.of(title, columns, shortage(head, 0.9), len(dist) - len(head))


def shortage(dist: PredictiveDistribution, confidence: float) -> list[str]:
    """A sentence on how many rows are needed, if any end is infinite for want of them."""
    if dist.guarantee != "exact":
        return []
    is_open = ~np.isfinite(dist._interval(confidence, None, "both")).all(axis=1)
    ranked, system = dist[is_open]._source.ask(Question.RANKED), dist._source.origin.system
    needed = math.ceil(round(2 / (1 - confidence) - 1, 6))
    # A row that is unlike all of many training rows does not want for more of the same.
    ranked = ranked[(ranked < needed) & ((ranked > 0) | (system.most_breakpoints < needed))]
    if not len(ranked):
        return []
    fewest = int(ranked.min())
    sentence = (
        f"A finite {printing.percent(confidence)} interval needs {needed:,} ranked training rows. "
        f"There are {fewest:,}, so add {needed - fewest:,}, or lower the confidence."
    )
    aside = " Tuning rows and other bins do not count, but rows added by partial_fit do."
    return [sentence + aside * (system.seen > fewest)]
