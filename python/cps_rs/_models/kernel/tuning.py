"""The search for the kernel that best explains the tuning rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from ..._progress import progress
from ..._types import Floats, Indices
from .posterior import Choice, Posterior
from .restraint import restrained
from .settings import RADIAL, KernelFunction, KernelSettings

#: The rows that the search starts with.
_ROUGH_ROWS = 768
#: The gain in log posterior for which the first family is given up.
_CLEAR_GAIN = 1.0
#: No parameter strays further than this many standard deviations of its prior.
_REACH = 4.0


class Effort(NamedTuple):
    #: The likelihood is a product over blocks of at most this many rows, so its cost is linear.
    block_rows: int
    steps: int
    family_steps: int
    last_steps: int


QUICK, THOROUGH = Effort(256, 12, 5, 16), Effort(512, 20, 10, 25)
#: For a kernel that has rivals, which make up for what a short search misses.
ROUGH = Effort(256, 5, 2, 5)


class _Candidate(NamedTuple):
    loss: float
    family: str | KernelFunction
    position: Floats


def effort_for(n_rows: int) -> Effort:
    """Large blocks pay most where they are all the rows, or half, and there they cost little."""
    return THOROUGH if QUICK.block_rows < n_rows <= 2 * THOROUGH.block_rows else QUICK


def choose(
    settings: KernelSettings, X: Floats, labels: Floats, rng: np.random.Generator, effort: Effort
) -> Choice:
    """Chooses whatever is "auto" from these rows."""
    family = RADIAL[0] if settings.kernel is None else settings.kernel
    if not settings.is_tuned:
        assert settings.alpha is not None
        weights = settings.given_weights(family, X.shape[1])
        return Choice(family, weights, 0.0, settings.alpha, np.zeros(len(weights)), None, None)
    # A repeated row would be explained ever better by ever less noise, as would equal labels.
    distinct = np.sort(np.unique(np.column_stack([X, labels]), axis=0, return_index=True)[1])
    X, labels = X[distinct], labels[distinct]
    posterior = Posterior(settings, X, labels)
    best = _Candidate(np.inf, family, np.zeros(posterior.size))
    if len(np.unique(labels)) < 2:
        return posterior.unfold(posterior.parameters(best.position), best.family).choice
    rows = rng.permutation(len(X))
    few = np.sort(rows[:_ROUGH_ROWS])
    # Random blocks find a metric. Blocks of neighbours in it then reveal the fine structure.
    sample = Posterior(settings, X[few], labels[few]) if len(few) < len(X) else posterior
    blocks = np.array_split(rng.permutation(len(few)), _block_count(few, effort))
    rough = _descend(sample, best, blocks, effort.steps)
    unfolded = posterior.unfold(posterior.parameters(rough.position), rough.family)
    blocks = _neighbourhoods(rows, unfolded.points * np.sqrt(unfolded.choice.weights), effort)
    # Tuning rows are at most half of all, and a few landmarks cannot follow the roughest family.
    roughest = "matern32" if settings.exact_rows(2 * len(X)) == 0 else "exponential"
    best = _refine(posterior, rough, blocks, roughest if settings.kernel is None else None, effort)
    found = posterior.parameters(best.position)
    if settings.alpha is None:
        found = restrained(posterior, found, best.family, blocks)
    return posterior.unfold(found, best.family).choice


def _refine(
    posterior: Posterior,
    rough: _Candidate,
    blocks: list[Indices],
    roughest: str | None,
    effort: Effort,
) -> _Candidate:
    """Improves a candidate, and its family too unless `roughest` is None."""
    total = effort.steps + 2 * effort.family_steps * bool(roughest) + effort.last_steps
    with progress(total, "tuning", "step") as bar:

        def improve(candidate: _Candidate, steps: int) -> _Candidate:
            found = _descend(posterior, candidate, blocks, steps)
            bar.update(steps)
            return found

        best = first = improve(rough, effort.steps)
        if roughest:
            smoother = improve(first._replace(family="matern52"), effort.family_steps)
            # Only the end of the range of smoothness that lies downhill is worth a try.
            further = smoother._replace(family="rbf")
            if smoother.loss > first.loss:
                further = first._replace(family=roughest)
            further = improve(further, effort.family_steps)
            first = first._replace(loss=first.loss - _CLEAR_GAIN)
            best = min([first, smoother, further], key=lambda found: found.loss)
        return improve(best, effort.last_steps)


def _descend(
    posterior: Posterior, start: _Candidate, blocks: list[Indices], steps: int
) -> _Candidate:
    """Some steps downhill, in units that make the loss more equally curved in all directions."""
    # The guessed spreads are rough, so the units go only halfway towards them.
    spreads, unit = np.sqrt(posterior.spreads), 0.0

    def loss(scaled: Floats) -> tuple[float, Floats]:
        nonlocal unit
        value, gradient = posterior.loss(scaled * spreads, start.family, blocks)
        # L-BFGS-B's first step is the gradient itself, which could land on the bounds.
        unit = unit or max(1.0, float(np.linalg.norm(gradient * spreads)))
        return value / unit, gradient * spreads / unit

    result = minimize(
        loss,
        start.position / spreads,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(-_REACH / spreads, _REACH / spreads),
        options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5, "maxcor": 30},
    )
    return _Candidate(result.fun * unit, start.family, result.x * spreads)


def _block_count(rows: Indices, effort: Effort) -> int:
    return -(-len(rows) // effort.block_rows)


def _neighbourhoods(rows: Indices, points: Floats, effort: Effort) -> list[Indices]:
    """Blocks of equal size, cut again and again across the direction of greatest extent."""
    count = _block_count(rows, effort)
    if count == 1:
        return [rows]
    own = points[rows] / (np.abs(points[rows]).max() or 1.0)
    places = np.linalg.svd(own - own.mean(axis=0), full_matrices=False)[0][:, 0]
    halves = np.split(rows[np.argsort(places, kind="stable")], [len(rows) * (count // 2) // count])
    return [block for half in halves for block in _neighbourhoods(half, points, effort)]
