"""Whether the predicted means add up to the labels."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._distribution import totals
from .._distribution.distribution import PredictiveDistribution
from .._types import Floats, Indices
from .uncertainty import MISS


class Balance(NamedTuple):
    """NaN stands for a row that has no crisp distribution."""

    labels: Floats
    means: Floats
    deviations: Floats
    #: A total's variance over that of its own rows. NaN if the rows are not independent.
    inflation: float

    @classmethod
    def of(cls, dist: PredictiveDistribution, labels: Floats) -> Balance:
        (means, deviations), is_known = np.full((2, len(dist)), np.nan), dist.monotone
        known = dist if is_known.all() else dist[is_known]
        means[is_known], deviations[is_known] = known.mean(), known.std()
        origin = dist._source.origin
        is_independent = origin.dependence is None and origin.guarantee != "long-run"
        # A group has its share of the training rows too, so the ratio serves every group.
        inflation = 1 + len(dist) / totals.training_rows(origin) if is_independent else np.nan
        return cls(labels, means, deviations, inflation)

    def summary(self, rows: Indices | slice) -> dict[str, float]:
        is_known = ~np.isnan(self.means[rows])
        labels, means, deviations = (own[rows][is_known] for own in self[:3])
        unit = float(np.abs([labels, means, deviations]).max(initial=0.0)) or 1.0
        actual, predicted = np.sum(labels / unit), np.sum(means / unit)
        # A total of labels with both signs may be next to 0, and then a ratio says nothing.
        if abs(actual) <= np.sum(np.abs(labels / unit)) / 2:
            return {}
        # Few rows may have missed the large labels, so the model's own variance is the least.
        variance = max(np.sum(((labels - means) / unit) ** 2), np.sum((deviations / unit) ** 2))
        reach = -special.ndtri(MISS / 2) * math.sqrt(self.inflation * variance)
        ratio, factor = (
            predicted / actual,
            np.exp(np.minimum(reach / max(abs(actual), abs(predicted)), 50)),
        )
        low, high = sorted([ratio / factor, ratio * factor])
        return {"balance": float(ratio), "balance_low": float(low), "balance_high": float(high)}
