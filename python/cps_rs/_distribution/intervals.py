"""Intervals that hold in overlapping groups, and for this fitted model."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from .. import _checks, _core, _records
from .._core import Question
from .._types import Floats, Mask, Side
from . import printing
from .mapped import MappedSource
from .source import Source, SystemSource

QUESTIONS = {
    "both": Question.INTERVAL,
    "lower": Question.LOWER_BOUND,
    "upper": Question.UPPER_BOUND,
}


class Promise(NamedTuple):
    """What is asked of an interval, besides its confidence."""

    side: Side = "both"
    assurance: float | None = None

    @classmethod
    def checked(cls, side: Side, assurance: float | None) -> Promise:
        _checks.choice(side, "side", QUESTIONS)
        return cls(
            side, None if assurance is None else _checks.open_probability(assurance, "assurance")
        )

    def is_open(self, ends: Floats) -> Mask:
        """Whether an end that was asked for is infinite. Ends lie along the second axis."""
        is_low, is_high = ends[:, 0] == -np.inf, ends[:, 1] == np.inf
        return np.asarray(is_low & (self.side != "upper") | is_high & (self.side != "lower"))

    def tails(self, confidence: float) -> Floats:
        """The levels of a lower and of an upper end, were each asked for."""
        tail = (1 - confidence) / (2 if self.side == "both" else 1)
        return np.round([tail, 1 - tail], 12)

    def title(self, plural: str = "") -> str:
        kind = ("interval" if self.side == "both" else f"{self.side} bound") + plural
        if self.assurance is None:
            return kind
        return f"{kind} with {printing.percent(self.assurance)} assurance"


class Ranking(NamedTuple):
    """One way to rank the rows: in their bins, or in their groups of one column."""

    source: Source
    side: Side
    #: The chance that any one bin or group covers too little, if there is an assurance.
    risk: float | None

    def ends(self, levels: Floats, taus: Floats | None = None) -> Floats:
        if self.risk is not None:
            counts, places = np.unique(self.ranked(), return_inverse=True)
            gaps = [
                [_gaps(count, level, self.risk) for level in np.unique(levels)] for count in counts
            ]
            columns = np.unique(levels, return_inverse=True)[1].reshape(levels.shape)
            shape = len(counts), columns.max(initial=-1) + 1
            # Half a gap less keeps rounding from reaching one more score.
            assured = (np.reshape(gaps, shape) - 0.5) / (counts[:, None] + 1)
            levels = assured[places[:, None], columns]
        return self.source.ask(QUESTIONS[self.side], levels, taus)

    def ranked(self) -> Floats:
        return self.source.ask(Question.RANKED)[:, 0, 0]

    def needed(self, confidence: float) -> int:
        """The fewest ranked rows that give finite ends."""
        ends = 2 if self.side == "both" else 1
        if (risk := self.risk) is None:
            return math.ceil(round(ends / (1 - confidence) - 1, 6))
        return bisect.bisect(
            range(2**62),
            False,
            lo=ends,
            key=lambda count: special.betainc(count + 1 - ends, ends, confidence) <= risk,
        )


def _gaps(count: float, confidence: float, risk: float) -> int:
    """Of the gaps between `count` scores, d hold a Beta(d, count + 1 − d) share of new labels."""
    return bisect.bisect(
        range(int(count) + 1),
        False,
        lo=1,
        key=lambda gaps: special.betainc(gaps, count + 1 - gaps, confidence) <= risk,
    )


def ends(source: Source, levels: Floats, taus: Floats | None, promise: Promise) -> Floats:
    """The hull of every ranking's interval, of shape (rows, 2, levels)."""
    if taus is not None and promise.assurance is not None:
        raise ValueError("tau and assurance are both given; an assurance holds for every tau")
    each = (ranking.ends(levels, taus) for ranking in rankings(source, promise))
    hull = next(each)
    for other in each:
        widen(hull, other)
    return hull


def widen(ends: Floats, other: Floats) -> None:
    np.minimum(ends[:, 0], other[:, 0], out=ends[:, 0])
    np.maximum(ends[:, 1], other[:, 1], out=ends[:, 1])


def rankings(source: Source, promise: Promise) -> Iterator[Ranking]:
    side, assurance = promise
    origin, risk = source.origin, None if assurance is None else 1 - assurance
    if risk is not None:
        source = _with_origin(source, _with_fixed_scores(origin))
    yield Ranking(source, side, risk)
    for system, bins, names in origin.within:
        grouped = SystemSource(system, rebinned(origin.objects, bins), origin.limits, names=names)
        # The columns have equal parts of the risk, and so have the groups of each.
        parts = len(origin.within) * (system.bin_count or 1)
        yield Ranking(_with_origin(source, grouped), side, None if risk is None else risk / parts)


def rebinned(objects: Floats, bins: Floats) -> Floats:
    """A calibrator's objects, in other bins."""
    objects = objects.copy()
    _records.view(objects, "BaseRow")["bin"] = bins
    return objects


def _with_fixed_scores(origin: SystemSource) -> SystemSource:
    system = origin.system
    if origin.guarantee == "exact" and origin.assures_by_labels:
        labels = system.label_range()
        alone = _core.dempster_hill().learned(np.empty((len(labels), 0)), labels)
        return SystemSource(alone, np.empty((len(origin), 0)), origin.limits)
    is_fixed = system.bin_count is not None or not system.most_breakpoints
    if origin.guarantee == "exact" and is_fixed and system.effective_rows is None:
        return origin
    raise ValueError(
        "assurance needs exact ranks of scores that were fixed beforehand; use the distribution "
        "of AutoCPS, SplitCPS or DempsterHill, without likelihood_ratio or X_target"
    )


def _with_origin(source: Source, origin: SystemSource) -> Source:
    if isinstance(source, MappedSource):
        return replace(source, inner=_with_origin(source.inner, origin))
    return origin
