"""How errors move together: a normal copula, over the steps of a path and over series."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ... import _saving
from ..._types import Floats, Indices, Matrix, Planes

#: The past forecasts, alike in all series, whose errors show how those move together.
OCCASIONS = 48
#: A kind of series is learned from this many paths, or more.
_PATHS_EACH, _MOST_KINDS = 300, 4
#: What the smoothers' own idea of a path is worth, in paths.
_WORTH = 10.0
#: A few overlapping occasions understate what all series share. This widens it, by the first
#: number and by the second for each share of the occasions' span that one horizon takes.
_CAUTION = 0.1, 3.0


def normal_scores(errors: Floats) -> Floats:
    """By their ranks, and NaN where they are."""
    known = np.sort(errors[~np.isnan(errors)])
    ranks = sum(np.searchsorted(known, errors, side) for side in ("left", "right"))
    scores: Floats = ndtri((ranks + 1) / (2 * len(known) + 2))
    return np.where(np.isnan(errors), np.nan, scores)


@_saving.part("dependence")
class Dependence(NamedTuple):
    #: The quickness of the level tells kinds of series apart, since it carries an error forward.
    edges: Floats
    #: For each kind, the Cholesky factor of the correlations between horizons.
    roots: Planes
    #: For each series, and last a new one, its loading on each occasion. No row's norm exceeds 1.
    loadings: Matrix

    def is_sound(self) -> bool:
        return len(self.roots) == len(self.edges) + 1 and len(self.loadings) > 0

    @classmethod
    def learn(cls, paths: Floats, quickness: Floats, occasions: Floats, span: int) -> Dependence:
        """From errors by path and horizon, and by series and occasion, over `span` steps."""
        kinds = int(np.clip(len(paths) / _PATHS_EACH, 1, _MOST_KINDS))
        parts = np.array_split(np.argsort(quickness, kind="stable"), kinds)
        scores = normal_scores(paths)
        roots = [
            _root(scores[rows], quickness[rows].mean() if len(rows) else 0.7) for rows in parts
        ]
        edges = quickness[[rows[0] for rows in parts[1:]]]
        caution = _CAUTION[0] + _CAUTION[1] * min(paths.shape[1] / span, 0.5)
        return cls(edges, np.array(roots), _loadings(normal_scores(occasions), caution))

    def kinds(self, quickness: Floats) -> Indices:
        return np.searchsorted(self.edges, quickness)


def _root(scores: Floats, quickness: float) -> Floats:
    steps = np.arange(scores.shape[1])
    prior = (
        quickness
        + quickness**2 * np.minimum.outer(steps, steps)
        + np.diag(1 - quickness + 0 * steps)
    )
    is_known, scores = 1.0 * ~np.isnan(scores), np.nan_to_num(scores)
    seen = (scores.T @ scores + _WORTH * _correlations(prior)) / (is_known.T @ is_known + _WORTH)
    values, vectors = np.linalg.eigh(seen)
    return np.linalg.cholesky(_correlations((vectors * values.clip(1e-6)) @ vectors.T))


def _correlations(covariances: Floats) -> Floats:
    sizes = np.sqrt(np.diag(covariances))
    return np.asarray(covariances / np.outer(sizes, sizes))


def _loadings(scores: Floats, caution: float) -> Floats:
    """A series that missed an occasion did as the others did on average."""
    scores = np.vstack([scores, np.full(OCCASIONS, np.nan)])
    is_known, scores = ~np.isnan(scores), np.nan_to_num(scores)
    is_used = is_known.any(axis=0)
    squares = np.sum(scores**2, axis=1, keepdims=True) / is_known.sum(axis=1, keepdims=True).clip(1)
    scores /= np.sqrt(is_used.sum() * squares).clip(1e-9)
    common = scores.sum(axis=0) / is_known.sum(axis=0).clip(1)
    loadings = np.where(is_known, scores, common) + caution * common
    return np.asarray(loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(1))
