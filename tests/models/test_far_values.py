"""A few absurd training values must not spoil what the other rows teach."""

import numpy as np
import pytest
from cps_rs import AutoCPS, CPSWarning, SplitCPS

from learners import every_learner, pinball, shop, smooth

pytestmark = pytest.mark.filterwarnings("ignore:y has labels far")


@every_learner
@pytest.mark.parametrize("wild", [[1e4], [-1e8], [99999.0] * 6, [1e3, 1e30, -1e300]], ids=str)
@pytest.mark.parametrize("table", [shop, smooth])
def test_wild_tuning_labels_do_no_harm(make, wild, table):
    (X, y), new = table(300), table(500, seed=1)
    clean = make().fit(X, y)
    y = y.copy()
    y[clean.tuning_indices_[: len(wild)]] = wild
    assert pinball(make().fit(X, y), *new) < 1.2 * pinball(clean, *new)


@every_learner
def test_far_labels_are_named_with_their_rows(make):
    X, y = shop(300)
    rows = make().fit(X, y).tuning_indices_[[3, 40]]
    y[rows] = 99999, -123456
    with pytest.warns(CPSWarning, match=f"99999 at row {rows[0]}, -123456 at row {rows[1]}"):
        make().fit(X, y)


@every_learner
def test_large_labels_that_the_columns_explain_are_learned(make):
    X, y = shop(900)
    is_rare = np.arange(900) % 50 == 0
    X, y = X.assign(town=X.town.mask(is_rare, "Monaco")), y + 1000 * is_rare
    np.testing.assert_allclose(make().fit(X, y).predict(X[is_rare]), y[is_rare], rtol=0.2)


def test_a_huge_label_at_the_end_of_a_trend_is_learned():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(200, 1))
    X[AutoCPS().fit(X, X[:, 0]).tuning_indices_[0]] = 500
    y = 3 * X[:, 0] * np.exp(rng.normal(size=200) / 20)
    assert AutoCPS().fit(X, y).predict([[400.0]])[0] > 5 * np.sort(y)[-2]


@pytest.mark.parametrize("wild", [[1e9], [1e4, -1e300], [-999.0] * 15], ids=str)
@pytest.mark.parametrize("members", ["auto", ["linear"]])
def test_wild_values_in_a_column_leave_it_of_use_to_the_smooth_members(members, wild):
    rng = np.random.default_rng(0)
    X = rng.uniform(20, 60, size=(900, 4))
    y = X.sum(axis=1) + 3 * rng.normal(size=900)
    clean = AutoCPS(members).fit(X[:400], y[:400])
    X[clean.tuning_indices_[: len(wild)], 0] = wild
    dirty = AutoCPS(members).fit(X[:400], y[:400])
    assert pinball(dirty, X[400:], y[400:]) < 1.1 * pinball(clean, X[400:], y[400:])


@pytest.mark.parametrize("members", ["auto", ["linear"]])
def test_a_far_value_that_the_labels_follow_is_no_code(members):
    rng = np.random.default_rng(0)
    doses = rng.choice([0, 1, 2, 5, 50.0], size=(400, 1))
    model = AutoCPS(members).fit(doses, doses[:, 0] + rng.normal(size=400) / 3)
    np.testing.assert_allclose(model.predict_distribution([[49.9], [50.1]]).median(), 50, atol=1)


@every_learner
@pytest.mark.parametrize("count", [1, 10])
@pytest.mark.parametrize("sign", [1, -1])
def test_wild_labels_beyond_a_cap_or_a_floor_do_no_harm(make, sign, count):
    X, y = shop(900)
    y = sign * np.minimum(y, np.quantile(y, 0.4))
    clean = make().fit(X[:400], y[:400])
    y[clean.tuning_indices_[:count]] = sign * 99999
    new = X[400:], y[400:]
    assert pinball(make().fit(X[:400], y[:400]), *new) < 1.3 * pinball(clean, *new)


@pytest.mark.parametrize("wild", [9_999_999, -999])
def test_counts_stay_counts_beside_a_wild_label(wild):
    X, y = shop(400)
    y = np.random.default_rng(0).poisson(y / 20).astype(float)
    y[AutoCPS().fit(X, y).tuning_indices_[0]] = wild
    ends = AutoCPS().fit(X, y).predict_interval(X)
    np.testing.assert_array_equal(ends, np.abs(ends).round())


@pytest.mark.parametrize("members", ["auto", ["linear"]])
@pytest.mark.parametrize("oddity", [3.0, np.nan])
def test_slopes_that_cancel_do_not_blow_up_an_odd_row(members, oddity):
    """The label is a small party's votes, which the total less the large parties' gives away."""
    rng = np.random.default_rng(0)
    votes = rng.uniform(1, 2, size=(250, 3)) * [1e5, 1e5, 100]
    votes[200:, 0] *= 3
    X, y = np.column_stack([votes[:, :2], votes.sum(axis=1)]), votes[:, 2].round()
    X[200:, 1] *= oddity / 3
    means = AutoCPS(members).fit(X[:200], y[:200]).predict(X[200:])
    assert np.abs(means - 150).max() < 200


def test_a_heavy_weight_does_not_make_a_wild_label_common():
    (X, y), new, weights = shop(400), shop(500, seed=1), np.ones(400)
    clean = SplitCPS().fit(X, y)
    y[clean.tuning_indices_[0]], weights[clean.tuning_indices_[0]] = 99999, 100
    dirty = SplitCPS().fit(X, y, sample_weight=weights)
    assert pinball(dirty, *new) < 1.2 * pinball(clean, *new)
