"""The estimators that learn from raw tables, and tables to try them on."""

import numpy as np
import pandas as pd
import pytest
from cps_rs import AutoCPS, SplitCPS

LEARNERS = {"auto": AutoCPS, "forest": lambda: AutoCPS(["forest"]), "split": SplitCPS}


every_learner = pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)


def shop(rows, seed=0):
    """Sales that follow the price, the town and the weekday. The shelf says nothing."""
    rng = np.random.default_rng(seed)
    town, days = rng.integers(4, size=rows), rng.integers(700, size=rows)
    X = pd.DataFrame(
        {
            "price": rng.uniform(1, 3000, rows).round(2),
            "town": np.array(["Ayr", "Bath", "Cork", "Derry"])[town],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "shelf": rng.normal(size=rows),
        }
    )
    y = 30 - X.price / 300 + np.array([0, 6, -5, 2])[town] + 4 * (days % 7 > 4) + days / 100
    return X, y.to_numpy() + rng.normal(size=rows)


def pinball(model, X, y):
    levels = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
    errors = y[:, None] - model.predict_distribution(X).quantile(levels)
    return np.mean(errors * (levels - (errors < 0)))


def smooth(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, size=(rows, 2)))
    return X, np.sin(2 * X[0].to_numpy()) * X[1].to_numpy() + rng.normal(size=rows) / 30
