"""Intervals that hold in groups that overlap."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cps_rs import LSPM, AdaptiveCPS, AutoCPS, CPSWarning, Precomputed, SplitCPS, evaluate
from cps_rs import predict_distribution as distribution_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

COLUMNS = ["sex", "site"]
few_rows = pytest.mark.filterwarnings("ignore:a finite 90% interval needs")


def data(n, seed=0, shares=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=n), "sex": rng.choice(["f", "m"], n)})
    X["site"] = rng.choice(len(shares), n, p=shares)
    return X, X.x + (1 + (X.sex == "f") + X.site) * rng.normal(size=n)


def given_model(**settings):
    return SplitCPS(Precomputed("x"), **settings)


@few_rows
@pytest.mark.parametrize("side", ["both", "upper"])
def test_it_is_the_hull_of_each_columns_bins(side):
    X, y = data(150)
    model, levels = given_model(within=COLUMNS).fit(X, y), [0.5, 0.8]
    each = [
        given_model(bins=bins).fit(X, y).predict_interval(X, levels, side=side)
        for bins in [None, *COLUMNS]
    ]
    hull = np.stack([np.min(each, axis=0)[:, 0], np.max(each, axis=0)[:, 1]], axis=1)
    assert_array_equal(model.predict_interval(X, levels, side=side), hull)
    dist = pickle.loads(pickle.dumps(model.predict_distribution(X)))
    assert_array_equal(np.stack(dist[::-2].interval(levels, side=side), axis=1), hull[::-2])
    assert_array_equal(dist.cdf(y), given_model().fit(X, y).predict_distribution(X).cdf(y))


@few_rows
@settings(max_examples=3, deadline=None)
@given(st.integers(0, 1000))
def test_each_row_of_a_bag_takes_its_turn_and_each_group_is_covered(seed):
    X, y = data(24, seed)
    y, is_covered = y.round(), np.empty(24, bool)
    for row in range(24):
        model = given_model(within=COLUMNS).fit(X.drop(row), y.drop(row))
        low, high = model.predict_interval(X[row : row + 1], 0.6)[0]
        is_covered[row] = low <= y[row] <= high
    assert all(pd.Series(is_covered).groupby(X[own]).mean().min() >= 0.6 for own in COLUMNS)


def test_an_assurance_is_shared_among_the_columns_and_their_groups():
    X, y = data(1500)
    found = given_model(within=COLUMNS).fit(X, y).predict_interval(X, assurance=0.88)
    each = [
        given_model(bins=bins).fit(X, y).predict_interval(X, assurance=assurance)
        for bins, assurance in [(None, 0.88), ("sex", 0.97), ("site", 0.98)]
    ]
    assert_array_equal(found.T, [np.min(each, axis=0)[:, 0], np.max(each, axis=0)[:, 1]])


@few_rows
def test_streams_batches_and_saved_models_agree():
    X, y = data(80)
    asked = {"confidence": [0.5, 0.7], "side": "lower"}
    streamed, stepped = (given_model(within=COLUMNS).fit(X[:60], y[:60]) for _ in range(2))
    result = streamed.predict_online(X[60:], y[60:], quantiles=[0.2, 0.6], **asked)
    for step, row in enumerate(slice(at, at + 1) for at in range(60, 80)):
        dist = stepped.predict_distribution(X[row])
        assert_array_equal(result.interval[step], np.vstack(dist.interval(**asked)))
        assert_array_equal(result.quantiles[step], dist.quantile([0.2, 0.6])[0])
        stepped = pickle.loads(pickle.dumps(stepped.partial_fit(X[row], y[row])))
    whole = given_model(within=COLUMNS).partial_fit(X, y).predict_interval(X, 0.7)
    for model in (streamed, stepped):
        assert_array_equal(model.predict_interval(X, 0.7), whole)


@pytest.mark.parametrize("model", [LSPM(), AdaptiveCPS(Precomputed())], ids=str)
def test_any_stream_takes_a_side_and_quantiles(model):
    X, y = data(301)
    X, y = X[["x"]].to_numpy(), y.to_numpy()
    dist = model.fit(X[:300], y[:300]).predict_distribution(X[300:])
    result = model.predict_online(X[300:], y[300:], confidence=0.9, side="upper", quantiles=0.3)
    assert_allclose(result.interval, np.column_stack(dist.interval(0.9, side="upper")))
    assert_allclose(result.quantiles, dist.quantile(0.3))
    assert (evaluate(result).side, evaluate(result).infinite) == ("upper", 0)


def test_our_own_model_keeps_its_other_answers():
    X, y = data(400)
    plain, grouped = (
        SplitCPS(within=own, calibration_size=0.5).fit(X, y) for own in (None, COLUMNS)
    )
    grouped = pickle.loads(pickle.dumps(grouped))
    for model in (plain, grouped):
        model.partial_fit(*data(20, 1))
    assert_array_equal(grouped.predict(X), plain.predict(X))
    wide, narrow = (np.diff(model.predict_interval(X)) for model in (grouped, plain))
    assert np.all(wide >= narrow)
    assert narrow.mean() < wide.mean() < np.inf


@pytest.mark.parametrize("setting", ["within", "bins"])
def test_rare_groups_get_more_ranked_rows_which_have_no_say_in_that(setting):
    X, y = data(1000, shares=(0.92, 0.08))
    X, y = X[["x", "site"]].to_numpy(), y.to_numpy()
    model = SplitCPS(LinearRegression(), scale=None, **{setting: [1]})
    tuning = model.fit(X, y).tuning_indices_
    assert 500 < len(tuning) < 750
    assert np.isfinite(model.predict_interval(X)).all()
    X[np.delete(np.arange(1000), tuning), 1] = 0
    with pytest.warns(CPSWarning, match="=1.0 has 0.*calibration_size"):
        assert_array_equal(model.fit(X, y).tuning_indices_, tuning)


def test_a_group_with_too_few_rows_is_named():
    X, y = data(40)
    with pytest.warns(CPSWarning, match="sex='f' has"):
        model = AutoCPS(["linear"], within="sex").fit(X, y)
    assert "in sex=" in str(model.predict_distribution(X))
    new = given_model(within=COLUMNS).fit(*data(400)).predict_distribution(X[:1].assign(site=7))
    assert np.isinf(new.interval()).all()
    assert "There are 0 in site=7" in str(new)


@pytest.mark.parametrize("within", ["age", 1.5, [["sex"]]])
def test_a_bad_setting_is_named(within):
    with pytest.raises(ValueError, match="within"):
        given_model(within=within).fit(*data(40))


def test_groups_that_come_one_by_one_are_all_known():
    X, y = data(120)
    model = given_model().fit(X[:100], y[:100], groups=range(100))
    for row in range(100, 115):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[:1], y[:1], groups=[row])))
    assert len(model._fitted.new_groups)
    for row in range(95, 115):
        with pytest.raises(ValueError, match="already seen"):
            model.partial_fit(X[:1], y[:1], groups=[row])


def test_a_search_that_drops_the_groups_says_so(recwarn):
    X, y = data(200)
    search = GridSearchCV(given_model(), {"scale": [None]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=True):
        distribution_of(search.fit(X, y, groups=X.index // 2), X)
    assert not recwarn
    with pytest.warns(CPSWarning, match="groups did not reach"):
        distribution_of(search.fit(X, y, groups=X.index // 2), X)


@pytest.mark.parametrize("column", [np.arange(900), pd.date_range("2020", periods=900)])
def test_a_column_that_parts_the_target_from_the_training_rows_is_named(column):
    X, y = data(900)
    X["stamp"] = column
    with pytest.warns(CPSWarning) as caught:
        given_model().fit(X[:600], y[:600], X_target=X[600:])
    assert any("infinite. Their 'stamp' lies outside" in str(own.message) for own in caught)
