"""Quantiles, intervals and scores against their definitions in terms of Q, for every system."""

from fractions import Fraction

import numpy as np
import pytest
import scoringrules
from cps_rs import DempsterHill
from cps_rs.testing import bags
from hypothesis import given
from hypothesis import strategies as st

from systems import every_system, fitted, make

percents = st.integers(0, 100).map(lambda percent: percent / 100)
taus = st.sampled_from([0.0, 0.25, 0.5, 0.8, 1.0])
ROUNDING = 1e-12


def last_row(name, bag):
    """The last row's distribution, its distinct breakpoints, and a label in each gap."""
    X, y = bag
    dist = make(name).fit(X[:-1], y[:-1]).predict_distribution(X[-1:])
    points = np.unique(dist.breakpoints())
    points = points[np.diff(points, prepend=-np.inf) > 1e-7]
    padded = np.concatenate([points[:1] - 2, points, points[-1:] + 2]) if len(points) else [-1, 1]
    return dist, points, np.convolve(padded, [0.5, 0.5], "valid")


@every_system
@given(bag=bags(max_rows=30), q=percents, tau=taus)
def test_a_quantile_is_where_q_first_reaches_the_level(name, bag, q, tau):
    dist, points, gaps = last_row(name, bag)
    reached = np.append(dist.cdf([gaps], tau)[0] >= q - ROUNDING, True)
    expected = np.concatenate([[-np.inf], points, [np.inf]])[reached.argmax()]
    assert dist.quantile(q, tau)[0] == pytest.approx(expected, abs=1e-6)


@every_system
@given(
    bag=bags(max_rows=30),
    confidence=percents.filter(bool),
    tau=st.none() | taus,
    side=st.sampled_from(["both", "lower", "upper"]),
)
def test_an_interval_is_the_closure_of_the_prediction_set(name, bag, confidence, tau, side):
    dist, points, gaps = last_row(name, bag)
    error = 1 - confidence
    least, most = {"both": (error / 2,) * 2, "lower": (error, -1), "upper": (-1, error)}[side]

    def belongs(labels):
        low, high = dist.cdf_bounds([labels]) if tau is None else [dist.cdf([labels], tau)] * 2
        return (high[0] > least + ROUNDING) & (low[0] < 1 - most - ROUNDING)

    edges, in_gap = np.concatenate([[-np.inf], points, [np.inf]]), belongs(gaps)
    closure = np.concatenate([edges[:-1][in_gap], edges[1:][in_gap], points[belongs(points)]])
    low, high = np.ravel(dist.interval(confidence, tau, side))
    if len(closure) or tau is not None:
        expected = closure.min(initial=np.inf), closure.max(initial=-np.inf)
        assert (low, high) == pytest.approx(expected, abs=1e-6)
    labels = bag[1][belongs(bag[1])]
    assert np.all((low <= labels) & (labels <= high))


@every_system
@given(bag=bags(max_rows=30), limits=st.sampled_from([(-np.inf, np.inf), (-0.5, 1.0), (0.0, None)]))
def test_functionals_are_those_of_the_rescaled_right_limit(name, bag, limits):
    dist, points, gaps = last_row(name, bag)
    masses = np.diff(dist.cdf([gaps])[0])
    if dist._source.origin.system.is_estimating:
        points, masses = dist.crisp.breakpoints()[0], dist.crisp.masses()[0]
    if name == "universal":
        # Other cells' extremes are steps of Q, but stay out of the crisp distribution.
        listed, own = dist.breakpoints()[0], dist.masses()[0]
        masses = np.array([own[listed == point].sum() for point in points])
    if not masses.any():
        points, masses = bag[1][:-1], np.ones(len(bag[1]) - 1)
    points, masses = np.clip(points, *limits), masses / masses.sum()
    dist, label = dist.clip(*limits), bag[1][-1]
    mean = masses @ points
    spread = masses @ np.abs(points[:, None] - points) @ masses
    close = {"abs": 1e-6, "rel": 1e-6}
    assert dist.mean()[0] == pytest.approx(mean, **close)
    assert dist.std()[0] == pytest.approx(np.sqrt(masses @ (points - mean) ** 2), **close)
    assert dist.expect(np.sin)[0] == pytest.approx(masses @ np.sin(points), **close)
    assert dist.crps(label)[0] == pytest.approx(
        masses @ np.abs(points - label) - spread / 2, **close
    )
    draws = dist.sample(4000, rng=0)[0]
    found = np.mean(draws[:, None] <= points + 1e-6, axis=0)
    np.testing.assert_allclose(found, (points <= points[:, None] + 1e-6) @ masses, atol=0.04)


@every_system
def test_a_row_does_not_depend_on_its_batch(name):
    model, X, y = fitted(name, test_rows=300)
    dist = model.predict_distribution(X)
    questions = [
        lambda dist, y: np.transpose(dist.interval(0.8)),
        lambda dist, y: dist.quantile(np.arange(1, 100) / 100),
        lambda dist, y: dist.cdf(y),
        lambda dist, y: dist.crps(y),
        lambda dist, y: dist.std(),
    ]
    for ask in questions:
        singles = [ask(model.predict_distribution(X[[row]]), y[row]) for row in range(0, 300, 23)]
        np.testing.assert_allclose(np.concatenate(singles), ask(dist, y)[::23], rtol=1e-9)


