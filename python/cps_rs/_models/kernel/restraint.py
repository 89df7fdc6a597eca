"""A check of the likeliest choice by its forecasts, in the labels' own units.

The likelihood takes warped labels to be Gaussian. Labels that are mostly one value never are, and
their likeliest warp is so steep that undoing it inflates the forecasts. So each tuning row is
forecast from the others, and a choice that fails is moved towards one that ignores x.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._types import Floats, Indices
from .posterior import Parameters, Posterior, Unfolded
from .settings import KernelFunction

#: The equally likely values that stand for a forecast.
_ATOMS = 50
#: The error allowed in the average forecast, in mean distances of the labels from their median.
_MOST_BIAS = 0.2
#: How far a 90% interval may leave the labels' range, in units of that range.
_MOST_OVERSHOOT = 1.0
#: The share of rows that may overshoot further, as a far-out row rightly does.
_FAR_OUT_SHARE = 0.01
#: From this share of equal labels on, the likelihood is too poor a guide to go unchallenged.
_LARGE_ATOM = 0.2
#: If most labels are equal, fewer others than this cannot show what x does.
_FEWEST_VARIED_ROWS = 10
#: The least noise variance, as a share of the squared error, if all labels were at the atom.
_NOISE_FLOOR = 0.6
#: The shares of the bend, of the noise slopes and of the signal's variance that are tried.
#: The whole bend is safe only with a weak signal.
_SHARES = [
    *product((0.6, 0.3, 0.0), (1.0, 0.3), (1.0, 0.15, 0.02)),
    *product((1.0,), (1.0, 0.3), (0.15, 0.02)),
]
_IGNORING_X = (0.0, 0.0, 1e-5)
#: A gain in CRPS counts only beyond this many standard errors, as the same rows chose the kernel.
_DOUBT = 1.0


class _Forecasts(NamedTuple):
    crps: Floats
    is_plausible: bool
    #: Of the warped labels.
    squared_error: float


def restrained(
    posterior: Posterior, found: Parameters, family: str | KernelFunction, blocks: list[Indices]
) -> Parameters:
    """`found` if it forecasts well, and otherwise the best of some milder choices."""

    def forecasts(parameters: Parameters) -> _Forecasts:
        return _leave_one_out(posterior.unfold(parameters, family), blocks)

    # Without a signal, all of the variance is noise.
    plainest = _shrunk(found, *_IGNORING_X)._replace(log_noise=np.zeros(1))
    has_atom = posterior.atom_share >= _LARGE_ATOM
    if posterior.atom_share > 0.5 and posterior.varied_rows < _FEWEST_VARIED_ROWS:
        return plainest
    own, baseline = forecasts(found), forecasts(plainest).crps
    if own.is_plausible and own.crps.mean() <= baseline.mean() and not has_atom:
        return found

    def assured_gain(parameters: Parameters) -> float:
        crps, is_plausible, _ = forecasts(parameters)
        gains = baseline - crps
        return gains.mean() - _DOUBT * gains.std() / len(gains) ** 0.5 if is_plausible else -np.inf

    # Rows at the atom pass for noiseless, and one like them that left it would get a huge score.
    floor = _NOISE_FLOOR * posterior.atom_share * own.squared_error
    found = found._replace(log_noise=np.log(np.exp(found.log_noise) + floor))
    milder = [_shrunk(found, *shares) for shares in _SHARES]
    gains = [assured_gain(parameters) for parameters in milder]
    return milder[np.argmax(gains)] if max(gains) > 0 else plainest


def _shrunk(found: Parameters, bend: float, slopes: float, signal: float) -> Parameters:
    return found._replace(
        label_bend=bend * found.label_bend,
        noise_slopes=slopes * found.noise_slopes,
        log_signal=found.log_signal + np.log(signal),
        log_linear=found.log_linear + np.log(signal),
    )


def _leave_one_out(unfolded: Unfolded, blocks: list[Indices]) -> _Forecasts:
    """Each row's forecast from the rest of its block and everyone's studentized residuals."""
    warped, noises = unfolded.labels.values, unfolded.noises
    # One level for all blocks, since an intercept for each would itself follow x.
    centred = warped - np.average(warped, weights=1 / noises)
    *_, coefficients, by_noises = unfolded.kernel.evidence(
        unfolded.points, labels=centred, noises=noises, blocks=blocks, intercept=False
    )
    # The derivative by a noise is half of the precision less the squared coefficient.
    scales = np.maximum(2 * by_noises + coefficients**2, np.finfo(float).tiny) ** -0.5
    residuals = coefficients * scales
    atoms = (warped - scales * residuals)[:, None] + scales[:, None] * _slice_means(residuals)
    # In units of the labels' range, no square overflows.
    warp = np.array([[0.0, 1.0, *unfolded.labels.warp[2:]]])
    labels = _core.warp(warped[:, None], warp, inverse=True)
    atoms = _core.warp(atoms.reshape(-1, 1), warp, inverse=True).reshape(atoms.shape)

    errors, levels = atoms - labels, (np.arange(_ATOMS) + 0.5) / _ATOMS
    is_unbiased = abs(errors.mean()) <= _MOST_BIAS * np.abs(labels - np.median(labels)).mean()
    inner = atoms[:, (levels >= 0.05) & (levels <= 0.95)]
    overshoots = np.maximum(inner[:, -1] - labels.max(), labels.min() - inner[:, 0])
    overshoot = np.quantile(overshoots, 1 - _FAR_OUT_SHARE, method="higher")
    return _Forecasts(
        crps=2 * (((errors > 0) - levels) * errors).mean(axis=1),
        is_plausible=bool(is_unbiased and overshoot <= _MOST_OVERSHOOT * np.ptp(labels)),
        squared_error=float(np.mean((scales * residuals) ** 2)),
    )


def _slice_means(values: Floats) -> Floats:
    """The means of equal slices of the sorted values. Unlike quantiles, they keep rare ones."""
    sums = np.concatenate([[0.0], np.cumsum(np.sort(values))]) / len(values)
    edges = np.interp(np.linspace(0, 1, _ATOMS + 1), np.linspace(0, 1, len(sums)), sums)
    means: Floats = np.diff(edges) * _ATOMS
    return means
