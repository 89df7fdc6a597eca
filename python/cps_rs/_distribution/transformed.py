"""Distributions of a transformed target, in the labels' own units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core, _saving
from .._types import Floats, Indices
from .source import MachineSource, Source, allocate, intersect, of
from .target import Target


@dataclass(frozen=True)
class TransformedSource(Source):
    """An increasing map keeps Q and the order of quantiles, but not moments or scores."""

    inner: Source
    target: Target
    limits: Floats

    @classmethod
    def of(cls, inner: Source, transformer: Any) -> "TransformedSource":
        target = Target.of(transformer, inner.labels())
        return cls(inner, target, np.array([[-np.inf, np.inf]])).clipped(target.limits[None])

    @property
    def machine(self) -> _core.FittedSystem:
        return self.inner.machine

    def __len__(self) -> int:
        return len(self.inner)

    def ask(
        self,
        question: str,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        if question in ("mean", "std", "crps"):
            return self._ask_atoms(question, values)
        if question in ("cdf", "sf", "cdf_bounds") and values is not None:
            return self.inner.ask(question, self.target.forward(values), taus)
        answers = self.inner.ask(question, values, taus, width)
        if question.startswith("interval"):
            is_empty = answers[:, :1] > answers[:, 1:]
            low, high = self.target.bound(answers[:, 0], -1), self.target.bound(answers[:, 1], 1)
            ends = self._clip(np.stack([low, high], axis=1))
            return np.where(is_empty, answers, ends)
        if question == "quantile":
            return self._clip(self.target.exact_inverse(answers))
        if question == "sample":
            draws = self._clip(self.target.exact_inverse(answers))
            return draws if np.isfinite(draws).all() else self._ask_atoms(question, values)
        if question == "breakpoints":
            is_listed = ~np.isnan(answers)
            answers[is_listed] = self.target.exact_inverse(answers[is_listed])
        return answers

    def take(self, rows: slice | Indices) -> "TransformedSource":
        return replace(self, inner=self.inner.take(rows), limits=of(self.limits, rows))

    def clipped(self, limits: Floats) -> "TransformedSource":
        limits = intersect(self.limits, limits)
        images = self.target.forward(np.clip(limits, *self.target.domain))
        images = np.where(np.isfinite(limits), images, limits)
        return replace(self, inner=self.inner.clipped(images), limits=limits)

    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        for rows, images, masses in self.inner.atoms():
            limits = of(self.limits, rows)
            values = np.clip(self.target.atoms(images), limits[:, :1], limits[:, 1:])
            if not np.isfinite(values).all():
                values, masses = self._without_infinite(values, masses)
            yield rows, values, masses

    def labels(self) -> Floats:
        return self.target.atoms(self.inner.labels())

    def state(self) -> dict[str, Any]:
        transformer, *ends, unit, is_single = self.target
        rounding = np.array([unit, is_single], dtype=float)
        arrays = {"ends": np.array(ends), "rounding": rounding, "limits": self.limits}
        return {
            "inner": self.inner.state(),
            "transformer": transformer,
            "target": _saving.pack("target", arrays),
        }

    def _clip(self, answers: Floats) -> Floats:
        return np.clip(answers, self.limits[:, :1, None], self.limits[:, 1:, None])

    def _ask_atoms(self, question: str, values: Floats | None) -> Floats:
        out = allocate((len(self), 1, 1 if values is None else values.shape[1]))
        for rows, atoms, masses in self.atoms():
            own = None if values is None else of(values, rows)
            _core.answer_atoms(question, atoms, np.ascontiguousarray(masses), own, out[rows, 0])
        return out

    def _without_infinite(self, values: Floats, masses: Floats) -> tuple[Floats, Floats]:
        """Breakpoints at ±∞ do not enter a crisp distribution, as with any system."""
        is_finite = np.isfinite(values)
        kept = np.where(is_finite, masses, 0.0)
        is_lost = ~kept.any(axis=1, keepdims=True)
        if is_lost.any():
            labels = self.labels()
            nearest = np.clip(values, labels.min(), labels.max())
            return self._without_infinite(np.where(is_lost, nearest, values), masses)
        least = np.min(values, axis=1, keepdims=True, where=is_finite, initial=np.inf)
        most = np.max(values, axis=1, keepdims=True, where=is_finite, initial=-np.inf)
        return np.clip(values, least, most), kept / kept.sum(axis=1, keepdims=True)


def restore(state: dict[str, Any]) -> Source:
    """The inverse of any source's `state`."""
    if "inner" not in state:
        return MachineSource.restore(state)
    _, arrays = _saving.unpack(state["target"])
    (domain, images, limits), (unit, is_single) = arrays["ends"], arrays["rounding"]
    target = Target(state["transformer"], domain, images, limits, unit, bool(is_single))
    return TransformedSource(restore(state["inner"]), target, arrays["limits"])
