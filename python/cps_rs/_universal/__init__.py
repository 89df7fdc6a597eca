"""The universally consistent system, and the reading of its objects."""

from .estimator import UniversalCPS

__all__ = ["UniversalCPS"]
