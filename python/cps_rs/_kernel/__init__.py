"""The kernel least squares prediction machine."""

from .estimator import KernelLSPM

__all__ = ["KernelLSPM"]
