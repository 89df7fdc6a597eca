"""The Least Squares Predictive Machine."""

import contextlib
from dataclasses import dataclass

import numpy as np

from .. import _checks, _core
from .._tables import arrays
from .._types import Bounds, Floats, Table, public
from .base import ConformalPredictiveSystem
from .parts import Encoder, PlainEncoder, Recipe, Tuning


@dataclass(frozen=True)
class _Recipe(Recipe):
    residual: str
    alpha: float
    intercept: bool

    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        width = tuning.batch.shape[1]
        return _core.least_squares(width, self.residual, self.alpha, self.intercept), PlainEncoder()


@public
class LSPM(ConformalPredictiveSystem):
    """The Least Squares Predictive Machine: full conformal prediction around a linear fit.

    Every row is both fitted and ranked, and the cost of a quantile or a probability does not grow
    with their number. Collinear columns are harmless. A training row that the fit must pass through
    (a category seen once) is not ranked, and such a test row (a category never seen) is not
    ``informative``.

    Parameters
    ----------
    residual : {"studentized", "ordinary", "deleted"}
        The conformity measure. Only the studentized residual always gives a distribution function.
        The others can fail to where a leverage reaches 0.5; ``monotone`` tells.
    alpha : float
        The ridge penalty, as in ``sklearn.linear_model.Ridge``.
    fit_intercept : bool
        Whether to fit an intercept, which is never penalised.
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Distributions are clipped to them, and a label
        outside is refused.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4]], [0.1, 0.9, 2.2, 2.8, 4.0]
    >>> model = LSPM().fit(X, y)
    >>> model.predict([[5]]).round(2)
    array([4.91])
    >>> model.predict_distribution([[5]]).cdf_bounds(10.0)
    (array([0.83333333]), array([1.]))
    """

    def __init__(
        self,
        residual: str = "studentized",
        alpha: float = 0.0,
        fit_intercept: bool = True,
        *,
        bounds: Bounds = None,
    ) -> None:
        self.residual = residual
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.bounds = bounds

    def predict(self, X: Table) -> Floats:
        fitted = self._require_fitted()
        is_plain = type(X) is np.ndarray and fitted.columns.names is None and fitted.limits is None
        # A bad value spoils its prediction, so clean data need only be read once.
        if is_plain and X.shape[1:] == (fitted.system.width,):
            with contextlib.suppress(ValueError):
                out = np.empty(len(X))
                fitted.system.predict(arrays.floats(X, "X"), out)
                return out
        return super().predict(X)

    @property
    def coef_(self) -> Floats:
        """The slopes: those of least norm, if columns are collinear."""
        return np.array(_core.coefficients(self._require_fitted().system)[1])

    @property
    def intercept_(self) -> float:
        """The fitted intercept, or 0."""
        return _core.coefficients(self._require_fitted().system)[0]

    def _recipe(self) -> Recipe:
        return _Recipe(
            _checks.choice(self.residual, "residual", _checks.RESIDUALS),
            _checks.number(self.alpha, "alpha"),
            _checks.flag(self.fit_intercept, "fit_intercept"),
        )
