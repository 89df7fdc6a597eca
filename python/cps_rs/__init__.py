"""Conformal predictive systems: whole predictive distributions, calibrated exactly."""

from importlib import import_module
from types import ModuleType

from ._composite import neg_crps, predict_distribution
from ._core import __version__
from ._dempster_hill import DempsterHill
from ._distribution import PredictiveDistribution
from ._drift import DriftMonitor
from ._estimator import ConformalPredictiveSystem
from ._evaluation import Evaluation, evaluate
from ._kernel import KernelLSPM
from ._lspm import LSPM
from ._online import OnlineResult
from ._split import SplitCPS
from ._transducer import conformal_transducer
from ._universal import UniversalCPS

__all__ = [
    "LSPM",
    "ConformalPredictiveSystem",
    "DempsterHill",
    "DriftMonitor",
    "Evaluation",
    "KernelLSPM",
    "OnlineResult",
    "PredictiveDistribution",
    "SplitCPS",
    "UniversalCPS",
    "__version__",
    "conformal_transducer",
    "evaluate",
    "neg_crps",
    "predict_distribution",
]


def __getattr__(name: str) -> ModuleType:
    """Imports the optional parts on first use."""
    if name in ("plots", "testing", "theory"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
