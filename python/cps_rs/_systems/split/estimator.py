"""The estimator."""

import copy
import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from ... import _core
from ..._input import checks
from ..._types import Floats, Indices, Seed, Table, Tuned
from ..base import ConformalPredictiveSystem, length
from . import learning, outputs, rows
from .features import features, learn_layout

WARM_UP_ROWS = 100
#: With fewer tuning rows than this, a learned scale would be noise.
_LEAST_SCALE_ROWS = 30
#: Past this many columns, the automatic scale looks at the prediction alone.
_MOST_SCALE_COLUMNS = 300
_ROWS_PER_BIN_EDGE = 30


class SplitCPS(ConformalPredictiveSystem):
    """Predictive distributions for any regressor, from its errors on calibration rows.

    A label's score is (label − prediction) / scale, ranked among the calibration rows of its bin.
    Those are drawn at random. The other rows, ``tuning_indices_``, train the regressor and the
    scale. ``partial_fit`` and ``predict_online`` add calibration rows; on an unfitted model that
    must learn something, the first 100 rows are its tuning rows.

    Parameters
    ----------
    estimator : regressor, optional
        Gets X untouched. By default, gradient-boosted trees, which take strings, categories and
        missing values. A ``FrozenEstimator`` counts as prefit, and survives ``clone``.
    scale : "auto", None, regressor or callable
        The size of the error for each object. A regressor is trained on out-of-fold absolute
        errors. A function of X, or a ``FrozenEstimator``, is used as it is, and must be positive.
        "auto" learns boosted trees, unless the estimator is prefit. None is a constant.
    bins : int or callable, optional
        A number of bins of the prediction, or a function that gives each row of X a group. The
        guarantee then holds within each. A group never seen is not ``informative``.
    prefit : bool
        Whether the estimator is already fitted, on rows other than these. A copy of it is kept.
    calibration_size : float or int
        The share, or the number, of rows that are ranked when a regressor or a scale is trained.
    random_state : int, Generator or None
        Draws the tuning rows, and seeds regressors that have no seed.

    Attributes
    ----------
    estimator_ : regressor
        The fitted regressor.
    scale_ : regressor, callable or None
    bin_edges_ : array or None

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> line = LinearRegression().fit([[0], [1]], [0, 1])
    >>> model = SplitCPS(line, prefit=True).fit([[1], [2], [3]], [0.5, 2.25, 4.0])
    >>> model.predict_distribution([[10]]).breakpoints()
    array([[ 9.5 , 10.25, 11.  ]])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        scale: Any = "auto",
        bins: int | Callable[[Any], ArrayLike] | None = None,
        prefit: bool = False,
        calibration_size: float = 0.25,
        random_state: Seed = 0,
    ) -> None:
        self.estimator = estimator
        self.scale = scale
        self.bins = bins
        self.prefit = prefit
        self.calibration_size = calibration_size
        self.random_state = random_state

    def predict(self, X: Table) -> Floats:
        """The regressor's predictions, of shape (m,)."""
        fitted = self._require_fitted()
        if fitted.tuned is None:
            return super().predict(X)
        batch = self._read_like(X, fitted.columns)
        return (
            outputs.predictions(batch, fitted.tuned)[0].values.copy()
            if length(batch)
            else np.empty(0)
        )

    @property
    def _is_prefit(self) -> bool:
        return self.prefit or isinstance(self.estimator, FrozenEstimator)

    @property
    def _learns_scale(self) -> bool:
        if isinstance(self.scale, str):
            return not self._is_prefit
        return hasattr(self.scale, "fit") and not isinstance(self.scale, FrozenEstimator)

    @property
    def _bin_count(self) -> int:
        return int(self.bins) if isinstance(self.bins, Integral) else 1

    def _check_parameters(self) -> None:
        checks.flag(self.prefit, "prefit")
        needed = ["predict"] if self._is_prefit else ["fit", "predict"]
        is_default = self.estimator is None and not self.prefit
        is_instance = not isinstance(self.estimator, type)
        if not (
            is_default or (is_instance and all(hasattr(self.estimator, name) for name in needed))
        ):
            raise ValueError(
                f"estimator is {self.estimator!r}; pass an instance with {' and '.join(needed)}"
            )
        if not (self.scale is None or callable(self.scale) or hasattr(self.scale, "predict")):
            checks.choice(self.scale, "scale, which is no regressor or function,", ["auto"])
        if not (self.bins is None or callable(self.bins)):
            checks.count(self.bins, "bins", least=1)
        size = checks.number(self.calibration_size, "calibration_size", positive=True)
        if size >= 1 and not isinstance(self.calibration_size, Integral):
            raise ValueError(f"calibration_size is {size}; use a share below 1, or a whole number")

    def _read(self, X: Table) -> Table:
        if not (hasattr(X, "shape") or hasattr(X, "__len__")):
            X = np.asarray(X)
        if getattr(X, "shape", None) == ():
            raise ValueError(f"X is {X!s:.60}; pass a table with one row per object")
        return X

    def _check_waiting(self, batches: Sequence[Table], labels: Floats) -> None:
        joined = rows.join(batches)
        if self._is_prefit:
            outputs.predict(self.estimator, batches[-1])
        elif self.estimator is None:
            learn_layout(joined, labels)
        else:
            learning.check_learnable(self.estimator, joined, labels)

    def _take(self, batch: Table, positions: Indices) -> Table:
        return rows.take(batch, positions)

    def _join(self, batches: Sequence[Table]) -> Table:
        return rows.join(batches)

    def _tuning_size(self, n_rows: int) -> int:
        if self._is_prefit and not self._learns_scale:
            return min(math.ceil(n_rows / 4), _ROWS_PER_BIN_EDGE * (self._bin_count - 1))
        size = self.calibration_size
        if size < 1:
            return max(1, n_rows - math.ceil(round(size * n_rows, 6)))
        if size >= n_rows:
            raise ValueError(
                f"calibration_size is {size}, which leaves none of {n_rows} rows to fit"
            )
        return n_rows - int(size)

    def _warm_up_size(self) -> int:
        is_given = self._is_prefit and not self._learns_scale and self._bin_count == 1
        return 0 if is_given else WARM_UP_ROWS

    def _tune(
        self, batch: Table, labels: Floats, n_rows: int | None
    ) -> tuple[_core.FittedSystem, Tuned]:
        rng = checks.generator(self.random_state, "random_state")
        tuned: Tuned = {"layout": None, "scale_": None, "error_size": None, "bin_edges_": None}
        tuned["groups"] = self.bins if callable(self.bins) else None
        tuned["is_default"] = self.estimator is None
        inputs, template = batch, self.estimator
        if template is None:
            tuned["layout"] = learn_layout(batch, labels)
            inputs = features(batch, tuned["layout"])
            template = learning.default_regressor(len(labels))

        def trained(positions: Indices) -> Any:
            model = learning.seeded(template, rng)
            model.fit(rows.take(inputs, positions), labels[positions])
            return model

        # A copy, because refitting the caller's model would silently void the calibration.
        model = copy.deepcopy(template) if self._is_prefit else trained(np.arange(len(labels)))
        tuned["estimator_"] = model
        learns_scale = self._learns_scale and len(labels) >= _LEAST_SCALE_ROWS
        if learns_scale and not self._is_prefit:
            predictions = learning.out_of_fold(
                len(labels),
                lambda fit, held: outputs.predict(trained(fit), rows.take(inputs, held)).values,
                rng,
            )
        elif learns_scale or self._bin_count > 1:
            predictions = outputs.predict(model, inputs).values
        if learns_scale:
            tuned.update(self._learn_scale(batch, labels, predictions, tuned, rng))
        elif not (self._learns_scale or isinstance(self.scale, str)):
            tuned["scale_"] = (
                copy.deepcopy(self.scale) if hasattr(self.scale, "fit") else self.scale
            )
        if self._bin_count > 1:
            count = min(self._bin_count, len(labels) + 1)
            tuned["bin_edges_"] = np.unique(np.quantile(predictions, np.arange(1, count) / count))
        return _core.split(labels), tuned

    def _learn_scale(
        self, batch: Table, labels: Floats, predictions: Floats, tuned: Tuned, rng: Any
    ) -> Tuned:
        errors = np.abs(labels - predictions)
        size, layout = float(errors.mean()), tuned["layout"]
        # Errors that are mere rounding say nothing, and scaling by them would split ties.
        if size <= 1e-12 * np.abs(labels).max():
            return {}
        is_automatic = isinstance(self.scale, str)
        if not is_automatic:
            model = learning.seeded(self.scale, rng)
            model.fit(batch, errors)
        else:
            if layout is None and np.prod(getattr(batch, "shape", ())[1:]) <= _MOST_SCALE_COLUMNS:
                try:
                    layout = learn_layout(batch, labels)
                except ValueError:
                    layout = None  # The objects are not a table.
            table = None if layout is None else features(batch, layout)
            model = learning.seeded(learning.default_scale(len(labels)), rng)
            model.fit(outputs.beside(predictions, table), errors / size + learning.LEAST_SCALE)
        return {"scale_": model, "error_size": size, "layout": layout, "is_automatic": is_automatic}

    def _encode(self, batch: Table, tuned: Tuned) -> Floats:
        objects = np.zeros((length(batch), 4))
        if len(objects):
            predictions, table = outputs.predictions(batch, tuned)
            scales = outputs.scales(batch, predictions.values, table, tuned)
            objects[:, 0], objects[:, 1] = predictions.values, scales.values
            objects[:, 3] = max(predictions.rounding, scales.rounding)
            if tuned["groups"] is not None:
                objects[:, 2] = rows.group_numbers(tuned["groups"](batch), len(objects))
            elif tuned["bin_edges_"] is not None:
                objects[:, 2] = np.searchsorted(tuned["bin_edges_"], predictions.values)
        return objects

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags
