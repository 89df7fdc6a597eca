"""Distributions under an increasing map of the label."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core, _saving
from .._core import Question
from .._types import Floats, Indices, Matrix, Seed
from .source import Source, SystemSource, allocate, intersect, of

_MOMENTS = (Question.MEAN, Question.STD, Question.CRPS, Question.LOWER_MEAN, Question.UPPER_MEAN)
_PROBABILITIES = (Question.CDF, Question.SF, Question.CDF_BOUNDS)
_INTERVALS = (Question.INTERVAL, Question.LOWER_BOUND, Question.UPPER_BOUND)
UNLIMITED = np.array([[-np.inf, np.inf]])


class LabelMap(ABC):
    """Relates labels to their *images*, which an inner source describes. Matrices are by row."""

    @abstractmethod
    def forward(self, labels: Floats) -> Floats: ...

    @abstractmethod
    def exact_inverse(self, images: Floats) -> Floats: ...

    def thresholds(self, labels: Floats, inner: Source) -> Floats:
        """Images that tie with a breakpoint whenever their labels do."""
        return self.forward(labels)

    def limit_images(self, limits: Floats) -> Floats:
        return self.forward(limits)

    def bound(self, images: Floats, direction: int) -> Floats:
        """Labels that reach past all those with these images, downwards for −1, upwards for 1."""
        return self.exact_inverse(images)

    def atoms(self, images: Floats) -> Floats:
        return self.exact_inverse(images)

    def moment(self, question: Question, values: Floats | None, inner: Source) -> Floats | None:
        """The answer, unless it takes a pass over the atoms."""
        return None

    def take(self, rows: slice | Indices) -> LabelMap:
        return self


@_saving.part("affine")
@dataclass(frozen=True, eq=False)
class Affine(LabelMap):
    """A label is ``image * factor / divisor + shift``, rounded as the user's own arithmetic is."""

    shift: Matrix
    factor: Matrix
    divisor: Matrix

    def forward(self, labels: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (labels - self.shift) * self.divisor / self.factor

    def exact_inverse(self, images: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return images * self.factor / self.divisor + self.shift

    def thresholds(self, labels: Floats, inner: Source) -> Floats:
        images = self.forward(labels)
        images = np.broadcast_to(images, (len(inner), images.shape[1])).copy()
        size = np.abs(images) + np.abs(self.forward(np.zeros((1, 1))))
        reach = np.where(np.isfinite(size), 4 * np.finfo(float).eps * size, 0.0)
        below, above = (inner.ask(Question.CDF, images + way * reach)[:, 0] for way in (-1, 1))
        rows = np.flatnonzero((below < above).any(axis=1))
        rows = rows[inner.take(rows).ask(Question.MONOTONE)[:, 0, 0] > 0]
        nearest = inner.take(rows).ask(Question.QUANTILE, above[rows])[:, 0]
        is_tie = (below[rows] < above[rows]) & (np.abs(nearest - images[rows]) <= reach[rows])
        images[rows] = np.where(is_tie, nearest, images[rows])
        return images

    def moment(self, question: Question, values: Floats | None, inner: Source) -> Floats:
        if question == Question.CRPS and values is not None:
            values = np.ascontiguousarray(self.forward(values))
        answers = inner.ask(question, values)[:, 0]
        is_distance = question in (Question.STD, Question.CRPS)
        return (replace(self, shift=np.zeros((1, 1))) if is_distance else self).exact_inverse(
            answers
        )

    def take(self, rows: slice | Indices) -> Affine:
        return Affine(of(self.shift, rows), of(self.factor, rows), of(self.divisor, rows))


@_saving.part("mapped_source")
@dataclass(frozen=True, eq=False)
class MappedSource(Source):
    """An increasing map keeps Q and the order of quantiles, but not moments or scores."""

    inner: Source
    label_map: LabelMap
    limits: Matrix

    def is_sound(self) -> bool:
        is_whole = _saving.are_limits(self.limits, len(self))
        return is_whole and bool(np.all(self.limits[:, 0] <= self.limits[:, 1]))

    @property
    def origin(self) -> SystemSource:
        return self.inner.origin

    def __len__(self) -> int:
        return len(self.inner)

    def ask(
        self,
        question: Question,
        values: Floats | None = None,
        taus: Floats | None = None,
        width: int = 1,
    ) -> Floats:
        label_map = self.label_map
        if question in _MOMENTS:
            answers = label_map.moment(question, values, self.inner)
            if answers is not None:
                return answers[:, None]
            answers = self._ask_atoms(question, values)
            if question in (Question.LOWER_MEAN, Question.UPPER_MEAN):
                # A tail past Q's last step stays open under any map.
                last = np.full((1, 1), float(question == Question.UPPER_MEAN))
                is_open = self.inner.ask(question, values) == self.inner.ask(
                    Question.QUANTILE, last
                )
                answers = np.where(is_open, self.ask(Question.QUANTILE, last), answers)
            return answers
        if question in _PROBABILITIES and values is not None:
            return self.inner.ask(question, label_map.thresholds(values, self.inner), taus)
        answers = self.inner.ask(question, values, taus, width)
        if question in _INTERVALS:
            low, high = label_map.bound(answers[:, 0], -1), label_map.bound(answers[:, 1], 1)
            ends = np.stack([self._clip(low), self._clip(high)], axis=1)
            return np.where(answers[:, :1] > answers[:, 1:], answers, ends)
        if question in (Question.QUANTILE, Question.SAMPLE):
            labels = self._clip(label_map.exact_inverse(answers[:, 0]))[:, None]
            is_lost = question == Question.SAMPLE and not np.isfinite(labels).all()
            return self._ask_atoms(question, values) if is_lost else labels
        if question == Question.BREAKPOINTS:
            is_padding = np.isnan(answers)
            labels = label_map.exact_inverse(np.where(is_padding, np.inf, answers)[:, 0])
            return np.where(is_padding, np.nan, labels[:, None])
        if question == Question.MASSES:
            answers = answers * np.isfinite(self._clip(self._listed_atoms(width)))[:, None]
            total = np.nansum(answers, axis=2, keepdims=True)
            return np.asarray(answers / np.where(total > 0, total, 1.0))
        return answers

    def take(self, rows: slice | Indices) -> MappedSource:
        return MappedSource(self.inner.take(rows), self.label_map.take(rows), of(self.limits, rows))

    def clipped(self, limits: Floats) -> MappedSource:
        limits = intersect(self.limits, limits)
        images = np.ascontiguousarray(self.label_map.limit_images(limits))
        return replace(self, inner=self.inner.clipped(images), limits=limits)

    def atoms(self) -> Iterator[tuple[slice, Floats, Floats]]:
        for rows, images, masses in self.inner.atoms():
            limits = of(self.limits, rows)
            values = np.clip(self.label_map.take(rows).atoms(images), limits[:, :1], limits[:, 1:])
            if not np.isfinite(values).all():
                values, masses = self._without_infinite(values, masses)
            yield rows, values, masses

    def crisp(self) -> MappedSource:
        return replace(self, inner=self.inner.crisp())

    def total(self, by: Any, drawn: Source) -> tuple[Source, Any] | None:
        return self.inner.total(by, drawn)

    def uniforms(self, size: int, rng: Seed) -> Floats:
        return self.inner.uniforms(size, rng)

    def label_range(self) -> Floats:
        return self.label_map.take(slice(1)).atoms(self.inner.label_range()[None]).reshape(-1)

    def _listed_atoms(self, width: int) -> Floats:
        images = self.inner.ask(Question.BREAKPOINTS, width=width)[:, 0]
        return self.label_map.atoms(np.where(np.isnan(images), np.inf, images))

    def _clip(self, labels: Floats) -> Floats:
        return np.clip(labels, self.limits[:, :1], self.limits[:, 1:])

    def _ask_atoms(self, question: Question, values: Floats | None) -> Floats:
        out = allocate((len(self), 1, 1 if values is None else values.shape[1]))
        for rows, atoms, masses in self.atoms():
            own, masses = None if values is None else of(values, rows), np.ascontiguousarray(masses)
            _core.answer_atoms(question, atoms, masses, values=own, out=out[rows, 0])
        return out

    def _without_infinite(self, values: Floats, masses: Floats) -> tuple[Floats, Floats]:
        """Breakpoints at ±∞ do not enter a crisp distribution, as with any system."""
        is_finite = np.isfinite(values)
        kept = np.where(is_finite, masses, 0.0)
        is_lost = ~kept.any(axis=1, keepdims=True)
        if is_lost.any():
            labels = np.nan_to_num(self.label_range())
            nearest = np.clip(values, labels.min(), labels.max())
            return self._without_infinite(np.where(is_lost, nearest, values), masses)
        least = np.min(values, axis=1, keepdims=True, where=is_finite, initial=np.inf)
        most = np.max(values, axis=1, keepdims=True, where=is_finite, initial=-np.inf)
        return np.clip(values, least, most), kept / kept.sum(axis=1, keepdims=True)
