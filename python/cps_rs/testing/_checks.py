"""The checks, and bags of rows to try them on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._tables import arrays
from .._tables.groups import Groups
from .._types import Floats, SearchStrategy, Table
from ._trial import Trial

_ROUNDING = 1e-9


def _require(holds: Any, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def check_r1a(system: Any, X: Table, y: ArrayLike) -> None:
    """Q increases in y and in τ, for the last row of the bag given the others.

    It is tried at, between and beyond the labels and the system's breakpoints.
    """
    trial = Trial(system, X, y)
    steps = np.unique(trial.steps)
    outward = np.geomspace(1e-7, 1.0, 15) * trial.far()
    grid = np.unique(np.concatenate([steps, steps[1:] / 2 + steps[:-1] / 2, outward, -outward]))
    taus = np.linspace(0.0, 1.0, 8)
    values = np.array([trial.at(label)(taus) for label in grid])
    for axis, argument in enumerate(["y", "τ"]):
        drops = np.argwhere(~(np.diff(values, axis=axis) >= -_ROUNDING))
        for row, column in drops[:1]:
            place = f"y = {float(grid[row])!r}, τ = {taus[column]:.3f}"
            raise AssertionError(f"R1a fails: Q falls as {argument} grows from {place}")


def check_r1b(system: Any, X: Table, y: ArrayLike) -> None:
    """Q(y, 0) is 0 far below the data and Q(y, 1) is 1 far above, for the last row of the bag."""
    trial = Trial(system, X, y)
    for label, limit in [(-trial.far(), 0.0), (trial.far(), 1.0)]:
        value = trial.at(label)(np.array([limit]))[0]
        _require(abs(value - limit) <= _ROUNDING, f"R1b fails: Q({label:g}, {limit:g}) = {value}")


def check_r2(system: Any, X: Table, y: ArrayLike, groups: ArrayLike | None = None) -> None:
    """Q is exactly uniform when the test row is drawn from the bag and τ is uniform.

    Each row takes its turn as the test row, except the rows in the estimator's
    ``tuning_indices_``, which keep their places. That takes one fit per row. An estimator must
    make the same random choices at each fit, so give it a fixed ``random_state``.

    With `groups`, whole groups take turns, and each is tested on its first row. For an estimator
    with a ``likelihood_ratio``, each turn counts in proportion to the test row's ratio.
    """
    count = len(arrays.labels(y))
    units = Groups.of(range(count) if groups is None else groups, count, "groups")
    rows, codes = units.rows(), None if groups is None else units.codes

    def turn(unit: int) -> Trial:
        own = list(rows)
        own[unit], own[-1] = own[-1], own[unit]
        return Trial(system, X, y, np.concatenate([*own[:-1], own[-1][:1]]), codes, is_tied=True)

    trials = [turn(-1)]
    trials += map(
        turn, np.setdiff1d(np.arange(len(rows) - 1), units.codes[trials[0].tuning]).tolist()
    )
    trials = [trial for trial in trials if trial.weight > 0]
    if not trials:
        raise ValueError("every ranked row has the likelihood ratio 0, so none can be tested")
    curves = [trial.at(trial.label) for trial in trials]
    ends = np.array([curve(np.array([0.0, 1.0])) for curve in curves])
    _require(np.isfinite(ends).all(), "R2 fails: Q is not finite")
    corners = np.unique([*np.ravel(ends), 0.0, 1.0])
    levels = np.concatenate([corners, (corners[1:] + corners[:-1]) / 2, np.linspace(0, 1, 24)])
    shares = np.average(
        [_share_at_most(curve, levels) for curve in curves], 0, [trial.weight for trial in trials]
    )
    worst = np.argmax(np.abs(shares - levels))
    _require(
        abs(shares[worst] - levels[worst]) <= _ROUNDING,
        f"R2 fails: Q is at most {levels[worst]:.6f} with probability {shares[worst]:.6f}",
    )


def _share_at_most(curve: Callable[[Floats], Floats], levels: Floats) -> Floats:
    """The measure of {τ : Q(τ) ≤ level}, by bisection, since Q need not be linear in τ."""
    shares = np.zeros(len(levels))
    for step in 0.5 ** np.arange(1, 35):
        shares += step * (curve(shares + step) <= levels)
    return shares


def bags(
    min_rows: int = 2, max_rows: int = 12, max_columns: int = 3
) -> SearchStrategy[tuple[Floats, Floats]]:
    """A hypothesis strategy for pairs ``X, y``, rich in ties, duplicates and constant columns.

    Values come from a bounded decimal grid, on which ties within rounding are true ties.
    """
    from hypothesis import strategies as st

    @st.composite
    def draw_bags(draw: st.DrawFn) -> tuple[Floats, Floats]:
        rows = draw(st.integers(min_rows, max_rows))
        columns = []
        for _ in range(draw(st.integers(1, max_columns)) + 1):
            reach, unit = draw(st.sampled_from([(1, 1), (3, 1), (5, 10), (50, 10), (300, 100)]))
            values = draw(st.lists(st.integers(-reach, reach), min_size=rows, max_size=rows))
            columns.append(np.array(values) / unit)
        return np.column_stack(columns[:-1]), columns[-1]

    return draw_bags()
