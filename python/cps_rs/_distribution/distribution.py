"""The predictive distribution that every estimator returns."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _saving
from .._input import arrays, checks
from .._types import Floats, Mask, Seed
from . import transformed
from .source import Source, allocate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    __slots__ = ("_source",)

    def __init__(self, source: Source) -> None:
        self._source = source

    def cdf(self, y: ArrayLike, tau: ArrayLike | None = None) -> Floats:
        """Q(y, τ). With no `tau`, the right limit Q(y+, ½): the probability of at most `y`."""
        return self._at_labels("cdf", _thresholds(y), tau)[:, 0]

    def sf(self, y: ArrayLike, tau: ArrayLike | None = None) -> Floats:
        """1 − Q(y, τ). With no `tau`, the probability of more than `y`."""
        return self._at_labels("sf", _thresholds(y), tau)[:, 0]

    def cdf_bounds(self, y: ArrayLike) -> tuple[Floats, Floats]:
        """The pair Q(y, 0), Q(y, 1)."""
        bounds = self._at_labels("cdf_bounds", _thresholds(y))
        return bounds[:, 0], bounds[:, 1]

    def pit(self, y: ArrayLike, rng: Seed = None) -> Floats:
        """Q(y, τ) with a fresh uniform τ for each value: exactly uniform at the true labels."""
        labels = arrays.observed(y)
        values = self._label_matrix(labels)
        taus = self._uniforms(values.shape[1], rng)
        return _shaped(self._source.ask("cdf", values, taus), labels.ndim == 2)[:, 0]

    def quantile(self, q: ArrayLike, tau: ArrayLike = 0.5) -> Floats:
        """inf {y : Q(y, τ) ≥ q}: a breakpoint, or infinite where the data cannot say."""
        return self._at_levels("quantile", q, "q", tau)[:, 0]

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
        return self._source.ask("mean")[:, 0, 0]

    def std(self) -> Floats:
        """The standard deviation of the crisp distribution."""
        return self._source.ask("std")[:, 0, 0]

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of the crisp distribution. Lower is better."""
        return self._at_labels("crps", arrays.observed(y))[:, 0]

    def expect(self, f: Callable[[Floats], ArrayLike]) -> Floats:
        """The expectation of ``f(label)`` under the crisp distribution.

        `f` is called with vectors of labels from several rows at once, and must act on each
        element alone, as NumPy's functions do. For a different function per row, index first.
        """

        def mapped(labels: Floats) -> Floats:
            values = arrays.floats(f(labels.reshape(-1)), "f(y)")
            if values.shape not in ((), (labels.size,)):
                raise ValueError(f"f gave shape {values.shape}; return one number for each label")
            return values.reshape(labels.shape) if values.ndim else np.full(labels.shape, values)

        hint = "make f return a number for every possible label"
        with np.errstate(invalid="ignore"):
            return arrays.within(self._source.expect(mapped), "E f(y)", -np.inf, np.inf, hint)

    def sample(self, size: int, rng: Seed = None) -> Floats:
        """`size` independent draws from each row's crisp distribution, of shape (m, size)."""
        uniforms = self._uniforms(checks.count(size, "size"), rng)
        return self._source.ask("sample", uniforms)[:, 0]

    def breakpoints(self) -> Floats:
        """The labels at which Q steps, sorted, of shape (m, k). Shorter rows end in NaN."""
        points = self._source.ask("breakpoints", width=self._source.machine.most_breakpoints)[:, 0]
        if points.size and np.isnan(points[:, -1]).all():
            points = points[:, : np.count_nonzero(~np.isnan(np.fmax.reduce(points)))]
        return points

    @property
    def informative(self) -> Mask:
        """False for rows whose Q is the whole band [0, 1], such as a category never seen."""
        return self._source.ask("informative")[:, 0, 0].astype(bool)

    @property
    def monotone(self) -> Mask:
        """False for rows whose Q is not increasing in y, so that R1a fails."""
        return self._source.ask("monotone")[:, 0, 0].astype(bool)

    def clip(
        self, lower: ArrayLike | None = None, upper: ArrayLike | None = None
    ) -> "PredictiveDistribution":
        """The distributions of labels known to lie within bounds, each a scalar or of shape (m,).

        Q is unchanged between the bounds, 0 below and 1 above. Quantiles, intervals and the crisp
        distribution are clipped; the breakpoints stay.
        """
        hint = "use a finite bound, or None"
        low = -np.inf if lower is None else lower
        high = np.inf if upper is None else upper
        low = self._column(arrays.within(low, "lower", -np.inf, arrays.LARGEST, hint), "lower")
        high = self._column(arrays.within(high, "upper", -arrays.LARGEST, np.inf, hint), "upper")
        if np.any(low > high):
            raise ValueError(f"lower exceeds upper at row {np.argmax(low > high)}; swap them")
        limits = np.hstack(np.broadcast_arrays(low, high))
        return PredictiveDistribution(self._source.clipped(limits))

    def plot(self, ax: "Axes | None" = None, tau: float | None = None) -> "Axes":
        """Draws the thick distribution function, and Q(·, τ) within it if `tau` is given."""
        from ..plots import distribution

        return distribution(self, ax=ax, tau=tau)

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
        return PredictiveDistribution(self._source.take(rows))

    def __iter__(self) -> Iterator["PredictiveDistribution"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        lines = [f"PredictiveDistribution of {len(self):,} row{'s' * (len(self) != 1)}"]
        lines[0] += f", from {self._source.machine.seen:,} training rows"
        for row, single in enumerate(self[:5]):
            centre = f"median {single.median()[0]:.6g}" if single.monotone[0] else "not monotone"
            low, high = single.interval(0.9)
            lines.append(f"  {row}: {centre}, 90% interval [{low[0]:.6g}, {high[0]:.6g}]")
        return "\n".join(lines + ["  ..."] * (len(self) > 5))

    def __getstate__(self) -> dict[str, Any]:
        return {"format_version": _saving.FORMAT_VERSION, **self._source.state()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _saving.loading(state, "PredictiveDistribution"):
            self._source = transformed.restore(state)

    def _interval(self, confidence: ArrayLike, tau: ArrayLike | None, side: str) -> Floats:
        side = checks.choice(side, "side", ("both", "lower", "upper"))
        return self._at_levels("interval_" + side, confidence, "confidence", tau)

    def _at_labels(self, question: str, labels: Floats, tau: ArrayLike | None = None) -> Floats:
        out = self._source.ask(question, self._label_matrix(labels), self._taus(tau))
        return _shaped(out, labels.ndim == 2)

    def _at_levels(self, question: str, given: ArrayLike, name: str, tau: Any) -> Floats:
        levels = arrays.probabilities(given, name)
        values = levels.reshape(1, levels.size) if levels.ndim < 2 else self._matrix(levels, name)
        return _shaped(self._source.ask(question, values, self._taus(tau)), levels.ndim > 0)

    def _taus(self, tau: ArrayLike | None) -> Floats | None:
        return None if tau is None else self._column(arrays.probabilities(tau, "tau"), "tau")

    def _uniforms(self, width: int, rng: Seed) -> Floats:
        return checks.generator(rng, "rng").random(out=allocate((len(self), 1, width))[:, 0])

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


def _thresholds(y: ArrayLike) -> Floats:
    """Infinite thresholds are allowed, because quantiles can be infinite."""
    return arrays.within(y, "y", -np.inf, np.inf, "drop that row, or fill in a value")


def _shaped(answers: Floats, has_many: bool) -> Floats:
    return answers if has_many else answers[:, :, 0]
