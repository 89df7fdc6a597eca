"""Exposures, weights and monotone effects."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cps_rs import AutoCPS
from cps_rs.testing import check_r1a, check_r1b, check_r2
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.utils.validation import has_fit_parameter

KINDS = ["count", "amount", "cents", "sales"]
GRADES = pd.CategoricalDtype(["low", "fair", "good", "top"], ordered=True)


def book(kind, rows, seed=0):
    """Policies, their labels, and their true means."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "years": rng.uniform(0.05, 1, rows),
            "bonus": rng.integers(10, size=rows),
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows),
            "grade": pd.Categorical.from_codes(rng.integers(4, size=rows), dtype=GRADES),
        }
    )
    rate = {"sales": 300}.get(kind, 0.6) * np.exp(-X.bonus / 8 + (X.town == "Bath") / 2)
    counts, size = rng.poisson(rate * X.years), {"count": 1}.get(kind, 1000)
    y = counts if kind == "count" else rng.gamma(2 * counts, size / 2)
    return X, y.round() if kind == "cents" else y, (size * rate * X.years).to_numpy()


@pytest.mark.parametrize("kind", KINDS)
def test_the_distribution_follows_the_exposure(kind):
    (X, y, _), (new, labels, truth) = book(kind, 3000), book(kind, 2000, seed=1)
    model = pickle.loads(pickle.dumps(AutoCPS(exposure="years").fit(X, y)))
    assert np.abs(model.predict(new) - truth).mean() < 0.12 * truth.mean()
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.01)
    dist = model.predict_distribution(new)
    assert (
        np.mean(
            np.less_equal(*np.array([dist.interval(0.9)[0], labels]))
            & (labels <= dist.interval(0.9)[1])
        )
        > 0.86
    )
    for years in (0.001, 0.1, 1.5):
        own = model.predict_distribution(new[:100].assign(years=years))
        assert_allclose(own.mean(), years * dist[:100].mean() / new.years[:100], rtol=1e-12)
        assert_allclose(own.expect(lambda label: label), own.mean(), rtol=1e-9)
        if kind != "sales":
            claims = truth[:100] / new.years[:100] * years / {"count": 1}.get(kind, 1000)
            assert own.crisp.sf(0).mean() == pytest.approx(-np.expm1(-claims).mean(), rel=0.15)
        if kind in ("count", "cents"):
            assert not np.any(own.quantile([0.5, 0.95]) % 1)
            assert not np.any(own.sample(50, rng=0) % 1)


@pytest.mark.parametrize("kind", ["count", "amount"])
def test_no_exposure_is_a_certain_zero(kind):
    X, y, _ = book(kind, 300)
    X.loc[:20, "years"], y[:21] = 0, 0
    model = AutoCPS(exposure="years").fit(X, y)
    dist = model.predict_distribution(X[:3])
    for answer in (
        dist.mean(),
        dist.std(),
        dist.interval(0.9999),
        dist.tail_mean(0.99),
        dist.sf(0),
    ):
        assert_array_equal(answer, 0)
    y[5] = 2
    for learn in (model.fit, model.partial_fit, model.predict_online):
        with pytest.raises(ValueError, match="2 at row 5, where the exposure 'years' is 0"):
            learn(X, y)


def test_later_rows_move_the_level():
    (X, y, _), (later, more, _) = book("amount", 500), book("amount", 1500, seed=1)
    model = AutoCPS(exposure="years").fit(X, y).partial_fit(later, 3 * more)
    assert model.predict(pd.concat([X, later])).sum() == pytest.approx(y.sum() + 3 * more.sum())


@pytest.mark.parametrize("kind", ["count", "amount"])
@settings(max_examples=3)
@given(seed=st.integers(0, 2**16), stray=st.sampled_from([0.0, 0.5, 1e7]))
def test_q_is_exact_with_an_exposure(kind, seed, stray):
    X, y, _ = book(kind, 30, seed)
    y = y.astype(float)
    X.loc[::7, "years"], y[::7], y[-1] = 0, 0, stray
    model = AutoCPS(exposure="years", calibration_size=5)
    for check in (check_r1a, check_r1b, check_r2):
        check(model, X, y)


@pytest.mark.parametrize("exposure", [None, "years"])
@settings(max_examples=6)
@given(
    kind=st.sampled_from(KINDS),
    seed=st.integers(0, 2**16),
    directions=st.tuples(*[st.sampled_from([1, -1])] * 2),
)
def test_no_answer_moves_against_a_monotone_column(exposure, kind, seed, directions):
    X, y, _ = book(kind, 400, seed)
    y = y * (1 + np.sin(X.bonus) ** 2) if seed % 2 else y
    monotone = dict(zip(["bonus", "grade"], directions, strict=True))
    model = AutoCPS(exposure=exposure, monotone=monotone, bins="town").fit(X, y)
    grids = {
        "bonus": np.linspace(-5, 15, 41),
        "grade": pd.Categorical(GRADES.categories, dtype=GRADES),
    }
    levels = [0.001, 0.05, 0.3, 0.5, 0.8, 0.95, 0.9999]
    for column, grid in grids.items():
        rows = X.iloc[np.arange(5).repeat(len(grid))].assign(**{column: np.tile(grid, 5)})
        dist = model.predict_distribution(rows)
        found = np.column_stack(
            [dist.mean(), dist.quantile(levels[1:-1]), dist.crisp.quantile(levels)]
        )
        steps = monotone[column] * np.diff(
            found.clip(-1e300, 1e300).reshape(5, len(grid), -1), axis=1
        )
        assert steps.min() >= -1e-9 * np.ptp(y)


def test_a_true_constraint_costs_no_sharpness():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(3000, 3))
    y = np.tanh(2 * X[:, 0]) - X[:, 1] ** 3 / 4 + np.sin(2 * X[:, 2]) + rng.normal(size=3000) / 2
    free, held = (
        AutoCPS(["forest"], monotone=own)
        .fit(X[:1000], y[:1000])
        .predict_distribution(X[1000:])
        .crps(y[1000:])
        for own in (None, {0: 1, 1: -1})
    )
    assert held.mean() <= free.mean()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"exposure": "days"}, "exposure names the column 'days'"),
        ({"exposure": "town"}, "the exposure 'town'"),
        ({"exposure": [1.0]}, "name of a column"),
        ({"monotone": {"age": 1}}, "monotone names the column 'age'"),
        ({"monotone": {"town": 1}}, "'town', which is not ordered"),
        ({"monotone": {"bonus": 2}}, "1 or -1"),
        ({"monotone": {"bonus": 1}, "members": ["boost", Ridge()]}, "regressor"),
        ({"monotone": {"bonus": 1}, "bins": 3}, "bins"),
        ({"monotone": {"bonus": 1}, "bins": "bonus"}, "bins both name"),
        ({"monotone": {"bonus": 1}, "within": ["bonus"]}, "within both name"),
        ({"monotone": {"bonus": 1}, "likelihood_ratio": len}, "likelihood_ratio"),
        ({"monotone": {"years": 1}, "exposure": "years"}, "exposure both name"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(given, cause):
    with pytest.raises(ValueError, match=cause):
        AutoCPS(**given).fit(*book("amount", 200)[:2])


@pytest.mark.parametrize(
    "given", [{"members": ["forest"]}, {"exposure": "years"}, {"monotone": {"bonus": -1}}], ids=str
)
def test_weights_move_the_estimates_and_not_the_ranks(given):
    X, y, _ = book("count", 1000)
    weights = 1 + 4.0 * (y > 0)
    model = AutoCPS(**given).fit(X, y, sample_weight=weights)
    assert has_fit_parameter(model, "sample_weight")
    assert np.average(model.predict(X), weights=weights) == pytest.approx(
        np.average(y, weights=weights), rel=0.08
    )
    assert model.effective_rows_ == 100


@pytest.mark.parametrize("seed", range(3))
def test_a_few_rows_of_many_policies_each_get_their_own_rates(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": np.arange(44) % 4, "holders": rng.integers(50, 3000, 44)})
    rates = 0.2 * np.exp(-X.age / 4)
    model = AutoCPS(exposure="holders").fit(X, rng.poisson(rates * X.holders))
    np.testing.assert_allclose(model.predict(X.assign(holders=1)), rates, rtol=0.12)
