"""An increasing transformation of the labels, made total."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._numbers import LARGEST_LABEL
from ._types import Floats

_OUTWARD = 10.0 ** np.array([-3, -2, -1, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256])


class Target(NamedTuple):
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

    @classmethod
    def of(cls, transformer: Any, transformed_labels: Floats) -> "Target":
        knots = np.unique(np.quantile(transformed_labels, np.linspace(0, 1, 33), method="nearest"))
        labels = _apply(transformer.inverse_transform, knots)
        if not (np.isfinite(labels).all() and np.all(np.diff(labels) >= 0)):
            raise ValueError(
                "the target transformation is not increasing, so it does not keep the order of "
                "quantiles; negate it, or use one such as the logarithm"
            )
        step = float(np.ptp(labels) or np.abs(labels).max() or 1.0)
        ends = [_edge(transformer, labels[0], -step), _edge(transformer, labels[-1], step)]
        return cls(transformer, *np.array(ends).T)

    def forward(self, labels: Floats) -> Floats:
        """Labels outside the domain go to ±∞."""
        images = _apply(self.transformer.transform, np.clip(labels, *self.domain))
        images[labels < self.domain[0]] = -np.inf
        images[labels > self.domain[1]] = np.inf
        return images

    def inverse(self, images: Floats) -> Floats:
        """Numbers that no label is sent to go to the limits."""
        labels = _apply(self.transformer.inverse_transform, np.clip(images, *self.images))
        for end, is_beyond in enumerate([images < self.images[0], images > self.images[1]]):
            is_closed = np.isfinite(self.limits[end]) | ~np.isfinite(labels)
            is_beyond |= (images == self.images[end]) & is_closed
            labels[is_beyond] = self.limits[end]
        return labels

    def atoms(self, images: Floats) -> Floats:
        """As `inverse`, but finite where the transformation levels off at a finite label."""
        labels = self.inverse(images)
        ends = _apply(self.transformer.inverse_transform, self.images)
        for end, infinity in enumerate([-np.inf, np.inf]):
            beyond = _apply(self.transformer.inverse_transform, np.sign([infinity]) * LARGEST_LABEL)
            if beyond[0] == ends[end]:
                labels[labels == infinity] = ends[end]
        return labels


def _apply(method: Callable[[Floats], Any], values: Floats) -> Floats:
    if not values.size:
        return values.copy()
    with np.errstate(all="ignore"):
        return np.array(method(values.reshape(-1, 1).copy()), dtype=float).reshape(values.shape)


def _edge(transformer: Any, start: float, step: float) -> tuple[float, float, float]:
    """The last good label in the direction of `step`, its image, and the limit beyond it."""
    good, image = start, _apply(transformer.transform, np.array([start]))[0]

    def advances_to(label: float) -> bool:
        nonlocal good, image
        try:
            found = _apply(transformer.transform, np.array([label]))[0]
        except ValueError:
            return False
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
