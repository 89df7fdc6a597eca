"""The calibrator of whole base distributions: its definition, its validity and what it keeps."""

import pickle
from bisect import bisect_left, bisect_right
from fractions import Fraction

import numpy as np
import pytest
from cps_rs import Precomputed, SplitCPS, _records
from cps_rs._estimators.bases import REACH
from cps_rs._models import far_labels
from cps_rs._models.support import Support
from cps_rs.testing import check_r1a, check_r1b, check_r2
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator

LEVELS = [0.125, 0.5, 0.75]


class Echo(BaseEstimator):
    """Learns nothing, but has tuning rows, whose labels decide the support."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X


class LiteralBase:
    """One row's quantile function and its inverse, in exact arithmetic."""

    LEVELS_PER_UNIT = Fraction(1, 1000)
    CELL_EDGE = Fraction(1, 2) + Fraction(1, 4096)

    def __init__(self, quantiles, tuning_labels):
        least, middle, most = sorted(map(Fraction, quantiles))
        below, above = (
            Fraction(REACH) * (half + (most - least) / 2)
            for half in (middle - least, most - middle)
        )
        self.levels = [Fraction(level) for level in [0, *LEVELS, 1]]
        self.knots = [least - below, least, middle, most, most + above]
        tuning_labels = np.array(tuning_labels, float)
        support = Support.of(tuning_labels[~far_labels.beyond_gap(tuning_labels)])
        floor, cap = (Fraction(end) if np.isfinite(end) else end for end in support.ends)
        self.knots = [min(max(knot, floor), cap) for knot in self.knots]
        if floor > -np.inf:
            self.levels, self.knots = [Fraction(-1, 10_000), *self.levels], [floor, *self.knots]
        if cap < np.inf:
            self.levels, self.knots = [*self.levels, Fraction(10_001, 10_000)], [*self.knots, cap]
        # So few labels show no lattice but the whole numbers.
        self.is_whole = support.lattice is not None

    @staticmethod
    def _line(x, xs, ys, outer_slope, side):
        at = side(xs, x)
        if at in (0, len(xs)):
            end = -min(at, 1)
            return ys[end] + (x - xs[end]) * outer_slope
        return ys[at - 1] + (x - xs[at - 1]) / (xs[at] - xs[at - 1]) * (ys[at] - ys[at - 1])

    def quantile(self, score):
        value = self._line(score, self.levels, self.knots, 1 / self.LEVELS_PER_UNIT, bisect_left)
        return -((self.CELL_EDGE - value) // 1) if self.is_whole else value

    def scores(self, label):
        low = high = Fraction(label)
        if self.is_whole:
            low, high = low + self.CELL_EDGE - 1, high + self.CELL_EDGE
        return [
            self._line(value, self.knots, self.levels, self.LEVELS_PER_UNIT, side)
            for value, side in [(low, bisect_left), (high, bisect_right)]
        ]

    def score(self, label, uniform):
        low, high = self.scores(label)
        return low + Fraction(uniform) * (high - low)

    def q(self, label, tau, ranked):
        (start, end), score = self.scores(label), self.score(label, tau)
        below, at_most = bisect_left(ranked, score), bisect_right(ranked, score)
        if start == end or tau in (0, 1):
            return (below + tau * (at_most - below + 1)) / (len(ranked) + 1)
        low, high = max([start, *ranked[:at_most]]), min([end, *ranked[at_most:]])
        return float(at_most + (score - low) / (high - low)) / (len(ranked) + 1)


@st.composite
def outputs(draw, columns=3, min_rows=3, max_rows=10, unit=None, is_whole=None):
    """Outputs unrelated to the labels. On so small a grid they cross, coincide and tie."""
    rows, reach = draw(st.integers(min_rows, max_rows)), draw(st.sampled_from([1, 2, 12]))
    unit = unit or draw(st.sampled_from([1, 4, 10]))
    numbers = st.lists(st.integers(-reach, reach), min_size=columns + 1, max_size=columns + 1)
    values = np.array(draw(st.lists(numbers, min_size=rows, max_size=rows))) / unit
    X, y = values[:, 1:], values[:, 0] * draw(st.sampled_from([1, 1, 16]))
    if draw(st.booleans()):
        X[::2] = X[::2, :1]
    if draw(st.booleans()):
        y = np.abs(y)
    if is_whole is not None:
        y = np.round(y) if is_whole else np.where(y % 1 == 0, y + 0.25, y)
    return X, y


def quantile_model(estimator, **others):
    return SplitCPS(estimator, output="quantiles", levels=LEVELS, **others)


@pytest.mark.parametrize(
    ("estimator", "is_whole"), [(Precomputed(), None), (Echo(), False), (Echo(), True)]
)
@given(data=st.data())
def test_equals_the_definition(estimator, is_whole, data):
    X, y = data.draw(outputs(min_rows=4, max_rows=14, unit=4, is_whole=is_whole))
    model = quantile_model(estimator, calibration_size=0.7).fit(X, y)
    fitted, rows = model._fitted, np.delete(np.arange(len(y)), model.tuning_indices_)
    position = len(model.tuning_indices_)
    uniforms = _records.view(
        fitted.encoder.encode_ranked(X[rows], fitted.system, position), "BaseRow"
    )["uniform"]
    bases = [LiteralBase(own, y[model.tuning_indices_]) for own in X]
    ranked = sorted(bases[row].score(y[row], u) for row, u in zip(rows, uniforms, strict=True))
    points = np.array([[base.quantile(score) for score in ranked] for base in bases], float)
    dist, close = model.predict_distribution(X), {"rtol": 1e-7, "atol": 1e-7}

    np.testing.assert_allclose(dist.breakpoints(), points, **close)
    np.testing.assert_allclose(dist.mean(), points.mean(axis=1), **close)
    np.testing.assert_allclose(dist.std(), points.std(axis=1), **close)
    padded = np.pad(points, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    levels = np.array([0.013, 0.21, 0.52, 0.77, 0.991])
    ranks = np.ceil(levels * (len(rows) + 1) - 0.5).astype(int)
    np.testing.assert_allclose(dist.quantile(levels), padded[:, ranks], **close)
    for labels in (y, y[::-1], np.round(X[:, 1]), y + 100):
        for tau in (0, 0.3, 0.9, 1):
            expected = [base.q(at, tau, ranked) for base, at in zip(bases, labels, strict=True)]
            np.testing.assert_allclose(dist.cdf(labels, tau), expected, atol=1e-5)
        spread = np.abs(points[:, None] - points[:, :, None]).mean(axis=(1, 2))
        crps = np.abs(points - labels[:, None]).mean(axis=1) - spread / 2
        np.testing.assert_allclose(dist.crps(labels), crps, **close)
    # Below all its scores, a model that has seen as many rows shows the τ that a seed draws.
    plain = SplitCPS(Precomputed()).fit(y, y).predict_distribution(y)
    taus = plain.pit(y - 1, rng=3) * (len(y) + 1)
    expected = [base.q(*own, ranked) for base, *own in zip(bases, y, taus, strict=True)]
    np.testing.assert_allclose(dist.pit(y, rng=3), expected, atol=1e-5)


def pairs(X):
    return X[:, 0], np.abs(X[:, 1] - X[:, 2])


def uniform_laws(X):
    return stats.uniform(X[:, 0], 0.5 + np.abs(X[:, 1]))


def poisson_laws(X):
    return stats.poisson(np.abs(X[:, 0]))


WRONG_BASES = {
    "quantiles": quantile_model(Precomputed()),
    "one quantile": SplitCPS(Precomputed([0]), output="quantiles", levels=[0.5]),
    "extreme levels": SplitCPS(Precomputed(), output="quantiles", levels=[0, 0.5, 1]),
    "support": quantile_model(Echo(), calibration_size=0.7),
    "bins": quantile_model(Echo(), calibration_size=0.7, bins=2),
    "bounds": quantile_model(Precomputed(), bounds=(-192, 192)),
    "weights": quantile_model(Precomputed(), likelihood_ratio=lambda X: 1 + np.abs(X[:, 0])),
    "mean_std": SplitCPS(pairs, output="mean_std"),
    "samples": SplitCPS(Precomputed(), output="samples"),
    "continuous": SplitCPS(uniform_laws, output="distribution"),
    "discrete": SplitCPS(poisson_laws, output="distribution"),
}


@pytest.mark.parametrize("name", WRONG_BASES)
@settings(max_examples=settings().max_examples // 3)
@given(bag=outputs(max_rows=8))
def test_a_wrong_base_is_valid(name, bag):
    for check in (check_r1a, check_r1b, check_r2):
        check(WRONG_BASES[name], *bag)


@pytest.mark.parametrize("estimator", [Precomputed(), Echo()])
@given(
    bag=outputs(min_rows=8, max_rows=16),
    dtype=st.sampled_from(["f4", "f8"]),
    units=st.sampled_from([(0, 1), (0, 1e-20), (0, 1e20), (1e4, 1)]),
)
def test_an_interval_holds_every_label_that_q_accepts(estimator, bag, dtype, units):
    X, y = (units[0] + units[1] * part for part in bag)
    model = quantile_model(estimator, calibration_size=0.8).fit(X.astype(dtype), y)
    dist = model.predict_distribution(X.astype(dtype))
    low, high = dist.interval(0.53)
    for labels in (y, y[::-1], *X.T):
        least, most = dist.cdf_bounds(labels)
        is_accepted = (most > 0.235) & (least < 0.765)
        assert np.all(((low <= labels) & (labels <= high))[is_accepted])


def counts(rows, seed):
    """Poisson labels, and a base with atoms that is too low and too narrow."""
    rng = np.random.default_rng(seed)
    rates = rng.uniform(0.2, 4, rows)
    return np.floor(rates[:, None] * [0.5, 0.7, 0.9]), rng.poisson(rates).astype(float)


@pytest.mark.parametrize("own_weight", [None, 0.4, 1.0, 2.5, 50.0])
def test_tau_at_an_atom_gives_the_law_of_a_fresh_uniform_and_an_independent_tau(own_weight):
    def ratio(X):
        return np.where(X[:, 0] == 9, own_weight or 1, 1 + X[:, 2] * bool(own_weight))

    X, y = counts(12, seed=0)
    model = quantile_model(Precomputed(), likelihood_ratio=own_weight and ratio).fit(X, y)
    uniforms = _records.view(
        model._fitted.encoder.encode_ranked(X, model._fitted.system, 0), "BaseRow"
    )["uniform"]
    scores = [LiteralBase(x, []).score(*own) for x, *own in zip(X, y, uniforms, strict=True)]
    scores, weights, own = np.array(scores, float), ratio(X), own_weight or 1
    # This base is one atom, so its score there is its uniform number.
    grid = (np.arange(400) + 0.5) / 400
    below = (scores < grid[:, None]) @ weights
    assert len(np.unique(below)) > 3
    law = (below[:, None] + own * grid).ravel() / (weights.sum() + own)
    values = model.predict_distribution(np.full((400, 3), 9.0)).cdf(9.0, tau=grid)
    assert np.all(np.diff(values) > 0)
    assert stats.ks_2samp(values, law).statistic < 0.01


@pytest.mark.parametrize("estimator", [Precomputed(), Echo()])
def test_a_stream_with_atoms_gives_independent_uniform_values(estimator):
    # The data, the model and τ share one seed, as they do in most scripts.
    pit = quantile_model(estimator).predict_online(*counts(6000, seed=0), rng=0).pit
    assert stats.kstest(pit, "uniform").pvalue > 0.01
    for lag in (1, 2):
        cells = np.histogram2d(pit[lag :: 2 * lag], pit[: -lag : 2 * lag], 4, [(0, 1)] * 2)[0]
        assert stats.chisquare(cells.ravel()).pvalue > 0.01


def test_the_first_steps_of_a_stream_at_one_atom_are_independent():
    X, y = np.zeros((3, 3)), np.zeros(3)
    runs = [
        quantile_model(Precomputed(), random_state=seed).predict_online(X, y, rng=seed).pit
        for seed in range(700)
    ]
    cells = np.histogramdd(np.array(runs), 3, [(0, 1)] * 3)[0]
    assert stats.chisquare(cells.ravel()).pvalue > 0.01


def test_a_right_base_with_atoms_stays_right():
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.1, 3, (4000, 1))
    model = SplitCPS(poisson_laws, output="distribution").fit(rates, rng.poisson(rates[:, 0]))
    dist = model.predict_distribution(np.array([[0.2], [2.5]]))
    expected = stats.poisson([[0.2], [2.5]]).cdf([0, 1, 2, 3])
    np.testing.assert_allclose(dist.cdf([[0, 1, 2, 3]]), expected, atol=0.04)


def test_whole_labels_get_whole_ends_that_are_not_negative():
    X, y = counts(400, seed=1)
    points = quantile_model(Echo()).fit(X - 0.3, y).predict_distribution(X - 0.3).breakpoints()
    assert points.min() == 0
    np.testing.assert_array_equal(points, np.round(points))


def test_counts_may_be_followed_by_labels_that_are_not_whole():
    X, y = counts(300, seed=2)
    y[100::7] += 0.25
    dist = quantile_model(Echo()).partial_fit(X, y).predict_distribution(X)
    points = dist.breakpoints()
    assert np.any(points % 1)
    np.testing.assert_allclose(dist.mean(), points.mean(axis=1))
    np.testing.assert_allclose(dist.std(), points.std(axis=1))


@pytest.mark.parametrize("label", [4e-20, -4e-20, 1e-9, 0.1 * 3 * 10 + 1e-15, 3 - 1e-12, 70.3])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("base", [[0, 0, 0], [1, 2.5, 7]])
def test_a_nearly_whole_label_among_counts_is_covered(label, dtype, base):
    X, y = np.tile(base, (150, 1)).astype(dtype), np.r_[np.arange(100) % 5, [label] * 50]
    low, high = quantile_model(Echo()).partial_fit(X, y).predict_interval(X[:1])[0]
    assert low <= label <= high


@pytest.mark.parametrize("label", [0.1 + 0.2 - 0.3, 0.3 - 0.2 - 0.1, 1e-300, 1e-8, -1e-8])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("base", [[0, 0, 0], [0, 0, 7], [-1, 0, 1]])
@pytest.mark.parametrize("estimator", [Precomputed(), Echo()])
def test_a_label_next_to_zero_is_covered(label, dtype, base, estimator):
    X, y = np.tile(base, (150, 1)).astype(dtype), np.r_[np.arange(100) / 3, [label] * 50]
    model = (
        quantile_model(estimator).partial_fit(X, y).partial_fit(np.tile(X, (20, 1)), [label] * 3000)
    )
    low, high = pickle.loads(pickle.dumps(model)).predict_interval(X[:1])[0]
    assert low <= label <= high


def test_a_row_with_next_to_no_spread_spoils_no_other_row():
    rng = np.random.default_rng(0)
    X, y = np.tile(stats.norm.ppf(LEVELS), (500, 1)), rng.normal(size=500)
    X[:5] *= 1e-12
    dist = quantile_model(Precomputed()).fit(X, y).predict_distribution(X[-1:])
    np.testing.assert_allclose([dist.mean()[0], dist.std()[0]], [0, 1], atol=0.2)


@pytest.mark.parametrize("output", ["point", "mean_std", "quantiles", "samples"])
def test_neither_a_saved_model_nor_one_rows_distribution_holds_a_label(output):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (60, {"point": 1, "mean_std": 2}.get(output, 3)))
    y, levels = rng.uniform(1, 5, 60), LEVELS if output == "quantiles" else None
    for estimator in (Precomputed(), Echo()):
        model = SplitCPS(estimator, output=output, levels=levels, scale=None).fit(X, y)
        for saved in map(pickle.dumps, [model, model.predict_distribution(X)[:1]]):
            held = [label for label in y for order in "<>" if as_bytes(label, order) in saved]
            assert held == []
    assert as_bytes(y[0], "<") in pickle.dumps(y)


def as_bytes(number, order):
    return np.array(number, f"{order}f8").tobytes()
