"""Prices beside a GLM and LightGBM: `python benchmarks/prices.py DATA_FOLDER [--years 100]`.

The folder holds the two insurance books. Their rows with an exposure are shuffled five times, and
the first 60% train. A generated book with a known law gives the premium's error and the risk.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cps_rs import AutoCPS, evaluate
from harness import Floats, row, table
from lightgbm import LGBMRegressor, early_stopping
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler

BOOKS = ["australian-cars", "swedish-motorcycles"]
POWERS = {"ClaimNb": 1.0, "ClaimAmount": 1.5}


def glm(
    X: pd.DataFrame, y: Floats, new: pd.DataFrame, power: float, is_straight: bool = False
) -> Floats:
    numbers = StandardScaler() if is_straight else SplineTransformer(5, knots="quantile")
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    # These penalties are about the best in hindsight, on the two books.
    ridge = 1e-9 if is_straight else {1.0: 1e-5, 1.5: 0.1}[power]
    model = make_pipeline(
        columns, TweedieRegressor(power=power, alpha=ridge, solver="newton-cholesky")
    )
    model.fit(
        X.drop(columns="Exposure"), y / X.Exposure, tweedieregressor__sample_weight=X.Exposure
    )
    return np.asarray(model.predict(new.drop(columns="Exposure")))


def lightgbm(X: pd.DataFrame, y: Floats, new: pd.DataFrame, power: float) -> Floats:
    both = pd.concat([X, new]).drop(columns="Exposure")
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    rates, weights, cut = y / X.Exposure.to_numpy(), X.Exposure.to_numpy(), len(X) * 7 // 8
    model = LGBMRegressor(
        objective="poisson" if power == 1 else "tweedie",
        tweedie_variance_power=power,
        num_leaves=8,
        learning_rate=0.03,
        n_estimators=1000,
        verbose=-1,
    )
    held: dict[str, Any] = {
        "eval_set": [(both[cut : len(X)], rates[cut:])],
        "eval_sample_weight": [weights[cut:]],
    }
    model.fit(
        both[:cut],
        rates[:cut],
        sample_weight=weights[:cut],
        callbacks=[early_stopping(50, verbose=False)],
        **held,
    )
    return np.asarray(model.predict(both[len(X) :]))


def figures(book: pd.DataFrame, label: str) -> list[float]:
    X, cut, power = book.drop(columns=list(POWERS)), int(0.6 * len(book)), POWERS[label]
    y, new = book[label].to_numpy(dtype=float), X[cut:]
    dist = AutoCPS(exposure="Exposure").fit(X[:cut], y[:cut]).predict_distribution(new)
    rates = [
        dist.mean() / new.Exposure,
        *(peer(X[:cut], y[:cut], new, power) for peer in (glm, lightgbm)),
    ]
    flat = np.full(len(new), y[:cut].sum() / X.Exposure[:cut].sum())
    *deviances, null = (
        mean_tweedie_deviance(y[cut:] / new.Exposure, own, sample_weight=new.Exposure, power=power)
        for own in [*rates, flat]
    )
    fifths = pd.qcut(rates[0].rank(method="first"), 5, labels=False)
    report = evaluate(dist, y[cut:], by=fifths, crps=False)
    held = sum(own.balance_low <= 1 <= own.balance_high for own in report.groups.values())
    return [*(100 * (1 - np.array(deviances) / null)), report.balance, held]


def real_books(folder: Path) -> None:
    columns = "ours", "GLM", "LightGBM", "balance", "fifths whose range holds 1"
    table("Deviance explained, %", "book", "label", "shuffles", *columns)
    for name in BOOKS:
        book = pd.read_csv(folder / f"{name}.csv.gz").query("Exposure > 0")
        for label in POWERS:
            found = [figures(book.sample(frac=1, random_state=seed), label) for seed in range(5)]
            for title, own in [("the first", found[0]), ("mean of 5", np.mean(found, axis=0))]:
                row(name, label, title, *(f"{figure:.2f}" for figure in own))


def generated(rows: int, seed: int) -> tuple[pd.DataFrame, Floats, Floats]:
    """Policies, their costs and their true premiums. A straight GLM is the right model."""
    rng = np.random.default_rng(seed)
    age, bonus, region = (
        rng.uniform(18, 80, rows),
        rng.integers(15, size=rows),
        rng.integers(5, size=rows),
    )
    X = pd.DataFrame(
        {
            "age": age,
            "bonus": bonus,
            "region": np.array(list("ABCDE"))[region],
            "noise": rng.normal(size=rows),
        }
    )
    X["Exposure"] = np.minimum(1, rng.uniform(0.05, 1.6, rows))
    frequency = 0.12 * np.exp(-0.015 * (age - 45) - 0.06 * (bonus - 7) + 0.15 * (region - 2))
    size = 2000 * np.exp(0.005 * (age - 45))
    counts = rng.poisson(frequency * X.Exposure)
    sizes = rng.lognormal(-0.5, 1, counts.sum())
    return X, size * np.bincount(np.arange(rows).repeat(counts), sizes, rows), frequency * size


def known_law(years: int) -> None:
    table(
        "Error of the premium, % of its mean",
        "policies",
        "ours",
        "ours, monotone",
        "GLM",
        "LightGBM",
        "monotone's CRPS, % of ours",
    )
    new, costs, truth = generated(10_000, 99)
    for rows in 10_000, 50_000:
        errors = []
        for seed in range(3):
            X, y, _ = generated(rows, seed)
            models = [
                AutoCPS(exposure="Exposure", monotone=own).fit(X, y)
                for own in (None, {"bonus": -1})
            ]
            found = [model.predict(new.assign(Exposure=1.0)) for model in models]
            found += [glm(X, y, new, 1.5, is_straight=True), lightgbm(X, y, new, 1.5)]
            free, held = (model.predict_distribution(new).crps(costs).mean() for model in models)
            misses = (np.sqrt(np.mean((own - truth) ** 2)) / truth.mean() for own in found)
            errors.append([*misses, held / free])
        row(f"{rows:,}", *(f"{100 * error:.2f}" for error in np.mean(errors, axis=0)))
    table(
        "The book's total, with 5,000 policies in training and in use",
        "years",
        "above the 99.5% quantile",
        "in the 90% interval",
    )
    outcomes = []
    for year in range(years):
        (X, y, _), (new, costs, _) = generated(5000, 1000 + year), generated(5000, 5000 + year)
        low, high, far = (
            AutoCPS(exposure="Exposure")
            .fit(X, y)
            .predict_distribution(new)
            .sum()
            .quantile([0.05, 0.95, 0.995])[0]
        )
        outcomes.append([costs.sum() > far, low <= costs.sum() <= high])
    row(years, *np.sum(outcomes, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--years", type=int, default=100)
    arguments = parser.parse_args()
    real_books(arguments.folder)
    known_law(arguments.years)
