"""Where a call is not twice as fast as its peer: how far it is from work that it cannot avoid."""

from collections.abc import Callable

import numpy as np
from cps_rs import LSPM, DempsterHill, KernelLSPM, SplitCPS, UniversalCPS
from harness import duration, linear_data, rounded, row, seconds, table
from sklearn.linear_model import LinearRegression


def beside(work: str, ours: Callable[[], object], floor: str, bare: Callable[[], object]) -> None:
    taken, least = seconds(ours, 1), seconds(bare, 1)
    row(work, duration(taken), floor, duration(least), f"{rounded(taken / least)}x")


def narrow_lspm() -> None:
    (X, y), (X_new, y_new) = linear_data(10**6, 10), linear_data(10**5, 10, seed=1)
    model = LSPM().fit(X, y)
    dist = model.predict_distribution(X_new)
    work = "a copy, and X in the labels' order"
    beside(
        "LSPM `fit`, 10⁶ × 10",
        lambda: LSPM().fit(X, y),
        work,
        lambda: X.copy().take(y.argsort(), 0),
    )
    beside("LSPM `predict`, 10⁶ rows", lambda: model.predict(X), "X @ β", lambda: X @ X[0])

    panels, out = np.ones((125_000, 112)), np.empty((1000, 112))
    places = np.random.default_rng(0).integers(len(panels), size=(170, 1000))
    beside(
        "LSPM `cdf`, n = 10⁶, 10⁵ rows",
        lambda: dist.cdf(y_new),
        "fetching 14 random training rows for each",
        lambda: [panels.take(some, 0, out, "clip") for some in places],
    )

    small, values = (
        LSPM().fit(X[: 10**4], y[: 10**4]).predict_distribution(X_new[:1000]),
        np.ones(10**4),
    )
    beside(
        "LSPM `mean`, n = 10⁴, 1,000 rows",
        small.mean,
        "a square root and a division per breakpoint",
        lambda: [np.divide(values, np.sqrt(values, values), values) for _ in range(1000)],
    )


def wide() -> None:
    (X, y), (X_new, _) = linear_data(10**4, 500), linear_data(1024, 500, seed=1)
    dist, square = LSPM().fit(X, y).predict_distribution(X_new), np.ones((500, 500))
    work = "the 3np² operations of QR and leverages, as products"
    beside("LSPM `fit`, 10⁴ × 500", lambda: LSPM().fit(X, y), work, lambda: (X @ square, X.T @ X))
    beside("LSPM `mean`, 10⁴ × 500, 1,024 rows", dist.mean, "the bare product", lambda: X_new @ X.T)
    beside("LSPM `mean`, 10⁴ × 500, one row", dist[0].mean, "X @ β", lambda: X @ X[0])

    kernel = KernelLSPM("rbf", 0.002, 0.1).fit(X[:3000], y[:3000]).predict_distribution(X_new)
    G = np.ones((3000, 3000))
    work = "KernelLSPM `mean`, 3,000 × 500"
    beside(
        f"{work}, 1,024 rows", kernel.mean, "the two bare products", lambda: X_new @ X[:3000].T @ G
    )
    beside(f"{work}, one row", kernel[0].mean, "reading X and G", lambda: X[:3000] @ X[0] @ G)

    universal = UniversalCPS().fit(X, y)
    work = "UniversalCPS `predict`, 10⁴ rows of 500"
    beside(work, lambda: universal.predict(X), "a copy of X", X.copy)


def labels_alone() -> None:
    X, y = linear_data(10**6, 10)
    beside(
        "DempsterHill `fit`, 10⁶",
        lambda: DempsterHill().fit(None, y),
        "NumPy's sort",
        lambda: np.sort(y),
    )
    line = LinearRegression().fit(X[:99], y[:99])
    model = SplitCPS(line, prefit=True).fit(X, y)
    work = "SplitCPS `interval`, one row"
    beside(
        work, lambda: model.predict_interval(X[:1]), "the regressor", lambda: line.predict(X[:1])
    )
    dist = model.predict_distribution(X[:32])
    work = "SplitCPS `breakpoints`, n = 10⁶, 32 rows"
    beside(work, dist.breakpoints, "filling the output", lambda: np.ones((32, 10**6)))


if __name__ == "__main__":
    table("Floors", "call", "time", "floor, in NumPy", "time", "distance")
    narrow_lspm()
    wide()
    labels_alone()
