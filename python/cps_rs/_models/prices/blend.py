"""A mean that blends an additive model with boosted trees, by the loss that suits the label."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ... import _saving
from ..._types import Floats
from .. import deviance
from ..additive import Additive, fit_additive
from ..booster import Examples
from ..booster.mean import Mean, fit_mean, histogrammed

_SHARES = np.linspace(0, 1, 11)


@_saving.part("blend")
class Blend(NamedTuple):
    additive: Additive
    boosted: Mean
    #: That of the boosted trees.
    share: float

    def at(self, features: Floats) -> Floats:
        return (1 - self.share) * self.additive.at(features) + self.share * self.boosted.at(
            features
        )


def fit_blend(examples: Examples, power: float, seed: int) -> tuple[Blend, Floats]:
    """Also returns each row's mean, by the models that left it out."""
    additive, smooth = fit_additive(examples, power)
    boosted, rough = fit_mean(examples, histogrammed(examples), power, seed)
    unit = np.abs(examples.labels - examples.labels.mean()).max() or 1.0
    blends = smooth + _SHARES[:, None] * (rough - smooth)
    losses = examples.weights * deviance.losses(examples.labels / unit, blends / unit, power)
    # Each share counts by its likelihood, so little evidence gives about the plain average.
    errors = (examples.labels - blends[len(_SHARES) // 2]) / unit
    sizes = blends[len(_SHARES) // 2] / unit if power else np.ones(len(errors))
    noise = np.sum((examples.weights * errors * sizes ** (1 - power)) ** 2) / np.sum(
        examples.weights * sizes ** (2 - power)
    )
    share = round(float(special.softmax(-losses.sum(axis=1) / max(noise, 1e-300)) @ _SHARES), 3)
    return Blend(additive, boosted, share), smooth + share * (rough - smooth)
