"""A wild label among the ranked rows keeps its rank, and stays out of every mean."""

import pickle

import numpy as np
import pytest
from cps_rs import AutoCPS, Precomputed, SplitCPS
from cps_rs.testing import check_r1a, check_r2
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from learners import pinball, shop, smooth

QUANTILES = SplitCPS(Precomputed(), output="quantiles", levels=[0.1, 0.5, 0.9])


def forecasts(rows, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-2, 2, rows)
    return np.add.outer(centres, [-0.13, 0, 0.13]), centres + rng.normal(size=rows) / 10


def counts(rows, seed=0):
    X, y = shop(rows, seed=seed)
    return X, np.random.default_rng(seed).poisson(y / 20).astype(float)


CASES = {
    "kernel": (AutoCPS(), smooth),
    "mixture": (AutoCPS(["forest"]), shop),
    "counts": (AutoCPS(["forest"]), counts),
    "bins": (AutoCPS(["forest"], bins=2), shop),
    "weights": (AutoCPS(["forest"], likelihood_ratio=lambda X: 3 + X[0].to_numpy()), smooth),
    "split": (SplitCPS(), shop),
    "split_unscaled": (SplitCPS(scale=None), shop),
    "split_own_scale": (SplitCPS(scale=lambda X: 1e-6 * (3 + X[0].to_numpy())), smooth),
    "quantiles": (QUANTILES, forecasts),
}
every_case = pytest.mark.parametrize(("template", "table"), CASES.values(), ids=CASES)


def with_ranked(template, X, y, wild):
    """The model of the clean labels, and that with the first ranked ones replaced."""
    clean, y = clone(template).fit(X, y), y.copy()
    y[np.delete(np.arange(len(y)), clean.tuning_indices_)[: len(wild)]] = wild
    return clean, clone(template).fit(X, y)


@every_case
@pytest.mark.parametrize("wild", [[99999.0], [-1e300], [9999.0] * 3, [1e4, -1e5, 1e30]], ids=str)
def test_means_and_scores_are_those_of_the_clean_labels(template, table, wild):
    (clean, dirty), (X, y) = with_ranked(template, *table(400), wild), table(300, seed=1)
    wanted, found = clean.predict_distribution(X), dirty.predict_distribution(X)
    spread = wanted.std()
    assert np.all(np.abs(dirty.predict(X) - clean.predict(X)) < 0.5 * spread)
    assert np.all(np.abs(found.mean() - wanted.mean()) < 0.5 * spread)
    np.testing.assert_allclose(found.std().mean(), spread.mean(), rtol=0.15)
    np.testing.assert_allclose(found.crps(y).mean(), wanted.crps(y).mean(), rtol=0.05)
    assert np.abs(found.sample(50)).max() < 3 * np.abs(y).max()


@every_case
def test_the_crisp_distribution_is_the_breakpoints_with_their_masses(template, table):
    (_, dirty), (X, y) = with_ranked(template, *table(400), [-1e6, 1e6, 1e7]), table(9, seed=1)
    dist = dirty.predict_distribution(X)
    for at in range(len(y)):
        row = dist[at : at + 1]
        points, masses = row.breakpoints()[0], row.masses()[0]
        np.testing.assert_array_equal(masses == 0, np.abs(points) > 1e4)
        crps = (
            masses @ np.abs(points - y[at]) - masses @ np.abs(points - points[:, None]) @ masses / 2
        )
        mean = masses @ points
        wanted = [1, mean, mean, mean, masses @ (points - mean) ** 2, crps]
        found = [
            row.mean(),
            row.tail_mean(0.0),
            row.expect(lambda y: y),
            row.var(),
            row.crps(y[at]),
        ]
        np.testing.assert_allclose(np.append(masses.sum(), found), wanted, rtol=1e-9, atol=1e-12)
    assert np.nanmax(dist.breakpoints()) > 1e6


@pytest.mark.parametrize("name", ["kernel", "mixture", "split", "quantiles"])
def test_a_wild_label_in_a_stream_is_left_out_before_and_after_saving(name):
    template, table = CASES[name]
    model, X = clone(template).fit(*table(400)), table(50, seed=1)[0]
    wanted = model.predict_distribution(X).mean()
    model.partial_fit(X[:1], [1e9])
    for own in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(own.predict_distribution(X).mean(), wanted, rtol=1e-9)
        own.partial_fit(X[1:2], [-1e9])
        np.testing.assert_allclose(own.predict_distribution(X).mean(), wanted, rtol=1e-9)