@pytest.mark.parametrize("confidence", ["0.5", "0.8", "0.9", "0.95", "0.99", "0.683"])
def test_levels_are_read_as_decimals(confidence):
    for n in range(1, 220):
        dist = DempsterHill().fit(None, np.arange(1, n + 1)).predict_distribution(None)
        k = int((n + 1) * (1 - Fraction(confidence)) / 2)
        expected = [k, n + 1 - k] if k else [-np.inf, np.inf]
        assert np.ravel(dist.interval(float(confidence))).tolist() == expected


@pytest.fixture
def dist():
    """Three rows, each with the breakpoints 1, 2, 2 and 5."""
    return DempsterHill().fit(None, [2, 5, 1, 2]).predict_distribution(np.zeros((3, 1)))


def test_an_atom_counts_as_at_most(dist):
    assert (dist.cdf(2)[0], dist.sf(2)[0]) == (3.5 / 5, 1.5 / 5)
    assert np.array(dist.cdf_bounds(2))[:, 0].tolist() == [1 / 5, 4 / 5]
    assert dist.cdf([-np.inf, 2, np.inf], tau=[0, 0.5, 1]).tolist() == [0, 2.5 / 5, 1]


def test_labels_a_rounding_apart_do_not_tie():
    dist = DempsterHill().fit(None, [0.1 + 0.2]).predict_distribution(None)
    assert np.ravel(dist.cdf_bounds(0.3)).tolist() == [0, 0.5]


def test_crps_agrees_with_scoringrules(dist):
    expected = scoringrules.crps_ensemble(
        np.array([0, 2, 3.5]), dist.breakpoints(), estimator="nrg"
    )
    np.testing.assert_allclose(dist.crps([0, 2, 3.5]), expected)


def test_clipping_keeps_q_within_the_bounds(dist):
    clipped = dist.clip(1.5, 2)
    assert clipped.cdf([[1.4, 1.5, 2, 2.1]], tau=0.5)[0].tolist() == [0, 1.5 / 5, 2.5 / 5, 1]
    assert clipped.cdf(2)[0] == 1
    assert np.array(clipped.interval(0.9))[:, 0].tolist() == [1.5, 2]
    np.testing.assert_array_equal(clipped.breakpoints(), dist.breakpoints())
    assert dist.clip([0, 3, 4]).clip(upper=3.5)[1:].median().tolist() == [3, 3.5]


def test_shapes_are_never_guessed_from_lengths(dist):
    assert dist.quantile([0.1, 0.5, 0.9]).shape == (3, 3)
    assert dist.quantile([[0.1], [0.5], [0.9]]).tolist() == [[-np.inf], [2], [5]]
    assert dist.cdf([1, 2, 3]).shape == dist.pit(1).shape == (3,)
    assert dist.cdf([[1, 2, 3, 4]]).shape == dist.pit(np.ones((3, 4))).shape == (3, 4)
    assert dist.interval([0.5, 0.9])[0].shape == dist.sample(2).shape == (3, 2)
    assert dist[:0].quantile([0.5]).shape == (0, 1)
    for bad in (lambda: dist.cdf([1, 2]), lambda: dist.cdf([1]), lambda: dist.cdf(np.ones((2, 2)))):
        with pytest.raises(ValueError, match="y has shape"):
            bad()


def test_indexing(dist):
    assert [len(dist[rows]) for rows in (0, -1, slice(1, None), [0, 0], [True] * 3, [])] == [
        1,
        1,
        2,
        2,
        3,
        0,
    ]
    assert len(list(dist)) == 3
    for rows in (3, 0.5, "a", [[0]], [True]):
        with pytest.raises(IndexError):
            dist[rows]
    assert "3 rows, from 4 training rows" in repr(dist)


def test_random_numbers_are_fresh_for_each_value_and_can_be_seeded(dist):
    assert len(np.unique(dist.pit(np.full((3, 4), 2.0)))) == 12
    np.testing.assert_array_equal(dist.pit(2, rng=1), dist.pit(2, rng=np.random.default_rng(1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dist: dist.interval(90), r"confidence has 90.0.*0.9 for 90%"),
        (lambda dist: dist.quantile([0.5, np.nan]), "q has NaN at row 1"),
        (lambda dist: dist.cdf(1, tau=2), "tau has 2.0"),
        (lambda dist: dist.cdf([1, np.nan, 1]), "y has NaN at row 1"),
        (lambda dist: dist.crps(np.inf), "y has infinity"),
        (lambda dist: dist.cdf("1"), "y has '1'"),
        (lambda dist: dist.interval(side="left"), "side is 'left'"),
        (lambda dist: dist.sample(-1), "size is -1"),
        (lambda dist: dist.pit(1, rng="seed"), "rng is 'seed'"),
        (lambda dist: dist.clip(2, 1), "lower exceeds upper"),
        (lambda dist: dist.expect(lambda y: y[:2]), "f gave shape"),
    ],
)
def test_bad_arguments_are_named(dist, call, message):
    with pytest.raises(ValueError, match=message):
        call(dist)
