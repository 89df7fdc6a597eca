"""Why a row's answer is what it is: Shapley values of the raw columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _seeds
from .._distribution import printing
from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import Record
from .._progress import progress
from .._tables import arrays, frames, readers, schema
from .._types import DataFrame, Floats, Mask, Matrix, Seed, Table, public

#: About so many rows are predicted to explain one. If that allows, every coalition is tried.
_PREDICTIONS = 12_000
_MOST_EXACT_COLUMNS = 12
#: A larger background is sampled.
_MOST_BACKGROUND_ROWS = 1000
_ROWS_SHOWN = 12

type Answer = Literal["mean", "median", "width"] | Callable[[PredictiveDistribution], ArrayLike]


@public
@dataclass(frozen=True, eq=False, repr=False)
class Explanation(printing.Tabular, Record):
    """What `explain` found. A row's `values` and `base` add up to its answer.

    Attributes
    ----------
    values : array of shape (m, p)
        How much each column moves each row's answer away from `base`.
    base : float
        The average answer of the background rows.
    columns : list
        The columns' names, or their positions.
    cells : list of list of str
        The rows' own values, as text.
    of : str
        What was explained.
    """

    values: Matrix
    base: float
    columns: list[Any]
    cells: list[list[str]]
    of: str
    index: Any = None

    def to_frame(self) -> DataFrame:
        """The `values`, with X's columns and index.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x, x % 4] for x in range(40)]
        >>> model = LSPM().fit(X, [2 * a + b for a, b in X])
        >>> explain(model, X[:1], X).to_frame().round(1)
              0    1
        0 -39.0 -1.5
        """
        import pandas as pd

        return pd.DataFrame(self.values, index=self.index, columns=self.columns)

    def _table(self) -> printing.Printout:
        is_one = len(self.values) == 1
        sizes = np.abs(self.values).mean(axis=0)
        order = np.argsort(-sizes, kind="stable")[:_ROWS_SHOWN]
        columns = {
            "": [printing.name(self.columns[at]) for at in order],
            "value": [self.cells[0][at] if is_one else "-" for at in order],
            "effect" if is_one else "mean size of effect": printing.numbers(
                (self.values[0] if is_one else sizes)[order]
            ),
        }
        title = f"Effects on the {self.of}, from a base of {printing.numbers([self.base])[0]}"
        return printing.Printout.of(title, columns, (), len(self.columns) - len(order))


def explain(
    model: Any, X: Table, background: Table, of: Answer = "mean", rng: Seed = None
) -> Explanation:
    """How much each column moves each row's answer away from that of typical rows.

    A column's effect is its Shapley value: the change from putting the row's own value in the
    place of a background row's, averaged over the orders in which the columns can be changed. It
    is exact for a few columns, and otherwise rests on random orders. It describes the model, and
    says nothing of causes.

    Parameters
    ----------
    model : fitted estimator
        Any of ours.
    X : table of m rows
        The rows to explain.
    background : table
        Typical rows, such as 100 of the training rows, in the same kind of table.
    of : {"mean", "median", "width"} or function
        "width" is that of the 90% interval, and says why a row is uncertain. A function takes a
        `PredictiveDistribution` and gives a number for each row.
    rng : int or Generator, optional
        Makes the random orders repeatable.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> from cps_rs import LSPM
    >>> X = [[x, x % 4] for x in range(40)]
    >>> model = LSPM().fit(X, [2 * a + b for a, b in X])
    >>> explain(model, X[-1:], X).values.round(1)
    array([[39. ,  1.5]])
    """
    answer = of if callable(of) else _ANSWERS[_checks.choice(of, "of", _ANSWERS)]
    generator = _seeds.generator(rng, "rng")
    rows, count, typical = _joined(X, background, generator)

    def answers(row: int, is_own: Mask, others: Any) -> Floats:
        with schema.quietly():
            found = answer(
                model.predict_distribution(
                    frames.mixed(rows, np.where(is_own, row, others[:, None]))
                )
            )
        hint = "explain another answer, or train on more rows"
        found = arrays.within(found, f"the {name}", -arrays.LARGEST, arrays.LARGEST, hint)
        if found.shape != others.shape:
            raise ValueError(f"of gave shape {found.shape}; return one number for each row")
        return found

    name, width = of if isinstance(of, str) else "answer", rows.shape[1]
    model.predict_distribution(rows)  # Any warning or refusal is of the rows as they were given.
    others, values = count + np.arange(typical), np.empty((count, width))
    base = float(answers(0, np.zeros((typical, width), dtype=bool), others).mean())
    is_exact = width <= _MOST_EXACT_COLUMNS and (
        2**width <= 32 or 2**width * typical <= _PREDICTIONS
    )
    with progress(count, "explaining") as bar:
        for row in range(count):
            method = _over_coalitions if is_exact else _over_orders
            values[row] = method(partial(answers, row), others, width, generator)
            bar.update()
    columns = [frames.items(frames.column_at(rows, at))[:count] for at in range(width)]
    cells = [
        [f"{cell:.6g}" if isinstance(cell, float) else printing.name(cell) for cell in row]
        for row in zip(*columns, strict=True)
    ]
    return Explanation(
        values,
        base,
        frames.column_names(rows) or list(range(width)),
        cells,
        name,
        frames.index_of(X),
    )


_ANSWERS: dict[str, Callable[[PredictiveDistribution], ArrayLike]] = {
    "mean": PredictiveDistribution.mean,
    "median": PredictiveDistribution.median,
    "width": lambda dist: np.diff(dist.interval(0.9), axis=0)[0],
}


def _joined(X: Table, background: Table, rng: np.random.Generator) -> tuple[Table, int, int]:
    """The rows to explain and then the background, and how many there are of each."""
    background = frames.from_records(background, None)
    X = frames.from_records(X, frames.column_names(background))
    X, background = (
        own if hasattr(own, "shape") else np.array(own, dtype=object) for own in (X, background)
    )
    for name, own in {"X": X, "background": background}.items():
        if len(own.shape) != 2 or not own.shape[0]:
            raise ValueError(f"{name} has shape {own.shape}; pass a table with at least one row")
    if X.shape[1] != background.shape[1] or frames.column_names(X) != frames.column_names(
        background
    ):
        raise ValueError("X and background have different columns; take both from the same table")
    if background.shape[0] > _MOST_BACKGROUND_ROWS:
        background = readers.take(
            background, rng.choice(background.shape[0], _MOST_BACKGROUND_ROWS, replace=False)
        )
    if type(X) is not type(background):
        X, background = map(frames.as_records, (X, background))
    return readers.UntouchedReader().join([X, background]), X.shape[0], background.shape[0]


type _Ask = Callable[[Mask, Any], Floats]


def _over_coalitions(ask: _Ask, others: Any, width: int, rng: np.random.Generator) -> Floats:
    coalitions = np.arange(2**width)[:, None] >> np.arange(width) & 1 == 1
    found = ask(coalitions.repeat(len(others), axis=0), np.tile(others, len(coalitions)))
    worths, sizes = found.reshape(len(coalitions), -1).mean(axis=1), coalitions.sum(axis=1)
    weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)] + [0.0])
    return np.asarray(
        (worths - worths[0]) @ np.where(coalitions, weights[sizes - 1, None], -weights[sizes, None])
        + 0.0
    )


def _over_orders(ask: _Ask, others: Any, width: int, rng: np.random.Generator) -> Floats:
    """Each background row takes random orders and their reverses, which is exact for pairs."""
    repeats = max(1, _PREDICTIONS // (2 * len(others) * (width + 1)))
    turns = rng.permuted(np.tile(np.arange(width), (repeats * len(others), 1)), axis=1)
    turns, others = np.vstack([turns, width - 1 - turns]), np.tile(others, 2 * repeats)
    total, step = np.zeros(width), max(1, _PREDICTIONS // (width + 1))
    for start in range(0, len(turns), step):
        own = turns[start : start + step]
        is_own = own[:, None, :] < np.arange(width + 1)[:, None]
        found = ask(is_own.reshape(-1, width), others[start : start + step].repeat(width + 1))
        total += np.take_along_axis(np.diff(found.reshape(len(own), -1)), own, axis=1).sum(axis=0)
    return total / len(turns)
