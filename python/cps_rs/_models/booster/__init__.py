"""Boosted trees that give a whole distribution: a trend, a mean, a spread and a shape."""

from .examples import Examples
from .model import Booster, LeftOut, deal, fit_booster
from .shape import Shape, shape_around
from .sizes import LARGE

__all__ = [
    "LARGE",
    "Booster",
    "Examples",
    "LeftOut",
    "Shape",
    "deal",
    "fit_booster",
    "shape_around",
]
