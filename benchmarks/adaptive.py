"""AdaptiveCPS against its targets: `python benchmarks/adaptive.py DATA_FOLDER [quality|speed]`."""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import forecasts
import harness
import numpy as np
import pandas as pd
from cps_rs import AdaptiveCPS, Precomputed, SplitCPS
from harness import Floats, duration, row, table
from sklearn.linear_model import LinearRegression


def issued_quantiles(forecast: Floats, y: Floats, start: int, delay: int) -> Floats:
    """At every twentieth level: the ends of nested intervals."""
    model = AdaptiveCPS(Precomputed(), delay=delay).fit(forecast[:start], y[:start])
    ends = model.predict_online(forecast[start:], y[start:], confidence=np.arange(10) / 10).interval
    return np.hstack([ends[:, 0, ::-1], ends[:, 1, 1:]])


def real_series(folder: str, held_out: bool) -> None:
    title = "Series held out" if held_out else "Series on which the constants were chosen"
    table(title, "series", "horizon", "steps", "best baseline", "loss over it", "frequency error")
    ratios = []
    for name, values, season in forecasts.real_series(folder, held_out):
        for horizon in (1, season):
            forecast, y, start = forecasts.frozen_forecasts(values, season, horizon)
            others = forecasts.baselines(y - forecast, start, horizon - 1)
            losses = {
                method: forecasts.pinball(quantiles, (y - forecast)[start:])
                for method, quantiles in others.items()
            }
            best = min(losses, key=losses.__getitem__)
            ours = issued_quantiles(forecast, y, start, horizon - 1)
            ratios.append(forecasts.pinball(ours, y[start:]) / losses[best])
            error = forecasts.frequency_error(ours, y[start:])
            shown = f"{error:.3f}" + " **missed**" * (error > 0.02)
            row(name, horizon, f"{len(ours):,}", best, f"{ratios[-1]:.3f}", shown)
    row("geometric mean", "", "", "", f"{harness.geometric_mean(ratios):.3f} (target 0.96)", "")


def coverage(
    model: AdaptiveCPS, X: pd.DataFrame, y: pd.Series, is_past: pd.Series, by: str
) -> list[str]:
    """Of the 90% intervals after `is_past`: in all, and in the worst group."""
    model.fit(X[is_past], y[is_past])
    X, y = X[~is_past], y[~is_past].to_numpy()
    low, high = model.predict_online(X, y, confidence=0.9).interval.T
    is_covered = pd.Series((low <= y) & (y <= high))
    groups = is_covered.groupby(X[by].to_numpy()).mean()
    return [f"{is_covered.mean():.1%}", f"{groups.min():.1%} ({groups.idxmin()})"]


def bikes(folder: str) -> None:
    X = pd.read_csv(Path(folder) / "bike-hourly.csv")
    y = X.pop("cnt")
    X = X.assign(**{f"lag_{lag}": y.shift(lag) for lag in (24, 25, 48, 168)})[168:]
    table("Bike rentals of 2012", "estimator", "coverage (89 to 91%)", "worst month (86%)")
    for estimator in (None, SplitCPS(), LinearRegression()):
        model = AdaptiveCPS(estimator, delay=23, bounds=(0, None))
        row(estimator or "the default", *coverage(model, X, y[168:], X.yr == 0, "mnth"))


def houses() -> None:
    homes = forecasts.house_prices().reset_index(drop=True)
    X = homes[["city", "horizon", "late", "forecast"]]
    table("Texas house prices from 2008", "estimator", "coverage (87%)", "worst city (80%)")
    for estimator in (None, SplitCPS(), LinearRegression(), Precomputed("forecast")):
        model = AdaptiveCPS(estimator, series=["city", "horizon"], delay="late")
        row(
            estimator or "the default",
            *coverage(model, X, homes["median"], homes.year < 2008, "city"),
        )


def timed(call: Callable[[], object]) -> tuple[float, float]:
    """The time on all processors together, and on the clock."""
    started = np.array([time.process_time(), time.perf_counter()])
    call()
    return time.process_time() - started[0], time.perf_counter() - started[1]


def backtest(series: int, steps: int) -> tuple[float, float]:
    rng, count = np.random.default_rng(0), series * steps
    X = pd.DataFrame({"id": np.tile(np.arange(series), steps), "forecast": rng.normal(size=count)})
    y = X.forecast.to_numpy() + rng.normal(size=count)
    model = AdaptiveCPS(Precomputed("forecast"), series="id" if series > 1 else None)
    return timed(lambda: model.predict_online(X, y, confidence=0.9))


def against_mapie(steps: int = 300) -> None:
    from mapie.regression import TimeSeriesRegressor

    X, y = harness.linear_data(22_000, 5)
    line = LinearRegression().fit(X[:1000], y[:1000])
    peer = TimeSeriesRegressor(line, method="aci", cv="prefit").fit(X[1000:2000], y[1000:2000])

    def peer_steps() -> None:
        for step in range(2000, 2000 + steps):
            own, label = X[step : step + 1], y[step : step + 1]
            peer.predict(own, confidence_level=0.9, allow_infinite_bounds=True)
            peer.adapt_conformal_inference(own, label, gamma=0.005, confidence_level=0.9)

    model = AdaptiveCPS(LinearRegression()).fit(X[:2000], y[:2000])
    every = 1 - 2 * model.levels_[model.levels_ <= 0.5]
    ours = timed(lambda: model.predict_online(X[2000:], y[2000:], confidence=every))[0] / 20_000
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = timed(peer_steps)[0] / steps
    harness.comparisons("A backtest step")
    harness.compare("25 levels, against one interval of MAPIE's ACI", ours, theirs, 100)


def speed() -> None:
    against_mapie()
    table("Long backtests", "series", "steps of each", "processor time", "clock time", "a step")
    for series, steps in [(1, 10**5), (1, 10**7), (10**4, 1000)]:
        used, passed = backtest(series, steps)
        per_step = duration(used / series / steps)
        row(f"{series:,}", f"{steps:,}", duration(used), duration(passed), per_step)


if __name__ == "__main__":
    folder, parts = sys.argv[1], sys.argv[2:] or ["quality", "speed"]
    if "quality" in parts:
        real_series(folder, held_out=False)
        real_series(folder, held_out=True)
        bikes(folder)
        houses()
    if "speed" in parts:
        speed()
