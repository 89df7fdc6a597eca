"""Models whose means are learned directly: those with an exposure, and those that are monotone."""

from .design import Design
from .monotone import MonotoneModel, fit_monotone
from .rates import RateModel, fit_rates

__all__ = ["Design", "MonotoneModel", "RateModel", "fit_monotone", "fit_rates"]
