"""The predictive distribution that every estimator returns."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _saving
from .._core import Question
from .._input import arrays, checks, frames, seeds
from .._types import Floats, Guarantee, Indices, Mask, Seed, public
from . import drawing
from .mapped import UNLIMITED, Affine, MappedSource
from .source import Source, allocate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SIDES = {"both": Question.INTERVAL, "lower": Question.LOWER_BOUND, "upper": Question.UPPER_BOUND}


@public
class PredictiveDistribution:
    """Conformal predictive distributions Q(y, τ) for a batch of m objects.

    Get one from an estimator's ``predict_distribution``. It is lazy, so that no m × n matrix is
    made unless you call `breakpoints`, and immutable, so that later fitting does not change it.
    It has a length, and indexing it gives the distributions of some rows.

    Labels ``y`` are a scalar or have shape (m,), giving (m,); or they have shape (m, k) or (1, k),
    giving (m, k). Levels are a scalar, giving (m,); or a list of k for all rows, or (m, k), giving
    (m, k). ``tau`` is a scalar or has shape (m,).

    `mean`, `std`, `expect`, `sample` and `crps` describe the *crisp* distribution: Q(y+, ½),
    rescaled to run from 0 to 1. For a row that is not `informative`, that is the training labels.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution(None)
    >>> dist.interval(0.9)
    (array([1.]), array([19.]))
    >>> dist.quantile([0.25, 0.75])
    array([[ 5., 15.]])
    """

    __slots__ = ("_index", "_source")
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

    def cdf(self, y: ArrayLike, tau: ArrayLike | None = None) -> Floats:
        """Q(y, τ). With no `tau`, the right limit Q(y+, ½): the probability of at most `y`."""
        return self._at_labels(Question.CDF, self._thresholds(y), tau)[:, 0]

    def sf(self, y: ArrayLike, tau: ArrayLike | None = None) -> Floats:
        """1 − Q(y, τ). With no `tau`, the probability of more than `y`."""
        return self._at_labels(Question.SF, self._thresholds(y), tau)[:, 0]

    def cdf_bounds(self, y: ArrayLike) -> tuple[Floats, Floats]:
        """The pair Q(y, 0), Q(y, 1)."""
        bounds = self._at_labels(Question.CDF_BOUNDS, self._thresholds(y))
        return bounds[:, 0], bounds[:, 1]

    def pit(self, y: ArrayLike, rng: Seed = None) -> Floats:
        """Q(y, τ) with a fresh uniform τ for each value: exactly uniform at the true labels."""
        labels = self._labels(y)
        values = self._label_matrix(labels)
        taus = self._uniforms(values.shape[1], rng, seeds.Purpose.TAU)
        return _shaped(self._source.ask(Question.CDF, values, taus), labels.ndim == 2)[:, 0]

    def quantile(self, q: ArrayLike, tau: ArrayLike = 0.5) -> Floats:
        """inf {y : Q(y, τ) ≥ q}: a breakpoint, or infinite where the data cannot say."""
        return self._at_levels(Question.QUANTILE, q, "q", tau)[:, 0]

    def median(self) -> Floats:
        """The quantile at 0.5."""
        return self.quantile(0.5)

    def interval(
        self,
        confidence: ArrayLike = 0.9,
        tau: ArrayLike | None = None,
        side: Literal["both", "lower", "upper"] = "both",
    ) -> tuple[Floats, Floats]:
        """The closed prediction interval, as a pair ``low, high``.

        Parameters
        ----------
        confidence : float or array
            The least probability with which the interval holds the label.
        tau : float or array, optional
            By default the interval is the union over τ, which never under-covers. With a uniform
            `tau`, it is the closure of the set that covers exactly, or (+∞, −∞) if that is empty.
        side : {"both", "lower", "upper"}
            "lower" and "upper" spend all the error on that one bound.
        """
        ends = self._interval(confidence, tau, side)
        return ends[:, 0], ends[:, 1]

    def mean(self) -> Floats:
        """The mean of the crisp distribution."""
        return self._source.ask(Question.MEAN)[:, 0, 0]

    def std(self) -> Floats:
        """The standard deviation of the crisp distribution."""
        return self._source.ask(Question.STD)[:, 0, 0]

    def var(self) -> Floats:
        """The variance of the crisp distribution."""
        return self.std() ** 2

    def tail_mean(self, q: ArrayLike, side: Literal["upper", "lower"] = "upper") -> Floats:
        """The crisp mean above the `q`-quantile, or below it: the expected shortfall."""
        is_upper = checks.choice(side, "side", ("upper", "lower")) == "upper"
        question = Question.UPPER_MEAN if is_upper else Question.LOWER_MEAN
        return self._at_levels(question, q, "q", None)[:, 0]

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of the crisp distribution. Lower is better."""
        return self._at_labels(Question.CRPS, self._labels(y))[:, 0]

    def expect(self, f: Callable[..., ArrayLike], args: Sequence[ArrayLike] = ()) -> Floats:
        """The expectation of ``f(label, *args)`` under the crisp distribution.

        `f` is called with vectors of labels from several rows at once, and must act on each
        element alone, as NumPy's functions do. Each of `args` is a scalar or has one value per row.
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
        """`size` independent draws from each row's crisp distribution, of shape (m, size)."""
        uniforms = self._uniforms(checks.count(size, "size"), rng, seeds.Purpose.SAMPLE)
        return self._source.ask(Question.SAMPLE, uniforms)[:, 0]

    def breakpoints(self) -> Floats:
        """The labels at which Q steps, sorted, of shape (m, k). Shorter rows end in NaN."""
        return self._listed(Question.BREAKPOINTS)

    def masses(self) -> Floats:
        """The crisp distribution's probability at each of `breakpoints`, in the same shape."""
        return self._listed(Question.MASSES)

    @property
    def informative(self) -> Mask:
        """False for rows whose Q is the whole band [0, 1], such as a category never seen."""
        return self._source.ask(Question.INFORMATIVE)[:, 0, 0].astype(bool)

    @property
    def monotone(self) -> Mask:
        """False for rows whose Q is not increasing in y."""
        return self._source.ask(Question.MONOTONE)[:, 0, 0].astype(bool)

    @property
    def guarantee(self) -> Guarantee:
        """What the model that made it promises: "exact" or "long-run"."""
        return self._source.origin.guarantee

    def clip(
        self, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> "PredictiveDistribution":
        """The distributions of labels known to lie within bounds, each a scalar or of shape (m,).

        Q is unchanged between the bounds, 0 below and 1 above. Quantiles, intervals and the crisp
        distribution are clipped; the breakpoints stay.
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
        return PredictiveDistribution(self._source.clipped(limits), self._index)

    def plot(self, ax: "Axes | None" = None, tau: float | None = None) -> "Axes":
        """Draws the thick distribution function, and Q(·, τ) within it if `tau` is given."""
        return drawing.draw(self, ax=ax, tau=tau)

    def to_dict(self, quantiles: ArrayLike = (), confidence: ArrayLike = 0.9) -> dict[str, Floats]:
        """The columns of `to_frame`, as ``polars.DataFrame`` and ``pyarrow.table`` take them."""
        levels = arrays.probabilities(confidence, "confidence")
        columns = {"median": self.median()}
        for level in levels.ravel():
            suffix = f"_{100 * level:.10g}" * bool(levels.ndim)
            columns["lower" + suffix], columns["upper" + suffix] = self.interval(level)
        levels = arrays.probabilities(quantiles, "quantiles").ravel()
        found = self.quantile(levels).T
        return columns | {f"q{level:.10g}": own for level, own in zip(levels, found, strict=True)}

    def to_frame(self, quantiles: ArrayLike = (), confidence: ArrayLike = 0.9) -> "pd.DataFrame":
        """A pandas frame of the median, interval ends and quantiles, with X's index."""
        import pandas as pd

        return pd.DataFrame(self.to_dict(quantiles, confidence), index=self._index)

    def __add__(self, shift: ArrayLike) -> "PredictiveDistribution":
        return self._moved(shift=self._operand(shift, "the shift"))

    def __sub__(self, shift: ArrayLike) -> "PredictiveDistribution":
        return self._moved(shift=-self._operand(shift, "the shift"))

    def __mul__(self, factor: ArrayLike) -> "PredictiveDistribution":
        return self._moved(factor=self._operand(factor, "the factor", positive=True))

    def __truediv__(self, divisor: ArrayLike) -> "PredictiveDistribution":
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

    def __getitem__(self, rows: Any) -> "PredictiveDistribution":
        if not isinstance(rows, slice):
            rows = np.asarray(rows)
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
        return PredictiveDistribution(self._source.take(rows), index)

    def __iter__(self) -> Iterator["PredictiveDistribution"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        lines = [f"PredictiveDistribution of {len(self):,} row{'s' * (len(self) != 1)}"]
        lines[0] += f", from {self._source.origin.system.seen:,} training rows"
        for row, single in enumerate(self[:5]):
            centre = f"median {single.median()[0]:.6g}" if single.monotone[0] else "not monotone"
            low, high = single.interval(0.9)
            lines.append(f"  {row}: {centre}, 90% interval [{low[0]:.6g}, {high[0]:.6g}]")
        lines += ["  ..."] * (len(self) > 5)
        return "\n".join(lines + self[:5]._shortage(0.9))

    def __getstate__(self) -> dict[str, Any]:
        return _saving.save({"source": self._source, "index": self._index})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, "PredictiveDistribution") as state:
            self._source, self._index = state["source"], state["index"]

    def _shortage(self, confidence: float) -> list[str]:
        """A sentence on how many rows are needed, if any end is infinite for want of them."""
        is_open = ~np.isfinite(self._interval(confidence, None, "both")).all(axis=1)
        ranked, system = self[is_open]._source.ask(Question.RANKED), self._source.origin.system
        needed = math.ceil(round(2 / (1 - confidence) - 1, 6))
        # A row that is unlike all of many training rows does not want for more of the same.
        ranked = ranked[(ranked < needed) & ((ranked > 0) | (system.most_breakpoints < needed))]
        if not len(ranked):
            return []
        fewest = int(ranked.min())
        sentence = (
            f"A finite {100 * confidence:.10g}% interval needs {needed:,} ranked training rows. "
            f"There are {fewest:,}, so add {needed - fewest:,}, or lower the confidence."
        )
        return [sentence + " Tuning rows and other bins do not count." * (system.seen > fewest)]

    def _interval(self, confidence: ArrayLike, tau: ArrayLike | None, side: str) -> Floats:
        question = _SIDES[checks.choice(side, "side", _SIDES)]
        return self._at_levels(question, confidence, "confidence", tau)

    def _listed(self, question: Question) -> Floats:
        listed = self._source.ask(question, width=self._source.origin.system.most_breakpoints)[:, 0]
        if listed.size and np.isnan(listed[:, -1]).all():
            listed = listed[:, : np.count_nonzero(~np.isnan(np.fmax.reduce(listed)))]
        return listed

    def _operand(self, given: Any, name: str, positive: bool = False) -> Floats:
        if isinstance(given, PredictiveDistribution):
            raise TypeError(
                "distributions cannot be combined, since that takes the dependence between their "
                "labels; to predict a total, fit a model to the totals"
            )
        frames.check_aligned(self._index, given, name)
        least = math.ulp(0.0) if positive else -arrays.LARGEST_LABEL
        hint = "it must be finite" + " and above 0" * positive
        return self._column(
            arrays.within(given, name, least, arrays.LARGEST_LABEL, hint), name
        ).copy()

    def _moved(self, **changed: Floats) -> "PredictiveDistribution":
        one = np.ones((1, 1))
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
        levels = arrays.probabilities(given, name)
        values = levels.reshape(1, levels.size) if levels.ndim < 2 else self._matrix(levels, name)
        return _shaped(self._source.ask(question, values, self._taus(tau)), levels.ndim > 0)

    def _taus(self, tau: ArrayLike | None) -> Floats | None:
        return None if tau is None else self._column(arrays.probabilities(tau, "tau"), "tau")

    def _uniforms(self, width: int, rng: Seed, purpose: seeds.Purpose) -> Floats:
        out, position = allocate((len(self), 1, width))[:, 0], self._source.origin.system.seen
        return seeds.fill_uniform(out, rng, purpose, position, out.size)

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
