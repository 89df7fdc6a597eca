"""Diagnostic plots. Each takes ``ax=`` and returns it; with none, it makes a new figure.

They need matplotlib: ``pip install "cps_rs[plot]"``.
"""

from ._calibration import calibration
from ._distribution import distribution
from ._fan import fan
from ._forecast import forecast
from ._stream import coverage, martingale

__all__ = ["calibration", "coverage", "distribution", "fan", "forecast", "martingale"]
