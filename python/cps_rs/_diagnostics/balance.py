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
    #: Rows that move together have the same number.
    units: Indices | None

    @classmethod
    def of(cls, dist: PredictiveDistribution, labels: Floats, units: Indices | None) -> Balance:
        (means, deviations), is_known = np.full((2, len(dist)), np.nan), dist.monotone
        known = dist if is_known.all() else dist[is_known]
        means[is_known], deviations[is_known] = known.mean(), known.std()
        origin = dist._source.origin
        is_grouped = origin.dependence == "groups"
        is_independent = origin.dependence is None or (is_grouped and units is not None)
        count = len(dist)
        if units is not None and is_grouped and not origin.system.is_estimating:
            count = int(units.max()) + 1  # Such a model keeps one row of each group.
        # A group has its share of the training rows too, so the ratio serves every group.
        inflation = (
            1 + count / totals.training_rows(origin)
            if is_independent and origin.guarantee != "long-run"
            else np.nan
        )
        return cls(labels, means, deviations, inflation, units)

    def summary(self, rows: Indices | slice) -> dict[str, float]:
        is_known = ~np.isnan(self.means[rows])
        labels, means, deviations = (own[rows][is_known] for own in self[:3])
        unit = float(np.abs([labels, means, deviations]).max(initial=0.0)) or 1.0
        actual, predicted = np.sum(labels / unit), np.sum(means / unit)
        # A total of labels with both signs may be next to 0, and then a ratio says nothing.
        if abs(actual) <= np.sum(np.abs(labels / unit)) / 2:
            return {}
        # Few rows may have missed the large labels, so the model's own variance is the least.
        errors, multiple = (labels - means) / unit, -special.ndtri(MISS / 2)
        if self.units is not None:
            errors = np.bincount(
                np.unique(self.units[rows][is_known], return_inverse=True)[1], errors
            )
            multiple = special.stdtrit(len(errors) - 1, 1 - MISS / 2)
        variance = max(np.sum(errors**2), np.sum((deviations / unit) ** 2))
        reach = multiple * math.sqrt(self.inflation * variance)
        ratio, factor = (
            predicted / actual,
            np.exp(np.minimum(reach / max(abs(actual), abs(predicted)), 50)),
        )
        low, high = sorted([ratio / factor, ratio * factor])
        return {"balance": float(ratio), "balance_low": float(low), "balance_high": float(high)}
