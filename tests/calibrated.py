"""SplitCPS with each kind of output, and AutoCPS: the estimators that take groups and ratios."""

import numpy as np
import pytest
from cps_rs import AutoCPS, SplitCPS
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin, clone


class Line(RegressorMixin, BaseEstimator):
    """A weighted mean plus the first column. Its spread is 0 where the last column is."""

    def fit(self, X, y, sample_weight=None):
        self.offset_ = np.round(np.average(y - np.asarray(X)[:, 0], weights=sample_weight), 1)
        return self

    def predict(self, X):
        return self.offset_ + np.asarray(X)[:, 0]

    def mean_std(self, X):
        return self.predict(X), np.abs(np.asarray(X)[:, -1])

    def quantiles(self, X):
        return self.predict(X)[:, None] + np.asarray(X)[:, -1:] * [-1.0, 0.0, 0.5]

    def samples(self, X):
        return self.predict(X)[:, None] + np.asarray(X)[:, -1:] * [-1.0, 0.0, 0.0, 0.0, 2.0]

    def distribution(self, X):
        return stats.logistic(self.predict(X), 1 + np.abs(np.asarray(X)[:, -1]))


OUTPUTS = {
    "point": SplitCPS(Line()),
    "quantiles": SplitCPS(
        Line(), output="quantiles", response_method="quantiles", levels=[0.1, 0.5, 0.9]
    ),
    **{
        kind: SplitCPS(Line(), output=kind, response_method=kind)
        for kind in ("mean_std", "samples", "distribution")
    },
}
MODELS = {**OUTPUTS, "default": SplitCPS(), "auto": AutoCPS(["forest"])}

every_model = pytest.mark.parametrize("name", MODELS)


def make(name, **settings):
    return clone(MODELS[name]).set_params(**settings)


def grouped(count, seed=0, first=0, size=None):
    """Groups that share an error, with their rows shuffled."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat(np.arange(count), size or rng.integers(1, 7, count)))
    X = rng.normal(size=(len(codes), 2))
    y = X[:, 0] + 2 * rng.normal(size=count)[codes] + 0.3 * rng.normal(size=len(codes))
    return X, y, first + codes


def answers(model):
    dist = model.predict_distribution(np.random.default_rng(9).normal(size=(12, 2)))
    ends = dist.interval(0.8)
    return np.column_stack([*ends, dist.cdf(0.3, tau=0.25), dist.mean(), dist.crps(0.3)])
