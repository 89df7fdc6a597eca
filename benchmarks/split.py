"""SplitCPS beside crepes: speed, and with a data folder, the sharpness of its defaults."""

import sys

import numpy as np
from cps_rs import SplitCPS
from crepes import WrapRegressor
from harness import (
    LEVELS,
    best_peers,
    compare,
    comparisons,
    data_sets,
    geometric_mean,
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
    peers, ratios, coverages = best_peers(folder), [], []
    table("SplitCPS() at its defaults", "table", "CRPS", "/ best peer", "peer", "90% coverage")
    for name, X, y in data_sets(folder):
        scores = []
        for train, test in splits(len(y)):
            dist = SplitCPS().fit(X.iloc[train], y[train]).predict_distribution(X.iloc[test])
            low, high = dist.interval(0.9)
            coverage = np.mean((low <= y[test]) & (y[test] <= high))
            scores.append([pinball_crps(dist.quantile(LEVELS), y[test], y[train]), coverage])
        crps, coverage = np.mean(scores, axis=0)
        ratios.append(crps / peers["crps"][name])
        coverages.append(coverage)
        row(name, rounded(crps), f"{ratios[-1]:.3f}", peers["method"][name], f"{coverage:.3f}")
    row("all", "", f"{geometric_mean(ratios):.3f}", "", f"{np.mean(coverages):.3f}")


if __name__ == "__main__":
    speed()
    if sys.argv[1:]:
        sharpness(sys.argv[1])
