"""Shifts, scales, moments, tail means and tables, for every system, against their definitions."""

import functools
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cps_rs import LSPM, DempsterHill, PredictiveDistribution, predict_distribution
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor

from systems import data, every_system, make

INDEX = pd.Index(list("uvwxyz"), name="shop")
X_NEW, Y_NEW = data(6, seed=1)
SHIFTS, FACTORS = np.linspace(-0.7, 3.1, 6), np.linspace(0.1, 7.3, 6)
LEVELS = [0.0, 0.03, 0.37, 0.5, 0.9, 1.0]


def squeeze(y):
    return np.arcsinh(y / 30)


def stretch(images):
    return 30 * np.sinh(images)


@functools.cache
def unclipped(name):
    """A distribution, and one of a transformed target. The labels are tied."""
    X, y = data(150)
    plain = make(name).fit(pd.DataFrame(X), y).predict_distribution(pd.DataFrame(X_NEW, INDEX))
    curved = TransformedTargetRegressor(make(name), func=squeeze, inverse_func=stretch)
    return plain, predict_distribution(curved.fit(X, y), X_NEW)


@functools.cache
def variants(name):
    """Each distribution, with the bounds that it is clipped to."""
    plain, curved = unclipped(name)
    low, high = plain.quantile([0.2, 0.9]).T
    return [
        (plain, -np.inf, np.inf),
        (plain.clip(low, high), low[:, None], high[:, None]),
        (FACTORS * plain.clip(0) + SHIFTS, SHIFTS[:, None], np.inf),
        ((plain / 3).clip(-2, 5), -2, 5),
        (curved.clip(upper=25), -np.inf, 25),
    ]


def atoms(dist, low, high):
    points, masses = dist.breakpoints(), np.nan_to_num(dist.masses())
    return np.where(masses > 0, np.clip(points, low, high), 0.0), masses


@every_system
def test_masses_give_the_moments_and_expectations(name):
    for dist, low, high in variants(name):
        values, masses = atoms(dist.crisp, low, high)
        assert_array_equal(np.isnan(dist.masses()), np.isnan(dist.breakpoints()))
        assert_allclose(np.nansum(dist.masses(), axis=1), 1)
        assert masses.min() >= 0
        assert_allclose(masses.sum(axis=1), 1)
        mean = (masses * values).sum(axis=1)
        assert_allclose(dist.mean(), mean, atol=1e-7)
        assert_allclose(dist.var(), (masses * (values - mean[:, None]) ** 2).sum(axis=1), atol=1e-7)
        sales = dist.expect(lambda y, a, b, c: b * np.minimum(y, a) + c, (Y_NEW, list(FACTORS), 2))
        expected = FACTORS * (masses * np.minimum(values, Y_NEW[:, None])).sum(axis=1) + 2
        assert_allclose(sales, expected, atol=1e-7)


@every_system
def test_a_tail_mean_is_the_mean_of_that_share_of_the_mass(name):
    plain, curved = unclipped(name)
    for (dist, low, high), origin in zip(variants(name), [plain] * 4 + [curved], strict=True):
        values, masses = atoms(dist.crisp, low, high)
        has_tails = dist._source.origin.system.is_estimating
        upto = masses.cumsum(axis=1)
        for q in (0.03, 0.5, np.linspace(0.2, 0.99, 6)[:, None]):
            below = np.clip(q - (upto - masses), 0, masses)
            for side, shares in [("lower", below), ("upper", masses - below)]:
                expected = np.average(values, axis=1, weights=shares)
                if not has_tails:
                    # Past Q's last step, a tail reaches as far as a label can.
                    last = 1.0 * (side == "upper")
                    is_past = origin.quantile(q).ravel() == origin.quantile(last)
                    expected = np.where(is_past, dist.quantile(last), expected)
                assert_allclose(dist.tail_mean(q, side).ravel(), expected, atol=1e-7)
        largest = np.max(values, axis=1, where=masses > 0, initial=-np.inf)
        assert_allclose(
            dist.tail_mean([0, 1]).T,
            [dist.mean(), largest if has_tails else dist.quantile(1)],
            atol=1e-7,
        )


@every_system
def test_shifting_and_scaling_move_every_answer(name):
    for dist, _, _ in variants(name):
        moved = pickle.loads(pickle.dumps((dist * FACTORS - SHIFTS) / 3 + 0.1))

        def move(labels):
            return ((labels.T * FACTORS - SHIFTS) / 3 + 0.1).T

        assert_array_equal(moved.quantile(LEVELS), move(dist.quantile(LEVELS)))
        assert_array_equal(moved.interval(0.8), [move(end) for end in dist.interval(0.8)])
        assert_array_equal(moved.breakpoints(), move(dist.breakpoints()))
        assert_array_equal(moved.sample(3, rng=0), move(dist.sample(3, rng=0)))
        assert_array_equal(moved[[4, 1]].median(), moved.median()[[4, 1]])
        assert_allclose(moved.masses(), dist.masses())
        assert_allclose(moved.std(), dist.std() * FACTORS / 3, atol=1e-9)
        assert_allclose(moved.crps(move(Y_NEW)), dist.crps(Y_NEW) * FACTORS / 3, atol=1e-9)
        # The quantiles are breakpoints, so these labels tie.
        for labels in (Y_NEW, dist.quantile([0.1, 0.5, 0.8, 0.95])):
            assert_array_equal(moved.cdf_bounds(move(labels)), dist.cdf_bounds(labels))
            assert_array_equal(moved.sf(move(labels)), dist.sf(labels))


