"""AutoCPS with an exposure, or with monotone effects."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core, _records, _saving
from .._core import Question
from .._distribution.source import SystemSource
from .._models import prices
from .._models.budget import LEVELS
from .._tables import arrays, frames
from .._tables.columns import positions_of
from .._tables.encoder import TableEncoder
from .._tables.schema import Schema
from .._types import Floats, Table
from . import pipeline
from .bases import DOUBLE_ROUNDING, REACH, BaseModel, LearnedBase
from .parts import Tuning

#: Leaves room for products with rates.
_LARGEST_EXPOSURE = 1e100


def check_settings(settings: Any) -> None:
    """Refuses what would keep an effect from being monotone, or a mean from following exposure."""
    exposure, monotone, bins = settings.exposure, settings.monotone, settings.bins
    if not (exposure is None or isinstance(exposure, str | Integral)):
        raise ValueError(f"exposure is {exposure!r:.60}; give the name of a column of X")
    if not (
        monotone is None
        or (isinstance(monotone, Mapping) and all(own in (1, -1) for own in monotone.values()))
    ):
        raise ValueError(f"monotone is {monotone!r:.100}; use a dict from a column to 1 or -1")
    if exposure is None and not monotone:
        return
    if not isinstance(settings.members, str) and not all(
        isinstance(own, str) for own in settings.members
    ):
        setting = "monotone" if monotone else "exposure"
        raise ValueError(
            f"members has a regressor of yours, which cannot honour {setting}; leave it out"
        )
    if monotone and settings.likelihood_ratio is not None:
        raise ValueError(_SHIFT.format("likelihood_ratio"))
    if monotone and not (bins is None or isinstance(bins, str | list)):
        raise ValueError(
            "monotone cannot go with bins of the prediction or of a function, since a row's ranks "
            "would change with the column; name other columns as bins"
        )


_SHIFT = (
    "monotone cannot go with {}, since a row's weight would change its quantiles; use one of them"
)


def directions_of(X: Table, settings: Any, has_target: bool) -> dict[int, int]:
    """The setting `monotone`, by position."""
    monotone = settings.monotone or {}
    if monotone and has_target:
        raise ValueError(_SHIFT.format("X_target"))
    directions = dict(
        zip(positions_of(X, list(monotone), "monotone"), map(int, monotone.values()), strict=True)
    )
    for setting in ("exposure", "bins", "within") if monotone else ():
        named = getattr(settings, setting, None)
        for at in directions.keys() & (() if named is None else positions_of(X, named, setting)):
            raise ValueError(
                f"monotone and {setting} both name the column {frames.name_at(X, at)!r}; "
                "take it out of one"
            )
    return directions


def exposures_of(X: Table, column: int, labels: Floats | None = None) -> Floats:
    name, hint = (
        f"the exposure {frames.name_at(X, column)!r}",
        "it must be a finite number of at least 0",
    )
    exposures = arrays.within(
        frames.column_at(X, column), name, 0.0, _LARGEST_EXPOSURE, hint
    ).reshape(-1)
    if labels is not None:
        arrays.within(labels, "y", 0.0, np.inf, "a total over an exposure cannot be negative")
        for row in np.flatnonzero((exposures == 0) & (labels > 0))[:1]:
            raise ValueError(
                f"y has {labels[row]:.10g} at row {row}, where {name} is 0; mend or drop that row"
            )
    return exposures


def _designed(
    directions: dict[int, int], exposure: int | None, tuning: Tuning, rng: np.random.Generator
) -> tuple[pipeline.Lesson, prices.Design, Floats]:
    lesson = pipeline.lesson_of(tuning, rng)
    table, features = TableEncoder.learn(lesson.X, lesson.labels, lesson.units, rng)
    design = prices.Design.of(table, lesson.X, directions, exposure)
    return lesson, design, design.features(lesson.X, features)


def learn_monotone(
    directions: dict[int, int], tuning: Tuning, rng: np.random.Generator
) -> pipeline.Learned:
    lesson, design, features = _designed(directions, None, tuning, rng)
    _, labels, units, weights, *_ = lesson
    model, left_out = prices.fit_monotone(design, features, labels, weights, units, rng)
    # A tail that grew with a row's spread could fall where its quantiles rise.
    base = LearnedBase(model, float(left_out.centres.mean()), reach=0.0)
    return pipeline.Learned(base, lesson, left_out.rows, left_out.quantiles(np.arange(len(labels))))


@_saving.part("exposed_base")
@dataclass(frozen=True, eq=False)
class ExposedBase(BaseModel):
    model: prices.RateModel
    column: int
    #: The calibrator of the tuning rows alone, whose crisp distribution is the base of Q.
    tuned: _core.FittedSystem

    def is_sound(self) -> bool:
        return _saving.are_below(self.column, len(self.table_schema.readings))

    @property
    def levels(self) -> Floats:
        return LEVELS

    @property
    def table_schema(self) -> Schema:
        return self.model.design.table.schema

    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        risks = self.model.risks(batch, exposures_of(batch, self.column))
        quantiles = SystemSource(self.tuned, _objects(self.tuned, risks), is_crisp=True).ask(
            Question.QUANTILE, LEVELS[None]
        )
        # A tail that grew with a row's spread could fall where its quantiles rise.
        reach = 0.0 if self.model.design.directions.any() else REACH
        _core.fill_knots(system, quantiles[:, 0], reach=reach, rounding=DOUBLE_ROUNDING, out=out)
        out[:, -risks.shape[1] :] = risks

    def attributes(self) -> dict[str, Any]:
        return self.model.attributes()


def _objects(system: _core.FittedSystem, risks: Floats) -> Floats:
    """With no base, which the crisp distribution does not need."""
    objects = np.zeros((len(risks), system.width))
    objects[:, -risks.shape[1] :] = risks
    return objects


def learn_exposed(
    column: int,
    directions: dict[int, int],
    tuning: Tuning,
    is_weighted: bool,
    rng: np.random.Generator,
) -> tuple[ExposedBase, _core.FittedSystem]:
    (X, labels, units, weights, *_), design, features = _designed(directions, column, tuning, rng)
    exposures = exposures_of(X, column)
    rows = np.flatnonzero(exposures > 0)
    if not len(rows):
        raise ValueError("the exposure is 0 in every tuning row; give more rows")
    model, book = prices.fit_rates(
        design, features[rows], labels[rows], exposures[rows], weights[rows], units[rows], rng
    )

    step = float(_records.view(book, "Book")["step"])
    lattice = (
        _records.stacked(
            "Lattice", origin=0, step=step, divisor=1, slack=step * 1e-9 * bool(step % 1)
        )
        if step
        else None
    )
    system = _core.calibrator(
        tuning.labels,
        levels=LEVELS,
        ends=(0.0, np.inf),
        lattice=lattice,
        is_weighted=is_weighted,
        book=book,
    )
    # The far labels come back here, in the level and in the claims' sizes.
    objects = _objects(system, model.risks(tuning.batch, exposures_of(tuning.batch, column)))
    weights = np.ones(len(objects)) if tuning.weights is None else tuning.weights
    system = _core.calibrated(system, objects, tuning.labels, weights=weights, ranks=False)
    return ExposedBase(model, column, system), system
