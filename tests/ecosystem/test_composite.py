"""Distributions from inside pipelines, searches and transformed targets."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scoringrules
from cps_rs import LSPM, DempsterHill, SplitCPS, neg_crps, predict_distribution
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

from systems import data, every_system, make


def positive_data(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X, np.exp(X[:, 0] + rng.normal(size=rows)).round(1) + 0.1


def logged(model):
    return TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)


def test_reaches_through_nested_composites():
    X, y = positive_data(60)
    pipeline = Pipeline([("scale", StandardScaler()), ("skip", "passthrough"), ("cps", LSPM())])
    search = GridSearchCV(logged(pipeline), {"regressor__cps__alpha": [0.0]}, scoring=neg_crps)
    dist = predict_distribution(FrozenEstimator(make_pipeline(search).fit(X, y)), X)
    plain = LSPM().fit(X, np.log(y)).predict_distribution(X)
    points = np.exp(plain.breakpoints())
    np.testing.assert_allclose(dist.breakpoints(), points)
    np.testing.assert_allclose(dist.quantile([0, 0.3, 1]), np.exp(plain.quantile([0, 0.3, 1])))
    np.testing.assert_array_equal(dist.cdf(y, tau=0.2), plain.cdf(np.log(y), tau=0.2))
    np.testing.assert_allclose(dist.mean(), points.mean(axis=1))
    np.testing.assert_allclose(dist.std(), points.std(axis=1))
    np.testing.assert_allclose(dist.expect(np.log), plain.mean())
    np.testing.assert_allclose(dist.crps(y), scoringrules.crps_ensemble(y, points, estimator="nrg"))
    np.testing.assert_allclose(dist.clip(1, 2)[3:].mean(), points.clip(1, 2)[3:].mean(axis=1))
    assert (dist.cdf(-1.0).max(), dist.interval(1.0)[0].max()) == (0, 0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dist)).crps(y), dist.crps(y))


@pytest.mark.parametrize("inner", [LSPM(), DempsterHill()])
@pytest.mark.parametrize(
    "transformer",
    [
        FunctionTransformer(np.log, np.exp),
        FunctionTransformer(np.log1p, np.expm1),
        FunctionTransformer(np.sqrt, np.square),
        FunctionTransformer(lambda y: -1 / y, lambda t: -1 / t),
        StandardScaler(),
        PowerTransformer(),
        PowerTransformer("box-cox"),
        QuantileTransformer(n_quantiles=30),
    ],
)
def test_transformations_whose_inverse_misbehaves_keep_coverage_and_order(inner, transformer):
    (X, y), (X_new, y_new) = positive_data(80), positive_data(200, seed=1)
    model = TransformedTargetRegressor(inner, transformer=transformer).fit(X, y)
    dist = predict_distribution(model, 2 * X_new)
    images = model.transformer_.transform(y_new[:, None])[:, 0]
    low, high = model.regressor_.predict_interval(2 * X_new, 0.8).T
    is_covered = (low <= images) & (images <= high)
    low, high = dist.interval(0.8)
    assert np.all((low <= y_new) & (y_new <= high) | ~is_covered)
    quantiles = dist.quantile(np.linspace(0, 1, 41))
    assert np.all(quantiles[:, 1:] >= quantiles[:, :-1])
    assert np.isfinite([dist.mean(), dist.crps(y_new), dist.sample(1, rng=0)[:, 0]]).all()


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("values", [[20, 20, 21, 22, 30], [0.1, 0.3, 0.3, 0.3, 4.9]])
@pytest.mark.parametrize(
    "transformer",
    [FunctionTransformer(np.log, np.exp), StandardScaler(), MinMaxScaler(), PowerTransformer()],
)
@pytest.mark.filterwarnings("ignore:The provided functions.* are not strictly")
def test_tied_labels_survive_the_round_trip(transformer, values, dtype):
    X, y = np.zeros((200, 1)), np.tile(values, 40).astype(dtype)
    model = TransformedTargetRegressor(DempsterHill(), transformer=transformer).fit(X, y)
    dist, plain = predict_distribution(model, X), DempsterHill().fit(X, y).predict_distribution(X)
    low, high = dist.interval(0.9)
    assert np.all((low <= y) & (y <= high))
    found, expected = dist.quantile([0.1, 0.5, 0.9])[0], plain.quantile([0.1, 0.5, 0.9])[0]
    if dtype == "f4" and isinstance(transformer, PowerTransformer):
        # In float32 it sends whole ranges of labels to one image, so only that can be recovered.
        image = model.transformer_.transform
        found, expected = (
            image(labels[:, None].clip(max=1e30).astype(dtype)) for labels in (found, expected)
        )
    else:
        np.testing.assert_array_equal(dist.cdf_bounds(y), plain.cdf_bounds(y))
    np.testing.assert_array_equal(found, expected)


def test_a_decreasing_transformation_is_refused():
    X, y = positive_data(30)
    model = TransformedTargetRegressor(LSPM(), func=np.negative, inverse_func=np.negative)
    with pytest.raises(ValueError, match="not increasing"):
        predict_distribution(model.fit(X, y), X)


def test_models_with_no_distribution_say_so():
    X, y = data(30)
    with pytest.raises(TypeError, match="wrap the regressor in SplitCPS"):
        predict_distribution(make_pipeline(Ridge()).fit(X, y), X)
    with pytest.raises(NotFittedError, match="refit=True"):
        predict_distribution(GridSearchCV(LSPM(), {}, refit=False).fit(X, y), X)


def test_a_parallel_search_finds_the_better_ridge():
    search = GridSearchCV(LSPM(), {"alpha": [1e7, 0.0]}, scoring=neg_crps, n_jobs=2)
    assert search.fit(*data(100)).best_params_ == {"alpha": 0.0}


@every_system
def test_the_score_is_finite_when_a_fold_has_a_new_category(name):
    X = pd.DataFrame({"kind": ["rare"] + ["a", "b", "c", "d", "e"] * 12})
    model = make_pipeline(OneHotEncoder(categories=[sorted(set(X["kind"]))]), make(name))
    scores = cross_val_score(model, X, data(61)[1], scoring=neg_crps, cv=3, error_score="raise")
    assert np.all((scores > -100) & (scores < 0))


STEPS = {
    "box-cox": lambda: (PowerTransformer("box-cox"), MinMaxScaler()),
    "yeo-johnson": lambda: (StandardScaler(), PowerTransformer()),
    "quantile": lambda: (
        StandardScaler(),
        QuantileTransformer(n_quantiles=30, output_distribution="normal"),
    ),
    "sqrt": lambda: (FunctionTransformer(np.sqrt, np.square), StandardScaler()),
    "log1p": lambda: (FunctionTransformer(np.log1p, np.expm1), StandardScaler()),
}


@pytest.mark.parametrize(
    ("inner", "dtype"),
    [(LSPM(), "f8"), (SplitCPS(Ridge(), scale=None), "f4")],
    ids=["lspm", "split"],
)
@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.filterwarnings("ignore:The provided functions.* are not strictly")
def test_a_pipeline_as_the_targets_transformer_answers_every_call(inner, dtype, steps):
    (X, y), (X_new, y_new) = positive_data(120), positive_data(8, seed=1)
    model = TransformedTargetRegressor(inner, transformer=make_pipeline(*STEPS[steps]()))
    dist = predict_distribution(model.fit(X, y.astype(dtype)), X_new / 2)
    plain = model.regressor_.predict_distribution(X_new / 2)
    images = model.transformer_.transform(y_new.astype(dtype)[:, None])[:, 0]
    np.testing.assert_array_equal(dist.pit(y_new.astype(dtype), rng=0), plain.pit(images, rng=0))
    medians = model.transformer_.inverse_transform(plain.median()[:, None])[:, 0]
    np.testing.assert_allclose(dist.median(), medians, rtol=1e-4)
    low, high = dist.interval(0.8)
    assert np.all((low <= medians) & (medians <= high))
    masses = np.nan_to_num(dist.masses())
    points = np.where(masses > 0, dist.breakpoints(), 0)
    np.testing.assert_allclose(masses.sum(axis=1), 1)
    if steps == "quantile":  # It levels off at the training labels' ends.
        points = points.clip(y.min(), y.max())
    np.testing.assert_allclose(dist.mean(), (points * masses).sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(dist.var(), dist.expect(np.square) - dist.mean() ** 2)
    np.testing.assert_allclose(dist.tail_mean(0.5) + dist.tail_mean(0.5, "lower"), 2 * dist.mean())
    assert np.isfinite([dist.crps(y_new), dist.sample(1, rng=0)[:, 0]]).all()


def test_each_target_of_a_multi_output_regressor_has_its_distribution():
    X, y = positive_data(60)
    X, targets = pd.DataFrame(X, index=range(100, 160)), np.column_stack([y, y[::-1]])
    model = make_pipeline(StandardScaler(), MultiOutputRegressor(logged(LSPM()))).fit(X, targets)
    dists, scores = predict_distribution(model, X), []
    for dist, target in zip(dists, targets.T, strict=True):
        alone = predict_distribution(logged(LSPM()).fit(X, target), X)
        np.testing.assert_allclose(dist.to_frame(), alone.to_frame())
        assert dist.to_frame().index.equals(X.index)
        scores.append(alone.crps(target))
    assert neg_crps(model, X, targets) == pytest.approx(-np.mean(scores))
    with pytest.raises(TypeError, match="inside the MultiOutputRegressor"):
        predict_distribution(logged(MultiOutputRegressor(LSPM())).fit(X, targets), X)
    with pytest.raises(NotFittedError):
        predict_distribution(MultiOutputRegressor(LSPM()), X)