@every_system
def test_the_frame_keeps_the_users_index(name):
    dist = pickle.loads(pickle.dumps(2 * variants(name)[1][0]))[::-2]
    columns = [dist.median(), *dist.interval(0.8), dist.quantile(0.25)]
    names = ["median", "lower", "upper", "q0.25"]
    expected = pd.DataFrame(np.transpose(columns), INDEX[::-2], names)
    pd.testing.assert_frame_equal(dist.to_frame([0.25], 0.8), expected)
    assert pl.DataFrame(dist.to_dict(confidence=[0.5, 0.95])).columns[-2:] == [
        "lower_95",
        "upper_95",
    ]


@pytest.fixture
def dist():
    return variants("lspm")[0][0]


@pytest.mark.parametrize(
    "operand",
    [2, np.float32(2), np.array(2.0), FACTORS, list(FACTORS), pd.Series(FACTORS, INDEX)],
    ids=lambda operand: type(operand).__name__,
)
def test_an_operand_may_stand_on_either_side(dist, operand):
    for total in (operand + dist, dist + operand):
        assert_array_equal(total.median(), dist.median() + np.asarray(operand))
    for product in (operand * dist, dist * operand):
        assert_array_equal(product.median(), dist.median() * np.asarray(operand))
        assert product.to_frame().index.equals(INDEX)


def test_changing_an_operand_later_changes_nothing(dist):
    shifts = SHIFTS.copy()
    moved = dist + shifts
    shifts += 1
    assert_array_equal(moved.median(), dist.median() + SHIFTS)


def test_arguments_may_be_text(dist):
    kinds = pd.Series(list("abbaab"), INDEX)
    found = dist.expect(lambda y, kind: y * (kind == "a"), args=(kinds,))
    assert_allclose(found, dist.mean() * (kinds == "a"))


def test_a_row_without_finite_breakpoints_has_no_masses():
    dist = LSPM().fit([[0]] * 3, [1, 2, 6]).predict_distribution([[0], [1]])
    for own in (dist, dist.clip(0, 4), (2 * dist).clip(0, 4)):
        assert_allclose(np.nansum(own.masses(), axis=1), [1, 0])
        assert own[1].masses().shape == own[1].breakpoints().shape
    assert (dist.var()[1], dist.tail_mean(2 / 3)[1]) == pytest.approx((14 / 3, 6))


def test_clipping_leaves_the_masses_with_their_breakpoints():
    dist = DempsterHill().fit(None, [1, 2, 2, 6]).predict_distribution(None).clip(2, 4)
    assert (dist.breakpoints().tolist(), dist.masses().tolist()) == ([[1, 2, 2, 6]], [[0.25] * 4])
    assert dist.mean() == 2.5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: d * 0, ValueError, "above 0"),
        (lambda d: d / -1, ValueError, "above 0"),
        (lambda d: d + np.nan, ValueError, "NaN"),
        (lambda d: d + np.ones(5), ValueError, "each of the 6 rows"),
        (lambda d: pd.Series(FACTORS, INDEX[::-1]) * d, ValueError, "another order"),
        (lambda d: d + d, TypeError, "call sum"),
        (lambda d: FACTORS - d, TypeError, "can be shifted"),
        (lambda d: -d, TypeError, "can be shifted"),
        (lambda d: d > 3, TypeError, r"sf\(y\)"),
        (lambda d: np.asarray(d), TypeError, "ask it for numbers"),
        (lambda d: d.tail_mean(99), ValueError, "between 0 and 1"),
        (lambda d: d.tail_mean(0.9, "both"), ValueError, "side is"),
        (lambda d: d.expect(np.minimum, args=FACTORS), ValueError, "must be a tuple"),
        (lambda d: d.expect(np.minimum, args=([1, 2],)), ValueError, "each of the 6 rows"),
        (lambda d: PredictiveDistribution(FACTORS), TypeError, "not built by hand"),
    ],
)
def test_what_cannot_be_done_gets_a_plain_error(dist, call, error, message):
    with pytest.raises(error, match=message):
        call(dist)


def test_the_example_earns_more_by_expected_utility_than_by_the_mean():
    earned = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "best_action.py"))[
        "earned"
    ]
    assert earned["expected profit"] > earned["profit at the mean"]
