"""Long frames for the tests of Forecaster."""

import numpy as np
import pandas as pd


def long(values, freq="MS", **known):
    """From a matrix with a row for each series."""
    count, steps = values.shape
    times = pd.date_range("2015", periods=steps, freq=freq)
    X = pd.DataFrame({"store": np.arange(count).repeat(steps), "time": np.tile(times, count)})
    return X.assign(**{name: own.ravel() for name, own in known.items()}), 1.0 * values.ravel()


def seasonal(count=6, steps=48, seed=0):
    rng = np.random.default_rng(seed)
    logs = 0.3 * np.sin(np.arange(steps) * np.pi / 6) + 0.05 * rng.normal(size=(count, steps))
    return np.exp(logs + rng.normal(4, 1, (count, 1)))


def coverage(dist, y, confidence=0.9):
    low, high = dist.interval(confidence)
    return np.mean((low <= y) & (y <= high))
