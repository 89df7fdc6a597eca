"""An increasing transformation of the labels, made total."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _saving
from .._tables.arrays import LARGEST_LABEL
from .._types import Floats
from .mapped import LabelMap

_OUTWARD = 10.0 ** np.array([-3, -2, -1, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256])
#: scikit-learn's checks swap the process's warning filters, which two threads would leave swapped.
_TURNS = [threading.RLock()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _TURNS.insert(0, threading.RLock()))


@_saving.part("target")
@dataclass(frozen=True, eq=False)
class Target(LabelMap):
    """A fitted transformer, and the stretch of labels on which it is finite and increasing.

    Outside that stretch its methods cannot be trusted: the inverse of a square root sends negative
    numbers to positive ones, and that of a Box–Cox transform sends large ones to NaN.
    """

    transformer: Any
    #: The least and greatest label that it can transform, and their images.
    domain: Floats
    images: Floats
    #: The bounds of possible labels: the domain's closure, or infinite.
    limits: Floats
    #: The size of the smaller training labels.
    unit: float
    #: Whether the training labels were float32, which scikit-learn transforms as such.
    is_single: bool

    def is_sound(self) -> bool:
        has_ends = len(self.domain) == len(self.images) == len(self.limits) == 2
        return has_ends and all(
            hasattr(self.transformer, name) for name in ("transform", "inverse_transform")
        )

    @classmethod
    def of(cls, transformer: Any, images: Floats) -> Target:
        """`images` show where the transformed training labels lie."""
        knots = np.unique(np.quantile(images, np.linspace(0, 1, 33), method="nearest"))
        labels = _apply(transformer.inverse_transform, knots)
        labels = labels[np.isfinite(labels)]
        if not len(labels) or np.any(np.diff(labels) < 0):
            raise ValueError(
                "the target transformation is not increasing, so it does not keep the order of "
                "quantiles; negate it, or use one such as the logarithm"
            )
        step = float(np.ptp(labels) or np.abs(labels).max() or 1.0)
        ends = [_edge(transformer, labels[0], -step), _edge(transformer, labels[-1], step)]
        domain, edges, limits = np.array(ends).T
        # Results that fill 24 bits and no more were rounded to them.
        is_single = _fit_in(knots, 24) and not _fit_in(knots, 14) and bool(np.any(knots % 1))
        unit = float(np.abs(labels).min(where=np.abs(labels) > 1e-9 * step, initial=step))
        return cls(transformer, domain, edges, limits, unit, is_single)

    def forward(self, labels: Floats) -> Floats:
        """Labels outside the domain go to ±∞."""
        inside = np.clip(labels, *self.domain)
        images = _apply(self.transformer.transform, inside)
        if self.is_single:
            # Only the very same arithmetic makes a label tie with its like.
            is_held = (np.abs(inside) < 1e37) & (np.abs(inside) > 1e-37) | (inside == 0)
            single = _apply(self.transformer.transform, inside[is_held].astype(np.float32))
            images[is_held] = np.where(np.isfinite(single), single, images[is_held])
        images[labels < self.domain[0]] = -np.inf
        images[labels > self.domain[1]] = np.inf
        return images

    def limit_images(self, limits: Floats) -> Floats:
        images = self.forward(np.clip(limits, *self.domain))
        return np.where(np.isfinite(limits), images, limits)

    def inverse(self, images: Floats) -> Floats:
        """Right up to the transformer's rounding. Images of no label go to the limits."""
        labels = _apply(self.transformer.inverse_transform, np.clip(images, *self.images))
        for end, is_beyond in enumerate([images < self.images[0], images > self.images[1]]):
            is_closed = np.isfinite(self.limits[end]) | ~np.isfinite(labels)
            is_beyond |= (images == self.images[end]) & is_closed
            labels[is_beyond] = self.limits[end]
        is_lost = np.isnan(labels)
        labels[is_lost] = np.where(images[is_lost] > self.images.mean(), *self.limits[::-1])
        return labels

    def exact_inverse(self, images: Floats) -> Floats:
        """As `inverse`, but the image of a round label gives that very label."""
        labels = self.inverse(images)
        is_open = (self.domain[0] < labels) & (labels < self.domain[1])
        for digits in (3, 6, 9, 12):
            near = labels[is_open]
            exponent = digits - np.floor(np.log10(np.maximum(np.abs(near), self.unit)))
            up, down = 10.0 ** np.clip([exponent, -exponent], 0, 300)
            near = np.round(near * up / down) * down / up
            if self.is_single:
                near = np.clip(near, -1e37, 1e37).astype(np.float32).astype(float)
            is_hit = self.forward(near) == images[is_open]
            labels[is_open] = np.where(is_hit, near, labels[is_open])
            is_open[is_open] = ~is_hit
        # Any other must at least reach its image, so that cdf(quantile(q)) is at least q.
        labels[is_open] = self._step(labels[is_open], images[is_open], np.less, 1)
        return labels

    def bound(self, images: Floats, direction: int) -> Floats:
        """Labels just past all those with these images, downwards for −1 and upwards for 1."""
        is_short = np.less_equal if direction > 0 else np.greater_equal
        return self._step(self.inverse(images), images, is_short, direction)

    def _step(self, labels: Floats, images: Floats, is_short: Any, direction: int) -> Floats:
        """Moves labels by growing steps for as long as their images fall short."""
        is_open = (self.domain[0] <= labels) & (labels <= self.domain[1])
        for step in direction * np.finfo(float).eps * 4.0 ** np.arange(28):
            is_open[is_open] = is_short(self.forward(labels[is_open]), images[is_open])
            if not is_open.any():
                return labels
            labels[is_open] += step * np.maximum(np.abs(labels[is_open]), self.unit)
        return np.where(is_open, self.limits[max(direction, 0)], labels)

    def atoms(self, images: Floats) -> Floats:
        """As `inverse`, but finite where the transformation levels off at a finite label."""
        labels = self.inverse(images)
        ends = _apply(self.transformer.inverse_transform, self.images)
        for end, infinity in enumerate([-np.inf, np.inf]):
            beyond = _apply(self.transformer.inverse_transform, np.sign([infinity]) * LARGEST_LABEL)
            if beyond[0] == ends[end]:
                labels[labels == infinity] = ends[end]
        return labels


