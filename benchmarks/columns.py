"""How many public tables bring a warning about their columns, and what each container costs.

`python benchmarks/columns.py [--every 2]`

The tables and their split are those of sweep.py. Only the readings are fitted, since they decide.
"""

import argparse
import time
import timeit
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from cps_rs import AutoCPS, CPSWarning, SplitCPS
from cps_rs._tables import review, twins
from cps_rs._tables.encoder import TableEncoder
from harness import Floats, row, table
from sweep import tables

ROWS = 5000


def first_warning(X: pd.DataFrame, y: Floats) -> str | None:
    cut, rng = int(0.8 * len(y)), np.random.default_rng(0)
    tuning = np.sort(rng.permutation(cut)[: int(0.8 * cut)])
    with warnings.catch_warnings(action="error", category=CPSWarning):
        try:
            encoder, _ = TableEncoder.learn(X.iloc[tuning], y[tuning], np.arange(len(tuning)), rng)
            review.review(encoder.schema, X[:cut])
            twins.warn_of_twins(X[:cut], y[:cut])
            encoder.features(X[cut:])
        except (CPSWarning, ValueError) as message:
            return str(message)
    return None


def count_warnings(every: int) -> None:
    found = {name: first_warning(X, y) for name, X, y in tables(every, 0, False)}
    named = {name: message for name, message in found.items() if message}
    table(f"{len(named)} of {len(found)} tables warn or are refused", "table", "message")
    for name, message in named.items():
        row(name, message[:110])


def microseconds(model: AutoCPS | SplitCPS, X: object, repeats: int) -> float:
    timer = timeit.Timer(lambda: model.predict_interval(X), timer=time.process_time)
    return min(timer.repeat(5, repeats)) / repeats * 1e6


def time_containers(make: type[AutoCPS | SplitCPS]) -> None:
    """The array holds the frame's own features, so both models do the same work."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(ROWS, 6)), columns=list("uvwxyz")).assign(
        town=rng.choice(list("abcd"), ROWS),
        store=pd.Categorical(rng.integers(4, size=ROWS)),
        day=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(999, size=ROWS), "D"),
    )
    y = (X.x + (X.town == "a") + rng.normal(size=ROWS)).to_numpy()
    numbers = TableEncoder.learn(X, y, np.arange(ROWS), rng).features
    plain, model = make().fit(numbers, y), make().fit(X, y)
    containers = {
        "pandas": lambda own: own,
        "polars": pl.from_pandas,
        "Arrow": pa.table,
        "dicts": lambda own: pl.from_pandas(own).to_dicts(),
        "dicts, first town new": lambda own: pl.from_pandas(
            own.assign(town=["new", *own.town[1:]])
        ).to_dicts(),
    }
    sizes = {1: 100, ROWS: 1}
    base = [microseconds(plain, numbers[:size], count) for size, count in sizes.items()]
    table(f"{make.__name__}: µs, and times an array's", "X", "one row", f"{ROWS:,} rows")
    row("array", *(f"{own:.0f}" for own in base))
    for name, hold in containers.items():
        with warnings.catch_warnings(action="ignore", category=CPSWarning):
            took = [microseconds(model, hold(X[:size]), count) for size, count in sizes.items()]
        row(name, *(f"{own:.0f}, {own / one:.2f}x" for own, one in zip(took, base, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="takes every so many tables")
    every = parser.parse_args().every
    time_containers(SplitCPS)
    count_warnings(every)
