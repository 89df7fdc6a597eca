"""Conformal predictive systems: whole predictive distributions, calibrated exactly."""

from importlib import import_module
from types import ModuleType

from ._core import __version__
from ._diagnostics.drift import DriftMonitor
from ._diagnostics.evaluation import Evaluation, evaluate
from ._distribution.distribution import PredictiveDistribution
from ._distribution.online import OnlineResult
from ._sklearn import neg_crps, predict_distribution
from ._systems.base import ConformalPredictiveSystem
from ._systems.dempster_hill import DempsterHill
from ._systems.kernel import KernelLSPM
from ._systems.lspm import LSPM
from ._systems.split.estimator import SplitCPS
from ._systems.universal import UniversalCPS
from .testing._transducer import conformal_transducer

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
