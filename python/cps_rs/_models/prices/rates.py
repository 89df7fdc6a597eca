"""A total over an exposure: how often claims come, and how large they are."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from ... import _records, _saving
from ..._types import Floats, Indices, Mask, Table
from .. import booster
from ..additive import Additive, fit_additive
from ..labels import coarse
from ..support import Support
from .blend import Blend, fit_blend
from .design import Design

#: With fewer claims than this, their sizes say nothing of the columns.
_LEAST_CLAIMS = 10
#: With fewer than this, trees would learn their noise.
_LEAST_BOOSTED_CLAIMS = 2000
#: A label whose claims are at most so many steps large counts them.
_COUNT_STEPS = 3
#: Where no label is 0, so many rows are expected to have no claim.
_UNSEEN_ZEROS = 0.1


@_saving.part("rate_model")
class RateModel(NamedTuple):
    design: Design
    #: Claims for each unit of exposure. None if no tuning row had any.
    frequency: Blend | None
    #: Of a claim, in units of `size`. None if that is all there is to know.
    severity: Additive | Blend | None
    size: float
    #: The average frequency, and the usual number of claims of a row that has any.
    usual_frequency: float
    usual_claims: float

    def is_sound(self) -> bool:
        features = np.zeros((1, len(self.design.is_used)))
        return all(len(own.at(features)) == 1 for own in (self.frequency, self.severity) if own)

    def attributes(self) -> dict[str, Any]:
        share = self.frequency.share if self.frequency else 0.0
        return {"weights_": {"boost": share, "linear": 1 - share}}

    def risks(self, X: Table, exposures: Floats) -> Floats:
        """The core's `Risk` of each row."""
        features = self.design.features(X)
        rates = self.frequency.at(features) if self.frequency else self.usual_frequency
        sizes = self.size * (self.severity.at(features) if self.severity else 1.0)
        # It leaves out the columns, or a quantile could fall where the mean rises.
        power = np.sqrt(self.usual_claims / _claims_if_any(self.usual_frequency * exposures))
        return _records.stacked(
            "Risk", mean=exposures * (rates * sizes), claims=exposures * rates, power=power
        )


def _claims_if_any(expected: Floats) -> Floats:
    return np.asarray(1 / special.exprel(-expected))


def fit_rates(
    design: Design,
    features: Floats,
    labels: Floats,
    exposures: Floats,
    weights: Floats,
    units: Indices,
    rng: np.random.Generator,
) -> tuple[RateModel, Floats]:
    """Also returns the core's empty `Book` for such labels. Every exposure is above 0."""
    has_claim, support = labels > 0, Support.of(labels)
    if not has_claim.any():
        return RateModel(design, None, None, 1.0, 1 / exposures.sum(), 1.0), _book(0.0, -1.0)
    step = 0.0 if labels.max() > 2**50 else float(not np.any(labels % 1))
    is_count = False
    if (
        support.lattice is not None
        and not (lattice := _records.view(support.lattice, "Lattice"))["origin"]
    ):
        step = float(lattice["step"] / lattice["divisor"])
        # Amounts that are mostly 0 span few steps too, but their claims are many steps large.
        is_count = bool(
            has_claim.mean() > 0.5 or np.median(labels[has_claim]) <= _COUNT_STEPS * step
        )
    if not is_count:
        # An amount hides its number of claims. The share of rows with none tells the usual number.
        frequency = _frequency(has_claim, exposures)
        # If so many would each be about one step, as in rows of many policies, it is a count.
        is_count = bool(labels.sum() <= _COUNT_STEPS * step * frequency * exposures.sum())
    if is_count:
        frequency = np.sum(labels) / step / exposures.sum()
    claims = labels / step if is_count else has_claim * _claims_if_any(frequency * exposures)

    def examples(rows: Indices, rates: Floats, own: Floats) -> booster.Examples:
        folds = booster.deal(units[rows], rng, np.inf)
        return design.examples(features[rows], rates[rows], (weights * own)[rows], folds)

    seed = int(rng.integers(2**62))
    counted, left_out = fit_blend(
        examples(np.arange(len(labels)), claims / exposures, exposures), 1.0, seed
    )
    size = float(np.sum(weights * labels) / np.sum(weights * claims))
    usual = float(coarse(np.array(_claims_if_any(frequency * exposures[has_claim]).mean())))
    model = RateModel(design, counted, None, size, float(coarse(np.array(frequency))), usual)
    if is_count:
        return model, _book(step, _dispersion(claims, left_out * exposures, weights))
    if has_claim.sum() >= _LEAST_CLAIMS:
        sizes = examples(np.flatnonzero(has_claim), labels / size / np.maximum(claims, 1), claims)
        is_large = has_claim.sum() >= _LEAST_BOOSTED_CLAIMS
        severity, _ = fit_blend(sizes, 2.0, seed + 1) if is_large else fit_additive(sizes, 2.0)
        model = model._replace(severity=severity)
    return model, _book(step, -1.0)


def _frequency(has_claim: Mask, exposures: Floats) -> float:
    """The one under which as many rows are expected to have no claim as there are."""
    zeros, usual = max(float(np.sum(~has_claim)), _UNSEEN_ZEROS), exposures.mean()

    def surplus(power: float) -> float:
        return float(np.exp(-np.exp(power) * exposures / usual).sum() - zeros)

    return float(np.exp(optimize.brentq(surplus, -40, 40) if surplus(40) < 0 else 40) / usual)


def _dispersion(counts: Floats, means: Floats, weights: Floats) -> float:
    """The likeliest of a negative binomial law."""

    def loss(power: float) -> float:
        shape = np.exp(-power)
        chances = (
            special.gammaln(counts + shape)
            - special.gammaln(shape)
            - counts * np.log(shape + means)
        )
        return -float(np.sum(weights * (chances - shape * np.log1p(means / shape))))

    return float(coarse(np.exp(optimize.minimize_scalar(loss, bounds=(-12, 3)).x), 8))


def _book(step: float, dispersion: float) -> Floats:
    sums = dict.fromkeys(["predicted", "actual", "predicted_any", "actual_any"], 0.0)
    return _records.stacked("Book", **sums, step=step, dispersion=dispersion)
