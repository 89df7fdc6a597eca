"""The models that SplitCPS learns from its tuning rows."""

import contextlib
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

from ..._input import arrays
from ..._types import Floats, Indices, Table

FOLDS = 3
#: A learned scale is at least this share of the mean absolute error.
LEAST_SCALE = 0.05


def seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy that neither varies between fits nor uses NumPy's global generator."""
    copy = clone(estimator, safe=False)
    settings = copy.get_params() if hasattr(copy, "get_params") else {}
    for name, value in settings.items():
        if name.split("__")[-1] == "random_state" and value is None:
            copy.set_params(**{name: int(rng.integers(2**31))})
    return copy


def check_learnable(estimator: Any, X: Table, labels: Floats) -> None:
    """Refuses the first rows of a stream if their values will keep the estimator from fitting."""
    with contextlib.suppress(ValueError, MemoryError):
        arrays.matrix(X)
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            seeded(estimator, np.random.default_rng(0)).fit(X, labels)
    except Exception as error:
        # Any other failure may only mean that there are too few rows as yet.
        if re.search(r"NaN|infinity|convert string|2D array|inhomogeneous", str(error)):
            raise


def default_regressor(rows: int) -> Any:
    """Boosted trees whose size grows with the data."""
    return HistGradientBoostingRegressor(
        learning_rate=0.06,
        max_iter=int(np.clip(rows, 30, 600)),
        max_leaf_nodes=int(np.clip(rows // 50, 8, 127)),
        min_samples_leaf=int(np.clip(rows // 150, 2, 10)),
        max_features=0.6,
        early_stopping=rows >= 2000,
        n_iter_no_change=25,
        tol=0.0,
    )


def default_scale(rows: int) -> Any:
    """Small trees with a log link, so that the scale is positive."""
    return HistGradientBoostingRegressor(
        loss="gamma",
        learning_rate=0.08,
        max_iter=int(np.clip(rows // 15, 10, 150)),
        max_leaf_nodes=int(np.clip(rows // 300, 3, 31)),
        min_samples_leaf=20,
        early_stopping=rows >= 1000,
    )


def out_of_fold(
    rows: int, predict: Callable[[Indices, Indices], Floats], rng: np.random.Generator
) -> Floats:
    """Predictions by models that did not see the row, whose errors are like those to come."""
    folds, predictions = rng.permutation(rows) % FOLDS, np.empty(rows)
    for fold in range(FOLDS):
        held_out = np.flatnonzero(folds == fold)
        predictions[held_out] = predict(np.flatnonzero(folds != fold), held_out)
    return predictions
