"""Scores of predictive distributions against the true labels."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._distribution import printing
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._distribution.online import OnlineResult, Record
from .._tables import frames
from .._types import DataFrame, Floats, Guarantee, Indices, Seed, Side, public
from . import scores, uncertainty
from .balance import Balance
from .groupings import groups_of, units_of

OVERALL = "(all)"
_MOST_GROUPS_SHOWN = 60
_NOT_COLUMNS = ("groups", "notes", "levels", "guarantee", "side", "assurance")
_NO_GROUPS = (
    "The model was fitted with groups. If these rows share groups too, pass groups=, or the ranges "
    "are too narrow and the p-values too low."
)
_PROMISES = {
    "long-run": [
        "This model promises long-run frequencies, not independent errors, so there is no range "
        "or p-value."
    ],
    None: ["These distributions are estimates with no guarantee, so coverage has no range."],
}


@public
@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(printing.Tabular, Record):
    """What `evaluate` found. It prints as a table. NaN stands for what cannot be known.

    Attributes
    ----------
    rows : int
        The number of rows judged.
    effective_rows : float
        The number of independent rows that would tell as much. For a batch it is below both
        `rows` and about the number of ranked training rows.
    confidence : float
        The level of the intervals: the first, if there are several.
    side, assurance
        As given to `evaluate`. With one side, `infinite` is about that end alone.
    coverage, coverage_low, coverage_high : float
        The share of labels within their intervals, and a 95% range for the probability of that
        over training sets and test rows. A `coverage_high` below `confidence` is a warning.
    width, median_width : float
        The mean width of the finite intervals (infinite if there are none), and the median of all.
    crps : float
        The mean continuous ranked probability score of the monotone rows. Lower is better.
    mae, rmse : float
        The point error of the median: its mean absolute value, and its root mean square.
    balance, balance_low, balance_high : float
        The total of the predicted means over that of the labels, and a 95% range. A range without
        1 is a warning. NaN for a stream, and where labels of both signs mostly cancel.
    calibration_error, calibration_p : float
        The largest gap between a predicted probability and how often it came true, and the
        p-value of that gap.
    infinite, uninformative, not_monotone : float
        The shares of rows with an infinite end, of rows that the training set says nothing about,
        and of rows whose distribution function falls somewhere.
    groups : dict
        The `Evaluation` of each group, if `by` was given.
    levels : dict
        The `Evaluation` at each level, if `confidence` was a list.
    guarantee : "exact", "long-run" or None
        What the model promises. Only "exact" supports a p-value and `effective_rows`.
    notes : tuple of str
        What the table cannot show, such as how many more rows would make its intervals finite.
    """

    rows: int
    effective_rows: float
    confidence: float
    coverage: float
    coverage_low: float
    coverage_high: float
    width: float
    median_width: float
    crps: float
    calibration_error: float
    calibration_p: float
    infinite: float
    uninformative: float
    not_monotone: float
    groups: dict[Hashable, Evaluation] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    mae: float = np.nan
    rmse: float = np.nan
    levels: dict[float, Evaluation] = field(default_factory=dict)
    guarantee: Guarantee | None = "exact"
    balance: float = np.nan
    balance_low: float = np.nan
    balance_high: float = np.nan
    side: Side = "both"
    assurance: float | None = None

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns of `to_frame`, without pandas.

        Returns
        -------
        dict of list
            As ``polars.DataFrame`` takes it. The column "group" has the groups' names as text.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution([[0], [0]])
        >>> columns = evaluate(dist, [3, 25], by=["a", "b"]).to_dict()
        >>> columns["group"], columns["coverage"]
        (['(all)', 'a', 'b'], [0.5, 1.0, 0.0])
        """
        groups, parts = zip(*self._parts(), strict=True)
        names = [column.name for column in fields(self) if column.name not in _NOT_COLUMNS]
        columns = {name: [getattr(part, name) for part in parts] for name in names}
        texts = [printing.name(name) if isinstance(name, tuple) else str(name) for name in groups]
        return {"group": texts, **columns}

    def to_frame(self) -> DataFrame:
        """Every figure, unrounded.

        Returns
        -------
        pandas.DataFrame
            For each level in turn, a row "(all)" and then one for each group.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution([[0], [0]])
        >>> evaluate(dist, [3, 10], confidence=[0.5, 0.9]).to_frame()["coverage"].tolist()
        [0.5, 1.0]
        """
        import pandas as pd

        index = pd.Index([name for name, _ in self._parts()], name="group", tupleize_cols=False)
        return pd.DataFrame(self.to_dict(), index=index).drop(columns="group")

    def _parts(self, most_groups: int | None = None) -> list[tuple[Hashable, Evaluation]]:
        return [
            part
            for level in self.levels.values() or [self]
            for part in [(OVERALL, level), *list(level.groups.items())[:most_groups]]
        ]

    def _table(self) -> printing.Printout:
        names, parts = zip(*self._parts(_MOST_GROUPS_SHOWN), strict=True)
        has_levels = len(self.levels) > 1
        columns = {
            "": [printing.name(name) for name in names],
            "level": [printing.percent(part.confidence) if has_levels else "-" for part in parts],
            "rows": [f"{part.rows:,}" for part in parts],
            "coverage": [printing.fixed(part.coverage) for part in parts],
            "95% range": [_range(part.coverage_low, part.coverage_high) for part in parts],
            "width": printing.numbers(part.width for part in parts),
            "CRPS": printing.numbers(part.crps for part in parts),
            "MAE": printing.numbers(part.mae for part in parts),
            "balance": [printing.fixed(part.balance, 2) for part in parts],
            "its range": [_range(part.balance_low, part.balance_high, 2) for part in parts],
            "calibration": [printing.fixed(part.calibration_error) for part in parts],
            "p": [_p_value(part.calibration_p) for part in parts],
            "infinite": printing.rare_shares([part.infinite for part in parts]),
            "uninformative": printing.rare_shares([part.uninformative for part in parts]),
            "not monotone": printing.rare_shares([part.not_monotone for part in parts]),
        }
        levels = ", ".join(map(printing.percent, self.levels or [self.confidence]))
        hidden = len(self._parts()) - len(parts)
        title = f"Evaluation of {levels} {Promise(self.side, self.assurance).title('s')}"
        return printing.Printout.of(title, columns, self.notes, hidden)


