"""The estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, get_tags

from ..._distribution.distribution import PredictiveDistribution
from ..._distribution.online import OnlineResult, Recorder
from ..._tables import frames
from ..._types import Bounds, Floats, Seed, Side, Table, public
from ..estimator import Estimator
from . import starting
from .layout import READER
from .tracking import IssuedSource, Tracking


@public
class AdaptiveCPS(Estimator[Tracking]):
    """Distributions for forecasts, which stay calibrated as the data drift.

    Rows are in time order. In each series, the share of labels below the quantile at each of
    `levels` tends to that level, on any sequence whose errors stay within a bounded number of
    scales. That is a promise about the long run, and not about any one row.

    Parameters
    ----------
    estimator : cps_rs estimator, regressor or Precomputed, optional
        Makes the forecasts; by default ``AutoCPS()``. It gets all of X, or X without the columns
        of `series` and `delay` if it cannot be fitted with them. `Precomputed`, a function of X
        and a ``FrozenEstimator`` need no training.
    series : column or list of columns, optional
        What names a row's series, such as a store and a horizon. Each adapts by itself, in its
        own units. A new one starts from what the others had learned before the call.
    delay : int or column name
        How many later rows of its series are predicted before a row's label is known. A forecast
        h steps ahead has h − 1.
    levels : list of float, optional
        The levels that are tracked, and so guaranteed. By default every twentieth, and 0.005, 0.01
        and 0.025 from each end. Other quantiles lie on straight lines between and beyond them.
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Distributions are clipped to them, and a label
        outside is refused.
    random_state : int, Generator or None
        Seeds an estimator that has no seed.

    Attributes
    ----------
    guarantee : "long-run"
    estimator_ : regressor
        The fitted estimator.
    levels_ : array
        The tracked levels, sorted.
    series_ : list
        The names of the series so far. Without `series` there is one, named ``()``.
    n_samples_seen_ : int
        Labelled rows so far, but for those of `refit`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from cps_rs import Precomputed
    >>> forecast = np.zeros(3000)
    >>> y = np.random.default_rng(0).normal(size=3000) + np.arange(3000) / 100
    >>> model = AdaptiveCPS(Precomputed()).fit(forecast[:500], y[:500])
    >>> low, high = model.predict_online(forecast[500:], y[500:], confidence=0.9).interval.T
    >>> print(np.mean((low <= y[500:]) & (y[500:] <= high)).round(1))
    0.9
    """

    _state_type = Tracking
    guarantee = "long-run"

    def __init__(
        self,
        estimator: Any = None,
        *,
        series: Any = None,
        delay: int | str = 0,
        levels: ArrayLike | None = None,
        bounds: Bounds = None,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.series = series
        self.delay = delay
        self.levels = levels
        self.bounds = bounds
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, **keywords: Any) -> Self:
        """Forgets everything, and learns a history.

        The first three quarters of each series train the estimator, if it needs training. The
        other rows run as a stream, which `predict_online` or `update` continues.

        Parameters
        ----------
        X : table of n rows, in time order
        y : array of shape (n,)

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.linear_model import LinearRegression
        >>> X = np.arange(100.0)[:, None]
        >>> AdaptiveCPS(LinearRegression()).fit(X, 2 * X[:, 0]).predict([[100.0]]).round(6)
        array([200.])
        """
        self._refuse_keywords(keywords)
        fitted = starting.fit(self, X, y)
        with self._writing():
            self._commit(fitted)
        return self

    def refit(self, X: Table, y: ArrayLike) -> Self:
        """Trains the estimator afresh on all these rows, and keeps what the series have learned.

        Distributions that were issued before can still be given to `update`.

        Parameters
        ----------
        X : table of n rows
        y : array of shape (n,)

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.linear_model import LinearRegression
        >>> X = np.arange(100.0)[:, None]
        >>> model = AdaptiveCPS(LinearRegression()).fit(X, 2 * X[:, 0])
        >>> model.refit(X, 3 * X[:, 0]).estimator_.coef_
        array([3.])
        """
        with self._writing():
            self._commit(starting.refit(self, self._require_fitted(), X, y))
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
        """A backtest: predicts each row in turn, and learns its label once `delay` has passed.

        Labels that are not due by the last row wait for the next call. On an unfitted model whose
        estimator needs training, the first 100 known labels train it, and the rows until then are
        not informative. A call that is refused or interrupted learns nothing.

        Parameters
        ----------
        X : table of m rows, in time order
        y : array of shape (m,)
        confidence : float or list of float, optional
            Also records the prediction intervals at these levels.
        side : {"both", "lower", "upper"}
            "lower" and "upper" spend all the error on that one bound.
        quantiles : float or list of float, optional
            Also records the quantiles at these levels.
        crps : bool
            Also records the CRPS.
        tau : float or array of shape (m,), optional
            Breaks ties in ``pit``. By default it is drawn from `rng`.
        rng : int or Generator, optional

        Returns
        -------
        OnlineResult
            Its ``pit`` values are neither independent nor exactly uniform.

        Examples
        --------
        >>> from cps_rs import Precomputed
        >>> model = AdaptiveCPS(Precomputed(), delay=1)
        >>> result = model.predict_online([5, 5, 5, 5], [4.2, 6.1, 5.5, 3.9], confidence=0.9)
        >>> np.isfinite(result.interval).all(axis=1)
        array([False, False,  True,  True])
        """
        with self._writing():
            before = self.__dict__.get("_fitted")
            fitted, timeline, outputs, labels = starting.backtest(self, before, X, y)
            recorder = Recorder(
                len(labels), fitted.tracker.seen, confidence, crps, tau, rng, side, quantiles
            )
            self._commit(fitted.streamed(timeline, outputs, labels, recorder))
        return replace(recorder.result(), guarantee=self.guarantee)

    def predict_distribution(self, X: Table) -> PredictiveDistribution:
        """Issues a distribution for each row. The model does not change.

        Parameters
        ----------
        X : table of m rows
            The rows of a series are its next steps, in order.

        Returns
        -------
        PredictiveDistribution
            Keep it, or a pickle of it, to give to `update` with the labels.

        Examples
        --------
        >>> from cps_rs import Precomputed
        >>> model = AdaptiveCPS(Precomputed()).fit([5.0] * 300, [4, 5, 5, 6, 5] * 60)
        >>> model.predict_distribution([5.0]).guarantee
        'long-run'
        """
        return self._issue(X)[0]

    def update(self, dist: PredictiveDistribution, y: ArrayLike) -> Self:
        """Learns the labels of distributions that this model issued, in any order.

        A label may come at any time, or never. A row that is among the last 1,000 updates of its
        series is refused, and a refused call changes nothing.

        Parameters
        ----------
        dist : PredictiveDistribution
            From `predict_distribution`, or some rows of it, as in ``dist[known]``.
        y : array of shape (m,), or a number for one row

        Returns
        -------
        self

        Examples
        --------
        >>> from cps_rs import Precomputed
        >>> model = AdaptiveCPS(Precomputed()).fit([5.0, 6.0, 7.0], [5.5, 5.8, 7.9])
        >>> dist = model.predict_distribution([8.0, 9.0])
        >>> model.update(dist[1], 9.4).update(dist[0], 7.7).n_samples_seen_
        5
        """
        with self._writing():
            fitted = self._require_fitted()
            if not (
                isinstance(dist, PredictiveDistribution) and isinstance(dist._source, IssuedSource)
            ):
                raise ValueError(
                    "dist was not issued by AdaptiveCPS; pass what predict_distribution returned, "
                    "or some of its rows, neither shifted nor scaled"
                )
            frames.check_aligned(dist._index, y, "y")
            labels = starting.live_labels(y, len(dist), fitted.limits)
            self._fitted = fitted.updated(dist._source, labels)
        return self

    def predict_interval(
        self,
        X: Table,
        confidence: ArrayLike = 0.9,
        *,
        side: Side = "both",
        assurance: float | None = None,
    ) -> Floats:
        """Prediction intervals. They are guaranteed if both ends are among `levels`.

        Parameters
        ----------
        X : table of m rows
        confidence : float or list of float
        side : {"both", "lower", "upper"}
        assurance : None
            A long-run guarantee has none.

        Returns
        -------
        array of shape (m, 2), or (m, 2, k) for k levels

        Examples
        --------
        >>> from cps_rs import Precomputed
        >>> AdaptiveCPS(Precomputed()).fit([5.0] * 50, [5] * 50).predict_interval([5.0])
        array([[5., 5.]])
        """
        return super().predict_interval(X, confidence, side=side, assurance=assurance)

    def predict(self, X: Table) -> Floats:
        """Point predictions: the medians, which correct the estimator's recent bias.

        Parameters
        ----------
        X : table of m rows

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> from cps_rs import Precomputed
        >>> AdaptiveCPS(Precomputed()).fit([5.0] * 300, [7] * 300).predict([5.0])
        array([7.])
        """
        dist, forecasts = self._issue(X)
        return np.where(dist.informative, dist.median(), forecasts)

    @property
    def n_samples_seen_(self) -> int:
        fitted = self._require_fitted()
        return fitted.tracker.seen + fitted.trained_rows

    @property
    def series_(self) -> list[Any]:
        return self._require_fitted().names.listed()

    def _issue(self, X: Table) -> tuple[PredictiveDistribution, Floats]:
        fitted = self._require_fitted()
        batch = READER.read_like(X, fitted.layout.columns, type(self).__name__)
        outputs = fitted.outputs(batch)
        source = fitted.issue(fitted.layout.series(batch), outputs)
        forecasts = (
            outputs[:, 0] if fitted.limits is None else outputs[:, 0].clip(*fitted.limits[0])
        )
        return PredictiveDistribution(source, frames.index_of(X)), forecasts

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
