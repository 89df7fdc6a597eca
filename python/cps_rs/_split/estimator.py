"""The estimator."""

import copy
import math
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from .. import _core, _numbers, _parameters
from .._estimator import ConformalPredictiveSystem, length
from .._types import Floats, Indices, Seed, Table, Tuned
from . import learning, rows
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
        return _predictions(batch, fitted.tuned)[0].copy() if length(batch) else np.empty(0)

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
        _parameters.flag(self.prefit, "prefit")
        needed = ["predict"] if self._is_prefit else ["fit", "predict"]
        is_default = self.estimator is None and not self.prefit
        if not (is_default or all(hasattr(self.estimator, name) for name in needed)):
            raise ValueError(
                f"estimator is {self.estimator!r}; pass a regressor with {' and '.join(needed)}"
            )
        if not (self.scale is None or callable(self.scale) or hasattr(self.scale, "predict")):
            _parameters.choice(self.scale, "scale, which is no regressor or function,", ["auto"])
        if not (self.bins is None or callable(self.bins)):
            _parameters.count(self.bins, "bins", least=1)
        size = _parameters.number(self.calibration_size, "calibration_size", positive=True)
        if size >= 1 and not isinstance(self.calibration_size, Integral):
            raise ValueError(f"calibration_size is {size}; use a share below 1, or a whole number")

    def _read(self, X: Table) -> Table:
        if not (hasattr(X, "shape") or hasattr(X, "__len__")):
            X = np.asarray(X)
        if getattr(X, "shape", None) == ():
            raise ValueError(f"X is {X!s:.60}; pass a table with one row per object")
        return X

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
    ) -> tuple[_core.Machine, Tuned]:
        rng = _parameters.generator(self.random_state, "random_state")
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
                len(labels), lambda fit, held: _predict(trained(fit), rows.take(inputs, held)), rng
            )
        elif learns_scale or self._bin_count > 1:
            predictions = _predict(model, inputs)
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
            model.fit(_beside(predictions, table), errors / size + learning.LEAST_SCALE)
        return {"scale_": model, "error_size": size, "layout": layout, "is_automatic": is_automatic}

    def _encode(self, batch: Table, tuned: Tuned) -> Floats:
        objects = np.zeros((length(batch), 3))
        if len(objects):
            predictions, table = _predictions(batch, tuned)
            objects[:, 0], objects[:, 1] = predictions, _scales(batch, predictions, table, tuned)
            if tuned["groups"] is not None:
                objects[:, 2] = rows.group_numbers(tuned["groups"](batch), len(objects))
            elif tuned["bin_edges_"] is not None:
                objects[:, 2] = np.searchsorted(tuned["bin_edges_"], predictions)
        return objects

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _predictions(batch: Table, tuned: Tuned) -> tuple[Floats, Floats | None]:
    """The regressor's predictions, and the table of numbers if it needed one."""
    table = features(batch, tuned["layout"]) if tuned["is_default"] else None
    return _predict(tuned["estimator_"], batch if table is None else table), table


def _predict(model: Any, inputs: Table) -> Floats:
    try:
        predictions = model.predict(inputs)
    except NotFittedError as error:
        raise NotFittedError(
            "prefit=True needs a fitted estimator, and clone, as in a search, forgets the fit; "
            "fit it and wrap it in sklearn.frozen.FrozenEstimator"
        ) from error
    name = "the estimator's prediction"
    return _one_per_row(_numbers.observed(predictions, name), length(inputs), name)


def _scales(
    batch: Table, predictions: Floats, table: Floats | None, tuned: Tuned
) -> Floats | float:
    model, size = tuned["scale_"], tuned["error_size"]
    if model is None:
        return 1.0
    if size is not None and tuned["is_automatic"]:
        if table is None and tuned["layout"] is not None:
            table = features(batch, tuned["layout"])
        scales = size * model.predict(_beside(predictions, table))
    else:
        scales = model.predict(batch) if hasattr(model, "predict") else model(batch)
    if size is not None:
        scales = np.maximum(scales, learning.LEAST_SCALE * size)
    mend = "a scale must be positive and finite, so add a small constant to it"
    scales = _numbers.within(scales, "the scale", math.ulp(0.0), _numbers.LARGEST_LABEL, mend)
    return _one_per_row(scales, len(predictions), "the scale")


def _beside(predictions: Floats, table: Floats | None) -> Floats:
    return np.column_stack([predictions] if table is None else [predictions, table])


def _one_per_row(values: Floats, count: int, name: str) -> Floats:
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} has shape {values.shape}; give one number for each of {count} rows"
        )
    return values.reshape(count)
