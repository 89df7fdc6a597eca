"""Redraws the figures of Vovk's "Nonparametric predictive distributions based on conformal
prediction" (COPA 2017), and adds one of universal consistency.

    python examples/talk_figures.py [FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
from cps_rs import LSPM, DempsterHill, UniversalCPS, plots, theory
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
SLOPE, X_NEW = 2.0, np.array([[0.8]])


def linear_rows(n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    X = rng.uniform(-1, 1, size=(n, 1))
    return X, SLOPE * X[:, 0] + rng.normal(size=n)


def thick_distribution(rng: np.random.Generator) -> Figure:
    figure = Figure((5.5, 3.5), layout="constrained")
    dist = LSPM().fit(*linear_rows(10, rng)).predict_distribution(X_NEW)
    dist.plot(figure.subplots()).set_title("The LSPM's thick distribution function, n = 10")
    return figure


def oracles(rng: np.random.Generator) -> Figure:
    figure = Figure((11, 3.5), layout="constrained")
    labels = SLOPE * X_NEW[0] + np.linspace(-4, 4, 400)
    for n, ax in zip([10, 100, 1000], figure.subplots(1, 3, sharey=True), strict=True):
        X, y = linear_rows(n, rng)
        for name, color, oracle in [
            ("truth (Oracle III)", "black", theory.oracle_iii(X_NEW, coef=[SLOPE], sigma=1)),
            ("Oracle I", "red", theory.oracle_i(X, y, X_NEW)),
            ("Oracle II", "blue", theory.oracle_ii(X, y, X_NEW, sigma=1)),
        ]:
            ax.plot(labels, oracle.cdf(labels), color=color, linewidth=1, label=name, zorder=3)
        dist = LSPM().fit(X, y).predict_distribution(X_NEW)
        plots.distribution(dist, ax=ax, label="LSPM", color="0.4", span=(labels[0], labels[-1]))
        ax.set_title(f"n = {n:,}")
        ax.label_outer()
    return figure


def variances(rng: np.random.Generator, n: int = 1000, repeats: int = 2000) -> Figure:
    figure = Figure((6.5, 4), layout="constrained")
    ax = figure.subplots()
    t, points = np.linspace(-3, 3, 300), np.linspace(-2.5, 2.5, 11)
    lspm = theory.simulate_deviations([LSPM()], points, n=n, repeats=repeats, rng=rng)
    on_errors = (DempsterHill().fit(None, rng.normal(size=n)) for _ in range(repeats))
    heights = [fit.predict_distribution(None).cdf([points], rng.random())[0] for fit in on_errors]
    dempster_hill = np.sqrt(n) * (heights - stats.norm.cdf(points))
    for name, color, limit, draws in [
        ("Dempster–Hill, Oracle III", "black", theory.dempster_hill_variance(t), dempster_hill),
        ("LSPM, Oracle II", "blue", theory.covariance_ii(t, t), lspm.from_oracle_ii[0]),
        ("LSPM, Oracle I", "red", theory.covariance_i(t, t), lspm.from_oracle_i[0]),
    ]:
        ax.plot(t, limit, color=color, linewidth=1, label=name)
        errors = 2 * stats.sem((draws - draws.mean(axis=0)) ** 2)
        ax.errorbar(points, draws.var(axis=0, ddof=1), errors, fmt="o", color=color, markersize=3)
    ax.set(xlabel="t", ylabel="variance of √n (Q − oracle)")
    ax.set_title(f"Limits, and {repeats:,} runs at n = {n:,} (± 2 standard errors)")
    ax.legend(loc="upper left", fontsize="small")
    return figure


def two_branches(X: Floats) -> tuple[Floats, float]:
    """The label is normal around one of two centres, which part as x grows."""
    return np.sin(3 * X) + np.array([-1.5, 1.5]) * X**2, 0.3


def true_cdf(X: Floats, labels: Floats) -> Floats:
    centres, sigma = two_branches(X)
    return np.asarray(stats.norm.cdf(labels[:, None], centres[:, None], sigma).mean(axis=2))


def universal_consistency(rng: np.random.Generator) -> Figure:
    figure = Figure((10, 3.7), layout="constrained")
    left, right = figure.subplots(1, 2)
    sizes = np.array([100, 300, 1000, 3000, 10_000, 30_000, 100_000])
    X, X_test = rng.uniform(-1, 1, size=(sizes[-1], 1)), rng.uniform(-1, 1, size=(300, 1))
    centres, sigma = two_branches(X)
    y = rng.normal(rng.permuted(centres, axis=1)[:, 0], sigma)
    labels, step = np.linspace(-4, 4, 400, retstep=True)
    left.plot(labels, true_cdf(X_NEW, labels)[0], "k--", linewidth=1, label="truth", zorder=3)
    for color, model in [("C1", LSPM()), ("C0", UniversalCPS())]:
        name, distances = type(model).__name__, []
        for n in sizes:
            heights = model.fit(X[:n], y[:n]).predict_distribution(X_test).cdf([labels])
            distances.append(step * np.abs(heights - true_cdf(X_test, labels)).sum(axis=1).mean())
        right.loglog(sizes, distances, "o-", color=color, label=name)
        dist = model.predict_distribution(X_NEW)
        plots.distribution(dist, ax=left, label=name, color=color)
    left.set(xlim=(-2, 3), title=f"x = {X_NEW[0, 0]}, n = {sizes[-1]:,}")
    right.set(xlabel="n", ylabel="area between Q and the truth", title="Mean over x")
    right.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Redraws the talk's figures.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("figures"))
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for draw in [thick_distribution, oracles, variances, universal_consistency]:
        path = folder / f"{draw.__name__}.png"
        draw(np.random.default_rng(0)).savefig(path, dpi=90)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
