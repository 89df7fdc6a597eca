"""The search for the kernel that best explains the tuning rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..._input.progress import progress
from ..._types import Floats, Indices
from .posterior import Choice, Posterior
from .restraint import restrained
from .settings import RADIAL, KernelFunction, Settings

#: The likelihood is a product over blocks of at most this many rows, so its cost is linear.
_BLOCK_ROWS = 400
_STEPS = 20
_STEPS_PER_FAMILY = 10
#: The gain in log posterior for which the first family is given up.
_CLEAR_GAIN = 1.0
#: No parameter strays further than this many standard deviations of its prior.
_REACH = 4.0


class _Candidate(NamedTuple):
    loss: float
    family: str | KernelFunction
    position: Floats


def choose(settings: Settings, X: Floats, labels: Floats, rng: np.random.Generator) -> Choice:
    """Chooses whatever is "auto" from these rows."""
    families = RADIAL if settings.kernel is None else (settings.kernel,)
    if not settings.is_tuned:
        assert settings.alpha is not None
        weights = settings.given_weights(families[0], X.shape[1])
        return Choice(families[0], weights, 0.0, settings.alpha, np.zeros(len(weights)), None, None)
    # A repeated row would be explained ever better by ever less noise, as would equal labels.
    distinct = np.sort(np.unique(np.column_stack([X, labels]), axis=0, return_index=True)[1])
    X, labels = X[distinct], labels[distinct]
    posterior = Posterior(settings, X, labels)
    best = _Candidate(np.inf, families[0], np.zeros(posterior.size))
    if len(np.unique(labels)) < 2:
        return posterior.unfold(posterior.parameters(best.position), best.family).choice
    best, blocks = _search(posterior, best, families, rng.permutation(len(X)))
    found = posterior.parameters(best.position)
    if settings.alpha is None:
        found = restrained(posterior, found, best.family, blocks)
    return posterior.unfold(found, best.family).choice


def _search(
    posterior: Posterior,
    start: _Candidate,
    families: tuple[str | KernelFunction, ...],
    rows: Indices,
) -> tuple[_Candidate, list[Indices]]:
    with progress(2 * _STEPS + _STEPS_PER_FAMILY * len(families), "tuning", "step") as bar:

        def improve(candidate: _Candidate, blocks: list[Indices], steps: int) -> _Candidate:
            result = minimize(
                posterior.loss,
                candidate.position,
                args=(candidate.family, blocks),
                jac=True,
                method="L-BFGS-B",
                bounds=[(-_REACH, _REACH)] * posterior.size,
                callback=lambda _: bar.update(),
                options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5, "maxcor": 30},
            )
            return _Candidate(result.fun, candidate.family, result.x)

        # Random blocks find a metric. Blocks of neighbours in it then reveal the fine structure.
        rough = improve(start, np.array_split(rows, _block_count(rows)), _STEPS)
        choice, _, points, *_ = posterior.unfold(posterior.parameters(rough.position), rough.family)
        blocks = _neighbourhoods(rows, points * np.sqrt(choice.weights))
        first, *others = (
            improve(rough._replace(family=family), blocks, _STEPS_PER_FAMILY) for family in families
        )
        first = first._replace(loss=first.loss - _CLEAR_GAIN)
        return improve(min([first, *others], key=lambda found: found.loss), blocks, _STEPS), blocks


def _block_count(rows: Indices) -> int:
    return -(-len(rows) // _BLOCK_ROWS)


def _neighbourhoods(rows: Indices, points: Floats) -> list[Indices]:
    """Blocks of equal size, cut again and again across the direction of greatest extent."""
    count = _block_count(rows)
    if count == 1:
        return [rows]
    own = points[rows] / (np.abs(points[rows]).max() or 1.0)
    places = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)[0][:, 0]
    halves = np.split(rows[np.argsort(places, kind="stable")], [len(rows) * (count // 2) // count])
    return [block for half in halves for block in _neighbourhoods(half, points)]
