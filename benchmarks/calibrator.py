"""SplitCPS on a model's own distribution: speed, and with a data folder, what calibration costs."""

import logging
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from cps_rs import Precomputed, PredictiveDistribution, SplitCPS
from harness import (
    LEVELS,
    Floats,
    data_sets,
    duration,
    geometric_mean,
    one_hot,
    pinball_crps,
    row,
    splits,
    table,
)
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from ngboost import NGBRegressor
from quantile_forest import RandomForestQuantileRegressor
from scipy.stats import norm
from sklearn.base import BaseEstimator, RegressorMixin

TWENTIETHS = np.arange(1, 20) / 20
MOST_TRAINING_ROWS = 2000
MOST_SPLITS = 2


class Case(NamedTuple):
    """One fitted model's output for the rows of one split, which trained it on `y_fit`."""

    table: str
    model: str
    levels: Floats | None
    calibration: Floats
    test: Floats
    y_fit: Floats
    y_calibration: Floats
    y_test: Floats

    def quantiles(self, output: Floats, levels: Floats) -> Floats:
        """The model's own: normal, or linear between its sorted quantiles and flat beyond."""
        if self.levels is None:
            return output[:, :1] + output[:, 1:] * norm.ppf(levels)
        return np.array([np.interp(levels, self.levels, np.sort(own)) for own in output])


def outputs(X: Floats, y: Floats, X_new: Floats) -> Iterator[tuple[str, Floats | None, Floats]]:
    forest = RandomForestQuantileRegressor(50, min_samples_leaf=5, max_samples_leaf=None)
    forest.set_params(max_features=0.5, random_state=0).fit(X, y)
    yield "quantile forest", np.array(LEVELS), forest.predict(X_new, quantiles=list(LEVELS))
    settings = {"n_estimators": 50, "num_leaves": 15, "max_bin": 63, "n_jobs": 1, "verbose": -1}
    boosters = [LGBMRegressor(objective="quantile", alpha=q, **settings) for q in TWENTIETHS]
    columns = [booster.fit(X, y).predict(X_new) for booster in boosters]
    yield "LightGBM", TWENTIETHS, np.column_stack(columns)
    natural = NGBRegressor(n_estimators=50, learning_rate=0.1, verbose=False, random_state=0)
    law = natural.fit(X, y).pred_dist(X_new)
    yield "NGBoost", None, np.column_stack([law.loc, law.scale])


