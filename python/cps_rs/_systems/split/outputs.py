"""Predictions and scales from the fitted models, checked."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from ..._input import arrays
from ..._types import Floats, Table, Tuned
from ..base import length
from .features import features
from .learning import LEAST_SCALE

_DOUBLE_ROUNDING = 4 * float(np.finfo(np.float64).eps)
_SINGLE_ROUNDING = 2 * float(np.finfo(np.float32).eps)


class Output(NamedTuple):
    values: Floats
    #: How much the same object's value may differ, relatively, from one batch to another.
    rounding: float = _DOUBLE_ROUNDING


def predict(model: Any, inputs: Table) -> Output:
    try:
        given = model.predict(inputs)
    except NotFittedError as error:
        raise NotFittedError(
            "prefit=True needs a fitted estimator, and clone, as in a search, forgets the fit; "
            "fit it and wrap it in sklearn.frozen.FrozenEstimator"
        ) from error
    name = "the estimator's prediction"
    return _one_per_row(arrays.observed(given, name), given, length(inputs), name)


def predictions(batch: Table, tuned: Tuned) -> tuple[Output, Floats | None]:
    """The regressor's predictions, and the table of numbers if it needed one."""
    table = features(batch, tuned["layout"]) if tuned["is_default"] else None
    return predict(tuned["estimator_"], batch if table is None else table), table


def scales(batch: Table, predicted: Floats, table: Floats | None, tuned: Tuned) -> Output:
    model, size = tuned["scale_"], tuned["error_size"]
    if model is None:
        return Output(np.array(1.0))
    if size is not None and tuned["is_automatic"]:
        if table is None and tuned["layout"] is not None:
            try:
                table = features(batch, tuned["layout"])
            except ValueError as error:
                hint = "The automatic scale reads every column; scale=None reads none"
                raise ValueError(f"{error}. {hint}") from error
        given = size * model.predict(beside(predicted, table))
    else:
        given = model.predict(batch) if hasattr(model, "predict") else model(batch)
    floored = given if size is None else np.maximum(given, LEAST_SCALE * size)
    hint = "a scale must be positive and finite, so add a constant to it"
    values = arrays.within(floored, "the scale", math.ulp(0.0), arrays.LARGEST_LABEL, hint)
    return _one_per_row(values, given, len(predicted), "the scale")


def beside(predicted: Floats, table: Floats | None) -> Floats:
    return np.column_stack([predicted] if table is None else [predicted, table])


def _one_per_row(values: Floats, given: Any, count: int, name: str) -> Output:
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} has shape {values.shape}; give one number for each of {count} rows"
        )
    is_single = np.asarray(given).dtype == np.float32
    return Output(values.reshape(count), _SINGLE_ROUNDING if is_single else _DOUBLE_ROUNDING)
