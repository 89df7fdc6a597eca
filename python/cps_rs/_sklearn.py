"""Predictive distributions from inside scikit-learn's composite estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._distribution.distribution import PredictiveDistribution
from ._distribution.mapped import UNLIMITED, MappedSource
from ._distribution.target import Target
from ._input import arrays, frames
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
        index = frames.index_of(X)
        for _, step in model.steps[:-1]:
            # A step with no transform, such as a resampler, acts only during fit.
            X = step.transform(X) if hasattr(step, "transform") else X
        found = predict_distribution(model.steps[-1][1], X)
        is_same = (
            index is not None
            and isinstance(found, PredictiveDistribution)
            and len(found) == len(index)
        )
        return PredictiveDistribution(found._source, index) if is_same else found
    if isinstance(model, TransformedTargetRegressor):
        check_is_fitted(model)
        inner = predict_distribution(model.regressor_, X)
        target = Target.of(model.transformer_, inner._source.label_range())
        source = MappedSource(inner._source, target, UNLIMITED).clipped(target.limits[None])
        return PredictiveDistribution(source, inner._index)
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
    frames.check_aligned(frames.index_of(X), y, "y")
    scores = predict_distribution(estimator, X).crps(arrays.labels(y))
    weights = None if sample_weight is None else arrays.observed(sample_weight, "sample_weight")
    return -float(np.average(scores, weights=weights))


# A saved search names its scorer.
neg_crps.__module__ = predict_distribution.__module__ = "cps_rs"
