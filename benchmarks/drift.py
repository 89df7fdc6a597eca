"""DriftMonitor: false alarms, delays and speed beside the peers, and the hourly bike rentals.

python benchmarks/drift.py [DATA_FOLDER]
"""

import copy
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cps_rs
import harness
import numpy as np
import pandas as pd
from crepes import martingales as crepes
from harness import Floats
from online_cp import martingale as online_cp
from scipy import stats

FALSE_ALARM = 0.01
CHANGES = {
    "mean + 0.25 sd": (0.25, 1.0),
    "mean + 1 sd": (1.0, 1.0),
    "mean + 3 sd": (3.0, 1.0),
    "sd × 1.5": (0.0, 1.5),
    "sd × 0.5": (0.0, 0.5),
}


def monitored(pit: Floats) -> cps_rs.DriftMonitor:
    monitor = cps_rs.DriftMonitor(FALSE_ALARM)
    monitor.update(pit)
    return monitor


def false_alarms(streams: int = 2000, steps: int = 10_000) -> None:
    rng = np.random.default_rng(0)
    labels = (rng.normal(size=steps) for _ in range(streams))
    runs = (cps_rs.DempsterHill().predict_online(None, y, rng=rng) for y in labels)
    p_values = np.array([monitored(run.pit).p_value for run in runs])
    harness.table(f"False alarms in {streams:,} IID streams of {steps:,} steps", "stated", "seen")
    for level in [0.01, 0.05, 0.2]:
        harness.row(f"{level:.0%}", f"{np.mean(p_values <= level):.2%}")


def our_delay(quiet: cps_rs.DriftMonitor, pit: Floats) -> float:
    monitor = copy.copy(quiet)
    monitor.update(pit)
    return np.inf if monitor.alarm_step is None else monitor.alarm_step + 1 - quiet.n_steps


def jumper_delay(quiet: Floats, pit: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        path = crepes.SimpleJumper().apply(np.concatenate([quiet, pit]))
    crossings = np.flatnonzero(path >= 1 / FALSE_ALARM)
    return crossings[0] + 1 - len(quiet) if len(crossings) else np.inf


def delays(runs: int = 21, horizon: int = 5000) -> None:
    """The values after the change are those of a model that still believes the old law."""
    rng = np.random.default_rng(0)
    quiet = {steps: [rng.random(steps) for _ in range(runs)] for steps in [10**3, 10**4, 10**6]}
    monitors = {steps: list(map(monitored, pits)) for steps, pits in quiet.items()}
    columns = [f"after {steps:,}" for steps in quiet] + ["crepes' Simple Jumper after 10,000"]
    harness.table(f"Median steps from a change to the alarm, of {runs} runs", "change", *columns)
    for name, (shift, spread) in CHANGES.items():
        pits = stats.norm.cdf(rng.normal(shift, spread, size=(runs, horizon)))
        found = [list(map(our_delay, before, pits, strict=False)) for before in monitors.values()]
        found.append(list(map(jumper_delay, quiet[10**4], pits, strict=False)))
        medians = np.median(found, axis=1)
        harness.row(name, *(f"{at:,.0f}" if at <= horizon else f"> {horizon:,}" for at in medians))


def one_by_one(make: Callable[[], Any], pit: list[float]) -> None:
    martingale = make()
    for value in pit:
        martingale.update(value)


def speed(steps: int = 10_000) -> None:
    pit = np.random.default_rng(0).random(steps)
    ours, theirs = (
        harness.seconds(partial(one_by_one, make, pit.tolist())) / steps
        for make in [cps_rs.DriftMonitor, online_cp.SimpleJumper]
    )
    harness.comparisons("Time per value, against the Simple Jumper")
    harness.compare("one value per call (online-cp)", ours, theirs)
    ours = harness.seconds(lambda: monitored(pit)) / steps
    theirs = harness.seconds(lambda: crepes.SimpleJumper().apply(pit)) / steps
    harness.compare(f"{steps:,} values per call (crepes)", ours, theirs)


def bike_rentals(folder: str, shuffles: int = 100) -> None:
    rows = pd.read_csv(Path(folder) / "bike-hourly.csv").to_numpy(dtype=float)
    rng = np.random.default_rng(0)

    def watched(table: Floats) -> cps_rs.DriftMonitor:
        return monitored(cps_rs.LSPM().predict_online(table[:, :-1], table[:, -1], rng=rng).pit)

    harness.table(f"{len(rows):,} hours of bike rentals through the LSPM", "order", "result")
    in_time = watched(rows)
    peak = in_time.history.max() / np.log(10)
    harness.row("time", f"alarm at step {in_time.alarm_step}, peak 10^{peak:,.0f}")
    alarms = sum(watched(rng.permutation(rows)).alarm for _ in range(shuffles))
    harness.row("shuffled", f"{alarms} alarms in {shuffles} shuffles")


if __name__ == "__main__":
    false_alarms()
    delays()
    speed()
    for data_folder in sys.argv[1:2]:
        bike_rentals(data_folder)
