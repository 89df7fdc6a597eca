"""All that an AdaptiveCPS has learned, and the steps from one such state to the next."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ... import _core, _records, _saving, _seeds
from ..._distribution.online import Recorder
from ..._distribution.source import Source, SystemSource
from ..._progress import progress
from ..._tables.groups import Groups
from ..._types import Floats, Indices, Matrix, Table
from .forecaster import Forecaster
from .layout import Layout, Timeline
from .names import Names

#: How far one label moves a quantile, in scales.
RATE = 0.04
#: Those that are tracked by default.
LEVELS: Floats = np.array([1, 2, 5, *range(10, 200, 10), 195, 198, 199]) / 200


@_saving.part("issued_source")
@dataclass(eq=False, slots=True)
class IssuedSource(SystemSource):
    """Distributions whose objects are the tracker's tickets."""

    lineage: int = 0
    #: The name of each row's series.
    series: list[Hashable] = field(default_factory=list)
    #: A random number for each row, by which a second update is known.
    receipts: Floats = field(default_factory=lambda: np.empty(0))

    def is_sound(self) -> bool:
        return SystemSource.is_sound(self) and _saving.are_alike(
            self.objects, self.series, self.receipts
        )

    def __post_init__(self) -> None:
        # An earlier release's tickets lack the first fields, for which 0 stands.
        if (missing := self.system.width - self.objects.shape[1]) > 0:
            self.objects = np.pad(self.objects, ((0, 0), (missing, 0)))

    def groups(self) -> Groups:
        places: dict[Hashable, int] = {}
        codes = [places.setdefault(name, len(places)) for name in self.series]
        return Groups(np.array(codes, np.intp), list(places)).merged()

    def label_range(self) -> Floats:
        return quartiles(self)

    def take(self, rows: slice | Indices) -> Source:
        taken = SystemSource.take(self, rows)
        assert isinstance(taken, IssuedSource)
        if isinstance(rows, slice):
            series = self.series[rows]
        else:
            positions = np.flatnonzero(rows) if rows.dtype.kind == "b" else rows
            series = [self.series[at] for at in positions.tolist()]
        return replace(taken, series=series, receipts=self.receipts[rows])


@_saving.part("tracking")
class Tracking(NamedTuple):
    tracker: _core.Tracker
    forecaster: Forecaster
    layout: Layout
    levels: Floats
    limits: Matrix | None
    names: Names
    #: A checksum of the first rows, which tells this model's distributions from another's.
    lineage: int
    #: Rows of `fit` that trained the estimator, and that the tracker therefore never saw.
    trained_rows: int = 0

    def is_sound(self) -> bool:
        return _saving.are_limits(self.limits)

    def attributes(self) -> dict[str, Any]:
        found = {"estimator_": self.forecaster.model, "levels_": self.levels.copy()}
        if self.layout.columns.width is not None:
            found["n_features_in_"] = self.layout.columns.width
        if self.layout.columns.text_names is not None:
            found["feature_names_in_"] = np.array(self.layout.columns.names, dtype=object)
        return found

    def outputs(self, batch: Table) -> Floats:
        return self.forecaster.outputs(batch, self.levels)

    def streamed(
        self, timeline: Timeline, outputs: Floats, labels: Floats, recorder: Recorder | None = None
    ) -> Tracking:
        """After a backtest of these rows."""
        names = self.names.including(timeline.series.names)
        codes = names.numbers(timeline.series)
        objects = _objects(codes, timeline.delays, outputs)
        recorder = recorder or Recorder(len(labels), 0, None, False, 0.5, None)
        tracker = self.tracker.with_series(names.size)
        with progress(len(labels), "predict_online") as bar:
            for tracker in recorder.run(tracker, objects, labels, self.limits):  # noqa: B007, B020
                bar.update(recorder.done - bar.n)
        return self._replace(tracker=tracker, names=names)

    def issue(self, series: Groups, outputs: Floats) -> IssuedSource:
        system, tickets = self.tracker.issue(_objects(self.names.numbers(series), np.inf, outputs))
        receipts = _seeds.fill_uniform(np.empty(len(tickets)), None, _seeds.Purpose.TAU, 0, 1)
        names = [series.names[code] for code in series.codes.tolist()]
        return IssuedSource(system, tickets, self.limits, "long-run", self.lineage, names, receipts)

    def updated(self, issued: IssuedSource, labels: Floats) -> Tracking:
        """After these live labels."""
        if issued.lineage != self.lineage:
            raise ValueError(
                "dist was issued by another model, or before the last call to fit; update the "
                "model that issued it, and retrain with refit, which keeps its distributions usable"
            )
        if len(np.unique(issued.receipts)) < len(labels):
            raise ValueError("dist has the same row twice; give each row one update")
        series = issued.groups()
        names = self.names.including(series.names)
        codes = names.numbers(series)
        tracker = self.tracker.with_series(names.size).updated(
            issued.objects, labels, series=codes, receipts=np.ascontiguousarray(issued.receipts)
        )
        return self._replace(tracker=tracker, names=names)


def quartiles(source: Source) -> Floats:
    """They stand in for the labels, of which an issued distribution keeps none."""
    found = source.ask(_core.Question.QUANTILE, np.array([[0.25, 0.5, 0.75]]))
    return np.unique(found[np.isfinite(found)]) if np.isfinite(found).any() else np.zeros(1)


def _objects(codes: Indices, delays: Floats | float, outputs: Floats) -> Floats:
    """The rows as the tracker reads them."""
    quantiles = outputs[:, 2:]
    objects = np.empty((len(outputs), _records.width("Request") + quantiles.shape[1]))
    requests = _records.view(objects, "Request")
    requests["series"], requests["delay"], requests["rest"] = codes, delays, quantiles
    requests["forecast"], requests["spread"] = outputs[:, 0], outputs[:, 1] if quantiles.size else 0
    return objects
