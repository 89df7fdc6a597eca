"""The predictive distribution that every estimator returns."""

import math
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _saving, _seeds
from .._core import Question
from .._tables import arrays, frames
from .._types import Axes, DataFrame, Floats, Guarantee, Indices, Mask, Seed, Side, public
from . import display, intervals, printing, totals
from .intervals import Promise
from .mapped import UNLIMITED, Affine, MappedSource
from .source import Source


@public
class PredictiveDistribution(printing.Tabular):
    """The predictive distributions of the labels of m rows.

    Q(y, τ) is a row's probability of a label below y. It is a staircase, and τ in [0, 1] breaks
    ties: it picks a value between the lowest and highest possible rank.

    Get one from an estimator's ``predict_distribution``. It is lazy, so that no m × n matrix is
    made unless you call `breakpoints`, and immutable, so that later fitting does not change it.
    It has a length, and indexing it gives the distributions of some rows. ``dist + a``,
    ``dist - a``, ``dist * b`` and ``dist / b`` shift and scale the label, for b above 0. Each
    operand is a scalar or has one value per row.

    Labels ``y`` are a scalar or have shape (m,), giving (m,); or they have shape (m, k) or (1, k),
    giving (m, k). Levels are a scalar, giving (m,); or a list of k for all rows, or (m, k), giving
    (m, k). ``tau`` is a scalar or has shape (m,).

    There are two kinds of answer. `interval`, `cdf`, `sf`, `quantile`, `median`, `pit`,
    `breakpoints` and `masses` are *guaranteed*: they come from Q's exact ranks. `mean`, `std`,
    `var`, `expect`, `tail_mean`, `sample`, `crps` and `sum` are *estimated*: they come from the
    `crisp` distribution.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
    >>> dist.interval(0.9)
    (array([1.]), array([19.]))
    >>> dist.quantile([0.25, 0.75])
    array([[ 5., 15.]])
    """

    __slots__ = ("_index", "_label_name", "_source")
    # NumPy and pandas then leave `array * dist` to this class.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    def __init__(self, *parts: Any, **named: Any) -> None:
        if not parts or not isinstance(parts[0], Source):
            raise TypeError(
                "a PredictiveDistribution is not built by hand; call an estimator's "
                "predict_distribution. For forecasts that you hold as arrays, fit "
                "SplitCPS(Precomputed(), output=...)"
            )
        self._source: Source = parts[0]
        self._index: Any = parts[1] if len(parts) > 1 else None
        self._label_name: str | None = parts[2] if len(parts) > 2 else None

    def cdf(self, y: ArrayLike, tau: ArrayLike | None = None) -> Floats:
        """The probability that the label is at most `y`.

        Parameters
        ----------
        y : float, or array of shape (m,), (m, k) or (1, k)
            Values of the label.
        tau : float or array of shape (m,), optional
            Breaks ties, from 0 for the lowest possible rank to 1 for the highest.

        Returns
        -------
        array of shape (m,) or (m, k)
            Q(y, τ). With no `tau`, Q just above `y` at τ = ½.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.cdf(5)
        array([0.275])
        """
        return self._at_labels(Question.CDF, self._thresholds(y), tau)[:, 0]

    def sf(self, y: ArrayLike, tau: ArrayLike | None = None) -> Floats:
        """The probability that the label is more than `y`.

        Parameters
        ----------
        y : float, or array of shape (m,), (m, k) or (1, k)
            Values of the label.
        tau : float or array of shape (m,), optional
            Breaks ties, from 0 for the lowest possible rank to 1 for the highest.

        Returns
        -------
        array of shape (m,) or (m, k)
            1 minus `cdf`.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.sf(15)
        array([0.225])
        """
        return self._at_labels(Question.SF, self._thresholds(y), tau)[:, 0]

    def cdf_bounds(self, y: ArrayLike) -> tuple[Floats, Floats]:
        """The lowest and highest value that `cdf` takes as ties are broken.

        Parameters
        ----------
        y : float, or array of shape (m,), (m, k) or (1, k)
            Values of the label.

        Returns
        -------
        low, high : arrays of shape (m,) or (m, k)
            Q(y, 0) and Q(y, 1).

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.cdf_bounds(5.5)
        (array([0.25]), array([0.3]))
        """
        bounds = self._at_labels(Question.CDF_BOUNDS, self._thresholds(y))
        return bounds[:, 0], bounds[:, 1]

    def pit(self, y: ArrayLike, rng: Seed = None) -> Floats:
        """The probability integral transform: `cdf` with ties broken at random.

        At the true labels it is exactly uniform, if the `guarantee` is "exact".

        Parameters
        ----------
        y : float, or array of shape (m,), (m, k) or (1, k)
            Values of the label.
        rng : int or Generator, optional
            Makes the draws repeatable.

        Returns
        -------
        array of shape (m,) or (m, k)
            Q(y, τ), with a fresh uniform τ for each value.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> bool(0.25 <= dist.pit(5.5, rng=0)[0] <= 0.3)
        True
        """
        labels = self._labels(y)
        values = self._label_matrix(labels)
        taus = self._source.origin.drawn(values.shape[1], rng, _seeds.Purpose.TAU)
        return _shaped(self._source.ask(Question.CDF, values, taus), labels.ndim == 2)[:, 0]

    def quantile(self, q: ArrayLike, tau: ArrayLike = 0.5) -> Floats:
        """The least label at which `cdf` reaches `q`.

        Parameters
        ----------
        q : float, list of k, or array of shape (m, k)
            Levels between 0 and 1.
        tau : float or array of shape (m,)
            Breaks ties, from 0 for the lowest possible rank to 1 for the highest.

        Returns
        -------
        array of shape (m,) or (m, k)
            One of the `breakpoints`, or infinite where the training rows are too few to say.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.quantile([0.01, 0.25, 0.75])
        array([[-inf,   5.,  15.]])
        """
        return self._at_levels(Question.QUANTILE, q, "q", tau)[:, 0]

    def median(self) -> Floats:
        """The quantile at 0.5.

        Returns
        -------
        array of shape (m,)
            Infinite for a row that is not `informative`.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.median()
        array([10.])
        """
        return self.quantile(0.5)

    def interval(
        self,
        confidence: ArrayLike = 0.9,
        tau: ArrayLike | None = None,
        side: Side = "both",
        *,
        assurance: float | None = None,
    ) -> tuple[Floats, Floats]:
        """The closed prediction interval, as a pair ``low, high``.

        For a model with ``within``, it covers as stated in every group of each of those columns.

        Parameters
        ----------
        confidence : float or array
            The least probability with which the interval holds the label.
        tau : float or array, optional
            By default the interval is the union over τ, which never under-covers. With a uniform
            `tau`, it is the closure of the set that covers exactly, or (+∞, −∞) if that is empty.
        side : {"both", "lower", "upper"}
            "lower" and "upper" spend all the error on that one bound.
        assurance : float, optional
            With this probability over the training set, this fitted model covers at least
            `confidence`: in each bin, or in all groups of ``within`` at once. For `AutoCPS`,
            `SplitCPS` and `DempsterHill`, without a shift.

        Returns
        -------
        low, high : arrays of shape (m,) or (m, k)
            An end is infinite if the training rows are too few for this confidence.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.interval(0.8)
        (array([2.]), array([18.]))
        >>> dist.interval(0.8, side="upper")
        (array([-inf]), array([16.]))
        """
        ends = self._interval(confidence, tau, Promise.checked(side, assurance))
        return ends[:, 0], ends[:, 1]

    def mean(self) -> Floats:
        """The mean of the crisp distribution.

        Returns
        -------
        array of shape (m,)
            Always finite.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 2, 3, 6]).predict_distribution(None)
        >>> dist.mean()
        array([3.])
        """
        return self._source.ask(Question.MEAN)[:, 0, 0]

    def std(self) -> Floats:
        """The standard deviation of the crisp distribution.

        Returns
        -------
        array of shape (m,)
            In the label's units.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 5]).predict_distribution(None)
        >>> dist.std()
        array([2.])
        """
        return self._source.ask(Question.STD)[:, 0, 0]

    def var(self) -> Floats:
        """The variance of the crisp distribution.

        Returns
        -------
        array of shape (m,)
            The square of `std`.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 5]).predict_distribution(None)
        >>> dist.var()
        array([4.])
        """
        return self.std() ** 2

    def tail_mean(self, q: ArrayLike, side: Literal["upper", "lower"] = "upper") -> Floats:
        """The crisp mean above the `q`-quantile, or below it: the expected shortfall.

        Parameters
        ----------
        q : float, list of k, or array of shape (m, k)
            Levels between 0 and 1.
        side : {"upper", "lower"}
            "upper" averages the highest 1 − q of the probability, and "lower" the lowest q. A label
            that straddles the quantile counts in part.

        Returns
        -------
        array of shape (m,) or (m, k)
            Infinite past Q's last step, if the `crisp` distribution has no tails.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 2, 3, 6]).predict_distribution(None)
        >>> dist.tail_mean(0.5), dist.tail_mean(0.5, side="lower")
        (array([4.5]), array([1.5]))
        """
        is_upper = _checks.choice(side, "side", ("upper", "lower")) == "upper"
        question = Question.UPPER_MEAN if is_upper else Question.LOWER_MEAN
        return self._at_levels(question, q, "q", None)[:, 0]

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of the crisp distribution. Lower is better.

        Parameters
        ----------
        y : float, or array of shape (m,), (m, k) or (1, k)
            The true labels.

        Returns
        -------
        array of shape (m,) or (m, k)
            In the label's units. For a forecast of one point, it would be the absolute error.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 5]).predict_distribution(None)
        >>> dist.crps(3)
        array([1.])
        """
        return self._at_labels(Question.CRPS, self._labels(y))[:, 0]

    def expect(self, f: Callable[..., ArrayLike], args: Sequence[ArrayLike] = ()) -> Floats:
        """The expectation of ``f(label, *args)`` under the crisp distribution.

        Parameters
        ----------
        f : function
            It is called with vectors of labels from several rows at once, and must act on each
            element alone, as NumPy's functions do.
        args : tuple
            Further arguments of `f`, each a scalar or with one value per row.

        Returns
        -------
        array of shape (m,)
            The mean of `f` over each row's possible labels.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 2, 3, 6]).predict_distribution(None)
        >>> dist[[0, 0]].expect(np.minimum, args=([2, 10],))  # sales, for two sizes of stock
        array([1.75, 3.  ])
        """
        if not isinstance(args, tuple | list):
            raise ValueError("args must be a tuple, as in args=(price,)")
        for argument in args:
            frames.check_aligned(self._index, argument, "args")
        columns = [self._column(np.asarray(argument), "each of args") for argument in args]

        def mapped(labels: Floats, rows: Indices) -> Floats:
            own = (column[rows % len(column)].repeat(labels.shape[1]) for column in columns)
            values = arrays.floats(f(labels.reshape(-1), *own), "f(y)")
            if values.shape not in ((), (labels.size,)):
                raise ValueError(f"f gave shape {values.shape}; return one number for each label")
            return values.reshape(labels.shape) if values.ndim else np.full(labels.shape, values)

        hint = "make f return a number for every possible label"
        with np.errstate(invalid="ignore"):
            return arrays.within(self._source.expect(mapped), "E f(y)", -np.inf, np.inf, hint)

    def sample(self, size: int, rng: Seed = None) -> Floats:
        """Independent draws from each row's crisp distribution.

        The rows of a table are drawn independently too. For their total, use `sum`.

        Parameters
        ----------
        size : int
            The number of draws for each row.
        rng : int or Generator, optional
            Makes the draws repeatable.

        Returns
        -------
        array of shape (m, size)
            The labels drawn.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.sample(1000, rng=0).shape
        (1, 1000)
        """
        uniforms = self._source.uniforms(_checks.count(size, "size"), rng)
        return self._source.ask(Question.SAMPLE, uniforms)[:, 0]

    def sum(self, by: Any = None) -> PredictiveDistribution:
        """The distribution of the rows' total, found by simulation.

        It allows for the model's own error, which all rows share. It has no guarantee.

        Parameters
        ----------
        by : column name or list of them, optional
            For a `Forecaster` alone: a total for each value of these series or time columns.

        Returns
        -------
        PredictiveDistribution
            Of one row, or of one for each value of `by`.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> model = DempsterHill().fit(None, [0, 0, 0, 100] * 250)
        >>> total = model.predict_distribution([[0]] * 400).sum()
        >>> total.quantile([0.05, 0.95]).round(-3)
        array([[ 8000., 12000.]])
        """
        source, index = self._source.total(by, self._source) or (
            totals.of_independent_rows(self._source, by),
            None,
        )
        return PredictiveDistribution(source, index, self._label_name)

    def breakpoints(self) -> Floats:
        """The labels at which Q steps up.

        Returns
        -------
        array of shape (m, k)
            Sorted, with repeats. Shorter rows end in NaN. `clip` does not move them.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 2, 3, 6]).predict_distribution(None)
        >>> dist.breakpoints()
        array([[1., 2., 3., 6.]])
        """
        return self._listed(Question.BREAKPOINTS)

    def masses(self) -> Floats:
        """The height of Q's step at each of `breakpoints`.

        A row's masses add up to 1. After `clip`, the mass of a breakpoint beyond a bound lies at
        that bound, and likewise where a target's ``QuantileTransformer`` levels off. Any other
        infinite breakpoint has none. A row that is not `informative` has none at all.

        Returns
        -------
        array of shape (m, k)
            Shaped like `breakpoints`, with NaN in the same places.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, [1, 2, 3, 6]).predict_distribution(None)
        >>> dist.masses()
        array([[0.25, 0.25, 0.25, 0.25]])
        """
        return self._listed(Question.MASSES)

    @property
    def crisp(self) -> PredictiveDistribution:
        """The distribution that `mean` and the other estimates describe. It has no guarantee.

        For `AutoCPS` and the default `SplitCPS`, it is the best estimate from all rows, and has
        tails. For the others it is Q's steps, rescaled to add up to 1.
        """
        return self._with(self._source.crisp())

    @property
    def informative(self) -> Mask:
        """False for rows that the training set says nothing about, such as a new category."""
        return self._source.ask(Question.INFORMATIVE)[:, 0, 0].astype(bool)

    @property
    def monotone(self) -> Mask:
        """False for rows whose Q is not increasing in y."""
        return self._source.ask(Question.MONOTONE)[:, 0, 0].astype(bool)

    @property
    def guarantee(self) -> Guarantee | None:
        """What the model that made it promises: "exact" or "long-run". None for an estimate."""
        return self._source.origin.guarantee

    def clip(
        self, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> PredictiveDistribution:
        """The distributions of labels that are known to lie within bounds.

        Q is unchanged between the bounds, 0 below and 1 above. Quantiles, intervals and the crisp
        distribution are clipped; the breakpoints stay.

        Parameters
        ----------
        lower, upper : float or array of shape (m,), optional
            The least and the greatest possible label.

        Returns
        -------
        PredictiveDistribution
            A new distribution. This one does not change.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.clip(lower=4).interval(0.9)
        (array([4.]), array([19.]))
        """
        hint = "use a finite bound, or None"
        frames.check_aligned(self._index, lower, "lower")
        frames.check_aligned(self._index, upper, "upper")
        low = -np.inf if lower is None else lower
        high = np.inf if upper is None else upper
        low = self._column(arrays.within(low, "lower", -np.inf, arrays.LARGEST, hint), "lower")
        high = self._column(arrays.within(high, "upper", -arrays.LARGEST, np.inf, hint), "upper")
        if np.any(low > high):
            raise ValueError(f"lower exceeds upper at row {np.argmax(low > high)}; swap them")
        limits = np.hstack(np.broadcast_arrays(low, high))
        return self._with(self._source.clipped(limits))

    def plot(self, ax: Axes | None = None, tau: float | None = None) -> Axes:
        """Draws the band between the two `cdf_bounds`, for each of up to 10 rows.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default, those of a new figure.
        tau : float, optional
            Also draws the line of `cdf` with ties broken so.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.plot().get_ylabel()
        'cumulative probability'
        """
        axes: Axes = import_module("cps_rs.plots").distribution(self, ax=ax, tau=tau)
        return axes

    def to_dict(
        self,
        quantiles: ArrayLike = (),
        confidence: ArrayLike = 0.9,
        *,
        side: Side = "both",
        assurance: float | None = None,
    ) -> dict[str, Floats]:
        """The columns of `to_frame`, without pandas.

        Parameters
        ----------
        quantiles : list of float
            Adds a column for each level, named like "q0.25".
        confidence : float or list of float
            The level of the columns "lower" and "upper". A list gives names like "lower_90".
        side, assurance
            As in `interval`.

        Returns
        -------
        dict of arrays of shape (m,)
            As ``polars.DataFrame`` and ``pyarrow.table`` take it.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.to_dict()
        {'median': array([10.]), 'lower': array([1.]), 'upper': array([19.])}
        """
        levels = arrays.probabilities(confidence, "confidence")
        columns = {"median": self.median()}
        for level in levels.ravel():
            suffix = f"_{100 * level:.10g}" * bool(levels.ndim)
            ends = self.interval(level, side=side, assurance=assurance)
            columns["lower" + suffix], columns["upper" + suffix] = ends
        levels = arrays.probabilities(quantiles, "quantiles").ravel()
        found = self.quantile(levels).T
        return columns | {f"q{level:.10g}": own for level, own in zip(levels, found, strict=True)}

    def to_frame(
        self,
        quantiles: ArrayLike = (),
        confidence: ArrayLike = 0.9,
        *,
        side: Side = "both",
        assurance: float | None = None,
    ) -> DataFrame:
        """A table of the median, the interval's ends and any quantiles.

        Parameters
        ----------
        quantiles : list of float
            Adds a column for each level, named like "q0.25".
        confidence : float or list of float
            The level of the columns "lower" and "upper". A list gives names like "lower_90".
        side, assurance
            As in `interval`.

        Returns
        -------
        pandas.DataFrame
            One row for each row of X, with X's index if it had one.

        Examples
        --------
        >>> from cps_rs import DempsterHill
        >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
        >>> dist.to_frame(quantiles=[0.25])
           median  lower  upper  q0.25
        0    10.0    1.0   19.0    5.0
        """
        import pandas as pd

        columns = self.to_dict(quantiles, confidence, side=side, assurance=assurance)
        return pd.DataFrame(columns, index=self._index)

    def __add__(self, shift: ArrayLike) -> PredictiveDistribution:
        return self._moved(shift=self._operand(shift, "the shift"))

    def __sub__(self, shift: ArrayLike) -> PredictiveDistribution:
        return self._moved(shift=-self._operand(shift, "the shift"))

    def __mul__(self, factor: ArrayLike) -> PredictiveDistribution:
        return self._moved(factor=self._operand(factor, "the factor", positive=True))

    def __truediv__(self, divisor: ArrayLike) -> PredictiveDistribution:
        return self._moved(divisor=self._operand(divisor, "the divisor", positive=True))

    __radd__, __rmul__ = __add__, __mul__

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "a PredictiveDistribution can be shifted, and scaled by positive numbers. For anything "
            "else, first ask it for numbers: median(), mean(), sf(y), expect(f) or to_frame()"
        )

    __neg__ = __abs__ = __pow__ = __rpow__ = __rsub__ = __rtruediv__ = __float__ = _refuse
    __floordiv__ = __mod__ = __matmul__ = __lt__ = __le__ = __gt__ = __ge__ = __array__ = _refuse

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, rows: Any) -> PredictiveDistribution:
        if not isinstance(rows, slice):
            rows = np.asarray(frames.aligned_mask(self._index, rows))
            if rows.ndim > 1 or (rows.size and rows.dtype.kind not in "biu"):
                raise IndexError("index a distribution with a position, a slice, a list or a mask")
            if (
                rows.size
                and rows.dtype != bool
                and not -len(self) <= rows.min() <= rows.max() < len(self)
            ):
                raise IndexError(f"a position is out of range for {len(self)} rows")
            rows = np.atleast_1d(rows if rows.size else rows.astype(np.intp))
        index = None if self._index is None else self._index[rows]
        return PredictiveDistribution(self._source.take(rows), index, self._label_name)

    def __iter__(self) -> Iterator[PredictiveDistribution]:
        return (self[row] for row in range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        state = {"source": self._source, "index": self._index, "label_name": self._label_name}
        return _saving.save(state)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, "PredictiveDistribution") as state:
            self._source, self._index = state["source"], state["index"]
            self._label_name = state.get("label_name")
            _saving.expect(
                (self._source, self._label_name), tuple[Source, str | None], "the source"
            )
            _saving.require(self._index is None or len(self._index) == len(self), "index and rows")

    def _table(self) -> printing.Printout:
        return display.preview(self)

    def _shortage(self, confidence: float, promise: Promise) -> list[str]:
        return display.shortage(self, confidence, promise)

    def _with(self, source: Source) -> PredictiveDistribution:
        """The same rows and label, answered by another source."""
        return PredictiveDistribution(source, self._index, self._label_name)

    def _interval(self, confidence: ArrayLike, tau: ArrayLike | None, promise: Promise) -> Floats:
        levels, has_many = self._levels(confidence, "confidence")
        return _shaped(intervals.ends(self._source, levels, self._taus(tau), promise), has_many)

    def _listed(self, question: Question) -> Floats:
        origin = self._source.origin
        width = origin.system.most_breakpoints
        if origin.is_crisp:
            width = max(
                width * (not origin.system.is_estimating),
                int(origin.ask(Question.ATOM_COUNT).max(initial=0)),
            )
        listed = self._source.ask(question, width=width)[:, 0]
        if listed.size and np.isnan(listed[:, -1]).all():
            listed = listed[:, : np.count_nonzero(~np.isnan(np.fmax.reduce(listed)))]
        return listed

    def _operand(self, given: Any, name: str, positive: bool = False) -> Floats:
        if isinstance(given, PredictiveDistribution):
            raise TypeError(
                "distributions cannot be combined, since that takes the dependence between their "
                "labels; for the total of the rows, call sum()"
            )
        frames.check_aligned(self._index, given, name)
        least = math.ulp(0.0) if positive else -arrays.LARGEST_LABEL
        hint = "it must be finite" + " and above 0" * positive
        return self._column(
            arrays.within(given, name, least, arrays.LARGEST_LABEL, hint), name
        ).copy()

    def _moved(self, **changed: Floats) -> PredictiveDistribution:
        one = np.ones((1, 1))
        # The result is another quantity, so it does not keep the label's name.
        label_map = Affine(**{"shift": 0 * one, "factor": one, "divisor": one, **changed})
        return PredictiveDistribution(MappedSource(self._source, label_map, UNLIMITED), self._index)

    def _labels(self, y: ArrayLike) -> Floats:
        frames.check_aligned(self._index, y, "y")
        return arrays.observed(y)

    def _thresholds(self, y: ArrayLike) -> Floats:
        """Infinite thresholds are allowed, because quantiles can be infinite."""
        frames.check_aligned(self._index, y, "y")
        return arrays.within(y, "y", -np.inf, np.inf, "drop that row, or fill in a value")

    def _at_labels(
        self, question: Question, labels: Floats, tau: ArrayLike | None = None
    ) -> Floats:
        out = self._source.ask(question, self._label_matrix(labels), self._taus(tau))
        return _shaped(out, labels.ndim == 2)

    def _at_levels(self, question: Question, given: ArrayLike, name: str, tau: Any) -> Floats:
        levels, has_many = self._levels(given, name)
        return _shaped(self._source.ask(question, levels, self._taus(tau)), has_many)

    def _levels(self, given: ArrayLike, name: str) -> tuple[Floats, bool]:
        levels = arrays.probabilities(given, name)
        values = levels.reshape(1, levels.size) if levels.ndim < 2 else self._matrix(levels, name)
        return values, levels.ndim > 0

    def _taus(self, tau: ArrayLike | None) -> Floats | None:
        return None if tau is None else self._column(arrays.probabilities(tau, "tau"), "tau")

    def _label_matrix(self, labels: Floats) -> Floats:
        if labels.ndim < 2:
            return self._column(labels, "y", ", or shape (1, k) for the same k labels in every row")
        return self._matrix(labels, "y")

    def _column(self, array: Floats, name: str, otherwise: str = "") -> Floats:
        if array.shape not in ((), (len(self),)):
            raise ValueError(
                f"{name} has shape {array.shape}; give a scalar, or one value for each of the "
                f"{len(self)} rows{otherwise}"
            )
        return array.reshape(array.size, 1)

    def _matrix(self, array: Floats, name: str) -> Floats:
        if array.ndim != 2 or len(array) not in (1, len(self)):
            raise ValueError(f"{name} has shape {array.shape}; give ({len(self)}, k) or (1, k)")
        return array


def _shaped(answers: Floats, has_many: bool) -> Floats:
    return answers if has_many else answers[:, :, 0]
