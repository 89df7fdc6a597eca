"""Predict each row, then learn it, and get an alarm when the data stop being IID."""

import cps_rs
import numpy as np

rng = np.random.default_rng(0)
X = rng.normal(size=(6000, 3))
noise = np.where(np.arange(len(X)) < 4000, 1.0, 1.8)  # a sensor wears out at row 4,000
y = X @ [2.0, -1.0, 0.5] + noise * rng.normal(size=len(X))

model, monitor = cps_rs.LSPM(), cps_rs.DriftMonitor(false_alarm=0.01)
for rows in np.split(np.arange(len(X)), 12):
    result = model.predict_online(X[rows], y[rows], confidence=0.9, rng=rng)
    assert result.interval is not None
    low, high = result.interval.T
    covered = np.mean((low <= y[rows]) & (y[rows] <= high))
    print(f"Rows {rows[0]:,} to {rows[-1]:,}: {covered:.1%} covered")
    if monitor.update(result.pit):
        print(f"Alarm at row {monitor.alarm_step:,}: labels are {monitor.change} than predicted")
        break
