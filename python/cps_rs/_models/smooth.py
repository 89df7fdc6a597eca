"""The smooth members: a ridge regression and a kernel regression, on dense columns."""

from typing import NamedTuple

import numpy as np

from .. import _core, _saving
from .._tables.encoder import TableEncoder
from .._types import Floats, Indices, Matrix
from .dense import Dense
from .kernel.embedding import embed
from .kernel.landmarks import choose_landmarks
from .kernel.settings import KernelSettings
from .kernel.tuning import Effort, choose
from .labels import Warp, coarse, on_grid, widened_range
from .training import Training, folds_of, out_of_fold

_PENALTIES = np.geomspace(1e-8, 30, 30)
#: A prediction lies at most this many ranges beyond the warped tuning labels.
_REACH = 0.75
AUTOMATIC = KernelSettings(None, None, None, "studentized", True, "auto", 3, 1.0)


@_saving.part("ridge")
class Ridge(NamedTuple):
    dense: Dense
    slopes: Floats
    intercept: float
    limits: Floats

    def is_sound(self) -> bool:
        return len(self.limits) == 2 and _saving.are_alike(self.slopes, self.dense.sources)

    def predict(self, features: Floats) -> Floats:
        """Clipping a far-out row's columns tames it, unless large slopes relied on cancelling."""
        free = self.dense.unclipped(features)
        # Unlike a matrix product, these sums are rounded alike for equal rows wherever they stand.
        with np.errstate(over="ignore", invalid="ignore"):
            own, tamed = ((X * self.slopes).sum(axis=1) for X in (free, self.dense.clip(free)))
        nearer = np.where(np.abs(own) < np.abs(tamed), own, tamed)
        return np.asarray((nearer + self.intercept).clip(*self.limits))


def fit_ridge(encoder: TableEncoder, training: Training, targets: Floats) -> tuple[Ridge, Floats]:
    """The model whose left-out errors are least, and its left-out predictions."""
    dense = Dense.learn(encoder, training.features, targets, training.budget.linear_columns, False)
    X, centre = dense.of(training.features), float(targets.mean())
    squares, directions = np.linalg.eigh(X.T @ X)
    rotated, centred = X @ directions, targets - centre
    inverses = 1 / (np.maximum(squares, 0)[:, None] + _PENALTIES * len(X))
    coefficients = (centred @ rotated)[:, None] * inverses
    if training.unit_count == len(training):
        slack = np.maximum(1 - 1 / len(X) - rotated**2 @ inverses, 1e-9)
        errors = (centred[:, None] - rotated @ coefficients) / slack
    else:
        errors, folds = (
            np.empty((len(X), len(_PENALTIES))),
            folds_of(training.units, training.budget.folds, training.rng),
        )
        for fold in np.unique(folds):
            held, others = X[folds == fold], X[folds != fold]
            own_squares, own = np.linalg.eigh(others.T @ others)
            pulls = (centred[folds != fold] @ others @ own)[:, None]
            own = own @ (pulls / (np.maximum(own_squares, 0)[:, None] + _PENALTIES * len(X)))
            errors[folds == fold] = centred[folds == fold, None] - held @ own
    best = np.argmin(np.abs(errors).mean(axis=0) + np.sqrt(np.mean(errors**2, axis=0)))
    slopes, limits = coarse(directions @ coefficients[:, best]), widened_range(targets, _REACH)
    return Ridge(dense, slopes, centre, limits), coarse(targets - errors[:, best]).clip(*limits)


@_saving.part("kernel_space")
class KernelSpace(NamedTuple):
    """A tuned kernel, with the way from features to its points."""

    dense: Dense
    column_warps: Matrix | None
    noise_slopes: Floats
    family: str
    weights: Floats
    linear: float
    alpha: float
    #: The kernel describes the labels under this warp.
    warp: Warp

    @staticmethod
    def learn(
        encoder: TableEncoder, training: Training, labels: Floats, most_rows: int, effort: Effort
    ) -> KernelSpace:
        most = min(training.budget.kernel_columns, max(10, len(training)))
        dense = Dense.learn(encoder, training.features, labels, most, True)
        rows = training.sample(most_rows)
        found = choose(
            AUTOMATIC, dense.of(training.features[rows]), labels[rows], training.rng, effort
        )
        assert found.label_warp is not None
        kernel = str(found.family), found.weights, found.linear, found.alpha
        return KernelSpace(
            dense, found.column_warps, found.noise_slopes, *kernel, Warp(found.label_warp)
        )

    @property
    def kernel(self) -> _core.Kernel:
        return AUTOMATIC.build(self.family, self.weights, self.linear)

    def objects(self, features: Floats) -> Floats:
        """Each row's point, followed by the scale of its noise."""
        return embed(self.dense.of(features), self.column_warps, True, self.noise_slopes)


@_saving.part("kernel_ridge")
class KernelRidge(NamedTuple):
    space: KernelSpace
    centres: Matrix
    coefficients: Floats
    #: Empty, except in format 2, whose scales also grew with the distance from the centres.
    noises: Floats
    limits: Floats

    def is_sound(self) -> bool:
        return len(self.limits) == 2

    def predict(self, features: Floats) -> Floats:
        """Each row's warped prediction, and the scale of its error."""
        return self.predict_objects(self.space.objects(features))

    def predict_objects(self, objects: Floats) -> Floats:
        out = np.empty((len(objects), 2))
        _core.predict_kernel_ridge(
            self.space.kernel,
            np.ascontiguousarray(objects[:, :-1]),
            centres=self.centres,
            coefficients=self.coefficients,
            noises=self.noises,
            out=out,
        )
        scales = np.sqrt(objects[:, -1] ** 2 + out[:, 1] / self.space.alpha)
        # Equal rows must get equal answers, in whichever batch they come.
        return np.column_stack([on_grid(out[:, 0].clip(*self.limits), 20), coarse(scales, 12)])


def fit_kernel(
    space: KernelSpace, training: Training, labels: Floats, rank: int
) -> tuple[KernelRidge, Floats]:
    """The model, and what it predicts for each row that is left out."""
    objects, targets = space.objects(training.features), space.warp.forward(labels)
    points, noises, centres = (
        np.ascontiguousarray(objects[:, :-1]),
        space.alpha * objects[:, -1] ** 2,
        None,
    )
    limits = widened_range(targets, _REACH)
    # Up to this many rows, the exact fit takes no longer.
    if len(training) > 2.1 * rank:
        sample = points[training.sample(4 * rank)]
        centres = np.ascontiguousarray(choose_landmarks(sample, space.weights, rank, training.rng))

    def fitted(rows: Indices) -> tuple[KernelRidge, Floats]:
        own = points[rows]
        coefficients, left_out = _core.fit_kernel_ridge(
            space.kernel, own, targets[rows], noises=noises[rows], centres=centres
        )
        kept = own if centres is None else centres
        return KernelRidge(space, kept, coefficients, np.empty(0), limits), left_out.clip(*limits)

    model, left_out = fitted(np.arange(len(training)))
    if training.unit_count < len(training):
        folds = folds_of(training.units, training.budget.folds, training.rng)
        return model, out_of_fold(
            folds, lambda rows, held: fitted(rows)[0].predict(training.features[held])
        )
    return model, np.column_stack([left_out, objects[:, -1]])
