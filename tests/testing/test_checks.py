"""The checks themselves must pass what is valid and catch what is not."""

import numpy as np
import pytest
from cps_rs import LSPM, DempsterHill, conformal_transducer
from cps_rs.testing import bags, check_r1a, check_r1b, check_r2
from hypothesis import given

X, y = np.random.default_rng(0).normal(size=(8, 1)), np.random.default_rng(1).normal(size=8)


def label_itself(X_others, y_others, x, label):
    return label


def deleted_residual(X_others, y_others, x, label):
    return label - np.polyval(np.polyfit(X_others[:, 0], y_others, 1), x[0])


@given(bag=bags())
def test_the_transducer_of_the_label_is_dempster_hill(bag):
    X, y = bag
    Q = conformal_transducer(label_itself, X[:-1], y[:-1])
    dist = DempsterHill().fit(None, y[:-1]).predict_distribution(None)
    assert Q(X[-1], y[-1], 0.3) == pytest.approx(dist.cdf(y[-1], 0.3)[0])
    for check in (check_r1a, check_r1b, check_r2):
        check(label_itself, X, y)


def test_the_transducer_of_the_deleted_residual_is_that_lspm():
    Q = conformal_transducer(deleted_residual, X[:-1], y[:-1])
    dist = LSPM("deleted").fit(X[:-1], y[:-1]).predict_distribution(X[-1:])
    for label in np.linspace(-3, 3, 25):
        assert Q(X[-1], label, [0, 1]).tolist() == np.ravel(dist.cdf_bounds(label)).tolist()


def test_rows_with_no_score_are_not_ranked():
    Q = conformal_transducer(lambda X, y, x, label: label if x else None, [1, 0, 1], [1, 2, 3])
    assert (Q(1, 2.5, 0), Q(0, 2.5, 0.3)) == (1 / 3, 0.3)


def test_an_absolute_residual_fails_r1a_but_not_r2():
    def distance(X_others, y_others, x, label):
        return abs(label)

    check_r2(distance, X, y)
    with pytest.raises(AssertionError, match="R1a fails"):
        check_r1a(distance, X, y)


def test_a_score_that_ignores_the_label_fails_r1b():
    with pytest.raises(AssertionError, match="R1b fails"):
        check_r1b(lambda X_others, y_others, x, label: x[0], X, y)


def test_treating_the_test_row_differently_fails_r2():
    class Shrunk(DempsterHill):
        def fit(self, X, y):
            return super().fit(X, 0.5 * y)

    with pytest.raises(AssertionError, match="R2 fails"):
        check_r2(Shrunk(), X, y)
