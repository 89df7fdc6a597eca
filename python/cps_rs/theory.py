"""The oracles of the Gaussian linear model, and how closely the LSPM follows them.

After Vovk, "Nonparametric predictive distributions based on conformal prediction" (COPA 2017).
Labels are ``wᵀx + σξ`` with ξ standard normal. Each oracle knows that, and is returned as a frozen
SciPy distribution with one element per test row, with ``cdf``, ``ppf``, ``interval`` and so on.

Examples
--------
>>> from cps_rs import theory
>>> oracle = theory.oracle_i([[0], [1], [2], [3]], [0.1, 0.9, 2.1, 2.9], [[4]])
>>> oracle.median().round(2)
array([3.9])
>>> round(float(theory.covariance_ii(0, 0)), 4)
0.0908
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats
from sklearn.base import clone

from . import _checks, _seeds
from ._progress import progress
from ._tables import arrays
from ._tables.columns import Columns
from ._types import Floats, Seed, Table

__all__ = [
    "Deviations",
    "covariance_i",
    "covariance_ii",
    "dempster_hill_variance",
    "oracle_i",
    "oracle_ii",
    "oracle_iii",
    "simulate_deviations",
]

_EPSILON = float(np.finfo(np.float64).eps)


def oracle_i(X: Table, y: ArrayLike, X_new: Table, *, fit_intercept: bool = True) -> Any:
    """The oracle that knows neither w nor σ.

    It is Student's t with n − p degrees of freedom at (y − ŷ) / (σ̂ √(1 + g)), where p is the rank
    of the design with its intercept, and g the test row's leverage xᵀ(XᵀX)⁻¹x.
    """
    fit = _least_squares(X, y, X_new, fit_intercept)
    return stats.t(fit.freedom, loc=fit.predictions, scale=fit.sigma() * fit.inflation)


def oracle_ii(
    X: Table, y: ArrayLike, X_new: Table, *, sigma: float, fit_intercept: bool = True
) -> Any:
    """The oracle that knows σ but not w: Φ((y − ŷ) / (σ √(1 + g)))."""
    sigma = _checks.number(sigma, "sigma", positive=True)
    fit = _least_squares(X, y, X_new, fit_intercept)
    return stats.norm(loc=fit.predictions, scale=sigma * fit.inflation)


def oracle_iii(X_new: Table, *, coef: ArrayLike, sigma: float, intercept: float = 0.0) -> Any:
    """The oracle that knows w and σ, and so the true distribution: Φ((y − wᵀx) / σ)."""
    objects, weights = arrays.matrix(X_new), _finite(coef, "coef")
    if weights.shape != objects.shape[1:]:
        raise ValueError(f"coef has shape {weights.shape}; give one number per column of X_new")
    sigma = _checks.number(sigma, "sigma", positive=True)
    return stats.norm(loc=objects @ weights + _finite(intercept, "intercept"), scale=sigma)


def covariance_i(s: ArrayLike, t: ArrayLike) -> Floats:
    """The limit covariance of √n (Q − Oracle I) at the labels ŷ + σ̂s and ŷ + σ̂t.

    For s ≤ t it is Φ(s)(1 − Φ(t)) − φ(s)φ(t) − ½ s t φ(s)φ(t). The arguments broadcast.
    """
    s, t = _standard(s, "s"), _standard(t, "t")
    return np.asarray(covariance_ii(s, t) - (s * stats.norm.pdf(s)) * (t * stats.norm.pdf(t)) / 2)


def covariance_ii(s: ArrayLike, t: ArrayLike) -> Floats:
    """The limit covariance of √n (Q − Oracle II) at the labels ŷ + σs and ŷ + σt.

    For s ≤ t it is Φ(s)(1 − Φ(t)) − φ(s)φ(t). The arguments broadcast.
    """
    s, t = _standard(s, "s"), _standard(t, "t")
    return np.asarray(_bridge(s, t) - stats.norm.pdf(s) * stats.norm.pdf(t))


def dempster_hill_variance(t: ArrayLike) -> Floats:
    """Φ(t)(1 − Φ(t)): the limit variance of √n (Q − Oracle III) for Q fitted to the true errors."""
    t = _standard(t, "t")
    return _bridge(t, t)


class Deviations(NamedTuple):
    """Draws of √n (Q − oracle), each of shape (models, repeats, len(t))."""

    #: At the labels ŷ + σ̂t, with the limit `covariance_i`.
    from_oracle_i: Floats
    #: At the labels ŷ + σt, with the limit `covariance_ii`.
    from_oracle_ii: Floats


def simulate_deviations(
    models: Sequence[Any],
    t: ArrayLike,
    *,
    n: int = 1000,
    n_features: int = 2,
    repeats: int = 1000,
    rng: Seed = None,
) -> Deviations:
    """Draws the processes of both theorems, by fitting the models to Gaussian linear data.

    Each repeat draws n training rows and a test row with features uniform on [−1, 1], and one τ.
    All the `models`, such as ``[LSPM(), LSPM(residual="deleted")]``, get the same draws.
    """
    points = _finite(t, "t").reshape(-1)
    width = _checks.count(n_features, "n_features", least=1)
    n = _checks.count(n, "n", least=width + 2)
    repeats = _checks.count(repeats, "repeats", least=1)
    random = _seeds.generator(rng, "rng")
    copies = [clone(model) for model in models]
    deviations = np.empty((len(copies), repeats, 2, len(points)))
    with progress(repeats, "simulate_deviations", "repeat") as bar:
        for repeat in range(repeats):
            X, X_new = np.split(random.uniform(-1, 1, size=(n + 1, width)), [n])
            y, tau = X @ np.ones(width) + 1 + random.normal(size=n), random.random()
            fit = _least_squares(X, y, X_new, True)
            labels = fit.predictions + np.array([fit.sigma() * points, points])
            scores = points / fit.inflation
            oracles = np.array([stats.t.cdf(scores, fit.freedom), stats.norm.cdf(scores)])
            for at, model in enumerate(copies):
                dist = model.fit(X, y).predict_distribution(X_new)
                deviations[at, repeat] = dist[[0, 0]].cdf(labels, tau) - oracles
            bar.update()
    return Deviations(np.sqrt(n) * deviations[:, :, 0], np.sqrt(n) * deviations[:, :, 1])


class _Fit(NamedTuple):
    predictions: Floats
    #: √(1 + g) for each test row.
    inflation: Floats
    residuals: Floats
    freedom: int

    def sigma(self) -> float:
        if self.freedom < 1 or not self.residuals.any():
            raise ValueError("the fit is exact, so σ cannot be estimated; give more rows")
        return float(linalg.norm(self.residuals) / np.sqrt(self.freedom))


def _least_squares(X: Table, y: ArrayLike, X_new: Table, fit_intercept: bool) -> _Fit:
    """By a singular value decomposition, so that the oracles owe nothing to the LSPM's code."""
    design, labels, objects = arrays.matrix(X), arrays.labels(y), arrays.matrix(X_new)
    if design.shape != (len(labels), objects.shape[1]) or not len(labels):
        raise ValueError(
            f"X has shape {design.shape}, y {labels.shape} and X_new {objects.shape}; give at "
            "least one row, one label per row of X, and the same columns in X_new"
        )
    Columns.of(X, design).check_names(X_new, "the oracle")
    if _checks.flag(fit_intercept, "fit_intercept"):
        # Subtracting a row is exact for constant columns, and removes offsets such as timestamps'.
        design, objects = (
            np.column_stack([rows - design[0], np.ones(len(rows))]) for rows in (design, objects)
        )
    sizes = np.abs(design).max(axis=0)
    sizes[sizes == 0] = 1.0
    design, objects = design / sizes, objects / sizes
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    kept = singular > singular[0] * max(design.shape) * _EPSILON
    left, singular, right = left[:, kept], singular[kept], right[kept]
    inside = objects @ right.T
    outside = np.linalg.norm(objects - inside @ right, axis=1)
    is_unknown = outside > np.sqrt(_EPSILON) * np.linalg.norm(objects, axis=1)
    if is_unknown.any():
        raise ValueError(
            f"row {np.argmax(is_unknown)} of X_new is not a combination of the rows of X, so least "
            "squares cannot predict it; leave it out, or give more rows"
        )
    whitened, projected = inside / singular, left.T @ labels
    inflation = np.sqrt(1 + np.sum(whitened**2, axis=1))
    return _Fit(
        whitened @ projected, inflation, labels - left @ projected, len(labels) - len(singular)
    )


def _bridge(s: Floats, t: Floats) -> Floats:
    return np.asarray(stats.norm.cdf(np.minimum(s, t)) * stats.norm.sf(np.maximum(s, t)))


def _standard(t: ArrayLike, name: str) -> Floats:
    """Beyond 40 standard deviations every term is 0, and clipping keeps ∞ · 0 out."""
    return np.clip(arrays.within(t, name, -np.inf, np.inf, "give a number"), -40.0, 40.0)


def _finite(data: ArrayLike, name: str) -> Floats:
    return arrays.within(data, name, -arrays.LARGEST, arrays.LARGEST, "give finite numbers")
