"""The estimator."""

from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike

from ... import _checks, _seeds
from ..._distribution.distribution import PredictiveDistribution
from ..._tables import arrays, frames
from ..._types import Bounds, Floats, Seed, Side, Table, public
from ..adaptive.layout import READER
from ..estimator import Estimator
from .paths import PathSource, joined
from .rows import Layout, Rows, labels_of
from .smoothing import LONGEST_SEASON
from .state import Forecasting, Plan, backtest

_LONGEST_HORIZON = 2000


@public
class Forecaster(Estimator[Forecasting]):
    """Forecasts every series of a long frame, with totals and whole paths.

    Exponential smoothers follow each series, and boosted trees that all series share correct their
    forecasts and learn their spread. Later labels move the quantiles as in `AdaptiveCPS`.

    Parameters
    ----------
    horizon : int
        How many steps ahead to forecast, at most 2,000.
    time : column
        Dates, periods or whole numbers. The step is found from them.
    series : column or list of columns, optional
        What names a row's series, such as a store and a product.
    season : "auto", number, list of up to three numbers, or None
        The lengths of the seasons, in steps. By default the day, the week and the year, as far as
        the step and the history allow. For whole numbers, one of 4, 7, 12, 24 and 52 if it shows.
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Forecasts are clipped to them, and a label outside
        is refused. A series that has never been negative is not forecast to be.
    random_state : int, Generator or None

    Attributes
    ----------
    guarantee : "long-run"
    seasons_ : list of float
        In steps.
    series_ : list
        The names of the series so far. Without `series` there is one, named ``()``.
    n_samples_seen_ : int
        Labelled rows so far.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> months = pd.period_range("2020-01", periods=48, freq="M")
    >>> X = pd.DataFrame({"store": ["north"] * 48 + ["south"] * 48, "month": months.append(months)})
    >>> sales = np.repeat([100, 50], 48) * np.random.default_rng(0).normal(1, 0.01, 96)
    >>> ahead = Forecaster(6, time="month", series="store").fit(X, sales).predict_distribution()
    >>> ahead.sum(by="store").median().round(-2)
    array([600., 300.])
    """

    _state_type = Forecasting
    guarantee = "long-run"

    def __init__(
        self,
        horizon: int,
        *,
        time: Any,
        series: Any = None,
        season: Any = "auto",
        bounds: Bounds = None,
        random_state: Seed = 0,
    ) -> None:
        self.horizon = horizon
        self.time = time
        self.series = series
        self.season = season
        self.bounds = bounds
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike, **keywords: Any) -> Self:
        """Forgets everything, and learns a history.

        Parameters
        ----------
        X : table of n rows, in any order
            Its columns other than `time` and `series` must be known in advance.
        y : array of shape (n,)
            A step with no row, or with NaN, is a gap. It is not taken for 0.

        Returns
        -------
        self

        Examples
        --------
        >>> import numpy as np
        >>> X = {"day": np.arange("2024-01", "2024-03", dtype="datetime64[D]")}
        >>> Forecaster(7, time="day").fit(X, np.arange(60) % 7).seasons_
        [7.0]
        """
        self._refuse_keywords(keywords)
        fitted = Forecasting.fit(*self._read_first(X, y))
        with self._writing():
            self._commit(fitted)
        return self

    def partial_fit(self, X: Table, y: ArrayLike) -> Self:
        """Learns newer rows, and new series. A refused call changes nothing.

        Each label also moves the quantiles of its series, at every horizon. The trees are grown
        again once the history has doubled.

        Parameters
        ----------
        X : table of n rows, each later than the last label of its series
        y : array of shape (n,)

        Returns
        -------
        self

        Examples
        --------
        >>> model = Forecaster(2, time="year").fit({"year": range(2000, 2020)}, range(20))
        >>> model.partial_fit({"year": [2020]}, [20]).predict().round()
        array([21., 22.])
        """
        with self._writing():
            if not self.__sklearn_is_fitted__():
                return self.fit(X, y)
            rows = self._read(self._fitted, X)
            labels = labels_of(X, y, len(rows.ticks), self._fitted.plan.limits)
            self._commit(self._fitted.extended(rows, labels))
        return self

    def predict_distribution(self, X: Table = None) -> PredictiveDistribution:
        """The distributions of these rows, or of the next `horizon` steps of every series.

        Parameters
        ----------
        X : table of m rows, optional
            Needed if a column that is known in advance changes with time.

        Returns
        -------
        PredictiveDistribution
            Indexed by series and time. Without X, it has the steps of each of `series_` in turn.
            Its `sum` and `sample` let errors move together, over steps and over series.

        Examples
        --------
        >>> model = Forecaster(2, time="year").fit({"year": range(2000, 2020)}, range(20))
        >>> model.predict_distribution().to_frame().index.tolist()
        [2020, 2021]
        """
        fitted = self._require_fitted()
        source = fitted.next_steps() if X is None else fitted.at(self._read(fitted, X))
        return _distribution(source, fitted.plan)

    def predict_interval(
        self,
        X: Table = None,
        confidence: ArrayLike = 0.9,
        *,
        side: Side = "both",
        assurance: float | None = None,
    ) -> Floats:
        """Prediction intervals.

        Parameters
        ----------
        X : table of m rows, optional
        confidence : float or list of float
        side : {"both", "lower", "upper"}
        assurance : None
            A long-run guarantee has none.

        Returns
        -------
        array of shape (m, 2), or (m, 2, k) for k levels

        Examples
        --------
        >>> Forecaster(1, time="year").fit({"year": range(30)}, [5] * 30).predict_interval()
        array([[5., 5.]])
        """
        return super().predict_interval(X, confidence, side=side, assurance=assurance)

    def predict(self, X: Table = None) -> Floats:
        """Point forecasts: the means, which add up over steps and series.

        Parameters
        ----------
        X : table of m rows, optional

        Returns
        -------
        array of shape (m,)

        Examples
        --------
        >>> Forecaster(2, time="year").fit({"year": range(30)}, [5] * 30).predict().round(6)
        array([5., 5.])
        """
        return self.predict_distribution(X).mean()

    def backtest(
        self, X: Table, y: ArrayLike, origins: int = 3
    ) -> tuple[PredictiveDistribution, Any]:
        """Forecasts the last steps of a history from earlier ones. This model does not change.

        Each origin is one time for all series, and gets a fit of its own on the rows up to it. A
        series with no label by then is left out.

        Parameters
        ----------
        X : table of n rows, in any order
        y : array of shape (n,)
        origins : int
            They lie `horizon` steps apart, and the last that far before the end.

        Returns
        -------
        dist : PredictiveDistribution
            In the order of origin, series and time.
        labels : pandas.Series, or an array without pandas
            With the same index.

        Examples
        --------
        >>> dist, labels = Forecaster(2, time="year").backtest({"year": range(30)}, range(30))
        >>> labels.index.tolist()
        [24, 25, 26, 27, 28, 29]
        """
        count = _checks.count(origins, "origins", least=1)
        plan, rows, labels = self._read_first(X, y)
        sources, tested = backtest(plan, rows, labels, count)
        dist = _distribution(joined(sources), plan)
        if dist._index is None:
            return dist, labels[tested]
        import pandas as pd

        return dist, pd.Series(labels[tested], dist._index, name=plan.label_name)

    @property
    def n_samples_seen_(self) -> int:
        return self._require_fitted().seen

    @property
    def series_(self) -> list[Any]:
        return list(self._require_fitted().history.names)

    def _read_first(self, X: Table, y: ArrayLike) -> tuple[Plan, Rows, Floats]:
        horizon, limits = (
            _checks.count(self.horizon, "horizon", least=1),
            _checks.limits(self.bounds),
        )
        if horizon > _LONGEST_HORIZON:
            raise ValueError(f"horizon is {horizon:,}; use at most {_LONGEST_HORIZON:,} steps")
        seasons, seed = _seasons(self.season), _seeds.key(self.random_state, "random_state")
        batch, columns = READER.read_first(X)
        labels = labels_of(X, y, arrays.length(batch), limits)
        if not len(labels):
            raise ValueError("X and y have 0 sample(s); give at least one row")
        layout, rows = Layout.of(batch, columns, self.time, self.series)
        name = frames.name_of(y)
        return (
            Plan(horizon, seasons, limits, seed, layout, name if isinstance(name, str) else None),
            rows,
            labels,
        )

    def _read(self, fitted: Forecasting, X: Table) -> Rows:
        layout = fitted.plan.layout
        return layout.read(READER.read_like(X, layout.columns, type(self).__name__))


def _distribution(source: PathSource, plan: Plan) -> PredictiveDistribution:
    return PredictiveDistribution(source, source.index(), plan.label_name)


def _seasons(season: Any) -> list[float] | None:
    if isinstance(season, str) and season == "auto":
        return None
    listed = [] if season is None else season if isinstance(season, list | tuple) else [season]
    if len(listed) > 3 or not all(
        isinstance(own, Real) and (own == 1 or 2 <= float(own) <= LONGEST_SEASON) for own in listed
    ):
        raise ValueError(
            f'season is {season!r:.60}; use "auto", None, or up to three lengths from 2 to '
            f"{LONGEST_SEASON:,} steps"
        )
    return sorted({float(own) for own in listed} - {1.0})
