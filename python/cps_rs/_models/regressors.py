"""Other people's models: copied, seeded, fitted and asked."""

import contextlib
import copy
import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._tables import arrays
from .._types import Floats, Indices, Table


def offers(model: Any, method: str) -> bool:
    """A meta-estimator may hide a method until it is fitted."""
    return not isinstance(model, type) and (hasattr(model, method) or hasattr(type(model), method))


def seeded(model: Any, rng: np.random.Generator) -> Any:
    """An unfitted copy that neither varies between fits nor uses NumPy's global generator."""
    try:
        fresh = clone(model, safe=False)
    except RuntimeError:
        # A constructor that copies its arguments, as CatBoost's does, fails scikit-learn's check.
        fresh = copy.deepcopy(model)
    _seed(fresh, rng)
    return fresh


def _seed(thing: Any, rng: np.random.Generator) -> None:
    """Reaches estimators and splitters at any depth, those in a search's grid too."""
    if isinstance(thing, FrozenEstimator | type):
        return
    if isinstance(thing, list | tuple | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            _seed(item, rng)
    elif hasattr(thing, "get_params"):
        settings = thing.get_params(deep=False)
        _seed(settings, rng)
        if settings.get("random_state", 0) is None:
            thing.set_params(random_state=int(rng.integers(2**31)))
        elif isinstance(own := settings.get("random_state"), np.random.RandomState) and _is_global(
            own
        ):
            thing.set_params(random_state=np.random.RandomState(rng.integers(2**31)))
    elif hasattr(thing, "get_n_splits") and getattr(thing, "random_state", 0) is None:
        thing.random_state = int(rng.integers(2**31))


def _is_global(generator: np.random.RandomState) -> bool:
    """NGBoost turns a seed of None into the global generator, which a clone then copies."""
    own, shared = generator.get_state(False), np.random.get_state(False)  # noqa: NPY002
    return bool(np.array_equal(own["state"]["key"], shared["state"]["key"]))


def fitted(
    template: Any,
    X: Table,
    labels: Floats,
    groups: Indices | None,
    keywords: Mapping[str, Any],
    rng: np.random.Generator,
) -> Any:
    model = seeded(template, rng)
    last, prefix = model, ""
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    if groups is not None and _splits_by_group(last):
        is_routed = get_config()["enable_metadata_routing"]
        keywords = {**keywords, "groups" if is_routed else f"{prefix}groups": groups}
    model.fit(X, labels, **keywords)
    return model


def _splits_by_group(model: Any) -> bool:
    splitter = getattr(model, "cv", None)
    if hasattr(splitter, "get_metadata_routing"):
        return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))  # type: ignore[union-attr]
    with contextlib.suppress(ValueError):
        return bool(has_fit_parameter(model, "groups"))
    return False


def check_learnable(template: Any, X: Table, labels: Floats) -> None:
    """Refuses rows whose values will keep the model from fitting."""
    with contextlib.suppress(ValueError, MemoryError):
        arrays.matrix(X)
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            seeded(template, np.random.default_rng(0)).fit(X, labels)
    except Exception as error:
        # Any other failure may only mean that there are too few rows as yet.
        if re.search(r"NaN|infinity|convert string|2D array|inhomogeneous", str(error)):
            raise


def one_per_row(given: Any, count: int, name: str) -> Floats:
    values = arrays.observed(given, name)
    # A network that squeezes its output gives one row a bare number.
    if values.shape not in ((count,), (count, 1), () if count == 1 else None):
        raise ValueError(
            f"{name} has shape {values.shape}; give one number for each of {count} rows"
        )
    return values.reshape(count)
