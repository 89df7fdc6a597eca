"""How often the diagnostics accuse a valid model, and how long they take on a million rows.

python benchmarks/evaluation.py
"""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import cps_rs
import harness
import numpy as np
from cps_rs import plots
from matplotlib.figure import Figure
from scipy import stats
from sklearn.linear_model import LinearRegression

LINEAR = LinearRegression()
#: Each with its numbers of training rows and of columns.
SYSTEMS: dict[str, tuple[Any, int, int]] = {
    "DempsterHill": (cps_rs.DempsterHill(), 39, 1),
    "LSPM": (cps_rs.LSPM(), 199, 3),
    "LSPM, 30 columns": (cps_rs.LSPM(), 59, 30),
    "KernelLSPM": (cps_rs.KernelLSPM(), 200, 3),
    "SplitCPS": (cps_rs.SplitCPS(LINEAR, scale=None), 396, 3),
    "SplitCPS, 5 bins": (cps_rs.SplitCPS(LINEAR, scale=None, bins=5), 2000, 3),
    "UniversalCPS": (cps_rs.UniversalCPS(), 1000, 2),
    "UniversalCPS, Mondrian": (cps_rs.UniversalCPS(mondrian=True), 1000, 2),
}


def accusations(runs: int = 1000, m: int = 2000) -> None:
    """A range should hold the true coverage, which is taken as the mean over all runs."""
    title = f"Misses at a stated 5%, in {runs:,} runs with {m:,} test rows"
    harness.table(title, "system", "n", "coverage range", "band", "IID range", "IID band")
    for name, (model, n, p) in SYSTEMS.items():
        reports = []
        for seed in range(runs):
            X, y = harness.linear_data(n + m, p, seed=seed)
            dist = model.fit(X[:n], y[:n]).predict_distribution(X[n:])
            reports.append(cps_rs.evaluate(dist, y[n:], crps=False, rng=seed))
        coverages = np.array([report.coverage for report in reports])
        truth = coverages.mean()
        low, high = stats.binom.interval(0.95, m, truth)
        misses = [
            [not report.coverage_low <= truth <= report.coverage_high for report in reports],
            [report.calibration_p < 0.05 for report in reports],
            (coverages < low / m) | (coverages > high / m),
            np.array([report.calibration_error for report in reports]) > stats.kstwo.isf(0.05, m),
        ]
        harness.row(name, f"{n:,}", *(f"{np.mean(missed):.1%}" for missed in misses))


def render(draw: Callable[..., object]) -> None:
    figure = Figure()
    draw(ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="png")


def speed(n: int = 10**6) -> None:
    X, y = harness.linear_data(n, 10)
    X_new, y_new = harness.linear_data(n, 10, seed=1)
    dist = cps_rs.LSPM().fit(X, y).predict_distribution(X_new)
    pit = dist.pit(y_new, rng=0)
    harness.table(f"Drawing and saving, LSPM with {n:,} training and test rows", "plot", "time")
    drawings: dict[str, Callable[..., object]] = {
        "distribution": dist[0].plot,
        "fan": partial(plots.fan, dist, X_new[:, 0], y_new),
        "calibration": partial(plots.calibration, dist, y_new),
        "coverage": partial(plots.coverage, pit),
        "martingale": partial(plots.martingale, pit),
    }
    for name, draw in drawings.items():
        harness.row(name, harness.duration(harness.seconds(partial(render, draw), budget=1)))


if __name__ == "__main__":
    accusations()
    speed()
