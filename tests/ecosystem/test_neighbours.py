"""What other libraries may count on: warning filters, routed weights and type hints."""

import inspect
import sys
import typing
import warnings
from concurrent.futures import ThreadPoolExecutor

import cps_rs
import numpy as np
import pytest
import sklearn
from cps_rs import LSPM, Precomputed, SplitCPS, neg_crps, predict_distribution
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(1, 2, (100, 2)), RNG.lognormal(size=100)


def test_threads_leave_the_warning_filters_alone():
    model = TransformedTargetRegressor(LSPM(), func=np.log, inverse_func=np.exp).fit(X, Y)
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: predict_distribution(model, X).interval(0.9), range(16)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_neg_crps_gets_its_weights():
    train, test, weights = np.arange(60), np.arange(60, 100), Y**2
    expected = neg_crps(LSPM().fit(X[train], Y[train]), X[test], Y[test], weights[test])
    with sklearn.config_context(enable_metadata_routing=True):
        settings = {"cv": [(train, test)], "params": {"sample_weight": weights}}
        assert_allclose(cross_val_score(LSPM(), X, Y, scoring=neg_crps, **settings), expected)
    search = GridSearchCV(
        SplitCPS(), {}, scoring={"crps": neg_crps}, refit=False, cv=[(train, test)]
    )
    fitted = SplitCPS().fit(X[train], Y[train], sample_weight=weights[train])
    found = search.fit(X, Y, sample_weight=weights).cv_results_["mean_test_crps"]
    assert_allclose(found, neg_crps(fitted, X[test], Y[test], weights[test]))


def test_a_variance_is_a_squared_deviation():
    by_variance = SplitCPS(Precomputed(), output="mean_variance").fit(X ** [1, 2], Y)
    by_deviation = SplitCPS(Precomputed(), output="mean_std").fit(X, Y)
    assert_allclose(by_variance.predict_interval(X ** [1, 2]), by_deviation.predict_interval(X))
    with pytest.raises(ValueError, match="a variance cannot be negative"):
        by_variance.predict(-X)


@pytest.mark.parametrize("module", [cps_rs, cps_rs.plots, cps_rs.testing, cps_rs.theory])
def test_every_public_callable_has_type_hints_that_resolve(module):
    found = [getattr(module, name) for name in module.__all__]
    for owner in filter(inspect.isclass, found[:]):
        methods = inspect.getmembers(owner, inspect.isfunction)
        found += [own for name, own in methods if name[0] != "_" or name == "__init__"]
    hints = [typing.get_type_hints(own) for own in found if callable(own)]
    assert any(hints)
