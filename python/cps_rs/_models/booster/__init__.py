"""Boosted trees that give a whole distribution: a trend, a mean, a spread and a shape."""

from .examples import Examples
from .model import Booster, LeftOut, deal, fit_booster
from .sizes import LARGE

__all__ = ["LARGE", "Booster", "Examples", "LeftOut", "deal", "fit_booster"]
