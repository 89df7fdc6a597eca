"""Predictive distributions from inside scikit-learn's composite estimators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import check_is_fitted

from ._distribution.distribution import PredictiveDistribution
from ._distribution.mapped import UNLIMITED, MappedSource
from ._distribution.target import Target
from ._tables import arrays, frames
from ._types import Table
from ._warnings import warn


class NoDistributionError(TypeError):
    """The model ends in an estimator that is not ours."""


def predict_distribution(model: Any, X: Table) -> Any:
    """The predictive distributions of a fitted model that ends in a cps_rs estimator.

    Parameters
    ----------
    model : fitted estimator
        Any nesting of ``Pipeline``, searches such as ``GridSearchCV``, ``FrozenEstimator``,
        ``MultiOutputRegressor`` and an increasing ``TransformedTargetRegressor``.
    X : table of m rows
        As the model's ``predict`` takes it.

    Returns
    -------
    PredictiveDistribution, or a list of them
        A ``MultiOutputRegressor`` gives one for each target, each calibrated by itself. A
        transformed target comes back in the labels' own units, clipped to the labels that can be
        transformed.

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
        if isinstance(found, list):
            return [_indexed(dist, index) for dist in found]
        return _indexed(found, index)
    if isinstance(model, MultiOutputRegressor):
        check_is_fitted(model)
        return [predict_distribution(estimator, X) for estimator in model.estimators_]
    if isinstance(model, TransformedTargetRegressor):
        check_is_fitted(model)
        inner = predict_distribution(model.regressor_, X)
        if isinstance(inner, list):
            raise TypeError(
                "a transformation of several targets may mix them; put the "
                "TransformedTargetRegressor inside the MultiOutputRegressor"
            )
        target = Target.of(model.transformer_, inner._source.label_range())
        source = MappedSource(inner._source, target, UNLIMITED).clipped(target.limits[None])
        return inner._with(source)
    if hasattr(model, "refit"):
        message = "This %(name)s has no best estimator; fit it, with refit=True"
        check_is_fitted(model, "best_estimator_", msg=message)
        found = predict_distribution(model.best_estimator_, X)
        _warn_of_lost_groups(model, found[0] if isinstance(found, list) else found)
        return found
    raise NoDistributionError(
        f"{type(model).__name__} gives no predictive distribution; end the model with a cps_rs "
        "estimator, or wrap the regressor in SplitCPS"
    )


def _warn_of_lost_groups(search: Any, dist: Any) -> None:
    """Without metadata routing, a search gives `groups` to its splitter alone."""
    splitter = getattr(search, "cv", None)
    if not (isinstance(dist, PredictiveDistribution) and dist.guarantee == "exact"):
        return
    is_grouped = get_routing_for_object(splitter).consumes("split", ["groups"])
    if is_grouped and dist._source.origin.dependence != "groups":
        warn(
            f"the search split its rows by group with {type(splitter).__name__}, but the groups "
            "did not reach the model's fit, so intervals may be far too narrow for a new group. "
            "Call sklearn.set_config(enable_metadata_routing=True) before the search, or refit "
            "its best estimator with fit(X, y, groups=...), which AutoCPS and SplitCPS take"
        )


def _indexed(dist: Any, index: Any) -> Any:
    """A pipeline's steps may have dropped X's index."""
    if index is None or not isinstance(dist, PredictiveDistribution) or len(dist) != len(index):
        return dist
    return PredictiveDistribution(dist._source, index, dist._label_name)


def neg_crps(
    estimator: Any, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Minus the mean CRPS, so that greater is better. Pass it as ``scoring=neg_crps``.

    Parameters
    ----------
    estimator : fitted estimator
        Anything that `predict_distribution` takes.
    X, y : table and array, of m rows
        Rows that it has not seen, and their true labels. Several targets are averaged.
    sample_weight : array of shape (m,), optional
        The rows' weights in the mean.

    Returns
    -------
    float
        At most 0, in the label's units.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> neg_crps(DempsterHill().fit([[0], [0]], [1, 5]), [[0]], [3])
    -1.0
    """
    frames.check_aligned(frames.index_of(X), y, "y")
    found = predict_distribution(estimator, X)
    if isinstance(found, list):
        labels = arrays.observed(y)
        if labels.shape[1:] != (len(found),):
            raise ValueError(f"y has shape {labels.shape}; give {len(found)} columns of targets")
        scores = np.mean(
            [dist.crps(own) for dist, own in zip(found, labels.T, strict=True)], axis=0
        )
    else:
        scores = found.crps(arrays.labels(y))
    weights = None if sample_weight is None else arrays.observed(sample_weight, "sample_weight")
    return -float(np.average(scores, weights=weights))


def _request_weights() -> MetadataRequest:
    request = MetadataRequest(owner="neg_crps")
    request.score.add_request(param="sample_weight", alias=True)
    return request


# scikit-learn gives a scorer weights only if it has these: with routing, and among several without.
vars(neg_crps).update(get_metadata_routing=_request_weights, _accept_sample_weight=lambda: True)
# A saved search names its scorer.
neg_crps.__module__ = predict_distribution.__module__ = "cps_rs"
