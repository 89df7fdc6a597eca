"""Convex weights: of the means in a stack, and of the distributions in a mixture."""

import numpy as np
from scipy.optimize import nnls

from .. import _core
from .._tables.arrays import LARGEST_LABEL
from .._types import Floats
from . import deviance
from .budget import LEVELS, MASSES
from .labels import coarse

#: A member with less weight is not worth its time in every prediction.
_LEAST_WEIGHT = 0.08
_SCORING_STEPS = 4


def stack(errors: Floats, effective_rows: int) -> Floats:
    """The weights of models with these errors, by least squares."""
    return _pruned(_least_quadratic(np.einsum("ij,ik->jk", errors, errors), 2 / effective_rows))


def stack_by_deviance(
    means: Floats, labels: Floats, optimism: Floats, effective_rows: int
) -> Floats:
    """The weights of these columns of means, for labels that suit a log link."""
    return _pruned(
        _scored(np.zeros((len(optimism),) * 2), means, labels, optimism, 2 / effective_rows)
    )


def mix(components: list[Floats], labels: Floats, optimism: Floats, effective_rows: int) -> Floats:
    """The weights of these quantiles whose mixture has the least CRPS on new rows.

    For labels that suit a log link, the deviance of its mean counts as much.
    """
    floor = 0.0 if labels.min() >= 0 else -LARGEST_LABEL
    clipped = [np.ascontiguousarray(own.clip(floor, LARGEST_LABEL)) for own in components]
    products = np.reshape(_core.crps_products(clipped, labels, levels=LEVELS), (len(clipped), -1))
    products = products * np.sqrt(np.outer(optimism, optimism))
    ridge = 3 / min(len(labels), effective_rows)
    if not (deviance.suits_log_link(labels) and np.diag(products).min() > 0):
        return _pruned(_least_quadratic(products, ridge))
    means = np.column_stack([own @ MASSES for own in clipped])
    return _pruned(_scored(products / np.diag(products).min(), means, labels, optimism, ridge))


def _scored(other: Floats, means: Floats, labels: Floats, optimism: Floats, ridge: float) -> Floats:
    """Fisher's scoring, for Poisson's deviance over its own size, plus an `other` quadratic."""
    means, labels = means / labels.mean(), labels / labels.mean()
    errors, weights = (means - labels[:, None]) * optimism, np.full(len(other), 1 / len(other))
    for _ in range(_SCORING_STEPS):
        mixed = deviance.floored(means @ weights)
        size = 2 * len(labels) * deviance.deviance(labels, mixed, 1.0) or 1.0
        own = np.einsum("ij,ik,i->jk", errors, errors, 1 / mixed) / size
        weights = _least_quadratic(other + own, ridge)
    return weights


def _least_quadratic(products: Floats, ridge: float) -> Floats:
    """The convex weights w with the least wᵀ(products)w, pulled towards equal ones."""
    count, size = len(products), np.min(np.diag(products))
    if not 0 < size < np.inf or not np.isfinite(products).all():
        return np.asarray(np.eye(count)[np.argmin(np.nan_to_num(np.diag(products), nan=np.inf))])
    squares, directions = np.linalg.eigh(products / size + (ridge + 1e-9) * np.eye(count))
    root = directions.T * np.sqrt(np.maximum(squares, 0))[:, None]
    # The least of |Rw|² + (Σw − 1)² over w ≥ 0 is a multiple of the convex solution.
    weights = nnls(np.vstack([root, np.ones(count)]), np.eye(count + 1)[-1], maxiter=1000)[0]
    return np.asarray(weights / weights.sum())


def _pruned(weights: Floats) -> Floats:
    weights = coarse(np.where(weights < min(_LEAST_WEIGHT, weights.max()), 0.0, weights))
    return np.asarray(weights / weights.sum())
