"""What every estimator has: scikit-learn's conventions, a lock and pickling."""

import inspect
import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar, Protocol
from weakref import WeakKeyDictionary

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

from .. import _saving
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._distribution.printing import Printout
from .._tables import frames
from .._types import Floats, Guarantee, Side, Table

_LOCKS: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    # The thread that held a lock does not live on in a child.
    os.register_at_fork(after_in_child=_LOCKS.clear)

_COLUMNS_SHOWN = 50
_TAKERS = {
    "sample_weight": "AutoCPS.fit and SplitCPS.fit take it",
    "groups": "AutoCPS and SplitCPS take it",
    "X_target": "AutoCPS.fit and SplitCPS.fit take it",
}


class HasAttributes(Protocol):
    def attributes(self) -> dict[str, Any]: ...


class KeywordError(TypeError, ValueError):
    """A `TypeError` as Python raises for a keyword, and a `ValueError` like all bad input."""


class Estimator[State: HasAttributes](RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """All that is learned is one immutable value. Writers take turns, and readers never wait."""

    guarantee: ClassVar[Guarantee]
    _state_type: ClassVar[type]
    _fitted: State

    def predict_distribution(self, X: Table) -> PredictiveDistribution:
        raise NotImplementedError

    def predict_interval(
        self,
        X: Table,
        confidence: ArrayLike = 0.9,
        *,
        side: Side = "both",
        assurance: float | None = None,
    ) -> Floats:
        """Prediction intervals, of shape (m, 2), or (m, 2, k) for k levels."""
        promise = Promise.checked(side, assurance)
        return self.predict_distribution(X)._interval(confidence, None, promise)

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R² of ``predict``. To judge the distributions, use `evaluate` or `neg_crps`.

        Parameters
        ----------
        X : table of m rows
        y : array of shape (m,)
        sample_weight : array of shape (m,), optional

        Returns
        -------
        float

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X, y = [[x] for x in range(30)], [2 * x + x % 3 for x in range(30)]
        >>> round(LSPM().fit(X, y).score(X, y), 2)
        1.0
        """
        frames.check_aligned(frames.index_of(X), y, "y")
        return float(super().score(X, y, sample_weight))

    def _writing(self) -> threading.RLock:
        return _LOCKS.get(self) or _LOCKS.setdefault(self, threading.RLock())

    def _commit(self, fitted: State) -> None:
        """Publishes what was learned, with its public attributes."""
        before, attributes = self.__dict__.get("_fitted"), fitted.attributes()
        self._fitted = fitted
        self.__dict__.update(attributes)
        for name in before.attributes().keys() - attributes.keys() if before else ():
            self.__dict__.pop(name, None)

    def _require_fitted(self) -> State:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit first"
            ) from None

    def _refuse_keywords(self, keywords: dict[str, Any]) -> None:
        for name in (name for name, value in keywords.items() if value is not None):
            hint = _TAKERS.get(name, "SplitCPS.fit passes such keywords on to its regressor")
            raise KeywordError(f"{type(self).__name__} cannot honour {name} here; {hint}")

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_
        return lambda: diagram() + self._columns_html()

    def _repr_mimebundle_(self, **keywords: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**keywords)
        if "text/html" in bundle:
            bundle["text/html"] += self._columns_html()
        return bundle

    def _columns_html(self) -> str:
        roles: dict[Any, str] = self.__dict__.get("columns_", {})
        shown = list(roles)[:_COLUMNS_SHOWN]
        cells = {"column": list(map(str, shown)), "read as": [roles[name] for name in shown]}
        return (
            Printout.of("columns_", cells, hidden=len(roles) - len(shown)).html() if roles else ""
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        settings = dict(self.__dict__)
        fitted = settings.pop("_fitted", None)
        for name in fitted.attributes() if fitted else ():
            settings.pop(name, None)
        return _saving.save({"settings": settings, "fitted": fitted})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, type(self).__name__) as state:
            # A setting that is newer than the pickle takes its default.
            for name, parameter in inspect.signature(type(self)).parameters.items():
                if parameter.default is not parameter.empty:
                    self.__dict__[name] = parameter.default
            _saving.assign(self, state["settings"])
            if (fitted := state["fitted"]) is not None:
                _saving.expect(fitted, self._state_type, "what was learned")
                _saving.assign(self, {**fitted.attributes(), "_fitted": fitted})
