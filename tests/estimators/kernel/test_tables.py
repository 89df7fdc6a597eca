"""The kernel machine on raw tables."""

import numpy as np
import pandas as pd
import pytest
from cps_rs import KernelLSPM
from cps_rs.testing import check_r2

from learners import pinball, shop


def test_a_raw_table_does_as_well_as_one_encoded_by_hand():
    def by_hand(X):
        days = (X.day - pd.Timestamp("2024")).dt.days
        return pd.get_dummies(X.assign(day=days, weekday=days % 7)).astype(float)

    (X, y), (X_new, y_new) = shop(300), shop(300, seed=1)
    raw = pinball(KernelLSPM().fit(X, y), X_new, y_new)
    assert raw < 1.1 * pinball(KernelLSPM().fit(by_hand(X), y), by_hand(X_new), y_new)


@pytest.mark.parametrize("columns", [["price", "shelf"], ["price", "shelf", "town"]])
def test_an_unknown_value_widens_as_much_as_its_column_matters(columns):
    X, y = shop(500)
    X, y = X[columns], y - X.price / 50
    model = KernelLSPM().fit(X[:300], y[:300])
    usual, useless, useful = (
        model.predict_interval(X[300:].assign(**blank))
        for blank in ({}, {"shelf": np.nan}, {"price": np.nan})
    )
    assert np.diff(useless).mean() < 1.2 * np.diff(usual).mean()
    assert np.mean((useful[:, 0] <= y[300:]) & (y[300:] <= useful[:, 1])) > 0.85


def test_it_is_exactly_calibrated_with_text_and_gaps():
    X, y = shop(20)
    X.loc[[3, 17], "price"] = np.nan
    check_r2(KernelLSPM(), X, y)


def test_a_given_gamma_takes_numbers_alone():
    with pytest.raises(ValueError, match="town"):
        KernelLSPM(gamma=1.0).fit(*shop(30))
