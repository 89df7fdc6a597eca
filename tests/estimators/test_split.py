"""SplitCPS."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scoringrules
from cps_rs import SplitCPS, conformal_transducer
from cps_rs.testing import bags, check_r1a, check_r1b, check_r2
from hypothesis import given, settings
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline

from systems import answers, data


class FirstColumn(BaseEstimator):
    def predict(self, X):
        return np.asarray(X)[:, 0].astype(float)


def given_model(**settings):
    return SplitCPS(FirstColumn(), prefit=True, **settings)


def size(X):
    return 0.5 + np.abs(X[:, -1])


def sign(X):
    return X[:, -1] > 0


def heteroscedastic(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 2))
    return X, 5 * X[:, 0] + np.where(X[:, 1] > 0.5, 3.0, 0.1) * rng.normal(size=rows)


@given(bag=bags(max_rows=20))
def test_equals_the_definition(bag):
    X, y = bag

    def score(X_others, y_others, x, label):
        return (label - x[0]) / size(x[None])[0]

    is_kin = sign(X[:-1]) == sign(X[-1:])
    Q = conformal_transducer(score, X[:-1][is_kin], y[:-1][is_kin], tolerance=1e-12)
    dist = given_model(scale=size, bins=sign).fit(X[:-1], y[:-1]).predict_distribution(X[-1:])
    for label in y:
        np.testing.assert_allclose(np.ravel(dist.cdf_bounds(label)), Q(X[-1], label, [0, 1]))


@pytest.mark.parametrize(
    "model",
    [given_model(scale=size, bins=sign), given_model(bins=2), SplitCPS(Ridge(), bins=3)],
)
@given(bag=bags(max_rows=16))
def test_scales_and_bins_keep_validity(model, bag):
    for check in (check_r1a, check_r1b, check_r2):
        check(model, *bag)


@settings(max_examples=3)
@given(bag=bags(min_rows=42, max_rows=44))
def test_the_defaults_are_valid_with_their_learned_scale(bag):
    for check in (check_r1a, check_r1b, check_r2):
        check(SplitCPS(), *bag)


def test_ties_survive_rounding():
    X, y = [[0.0], [0.2], [4.8]], [0.1, 0.3, 4.9]
    dist = given_model().fit(X, y).predict_distribution(X)
    assert np.array(dist.cdf_bounds(y)).tolist() == [[0] * 3, [1] * 3]
    low, high = dist.interval(0.5)
    assert np.all((low <= y) & (y <= high))


def test_a_prefit_model_ranks_every_row_and_is_kept_as_it_was():
    X, y = data(50)
    line = LinearRegression().fit(*data(30, seed=1))
    for model in (SplitCPS(line, prefit=True), clone(SplitCPS(FrozenEstimator(line)))):
        model.fit(X, y)
        assert (len(model.tuning_indices_), model.scale_) == (0, None)
        np.testing.assert_array_equal(model.predict(X), line.predict(X))
        assert model.predict_distribution(X).breakpoints().shape == (50, 50)
        before = answers(model, X)
        line.fit(X, -y)
        np.testing.assert_array_equal(answers(model, X), before)
    with pytest.raises(NotFittedError, match="FrozenEstimator"):
        clone(SplitCPS(line, prefit=True)).fit(X, y)


@pytest.mark.parametrize(("calibration_size", "ranked"), [(0.25, 25), (0.07, 7), (60, 60)])
def test_calibration_rows_are_drawn_at_random_and_not_fitted(calibration_size, ranked):
    X, y = np.zeros((100, 1)), np.arange(100.0)
    model = SplitCPS(DummyRegressor(), scale=None, calibration_size=calibration_size).fit(X, y)
    assert model.predict(X[:1])[0] == y[model.tuning_indices_].mean()
    points = model.predict_distribution(X[:1]).breakpoints()[0]
    np.testing.assert_allclose(points, np.delete(y, model.tuning_indices_))
    assert len(points) == ranked
    assert np.ptp(points) > ranked


@pytest.mark.parametrize(
    "model",
    [
        SplitCPS(),
        SplitCPS(RandomForestRegressor(10)),
        SplitCPS(LinearRegression(), scale=RandomForestRegressor(10, min_samples_leaf=20)),
        given_model(scale=HistGradientBoostingRegressor(max_iter=30)),
    ],
)
def test_a_learned_scale_follows_the_noise(model):
    X, y = heteroscedastic(1200)
    y = y - 4 * X[:, 0] if model.prefit else y
    quiet, noisy = np.diff(model.fit(X, y).predict_interval([[0.5, 0.2], [0.5, 0.8]]))[:, 0]
    assert noisy > 4 * quiet


def test_a_learned_scale_is_never_zero():
    X, y = heteroscedastic(200)
    for labels in (y, X[:, 0], np.zeros(200)):
        model = SplitCPS(LinearRegression(), scale=DummyRegressor(strategy="constant", constant=-1))
        assert np.isfinite(answers(model.fit(X, labels), X)).all()


@pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
def test_a_bad_scale_is_refused_by_row(bad):
    X, y = np.ones((9, 1)), np.arange(9)
    model = given_model(scale=lambda X: np.where(X[:, 0] == 2, bad, 1.0)).fit(X, y)
    X[7] = 2
    for call in (model.predict_distribution, lambda X: model.partial_fit(X, y)):
        with pytest.raises(ValueError, match=r"the scale has .* at row 7"):
            call(X)


def test_new_and_small_groups_get_infinite_intervals():
    X = pd.DataFrame({"x": np.zeros(43), "shop": ["big"] * 40 + ["small"] * 3})
    model = given_model(bins=lambda X: X["shop"]).fit(X, np.arange(43))
    new = pd.DataFrame({"x": 0.0, "shop": pd.Categorical(["big", "small", "new"])})
    assert model.predict_interval(new).tolist()[1:] == [[-np.inf, np.inf]] * 2
    np.testing.assert_allclose(model.predict_interval(new)[0], [1, 38])
    assert model.predict_distribution(new).informative.tolist() == [True, True, False]
    assert model.partial_fit(new, [1, 2, 3]).predict_distribution(new).informative.all()


@pytest.mark.parametrize(
    ("fit", "ask"),
    [
        (np.array([1, 2]), [1.0, 3.0]),
        ([("a", 1), ("a", 2)], [("a", 1.0), ("b", 1)]),
        (pd.Series([None, "a"]), np.array([np.nan, 0.0])),
        (np.array([2**60, 2**60 + 1]), np.array([2**60, 2**60 + 2])),
    ],
)
def test_groups_are_told_apart_by_value(fit, ask):
    groups = iter([fit, ask])
    model = given_model(bins=lambda X: next(groups)).fit(np.zeros((2, 1)), [5, 6])
    points = model.predict_distribution(np.zeros((2, 1))).breakpoints()
    np.testing.assert_array_equal(points, [[5], [np.nan]])


def test_scaled_crps_agrees_with_scoringrules():
    (X, y), (X_new, y_new) = data(80), data(30, seed=1)
    dist = given_model(scale=size).fit(X, y).predict_distribution(X_new)
    ensemble = X_new[:, :1] + size(X_new)[:, None] * (y - X[:, 0]) / size(X)
    expected = scoringrules.crps_ensemble(y_new, ensemble, estimator="nrg")
    np.testing.assert_allclose(dist.crps(y_new), expected)


def test_categories_reach_the_regressor_untouched_in_a_stream():
    X, y = data(160)
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "up", "down")})
    model = SplitCPS(HistGradientBoostingRegressor(max_iter=5))
    for rows in np.split(np.arange(160), [1, 2, 60]):
        model.partial_fit(frame.iloc[rows].astype({"kind": "category"}), y[rows])
    assert model.estimator_.is_categorical_.tolist() == [False, True]
    assert model.tuning_indices_.tolist() == list(range(100))


def test_the_default_takes_strings_and_missing_values():
    X, y = data(300)
    columns = {
        "x": np.where(X[:, 2] > 30, np.nan, X[:, 0]),
        "kind": np.where(X[:, 1] > 0, "a", "b"),
    }
    y = y + 200 * (X[:, 1] > 0)
    frames = pd.DataFrame(columns), pl.DataFrame(columns)
    found = [answers(SplitCPS().fit(frame, y), frame) for frame in frames]
    np.testing.assert_array_equal(*found)
    assert np.abs(found[0][:, 0] - y).mean() < 25


def test_objects_need_not_be_a_table():
    texts = [" ".join(["word"] * (row % 7) + ["other"]) for row in range(80)]
    y = np.arange(80) % 7 + np.random.default_rng(0).normal(size=80)
    model = SplitCPS(make_pipeline(CountVectorizer(), Ridge())).fit(texts, y)
    assert np.isfinite(model.predict_interval(["word word"], 0.8)).all()


@pytest.mark.parametrize(
    "settings",
    [{"estimator": "forest"}, {"scale": 2}, {"bins": 0}, {"calibration_size": 1.5}, {"prefit": 1}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        SplitCPS(**settings).fit(*data(9))


@pytest.mark.parametrize("model", [SplitCPS(), SplitCPS(make_pipeline(SimpleImputer(), Ridge()))])
@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_column_may_be_all_but_empty(model):
    X, y = data(200)
    X[1:, 2] = np.nan
    assert np.isfinite(answers(model.fit(X, y), X)).all()


@pytest.mark.parametrize("model", [SplitCPS(), SplitCPS(Ridge()), given_model(bins=2)])
def test_a_bad_chunk_of_a_warm_up_is_refused_at_once(model):
    X, y = data(150)
    frame = pd.DataFrame(X)
    model.partial_fit(frame[:10], y[:10])
    infinite = frame[10:20].copy()
    infinite.iloc[3, 0] = np.inf
    # Our own learner takes that word for a missing value.
    worded = [infinite.astype(object).replace(np.inf, "n/a")] * (model.estimator is not None)
    for bad in (infinite, *worded, X[10:20]):
        with pytest.raises(ValueError, match=r"infinity|n/a|same kind of table"):
            model.partial_fit(bad, y[10:20])
    assert model.partial_fit(frame[10:], y[10:]).n_samples_seen_ == 150


@pytest.mark.parametrize("wild", [[1e22, 1.0], [100.0, 1e-15]])
def test_one_wild_calibration_row_does_not_blur_the_rest(wild):
    X, y = np.tile([100.0, 1.0], (99, 1)), 100 + np.linspace(-1, 1, 99)
    X[0] = wild
    dist = given_model(scale=lambda X: X[:, 1]).fit(X, y).predict_distribution(X[1:2])
    np.testing.assert_allclose(np.ravel(dist.interval(0.9)), y[[4, 94]], rtol=1e-9)


def test_ties_survive_a_float32_regressor_asked_row_by_row():
    rng = np.random.default_rng(1)
    groups = rng.integers(4, size=700)
    X, y = rng.normal(size=(4, 12)).astype("f4")[groups], groups + (rng.random(700) < 0.03)
    model = SplitCPS(LinearRegression(), scale=None).fit(X[:600], y[:600])
    singly = [model.predict_distribution(X[[row]]).cdf_bounds(y[row]) for row in range(600, 700)]
    together = model.predict_distribution(X[600:]).cdf_bounds(y[600:])
    np.testing.assert_array_equal(np.hstack(singly), together)
