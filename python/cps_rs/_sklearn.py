"""Predictive distributions from inside scikit-learn's composite estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._distribution.distribution import PredictiveDistribution
from ._distribution.transformed import TransformedSource
from ._input import arrays
from ._types import Table


def predict_distribution(model: Any, X: Table) -> PredictiveDistribution:
    """The predictive distributions of a fitted model that ends in a cps_rs estimator.

    It reaches through any nesting of ``Pipeline``, searches such as ``GridSearchCV``,
    ``FrozenEstimator`` and an increasing ``TransformedTargetRegressor``, whose distributions come
    back in the labels' own units. They are clipped to the labels that it can transform.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> model = TransformedTargetRegressor(DempsterHill(), func=np.log, inverse_func=np.exp)
    >>> model = model.fit([[0]] * 3, [1.0, 10.0, 100.0])
    >>> predict_distribution(model, [[0]]).mean().round(9)
    array([37.])
    """
    if isinstance(model, FrozenEstimator):
        return predict_distribution(model.estimator, X)
    if hasattr(model, "predict_distribution"):
        distribution: PredictiveDistribution = model.predict_distribution(X)
        return distribution
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            # A step with no transform, such as a resampler, acts only during fit.
            X = step.transform(X) if hasattr(step, "transform") else X
        return predict_distribution(model.steps[-1][1], X)
    if isinstance(model, TransformedTargetRegressor):
        check_is_fitted(model)
        inner = predict_distribution(model.regressor_, X)._source
        return PredictiveDistribution(TransformedSource.of(inner, model.transformer_))
    if hasattr(model, "refit"):
        message = "This %(name)s has no best estimator; fit it, with refit=True"
        check_is_fitted(model, "best_estimator_", msg=message)
        return predict_distribution(model.best_estimator_, X)
    raise TypeError(
        f"{type(model).__name__} gives no predictive distribution; end the model with a cps_rs "
        "estimator, or wrap the regressor in SplitCPS"
    )


def neg_crps(
    estimator: Any, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Minus the mean CRPS, so that greater is better. Pass it as ``scoring=neg_crps``."""
    scores = predict_distribution(estimator, X).crps(arrays.labels(y))
    weights = None if sample_weight is None else arrays.observed(sample_weight, "sample_weight")
    return -float(np.average(scores, weights=weights))
