"""Conformal predictive systems: whole predictive distributions, calibrated exactly.

Start with ``AutoCPS().fit(X, y).predict_distribution(X_new)``. `SplitCPS` calibrates a model of
your own, `Forecaster` forecasts time series, `AdaptiveCPS` calibrates forecasts that you have, and
`evaluate` checks the result.
"""

import sys
from importlib import import_module
from types import ModuleType

from . import _saving
from ._core import __version__
from ._diagnostics.comparison import Comparison, compare
from ._diagnostics.drift import DriftMonitor
from ._diagnostics.evaluation import Evaluation, evaluate
from ._diagnostics.explanation import Explanation, explain
from ._distribution.distribution import PredictiveDistribution
from ._distribution.online import OnlineResult
from ._estimators.adaptive.estimator import AdaptiveCPS
from ._estimators.auto import AutoCPS
from ._estimators.base import ConformalPredictiveSystem
from ._estimators.dempster_hill import DempsterHill
from ._estimators.forecaster.estimator import Forecaster
from ._estimators.kernel import KernelLSPM
from ._estimators.lspm import LSPM
from ._estimators.selector import Selector
from ._estimators.split.estimator import SplitCPS
from ._estimators.split.precomputed import Precomputed
from ._estimators.transducer import conformal_transducer
from ._estimators.universal import UniversalCPS
from ._saving import retired as _parts_that_are_only_loaded  # noqa: F401
from ._sklearn import neg_crps, predict_distribution
from ._warnings import CPSWarning

__all__ = [
    "LSPM",
    "TRUSTED_TYPES",
    "AdaptiveCPS",
    "AutoCPS",
    "CPSWarning",
    "Comparison",
    "ConformalPredictiveSystem",
    "DempsterHill",
    "DriftMonitor",
    "Evaluation",
    "Explanation",
    "Forecaster",
    "KernelLSPM",
    "OnlineResult",
    "Precomputed",
    "PredictiveDistribution",
    "Selector",
    "SplitCPS",
    "UniversalCPS",
    "__version__",
    "compare",
    "conformal_transducer",
    "evaluate",
    "explain",
    "neg_crps",
    "predict_distribution",
]

#: The names of the classes that skops and MLflow must be told to trust.
TRUSTED_TYPES = [
    f"{__name__}.{name}"
    for name in __all__
    if isinstance(found := globals().get(name), type) and not issubclass(found, Warning)
]

_saving.register_old_modules(sys.modules[__name__])


def __getattr__(name: str) -> ModuleType:
    """Imports the optional parts on first use."""
    if name in ("plots", "testing", "theory"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
