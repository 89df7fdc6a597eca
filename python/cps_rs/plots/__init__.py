"""Diagnostic plots. Each takes ``ax=`` and returns it; with none, it makes a new figure.

They need matplotlib: ``pip install matplotlib``.
"""

from ._calibration import calibration
from ._contributions import contributions
from ._density import density
from ._distribution import distribution
from ._fan import fan
from ._forecast import forecast
from ._groups import groups
from ._stream import coverage, martingale

__all__ = [
    "calibration",
    "contributions",
    "coverage",
    "density",
    "distribution",
    "fan",
    "forecast",
    "groups",
    "martingale",
]
