"""The methods that all exactly calibrated estimators share."""

from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .. import _checks
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._distribution.online import OnlineResult, Recorder
from .._distribution.source import SystemSource
from .._progress import progress
from .._tables import arrays, frames
from .._types import Bounds, Floats, Seed, Side, Table, public
from . import learning, overlap
from .estimator import Estimator
from .parts import Fitted, Recipe


@public
class ConformalPredictiveSystem(Estimator[Fitted]):
    """The methods and attributes of every estimator whose guarantee is exact.

    Attributes
    ----------
    guarantee : "exact"
        For IID rows, the predicted probability of at most the true label is exactly uniform.
    tuning_indices_ : array of int
        Training rows that chose something, and are therefore not ranked.
    n_samples_seen_ : int
        Training rows so far, tuning rows included.
    effective_rows_ : float
        The ranked rows, or what they are worth if a likelihood ratio weighs them.
    columns_ : dict
        How each column was read: "number", "category", "date" or "unused". Only where the
        estimator reads raw tables itself.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _state_type = Fitted
    guarantee = "exact"
    bounds: Bounds

    def _recipe(self) -> Recipe:
        """The checked settings: all that a system has to define."""
        raise NotImplementedError

    def fit(self, X: Table, y: ArrayLike, **keywords: Any) -> Self:
        """Trains the model on these rows, in place of anything that it learned before.

        Parameters
        ----------
        X : table of n rows
            An array, a data frame or a list of rows.
        y : array of shape (n,)
            The labels: finite numbers.
        **keywords
            Only `AutoCPS` and `SplitCPS` take any; see their ``fit``.

        Returns
        -------
        self

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x] for x in range(30)]
        >>> y = [2 * x + x % 3 for x in range(30)]
        >>> LSPM().fit(X, y).n_samples_seen_
        30
        """
        recipe = self._recipe()
        groups = keywords.pop("groups", None) if recipe.takes_groups else None
        target = keywords.pop("X_target", None) if recipe.takes_target else None
        if not recipe.takes_keywords:
            taken = {"sample_weight"} if recipe.takes_groups else set()
            self._refuse_keywords({name: keywords[name] for name in keywords.keys() - taken})
        rows = self._read_training(X, y, groups, None)
        for name, value in keywords.items():
            frames.check_aligned(frames.index_of(X), value, name)
        if target is not None:
            target = recipe.reader.read_like(target, rows.columns, type(self).__name__)
        given = {name: value for name, value in keywords.items() if value is not None}
        fitted = learning.fit(recipe, rows, given, target)
        if target is not None:
            overlap.warn_of_no_overlap(fitted, rows.batch, target)
        with self._writing():
            self._commit(fitted)
        return self

    def partial_fit(self, X: Table, y: ArrayLike, **keywords: Any) -> Self:
        """Adds rows to those already learned, without choosing any setting again.

        It works on an unfitted model, and a refused call changes nothing.

        Parameters
        ----------
        X : table of n rows
        y : array of shape (n,)
        **keywords
            Only `AutoCPS` and `SplitCPS` take one, ``groups``.

        Returns
        -------
        self

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x] for x in range(30)]
        >>> y = [2 * x + x % 3 for x in range(30)]
        >>> LSPM().fit(X, y).partial_fit([[30]], [60]).n_samples_seen_
        31
        """
        groups = None
        if keywords:
            takes_groups = keywords.get("groups") is None or self._recipe().takes_groups
            groups = keywords.pop("groups", None) if takes_groups else None
            self._refuse_keywords(keywords)
        with self._writing():
            before = self.__dict__.get("_fitted")
            rows = self._read_training(X, y, groups, before)
            *_, after = learning.stream(self._recipe, before, rows, None)
            self._advance(before, after)
        return self

    def predict_online(
        self,
        X: Table,
        y: ArrayLike,
        *,
        confidence: ArrayLike | None = None,
        side: Side = "both",
        quantiles: ArrayLike | None = None,
        crps: bool = False,
        tau: ArrayLike | None = None,
        rng: Seed = None,
    ) -> OnlineResult:
        """For each row in turn: predicts, sees the label, and learns.

        It works on an unfitted model. A refused call learns nothing. After Ctrl-C the model holds
        the first rows of the call, and ``n_samples_seen_`` tells how far it got.

        Parameters
        ----------
        X : table of m rows
        y : array of shape (m,)
        confidence : float or list of float, optional
            Also records the prediction intervals at these levels.
        side : {"both", "lower", "upper"}
            "lower" and "upper" spend all the error on that one bound.
        quantiles : float or list of float, optional
            Also records the quantiles at these levels.
        crps : bool
            Also records the CRPS, the error of each step's whole distribution. That is slower.
        tau : float or array of shape (m,), optional
            The numbers in [0, 1] that break ties. By default they are drawn from `rng`.
        rng : int, Generator or None
            The seed of those numbers.

        Returns
        -------
        OnlineResult
            Each step's ``pit``, the predicted probability of at most the true label, and its
            ``interval``, ``quantiles`` and ``crps`` if asked for.

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x] for x in range(30)]
        >>> y = [2 * x + x % 3 for x in range(30)]
        >>> result = LSPM().predict_online(X, y, confidence=0.9, rng=0)
        >>> result.interval[-1].round().tolist()
        [58.0, 60.0]
        """
        with self._writing(), ExitStack() as stack:
            before = reached = self.__dict__.get("_fitted")
            rows, bar = self._read_training(X, y, None, before), None
            steps, position = len(rows.labels), before.system.seen if before else 0
            recorder = Recorder(steps, position, confidence, crps, tau, rng, side, quantiles)
            try:
                for reached in learning.stream(self._recipe, before, rows, recorder):  # noqa: B007
                    if 0 < recorder.done < steps:
                        if bar is None:
                            bar = stack.enter_context(progress(steps, "predict_online"))
                        bar.update(recorder.done - bar.n)
            except KeyboardInterrupt:
                if reached is not None and reached.system.seen:
                    self._advance(before, reached)
                raise
            assert reached is not None
            self._advance(before, reached)
        return recorder.result()

    def predict(self, X: Table) -> Floats:
        """One number for each row: the regression's prediction, or else the distribution's mean.

        Parameters
        ----------
        X : table of m rows
            With the columns of the training table.

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x] for x in range(30)]
        >>> y = [2 * x + x % 3 for x in range(30)]
        >>> LSPM().fit(X, y).predict([[10]]).round().tolist()
        [21.0]
        """
        fitted = self._require_fitted()
        if fitted.encoder is None:
            return self.predict_distribution(X).mean()
        batch = self._read_test(X, fitted)
        out = fitted.encoder.predict(batch, fitted.system) if arrays.length(batch) else np.empty(0)
        return out if fitted.limits is None else out.clip(*fitted.limits[0])

    def predict_distribution(self, X: Table) -> PredictiveDistribution:
        """The predictive distribution of each row's label.

        Parameters
        ----------
        X : table of m rows
            With the columns of the training table.

        Returns
        -------
        PredictiveDistribution
            Of m rows. It gives intervals, quantiles and probabilities, and later fitting does not
            change it.

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x] for x in range(30)]
        >>> y = [2 * x + x % 3 for x in range(30)]
        >>> dist = LSPM().fit(X, y).predict_distribution([[10]])
        >>> dist.median().round().tolist()
        [21.0]
        """
        fitted = self._require_fitted()
        batch = self._read_test(X, fitted)
        source = self._source(batch, fitted)
        if source.objects is batch:
            source.objects = source.objects.copy()
        if fitted.encoder is not None and len(source):
            source.names = fitted.encoder.bin_names(batch)
        return PredictiveDistribution(source, frames.index_of(X), fitted.label_name)

    def predict_interval(
        self,
        X: Table,
        confidence: ArrayLike = 0.9,
        *,
        side: Side = "both",
        assurance: float | None = None,
    ) -> Floats:
        """For each row, an interval that holds its label with at least the given probability.

        Parameters
        ----------
        X : table of m rows
            With the columns of the training table.
        confidence : float or list of k floats
            Between 0 and 1.
        side : {"both", "lower", "upper"}
            "lower" and "upper" spend all the error on that one bound.
        assurance : float, optional
            The probability that this fitted model covers at least `confidence`.

        Returns
        -------
        array of shape (m, 2), or (m, 2, k)
            The lower and upper ends. They are infinite if the training rows are too few.

        Examples
        --------
        >>> from cps_rs import LSPM
        >>> X = [[x] for x in range(30)]
        >>> y = [2 * x + x % 3 for x in range(30)]
        >>> LSPM().fit(X, y).predict_interval([[10]], 0.9).round().tolist()
        [[20.0, 22.0]]
        """
        fitted, promise = self._require_fitted(), Promise.checked(side, assurance)
        source = self._source(self._read_test(X, fitted), fitted)
        return PredictiveDistribution(source)._interval(confidence, None, promise)

    @property
    def n_samples_seen_(self) -> int:
        fitted = self._require_fitted()
        return fitted.system.seen + fitted.passed_over

    @property
    def effective_rows_(self) -> float:
        fitted = self._require_fitted()
        ranked = fitted.system.seen - len(fitted.tuning_indices)
        return float(
            ranked if fitted.system.effective_rows is None else fitted.system.effective_rows
        )

    def _read_like(self, X: Table, fitted: Fitted) -> Table:
        reader = (fitted.encoder or self._recipe()).reader
        return reader.read_like(X, fitted.columns, type(self).__name__)

    def _read_training(
        self, X: Table, y: Any, groups: Any, fitted: Fitted | None
    ) -> learning.CheckedRows:
        if fitted is not None:
            batch = self._read_like(X, fitted)
            return learning.CheckedRows.read(X, y, groups, batch, fitted.columns, fitted.limits)
        batch, columns = self._recipe().reader.read_first(X)
        rows = learning.CheckedRows.read(X, y, groups, batch, columns, _checks.limits(self.bounds))
        if not len(rows.labels):
            raise ValueError("X and y have 0 sample(s); give at least one row")
        return rows

    def _read_test(self, X: Table, fitted: Fitted) -> Table:
        batch = self._read_like(X, fitted)
        return np.empty((1, 0)) if batch is None else batch

    def _objects(self, batch: Table, fitted: Fitted) -> Floats:
        count = arrays.length(batch)
        if fitted.encoder is None or not count:
            return np.empty((count, fitted.system.width))
        return fitted.encoder.encode(batch, fitted.system)

    def _source(self, batch: Table, fitted: Fitted) -> SystemSource:
        objects = self._objects(batch, fitted)
        return SystemSource(
            fitted.system,
            objects,
            fitted.limits,
            dependence=None if fitted.known_groups is None else "groups",
            within=tuple(own.membership(batch) for own in fitted.within if len(objects)),
            assures_by_labels=fitted.encoder is not None and fitted.encoder.assures_by_labels,
        )

    def _advance(self, before: Fitted | None, after: Fitted) -> None:
        if before is not None and before.tuning_indices is after.tuning_indices:
            self._fitted = after
        else:
            self._commit(after)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