def _fit_in(values: Floats, bits: int) -> bool:
    return not np.any(np.ldexp(np.frexp(values)[0], bits) % 1)


def _apply(method: Callable[[Any], Any], values: NDArray[Any]) -> Floats:
    """NaN for a value that the transformer refuses."""
    if not values.size:
        return np.empty(values.shape)
    try:
        with np.errstate(all="ignore"), _TURNS[0]:
            return np.array(method(values.reshape(-1, 1).copy()), float).reshape(values.shape)
    except ValueError, ArithmeticError:
        # One step of a pipeline may overflow, and the next then refuses the whole batch.
        if values.size == 1:
            return np.full(values.shape, np.nan)
    distinct, places = np.unique(values, return_inverse=True)
    halves = [_apply(method, half) for half in np.array_split(distinct, 2)]
    return np.concatenate(halves)[places].reshape(values.shape)


def _edge(transformer: Any, start: float, step: float) -> tuple[float, float, float]:
    """The last good label in the direction of `step`, its image, and the limit beyond it."""
    good, image = start, _apply(transformer.transform, np.array([start]))[0]

    def advances_to(label: float) -> bool:
        nonlocal good, image
        found = _apply(transformer.transform, np.array([label]))[0]
        is_good = bool(np.isfinite(found)) and (found >= image if step > 0 else found <= image)
        if is_good:
            good, image = label, found
        return is_good

    with np.errstate(over="ignore"):
        probes = np.clip(start + step * np.append(_OUTWARD, np.inf), -LARGEST_LABEL, LARGEST_LABEL)
    # Most transformations that stop, or turn back, do so at 0 or -1.
    landmarks = [mark for mark in (0.0, -1.0) if (mark - start) * np.sign(step) > 0]
    for bad in sorted([*probes, *landmarks], reverse=step < 0):
        if not advances_to(bad):
            break
    else:
        return good, image, step * np.inf
    while (middle := _halfway(good, bad)) not in (good, bad):
        if not advances_to(middle):
            bad = middle
    # Of two neighbouring floats, the round one is the true bound: 0, not 5e-324.
    return good, image, min(good, bad, key=lambda label: len(repr(float(label))))


def _halfway(one: float, other: float) -> float:
    """Halfway among the floats between two of the same sign, so that 64 steps reach any."""
    bits = np.abs([one, other]).view(np.int64)
    middle = np.array(bits[0] // 2 + bits[1] // 2 + (bits[0] & bits[1] & 1)).view(np.float64)
    return float(np.copysign(middle, one + other))
