"""The split conformal predictive system, for any regressor."""

from .estimator import SplitCPS

__all__ = ["SplitCPS"]
