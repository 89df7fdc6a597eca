"""Each kind of output of SplitCPS, with every setting and call, and its refusals."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import Precomputed, SplitCPS
from scipy import stats
from sklearn.base import clone

from systems import answers

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def data(rows, seed=0):
    """The columns are a mean, a deviation that is half the true one, and a group."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=rows), rng.uniform(0.1, 1, rows), np.arange(rows) % 2])
    return X, X[:, 0] + 2 * X[:, 1] * rng.normal(size=rows)


def point(X):
    return X[:, 0]


def mean_std(X):
    return X[:, 0], X[:, 1]


def quantiles(X):
    return X[:, :1] + X[:, 1:2] * stats.norm.ppf(LEVELS)


def samples(X):
    return X[:, :1] + X[:, 1:2] * np.random.default_rng(0).normal(size=200)


def distribution(X):
    return stats.norm(X[:, 0], X[:, 1])


KINDS = {kind.__name__: kind for kind in (point, mean_std, quantiles, samples, distribution)}
every_kind = pytest.mark.parametrize("kind", KINDS)


def make(kind, estimator=None, **settings):
    levels = LEVELS if kind == "quantiles" else None
    return SplitCPS(estimator or KINDS[kind], output=kind, levels=levels, **settings)


@pytest.mark.parametrize("kind", list(KINDS)[1:])
def test_a_base_that_is_too_narrow_becomes_the_true_law(kind):
    new = np.array([[0.0, 0.2, 0], [3.0, 0.9, 0]])
    dist = make(kind).fit(*data(8000)).predict_distribution(new)
    standard = (dist.quantile([0.05, 0.3, 0.5, 0.95]) - new[:, :1]) / (2 * new[:, 1:2])
    np.testing.assert_allclose(standard, [stats.norm.ppf([0.05, 0.3, 0.5, 0.95])] * 2, atol=0.1)
    np.testing.assert_allclose(dist.std(), 2 * new[:, 1], rtol=0.1)


@every_kind
def test_precomputed_output_equals_the_model_that_gave_it(kind):
    (X, y), (new, _), output = data(50), data(2, seed=1), KINDS[kind]
    model = clone(make(kind, Precomputed())).fit(output(X), y)
    np.testing.assert_array_equal(answers(model, output(new)), answers(make(kind).fit(X, y), new))


@every_kind
def test_bins_rank_each_group_by_itself(kind):
    X, y = data(80)
    model, own = make(kind, bins=[2]).fit(X, y), X[:, 2] == 1
    alone = make(kind).fit(X[own], y[own])
    np.testing.assert_allclose(answers(model, X[own]), answers(alone, X[own]))


@every_kind
def test_bins_of_the_prediction_mend_a_bias_that_depends_on_it(kind):
    X, y = data(3000)
    y = y + 5 * np.sign(X[:, 0])
    model = make(kind, Precomputed(), bins=2).fit(KINDS[kind](X), y)
    medians = model.predict_distribution(KINDS[kind](np.array([[-1, 0.5], [1, 0.5]]))).median()
    np.testing.assert_allclose(medians, [-6, 6], atol=1.5)


@every_kind
def test_bounds_clip_distributions_and_refuse_labels(kind):
    X, y = data(60)
    y, model = y.clip(-1, 2), make(kind, bounds=(-1, 2))
    dist = model.fit(X, y).predict_distribution(X)
    points = make(kind).fit(X, y).predict_distribution(X).breakpoints().clip(-1, 2)
    np.testing.assert_allclose(dist.mean(), points.mean(axis=1))
    np.testing.assert_allclose(dist.std(), points.std(axis=1), atol=1e-9)
    spread = np.abs(points[:, None] - points[:, :, None]).mean(axis=(1, 2))
    crps = np.abs(points.T - y).mean(axis=0) - spread / 2
    np.testing.assert_allclose(dist.crps(y), crps, atol=1e-15)
    assert np.unique(dist.interval(0.999)).tolist() == [-1, 2]
    with pytest.raises(ValueError, match=r"row 1.*bounds"):
        model.partial_fit(X[:2], [0, 3])


