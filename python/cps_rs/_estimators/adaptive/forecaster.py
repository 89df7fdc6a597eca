"""The model whose forecasts are calibrated."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.pipeline import Pipeline

from ... import _saving, _seeds
from ..._models import regressors
from ..._sklearn import predict_distribution
from ..._tables import arrays, frames
from ..._types import Bounds, Floats, Seed, Table
from ..auto import AutoCPS
from ..split.outputs import Response, columns_of
from ..split.precomputed import Precomputed
from ..split.recipe import _is_fixed

#: The median, and the levels whose mean distance from it is a row's spread.
_SPREAD_LEVELS = [0.5, 0.1, 0.25, 0.75, 0.9]


def template_of(estimator: Any, bounds: Bounds, seed: Seed) -> Any:
    """The checked setting `estimator`."""
    if estimator is None:
        return AutoCPS(bounds=bounds, random_state=seed)
    if not (
        _is_fixed(estimator) or all(regressors.offers(estimator, n) for n in ("fit", "predict"))
    ):
        raise ValueError(
            f"estimator is {estimator!r:.200}; pass a cps_rs estimator, an instance with fit and "
            "predict, or Precomputed"
        )
    return estimator


def needs_training(template: Any) -> bool:
    return not _is_fixed(template)


def _gives_distributions(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _gives_distributions(model.steps[-1][1])
    return getattr(model, "guarantee", None) in ("exact", "long-run")


@_saving.part("forecaster")
class Forecaster(NamedTuple):
    model: Any
    #: The columns that the model gets, or None for X as it is.
    columns: list[int] | None

    def is_sound(self) -> bool:
        return callable(self.model) or regressors.offers(self.model, "predict")

    @classmethod
    def fixed(cls, template: Any, other_columns: list[int] | None) -> Forecaster:
        is_all = isinstance(template, Precomputed) and template.columns is None
        return cls(copy.deepcopy(template), other_columns if is_all else None)

    @classmethod
    def trained(
        cls, template: Any, X: Table, labels: Floats, other_columns: list[int] | None, seed: Seed
    ) -> Forecaster:
        def on(columns: list[int] | None) -> Forecaster:
            own = X if columns is None else frames.select(X, columns)
            rng = _seeds.generator(seed, "random_state")
            return cls(regressors.fitted(template, own, labels, None, {}, rng), columns)

        try:
            return on(None)
        except TypeError, ValueError:
            # Series are often named by text, which most regressors cannot read.
            if not other_columns:
                raise
        return on(other_columns)

    @property
    def has_quantiles(self) -> bool:
        return _gives_distributions(self.model)

    def outputs(self, batch: Table, levels: Floats) -> Floats:
        """Each row's forecast, and then its spread and its quantiles if the model has them."""
        count = arrays.length(batch)
        if not count:
            return np.empty((0, 2 + len(levels) if self.has_quantiles else 1))
        X = batch if self.columns is None else frames.select(batch, self.columns)
        if self.has_quantiles:
            return self._distributions(X, levels)
        points = columns_of(Response([self.model]).ask(X), count)
        if points.shape[1] > 1:
            raise ValueError(
                f"the estimator gives {points.shape[1]} numbers a row, but a forecast is one; name "
                'its column, as in Precomputed("forecast"), or wrap quantiles in SplitCPS'
            )
        return points

    def _distributions(self, X: Table, levels: Floats) -> Floats:
        """Where a quantile is infinite for want of rows, a normal tail stands in."""
        dist = predict_distribution(self.model, X)
        found = dist.quantile([*_SPREAD_LEVELS, *levels])
        middle, around, quantiles = np.split(found, [1, len(_SPREAD_LEVELS)], axis=1)
        if (is_open := ~np.isfinite(middle[:, 0])).any():
            middle[is_open, 0] = dist[is_open].mean()
        is_finite = np.isfinite(around)
        distances = np.where(is_finite, np.abs(around - middle), 0.0)
        spread = distances.sum(axis=1, keepdims=True) / is_finite.sum(axis=1, keepdims=True).clip(1)
        stand_ins = middle + spread * ndtri(levels)
        quantiles = np.sort(np.where(np.isfinite(quantiles), quantiles, stand_ins), axis=1)
        return np.hstack([middle, spread, quantiles])