def _range(low: float, high: float, decimals: int = 3) -> str:
    return "-" if np.isnan(low) else f"{low:.{decimals}f}-{high:.{decimals}f}"


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else printing.fixed(p)


def evaluate(
    dist: PredictiveDistribution | OnlineResult,
    y: ArrayLike | None = None,
    *,
    confidence: ArrayLike | None = None,
    side: Side | None = None,
    assurance: float | None = None,
    by: Any = None,
    groups: Any = None,
    crps: bool = True,
    rng: Seed = 0,
) -> Evaluation:
    """Coverage, width, CRPS, point error and calibration on rows that the model has not seen.

    The ranges and p-values allow for the rows of a batch sharing one training set, and assume that
    the rows, or else their `groups`, were drawn independently. A model whose guarantee is
    "long-run" gets none.

    Parameters
    ----------
    dist : PredictiveDistribution or OnlineResult
        The predictions for m rows, or the result of ``predict_online``. A stream has widths and a
        CRPS only if it recorded them, and no point error.
    y : array of shape (m,)
        The true labels. Without them, a stream's coverage is read from its ``pit`` values.
    confidence : float or list of float, optional
        The levels of the intervals: by default 0.9, or those that a stream recorded.
    side, assurance : optional
        As in `PredictiveDistribution.interval`. A stream has its own side by default.
    by : column, table, list of columns or dict of columns, optional
        A group for each row. Several columns form a group for each combination of their values.
        A dict gives a separate grouping for each key, with groups named ``(key, value)``. Missing
        values form the group None. Coverage is guaranteed over all rows, not within groups, so
        this is where a model shows its faults.
    groups : array of shape (m,), optional
        Each row's patient, store or other group, as in ``fit``. Ranges then count groups, not
        rows, and the calibration gives each group the same weight, as the guarantee does.
    crps : bool
        False skips the CRPS, which is the slowest part.
    rng : int or Generator
        Breaks the ties of a batch's ``pit`` values. The default gives the same table each time.

    Returns
    -------
    Evaluation
        It prints as a table, and has each figure as an attribute.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
    >>> report = evaluate(dist[[0, 0, 0, 0]], [3, 8, 15, 25])
    >>> report.coverage, report.width, report.mae
    (0.75, 18.0, 7.25)
    """
    labels = scores.labels_of(dist, y)
    own_side = dist.side if isinstance(dist, OnlineResult) else "both"
    promise = Promise.checked(own_side if side is None else side, assurance)
    asked = _usual_levels(dist, promise.side) if confidence is None else confidence
    levels = scores.checked_levels(asked)
    index = None if isinstance(dist, OnlineResult) else dist._index
    index = frames.index_of(y) if index is None else index
    count = len(dist.pit) if isinstance(dist, OnlineResult) else len(dist)
    parts, units = groups_of(by, count, index), units_of(groups, count, index)
    judge = _Judge(dist, labels, levels, promise, units, _checks.flag(crps, "crps"), rng)
    overall = judge.at_each_level(slice(None))
    by_group = {name: judge.at_each_level(rows) for name, rows in parts.items()}
    reports = {
        report.confidence: replace(
            report,
            groups={name: own[at] for name, own in by_group.items()},
            notes=judge.notes(levels[at : at + 1]),
        )
        for at, report in enumerate(overall)
    }
    first = reports[levels[0]]
    return replace(first, levels=reports, notes=judge.notes(levels)) if np.ndim(asked) else first


