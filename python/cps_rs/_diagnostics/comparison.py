"""Several models' predictions for the same rows, side by side."""

import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._distribution import printing
from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import OnlineResult, Record
from .._tables import arrays, frames
from .._types import DataFrame, Floats, Indices, public
from . import uncertainty
from .quantiles import Quantiles, pinball
from .scores import RowScores, labels_of, root_mean_square, stream_notes

_Model = PredictiveDistribution | OnlineResult | Quantiles


@public
@dataclass(frozen=True, eq=False, repr=False)
class Comparison(printing.Tabular, Record):
    """What `compare` found. It prints as a table.

    Attributes
    ----------
    best : hashable
        The name of the model with the lowest CRPS.
    scores : dict of dict
        For each model's name, its figures. ``difference`` is its ``crps`` minus the best, with a
        95% range from ``difference_low`` to ``difference_high``. ``pinball`` is the mean pinball
        loss at the levels that all given quantiles share. The others are as in `Evaluation`.
    rows : int
        The number of rows that every model was scored on.
    confidence : float
        The level of the intervals.
    notes : tuple of str
        What the table cannot show.
    """

    best: Hashable
    scores: dict[Hashable, dict[str, float]]
    rows: int
    confidence: float
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns of `to_frame`, without pandas.

        Returns
        -------
        dict of list
            As ``polars.DataFrame`` takes it. The column "model" has the names as text.

        Examples
        --------
        >>> compare({"mine": ([[1, 3], [2, 6]], [0.05, 0.95])}, [2, 7]).to_dict()["coverage"]
        [0.5]
        """
        rows = self.scores.values()
        columns = {figure: [row[figure] for row in rows] for figure in self.scores[self.best]}
        return {"model": [str(name) for name in self.scores], **columns}

    def to_frame(self) -> DataFrame:
        """Every figure, unrounded.

        Returns
        -------
        pandas.DataFrame
            One row for each model, in the order given.

        Examples
        --------
        >>> frame = compare({"mine": ([[1, 3], [2, 6]], [0.05, 0.95])}, [2, 7]).to_frame()
        >>> float(frame.loc["mine", "width"])
        3.0
        """
        import pandas as pd

        index = pd.Index(list(self.scores), name="model", tupleize_cols=False)
        return pd.DataFrame(self.to_dict(), index=index).drop(columns="model")

    def _table(self) -> printing.Printout:
        figures = self.to_dict()
        gaps, ranges = [], []
        for name, row in self.scores.items():
            gap, low, high = printing.numbers(
                [row["difference" + end] for end in ("", "_low", "_high")], digits=2
            )
            gaps.append("best" if name == self.best else gap)
            ranges.append("-" if name == self.best or low == "-" else f"{low} to {high}")
        columns = {
            "": figures["model"],
            "CRPS": printing.numbers(figures["crps"]),
            "above best": gaps,
            "95% range": ranges,
            "pinball": printing.numbers(figures["pinball"]),
            "coverage": [printing.fixed(share) for share in figures["coverage"]],
            "width": printing.numbers(figures["width"]),
            "MAE": printing.numbers(figures["mae"]),
            "infinite": printing.rare_shares(figures["infinite"]),
        }
        title = (
            f"Comparison on {self.rows:,} rows, with {printing.percent(self.confidence)} intervals"
        )
        return printing.Printout.of(title, columns, self.notes)


def compare(models: Mapping[Any, Any], y: ArrayLike, *, confidence: float = 0.9) -> Comparison:
    """Scores several models on the same rows, and says how sure each gap to the best is.

    The range of a difference is for these fitted models on more rows like these, drawn
    independently. It is left out if any model's guarantee is "long-run".

    Parameters
    ----------
    models : dict
        For each name, a `PredictiveDistribution` of m rows, the result of
        ``predict_online(..., crps=True)``, or a pair ``(quantiles, levels)`` from any library,
        of shapes (m, k) and (k,). Quantiles are sorted if they cross, and are interpolated and
        given normal tails to make a distribution.
    y : array of shape (m,)
        The true labels.
    confidence : float
        The level of the intervals.

    Returns
    -------
    Comparison
        It prints as a table with one row for each model.

    Examples
    --------
    >>> from cps_rs import LSPM, DempsterHill
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> X, y = X[:, :1], 3 * X[:, 0] + X[:, 1]
    >>> models = {"line": LSPM(), "labels alone": DempsterHill()}
    >>> fitted = {name: model.fit(X[:200], y[:200]) for name, model in models.items()}
    >>> dists = {name: model.predict_distribution(X[200:]) for name, model in fitted.items()}
    >>> compare(dists, y[200:]).best
    'line'
    """
    if not isinstance(models, Mapping):
        raise TypeError(
            f"models is a {type(models).__name__}; pass a dict such as {{'mine': dist}}"
        )
    if not models:
        raise ValueError("models is empty; give at least one model's predictions")
    level, labels = _checks.open_probability(confidence, "confidence"), arrays.labels(y)
    if not len(labels):
        raise ValueError("y has no rows; give at least one label")
    read = {name: _read(name, model, y, len(labels)) for name, model in models.items()}
    scored = {name: _scores(model, labels, level) for name, model in read.items()}
    rows = np.flatnonzero(~np.isnan(np.array([own.crps for own in scored.values()])).any(axis=0))
    if not len(rows):
        raise ValueError(
            "no row has a CRPS from every model; leave out those that are not monotone"
        )
    summaries = {name: own.summary(rows, 0) for name, own in scored.items()}
    best = min(summaries, key=lambda name: summaries[name]["crps"])
    given = [model.levels for model in read.values() if isinstance(model, Quantiles)]
    shared = functools.reduce(np.intersect1d, given) if given else np.empty(0)
    is_iid = all(getattr(model, "guarantee", "exact") == "exact" for model in read.values())
    figures = {}
    for name, summary in summaries.items():
        differences = (scored[name].crps - scored[best].crps)[rows]
        gap = float(differences.mean())
        spread = root_mean_square(differences - gap)
        reach = uncertainty.mean_half_width(spread, len(rows)) if is_iid else np.nan
        figures[name] = {
            "crps": summary["crps"],
            "difference": gap,
            "difference_low": gap - reach,
            "difference_high": gap + reach,
            "pinball": _pinball(read[name], shared, labels, rows),
            **summary,
        }
    notes = _notes(read, level, len(labels) - len(rows), is_iid)
    return Comparison(best, figures, len(rows), level, notes)


def _read(name: Hashable, model: Any, y: ArrayLike, count: int) -> _Model:
    try:
        if isinstance(model, PredictiveDistribution | OnlineResult):
            labels_of(model, y)
            if model.crps is None:
                raise ValueError("the stream recorded no CRPS; pass crps=True to predict_online")
            return model
        if isinstance(model, tuple | list) and len(model) == 2:
            frames.check_aligned(frames.index_of(model[0]), y, "y")
            return Quantiles.read(model[0], model[1], count)
    except ValueError as error:
        raise ValueError(f"for the model {name!r}, {error}") from None
    raise TypeError(
        f"the model {name!r} is a {type(model).__name__}; give the result of predict_distribution "
        "or predict_online, or a pair (quantiles, levels)"
    )


def _scores(model: _Model, y: Floats, level: float) -> RowScores:
    if isinstance(model, Quantiles):
        return model.scores(y, level)
    if isinstance(model, OnlineResult):
        return RowScores.of_stream(model, y, np.array([level]), crps=True)
    return RowScores.of_batch(model, y, np.array([level]), crps=True)


def _pinball(model: _Model, levels: Floats, y: Floats, rows: Indices) -> float:
    if isinstance(model, OnlineResult) or not len(levels):
        return np.nan
    found = model.at(levels)[rows] if isinstance(model, Quantiles) else model[rows].quantile(levels)
    return float(pinball(found, levels, y[rows]).mean())


def _notes(models: dict[Any, _Model], level: float, dropped: int, is_iid: bool) -> tuple[str, ...]:
    notes, ends = [], np.round([(1 - level) / 2, (1 + level) / 2], 12)
    for name, model in models.items():
        if isinstance(model, Quantiles):
            what = "CRPS is" if np.isin(ends, model.levels).all() else "CRPS and intervals are"
            own = [f"The {what} interpolated from {len(model.levels)} quantiles."]
        elif isinstance(model, OnlineResult):
            own = stream_notes(model, np.array([level]))
        else:
            own = model._shortage(level)
        notes += [f"{name}: {note}" for note in own]
    if dropped:
        notes.append(f"Rows left out, because some model has no CRPS for them: {dropped:,}.")
    if not is_iid:
        notes.append("A model promises only long-run frequencies, so differences have no range.")
    return tuple(notes)
