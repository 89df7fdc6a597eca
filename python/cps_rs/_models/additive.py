"""A generalised additive model: a smooth curve for each number, and an effect for each category.

Each term's penalty is the one that makes the labels likeliest, by the updates of Fellner and
Schall. So a column that says nothing is shrunk away, and a straight one stays straight.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .. import _saving
from .._types import Floats, Indices, Mask
from .booster import Examples
from .deviance import log_ceiling
from .labels import coarse

#: The time grows with the rows, and with the square of the basis.
_MOST_ROWS, _MOST_BASIS = 60_000, 400
_MOST_KNOTS, _MOST_LEVELS = 10, 64
_STEPS, _FOLD_STEPS = 10, 2
#: The prior variance of a term: at first, and at least. The labels are about 1 in size.
_FIRST_VARIANCE, _LEAST_VARIANCE = 0.1, 1e-5
#: A score on a log scale lies at most this far from 0.
_FARTHEST = 12.0


@_saving.part("curve")
class Curve(NamedTuple):
    """Linear between its knots. A category's knots are its codes, and others have no effect."""

    column: int
    is_category: bool
    knots: Floats
    #: A row for each knot, and one for a missing value. A basis has a column for each function.
    values: Floats

    def is_sound(self) -> bool:
        return len(self.values) == len(self.knots) + 1 > 2 - self.is_category

    def at(self, features: Floats) -> Floats:
        own, last = features[:, self.column], len(self.knots) - 1
        place = np.searchsorted(self.knots, own).clip(int(not self.is_category), last)
        if self.is_category:
            return np.asarray(self.values[np.where(self.knots[place] == own, place, -1)])
        low, high = self.knots[place - 1] / 2, self.knots[place] / 2
        with np.errstate(over="ignore"):
            share = np.nan_to_num((own / 2 - low) / (high - low)).clip(0, 1)
        below = self.values[np.where(np.isnan(own), -1, place - 1)]
        return np.asarray(below + ((self.values[place] - below).T * share).T)


@_saving.part("additive")
class Additive(NamedTuple):
    curves: list[Curve]
    level: float
    origin: float
    unit: float
    #: With a logarithm, the highest score. An exponential would blow an odd row up.
    ceiling: float | None

    def at(self, features: Floats) -> Floats:
        scores = np.full(len(features), self.level)
        for curve in self.curves:
            scores += curve.at(features)
        return self.of(scores)

    def of(self, scores: Floats) -> Floats:
        own = scores if self.ceiling is None else _exp(np.minimum(scores, self.ceiling))
        return self.origin + self.unit * own


def _exp(scores: Floats) -> Floats:
    return np.exp(scores.clip(-_FARTHEST, _FARTHEST))


def fit_additive(examples: Examples, power: float) -> tuple[Additive, Floats]:
    """Also returns each row's mean by a fit without its fold. `power` is as for the booster."""
    shares = examples.weights / examples.weights.sum()
    origin = 0.0 if power else float(np.sum(shares * examples.labels))
    unit = float(np.sum(shares * np.abs(examples.labels - origin))) or 1.0
    own = examples._replace(labels=(examples.labels - origin) / unit).thinned(_MOST_ROWS)
    bases, terms, signs = _bases(own)
    X = np.hstack([np.ones((len(own.labels), 1)), *(basis.at(own.features) for basis in bases)])
    fit = _Fit(X, own.labels, terms, signs, power)
    slopes = fit.tuned(own.weights)

    def model(slopes: Floats) -> Additive:
        parts = np.split(
            coarse(slopes), np.cumsum([1, *(basis.values.shape[1] for basis in bases)])
        )
        curves = [
            basis._replace(values=(basis.values * part).sum(axis=1))
            for basis, part in zip(bases, parts[1:], strict=False)
        ]
        return Additive(
            curves, float(parts[0][0]), origin, unit, log_ceiling(own.labels) if power else None
        )

    means = np.empty(len(examples.labels))
    for fold in np.unique(examples.folds):
        others, rows, weights = slopes, examples.folds == fold, own.weights * (own.folds != fold)
        for _ in range((_FOLD_STEPS if power else 1) if weights.any() else 0):
            others = fit.step(others, weights)[0]
        means[rows] = model(others).at(examples.features[rows])
    return model(slopes), means


