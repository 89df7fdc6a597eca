"""The record of an online run, and the loop that fills it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _core, _records, _saving, _seeds
from .._tables import arrays
from .._types import Floats, Guarantee, Mask, Seed, Shaped, Side, public
from . import intervals


class Record:
    """A public, frozen dataclass that is saved by its fields."""

    def __getstate__(self) -> dict[str, Any]:
        return _saving.save(vars(self))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, type(self).__name__) as state:
            names = [field.name for field in fields(self)]  # type: ignore[arg-type]
            own = {name: state[name] for name in names if name in state}
            vars(self).update(vars(_saving.built(type(self), own)))


@public
@dataclass(frozen=True, eq=False)
class OnlineResult(Record):
    """What ``predict_online`` predicted at each of its m steps.

    Attributes
    ----------
    pit : array of shape (m,)
        Q(y, τ) at the true labels. For IID rows these are independent and exactly uniform.
    monotone : array of shape (m,)
        False at steps where Q was not increasing in the label.
    interval : array of shape (m, 2), or (m, 2, k) for k levels, or None
        The intervals, as the union over τ, if a confidence was given.
    crps : array of shape (m,), or None
        The scores, if asked for. NaN where Q was not increasing, and at a step with no label
        before it.
    confidence : array of shape (), or (k,), or None
        The levels of the intervals.
    guarantee : "exact" or "long-run"
        What the model that ran the stream promises.
    side : {"both", "lower", "upper"}
        The ends that the intervals bound.
    quantiles : array of shape (m,), or (m, k) for k levels, or None
        The quantiles, if asked for. NaN where Q was not increasing.
    quantile_levels : array of shape (), or (k,), or None
        Their levels.
    """

    pit: Floats
    monotone: Mask
    interval: Shaped | None
    crps: Floats | None
    confidence: Shaped | None = None
    guarantee: Guarantee = "exact"
    side: Side = "both"
    quantiles: Shaped | None = None
    quantile_levels: Shaped | None = None


def online_pit(stream: ArrayLike | OnlineResult) -> Floats:
    """The ``pit`` values of a stream, given as a result, a vector or one number."""
    values = stream.pit if isinstance(stream, OnlineResult) else stream
    pit = arrays.within(values, "pit", 0.0, 1.0, "pass the pit values of predict_online")
    if pit.ndim > 1 and pit.shape[1:] != (1,):
        raise ValueError(f"pit has shape {pit.shape}; give one value per step, as a vector")
    return pit.reshape(-1)


class Asked(NamedTuple):
    """What the core records at each step, besides the ``pit`` value."""

    interval: _core.Question
    confidences: Floats
    quantiles: Floats
    crps: bool


def _listed(levels: ArrayLike | None, name: str) -> Floats | None:
    found = None if levels is None else arrays.probabilities(levels, name)
    if found is not None and found.ndim > 1:
        raise ValueError(f"{name} has shape {found.shape}; give a flat list")
    return found


class Recorder:
    """Runs the steps of one call, through as many systems as the call needs."""

    def __init__(
        self,
        steps: int,
        position: int,
        confidence: ArrayLike | None,
        crps: bool,
        tau: ArrayLike | None,
        rng: Seed,
        side: Side = "both",
        quantiles: ArrayLike | None = None,
    ) -> None:
        """`position` is the number of rows that the model has seen."""
        self._levels, self._side = _listed(confidence, "confidence"), side
        self._quantiles = _listed(quantiles, "quantiles")
        self._asked = Asked(
            intervals.QUESTIONS[_checks.choice(side, "side", intervals.QUESTIONS)],
            np.empty(0) if self._levels is None else self._levels.ravel(),
            np.empty(0) if self._quantiles is None else self._quantiles.ravel(),
            _checks.flag(crps, "crps"),
        )
        if tau is None:
            self._taus = _seeds.fill_uniform(np.empty(steps), rng, _seeds.Purpose.TAU, position, 1)
        else:
            taus = arrays.probabilities(tau, "tau")
            if taus.shape not in ((), (steps,)):
                raise ValueError(f"tau has shape {taus.shape}; give a scalar or shape ({steps},)")
            self._taus = np.full(steps, taus)
        width = 2 * len(self._asked.confidences) + len(self._asked.quantiles)
        self._records = np.empty((steps, _records.width("Step") + width))
        self.done = 0

    def run[Streaming: (_core.FittedSystem, _core.Tracker)](
        self, system: Streaming, objects: Floats, labels: Floats, limits: Floats | None
    ) -> Iterator[Streaming]:
        """Yields the system after each short stretch of the next steps."""
        start, first = self.done, system.seen
        while (at := system.seen - first) < len(labels):
            steps = slice(start + at, start + len(labels))
            system = system.streamed(
                objects[at:],
                labels[at:],
                taus=self._taus[steps],
                asked=self._asked,
                limits=limits,
                records=self._records[steps],
            )
            self.done = start + system.seen - first
            yield system

    def widen(
        self, system: _core.FittedSystem, objects: Floats, labels: Floats, limits: Floats | None
    ) -> _core.FittedSystem:
        """Runs the last steps through another system, and joins its intervals to theirs."""
        other = Recorder(len(labels), 0, self._levels, False, 0.5, None, self._side)
        *_, system = other.run(system, objects, labels, limits)
        intervals.widen(self._ends()[self.done - len(labels) : self.done], other._ends())
        return system

    def result(self) -> OnlineResult:
        records, interval, quantiles = _records.view(self._records, "Step"), None, None
        if self._levels is not None:
            interval = self._ends().reshape(len(records), 2, *self._levels.shape).copy()
        if self._quantiles is not None:
            rest = records["rest"][:, 2 * len(self._asked.confidences) :]
            quantiles = rest.reshape(len(records), *self._quantiles.shape).copy()
        return OnlineResult(
            pit=records["pit"].copy(),
            monotone=records["monotone"].astype(bool),
            interval=interval,
            crps=records["crps"].copy() if self._asked.crps else None,
            confidence=None if self._levels is None else self._levels.copy(),
            side=self._side,
            quantiles=quantiles,
            quantile_levels=None if self._quantiles is None else self._quantiles.copy(),
        )

    def _ends(self) -> Floats:
        """A view of the records."""
        rest, count = _records.view(self._records, "Step")["rest"], len(self._asked.confidences)
        return rest[:, : 2 * count].reshape((len(rest), 2, count), copy=False)
