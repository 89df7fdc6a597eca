"""The coverage range and the calibration band miss as rarely as they say, by simulation."""

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill, SplitCPS, UniversalCPS, evaluate
from scipy import stats
from sklearn.linear_model import LinearRegression

RUNS, TEST_ROWS = 300, 1000
#: A rule that misses 5% of the time passes with probability 0.999.
MOST_MISSES = stats.binom.isf(1e-3, RUNS, 0.05)

#: Each with its number of training rows. Pools of 39 or 79 rows cover exactly 90%.
SYSTEMS = {
    "dempster_hill": (DempsterHill(), 39),
    "lspm": (LSPM(), 79),
    "split": (SplitCPS(LinearRegression(), scale=None), 4 * 79),
}


def reports(model, n, by_group=False):
    rng = np.random.default_rng(0)
    for _ in range(RUNS):
        X = np.column_stack([rng.random(n + TEST_ROWS) < 0.25, rng.normal(size=n + TEST_ROWS)])
        y = X @ [3, 1] + rng.normal(size=len(X))
        dist = model.fit(X[:n], y[:n]).predict_distribution(X[n:])
        report = evaluate(dist, y[n:], by=X[n:, 0] if by_group else None, crps=False, rng=rng)
        yield report.groups[1] if by_group else report


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_valid_model_is_seldom_accused_and_the_ranges_are_no_wider_than_needed(name):
    found = list(reports(*SYSTEMS[name]))
    assert sum(not run.coverage_low <= 0.9 <= run.coverage_high for run in found) <= MOST_MISSES
    assert sum(run.calibration_p < 0.05 for run in found) <= MOST_MISSES
    stated = np.mean([0.9 * 0.1 / run.effective_rows for run in found])
    # Four standard errors of a variance, for a kurtosis of up to 4.
    assert np.var([run.coverage for run in found]) == pytest.approx(
        stated, rel=4 * np.sqrt(3 / RUNS)
    )
    # The band for independent values would accuse it most of the time.
    independent = stats.kstwo.isf(0.05, TEST_ROWS)
    assert np.mean([run.calibration_error > independent for run in found]) > 0.5


def test_a_group_with_its_own_coefficient_is_seldom_accused():
    found = list(reports(LSPM(), 199, by_group=True))
    assert sum(run.coverage_high < 0.9 for run in found) <= MOST_MISSES
    assert sum(run.calibration_p < 0.05 for run in found) <= MOST_MISSES


@pytest.mark.parametrize(
    "model",
    [SplitCPS(LinearRegression(), scale=None, bins=4), UniversalCPS(depth=2, mondrian=True)],
)
def test_bins_count_as_separate_training_sets(model):
    X = np.random.default_rng(0).normal(size=(22_000, 1))
    y = X[:, 0] + np.random.default_rng(1).normal(size=len(X))
    dist = model.fit(X[:2000], y[:2000]).predict_distribution(X[2000:])
    ranked = 2000 - len(model.tuning_indices_)
    whole = evaluate(dist, y[2000:], crps=False)
    assert whole.effective_rows == pytest.approx(1 / (1 / ranked + 1 / 20_000), rel=0.05)
    # Rows of the lowest bin share only that bin's training rows.
    is_low = X[2000:, 0] < -1.5
    in_bin = np.isfinite(dist[is_low][0].breakpoints()).sum()
    part = evaluate(dist[is_low], y[2000:][is_low], crps=False)
    assert part.effective_rows == pytest.approx(1 / (1 / in_bin + 1 / is_low.sum()), rel=0.05)


def one_hot_counts(rng, n):
    return np.eye(20)[rng.integers(20, size=n)], rng.poisson(1, n)


def normal_rows(columns):
    def draw(rng, n):
        X = rng.normal(size=(n, columns))
        return X, X[:, 0] + rng.normal(size=n)

    return draw


@pytest.mark.parametrize(
    ("model", "n", "law"),
    [
        (LSPM(), 400, one_hot_counts),
        (LSPM(), 60, normal_rows(50)),
        (LSPM(alpha=1.0), 30, normal_rows(30)),
    ],
    ids=["one-hot counts", "50 columns", "ridge"],
)
def test_refitting_does_not_get_a_valid_lspm_accused(model, n, law):
    rng, runs, found = np.random.default_rng(0), 150, []
    for _ in range(runs):
        X, y = law(rng, 300)
        dist = model.fit(*law(rng, n)).predict_distribution(X)
        found.append(evaluate(dist, y, crps=False, rng=rng))
    truth, most = np.mean([run.coverage for run in found]), stats.binom.isf(0.01, runs, 0.05)
    assert sum(not run.coverage_low <= truth <= run.coverage_high for run in found) <= most
    assert sum(run.calibration_p < 0.05 for run in found) <= most
    stated = np.mean([truth * (1 - truth) / run.effective_rows for run in found])
    assert 0.3 < np.var([run.coverage for run in found]) / stated < 1.3


@pytest.mark.parametrize(
    ("model", "n", "law"),
    [(LSPM(), 400, one_hot_counts), (LSPM(alpha=30.0), 60, normal_rows(200))],
    ids=["one-hot counts", "more columns than rows"],
)
def test_the_wider_ranges_still_catch_labels_twice_as_spread_out(model, n, law):
    rng = np.random.default_rng(0)
    X, y = law(rng, 500)
    dist = model.fit(*law(rng, n)).predict_distribution(X)
    assert evaluate(dist, 2 * y - dist.median(), crps=False).coverage_high < 0.9


def test_weighted_rows_are_worth_less_where_the_heavy_ones_score_far_out():
    rng = np.random.default_rng(0)
    X, X_new = rng.normal(size=(4000, 1)), rng.normal(0.7, size=(20_000, 1))
    noise, worth = rng.normal(size=24_000), {}
    for slope in (0, 1):
        y = noise * np.exp(slope * np.vstack([X, X_new])[:, 0])
        model = SplitCPS(
            lambda X: 0 * X[:, 0], scale=None, likelihood_ratio=lambda X: np.exp(0.7 * X[:, 0])
        )
        dist = model.fit(X, y[:4000]).predict_distribution(X_new)
        usual = 1 / (1 / model.effective_rows_ + 1 / len(X_new))
        worth[slope] = evaluate(dist, y[4000:], crps=False).effective_rows / usual
    assert worth[0] == pytest.approx(1, abs=0.1)
    assert worth[1] < 0.7
