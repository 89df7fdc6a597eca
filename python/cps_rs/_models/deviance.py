"""The loss that suits a label's mean. The CRPS hardly notices that of a label that is mostly 0."""

import numpy as np
from scipy import special

from .._types import Floats

#: Labels are skewed if they differ from their mean by this share of it, on average.
_SKEWED = 0.6
#: A label counts as not negative, and a mean as 0, within this share of the average label.
_NEGLIGIBLE = 0.01


def suits_log_link(labels: Floats) -> bool:
    """Whether the labels are skewed and never negative, as counts and amounts are."""
    scaled = labels / (np.abs(labels).max() or 1.0)
    mean = scaled.mean()
    return bool(
        np.abs(scaled - mean).mean() > _SKEWED * mean > 0 and scaled.min() >= -_NEGLIGIBLE * mean
    )


def least_mean(labels: Floats) -> float:
    """A tenth of the rows may all have been 0 by chance, if one other label was expected there."""
    return float(10 * np.mean(labels == 0) * labels.mean() / (10 + np.count_nonzero(labels)))


def log_ceiling(labels: Floats) -> float:
    """The logarithm of the largest of labels that are about 1 in size, rounded up to hide it."""
    return float(np.ceil(np.log(max(labels.max(), 1.0)) * 4) / 4)


def losses(labels: Floats, means: Floats, power: float) -> Floats:
    """Half the Tweedie deviance, but for what does not depend on the means."""
    if not power:
        return (labels - means) ** 2 / 2
    means = np.maximum(means, 1e-300)
    return np.asarray(special.boxcox(means, 2 - power) - labels * special.boxcox(means, 1 - power))


def deviance(labels: Floats, means: Floats, power: float) -> float:
    """Half its average, for labels whose own average is 1."""
    labels = np.maximum(labels, 0)
    return float(np.mean(losses(labels, floored(means), power) - losses(labels, labels, power)))


def floored(means: Floats) -> Floats:
    """A mean with no log link may have fallen below 0."""
    return np.maximum(means, _NEGLIGIBLE)
