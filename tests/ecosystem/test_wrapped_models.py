"""SplitCPS around the models of real libraries."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cps_rs import SplitCPS
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor, VotingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

from systems import answers

LEVELS = [0.1, 0.5, 0.9]
QUANTILES = {"output": "quantiles", "levels": LEVELS}
RETURN_STD = {"output": "mean_std", "response_params": {"return_std": True}}


def data(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(rows, 2)), columns=["level", "noise"])
    return X, (10 * X["level"] + (0.2 + X["noise"]) * rng.normal(size=rows)).to_numpy()


def quantile_forest():
    forest = pytest.importorskip("quantile_forest").RandomForestQuantileRegressor
    return forest(10, min_samples_leaf=5), {**QUANTILES, "response_params": {"quantiles": LEVELS}}


def lightgbm():
    booster = pytest.importorskip("lightgbm").LGBMRegressor
    settings = {"objective": "quantile", "n_estimators": 15, "learning_rate": 0.3, "verbose": -1}
    return [booster(alpha=level, n_jobs=1, **settings) for level in LEVELS], QUANTILES


def xgboost():
    booster = pytest.importorskip("xgboost").XGBRegressor
    settings = {"n_estimators": 15, "max_depth": 3, "n_jobs": 1}
    return booster(objective="reg:quantileerror", quantile_alpha=LEVELS, **settings), QUANTILES


def cat_booster(**settings):
    booster = pytest.importorskip("catboost").CatBoostRegressor
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return booster(iterations=20, depth=3, learning_rate=0.4, **quiet, **settings)


def catboost():
    return cat_booster(loss_function="MultiQuantile:alpha=0.1,0.5,0.9"), QUANTILES


def ngboost():
    booster = pytest.importorskip("ngboost").NGBRegressor
    model = booster(n_estimators=15, learning_rate=0.3, minibatch_frac=0.8, verbose=False)
    return model, {"output": "distribution", "response_method": "pred_dist"}


NGBOOST = pytest.param(ngboost, marks=pytest.mark.all_peers)


def bayesian_pipeline():
    return make_pipeline(StandardScaler(), BayesianRidge()), RETURN_STD


def gaussian_process():
    return GaussianProcessRegressor(alpha=0.1, optimizer=None, normalize_y=True), RETURN_STD


def trees():
    return ExtraTreesRegressor(3, min_samples_leaf=5)


def stacking():
    members = [("trees", trees()), ("line", Ridge())]
    return StackingRegressor(members, cv=KFold(2, shuffle=True)), {}


def voting():
    return VotingRegressor([("trees", trees()), ("line", Ridge())]), {}


def grid_search():
    grid = {"alpha": np.linspace(0.01, 0.3, 6)}
    return GridSearchCV(Ridge(), grid, cv=ShuffleSplit(1, test_size=5)), {}


def search_over_steps():
    grid = {"model": [ExtraTreeRegressor(min_samples_leaf=size) for size in (4, 6, 8)]}
    pipeline, folds = Pipeline([("model", Ridge())]), KFold(2, shuffle=True)
    return RandomizedSearchCV(pipeline, grid, n_iter=2, cv=folds), {}


def transformed_target():
    inner = make_pipeline(StandardScaler(), trees())
    return TransformedTargetRegressor(inner, transformer=StandardScaler()), {}


class Squeezing(BaseEstimator):
    """Drops every axis of length 1, as many networks do."""

    def __init__(self, offsets=(0.0,)):
        self.offsets = offsets

    def fit(self, X, y):
        self.line_ = Ridge(0.01).fit(X, y)
        return self

    def predict(self, X):
        return np.squeeze(self.line_.predict(X)[:, None] + self.offsets)


def squeezed_point():
    return Squeezing(), {}


def squeezed_quantiles():
    return Squeezing((-1.0, 0.0, 1.0)), QUANTILES


every_model = pytest.mark.parametrize(
    "library",
    [
        *[quantile_forest, lightgbm, xgboost, catboost, NGBOOST],
        *[bayesian_pipeline, gaussian_process, squeezed_point, squeezed_quantiles],
        *[stacking, voting, grid_search, search_over_steps, transformed_target],
    ],
)


def check_predictions(model):
    X, y = data(500, seed=2)
    dist = model.predict_distribution(X)
    low, high = dist.interval(0.8)
    assert 0.7 < np.mean((low <= y) & (y <= high)) < 0.9
    # Ignoring X scores 1.7, and the true law 0.4.
    assert dist.crps(y).mean() < 0.9
    expected = answers(model, X[:3])
    np.testing.assert_allclose(answers(model, X[:1]), expected[:1], rtol=1e-6)
    np.testing.assert_array_equal(answers(pickle.loads(pickle.dumps(model)), X[:3]), expected)


@every_model
def test_an_unfitted_model_is_trained_alike_each_time(library):
    (estimator, settings), (X, y) = library(), data(400)
    model = SplitCPS(estimator, calibration_size=0.5, **settings)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    check_predictions(model.fit(X, y))
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    expected = answers(model, X[:9])
    np.random.random(1000)  # noqa: NPY002
    np.testing.assert_array_equal(answers(clone(model).fit(X, y), X[:9]), expected)


@every_model
def test_a_fitted_model_is_calibrated_on_every_row(library):
    estimator, settings = library()
    np.random.seed(0)  # noqa: NPY002
    for own in estimator if isinstance(estimator, list) else [estimator]:
        own.fit(*data(200, seed=1))
    model = SplitCPS(estimator, prefit=True, **settings).fit(*data(300))
    assert len(model.tuning_indices_) == 0
    check_predictions(model)


@pytest.mark.parametrize("library", [quantile_forest, lightgbm, xgboost, catboost, NGBOOST])
def test_a_model_that_was_never_fitted_cannot_be_prefit(library):
    estimator, settings = library()
    with pytest.raises(NotFittedError, match="FrozenEstimator"):
        SplitCPS(estimator, prefit=True, **settings).fit(*data(30))


def test_catboost_takes_a_list_of_categorical_columns():
    X, y = data(300)
    X["shop"] = np.where(np.arange(300) % 2, "dear", "cheap")
    booster = cat_booster(cat_features=["shop"])
    model = SplitCPS(booster).fit(X, y + 20 * (X["shop"] == "dear"))
    new = pd.DataFrame({"level": 0.5, "noise": 0.5, "shop": ["cheap", "dear"]})
    np.testing.assert_allclose(model.predict_distribution(new).median(), [5, 25], atol=2)
    assert not booster.is_fitted()


def test_native_boosters_can_be_prefit():
    lightgbm = pytest.importorskip("lightgbm")
    settings = {"objective": "quantile", "verbose": -1, "num_threads": 1, "learning_rate": 0.3}
    boosters = [
        lightgbm.train({**settings, "alpha": level}, lightgbm.Dataset(*data(200, seed=1)), 15)
        for level in LEVELS
    ]
    check_predictions(SplitCPS(boosters, prefit=True, **QUANTILES).fit(*data(300)))


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_grouped_search_at_the_end_of_a_pipeline_gets_the_groups(is_routed):
    X = np.random.default_rng(0).normal(size=(200, 2))
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 1000]}, cv=GroupKFold(3))
    model = SplitCPS(make_pipeline(StandardScaler(), search), scale=None)
    with config_context(enable_metadata_routing=is_routed):
        model.fit(X, X[:, 0], groups=np.arange(200) // 4)
    assert model.estimator_[-1].best_params_ == {"alpha": 0.01}
