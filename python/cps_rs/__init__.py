"""Conformal predictive systems: whole predictive distributions, calibrated exactly.

Start with ``AutoCPS().fit(X, y).predict_distribution(X_new)``. `SplitCPS` calibrates a model of
your own, `AdaptiveCPS` calibrates forecasts of time series, and `evaluate` checks the result.
"""

import sys
from importlib import import_module
from types import ModuleType

from . import _saving
from ._core import __version__
from ._diagnostics.comparison import Comparison, compare
from ._diagnostics.drift import DriftMonitor
from ._diagnostics.evaluation import Evaluation, evaluate
from ._distribution.distribution import PredictiveDistribution
from ._distribution.online import OnlineResult
from ._learners import ranked_words as _parts_that_are_only_loaded  # noqa: F401
from ._sklearn import neg_crps, predict_distribution
from ._systems.adaptive.estimator import AdaptiveCPS
from ._systems.auto import AutoCPS
from ._systems.base import ConformalPredictiveSystem
from ._systems.dempster_hill import DempsterHill
from ._systems.kernel import KernelLSPM
from ._systems.lspm import LSPM
from ._systems.split.estimator import SplitCPS
from ._systems.split.precomputed import Precomputed
from ._systems.transducer import conformal_transducer
from ._systems.universal import UniversalCPS

__all__ = [
    "LSPM",
    "AdaptiveCPS",
    "AutoCPS",
    "Comparison",
    "ConformalPredictiveSystem",
    "DempsterHill",
    "DriftMonitor",
    "Evaluation",
    "KernelLSPM",
    "OnlineResult",
    "Precomputed",
    "PredictiveDistribution",
    "SplitCPS",
    "UniversalCPS",
    "__version__",
    "compare",
    "conformal_transducer",
    "evaluate",
    "neg_crps",
    "predict_distribution",
]

_saving.register_old_modules(sys.modules[__name__])


def __getattr__(name: str) -> ModuleType:
    """Imports the optional parts on first use."""
    if name in ("plots", "testing", "theory"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
