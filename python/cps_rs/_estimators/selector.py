"""A shortlist with a guarantee: conformal p-values, and Benjamini and Hochberg's rule."""

import copy
import math
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .. import _checks, _saving, _seeds
from .._models import regressors
from .._sklearn import NoDistributionError, predict_distribution
from .._tables import arrays, readers, twins
from .._tables.columns import Columns
from .._types import Floats, Mask, Seed, Table, public
from .._warnings import warn
from . import small_tables, splitting
from .auto import AutoCPS
from .learning import CheckedRows
from .split.precomputed import Precomputed


@_saving.part("selection_score")
class _Score(NamedTuple):
    model: Any
    threshold: float
    #: 1 if hits are above the threshold, and −1 if they are below.
    direction: int

    def is_sound(self) -> bool:
        return regressors.offers(self.model, "predict")

    def of(self, X: Table) -> NDArray[np.complex128]:
        """The chance of a hit, and then the prediction: NumPy orders complex numbers so."""
        try:
            crisp = predict_distribution(self.model, X).crisp
        except NoDistributionError:
            points = arrays.observed(self.model.predict(X), "the estimator's prediction")
            return np.asarray(1j * self.direction * points.reshape(arrays.length(X)))
        below, at_most = crisp.cdf_bounds(self.threshold)
        chances = 1 - at_most if self.direction > 0 else below
        return np.asarray(chances + 1j * self.direction * crisp.mean())


@_saving.part("selection")
class _Fitted(NamedTuple):
    reader: readers.Reader
    columns: Columns
    score: _Score
    #: The sorted scores of the calibration rows that are no hits.
    misses: NDArray[np.complex128]
    calibration_rows: int
    rows: int

    def is_sound(self) -> bool:
        return max(1, len(self.misses)) <= self.calibration_rows <= self.rows


