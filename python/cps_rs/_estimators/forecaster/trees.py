"""Boosted trees for all series and horizons, which correct and scale the smoothers' forecasts."""

from typing import NamedTuple

import numpy as np

from ... import _core, _saving
from ..._models.booster.sizes import Boosting
from ..._types import Floats, Indices, Mask
from .smoothing import Smoothed

#: In units. An error counts as at most this large, and for the spread as at least this.
_MOST_ERROR, _LEAST_ERROR = 8.0, 0.02
#: Up to this size, an error has its full weight.
_PLAIN_ERROR = 1.5
#: Fewer rows cannot teach trees, or tell when they should stop.
_FEWEST_ROWS = 50
#: The share of the trees' correction that is used. What held in the past holds a little less later.
_TRUST = 0.85
#: With this many independent labels, they get half of it.
_HALF_TRUST = 100


class Located(NamedTuple):
    centres: Floats
    #: The expected absolute error.
    spreads: Floats


@_saving.part("forecast_trees")
class Trees(NamedTuple):
    """Both work in the smoothers' units. The spread's scores are logarithms."""

    centre: _core.Booster | None
    spread: _core.Booster | None
    usual_spread: float
    #: The share of their scores that is used.
    trust: float
    #: The power of the horizon by which errors grow beyond what the units and the trees say.
    growth: float = 0.0

    def at(self, smoothed: Smoothed) -> Located:
        scores = np.zeros((2, len(smoothed.units)))
        for booster, own in zip([self.centre, self.spread], scores, strict=True):
            if booster:
                booster.add_scores(smoothed.features, own)
        return self.located(smoothed, *scores)

    def located(self, smoothed: Smoothed, shifts: Floats, spreads: Floats) -> Located:
        spreads = self.usual_spread * np.exp(self.trust / _TRUST * spreads)
        centres = smoothed.forecasts + smoothed.units * self.trust * shifts
        return Located(centres, smoothed.units * spreads * smoothed.horizons**self.growth)


def fit_trees(
    smoothed: Smoothed,
    labels: Floats,
    is_late: Mask,
    worth: float,
    level_counts: Indices,
    seed: int,
) -> tuple[Trees, Located]:
    """And what they said of their rows. The late ones only stop them, and then refine their leaves.

    `worth` is the number of independent labels behind the rows.
    """
    errors, count = (labels - smoothed.forecasts) / smoothed.units, len(labels)
    if min(int(is_late.sum()), int(np.sum(~is_late)), worth) < _FEWEST_ROWS:
        usual = (np.abs(errors).clip(max=_MOST_ERROR).sum() + 5) / (count + 5)
        trees, scores = Trees(None, None, usual, 0.0), [np.zeros(count)] * 2
    else:
        trust = _TRUST * worth / (worth + _HALF_TRUST)
        trees, scores = _grown(smoothed, errors, is_late, trust, level_counts, seed)
    if count:
        centres, spreads = trees.located(smoothed, *scores)
        growth, factor = _growth(
            np.abs(labels - centres) / spreads, smoothed.horizons, is_late, worth
        )
        trees = trees._replace(growth=growth, usual_spread=factor * trees.usual_spread)
    return trees, trees.located(smoothed, *scores)


def _growth(sizes: Floats, horizons: Indices, is_late: Mask, worth: float) -> tuple[float, float]:
    """The power of the horizon that the errors' sizes follow, and the factor that keeps their mean.

    The trees see few far horizons, and fit those too well. So the late rows count as half of all.
    """
    weights, logs = 1 / np.bincount(is_late)[1 * is_late], np.log(horizons)
    middle, sizes = np.average(logs, weights=weights), np.log(0.3 + sizes.clip(max=4))
    moment, variance = (np.average((logs - middle) * own, weights=weights) for own in (sizes, logs))
    # The 0.3 that steadies the logarithm also flattens it.
    growth = float(1.5 * moment / (variance + 1e-9) * worth / (worth + 10))
    return growth, float(np.exp(-growth * logs.mean()))


def _grown(
    smoothed: Smoothed,
    errors: Floats,
    is_late: Mask,
    trust: float,
    level_counts: Indices,
    seed: int,
) -> tuple[Trees, list[Floats]]:
    count = len(errors)
    width = smoothed.features.shape[1]
    kinds = [*level_counts.tolist(), *[0] * (width - len(level_counts))]
    data = _core.Histogrammed(smoothed.features, level_counts=kinds, most_edges=63)
    boosting = Boosting(
        power=0.0,
        columns=list(range(width)),
        directions=[0] * width,
        seed=seed,
        rate=0.1,
        most_trees=160,
        patience=16,
        tolerance=2e-3,
        abreast=2,
        leaves=32,
        least_leaf=20,
        shrinkage=20.0,
        tries=2,
        row_share=0.5,
    )

    def boosted(
        targets: Floats, weights: Floats, boosting: Boosting
    ) -> tuple[_core.Booster, Floats]:
        return _core.Booster.fit(
            data,
            targets,
            weights=weights / weights.mean(),
            starts=np.zeros((1, count)),
            folds=(~is_late).astype(np.uint32),
            boosting=boosting,
        )[:2]

    # Huber's weights, so that the centre follows the many errors and not the few large ones.
    weights = 1 / np.abs(errors).clip(_PLAIN_ERROR, _MOST_ERROR)
    centre, shifts = boosted(errors.clip(-_MOST_ERROR, _MOST_ERROR), weights, boosting)
    sizes = np.abs(errors - trust * shifts).clip(_LEAST_ERROR, _MOST_ERROR)
    usual = float(sizes.mean())
    spread, scores = boosted(
        sizes / usual, np.ones(count), boosting._replace(power=2.0, leaves=8, seed=seed + 1)
    )
    return Trees(centre, spread, usual, trust), [shifts, scores]
