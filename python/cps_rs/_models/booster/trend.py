"""The ridge regression from which boosting starts. Trees alone are flat where rows are sparse.

A column's far values have slopes of their own. So the trend follows a long delay all the way out,
while a typing error cannot tilt it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core, _saving
from ..._types import Floats, Indices, Mask
from ..labels import coarse, widened_range
from .examples import Examples

_PENALTIES = np.append(np.geomspace(1e-7, 10, 17), np.inf)
#: Past these numbers of values and of terms, the trend gains less than it costs.
_MOST_VALUES, _MOST_TERMS = 1_500_000, 200
#: A column's body lies between these quantiles, and as far again on each side. A tail reaches this
#: share of the column's range beyond it.
_BODY, _REACH = (0.02, 0.98), 0.1
_TAIL_PRIOR = 10
_NEWTON_STEPS = 4


@_saving.part("trend")
class Trend(NamedTuple):
    """Each term is a halved feature, which cannot overflow, held between a low and a high."""

    level: float
    columns: NDArray[np.uint32]
    centres: Floats
    lows: Floats
    highs: Floats
    slopes: Floats
    #: Its own range. Large slopes that cancel on all usual rows would blow an odd one up.
    least: float = -np.inf
    most: float = np.inf

    def at(self, features: Floats) -> Floats:
        return _core.trend_at(self, features)


def fit_trends(examples: Examples, power: float, ceiling: float) -> list[Trend]:
    """One for each fold, with the penalty under which the rows left out have the least error.

    The labels are about 1 in size, and have no offsets.
    """
    columns, lows, highs, is_tail = _terms(examples)
    own = examples.thinned(max(5000, _MOST_VALUES // max(len(columns), 1)))
    X = ((own.features[:, columns] / 2).clip(lows, highs) - lows) / (highs - lows)
    means = np.nansum(X, axis=0) / np.maximum(np.sum(~np.isnan(X), axis=0), 1)
    X -= means
    X[np.isnan(X)] = 0.0
    spreads = np.maximum(np.sqrt(np.einsum("ij,ij->j", X, X) / len(X)), 1e-6)
    # A tail may move the label by about its range, which takes few rows to show but more than one.
    priors = (
        is_tail
        * _TAIL_PRIOR
        * own.labels.var()
        / (np.ptp(own.labels) or 1.0) ** 2
        / len(X)
        / spreads**2
    )
    levels, slopes = _ridges(X / spreads, priors, own, examples.directions[columns], power)
    terms = columns, lows + means * (highs - lows), lows, highs
    slopes /= spreads * (highs - lows)
    trends = [Trend(level, *terms, own) for level, own in zip(levels.tolist(), slopes, strict=True)]
    usual = average(trends).at(examples.features)
    least, most = widened_range(usual, _REACH).tolist()
    most = min(most, ceiling)
    return [trend._replace(least=min(least, most), most=most) for trend in trends]


def average(trends: list[Trend]) -> Trend:
    slopes, level = (
        np.mean([getattr(own, name) for own in trends], axis=0) for name in ("slopes", "level")
    )
    mean = trends[0]._replace(level=float(level), slopes=slopes)
    names = "columns", "centres", "lows", "highs", "slopes"
    return mean._replace(**{name: getattr(mean, name)[slopes != 0] for name in names})


def _terms(examples: Examples) -> tuple[NDArray[np.uint32], Floats, Floats, Mask]:
    """Each term's column and range, and whether it is a tail."""
    columns = np.flatnonzero((examples.level_counts == 0) & examples.is_used).astype(np.uint32)
    sample = np.sort(examples.thinned(5000).features[:, columns], axis=0) / 2
    ends, each = np.sum(~np.isnan(sample), axis=0) - 1, np.arange(len(columns))
    low, high = (sample[np.rint(share * ends).astype(np.intp), each] for share in _BODY)
    least, most = (end.reduce(examples.features)[columns] / 2 for end in (np.fmin, np.fmax))
    with np.errstate(over="ignore", invalid="ignore"):
        (low, high), (first, last) = _widened(low, high, 0.8), _widened(least, most, _REACH)
        lows, highs = np.array([first, low, high]), np.array([low, high, last])
        is_used = np.array([least < low, low < high, high < most])
        is_used &= (highs - lows > 1e-290) & (highs - lows < np.inf)
    parts, places = np.nonzero(is_used)
    return columns[places], lows[is_used], highs[is_used], parts != 1


def _widened(low: Floats, high: Floats, reach: float) -> tuple[Floats, Floats]:
    """Rounded outwards, on a grid that hides the values at the ends."""
    grid = np.ldexp(0.987654321, np.frexp(reach * (high - low))[1] - 2)
    grid = np.where(high > low, grid, np.nan)
    found = (np.floor(low / grid) - 2.5) * grid, (np.ceil(high / grid) + 2.5) * grid
    return np.where(high > low, found[0], low), np.where(high > low, found[1], high)


def _ridges(
    X: Floats, priors: Floats, examples: Examples, directions: Indices, power: float
) -> tuple[Floats, Floats]:
    """Each fold's level and slopes, by reweighted least squares."""
    labels, folds = examples.labels, range(examples.fold_count)
    levels, slopes = np.zeros(len(folds)), np.zeros((len(folds), X.shape[1]))
    is_allowed = np.ones(slopes.shape, dtype=bool)
    for _ in range(_NEWTON_STEPS if power or directions.any() else 1):
        errors, paths = np.zeros(len(_PENALTIES)), []
        for fold in folds:
            weights, targets = examples.weights, labels
            if power:
                scores = levels[fold] + X @ slopes[fold]
                means = np.exp(scores.clip(-30, 30))
                weights, targets = weights * means ** (2 - power), scores + labels / means - 1
            is_held = examples.folds == fold
            paths.append(_path(X, targets, weights * ~is_held, priors, is_allowed[fold]))
            misses = paths[-1][0] + X[is_held] @ paths[-1][1] - targets[is_held, None]
            errors += weights[is_held] @ misses**2
        best = len(errors) - 1 - np.argmin(coarse(errors)[::-1])
        levels, slopes = (coarse(np.array([own[at][..., best] for own in paths])) for at in (0, 1))
        is_allowed &= slopes * directions >= 0
        slopes *= is_allowed
    return levels, slopes


def _path(
    X: Floats, targets: Floats, weights: Floats, priors: Floats, is_allowed: Mask
) -> tuple[Floats, Floats]:
    """The level and the slopes under each penalty."""
    shares = weights / (weights.sum() or 1.0)
    centres, level = shares @ X, shares @ targets
    pulls, kept = (shares * (targets - level)) @ X, np.flatnonzero(is_allowed)
    kept = np.sort(kept[np.argsort(-coarse(np.abs(pulls[kept])), kind="stable")[:_MOST_TERMS]])
    rooted = (X[:, kept] - centres[kept]) * np.sqrt(shares)[:, None]
    squares, axes = np.linalg.eigh(rooted.T @ rooted + np.diag(priors[kept]))
    inverses = 1 / (np.maximum(squares, 0)[:, None] + _PENALTIES)
    slopes = np.zeros((X.shape[1], len(_PENALTIES)))
    slopes[kept] = axes @ ((pulls[kept] @ axes)[:, None] * inverses)
    return level - centres @ slopes, slopes
