"""Costs beside CatBoost's quantiles: `python benchmarks/scoring.py DATA_FOLDER`.

Each of the folder's tables is split once. Ratios are ours over theirs.
"""

import pickle
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from cps_rs import AutoCPS
from harness import Floats, clock, data_sets, geometric_mean, row, seconds, splits, table, threads

PEER_LEVELS = [0.01, 0.05, *(tenth / 10 for tenth in range(1, 10)), 0.95, 0.99]
BATCH_ROWS = 10_000


class Costs(NamedTuple):
    fit: float
    batch: float
    one_row: float
    saved: float


def fit_catboost(X: Floats, y: Floats) -> Any:
    cut = len(y) // 8
    loss = "MultiQuantile:alpha=" + ",".join(map(str, PEER_LEVELS))
    settings = {"learning_rate": 0.08, "early_stopping_rounds": 50, "thread_count": threads()}
    model = CatBoostRegressor(loss_function=loss, verbose=0, allow_writing_files=False, **settings)
    return model.fit(X[cut:], y[cut:], eval_set=(X[:cut], y[:cut]))


def as_array(X: pd.DataFrame) -> Floats:
    """With each category as a number."""
    words = X.select_dtypes(exclude=["number", "bool"])
    return np.asarray(X.assign(**{name: words[name].factorize()[0] for name in words}), dtype=float)


def costs_of(fit: Callable[[Any, Floats], Any], X: Floats, y: Floats) -> Costs:
    train, test = next(splits(len(y)))
    started = clock()
    model = fit(X[train], y[train])
    taken, batch = clock() - started, X[np.resize(test, BATCH_ROWS)]

    def ask(rows: Floats) -> object:
        if isinstance(model, AutoCPS):
            return model.predict_interval(rows, confidence=0.9)
        return model.predict(rows, thread_count=threads())

    times = (seconds(lambda rows=rows: ask(rows), 0.1) for rows in (batch, batch[:1]))
    return Costs(taken, *times, len(pickle.dumps(model)))


def raw_costs(model: AutoCPS, X: pd.DataFrame, y: Floats) -> list[float]:
    """Over an array's time: a batch as a frame, one row as a frame, as a dict, with a new word."""
    (train, test), numbers = next(splits(len(y))), as_array(X)
    rows, words = np.resize(test, BATCH_ROWS), list(X.select_dtypes(exclude=["number", "bool"]))
    ask = model.fit(numbers[train], y[train]).predict_interval
    batch, one = (seconds(lambda own=own: ask(own), 0.1) for own in (numbers[rows], numbers[:1]))
    ask, record = model.fit(X.iloc[train], y[train]).predict_interval, X.iloc[0].to_dict()
    inputs = X.iloc[rows], X[:1], record, record | {words[0]: "unheard of"}
    times = [seconds(lambda own=own: ask(own), 0.1) for own in inputs]
    return [times[0] / batch, *(own / one for own in times[1:])]


def main(folder: str) -> None:
    models = {"AutoCPS()": AutoCPS(), '["boost"]': AutoCPS(["boost"])}
    ratios: dict[str, list[Floats]] = {title: [] for title in models}
    raw: dict[str, list[list[float]]] = {title: [] for title in models}
    for _, X, y in data_sets(folder):
        peer = costs_of(fit_catboost, as_array(X), y)
        for title, model in models.items():
            ratios[title].append(np.divide(costs_of(model.fit, as_array(X), y), peer))
            if X.select_dtypes(exclude=["number", "bool"]).size:
                raw[title].append(raw_costs(model, X, y))
    for heading, columns, found in [
        ("Over CatBoost's 13 quantiles", ["`fit`", "batch", "one row", "saved"], ratios),
        ("Over an array", ["batch as a frame", "row as a frame", "dict", "new word"], raw),
    ]:
        table(f"{heading}, in geometric mean", "model", *columns)
        for title, listed in found.items():
            row(title, *(f"{geometric_mean(own):.3f}" for own in np.transpose(listed)))


if __name__ == "__main__":
    main(sys.argv[1])
