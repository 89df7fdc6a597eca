"""Columns that are known in advance, such as a promotion."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ... import _saving
from ..._tables.categories import CODES
from ..._tables.encoder import TableEncoder
from ..._types import Floats, Indices, Table
from .history import History

_MOST_PAIRS = 100_000
_NEWTON_STEPS = 6
#: An effect counts from this many standard errors on.
_CHANCE = 2.0


@_saving.part("known_columns")
class Known(NamedTuple):
    """Reads them as numbers and codes. No feature is made from labels, which may be later ones."""

    encoder: TableEncoder
    kept: Indices

    def is_sound(self) -> bool:
        return _saving.are_below(self.kept, len(self.encoder.is_code))

    @classmethod
    def learn(cls, others: Table, labels: Floats, rng: np.random.Generator) -> Known:
        encoder = TableEncoder.learn(others, labels, np.arange(len(labels)), rng).encoder
        is_plain = ~np.isin(encoder.sources, [-1, *encoder.categories])
        return cls(encoder, np.flatnonzero(is_plain | encoder.is_code))

    @property
    def level_counts(self) -> Indices:
        return CODES * self.encoder.is_code[self.kept].astype(np.intp)

    def features(self, others: Table) -> Floats:
        return self.encoder.features(others)[:, self.kept]


@_saving.part("known_effects")
class Effects(NamedTuple):
    """The factor by which those columns move a label, which the smoothers are spared.

    Each term is a feature that is held within its range, or a test of a feature for one code.
    """

    columns: Indices
    #: NaN for a number.
    codes: Floats
    lows: Floats
    highs: Floats
    centres: Floats
    slopes: Floats

    def is_sound(self) -> bool:
        return _saving.are_alike(*self)

    @classmethod
    def learn(cls, history: History, level_counts: Indices, sizes: Floats, lag: int) -> Effects:
        """From each label's share of its sum with the one `lag` steps before, in which the level
        and the season cancel. `sizes` is NaN for a series that has negative labels."""
        labels, series = history.labels / sizes[history.series], history.series
        later = lag + np.flatnonzero(
            (series[lag:] == series[:-lag]) & (labels[lag:] + labels[:-lag] > 0)
        )
        later = later[:: 1 + len(later) // _MOST_PAIRS]
        terms = cls._terms(history.known[later], level_counts)
        if len(later) < 4 or not len(terms.columns):
            return terms
        changes = terms._values(history.known[later]) - terms._values(history.known[later - lag])
        units = np.sqrt(np.mean(changes**2, axis=0)) + 1e-300
        totals = labels[later] + labels[later - lag]
        design = np.column_stack([changes / units, np.ones(len(later))])
        slopes = _logistic(design, labels[later] / totals, np.minimum(totals, 10.0))
        return terms._replace(slopes=slopes[:-1] / units)

    @classmethod
    def _terms(cls, known: Floats, level_counts: Indices) -> Effects:
        terms: list[tuple[float, ...]] = []
        for at, count in enumerate(level_counts):
            values = known[~np.isnan(known[:, at]), at]
            if count:
                terms += [
                    (at, code, 0, 1, np.mean(values == code)) for code in np.unique(values)[1:]
                ]
            elif len(values):
                terms.append((at, np.nan, values.min(), values.max(), np.median(values)))
        columns, *rest = np.reshape(terms, (-1, 5)).T.copy()
        return cls(columns.astype(np.intp), *rest, np.zeros(len(terms)))  # type: ignore[call-arg]

    def _values(self, known: Floats) -> Floats:
        own = known[:, self.columns]
        values = np.where(np.isnan(self.codes), own.clip(self.lows, self.highs), own == self.codes)
        return np.asarray(np.where(np.isnan(own), 0.0, values - self.centres))

    def factors(self, known: Floats) -> Floats:
        used = Effects._make(own[self.slopes != 0] for own in self)
        return np.exp((used._values(known) * used.slopes).sum(axis=1).clip(-5, 5))


def _logistic(design: Floats, shares: Floats, weights: Floats) -> Floats:
    """The slopes of a ridged logistic regression, less what chance would give."""
    slopes, ridge = np.zeros(design.shape[1]), 1e-3 * weights.sum() * np.eye(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        fitted = expit(design @ slopes)
        inverse = np.linalg.inv((design.T * weights * fitted * (1 - fitted)) @ design + ridge)
        pulls = design.T * weights * (shares - fitted)
        slopes += inverse @ (pulls.sum(axis=1) - ridge @ slopes)
    variances = (
        np.sum((inverse @ pulls) ** 2, axis=1) * len(shares) / max(len(shares) - len(slopes), 1)
    )
    return np.asarray(slopes * (1 - _CHANCE**2 * variances / (slopes**2 + 1e-300)).clip(0))