def _bases(examples: Examples) -> tuple[list[Curve], Indices, Indices]:
    """Each column's basis. For each function after the constant: its term, and its slope's sign."""
    bases: list[Curve] = []
    terms, signs, used = [0], [0], np.flatnonzero(examples.is_used)
    room = max(2, _MOST_BASIS // max(1, len(used)))
    for at in used[: _MOST_BASIS // 2].tolist():
        own, direction = examples.features[:, at], int(examples.directions[at])
        known, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        if len(known) < 2:
            continue
        if examples.level_counts[at]:
            knots = np.sort(
                known[np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, 4 * room)]]
            )
            values, parts = np.eye(len(knots) + 1, len(knots)), [1] * len(knots)
        else:
            levels = np.sin(np.linspace(0.02, np.pi / 2 - 0.02, min(_MOST_KNOTS, room))) ** 2
            knots = (
                known
                if len(known) <= len(levels)
                else np.unique(np.nanquantile(own, levels, method="nearest"))
            )
            knots = knots if len(knots) > 1 else known[[0, -1]]
            places = (knots / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2)
            # Steps that are never negative make a curve monotone. Free curves bend instead.
            bends = (
                np.tri(len(knots), k=-1)[:, :-1]
                if direction
                else np.maximum(places[:, None] - places[1:-1], 0)
            )
            shapes = np.column_stack([places, bends])
            shapes -= np.average(
                shapes,
                axis=0,
                weights=np.bincount(
                    np.searchsorted(knots, known).clip(0, len(knots) - 1), counts, len(knots)
                ),
            )
            values = np.asarray(linalg.block_diag(shapes, 1.0))
            parts = [1, *[2] * bends.shape[1], 3]
        bases.append(Curve(at, bool(examples.level_counts[at]), knots, values))
        terms += [3 * len(bases) + part for part in parts]
        signs += [direction * (part < 3) for part in parts]
    return bases, np.unique(terms, return_inverse=True)[1], np.array(signs)


class _Fit:
    """Penalised, iteratively reweighted least squares."""

    def __init__(self, X: Floats, labels: Floats, terms: Indices, signs: Indices, power: float):
        self.X, self.labels, self.terms, self.signs, self.power = X, labels, terms, signs, power
        self.variances, self.noise = np.full(terms.max() + 1, _FIRST_VARIANCE), 1.0

    def tuned(self, weights: Floats) -> Floats:
        slopes = np.zeros(self.X.shape[1])
        for _ in range(_STEPS):
            self.noise = self._noise(slopes, weights)
            slopes, freedoms = self.step(slopes, weights)
            squares, used = (np.bincount(self.terms, own) for own in (slopes**2, freedoms))
            self.variances = np.clip(squares / np.maximum(used, 1e-9), _LEAST_VARIANCE, 100.0)
        return self.step(slopes, weights)[0]

    def _noise(self, slopes: Floats, weights: Floats) -> float:
        """Pearson's estimate, as a ratio of sums, so that a tiny exposure cannot decide it."""
        means = _exp(self.X @ slopes) if self.power else self.X @ slopes
        errors, sizes = (
            weights * (self.labels - means),
            means ** (self.power - 1) if self.power else 1.0,
        )
        expected = np.sum(
            weights**2
            * (means**self.power if self.power else 1.0)
            / np.maximum(weights, 1e-300)
            / sizes**2
        )
        return max(float(np.sum((errors / sizes) ** 2) / expected), 1e-8)

    def step(self, slopes: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The next slopes, and each one's share of a degree of freedom."""
        targets = self.labels
        if self.power:
            scores = self.X @ slopes
            means = _exp(scores)
            weights, targets = weights * means ** (2 - self.power), scores + self.labels / means - 1
        rooted = self.X * np.sqrt(weights / self.noise)[:, None]
        products, pulls = rooted.T @ rooted, (weights / self.noise * targets) @ self.X
        penalties = np.append(1e-6, 1 / self.variances[self.terms[1:]])
        is_free: Mask = np.ones(len(slopes), dtype=bool)
        while True:
            inverse = linalg.pinvh((products + np.diag(penalties))[np.ix_(is_free, is_free)])
            found, freedoms = np.zeros((2, len(slopes)))
            found[is_free], freedoms[is_free] = (
                inverse @ pulls[is_free],
                1 - penalties[is_free] * np.diag(inverse),
            )
            if not (is_wrong := found * self.signs < 0).any():
                break
            is_free &= ~is_wrong
        # On a log scale, a long step overshoots.
        longest = np.abs(self.X @ (found - slopes)).max() if self.power else 0.0
        return slopes + (found - slopes) * min(1.0, 3 / max(longest, 1.0)), freedoms
