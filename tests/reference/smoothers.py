"""The average of the smoothers, as textbook Kalman filters with whole matrices."""

import itertools

import numpy as np
from scipy.linalg import block_diag


def kalman(y, period, ratio, trend, season):
    """One smoother's last state, its transition and its loadings, and its misfit."""
    orders = np.arange(1, period // 2 + 1)
    shares, angles = np.repeat(1 / orders / np.sum(1 / orders), 2), 2 * np.pi * orders / period
    turns = [[[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] for angle in angles]
    F = block_diag([[1, 0.995, 0.88], [0, 0.995, 0], [0, 0, 0.88]], *turns)
    H = np.array([1, 0, 0, *[1, 0] * len(orders)])
    P = np.diag([1e7, trend[0], trend[1] / (1 - 0.88**2), *(season[0] * shares)])
    steps = [ratio / (1 + ratio), trend[0] * (1 - 0.995**2), trend[1]]
    Q = np.diag([*steps, *(season[1] * shares / period)])
    state, count, squares, logs = y[0] * np.eye(len(H))[0], 0.0, 0.0, 0.0
    for age, label in enumerate(y):
        if age:
            state, P = F @ state, F @ P @ F.T + Q
        variance = H @ P @ H + 1 / (1 + ratio)
        gain = P @ H / variance
        P = P - np.outer(gain, gain) * variance
        if age and not np.isnan(label):
            reach = 3 * np.sqrt((1 + 10 / count) * squares / count * variance) if count else np.inf
            error = np.clip(label - H @ state, -reach, reach)
            state, count = state + gain * error, 0.995 * count + 1
            squares, logs = 0.995 * squares + error**2 / variance, 0.995 * logs + np.log(variance)
    return state, F, H, count * np.log(squares) + logs


def forecasts(y, period, horizon):
    grid = itertools.product(
        [0.001, 0.02, 0.15, 0.7, 4, 100],
        [(0, 0), (0.02, 0), (0.5, 0.002), (0.1, 0.1)],
        [(0, 0), (0.5, 0.01), (10, 0.05), (30, 1)],
    )
    states, (F, *_), (H, *_), misfits = zip(*(kalman(y, period, *own) for own in grid), strict=True)
    state = np.average(states, axis=0, weights=np.exp(0.3 * (min(misfits) - np.array(misfits))))
    return [H @ np.linalg.matrix_power(F, ahead) @ state for ahead in range(1, horizon + 1)]
