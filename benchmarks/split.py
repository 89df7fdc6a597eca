"""SplitCPS beside crepes: speed, and with a data folder, the sharpness of its defaults."""

import sys

import numpy as np
import pandas as pd
from cps_rs import SplitCPS
from crepes import WrapRegressor
from harness import (
    LEVELS,
    compare,
    comparisons,
    data_sets,
    linear_data,
    pinball_crps,
    rounded,
    row,
    seconds,
    splits,
    table,
)
from sklearn.linear_model import LinearRegression


def speed() -> None:
    line = LinearRegression().fit(*linear_data(1000, 10, seed=2))
    (X, y), (X_new, y_new) = linear_data(10**4, 10), linear_data(2000, 10, seed=1)
    model, peer = SplitCPS(line, prefit=True).fit(X, y), WrapRegressor(line)
    peer.calibrate(X, y, cps=True)
    comparisons("SplitCPS beside crepes, 10⁴ calibration rows, per test row")
    for work, ours, theirs, target in [
        ("`interval`", lambda dist: dist.interval(), lambda: peer.predict_int(X_new), 10),
        ("`pit`", lambda dist: dist.pit(y_new), lambda: peer.predict_p(X_new, y_new), 30),
        (
            "`crps`",
            lambda dist: dist.crps(y_new),
            lambda: peer.cps.evaluate(line.predict(X_new), y_new, metrics=["CRPS"]),
            100,
        ),
    ]:
        taken = seconds(lambda ask=ours: ask(model.predict_distribution(X_new)))
        compare(work, taken / len(y_new), seconds(theirs) / len(y_new), target)


def sharpness(folder: str) -> None:
    peers = pd.read_csv(f"{folder}/peer_scores.csv").set_index(["dataset", "method"])["crps"]
    table(
        "SplitCPS() at its defaults",
        "set",
        "CRPS",
        "crepes, forest",
        "crepes, boosting",
        "90% coverage",
    )
    for name, frame, y in data_sets(folder):
        X, scores = pd.get_dummies(frame).to_numpy(dtype=float), []
        for train, test in splits(len(y)):
            dist = SplitCPS().fit(X[train], y[train]).predict_distribution(X[test])
            low, high = dist.interval(0.9)
            coverage = np.mean((low <= y[test]) & (y[test] <= high))
            scores.append([pinball_crps(dist.quantile(LEVELS), y[test], y[train]), coverage])
        crps, coverage = np.mean(scores, axis=0)
        row(name, *map(rounded, [crps, *peers[name][["crepes_rf", "crepes_hgb"]], coverage]))


if __name__ == "__main__":
    speed()
    if sys.argv[1:]:
        sharpness(sys.argv[1])
