"""What AutoCPS and the default SplitCPS learn from their tuning rows."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._models import far_labels, fitting, mixture, support
from .._models.budget import LEVELS, MASSES
from .._models.labels import coarse
from .._models.training import Training, units_of
from .._tables import readers
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Table
from .bases import LearnedBase
from .parts import Tuning

#: Weights are honoured by drawing at least this many rows in proportion to them.
_LEAST_DRAWN_ROWS = 2000
#: So many rows tell the average of the distributions well enough.
_MOST_DESCRIBED_ROWS = 100_000
#: Fewer ranked rows say too little of it.
_LEAST_LEVELLING_ROWS = 50


class Lesson(NamedTuple):
    """The tuning rows that the models learn from, and the labels that they do not."""

    X: Table
    labels: Floats
    units: Indices
    weights: Floats
    far_labels: Floats
    far_weights: Floats


class Learned(NamedTuple):
    base: LearnedBase
    lesson: Lesson
    #: The rows of the lesson that were predicted without being seen, and those predictions.
    rows: Indices
    left_out: Floats


def learn(
    members: list[tuple[str, fitting.Fitter]], tuning: Tuning, rng: np.random.Generator
) -> Learned:
    """Table, members, mixture. `calibrator` comes next."""
    lesson = _drawn_by_weight(lesson_of(tuning, rng), rng)
    X, labels, units, *_ = lesson

    table, features = TableEncoder.learn(X, labels, units, rng)

    names = [name for name, _ in members]
    task = fitting.Task.of(X, table, Training(features, table.is_code, units, rng), labels, names)
    names, fits = fitting.fit_all(members, task)

    model, left_out = mixture.learn(task, names, fits)
    centre = float(left_out.centres.mean()) if len(left_out.rows) == len(labels) else None
    return Learned(
        LearnedBase(model, centre),
        lesson,
        left_out.rows,
        left_out.quantiles(np.arange(len(left_out.rows))),
    )


def calibrator(
    learned: Learned, seen: int, is_weighted: bool, rng: np.random.Generator
) -> _core.FittedSystem:
    """It maps the model's quantiles to where the labels are, and has ranked no row yet."""
    base, lesson, rows, left_out = learned
    labels, weights = lesson.labels, lesson.weights
    others = rng.permutation(np.delete(np.arange(len(labels)), rows))
    # A hold-out is too few rows to tell the average distribution. The model has seen the others,
    # which hardly moves that average where rows are so many.
    seen_rows, others = np.split(others, [max(0, _MOST_DESCRIBED_ROWS - len(rows))])
    # Without a prediction to be held against, a label says more the less the columns explain.
    own, plain = (
        np.abs(labels[rows] - centre).mean() for centre in (left_out @ MASSES, labels.mean())
    )
    unexplained = min(1.0, own / (plain or 1.0)) ** 2 if len(others) else 1.0
    if len(seen_rows):
        left_out = np.vstack([left_out, base.model.quantiles(readers.take(lesson.X, seen_rows))])
        rows = np.append(rows, seen_rows)
    found = support.Support.of(labels)
    return _core.estimating_calibrator(
        np.concatenate([labels[rows], labels[others], lesson.far_labels]),
        weights=np.concatenate([weights[rows], unexplained * weights[others], lesson.far_weights]),
        left_out=np.ascontiguousarray(left_out),
        seen=seen,
        far=len(lesson.far_labels),
        levels=LEVELS,
        reach=base.reach,
        layout=support.layout(labels, far_labels.GAP),
        lattice=found.lattice,
        edges=support.cell_edges(labels, found),
        is_weighted=is_weighted,
    )


def levelled(
    system: _core.FittedSystem, base: LearnedBase, ranked: Table, objects: Floats, labels: Floats
) -> _core.FittedSystem:
    """Left-out quantiles come from fewer trees than those in use, which can unbalance a far tail.

    The ranked rows show the quantiles in use. They take over the average distribution as far as
    their means miss that of all `labels` by more than chance, and the columns explain little.
    """
    count, unit = len(objects), np.ptp(labels) or 1.0
    if base.centre is None or count < _LEAST_LEVELLING_ROWS:
        return system
    means, centres = np.empty(count), base.model.centres(ranked)
    system.predict(objects, means)
    means, labels = (means - labels.mean()) / unit, (labels - labels.mean()) / unit
    # Weights that make the centres' average right undo most of the luck of the draw.
    departures, luck = centres - centres.mean(), base.centre - centres.mean()
    # The last two terms keep centres that differ by rounding alone from getting a slope.
    variance = centres.var() + luck**2 + (1e-9 * base.centre) ** 2 or 1.0
    shares = np.maximum(1 + departures * luck / variance, 0) / count
    residuals = means - departures * np.mean(departures * means) / variance
    miss, chance = np.average(means, weights=shares) ** 2, residuals.var() / count
    if miss <= chance or means.var() >= labels.var():
        return system
    trust = (1 - chance / miss) * (1 - means.var() / labels.var()) ** 4
    return _core.resembling(system, objects, coarse(trust * shares / shares.sum()))


def lesson_of(tuning: Tuning, rng: np.random.Generator) -> Lesson:
    X, labels, units = tuning.batch, tuning.labels, units_of(tuning.groups, len(tuning.labels))
    weights = np.ones(len(labels)) if tuning.weights is None else tuning.weights
    is_far = np.zeros(len(labels), dtype=bool)
    is_far[weights > 0] = far_labels.find(*far_labels.without(weights == 0, X, labels, units), rng)
    far_labels.report(tuning.positions[is_far], labels[is_far])
    is_unused = is_far | (weights == 0)
    kept = far_labels.without(is_unused, X, labels, units)
    return Lesson(*kept, weights[~is_unused], labels[is_far], weights[is_far])


def _drawn_by_weight(lesson: Lesson, rng: np.random.Generator) -> Lesson:
    """Every member honours weights so. The copies of a row stay one unit."""
    X, labels, units, weights, *far = lesson
    if not np.ptp(weights):
        return lesson
    count, ends = len(weights), np.cumsum(weights)
    size = max(count, min(4 * count, _LEAST_DRAWN_ROWS))
    rows = np.searchsorted(ends, (np.arange(size) + rng.random()) / size * ends[-1]).clip(
        max=count - 1
    )
    return Lesson(
        readers.take(X, rows), labels[rows], units[rows], np.full(size, ends[-1] / size), *far
    )