@given(
    st.lists(st.sampled_from([3.0, 9.0, -40.0, 50.0, 60.0, 70.0, 80.0, 1e4]), max_size=8), st.data()
)
def test_what_is_wild_does_not_depend_on_the_order_or_on_earlier_questions(far, data):
    X, y = forecasts(80)
    y[: len(far)] = far
    stream = clone(QUANTILES)
    for rows in np.array_split(data.draw(st.permutations(range(80))), 16):
        found = stream.partial_fit(X[rows], y[rows]).predict(X[:3])
    np.testing.assert_allclose(found, clone(QUANTILES).fit(X, y).predict(X[:3]), rtol=1e-12)


def test_a_bin_without_a_wild_label_leaves_nothing_out():
    X, y = forecasts(200)
    y[np.argmax(X[:, 1])] = 1e6
    model = clone(QUANTILES).set_params(bins=lambda X: np.sign(X[:, 1])).fit(X, y)
    dist = model.predict_distribution(np.add.outer([-1, 1, 0], [-0.13, 0, 0.13]))
    assert (dist[:2].masses() == 0).sum(axis=1).tolist() == [0, 1]
    # The last bin is unseen, and borrows the others' scores.
    np.testing.assert_allclose(dist.mean(), [-1, 1, 0], atol=0.05)


@pytest.mark.parametrize("name", ["kernel", "mixture", "split", "quantiles"])
def test_far_labels_that_recur_are_a_tail_and_stay_in_the_mean(name):
    template, table = CASES[name]
    (X, y), losses = table(400), 1e4 * np.linspace(1, 2, 10)
    clean = clone(template).fit(X, y)
    ranked = np.delete(np.arange(400), clean.tuning_indices_)
    y[[*clean.tuning_indices_[:8], *ranked][:10]] = losses
    dist = clone(template).fit(X, y).predict_distribution(X[:50])
    np.testing.assert_allclose(dist.mean(), dist.breakpoints().mean(axis=1))
    assert dist.mean().mean() > 200


