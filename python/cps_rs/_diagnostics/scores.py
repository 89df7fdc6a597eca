"""How each row fared, whether it was predicted in a batch, in a stream or by another library."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._distribution import printing
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._distribution.online import OnlineResult, online_pit
from .._progress import progress
from .._tables import arrays
from .._types import Floats, Indices, Mask, Side
from . import uncertainty

Predictions = PredictiveDistribution | OnlineResult


@dataclass(frozen=True)
class RowScores:
    """Matrices have a column for each level. NaN stands for what is not known."""

    is_covered: Mask
    widths: Floats
    #: 1 where an end that was asked for is infinite.
    is_open: Floats
    crps: Floats
    #: The label minus the median.
    errors: Floats

    @classmethod
    def of_batch(
        cls, dist: PredictiveDistribution, y: Floats, levels: Floats, promise: Promise, crps: bool
    ) -> RowScores:
        scores, medians = np.full((2, len(y)), np.nan)
        monotone = np.flatnonzero(dist.monotone)
        medians[monotone] = dist[monotone].median()
        # A row that the training set says nothing about has no finite median.
        medians[np.isinf(medians)] = dist[np.isinf(medians)].mean()
        if crps:
            with progress(len(monotone), "CRPS") as bar:
                for rows in np.array_split(monotone, min(100, 1 + len(monotone) // 5000)):
                    scores[rows] = dist[rows].crps(y[rows])
                    bar.update(len(rows))
        return cls.of_ends(dist._interval(levels, None, promise), promise, y, scores, medians)

    @classmethod
    def of_ends(
        cls, ends: Floats, promise: Promise, y: Floats, crps: Floats, medians: Floats
    ) -> RowScores:
        low, high = ends[:, 0], ends[:, 1]
        is_covered = (low <= y[:, None]) & (y[:, None] <= high)
        return cls(is_covered, _widths(low, high), 1.0 * promise.is_open(ends), crps, y - medians)

    @classmethod
    def of_stream(
        cls, stream: OnlineResult, y: Floats | None, levels: Floats, promise: Promise, crps: bool
    ) -> RowScores:
        """Without labels or recorded intervals, the ``pit`` values tell which steps covered."""
        if promise.assurance is not None:
            raise ValueError("a stream's model changes at each step, so it has no assurance")
        is_covered = is_inside(stream.pit[:, None], levels, promise.side)
        widths, is_open = np.full((2, *is_covered.shape), np.nan)
        unknown = np.full(len(is_covered), np.nan)
        for at, recorded in enumerate(recorded_levels(stream, promise.side)):
            assert stream.interval is not None
            ends = stream.interval.reshape(len(unknown), 2, -1)[:, :, at]
            low, high = ends.T
            is_asked = np.isclose(levels, recorded, rtol=0, atol=1e-12)
            widths[:, is_asked] = _widths(low, high)[:, None]
            is_open[:, is_asked] = promise.is_open(ends)[:, None]
            if y is not None:
                is_covered[:, is_asked] = ((low <= y) & (y <= high))[:, None]
        scores = stream.crps if crps and stream.crps is not None else unknown
        return cls(is_covered, widths, is_open, scores, unknown)

    def summary(self, rows: Indices | slice, level: int) -> dict[str, Any]:
        """The averages over some rows, at the level with this position."""
        widths, errors = self.widths[rows, level], self.errors[rows]
        is_finite = np.isfinite(widths)
        return {
            "coverage": float(self.is_covered[rows, level].mean()),
            "width": float(widths[is_finite].mean() if is_finite.any() else widths[0]),
            "median_width": float(np.median(widths)),
            "infinite": float(self.is_open[rows, level].mean()),
            "crps": known_mean(self.crps[rows]),
            "mae": known_mean(np.abs(errors)),
            "rmse": root_mean_square(errors),
        }


def is_inside(pit: Floats, level: Floats | float, side: Side = "both") -> Mask:
    """Whether the label was in the prediction set of its own τ."""
    if side == "both":
        return np.asarray(np.abs(pit - 0.5) < level / 2)
    return np.asarray((pit if side == "upper" else 1 - pit) < level)


def known_mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def root_mean_square(values: Floats) -> float:
    # Labels may be too large to square.
    unit = float(np.nanmax(np.abs(values), initial=0.0)) or 1.0
    return unit * math.sqrt(known_mean((values / unit) ** 2)) if unit < np.inf else unit


def _widths(low: Floats, high: Floats) -> Floats:
    return np.subtract(high, low, out=np.zeros(low.shape), where=low < high)


def recorded_levels(stream: OnlineResult, side: Side) -> Floats:
    is_recorded = (
        stream.confidence is not None and stream.interval is not None and stream.side == side
    )
    return np.ravel(stream.confidence) if is_recorded else np.empty(0)  # type: ignore[arg-type]


def checked_levels(confidence: Any) -> Floats:
    """One level or several, in their order and without repeats."""
    given = [confidence] if np.ndim(confidence) == 0 else list(confidence)
    if not given:
        raise ValueError("confidence is empty; give at least one level")
    levels = (_checks.open_probability(level, "confidence") for level in given)
    return np.array(list(dict.fromkeys(levels)))


def labels_of(predictions: Predictions, y: ArrayLike | None) -> Floats | None:
    """The checked labels, which only a stream can do without."""
    if not isinstance(predictions, OnlineResult):
        return uncertainty.batch_labels(predictions, y)
    steps = len(stream_pit(predictions))
    if y is None:
        return None
    labels = arrays.observed(y)
    if labels.shape not in ((steps,), (steps, 1)):
        raise ValueError(f"y has shape {labels.shape}; give one label for each of {steps} steps")
    return labels.reshape(-1)


def stream_pit(stream: OnlineResult | ArrayLike) -> Floats:
    pit = online_pit(stream)
    if not len(pit):
        raise ValueError("the stream has no steps; give at least one pit value")
    return pit


def stream_notes(stream: OnlineResult, levels: Floats, side: Side) -> list[str]:
    recorded = recorded_levels(stream, side).round(12)
    absent = [printing.percent(level) for level in levels if level.round(12) not in recorded]
    sentence = (
        f"The stream recorded no {' or '.join(absent)} intervals, so their coverage is read from "
        "its pit values. For widths, pass confidence= to predict_online."
    )
    return [sentence] if absent else []
