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
from .._distribution.intervals import Promise
from .._distribution.online import OnlineResult, Record
from .._tables import arrays, frames
from .._types import DataFrame, Floats, Indices, Side, public
from . import uncertainty
from .quantiles import Quantiles, pinball
from .scores import RowScores, labels_of, root_mean_square, stream_notes

_Model = PredictiveDistribution | OnlineResult | Quantiles
_NOTHING_SHARED = (
    "The models share no finite quantiles, so the CRPS of given quantiles is interpolated, and "
    "differences have no range. Give all the same levels; predict_online takes quantiles=."
)


@public
@dataclass(frozen=True, eq=False, repr=False)
class Comparison(printing.Tabular, Record):
    """What `compare` found. It prints as a table.

    Attributes
    ----------
    best : hashable
        The name of the model with the lowest `criterion`.
    scores : dict of dict
        For each model's name, its figures. ``difference`` is its `criterion` minus the best, with
        a 95% range from ``difference_low`` to ``difference_high``. ``pinball`` is the mean pinball
        loss at the levels that all given quantiles share. The others are as in `Evaluation`.
    criterion : "crps" or "pinball"
        The CRPS if every model gives a distribution, and else the loss of the shared quantiles.
    side, assurance
        As given to `compare`.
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
    criterion: str = "crps"
    side: Side = "both"
    assurance: float | None = None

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
            {"crps": "CRPS"}.get(self.criterion, self.criterion): printing.numbers(
                figures[self.criterion]
            ),
            "above best": gaps,
            "95% range": ranges,
            "coverage": [printing.fixed(share) for share in figures["coverage"]],
            "width": printing.numbers(figures["width"]),
            "MAE": printing.numbers(figures["mae"]),
            "infinite": printing.rare_shares(figures["infinite"]),
        }
        kind = Promise(self.side, self.assurance).title("s")
        title = f"Comparison on {self.rows:,} rows, with {printing.percent(self.confidence)} {kind}"
        return printing.Printout.of(title, columns, self.notes)


def compare(
    models: Mapping[Any, Any],
    y: ArrayLike,
    *,
    confidence: float = 0.9,
    side: Side = "both",
    assurance: float | None = None,
) -> Comparison:
    """Scores several models on the same rows, and says how sure each gap to the best is.

    All are scored on what all of them give: their distributions, or else their shared quantiles.
    The range of a difference is for these fitted models on more rows like these, drawn
    independently. It is left out if any model's guarantee is "long-run".

    Parameters
    ----------
    models : dict
        For each name, a `PredictiveDistribution` of m rows, the result of
        ``predict_online(..., crps=True)``, or a pair ``(quantiles, levels)`` from any library,
        of shapes (m, k) and (k,). Quantiles are sorted if they cross. For figures that need
        other levels, they are interpolated and given normal tails.
    y : array of shape (m,)
        The true labels.
    confidence : float
        The level of the intervals.
    side, assurance : optional
        As in `PredictiveDistribution.interval`. Given quantiles are taken as they are.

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
    promise = Promise.checked(side, assurance)
    scored = {name: _scores(model, labels, level, promise) for name, model in read.items()}
    rows = np.flatnonzero(~np.isnan(np.array([own.crps for own in scored.values()])).any(axis=0))
    if not len(rows):
        raise ValueError(
            "no row has a CRPS from every model; leave out those that are not monotone"
        )
    summaries = {name: own.summary(rows, 0) for name, own in scored.items()}
    shared = _shared_levels(list(read.values()))
    losses = {name: _pinball(model, shared, labels, rows) for name, model in read.items()}
    pinballs = {name: float(own.mean()) for name, own in losses.items()}
    criterion = "pinball" if np.isfinite(list(pinballs.values())).all() else "crps"
    if criterion == "crps":
        losses = {name: own.crps[rows] for name, own in scored.items()}
    best = min(losses, key=lambda name: losses[name].mean())
    is_iid = all(getattr(model, "guarantee", "exact") == "exact" for model in read.values())
    is_fair = criterion == "pinball" or not any(isinstance(own, Quantiles) for own in read.values())
    figures = {}
    for name, summary in summaries.items():
        differences = losses[name] - losses[best]
        gap = float(differences.mean())
        spread = root_mean_square(differences - gap)
        reach = uncertainty.mean_half_width(spread, len(rows)) if is_iid and is_fair else np.nan
        figures[name] = {
            "crps": summary["crps"],
            "difference": gap,
            "difference_low": gap - reach,
            "difference_high": gap + reach,
            "pinball": pinballs[name],
            **summary,
        }
    notes = _notes(read, level, promise, len(labels) - len(rows), is_iid)
    if criterion == "pinball":
        notes += (f"All are scored on the quantiles at {', '.join(map('{:g}'.format, shared))}.",)
    if not is_fair:
        notes += (_NOTHING_SHARED,)
    return Comparison(best, figures, len(rows), level, notes, criterion, *promise)


def _shared_levels(models: list[_Model]) -> Floats:
    """Those of the quantiles that all models give. Empty if all give distributions."""
    given = [model.levels for model in models if isinstance(model, Quantiles)]
    if given:
        given += [_recorded(model) for model in models if isinstance(model, OnlineResult)]
    return functools.reduce(np.intersect1d, given) if given else np.empty(0)


def _recorded(stream: OnlineResult) -> Floats:
    levels = stream.quantile_levels
    return np.empty(0) if levels is None else levels.ravel().round(12)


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


def _scores(model: _Model, y: Floats, level: float, promise: Promise) -> RowScores:
    if isinstance(model, Quantiles):
        return model.scores(y, level, promise)
    if isinstance(model, OnlineResult):
        return RowScores.of_stream(model, y, np.array([level]), promise, crps=True)
    return RowScores.of_batch(model, y, np.array([level]), promise, crps=True)


def _pinball(model: _Model, levels: Floats, y: Floats, rows: Indices) -> Floats:
    if not len(levels):
        return np.full(len(rows), np.nan)
    if isinstance(model, Quantiles):
        found = model.at(levels)[rows]
    elif isinstance(model, OnlineResult):
        assert model.quantiles is not None
        columns = np.argmax(_recorded(model) == levels[:, None], axis=1)
        found = model.quantiles.reshape(len(y), -1)[rows][:, columns]
    else:
        found = model[rows].quantile(levels)
        # As in the CRPS, the estimate stands in where the ranks say nothing.
        is_open = np.isinf(found).any(axis=1)
        estimates = model[rows[is_open]].crisp.quantile(levels)
        found[is_open] = np.where(np.isinf(found[is_open]), estimates, found[is_open])
    return pinball(found, levels, y[rows])


def _notes(
    models: dict[Any, _Model], level: float, promise: Promise, dropped: int, is_iid: bool
) -> tuple[str, ...]:
    notes = []
    for name, model in models.items():
        if isinstance(model, Quantiles):
            is_given = np.isin(promise.tails(level), model.levels).all()
            own = [f"The intervals are interpolated from {len(model.levels)} quantiles."] * (
                not is_given
            )
        elif isinstance(model, OnlineResult):
            own = stream_notes(model, np.array([level]), promise.side)
        else:
            own = model._shortage(level, promise)
        notes += [f"{name}: {note}" for note in own]
    if dropped:
        notes.append(f"Rows left out, because some model has no CRPS for them: {dropped:,}.")
    if not is_iid:
        notes.append("A model promises only long-run frequencies, so differences have no range.")
    return tuple(notes)