def cases(folder: str) -> Iterator[Case]:
    for name, frame, y in data_sets(folder):
        X = one_hot(frame)
        for train, test in islice(splits(len(y)), MOST_SPLITS):
            ranked = max(20, len(train) // 4)
            held, fit = train[:ranked], train[ranked:][:MOST_TRAINING_ROWS]
            for model, levels, output in outputs(X[fit], y[fit], X[np.append(held, test)]):
                parts = np.split(output, [ranked])
                yield Case(name, model, levels, *parts, y[fit], y[held], y[test])


class Column(RegressorMixin, BaseEstimator):
    """Lets MAPIE see the very quantiles that we do."""

    def __init__(self, position: int) -> None:
        self.position = position

    def fit(self, X: Floats, y: Floats) -> Column:
        self.fitted_ = True
        return self

    def predict(self, X: Floats) -> Floats:
        return X[:, self.position]


def interval_score(low: Floats, high: Floats, y: Floats) -> float:
    return float(np.mean(high - low + 20 * np.maximum(0, np.maximum(low - y, y - high))))


def mapie_score(case: Case, is_symmetric: bool) -> float:
    """By default MAPIE corrects each end by itself, which promises equal tails, as we do."""
    levels = np.array([0.05, 0.95, 0.5])
    columns = [Column(position).fit(case.test, case.y_test) for position in range(3)]
    peer = ConformalizedQuantileRegressor(columns, confidence_level=0.9, prefit=True)
    peer.conformalize(case.quantiles(case.calibration, levels), case.y_calibration)
    _, ends = peer.predict_interval(
        case.quantiles(case.test, levels), symmetric_correction=is_symmetric
    )
    return interval_score(*np.sort(ends[:, :, 0], axis=1).T, case.y_test)


def scores(case: Case) -> dict[str, object]:
    output = "mean_std" if case.levels is None else "quantiles"
    model = SplitCPS(Precomputed(), output=output, levels=case.levels)
    dist = model.fit(case.calibration, case.y_calibration).predict_distribution(case.test)
    y, own = case.y_test, case.quantiles(case.test, np.array(LEVELS))
    (low, high), ends = dist.interval(0.9), own[:, [4, 94]].T
    error = np.sqrt(np.mean((dist.mean() - y) ** 2))
    return {
        "table": case.table,
        "model": case.model,
        "allowed": 1.01 + 1 / len(case.y_calibration),
        "own_coverage": np.mean((ends[0] <= y) & (y <= ends[1])),
        "coverage": np.mean((low <= y) & (y <= high)),
        "crps": pinball_crps(dist.quantile(LEVELS), y, case.y_fit)
        / pinball_crps(own, y, case.y_fit),
        "interval": interval_score(low, high, y) / mapie_score(case, False),
        "symmetric": interval_score(low, high, y) / mapie_score(case, True),
        "mean": error / np.sqrt(np.mean((own.mean(axis=1) - y) ** 2)),
        "std": np.sqrt(dist.var().mean()) / error,
    }


def sharpness(found: list[Case]) -> pd.DataFrame:
    by_table = pd.DataFrame(map(scores, found)).groupby(["model", "table"]).mean()
    table(
        "Calibrated, beside the model's own: geometric mean (range) over the tables",
        *["model", "own 90% coverage", "coverage", "CRPS / own", "allowed"],
        *[
            "interval score / MAPIE's",
            "/ its symmetric one",
            "RMSE of `mean` / own",
            "`std` / RMSE",
        ],
    )
    for model, own in by_table.groupby("model"):
        cells = {
            name: f"{geometric_mean(values):.3f} ({values.min():.2f} to {values.max():.2f})"
            for name, values in own.items()
        }
        coverages = [f"{own[name].mean():.3f}" for name in ("own_coverage", "coverage")]
        allowed = f"{geometric_mean(own['allowed']):.3f}"
        others = [cells[name] for name in ("interval", "symmetric", "mean", "std")]
        row(model, *coverages, cells["crps"], allowed, *others)
    return by_table


def cpu_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(15):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def speed(count: int = 50_000) -> None:
    rng = np.random.default_rng(0)
    middles, widths = rng.normal(size=(2, 10**5 + count, 1))
    quantiles = middles + np.exp(widths / 2) * norm.ppf(TWENTIETHS)
    y = (middles + np.exp(widths / 2) * 1.2 * rng.normal(size=middles.shape))[:, 0]
    queries: dict[str, Callable[[PredictiveDistribution], object]] = {
        "interval": lambda dist: dist.interval(),
        "pit": lambda dist: dist.pit(y[-count:], rng=0),
        "crps": lambda dist: dist.crps(y[-count:]),
        "mean": lambda dist: dist.mean(),
        "std": lambda dist: dist.std(),
        "median": lambda dist: dist.median(),
        "cdf": lambda dist: dist.cdf(y[-count:]),
        "tail_mean": lambda dist: dist.tail_mean(0.9),
        "sample": lambda dist: dist.sample(1, rng=0),
    }

    def times(X: Floats, n: int, **settings: object) -> dict[str, float]:
        model = SplitCPS(Precomputed(), **settings).fit(X[:n], y[:n])
        dist = model.predict_distribution(X[-count:])
        found = {
            "predict_distribution": cpu_seconds(lambda: model.predict_distribution(X[-count:]))
        }
        return found | {name: cpu_seconds(lambda q=q: q(dist)) for name, q in queries.items()}

    point = times(middles, 10**3)
    few, many = (times(quantiles, n, output="quantiles", levels=TWENTIETHS) for n in (10**3, 10**5))
    table(
        "CPU time for a row, from precomputed outputs",
        *["call", "point, n = 10³", "19 levels, n = 10³", "/ point", "/ `interval`"],
        "n = 10⁵ / n = 10³",
    )
    for name, own in few.items():
        ratios = [f"{own / point[name]:.1f}x", f"{own / few['interval']:.1f}x"]
        cells = duration(point[name] / count), duration(own / count), *ratios
        row(f"`{name}`", *cells, f"{many[name] / own:.1f}x")
    table("Size of a saved model", "n", "bytes for a calibration row")
    for n in (10**3, 10**4, 10**5):
        model = SplitCPS(Precomputed(), output="quantiles", levels=TWENTIETHS)
        row(f"{n:,}", f"{len(pickle.dumps(model.fit(quantiles[:n], y[:n]))) / n:.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    speed()
    if sys.argv[1:]:
        sharpness(list(cases(sys.argv[1])))
