"""Mixtures of distributions that are given by their quantiles."""

from collections.abc import Callable

import numpy as np

from .. import _core
from .._tables.arrays import LARGEST_LABEL
from .._tables.encoder import FILL_INS, TableEncoder
from .._types import Floats, Indices, Table
from .budget import LEVELS

#: Calibration may narrow the base for usual rows, but an unknown value's effect is no smaller for
#: that. So the lowest and highest fill-ins count more, by the arcsine law.
_FILL_IN_SHARES = np.diff(np.arcsin(np.linspace(-1, 1, FILL_INS + 1))) / np.pi


def mix(components: list[Floats], shares: Floats) -> Floats:
    if len(components) == 1:
        return np.ascontiguousarray(components[0])
    out = np.empty(components[0].shape)
    _core.mix(list(map(np.ascontiguousarray, components)), weights=shares, levels=LEVELS, out=out)
    return out


def bounded(quantiles: Floats) -> Floats:
    if _core.first_outside(quantiles, -LARGEST_LABEL, LARGEST_LABEL) is None:
        return quantiles
    return quantiles.clip(-LARGEST_LABEL, LARGEST_LABEL)


def quantiles_of(
    X: Table, encoder: TableEncoder, predict: Callable[[Table, Indices, Floats], Floats]
) -> Floats:
    """A row with a value unlike any in tuning mixes the predictions of its fill-ins.

    `predict` takes X, the row of X that each row of features stands for, and the features.
    """
    features = encoder.features(X)
    rows, filled = np.arange(len(features)), encoder.filled(features)
    if filled is None:
        return bounded(predict(X, rows, features))
    is_odd, copies = filled
    owners = np.concatenate([rows[~is_odd], np.tile(rows[is_odd], FILL_INS)])
    found = predict(X, owners, np.vstack([features[~is_odd], copies]))
    quantiles, plain = np.empty((len(rows), len(LEVELS))), len(found) - len(copies)
    fill_ins = found[plain:].reshape(FILL_INS, -1, len(LEVELS))
    order = np.argsort(fill_ins.sum(axis=2), axis=0, kind="stable")
    quantiles[~is_odd] = found[:plain]
    quantiles[is_odd] = mix(list(fill_ins[order, np.arange(order.shape[1])]), _FILL_IN_SHARES)
    return bounded(quantiles)
