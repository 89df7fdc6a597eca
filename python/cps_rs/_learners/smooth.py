"""The smooth members: a ridge regression and a kernel regression, on dense columns."""

from typing import NamedTuple

import numpy as np

from .. import _core, _saving
from .._types import Floats, Indices
from .columns import FEW_CATEGORIES
from .encoder import TableEncoder
from .kernel.embedding import embed
from .kernel.landmarks import choose_landmarks
from .kernel.settings import Settings
from .kernel.tuning import choose
from .labels import Warp, coarse
from .training import FOLDS, Training, folds_of, out_of_fold

MOST_LINEAR_COLUMNS, MOST_KERNEL_COLUMNS = 400, 120
#: A standardised value counts as at most this far beyond the tuning rows' range.
_REACH = 0.5
_PENALTIES = np.geomspace(1e-8, 30, 30)
AUTOMATIC = Settings(None, None, None, "studentized", True, "auto", 3, 1.0)


@_saving.part("dense_columns")
class Dense(NamedTuple):
    """Features as finite, standardised numbers: codes as indicators, and gaps filled and marked."""

    sources: Indices
    #: The code that a column indicates: NaN for a plain number, and infinity for "is missing".
    codes: Floats
    centres: Floats
    spreads: Floats
    lows: Floats
    highs: Floats

    @staticmethod
    def learn(
        encoder: TableEncoder, features: Floats, labels: Floats, most: int, most_codes: int
    ) -> "Dense":
        """Keeps the `most` columns that follow the labels best."""
        pairs = [(at, np.nan) for at in np.flatnonzero(~encoder.is_code)]
        pairs += [(at, np.inf) for at in np.flatnonzero(encoder.has_gaps)]
        for at, category in zip(
            np.flatnonzero(encoder.is_code), encoder.categories.values(), strict=True
        ):
            codes = np.unique(features[:, at])
            has_effect = category.features.shape[1] > 1
            if len(codes) <= most_codes or not has_effect:
                pairs += [(at, code) for code in codes[int(len(codes) == 2) : most_codes]]
        sources, codes = np.array(pairs).T
        ones = np.ones(len(codes))
        raw = Dense(sources.astype(np.intp), codes, 0 * ones, ones, ones, ones)._raw(features)
        low, high = np.fmin.reduce(raw), np.fmax.reduce(raw)
        half_span = high / 2 - low / 2
        kept = np.flatnonzero(half_span > 1e-300) if np.any(half_span > 1e-300) else np.arange(1)
        low, half_span = (
            np.nan_to_num(low[kept]),
            np.where(half_span > 1e-300, half_span, 1.0)[kept],
        )
        unit = (raw[:, kept] / 2 - low / 2) / half_span
        count = np.maximum(np.sum(~np.isnan(unit), axis=0), 1)
        mean = np.nansum(unit, axis=0) / count
        unit = np.nan_to_num(unit - mean)
        spread = np.maximum(np.sqrt(np.mean(unit**2, axis=0)), 1e-9)
        strengths = np.abs(np.einsum("i,ij->j", np.argsort(np.argsort(labels)), unit)) / spread
        best = np.sort(np.argsort(-strengths, kind="stable")[:most])
        fields = (
            low / 2 + mean * half_span,
            spread * half_span,
            (-_REACH - mean) / spread,
            (1 + _REACH - mean) / spread,
        )
        return Dense(
            sources.astype(np.intp)[kept][best], codes[kept][best], *(own[best] for own in fields)
        )

    def of(self, features: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standardised = (self._raw(features) / 2 - self.centres) / self.spreads
        standardised[np.isnan(standardised)] = 0.0
        return np.ascontiguousarray(np.minimum(np.maximum(standardised, self.lows), self.highs))

    def _raw(self, features: Floats) -> Floats:
        own = features[:, self.sources]
        marks = np.where(self.codes == np.inf, np.isnan(own), own == self.codes)
        return np.where(np.isnan(self.codes), own, marks)


@_saving.part("ridge")
class Ridge(NamedTuple):
    dense: Dense
    slopes: Floats
    intercept: float

    def predict(self, features: Floats) -> Floats:
        # Unlike a matrix product, this sum is rounded alike for equal rows wherever they stand.
        return np.asarray((self.dense.of(features) * self.slopes).sum(axis=1) + self.intercept)


def fit_ridge(encoder: TableEncoder, training: Training, targets: Floats) -> tuple[Ridge, Floats]:
    """The model whose left-out errors are least, and its left-out predictions."""
    dense = Dense.learn(encoder, training.features, targets, MOST_LINEAR_COLUMNS, 32)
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
            folds_of(training.units, FOLDS, training.rng),
        )
        for fold in np.unique(folds):
            held, others = X[folds == fold], X[folds != fold]
            own_squares, own = np.linalg.eigh(others.T @ others)
            pulls = (centred[folds != fold] @ others @ own)[:, None]
            own = own @ (pulls / (np.maximum(own_squares, 0)[:, None] + _PENALTIES * len(X)))
            errors[folds == fold] = centred[folds == fold, None] - held @ own
    best = np.argmin(np.abs(errors).mean(axis=0) + np.sqrt(np.mean(errors**2, axis=0)))
    slopes = coarse(directions @ coefficients[:, best])
    return Ridge(dense, slopes, centre), coarse(targets - errors[:, best])


