"""How often the diagnostics accuse a valid model, and how long they take on a million rows.

python benchmarks/evaluation.py [RUNS]
"""

import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cps_rs
import harness
import numpy as np
from cps_rs import plots
from matplotlib.figure import Figure
from scipy import special
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

Rows = tuple[Any, Any]
#: Draws that many rows, from the law of training or (if the flag is set) from that of use.
Law = Callable[[np.random.Generator, int, bool], Rows]


def normal(columns: int, freedom: float = 1e9) -> Law:
    def draw(rng: np.random.Generator, n: int, _: bool) -> Rows:
        X = rng.normal(size=(n, columns))
        return X, X[:, 0] + rng.standard_t(freedom, size=n)

    return draw


def counts(categories: int, noise_columns: int = 0, mean: float = 1.0) -> Law:
    def draw(rng: np.random.Generator, n: int, _: bool) -> Rows:
        one_hot = np.eye(categories)[rng.integers(categories, size=n)]
        return np.hstack([one_hot, rng.normal(size=(n, noise_columns))]), rng.poisson(mean, n)

    return draw


def rounded(rng: np.random.Generator, n: int, _: bool) -> Rows:
    X = rng.normal(size=(n, 3))
    return X, np.maximum(0, np.round(X[:, 0] + rng.normal(size=n)))


def own_coefficient(rng: np.random.Generator, n: int, _: bool) -> Rows:
    X = np.column_stack([rng.random(n) < 0.2, rng.normal(size=n)])
    return X, X @ [3, 1] + rng.normal(size=n)


def shifted(rng: np.random.Generator, n: int, in_use: bool) -> Rows:
    X = rng.normal(float(in_use), size=(n, 1))
    return X, np.exp(X[:, 0] / 2) * rng.normal(size=n)


class Case(NamedTuple):
    model: Any
    n: int
    law: Law
    #: Judges only the group of rows whose first column is 1.
    is_group: bool = False


LINE = cps_rs.SplitCPS(LinearRegression(), scale=None)
WEIGHTED = clone(LINE).set_params(likelihood_ratio=lambda X: np.exp(X[:, 0]))
CASES = {
    "DempsterHill": Case(cps_rs.DempsterHill(), 39, normal(1)),
    "DempsterHill, counts": Case(cps_rs.DempsterHill(), 199, counts(2)),
    "LSPM, 3 columns": Case(cps_rs.LSPM(), 199, normal(3)),
    "LSPM, 30 columns": Case(cps_rs.LSPM(), 59, normal(30)),
    "LSPM, 50 columns": Case(cps_rs.LSPM(), 60, normal(50)),
    "LSPM, 50 columns, heavy tails": Case(cps_rs.LSPM(), 100, normal(50, 2.5)),
    "LSPM, counts in 4 categories": Case(cps_rs.LSPM(), 400, counts(4)),
    "LSPM, counts in 20 categories": Case(cps_rs.LSPM(), 400, counts(20)),
    "LSPM, the same and a column of noise": Case(cps_rs.LSPM(), 400, counts(20, 1)),
    "LSPM, rare counts in 20 categories": Case(cps_rs.LSPM(), 2000, counts(20, mean=0.2)),
    "LSPM, counts on noise": Case(cps_rs.LSPM(), 400, counts(1, 5)),
    "LSPM, rounded labels": Case(cps_rs.LSPM(), 400, rounded),
    "LSPM, a group": Case(cps_rs.LSPM(), 199, own_coefficient, True),
    "LSPM, a group of counts": Case(cps_rs.LSPM(), 400, counts(10), True),
    "Ridge, 60 columns": Case(cps_rs.LSPM(alpha=3.0), 60, normal(60)),
    "Ridge, 200 columns": Case(cps_rs.LSPM(alpha=30.0), 60, normal(200)),
    "Ridge, counts in 20 categories": Case(cps_rs.LSPM(alpha=3.0), 400, counts(20)),
    "KernelLSPM": Case(cps_rs.KernelLSPM(), 200, normal(3)),
    "KernelLSPM, overfitted": Case(cps_rs.KernelLSPM(gamma=0.3, alpha=0.01), 100, normal(3)),
    "KernelLSPM, counts": Case(cps_rs.KernelLSPM(gamma=0.3, alpha=1.0), 200, counts(10)),
    "SplitCPS": Case(LINE, 396, normal(3)),
    "SplitCPS, counts": Case(LINE, 400, counts(20)),
    "SplitCPS, 5 bins": Case(clone(LINE).set_params(bins=5), 2000, normal(3)),
    "SplitCPS, a group": Case(LINE, 796, own_coefficient, True),
    "SplitCPS, weighted": Case(WEIGHTED, 2000, shifted),
    "UniversalCPS": Case(cps_rs.UniversalCPS(), 1000, normal(2)),
    "UniversalCPS, rounded labels": Case(cps_rs.UniversalCPS(), 1000, rounded),
    "UniversalCPS, Mondrian": Case(cps_rs.UniversalCPS(mondrian=True), 1000, normal(2)),
}


def judged(case: Case, seed: int, m: int) -> tuple[cps_rs.Evaluation, cps_rs.Evaluation]:
    """A run's report, and that of the same labels moved twice as far from their medians."""
    rng = np.random.default_rng(seed)
    model = case.model.fit(*case.law(rng, case.n, False))
    X, y = case.law(rng, m, True)
    dist = model.predict_distribution(X)
    spread = 2 * y - np.nan_to_num(dist.median(), posinf=0, neginf=0)
    by = X[:, 0] if case.is_group else None
    valid, wrong = (cps_rs.evaluate(dist, own, by=by, crps=False, rng=seed) for own in (y, spread))
    return (valid.groups[1], wrong.groups[1]) if case.is_group else (valid, wrong)


def accusations(runs: int, m: int = 1000) -> None:
    """A range should hold the true coverage, which is taken as the mean over all runs."""
    title = f"Misses at a stated 5%, in {runs:,} runs with {m:,} test rows"
    columns = ["effective rows", "range", "p-value", "IID p-value", "power"]
    harness.table(title, "system", "training rows", *columns)
    for name, case in CASES.items():
        valid, wrong = zip(*(judged(case, seed, m) for seed in range(runs)), strict=True)
        truth = np.mean([run.coverage for run in valid])
        events = [
            [not run.coverage_low <= truth <= run.coverage_high for run in valid],
            [run.calibration_p < 0.05 for run in valid],
            [special.kolmogorov(run.calibration_error * run.rows**0.5) < 0.05 for run in valid],
            [run.calibration_p < 0.05 or run.coverage_high < 0.9 for run in wrong],
        ]
        worth = f"{np.median([run.effective_rows for run in valid]):.0f}"
        harness.row(name, f"{case.n:,}", worth, *(f"{np.mean(event):.1%}" for event in events))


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
        "density": partial(plots.density, dist[0]),
        "fan": partial(plots.fan, dist, X_new[:, 0], y_new),
        "groups": partial(plots.groups, dist, y_new, X_new[:, 0] > 0),
        "calibration": partial(plots.calibration, dist, y_new),
        "coverage": partial(plots.coverage, pit),
        "martingale": partial(plots.martingale, pit),
    }
    for name, draw in drawings.items():
        harness.row(name, harness.duration(harness.seconds(partial(render, draw), budget=1)))


if __name__ == "__main__":
    accusations(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    speed()
