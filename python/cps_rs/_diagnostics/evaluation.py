"""Scores of a batch of predictive distributions against the true labels."""

import html
from collections.abc import Hashable
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._distribution.distribution import PredictiveDistribution
from .._distribution.online import Record
from .._input import checks
from .._input.groups import rows_by_group
from .._input.progress import progress
from .._types import Floats, Indices, Seed, public
from . import uncertainty

if TYPE_CHECKING:
    import pandas as pd

_OVERALL = "(all)"
_MOST_GROUPS_SHOWN = 60


@public
@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Record):
    """What `evaluate` found. It prints as a table.

    Attributes
    ----------
    rows : int
        The number of rows judged.
    effective_rows : float
        The number of independent rows that would tell as much. It is below both `rows` and about
        the number of ranked training rows.
    confidence : float
        The level of the intervals.
    coverage, coverage_low, coverage_high : float
        The share of labels within their intervals, and a 95% range for the probability of that
        over training sets and test rows. A `coverage_high` below `confidence` is a warning.
    width, median_width : float
        The mean width of the finite intervals (infinite if there are none), and the median of all.
    crps : float
        The mean CRPS of the monotone rows, or NaN if there are none or it was skipped.
    calibration_error, calibration_p : float
        The largest gap between the distribution function of the ``pit`` values and the uniform
        one, and the p-value of that gap.
    infinite, uninformative, not_monotone : float
        The shares of rows with an infinite end, with Q = τ, and where R1a fails.
    groups : dict
        The `Evaluation` of each group, if `by` was given.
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
    groups: dict[Hashable, "Evaluation"] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, list[Any]]:
        """The table's columns, with the groups' names as text, as ``polars.DataFrame`` takes it."""
        parts = [self, *self.groups.values()]
        names = [column.name for column in fields(self) if column.name not in ("groups", "notes")]
        columns = {name: [getattr(part, name) for part in parts] for name in names}
        return {"group": [_OVERALL, *map(str, self.groups)], **columns}

    def to_frame(self) -> "pd.DataFrame":
        """A pandas frame with a first row "(all)", and then one for each group."""
        import pandas as pd

        index = pd.Index([_OVERALL, *self.groups], name="group", tupleize_cols=False)
        return pd.DataFrame(self.to_dict(), index=index).drop(columns="group")

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in table
        ]
        return "\n".join([self._title(), *lines, *self.notes])

    def _repr_html_(self) -> str:
        lines = []
        for at, cells in enumerate(self._table()):
            tag = "td" if at else "th"
            # Notebooks read dollar signs as mathematics unless each has an element of its own.
            texts = (html.escape(cell).replace("$", "<span>$</span>") for cell in cells)
            lines.append("<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>")
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"{start}<caption>{self._title()}</caption>{''.join(lines)}</table>{notes}"

    def _title(self) -> str:
        return f"Evaluation of {100 * self.confidence:.10g}% intervals"

    def _table(self) -> list[list[str]]:
        parts = [(_OVERALL, self), *self.groups.items()]
        shown = [{"": str(name), **part._cells()} for name, part in parts[: _MOST_GROUPS_SHOWN + 1]]
        columns = [name for name in shown[0] if name != "not monotone" or self.not_monotone]
        table = [columns, *([cells[name] for name in columns] for cells in shown)]
        if hidden := len(parts) - len(shown):
            table.append([f"{hidden:,} more", *["..."] * (len(columns) - 1)])
        return table

    def _cells(self) -> dict[str, str]:
        return {
            "rows": f"{self.rows:,}",
            "coverage": f"{self.coverage:.3f}",
            "95% range": f"{self.coverage_low:.3f}-{self.coverage_high:.3f}",
            "width": f"{self.width:.4g}",
            "CRPS": "-" if np.isnan(self.crps) else f"{self.crps:.4g}",
            "calibration": f"{self.calibration_error:.3f}",
            "p": f"{self.calibration_p:.3f}",
            "infinite": _percentage(self.infinite),
            "uninformative": _percentage(self.uninformative),
            "not monotone": _percentage(self.not_monotone),
        }


def _percentage(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def evaluate(
    dist: PredictiveDistribution,
    y: ArrayLike,
    *,
    confidence: float = 0.9,
    by: ArrayLike | None = None,
    crps: bool = True,
    rng: Seed = 0,
) -> Evaluation:
    """Coverage, width, CRPS and calibration on rows that the model has not seen.

    The uncertainties allow for the rows sharing one training set, and assume that they were drawn
    independently.

    Parameters
    ----------
    dist : PredictiveDistribution
        The predictions for m rows.
    y : array of shape (m,)
        Their true labels.
    confidence : float
        The level of the intervals.
    by : array of shape (m,), optional
        A group for each row, matched by position. Missing values form the group None. Coverage
        is guaranteed over all rows, not within groups, so this is where a model shows its faults.
    crps : bool
        False skips the CRPS, which costs the LSPMs a pass over all training rows for each row.
    rng : int or Generator
        Draws τ for the ``pit`` values. The default gives the same table each time.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
    >>> report = evaluate(dist[[0, 0, 0, 0]], [3, 8, 15, 25])
    >>> report.coverage, report.width
    (0.75, 18.0)
    """
    labels = uncertainty.batch_labels(dist, y)
    level = checks.open_probability(confidence, "confidence")
    groups = {} if by is None else rows_by_group(by, len(labels))
    scores = _RowScores(dist, labels, level, checks.flag(crps, "crps"), rng)
    summaries = {name: scores.summary(rows) for name, rows in groups.items()}
    return replace(
        scores.summary(slice(None)), groups=summaries, notes=tuple(dist._shortage(level))
    )


class _RowScores:
    def __init__(
        self, dist: PredictiveDistribution, y: Floats, level: float, crps: bool, rng: Seed
    ) -> None:
        low, high = dist.interval(level)
        self.confidence = level
        self.is_covered = (low <= y) & (y <= high)
        self.widths = np.maximum(high - low, 0.0)
        self.pit = dist.pit(y, rng)
        self.pools = uncertainty.Pools(dist)
        self.is_monotone = dist.monotone
        self.crps = np.full(len(y), np.nan)
        scored = np.flatnonzero(self.is_monotone & crps)
        with progress(len(scored), "CRPS") as bar:
            for rows in np.array_split(scored, min(100, 1 + len(scored) // 5000)):
                self.crps[rows] = dist[rows].crps(y[rows])
                bar.update(len(rows))

    def summary(self, rows: Indices | slice) -> Evaluation:
        widths, is_monotone = self.widths[rows], self.is_monotone[rows]
        is_finite = np.isfinite(widths)
        effective_rows = self.pools.effective_rows(rows)
        coverage = float(self.is_covered[rows].mean())
        coverage_low, coverage_high = uncertainty.share_range(coverage, effective_rows)
        distance = uncertainty.distance_from_uniform(self.pit[rows])
        return Evaluation(
            rows=len(widths),
            effective_rows=effective_rows,
            confidence=self.confidence,
            coverage=coverage,
            coverage_low=coverage_low,
            coverage_high=coverage_high,
            width=float(widths[is_finite].mean()) if is_finite.any() else np.inf,
            median_width=float(np.median(widths)),
            crps=float(self.crps[rows][is_monotone].mean()) if is_monotone.any() else np.nan,
            calibration_error=distance,
            calibration_p=uncertainty.uniformity_p_value(distance, effective_rows),
            infinite=float(np.mean(~is_finite)),
            uninformative=float(self.pools.is_uninformative[rows].mean()),
            not_monotone=float(np.mean(~is_monotone)),
        )
