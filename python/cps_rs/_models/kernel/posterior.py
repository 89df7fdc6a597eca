"""How well a choice of kernel explains the tuning rows: a likelihood and weak priors.

The model is a Gaussian process for the warped label. It only guides the choice, and validity does
not depend on it. Priors are Gaussian, and the optimiser sees each parameter as a number of prior
standard deviations, so that a deviation of zero holds a parameter at its mean.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ... import _core, _records
from ..._types import Floats, Indices
from .embedding import BendableColumns
from .labels import Labels, Warped
from .settings import RADIAL, KernelFunction, KernelSettings

#: The step of the finite differences through the warps.
_STEP = 1e-5


class Parameters(NamedTuple):
    """Variances are shares of the variance of the warped labels."""

    log_signal: Floats
    log_linear: Floats
    log_noise: Floats
    label_bend: Floats
    #: The logarithm of a column's inverse length scale is the sum of these two.
    log_common_scale: Floats
    log_column_scales: Floats
    column_bends: Floats
    noise_slopes: Floats


class Choice(NamedTuple):
    """Everything that a kernel machine takes from its tuning rows, but its landmarks."""

    family: str | KernelFunction
    weights: Floats
    linear: float
    alpha: float
    noise_slopes: Floats
    column_warps: Floats | None
    label_warp: Floats | None

    @property
    def column_bends(self) -> Floats:
        warps = self.column_warps
        return (
            np.zeros(len(self.weights))
            if warps is None
            else _records.view(warps, "Warp")["bend"].copy()
        )

    @property
    def label_bend(self) -> float:
        return (
            0.0
            if self.label_warp is None
            else float(_records.view(self.label_warp, "Warp")["bend"])
        )


class Unfolded(NamedTuple):
    """A choice, and the tuning rows under it."""

    choice: Choice
    kernel: _core.Kernel
    points: Floats
    standardised: Floats
    noise_basis: Floats
    #: Each row's noise variance.
    noises: Floats
    labels: Warped


class Posterior:
    def __init__(self, settings: KernelSettings, X: Floats, labels: Floats) -> None:
        self._settings, self._X, self._labels = settings, X, Labels(labels, settings.intercept)
        self._columns, width = BendableColumns(X), X.shape[1]
        scaled, noisy = float(settings.gamma is None), float(settings.alpha is None)
        self._has_linear_term = bool(scaled) and settings.kernel in (None, *RADIAL)
        # A few labels can suggest a strong bend, whose inverse then extrapolates wildly.
        self.atom_share = self._labels.atom_share
        self.varied_rows = len(X) * (1 - self.atom_share)
        trust = self.varied_rows / (self.varied_rows + 20)
        priors = [  # size, mean and standard deviation, in the order of `Parameters`
            (1, -1.0, 2.0),
            (1, -1.0 - np.log(width), 2.0 * self._has_linear_term),
            (1, -2.0, 3.0 * noisy),
            (1, 0.0, trust * 2.0 * noisy * settings.intercept),
            (1, -0.5 - np.log(width) / 2, 1.5 * scaled),
            (width, 0.0, 0.8 * scaled),
            (width, 0.0, 1.2 * scaled * (settings.kernel != "linear")),
            # Where one label is common, rows that all have it would pass for noiseless.
            (width, 0.0, 0.4 * noisy * (1 - self.atom_share) / np.sqrt(width)),
        ]
        sizes, means, deviations = zip(*priors, strict=True)
        self._means, self._deviations = np.repeat(means, sizes), np.repeat(deviations, sizes)
        self._parts = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
        # Roughly what one row tells about each parameter, as a curvature of the loss.
        information = np.repeat([0.03, 0.0, 0.3, 0.03, 0.1, 0.05 / width, 0.02 / width, 2.0], sizes)
        #: Guesses of the posterior's standard deviations, in those of the priors.
        self.spreads = (1 + len(X) * information * self._deviations**2) ** -0.5
        self.size = len(self._means)
        self._unit = 1.0
        if settings.kernel not in (None, *RADIAL) and len(X):
            # Other kernels have a scale of their own, which the priors should not depend on.
            start = self.unfold(self.parameters(np.zeros(self.size)), settings.kernel or "")
            self._unit = float(np.mean(start.kernel.diagonal(start.points))) or 1.0
            if not 0 < self._unit < np.inf:
                raise ValueError(
                    f"the kernel's mean value K(x, x) is {self._unit}; it must be positive and "
                    "finite: rescale X, or check the kernel"
                )

    def parameters(self, position: Floats) -> Parameters:
        values = self._means + self._deviations * position
        return Parameters(*(values[part] for part in self._parts))

    def unfold(self, given: Parameters, family: str | KernelFunction) -> Unfolded:
        settings = self._settings
        warps, standardised, basis = self._columns.bent(given.column_bends)
        if settings.gamma is None:
            # Halving gives "rbf" the same curvature at zero as its Matérn neighbours.
            weights = np.exp(2 * (given.log_common_scale + given.log_column_scales))
            points, weights = standardised, weights / 2 if family == "rbf" else weights
        else:
            points, weights = self._X, settings.given_weights(family, self._X.shape[1])
        linear = np.exp(given.log_linear - given.log_signal).item() * self._has_linear_term
        labels, alpha = self._labels.warped(given.label_bend), settings.alpha
        if alpha is None:
            noise = np.exp(given.log_noise) + labels.least_noise
            alpha = (noise / np.exp(given.log_signal)).item() * self._unit
        choice = Choice(family, weights, linear, alpha, given.noise_slopes, warps, labels.warp)
        noises = alpha * np.exp(2 * basis @ given.noise_slopes)
        kernel = settings.build(family, weights, linear)
        return Unfolded(choice, kernel, points, standardised, basis, noises, labels)

    def loss(
        self, position: Floats, family: str | KernelFunction, blocks: list[Indices]
    ) -> tuple[float, Floats]:
        """Minus the log posterior and its gradient. The blocks are taken to be independent."""
        given, intercept = self.parameters(position), self._settings.intercept
        choice, kernel, points, standardised, basis, noises, warped = self.unfold(given, family)
        _, labels, log_stretch, least_noise = warped
        amplitude = np.exp(given.log_signal / 2).item() / np.sqrt(self._unit)
        loss, by_log_linear, by_log_weights, by_points, by_labels, by_noises = kernel.evidence(
            points, labels=labels / amplitude, noises=noises, blocks=blocks, intercept=intercept
        )
        freedom = len(labels) - intercept * len(blocks)
        loss += freedom * np.log(amplitude) - log_stretch

        by_labels, by_log_noises = by_labels / amplitude, by_noises * noises
        by_log_alpha = by_log_noises.sum() * (self._settings.alpha is None)
        by_noise = by_log_alpha / (np.exp(given.log_noise) + least_noise)
        bent = self._labels.warped(given.label_bend + _STEP)
        by_label_bend = by_labels @ (bent.values - labels) - (bent.log_stretch - log_stretch)
        by_label_bend += by_noise.item() * (bent.least_noise - least_noise)
        _, nudged, nudged_basis = self._columns.bent(given.column_bends + _STEP)
        by_column_bends = np.einsum("ij,ij->j", by_points, nudged - standardised)
        by_column_bends += 2 * choice.noise_slopes * (by_log_noises @ (nudged_basis - basis))
        gradient = Parameters(
            log_signal=(freedom - by_labels @ labels) / 2 - by_log_linear - by_log_alpha,
            log_linear=np.array(by_log_linear),
            log_noise=by_noise * np.exp(given.log_noise),
            label_bend=by_label_bend / _STEP,
            log_common_scale=np.array(2 * by_log_weights.sum()),
            log_column_scales=2 * by_log_weights,
            column_bends=by_column_bends / _STEP,
            noise_slopes=2 * by_log_noises @ basis,
        )
        return loss + position @ position / 2, np.hstack(gradient) * self._deviations + position