@every_kind
def test_a_limit_at_the_last_breakpoint_leaves_no_deviation(kind):
    X, y = data(60)
    dist = make(kind).fit(X, y).predict_distribution(X)
    for ulps in range(20):
        last = dist.breakpoints()[:, -1]
        np.testing.assert_allclose(
            dist.clip(last + ulps * np.spacing(abs(last))).std(), 0, atol=1e-9
        )


@every_kind
def test_chunks_streams_and_saved_models_agree_with_one_fit(kind):
    X, y = data(40)
    X[::3, :2], y[::3] = [1, 1e-300], 1
    expected, chunked, streamed = answers(make(kind).fit(X, y), X), make(kind), make(kind)
    for rows in np.split(np.arange(40), [1, 3, 20]):
        chunked = pickle.loads(pickle.dumps(chunked.partial_fit(X[rows], y[rows])))
    result = streamed.predict_online(X, y, confidence=0.8, crps=True, tau=0.3)
    for model in (chunked, streamed):
        np.testing.assert_array_equal(answers(model, X), expected)
    dist = make(kind).fit(X[:38], y[:38]).predict_distribution(X[38:39])
    dist = pickle.loads(pickle.dumps(dist))
    np.testing.assert_allclose(
        [result.pit[38], result.crps[38], *result.interval[38]],
        np.ravel([dist.cdf(y[38], 0.3), dist.crps(y[38]), *dist.interval(0.8)]),
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_of_a_frame_are_found_by_name_with_their_levels_in_any_order(frame):
    X, y = data(60)
    table = frame({"shop": ["a", "b"] * 30, **dict(zip("vwxyz", quantiles(X).T, strict=True))})
    levels = [LEVELS[at] for at in (2, 0, 1, 4, 3)]
    model = SplitCPS(Precomputed(list("xvwzy")), output="quantiles", levels=levels, bins="shop")
    expected = answers(make("quantiles", bins=[2]).fit(X, y), X)
    np.testing.assert_array_equal(answers(model.fit(table, y), table), expected)


@pytest.mark.skipif(not hasattr(stats, "Normal"), reason="needs SciPy 1.15")
def test_scipys_newer_distributions_work():
    X, y = data(30)
    model = make("distribution", lambda X: stats.Normal(mu=X[:, 0], sigma=X[:, 1])).fit(X, y)
    np.testing.assert_allclose(answers(model, X), answers(make("distribution").fit(X, y), X))


@pytest.mark.parametrize("kind", ["point", "quantiles", "samples"])
def test_a_precomputed_tuple_holds_columns_or_single_numbers(kind):
    X, y = data(30)
    output = KINDS[kind](X)
    model = make(kind, Precomputed()).fit(tuple(output.T), y)
    expected = answers(make(kind).fit(X, y), X[:5])
    np.testing.assert_array_equal(answers(model, tuple(output[:5].T)), expected)


def test_columns_may_be_a_pandas_index():
    table = pd.DataFrame({"other": 0, "mean": [1.0, 2.0], "sd": 1.0})
    model = make("mean_std", Precomputed(table.columns[1:])).fit(table, [0, 1])
    assert model.predict(table).tolist() == [1, 2]


def test_the_number_of_draws_may_change():
    X, y = data(60)
    model = make("samples", Precomputed()).fit(samples(X), y)
    rows = [own[: 5 + row] for row, own in enumerate(samples(X[:3]))]
    singly = [answers(model, own[None]) for own in rows]
    np.testing.assert_array_equal(answers(model, rows), np.vstack(singly))
    np.testing.assert_array_equal(answers(model, pd.Series(rows)), np.vstack(singly))
    for bad in ([], [1.0, np.nan]):
        with pytest.raises(ValueError, match="row 3"):
            model.predict_distribution([*rows, bad])


def one_each(X):
    return [stats.norm(mean, deviation) for mean, deviation in X[:, :2]]


@pytest.mark.parametrize(
    ("estimator", "form"),
    [
        (Precomputed(), one_each),
        (Precomputed(), lambda X: tuple(one_each(X))),
        (Precomputed(), lambda X: np.array(one_each(X))),
        (Precomputed(), lambda X: pd.Series(one_each(X))),
        (Precomputed("law"), lambda X: pd.DataFrame({"law": one_each(X), "other": 1})),
        (Precomputed(), lambda X: stats.norm(X[:, :1], X[:, 1:2])),
        (lambda X: stats.norm(X[:, :1], X[:, 1:2]), np.asarray),
    ],
)
def test_distributions_come_in_many_forms(estimator, form):
    # As many rows as a distribution has levels, so that a column would broadcast against them.
    X, y = data(63)
    model = make("distribution", estimator).fit(form(X), y)
    expected = answers(make("distribution").fit(X, y), X[:2])
    np.testing.assert_allclose(answers(model, form(X[:2])), expected)


@every_kind
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("bins", [None, 2])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_output_that_is_not_finite_is_refused_by_row(kind, bad, bins):
    X, y = data(40)
    model = make(kind, bins=bins).fit(X, y)
    before = answers(model, X)
    for row in [*model.tuning_indices_[-1:], 37]:
        spoiled = X.copy()
        spoiled[row, 0] = bad
        for call in (
            make(kind, bins=bins).fit,
            make(kind, bins=bins).partial_fit,
            model.partial_fit,
            model.predict_online,
            lambda X, y: model.predict_distribution(X),
        ):
            with pytest.raises(ValueError, match=rf"output has \w+ at row {row}\b.*the model must"):
                call(spoiled, y)
    np.testing.assert_array_equal(answers(model, X), before)


def test_a_bad_distribution_in_a_list_is_refused_by_row():
    with pytest.raises(ValueError, match="NaN at row 2"):
        make("distribution", one_each).fit(np.array([[0, 1], [0, 1], [0, -1]]), [0, 1, 2])


def test_a_bad_column_of_a_frame_is_named():
    table = pd.DataFrame({"mean": [0.0, 1.0, 2.0], "sd": [1.0, np.nan, 1.0]})
    with pytest.raises(ValueError, match="NaN at row 1, column 'sd'"):
        make("mean_std", Precomputed(["mean", "sd"])).fit(table, [0, 1, 2])
    with pytest.raises(ValueError, match=r"Precomputed.*'std'"):
        make("mean_std", Precomputed(["mean", "std"])).fit(table, [0, 1, 2])


@pytest.mark.parametrize("bins", [None, 2])
def test_a_negative_deviation_is_refused_by_row(bins):
    X, y = data(40)
    for row in (0, 11, 23, 39):
        spoiled = X.copy()
        spoiled[row, 1] = -1
        with pytest.raises(ValueError, match=rf"deviation has -1.0 at row {row};"):
            make("mean_std", bins=bins).fit(spoiled, y)


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (quantiles, {"output": "quantiles"}, "levels and output"),
        (quantiles, {"levels": LEVELS}, "levels and output"),
        (quantiles, {"output": "quantiles", "levels": [0.1, 0.9]}, "5 numbers.*levels has 2"),
        (quantiles, {"output": "quantiles", "levels": [5, 25, 50, 75, 95]}, "levels has 5.0"),
        (quantiles, {"output": "quantiles", "levels": [0.5] * 5}, "distinct levels"),
        (quantiles, {"output": "quantiles", "levels": []}, "levels is"),
        ([point] * 3, {"output": "quantiles", "levels": LEVELS}, "5 values for 3 models"),
        (quantiles, {}, 'output is "point"'),
        (distribution, {}, 'output="distribution"'),
        (point, {"output": "mean_std"}, "return_std"),
        (lambda X: list(mean_std(X)), {"output": "mean_std"}, "tuple of columns"),
        (point, {"output": "samples"}, "a row of draws"),
        (point, {"output": "distribution"}, "no ppf"),
        (Precomputed(), {"output": "distribution"}, "no ppf"),
        (point, {"output": "interval"}, "output"),
        (mean_std, {"output": "mean_std", "scale": point}, "scale is given"),
        (lambda X: quantiles(X).T, {"output": "samples"}, r"shape \(5, 9\)"),
        (Precomputed(), {"response_method": "pred_dist"}, "pred_dist"),
        (point, {"response_params": ["return_std"]}, "response_params"),
    ],
)
def test_settings_that_do_not_fit_the_output_are_named(estimator, settings, message):
    with pytest.raises(ValueError, match=message):
        SplitCPS(estimator, **settings).fit(*data(9))
