"""From settings and labelled rows to a `Tracking`. Nothing here changes a model."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ... import _checks, _core, _seeds
from ..._saving.format import checksum
from ..._tables import arrays, readers
from ..._tables.columns import Columns
from ..._tables.groups import Groups
from ..._types import Bounds, Floats, Indices, Seed, Table
from ..learning import CheckedRows
from .forecaster import Forecaster, needs_training, template_of
from .layout import READER, Layout, Timeline
from .names import Names
from .tracking import LEVELS, RATE, Tracking

_OWNER = "AdaptiveCPS"


class Settings(Protocol):
    estimator: Any
    series: Any
    delay: Any
    levels: Any
    bounds: Bounds
    random_state: Seed


class Backtest(NamedTuple):
    before: Tracking
    timeline: Timeline
    outputs: Floats
    labels: Floats


def fit(settings: Settings, X: Table, y: Any) -> Tracking:
    template, levels, layout, rows = _read_first(settings, X, y)
    timeline, labels = layout.timeline(rows.batch), rows.labels
    early, later = np.arange(0), np.arange(len(labels))
    if needs_training(template):
        early, later = timeline.earliest()
    fitted = _start(settings, template, levels, layout, rows, early)
    outputs = _outputs_of(fitted, rows.batch, later)
    own = Timeline(
        Groups(timeline.series.codes[later], timeline.series.names), timeline.delays[later]
    )
    fitted = fitted.streamed(own, outputs, labels[later])
    return fitted._replace(tracker=fitted.tracker.shared(), trained_rows=len(early))


def refit(settings: Settings, fitted: Tracking, X: Table, y: Any) -> Tracking:
    rows = _with_some(_read_like(fitted, X, y))
    forecaster = _forecaster(settings, _template(settings), fitted.layout, rows, None)
    if forecaster.has_quantiles != fitted.forecaster.has_quantiles:
        raise ValueError(
            "estimator has changed between one that gives points and one that gives "
            "distributions; call fit to start again"
        )
    return fitted._replace(forecaster=forecaster)


def backtest(settings: Settings, fitted: Tracking | None, X: Table, y: Any) -> Backtest:
    if fitted is not None:
        rows = _read_like(fitted, X, y)
        timeline = fitted.layout.timeline(rows.batch)
        return Backtest(fitted, timeline, fitted.outputs(rows.batch), rows.labels)
    template, levels, layout, rows = _read_first(settings, X, y)
    timeline = layout.timeline(rows.batch)
    early, start = timeline.warm_up() if needs_training(template) else (np.arange(0), 0)
    fitted = _start(settings, template, levels, layout, rows, early)
    outputs = _outputs_of(fitted, rows.batch, np.arange(start, len(rows.labels)))
    # The tracker passes over a row that has no forecast.
    outputs = np.pad(outputs, ((start, 0), (0, 0)), constant_values=np.nan)
    return Backtest(fitted, timeline, outputs, rows.labels)


def live_labels(y: Any, count: int, limits: Floats | None) -> Floats:
    labels = arrays.floats(y, "y")
    if labels.shape not in ((count,), (count, 1), () if count == 1 else None):
        raise ValueError(
            f"y has shape {labels.shape}; give one label for each of dist's {count} rows"
        )
    hint = "leave out the rows whose labels have not come, as in update(dist[known], y[known])"
    labels = arrays.within(labels.reshape(count), "y", -np.inf, np.inf, hint)
    return CheckedRows.read(None, labels, None, None, Columns(None, None), limits).labels


def _template(settings: Settings) -> Any:
    return template_of(settings.estimator, settings.bounds, _seeds.checked(settings.random_state))


def _checked_levels(given: Any) -> Floats:
    if given is None:
        return LEVELS.copy()
    levels = arrays.probabilities(given, "levels")
    found = np.sort(levels.ravel())
    if not len(found) or levels.ndim > 1 or np.diff([0, *found, 1]).min() < 1e-9:
        raise ValueError(
            f"levels is {given!r:.60}; give a list of distinct levels, strictly between 0 and 1"
        )
    return found


def _read_first(settings: Settings, X: Table, y: Any) -> tuple[Any, Floats, Layout, CheckedRows]:
    template, levels = _template(settings), _checked_levels(settings.levels)
    batch, columns = READER.read_first(X)
    rows = _with_some(CheckedRows.read(X, y, None, batch, columns, _checks.limits(settings.bounds)))
    return template, levels, Layout.of(batch, columns, settings.series, settings.delay), rows


def _read_like(fitted: Tracking, X: Table, y: Any) -> CheckedRows:
    batch = READER.read_like(X, fitted.layout.columns, _OWNER)
    return CheckedRows.read(X, y, None, batch, fitted.layout.columns, fitted.limits)


def _with_some(rows: CheckedRows) -> CheckedRows:
    if not len(rows.labels):
        raise ValueError("X and y have 0 sample(s); give at least one row")
    return rows


def _forecaster(
    settings: Settings, template: Any, layout: Layout, rows: CheckedRows, training: Indices | None
) -> Forecaster:
    if not needs_training(template):
        return Forecaster.fixed(template, layout.other_columns())
    X, labels = rows.batch, rows.labels
    if training is not None:
        X, labels = readers.take(X, training), labels[training]
    return Forecaster.trained(template, X, labels, layout.other_columns(), settings.random_state)


def _start(
    settings: Settings,
    template: Any,
    levels: Floats,
    layout: Layout,
    rows: CheckedRows,
    training: Indices,
) -> Tracking:
    forecaster = _forecaster(settings, template, layout, rows, training)
    lower, upper = (-np.inf, np.inf) if rows.limits is None else rows.limits[0]
    tracker = _core.Tracker(
        levels.tolist(), rate=RATE, has_quantiles=forecaster.has_quantiles, bounds=(lower, upper)
    )
    first = forecaster.outputs(readers.take(rows.batch, np.arange(1)), levels)
    lineage = checksum([levels, rows.labels, first])
    return Tracking(tracker, forecaster, layout, levels, rows.limits, Names({}, {}), lineage)


def _outputs_of(fitted: Tracking, batch: Table, rows: Indices) -> Floats:
    if len(rows) == arrays.length(batch):
        return fitted.outputs(batch)
    try:
        return fitted.outputs(readers.take(batch, rows))
    except ValueError:
        # An error from all the rows names the row as the user counts it.
        fitted.outputs(batch)
        raise
