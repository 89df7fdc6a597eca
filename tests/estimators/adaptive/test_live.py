"""AdaptiveCPS in live use: updates, saving, threads, conventions and bad input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import LSPM, AdaptiveCPS, AutoCPS, Precomputed
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils import estimator_checks

from saved_objects import private_names

RNG = np.random.default_rng(0)
X = pd.DataFrame({"store": ["a", "b"] * 200, "horizon": 3, "late": 2, "x": RNG.normal(size=400)})
Y = 50 + X.x + RNG.normal(size=400)


def fitted(estimator=None, **settings):
    settings = {"series": ["store", "horizon"], "delay": "late", "bounds": (0, None), **settings}
    return AdaptiveCPS(estimator or LinearRegression(), **settings).fit(X[:300], Y[:300])


def answers(model):
    return model.predict_distribution(X[-2:]).breakpoints()


def test_predicting_changes_nothing():
    model = fitted()
    before = pickle.dumps(model)
    model.predict_distribution(X[300:].assign(store="new"))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("estimator", [Precomputed("x"), Ridge(), LSPM()])
def test_a_saved_model_resumes_exactly(estimator):
    model = fitted(estimator)
    dist = model.predict_distribution(X[300:340].replace({"store": {"b": "new"}}))
    model.update(dist[:10], Y[300:310])
    assert not private_names([model, dist, dist[3], 2 * dist])
    twin, saved = pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(dist))
    rows = 10 + RNG.permutation(30)[:20]
    model.update(dist[rows], Y.iloc[300 + rows])
    twin.update(saved[rows], Y.iloc[300 + rows])
    with pytest.raises(ValueError, match="already had its update"):
        twin.update(saved[2], Y[302])
    twin = pickle.loads(pickle.dumps(twin))
    first, second = (own.predict_online(X[340:], Y[340:], rng=0).pit for own in (model, twin))
    np.testing.assert_array_equal(first, second)
    assert saved.guarantee == "long-run"


def test_a_second_update_is_refused_within_the_window():
    model = AdaptiveCPS(Precomputed()).fit([0.0, 0.0], [1.0, -1.0])
    dist, y = model.predict_distribution(np.zeros(1001)), RNG.normal(size=1001)
    before = pickle.dumps(model.update(dist[:1000], y[:1000]))
    for rows in ([0], [1000, 999], [1000, 1000]):
        with pytest.raises(ValueError, match=r"already had its update|the same row twice"):
            model.update(dist[rows], y[rows])
    assert pickle.dumps(model) == before
    assert model.update(dist[1000], y[1000]).update(dist[0], y[0]).n_samples_seen_ == 1004


def test_labels_that_come_shuffled_or_never_do_no_harm():
    model, covered = AdaptiveCPS(Precomputed()).fit([0.0] * 20, RNG.normal(size=20)), []
    for day in range(200):
        dist, y = model.predict_distribution(np.zeros(10)), RNG.normal(day / 50, size=10)
        low, high = dist.interval(0.9)
        covered.append((low <= y) & (y <= high))
        rows = RNG.permutation(10)[:6]
        model.update(dist[rows], y[rows])
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_memory_stops_growing():
    model, sizes = AdaptiveCPS(Precomputed(), delay=3), []
    for steps in (2000, 50_000):
        model.predict_online(np.zeros(steps), RNG.normal(size=steps))
        model.update(model.predict_distribution(np.zeros(1000)), RNG.normal(size=1000))
        sizes.append(len(pickle.dumps(model)))
    assert max(sizes) < 32_000


def test_refit_keeps_the_series_and_their_distributions():
    model = fitted()
    dist, before = model.predict_distribution(X[300:302]), model._fitted.tracker
    model.refit(X, Y + 10 * X.x)
    assert model.estimator_.coef_[-1] == pytest.approx(11, abs=0.2)
    assert model._fitted.tracker is before
    assert model.update(dist, Y[300:302]).n_samples_seen_ == 302


def test_any_kind_of_table_gives_the_same_answers():
    model, rows = fitted(Precomputed("x")), X[-2:]
    for table in (
        pl.DataFrame(rows.to_dict("list")),
        rows.to_dict("records"),
        rows.to_dict("list"),
    ):
        np.testing.assert_array_equal(
            model.predict_distribution(table).breakpoints(), answers(model)
        )
    assert len(model.predict_distribution(X[:0])) == 0


def test_the_default_estimator_is_autocps():
    model = AdaptiveCPS(series="store").fit(X[:40], Y[:40])
    assert isinstance(model.estimator_, AutoCPS)
    assert np.abs(model.predict(X[40:42]) - 50).max() < 5


def test_scikit_learn_conventions():
    model = AdaptiveCPS(Ridge())
    estimator_checks.check_estimator(model, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency("AdaptiveCPS", model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delay": -1}, "whole number"),
        ({"delay": 1.5}, "whole number"),
        ({"delay": [1, 2]}, "no column's name"),
        ({"delay": "x"}, "delay has"),
        ({"delay": "store"}, "where a number is needed"),
        ({"delay": 1000}, "no label is known"),
        ({"series": "shop"}, "names the column 'shop'"),
        ({"levels": [0.0, 0.5]}, "strictly between"),
        ({"levels": [0.5, 0.5]}, "distinct"),
        ({"levels": [90]}, "between 0 and 1"),
        ({"bounds": (50, None)}, "outside bounds"),
        ({"estimator": "ridge"}, "pass a cps_rs estimator"),
        ({"estimator": Precomputed(["x", "late"])}, "a forecast is one"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(**settings)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, dist: model.update(dist, [1.0]), "one label for each"),
        (lambda model, dist: model.update(dist, [1.0, np.nan]), "have not come"),
        (lambda model, dist: model.update(dist, [1.0, np.inf]), "finite"),
        (lambda model, dist: model.update(dist, [1.0, -1.0]), "outside bounds"),
        (lambda model, dist: model.update(dist, Y[[1, 0]]), "another order"),
        (lambda model, dist: model.update(2 * dist, [1.0, 1.0]), "neither shifted nor scaled"),
        (lambda model, dist: model.update(X[:2], [1.0, 1.0]), "not issued by AdaptiveCPS"),
        (lambda model, dist: fitted(Ridge()).update(dist, [1.0, 1.0]), "another model"),
        (lambda model, dist: model.predict_online(X.assign(store=None), Y), "series is missing"),
        (lambda model, dist: model.predict_online(X.assign(x=np.nan), Y), "NaN"),
        (lambda model, dist: model.predict_online(X, Y, confidence=90), "between 0 and 1"),
        (lambda model, dist: model.predict_online(X.drop(columns="late"), Y), "missing"),
        (lambda model, dist: model.fit(X, Y, groups=X.store), "cannot honour groups"),
        (lambda model, dist: model.refit(X.assign(x=np.nan), Y), "NaN"),
    ],
)
def test_a_refused_call_loses_nothing(call, message):
    model = fitted()
    dist, before = model.predict_distribution(X[:2]), pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        call(model, dist)
    assert pickle.dumps(model) == before


def test_an_unfitted_model_says_what_it_needs():
    with pytest.raises(NotFittedError):
        AdaptiveCPS().predict_distribution(X)
    with pytest.raises(ValueError, match="call fit first, or give more rows"):
        AdaptiveCPS(Ridge()).predict_online(X[["x"]][:100], Y[:100])
    result = AdaptiveCPS(Ridge(), delay=2).predict_online(X[["x"]], Y, confidence=0.9)
    assert np.argmax(np.isfinite(result.interval[:, 0])) == 105


def test_each_row_of_a_batch_is_covered_where_errors_start_afresh_and_grow():
    rng, model, hits = np.random.default_rng(0), AdaptiveCPS(Precomputed()), []
    errors = rng.normal(size=(300, 100)) * np.sqrt(np.arange(1, 101))
    model.fit(np.zeros(100), errors[0])
    for labels in errors[1:]:
        dist = model.predict_distribution(np.zeros(100))
        low, high = dist.interval(0.9)
        hits.append((low <= labels) & (labels <= high))
        model.update(dist, labels)
    assert np.mean(hits[100:], axis=0)[:8].min() > 0.8
