"""Each public call as a user of another library makes it, or in NumPy where none has it."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from crepes import ConformalPredictiveSystem
from harness import LEVELS, Floats
from online_cp import GaussianKernel, KernelRidgePredictionMachine, RidgePredictionMachine
from quantile_forest import ExtraTreesQuantileRegressor
from scipy.linalg import cho_factor, cho_solve
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.tree import DecisionTreeRegressor

#: Each call takes test objects and their labels.
Calls = dict[str, Callable[[Any, Floats], object]]
#: Breakpoints of test objects, sorted if the flag is set.
Breakpoints = Callable[[Any, bool], Floats]


def numpy_breakpoints(X: Floats, y: Floats) -> Breakpoints:
    """The studentized LSPM's formula, in place on blocks that fit the cache, and NumPy's sort."""
    design = np.column_stack([np.ones(len(X)), X])
    _, singular, directions = np.linalg.svd(np.linalg.qr(design, mode="r"))
    is_kept = singular > 1e-10 * singular[0]
    whitener = directions[is_kept].T / singular[is_kept]
    Z = design @ whitener
    theta, root_w = Z.T @ y, np.sqrt(np.maximum(1 - (Z**2).sum(axis=1), 1e-12))
    keys, reaches = (y - Z @ theta) / root_w, np.ascontiguousarray(Z.T / root_w)
    block = max(4, 60_000 // len(X), X.shape[1] // 4)

    def breakpoints(X_new: Any, sort: bool) -> Floats:
        Z_new = whitener[0] + np.asarray(X_new) @ whitener[1:]
        centres, scales = Z_new @ theta, np.sqrt(1 + (Z_new**2).sum(axis=1, keepdims=True))
        Z_new /= scales
        out, scratch = np.empty((len(X_new), len(X))), np.empty((min(block, len(X_new)), len(X)))
        for start in range(0, len(X_new), block):
            rows = slice(start, start + block)
            points = out[rows]
            gamma = np.matmul(Z_new[rows], reaches, out=scratch[: len(points)])
            np.square(gamma, out=points)
            points += 1
            np.sqrt(points, out=points)
            points -= gamma
            points *= keys
            points *= scales[rows]
            points += centres[rows, None]
            if sort:
                points.sort()
        return out

    return breakpoints


def numpy_kernel_breakpoints(X: Floats, y: Floats, gamma: float, alpha: float) -> Breakpoints:
    G = cho_solve(cho_factor(rbf_kernel(X, gamma=gamma) + alpha * np.eye(len(X))), np.eye(len(X)))
    e, w, norms = alpha * G @ y, alpha * np.diag(G), (X**2).sum(axis=1)

    def breakpoints(X_new: Floats, sort: bool) -> Floats:
        k = np.exp(gamma * (2 * X_new @ X.T - norms - (X_new**2).sum(axis=1, keepdims=True)))
        cross = k @ G
        inflation = 1 + (1 - np.einsum("ij,ij->i", k, cross)[:, None]) / alpha
        points = (cross @ y)[:, None] + inflation * e / (cross + np.sqrt(inflation * w + cross**2))
        return np.sort(points) if sort else points

    return breakpoints


def from_breakpoints(breakpoints: Breakpoints) -> Calls:
    rng = np.random.default_rng(0)

    def crps(X: Any, y: Floats) -> Floats:
        points = breakpoints(X, True)
        n = points.shape[1]
        spread = points @ (2 * np.arange(n) + 1.0 - n) / n**2
        return np.asarray(np.abs(points - y[:, None]).mean(axis=1) - spread)

    def sample(X: Any, y: Floats) -> Floats:
        points = breakpoints(X, False)
        return np.take_along_axis(points, rng.integers(points.shape[1], size=(len(y), 10)), 1)

    def tail_mean(X: Any, y: Floats) -> Floats:
        points = breakpoints(X, True)
        return np.asarray(points[:, int(0.9 * points.shape[1]) :].mean(axis=1))

    def to_frame(X: Any, y: Floats) -> pd.DataFrame:
        points = breakpoints(X, True)
        ranks = (np.array([0.5, 0.05, 0.95]) * points.shape[1]).astype(int)
        return pd.DataFrame(points[:, ranks], columns=["median", "lower", "upper"])

    return {
        "tail_mean": tail_mean,
        "to_frame": to_frame,
        "mean": lambda X, y: breakpoints(X, False).mean(axis=1),
        "std": lambda X, y: breakpoints(X, False).std(axis=1),
        "expect": lambda X, y: np.abs(breakpoints(X, False)).mean(axis=1),
        "crps": crps,
        "sample": sample,
        "breakpoints": lambda X, y: breakpoints(X, True),
    }


def from_online_cp(machine: Any) -> Calls:
    def each(ask: Callable[[Any, float], object]) -> Callable[[Any, Floats], object]:
        return lambda X, y: [
            ask(machine.predict_cpd(x), label) for x, label in zip(np.asarray(X), y, strict=True)
        ]

    def stream(X: Any, y: Floats, predicts: bool) -> None:
        learner = copy.copy(machine)
        for x, label in zip(np.asarray(X), y, strict=True):
            update = None
            if predicts:
                distribution, update = learner.predict_cpd(x, return_update=True)
                distribution(label, 0.5)
            learner.learn_one(x, label, update)

    return {
        "interval": each(lambda cpd, label: cpd.predict_set(0.5, 0.1)),
        "99 quantiles": each(lambda cpd, label: [cpd.quantile(level, 0.5) for level in LEVELS]),
        "cdf": each(lambda cpd, label: cpd(label, 0.5)),
        "pit": each(lambda cpd, label: cpd(label, np.random.default_rng().random())),
        "partial_fit": lambda X, y: stream(X, y, predicts=False),
        "predict_online": lambda X, y: stream(X, y, predicts=True),
    }


def from_crepes(
    X: Any, y: Floats, predict: Callable[[Any], Floats], bins: Callable[[Any], Any] = lambda X: None
) -> Calls:
    """crepes adds rows by calibrating again on all the residuals."""
    residuals, groups = y - predict(X), bins(X)
    system = ConformalPredictiveSystem().fit(residuals, bins=groups)
    percents = [100 * level for level in LEVELS]

    def breakpoints(X: Any, sort: bool) -> Floats:
        points = system.predict_cpds(predict(X), bins=bins(X))
        if groups is None:
            return np.asarray(points)
        shortest = min(map(len, points))
        return np.array([row[:shortest] for row in points], dtype=float)

    def quantiles(X: Any, y: Floats) -> object:
        if groups is None:
            return system.predict_percentiles(predict(X), higher_percentiles=percents)
        # With small bins, predict_percentiles raises IndexError.
        points = breakpoints(X, True)
        return points[:, (np.array(LEVELS) * points.shape[1]).astype(int)]

    def recalibrate(X: Any, y: Floats) -> object:
        joined = None if groups is None else np.append(groups, bins(X))
        return ConformalPredictiveSystem().fit(np.append(residuals, y - predict(X)), bins=joined)

    return from_breakpoints(breakpoints) | {
        "interval": lambda X, y: system.predict_int(predict(X), bins=bins(X), confidence=0.9),
        "99 quantiles": quantiles,
        "cdf": lambda X, y: system.predict_p(predict(X), y, bins=bins(X), smoothing=False),
        "pit": lambda X, y: system.predict_p(predict(X), y, bins=bins(X)),
        "partial_fit": recalibrate,
        "predict_online": lambda X, y: system.predict_p_online(predict(X), y, bins=bins(X)),
    }


def with_regressor(calls: Calls, regressor: Any, X: Any, y: Floats) -> Calls:
    regressor.fit(X, y)
    return calls | {"predict": lambda X, y: regressor.predict(X)}


def lspm(X: Any, y: Floats) -> Calls:
    # online-cp needs a ridge where columns are collinear.
    machine = RidgePredictionMachine(a=1e-6, warnings=False)
    machine.learn_initial_training_set(np.asarray(X), y)
    calls = from_online_cp(machine) | from_breakpoints(numpy_breakpoints(np.asarray(X), y))
    calls["fit"] = LinearRegression().fit
    return with_regressor(calls, LinearRegression(), X, y)


def kernel(X: Floats, y: Floats, gamma: float, alpha: float) -> Calls:
    machine = KernelRidgePredictionMachine(GaussianKernel(sigma=(2 * gamma) ** -0.5), a=alpha)
    machine.learn_initial_training_set(X, y)
    calls = from_online_cp(machine) | from_breakpoints(numpy_kernel_breakpoints(X, y, gamma, alpha))
    calls["fit"] = copy.copy(machine).learn_initial_training_set
    return with_regressor(calls, KernelRidge(alpha, kernel="rbf", gamma=gamma), X, y)


def dempster_hill(X: Any, y: Floats) -> Calls:
    calls = from_crepes(X, y, lambda X: np.zeros(len(X)))
    calls["fit"] = lambda X, y: ConformalPredictiveSystem().fit(y)
    return with_regressor(calls, DummyRegressor(), X, y)


def split(X: Any, y: Floats, regressor: Any) -> Calls:
    return from_crepes(X, y, regressor.predict) | {
        "fit": lambda X, y: ConformalPredictiveSystem().fit(y - regressor.predict(X)),
        "predict": lambda X, y: regressor.predict(X),
    }


def universal(X: Any, y: Floats, cells: int, tuning_rows: int) -> Calls:
    """crepes' Mondrian system on the leaves of a tree, grown on as many rows as we tune on."""
    tree = DecisionTreeRegressor(max_leaf_nodes=max(2, cells), min_samples_leaf=3)

    def fit(X: Any, y: Floats) -> object:
        tree.fit(X[:tuning_rows], y[:tuning_rows])
        return ConformalPredictiveSystem().fit(y, bins=tree.apply(X))

    tree.set_params(random_state=0)
    fit(X, y)
    calls = from_crepes(X, y, lambda X: np.zeros(len(X)), tree.apply)
    return calls | {"fit": fit, "predict": lambda X, y: tree.predict(X)}


