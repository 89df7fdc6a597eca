"""The record of an online run, and the loop that fills it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._input import arrays, checks
from .._types import Floats, Mask, Seed

_PIT, _MONOTONE, _CRPS, _ENDS = range(4)


@dataclass(frozen=True, eq=False)
class OnlineResult:
    """What ``predict_online`` predicted at each of its m steps.

    Attributes
    ----------
    pit : array of shape (m,)
        Q(y, τ) at the true labels. For IID rows these are independent and exactly uniform.
    monotone : array of shape (m,)
        False at steps where R1a failed.
    interval : array of shape (m, 2), or (m, 2, k) for k levels, or None
        The intervals, as the union over τ, if a confidence was given.
    crps : array of shape (m,), or None
        The scores, if asked for. NaN where R1a failed, and at a step with no label before it.
    """

    pit: Floats
    monotone: Mask
    interval: Floats | None
    crps: Floats | None


def online_pit(stream: ArrayLike | OnlineResult) -> Floats:
    """The ``pit`` values of a stream, given as a result, a vector or one number."""
    values = stream.pit if isinstance(stream, OnlineResult) else stream
    pit = arrays.within(values, "pit", 0.0, 1.0, "pass the pit values of predict_online")
    if pit.ndim > 1 and pit.shape[1:] != (1,):
        raise ValueError(f"pit has shape {pit.shape}; give one value per step, as a vector")
    return pit.reshape(-1)


class Recorder:
    """Runs the steps of one call, through as many machines as the call needs."""

    def __init__(
        self, steps: int, confidence: ArrayLike | None, crps: bool, tau: ArrayLike | None, rng: Seed
    ) -> None:
        self._levels = None
        if confidence is not None:
            self._levels = arrays.probabilities(confidence, "confidence")
            if self._levels.ndim > 1:
                raise ValueError(f"confidence has shape {self._levels.shape}; give a flat list")
        self._confidences = np.empty(0) if self._levels is None else self._levels.ravel()
        self._crps = checks.flag(crps, "crps")
        if tau is None:
            self._taus = checks.generator(rng, "rng").random(steps)
        else:
            taus = arrays.probabilities(tau, "tau")
            if taus.shape not in ((), (steps,)):
                raise ValueError(f"tau has shape {taus.shape}; give a scalar or shape ({steps},)")
            self._taus = np.full(steps, taus)
        self._records = np.empty((steps, _ENDS + 2 * len(self._confidences)))
        self.done = 0

    def run(
        self, machine: _core.FittedSystem, objects: Floats, labels: Floats
    ) -> Iterator[_core.FittedSystem]:
        """Yields the machine after each short stretch of the next steps."""
        start, first = self.done, machine.seen
        while (at := machine.seen - first) < len(labels):
            steps = slice(start + at, start + len(labels))
            machine = machine.streamed(
                objects[at:],
                labels[at:],
                self._taus[steps],
                self._confidences,
                self._crps,
                self._records[steps],
            )
            self.done = start + machine.seen - first
            yield machine

    def result(self) -> OnlineResult:
        records, interval = self._records, None
        if self._levels is not None:
            interval = records[:, _ENDS:].reshape(len(records), 2, *self._levels.shape).copy()
        return OnlineResult(
            pit=records[:, _PIT].copy(),
            monotone=records[:, _MONOTONE].astype(bool),
            interval=interval,
            crps=records[:, _CRPS].copy() if self._crps else None,
        )