@pytest.mark.parametrize("name", ["kernel", "mixture", "split", "quantiles"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_tail_that_only_a_stream_shows_enters_the_mean(name, sign):
    template, table = CASES[name]
    model, (X, y) = clone(template).fit(*table(400)), table(1000, seed=1)
    y[:50], y[50] = sign * 1e4 * np.linspace(1, 2, 50), sign * 1e12
    dist = model.partial_fit(X, y).predict_distribution(X[:200])
    wanted = y[:50].sum() / model.effective_rows_
    np.testing.assert_allclose(dist.mean().mean(), wanted, rtol=0.25)


@pytest.mark.parametrize("template", [AutoCPS(["forest"]), SplitCPS()], ids=repr)
@pytest.mark.parametrize("values", [[0, 1], [0, 1, 10]], ids=str)
def test_a_rare_value_among_few_is_not_wild(template, values):
    X, _ = smooth(1000)
    y = np.resize(values[:-1], 1000).astype(float)
    y[::40] = values[-1]
    assert (clone(template).fit(X, y).predict_distribution(X[:5]).masses() > 0).all()


@pytest.mark.parametrize("template", [AutoCPS(), SplitCPS()], ids=repr)
@pytest.mark.parametrize("far", [50_000, 250_000, 99_999, 9_900, 65_535, -10_000])
def test_a_round_limit_that_recurs_stays_in_the_mean_and_a_code_does_not(template, far):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(size=(1500, 3)), rng.gamma(2, 50, 1500)
    y[rng.random(1500) < 0.03] = far
    mean = clone(template).fit(X, y).predict_distribution(X[:200]).mean().mean()
    wanted = y.mean() if far in (50_000, 250_000) else y[y != far].mean()
    assert wanted / 3 < mean < 3 * wanted


def test_a_common_large_label_that_the_columns_explain_stays_in_the_mean():
    rng = np.random.default_rng(1)
    X, y = rng.uniform(size=(2000, 3)), rng.gamma(2, 50, 2000)
    X[:, 0] = rng.random(2000) < 0.08
    y[(X[:, 0] == 1) & (rng.random(2000) < 0.3)] = 50_000
    for model in AutoCPS(["forest"]), SplitCPS():
        assert (model.fit(X, y).predict_distribution(X[:50]).masses() > 0).all()


@pytest.mark.parametrize("name", ["kernel", "mixture", "split"])
@pytest.mark.parametrize("are_first", [True, False])
def test_a_few_slips_in_a_large_table_are_no_tail(name, are_first):
    (template, table), slips = CASES[name], np.arange(2, 8) * 1e4
    (X, y), new = table(1500), table(100, seed=1)[0]
    clean = clone(template).fit(X, y)
    slips = slips[: 2 if name == "split" else 6]
    drawn = np.random.default_rng(0).choice(clean.tuning_indices_, len(slips))
    y[clean.tuning_indices_[: len(slips)] if are_first else drawn] = slips
    dirty = with_ranked(template, X, y, [99999.0])[1]
    found, wanted = (model.predict_distribution(new) for model in (dirty, clean))
    assert abs(np.mean(found.mean() - wanted.mean())) < 0.3 * wanted.std().mean()


def test_on_small_skewed_tables_the_wild_label_is_left_out_and_the_tail_is_not():
    trimmed = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (30, 3))
        y = np.exp(X[:, 0] + rng.normal(size=30))
        clean, dirty = with_ranked(AutoCPS(), X, y, [99999.0])
        assert np.median(dirty.predict(X)) < y.max()
        trimmed += (clean.predict_distribution(X[:1]).masses() == 0).any()
    assert trimmed <= 3


@pytest.mark.parametrize("scale", [lambda X: None, lambda X: ["wide"] * len(X)])
def test_a_scale_that_gives_no_numbers_is_named(scale):
    with pytest.raises(ValueError, match="the scale"):
        SplitCPS(scale=scale).fit(*smooth(100))


def test_a_users_regressor_keeps_the_textbook_mean():
    X, y = smooth(400)
    _, model = with_ranked(SplitCPS(LinearRegression()), X, y, [99999.0])
    dist = model.predict_distribution(X[:5])
    np.testing.assert_allclose(dist.mean(), dist.breakpoints().mean(axis=1))


@pytest.mark.parametrize("error", [2.0, -2.0, 5.0])
def test_a_label_that_is_wild_for_its_row_alone_stays_out_of_the_kernels_fit(error):
    def precise(rows, seed):
        X, _ = smooth(rows, seed)
        noise = np.random.default_rng(seed + 9).normal(size=rows) / 300
        return X, np.sin(X[0].to_numpy()) * X[1].to_numpy() + noise

    (X, y), new = precise(300, 0), precise(500, 1)
    first = np.delete(np.arange(300), AutoCPS().fit(X, y).tuning_indices_)[0]
    clean, dirty = with_ranked(AutoCPS(), X, y, [y[first] + error])
    assert dirty.weights_ == {"kernel": 1.0}
    assert pinball(dirty, *new) < 1.05 * pinball(clean, *new)
    errors = [np.abs(model.predict(new[0]) - new[1]).mean() for model in (dirty, clean)]
    assert errors[0] < 1.3 * errors[1]


def kernel_with_swapped_labels(seed):
    """Some ranked labels lie within the others' range, but outside their own rows' fences."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(131, 1))
    y = X[:, 0] + rng.normal(size=131) / 100
    model = AutoCPS(["kernel"], calibration_size=12, random_state=seed)
    ranked = np.delete(np.arange(130), model.fit(X[:-1], y[:-1]).tuning_indices_)[:4]
    X[ranked, 0], y[ranked] = [-0.9, -0.9, -0.5, 0.8], [0.4, 0.4, 0.9, -0.6]
    assert model.fit(X[:-1], y[:-1]).weights_ == {"kernel": 1.0}
    return model, X, y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("check", [check_r1a, check_r2])
def test_labels_beyond_their_own_fences_are_ranked_exactly(check, seed):
    check(*kernel_with_swapped_labels(seed))


def test_breakpoints_beyond_a_rows_own_fences_are_where_q_steps():
    model = kernel_with_swapped_labels(0)[0]
    dist = model.predict_distribution(np.linspace(-1, 1, 9)[:, None])
    points, labels = dist.breakpoints(), np.linspace(-2, 2, 401) + 1e-4
    assert points[0, -3:].tolist() == [0.4, 0.4, 0.9]
    np.testing.assert_array_equal(dist.quantile(np.arange(1, 13) / 13, tau=0.0), points)
    below = (points[:, None, :] < labels[:, None]).sum(axis=2)
    found = np.column_stack([dist.cdf(label, tau=0.0) for label in labels])
    np.testing.assert_allclose(found, below / 13)