def boosted_split(X: Any, y: Floats) -> Calls:
    """crepes on boosted trees, with a quarter of the rows to calibrate."""
    regressor, cut = HistGradientBoostingRegressor(), 3 * len(y) // 4
    words = dict.fromkeys(X.select_dtypes(exclude="number"), "category")

    def predict(X: Any) -> Floats:
        return np.asarray(regressor.predict(X.astype(words)))

    def fit(X: Any, y: Floats) -> object:
        regressor.fit(X[:cut].astype(words), y[:cut])
        return ConformalPredictiveSystem().fit(y[cut:] - predict(X[cut:]))

    fit(X, y)
    return from_crepes(X[cut:], y[cut:], predict) | {"fit": fit, "predict": lambda X, y: predict(X)}


def quantile_forest(X: Any, y: Floats) -> Calls:
    """quantile-forest's extra trees, whose 99 quantiles stand for breakpoints."""
    forest = ExtraTreesQuantileRegressor(min_samples_leaf=3, max_samples_leaf=None)
    columns = pd.get_dummies(X).columns

    def numbers(X: Any) -> Floats:
        return np.asarray(pd.get_dummies(X).reindex(columns=columns).fillna(0), dtype=float)

    def quantiles(X: Any, levels: Any) -> Floats:
        return np.asarray(forest.predict(numbers(X), quantiles=levels))

    forest.fit(numbers(X), y)
    return from_breakpoints(lambda X, sort: quantiles(X, list(LEVELS))) | {
        "fit": lambda X, y: forest.fit(numbers(X), y),
        "predict": lambda X, y: quantiles(X, "mean"),
        "interval": lambda X, y: quantiles(X, [0.05, 0.95]),
        "99 quantiles": lambda X, y: quantiles(X, list(LEVELS)),
        "cdf": lambda X, y: forest.quantile_ranks(numbers(X), y),
        "pit": lambda X, y: forest.quantile_ranks(numbers(X), y),
    }