def _usual_levels(dist: scores.Predictions, side: Side) -> Any:
    recorded = scores.recorded_levels(dist, side) if isinstance(dist, OnlineResult) else ()
    levels = [level for level in recorded if 0 < level < 1] or [0.9]
    return levels if len(levels) > 1 else levels[0]


class _Judge:
    def __init__(
        self,
        dist: scores.Predictions,
        y: Floats | None,
        levels: Floats,
        promise: Promise,
        units: Indices | None,
        crps: bool,
        rng: Seed,
    ) -> None:
        self.dist, self.promise, self.units = dist, promise, units
        self.levels, self.guarantee, self.is_monotone = levels, dist.guarantee, dist.monotone
        self.calibration = uncertainty.Calibration.of(dist, y, rng)
        self.balance = None
        if isinstance(dist, OnlineResult):
            self.scores = scores.RowScores.of_stream(dist, y, levels, promise, crps)
            self.uninformative = np.full(len(dist.pit), np.nan)
        else:
            assert y is not None
            self.scores = scores.RowScores.of_batch(dist, y, levels, promise, crps)
            self.uninformative = 1.0 - dist.informative
            self.balance = Balance.of(dist, y, units)

    def notes(self, levels: Floats) -> tuple[str, ...]:
        dist, promise = self.dist, self.promise
        if isinstance(dist, OnlineResult):
            notes = scores.stream_notes(dist, levels, promise.side)
        else:
            notes = [note for level in levels for note in dist._shortage(float(level), promise)]
            if dist._source.origin.dependence == "groups" and self.units is None:
                notes.append(_NO_GROUPS)
        return (*notes, *_PROMISES.get(dist.guarantee, ()))

    def at_each_level(self, rows: Indices | slice) -> list[Evaluation]:
        pit, weights = self.calibration.pit[rows], None
        if self.units is None:
            effective_rows = worth_by_row = self.calibration.effective_rows(rows)
        else:
            _, places, sizes = np.unique(self.units[rows], return_inverse=True, return_counts=True)
            weights, effective_rows = (
                1 / sizes[places],
                self.calibration.effective_rows(rows, len(sizes)),
            )
            worth_by_row = self.calibration.effective_rows(rows, len(pit) ** 2 / (sizes @ sizes))
        distance = uncertainty.distance_from_uniform(pit, weights)
        reports, balance = [], self.balance.summary(rows) if self.balance else {}
        for at, level in enumerate(self.levels):
            summary: dict[str, Any] = self.scores.summary(rows, at) | balance
            low, high = uncertainty.share_range(summary["coverage"], worth_by_row)
            if weights is not None:
                # The guarantee is for a row of a random group, however large.
                share = float(np.average(self.scores.is_covered[rows, at], weights=weights))
                least, most = uncertainty.share_range(share, effective_rows)
                low, high = min(low, least), max(high, most)
            report = Evaluation(
                rows=len(pit),
                effective_rows=effective_rows,
                confidence=float(level),
                coverage_low=low,
                coverage_high=high,
                calibration_error=distance,
                calibration_p=uncertainty.uniformity_p_value(distance, effective_rows),
                uninformative=float(self.uninformative[rows].mean()),
                not_monotone=float(np.mean(~self.is_monotone[rows])),
                guarantee=self.guarantee,
                side=self.promise.side,
                assurance=self.promise.assurance,
                **summary,
            )
            reports.append(report)
        return reports