@public
class Selector(BaseEstimator):  # type: ignore[misc]
    """Picks the rows whose label should pass a threshold, with few false picks among them.

    The guarantee holds for any model, if the candidates are drawn like the labelled rows.

    Parameters
    ----------
    estimator : regressor, optional
        One of ours, by default `AutoCPS`, ranks rows by their chance of passing. Any other ranks
        them by its prediction. With `Precomputed` or a ``FrozenEstimator``, all rows calibrate.
    above, below : float
        A hit has a label strictly above, or strictly below, this. Give one of the two.
    calibration_size : float or int
        The share, or the number, of rows that the estimator never sees.
    random_state : int, Generator or None
        Draws those rows, and seeds an estimator that has no seed.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.random.default_rng(0).normal(size=(300, 1))
    >>> selector = Selector(LinearRegression(), above=1.0).fit(X, 2 * X[:, 0])
    >>> selector.select([[-1.0], [0.0], [1.0], [2.0]], fdr=0.1)
    array([False, False,  True,  True])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        above: float | None = None,
        below: float | None = None,
        calibration_size: float = 1 / 3,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.above = above
        self.below = below
        self.calibration_size = calibration_size
        self.random_state = random_state

    def fit(self, X: Table, y: ArrayLike) -> Self:
        """Trains the estimator on some rows, and scores the others.

        Parameters
        ----------
        X : table of n rows
        y : array of shape (n,)

        Returns
        -------
        self

        Examples
        --------
        >>> Selector(Precomputed(), below=0).fit([-2.0, 1.0, 3.0], [-1, 2, 2]).p_values([0.0])
        array([0.25])
        """
        threshold, direction = self._threshold()
        size, model = splitting.checked_size(self.calibration_size), self.estimator
        if not (model is None or all(regressors.offers(model, own) for own in ("fit", "predict"))):
            raise ValueError(f"estimator is {model!r:.200}; pass an instance with fit and predict")
        reader = readers.UntouchedReader(reads_records=model is None)
        batch, columns = reader.read_first(X)
        labels = CheckedRows.read(X, y, None, batch, columns, None).labels
        if (count := len(labels)) < 2:
            raise ValueError(f"X and y have {count} sample(s); give at least two rows")
        is_fixed = isinstance(model, FrozenEstimator | Precomputed)
        trained = 0 if is_fixed else splitting.tuning_size(count, size, count / 3)
        training, others = splitting.draw(count, trained, self.random_state)
        rng = _seeds.generator(self.random_state, "random_state")
        if model is None:
            # Only the crisp distribution is used, so ranked rows would be lost to the learning.
            ranked: Any = 1 if trained >= small_tables.LEAST_MIXED_ROWS else "auto"
            model = AutoCPS(calibration_size=ranked, random_state=None)
        if not is_fixed:
            twins.warn_of_twins(batch, labels)
            own = readers.take(batch, training)
            model = regressors.fitted(model, own, labels[training], None, {}, rng)
        score = _Score(copy.deepcopy(model) if is_fixed else model, threshold, direction)
        is_miss = direction * labels[others] <= direction * threshold
        misses = np.sort(score.of(readers.take(batch, others))[is_miss])
        self._fitted = _Fitted(reader, columns, score, misses, len(others), count)
        return self

    def p_values(self, X: Table) -> Floats:
        """For each row, the evidence that it is a hit. Lower is stronger.

        Parameters
        ----------
        X : table of m rows

        Returns
        -------
        array of shape (m,)
            A row is a miss with a p-value of at most α with probability at most α.

        Examples
        --------
        >>> Selector(Precomputed(), above=0).fit([1.0, 2.0, 3.0], [-1, -1, 5]).p_values([1.5, 9.0])
        array([0.5 , 0.25])
        """
        check_is_fitted(self)
        reader, columns, score, misses, calibration_rows, _ = self._fitted
        batch = reader.read_like(X, columns, "Selector")
        if not arrays.length(batch):
            return np.empty(0)
        as_high = len(misses) - np.searchsorted(misses, score.of(batch))
        return np.asarray((1 + as_high) / (calibration_rows + 1))

    def select(self, X: Table, fdr: float = 0.1) -> Mask:
        """The shortlist. Pass all candidates at once, since the guarantee is for one call.

        Parameters
        ----------
        X : table of m rows
        fdr : float
            The false discovery rate: the most that the expected share of misses among the picked
            rows may be. An empty shortlist counts as a share of 0.

        Returns
        -------
        boolean array of shape (m,)

        Examples
        --------
        >>> selector = Selector(Precomputed(), above=10).fit(range(30), range(30))
        >>> selector.select([3, 15, 25])
        array([False,  True,  True])
        """
        rate, p_values = _checks.open_probability(fdr, "fdr"), self.p_values(X)
        fitted, needed = self._fitted, math.ceil(round(1 / rate - 1, 6))
        if fitted.calibration_rows < needed:
            rows = math.ceil(needed * fitted.rows / fitted.calibration_rows)
            warn(
                f"no row can be selected at fdr={rate:g}: that needs {needed:,} calibration rows, "
                f"and there are {fitted.calibration_rows:,}. Fit on {rows:,} rows with the same "
                "share for calibration_size, or raise fdr"
            )
        ordered = np.sort(p_values)
        # Rounding must not part a p-value from a limit that it equals.
        limits = rate * (1 + 1e-12) * np.arange(1, len(ordered) + 1) / max(1, len(ordered))
        return np.asarray(p_values <= ordered[ordered <= limits].max(initial=0.0))

    @property
    def estimator_(self) -> Any:
        check_is_fitted(self)
        return self._fitted.score.model

    def _threshold(self) -> tuple[float, int]:
        if (self.above is None) == (self.below is None):
            raise ValueError("give either above or below: the threshold that a hit's label passes")
        name, direction = ("above", 1) if self.below is None else ("below", -1)
        value = getattr(self, name)
        if isinstance(value, bool) or not (isinstance(value, Real) and math.isfinite(value)):
            raise ValueError(f"{name} is {value!r:.60}; use a finite number")
        return float(value), direction

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        return _saving.save(vars(self))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, "Selector") as state:
            if "_fitted" in state:
                _saving.expect(state["_fitted"], _Fitted, "what was learned")
            _saving.assign(self, state)
