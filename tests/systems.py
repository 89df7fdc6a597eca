"""The estimators that the contract suite holds to the shared promises. One line each."""

import cps_rs
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.utils import check_array


def crossing_quantiles(X):
    """A wrong base, whose quantiles cross, and coincide where the last column is 0."""
    X = X.toarray() if hasattr(X, "toarray") else X
    X = np.nan_to_num(check_array(X, dtype=float, ensure_all_finite="allow-nan"))
    return np.round(X[:, :1]) + X[:, -1:] * [-0.5, 0.0, 0.25]


SYSTEMS = {
    "dempster_hill": cps_rs.DempsterHill(),
    "kernel": cps_rs.KernelLSPM(),
    "kernel_given": cps_rs.KernelLSPM("matern32", gamma=0.2, alpha=0.1),
    "kernel_low_rank": cps_rs.KernelLSPM(n_components=20),
    "lspm": cps_rs.LSPM(),
    "ridge": cps_rs.LSPM(alpha=0.5, fit_intercept=False),
    "universal": cps_rs.UniversalCPS(),
    "universal_mondrian": cps_rs.UniversalCPS(mondrian=True),
    "split": cps_rs.SplitCPS(Ridge(), calibration_size=0.6),
    "quantiles": cps_rs.SplitCPS(crossing_quantiles, output="quantiles", levels=[0.1, 0.5, 0.9]),
    "auto": cps_rs.AutoCPS(),
    "auto_forest": cps_rs.AutoCPS(["forest"]),
}

#: These hand X to a model of the user's, which words its own refusals and has its own units.
WRAPPERS = ("split", "quantiles")


def make(name):
    return clone(SYSTEMS[name])


def data(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(-40, 40, size=(rows, 3)).astype(float)
    return X, np.round(X[:, 0] + X[:, 1] ** 2 / 40 + 5 * rng.normal(size=rows))


def fitted(name, rows=150, test_rows=20):
    """A model, and test rows. All numbers are small integers, which every dtype holds."""
    return make(name).fit(*data(rows)), *data(test_rows, seed=1)


def answers(model, X):
    dist = model.predict_distribution(X)
    return np.column_stack([model.predict(X), *dist.interval(0.8), dist.cdf(3.0), dist.crps(3.0)])


every_system = pytest.mark.parametrize("name", SYSTEMS)
every_exact_system = pytest.mark.parametrize(
    "name", [name for name, model in SYSTEMS.items() if model.guarantee == "exact"]
)
