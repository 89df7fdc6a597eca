"""Convex weights: of the means in a stack, and of the distributions in a mixture."""

import numpy as np
from scipy.optimize import nnls

from .. import _core
from .._tables.arrays import LARGEST_LABEL
from .._types import Floats
from .budget import LEVELS
from .labels import coarse

#: A member with less weight is not worth its time in every prediction.
_LEAST_WEIGHT = 0.08


def least_quadratic(products: Floats, ridge: float) -> Floats:
    """The convex weights w with the least wᵀ(products)w, pulled towards equal ones."""
    count, size = len(products), np.min(np.diag(products))
    if not 0 < size < np.inf or not np.isfinite(products).all():
        return np.asarray(np.eye(count)[np.argmin(np.nan_to_num(np.diag(products), nan=np.inf))])
    squares, directions = np.linalg.eigh(products / size + (ridge + 1e-9) * np.eye(count))
    root = directions.T * np.sqrt(np.maximum(squares, 0))[:, None]
    # The least of |Rw|² + (Σw − 1)² over w ≥ 0 is a multiple of the convex solution.
    weights = nnls(np.vstack([root, np.ones(count)]), np.eye(count + 1)[-1], maxiter=1000)[0]
    weights = coarse(
        np.where(weights < min(_LEAST_WEIGHT * weights.sum(), weights.max()), 0.0, weights)
    )
    return np.asarray(weights / weights.sum())


def stack(errors: Floats, effective_rows: int) -> Floats:
    """The weights of models with these errors, by least squares."""
    return least_quadratic(np.einsum("ij,ik->jk", errors, errors), 2 / effective_rows)


def mix(components: list[Floats], labels: Floats, optimism: Floats, effective_rows: int) -> Floats:
    """The weights of these quantiles whose mixture has the least CRPS on new rows."""
    floor = 0.0 if labels.min() >= 0 else -LARGEST_LABEL
    clipped = [np.ascontiguousarray(own.clip(floor, LARGEST_LABEL)) for own in components]
    products = np.reshape(_core.crps_products(clipped, labels, levels=LEVELS), (len(clipped), -1))
    products = products * np.sqrt(np.outer(optimism, optimism))
    return least_quadratic(products / len(labels), 3 / min(len(labels), effective_rows))