@_saving.part("kernel_space")
class KernelSpace(NamedTuple):
    """A tuned kernel, with the way from features to its points."""

    dense: Dense
    column_warps: Floats | None
    noise_slopes: Floats
    family: str
    weights: Floats
    linear: float
    alpha: float
    #: The kernel describes the labels under this warp.
    warp: Warp

    @staticmethod
    def learn(encoder: TableEncoder, training: Training, labels: Floats, most_rows: int) -> "KernelSpace":
        most = min(MOST_KERNEL_COLUMNS, max(10, len(training)))
        dense = Dense.learn(encoder, training.features, labels, most, FEW_CATEGORIES + 1)
        rows = training.sample(most_rows)
        found = choose(AUTOMATIC, dense.of(training.features[rows]), labels[rows], training.rng)
        assert found.label_warp is not None
        kernel = str(found.family), found.weights, found.linear, found.alpha
        return KernelSpace(dense, found.column_warps, found.noise_slopes, *kernel, Warp(found.label_warp))

    @property
    def kernel(self) -> _core.Kernel:
        return AUTOMATIC.build(self.family, self.weights, self.linear)

    def objects(self, features: Floats) -> Floats:
        """Each row's point, followed by the scale of its noise."""
        return embed(self.dense.of(features), self.column_warps, True, self.noise_slopes)


@_saving.part("kernel_ridge")
class KernelRidge(NamedTuple):
    space: KernelSpace
    centres: Floats
    coefficients: Floats

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """The warped predictions, and the scale of their noise."""
        objects, out = self.space.objects(features), np.empty(len(features))
        points, own = np.ascontiguousarray(objects[:, :-1]), {"centres": self.centres, "coefficients": self.coefficients}
        _core.predict_kernel_ridge(self.space.kernel, points, out=out, **own)
        # Equal rows must get equal predictions, in whichever batch they come.
        return np.round(out * 2**20) / 2**20, objects[:, -1]


def fit_kernel(space: KernelSpace, training: Training, labels: Floats, rank: int) -> tuple[KernelRidge, Floats, Floats]:
    """The model, its left-out warped predictions, and the scale of their noise."""
    objects, targets = space.objects(training.features), space.warp.forward(labels)
    points, noises, centres = np.ascontiguousarray(objects[:, :-1]), space.alpha * objects[:, -1] ** 2, None
    # Up to this many rows, the exact fit takes no longer.
    if len(training) > 2.1 * rank:
        sample = points[training.sample(4 * rank)]
        centres = np.ascontiguousarray(choose_landmarks(sample, space.weights, rank, training.rng))

    def fitted(rows: Indices) -> tuple[KernelRidge, Floats]:
        own = points[rows]
        found = _core.fit_kernel_ridge(space.kernel, own, targets[rows], noises=noises[rows], centres=centres)
        return KernelRidge(space, own if centres is None else centres, found[0]), found[1]

    model, left_out = fitted(np.arange(len(training)))
    if training.unit_count < len(training):
        folds = folds_of(training.units, FOLDS, training.rng)
        left_out = out_of_fold(folds, lambda rows, held: fitted(rows)[0].predict(training.features[held])[0])
    return model, left_out, objects[:, -1]
