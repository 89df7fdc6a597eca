"""The distribution of the total of independent rows, by simulation."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._core import Question
from .._types import Floats, Indices
from .source import Source, SystemSource

#: Simulated totals. The 99.5% quantile rests on the highest 100.
_DRAWS = 20_000
#: So many rows, those of the greatest variance, are drawn one by one.
_OWN_ROWS = 64
#: The errors of the others are pooled, from at most so many rows.
_POOLED_ROWS = 2000
#: Pooled errors fall in classes, each this much larger than the last.
_GROWTH = 1.5
#: A simulated training set shows at least this share of the variance.
_LEAST_VARIANCE = 0.1


def of_draws(draws: Floats) -> Source:
    """One row, whose label is equally likely to be each of these."""
    system = _core.dempster_hill().learned(np.empty((len(draws), 0)), np.ascontiguousarray(draws))
    return SystemSource(system, np.empty((1, 0)), guarantee=None, is_crisp=True)


class _Errors(NamedTuple):
    """The distances of some rows' labels from their means, by class."""

    sizes: Floats
    expected: Floats
    #: Whether every label is a whole number.
    is_whole: bool

    @classmethod
    def of(
        cls, source: Source, rows: Indices, means: Floats, deviations: Floats, unit: float
    ) -> _Errors:
        """`rows` are in the order of their deviations."""
        step = max(1, math.ceil(len(rows) / _POOLED_ROWS))
        chosen, sums, is_whole = rows[step // 2 :: step], np.zeros((2, 256)), True
        for block, labels, masses in source.take(chosen).atoms():
            errors = (labels - means[chosen[block], None]) / unit
            powers = np.log(np.clip(np.abs(errors), _GROWTH**-24, _GROWTH**103)) / math.log(_GROWTH)
            classes = (128 * (errors > 0) + np.round(powers).astype(np.intp) + 24).ravel()
            sums += [np.bincount(classes, own.ravel(), 256) for own in (masses, masses * errors)]
            is_whole &= not np.any(labels % 1)
        expected, totals = sums[:, sums[0] > 0] * len(rows) / max(1, len(chosen))
        sizes, variance = totals / expected, np.sum((deviations[rows] / unit) ** 2)
        return cls(sizes * math.sqrt(variance / (expected @ sizes**2 or 1.0)), expected, is_whole)

    def counts(self, copies: float, rng: np.random.Generator) -> Floats:
        """How many errors of each class so many copies of the rows have beyond those expected."""
        return (
            rng.poisson(copies * self.expected, (_DRAWS, len(self.sizes))) - copies * self.expected
        )


def of_independent_rows(source: Source, by: Any = None) -> Source:
    """Each total draws the rows' own errors, and the error of a training set like the real one."""
    _check(source.origin, by)
    means, deviations = (source.ask(own)[:, 0, 0] for own in (Question.MEAN, Question.STD))
    mean, unit = means.sum(), deviations.max(initial=0.0)
    if not unit:
        return of_draws(np.full(_DRAWS, mean))
    rng, order = np.random.default_rng(0), np.argsort(-deviations, kind="stable")
    first, others = order[:_OWN_ROWS], order[_OWN_ROWS:]
    own, pooled = (_Errors.of(source, rows, means, deviations, unit) for rows in (first, others))

    # Evenly spread levels, in an order of each row's own, leave less to chance.
    levels = rng.permuted(np.tile((np.arange(_DRAWS) + 0.5) / _DRAWS, (len(first), 1)), axis=1)
    drawn = source.take(first).ask(Question.SAMPLE, levels)[:, 0]
    errors = np.sum(drawn - means[first, None], axis=0) + unit * (
        pooled.counts(1.0, rng) @ pooled.sizes
    )

    # A training set that missed the large labels puts both the level and the variance too low, and
    # its own tail hides by how much. So the level's error is studentised, as in the bootstrap-t,
    # but by the whole ratio of the variances.
    copies, sizes = training_rows(source) / len(source), np.append(own.sizes, pooled.sizes)
    surplus = np.hstack([own.counts(copies, rng), pooled.counts(copies, rng)])
    variances = 1 + surplus @ sizes**2 / (copies * np.sum((deviations / unit) ** 2))
    level = -unit * (surplus @ sizes) / copies / np.maximum(variances, _LEAST_VARIANCE)

    # The level scales what lies above the least possible total, so that "no claim at all" stays 0.
    least, most = source.crisp().ask(Question.INTERVAL, np.ones((1, 1)))[:, :, 0].sum(axis=0)
    room = max(mean - least, math.ulp(unit))
    above = np.maximum(1 + errors / room, 0) * np.maximum(1 + level / room, 0)
    totals = np.minimum(least + room * above / (above.mean() or 1.0), most)
    return of_draws(totals.round() if own.is_whole and pooled.is_whole else totals)


def _check(origin: SystemSource, by: Any) -> None:
    if origin.guarantee == "long-run" or origin.dependence == "series":
        raise ValueError(
            "the errors of a series move together, so these forecasts cannot be added up; "
            "use a Forecaster's own distribution, whose sum allows for that"
        )
    if origin.dependence == "groups":
        raise ValueError(
            "the model was fitted with groups, whose rows move together, so a total would be far "
            "too narrow; add up each group's rows, and fit a model to those totals"
        )
    if by is not None:
        raise ValueError("by is for a Forecaster; for some rows' total, use dist[mask].sum()")


def training_rows(source: Source) -> float:
    """Those that the rows' means rest on."""
    origin = source.origin
    if origin.system.is_estimating:
        return origin.system.seen
    bins, ranked = (
        SystemSource(origin.system, origin.objects).ask(own)[:, 0, 0]
        for own in (Question.BIN, Question.RANKED)
    )
    return max(1.0, ranked[np.unique(bins, return_index=True)[1]].sum())
