"""Each kind of output that a model can give, checked, as a base distribution."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, get_args

import numpy as np
from scipy.special import ndtr
from sklearn.exceptions import NotFittedError

from ... import _core, _saving
from ..._models import point, regressors
from ..._models.budget import LEVELS
from ..._tables import arrays
from ..._tables.schema import Schema
from ..._types import Floats, Table
from .. import bases
from ..bases import DOUBLE_ROUNDING, SINGLE_ROUNDING, BaseModel

type Output = Literal["point", "mean_std", "mean_variance", "quantiles", "samples", "distribution"]
KINDS: tuple[str, ...] = get_args(Output.__value__)
#: For each output that is a mean and a spread, the name of the second.
_SPREADS = {"mean_std": "standard deviation", "mean_variance": "variance"}
#: A mean and a deviation become these quantiles of a normal law.
_DEVIATIONS = np.arange(-3.0, 4.0)
_NAME = "the estimator's output"


@_saving.part("response")
class Response(NamedTuple):
    """Fitted models, and how to ask them. Several give one column each."""

    models: list[Any]
    method: str = "predict"
    parameters: dict[str, Any] = {}  # noqa: RUF012

    def is_sound(self) -> bool:
        is_special = self.method.startswith("__") and self.method != "__call__"
        return (
            not is_special
            and bool(self.models)
            and all(callable(own) or regressors.offers(own, self.method) for own in self.models)
        )

    def ask(self, X: Table) -> Any:
        try:
            given = [
                getattr(model, self.method, model)(X, **self.parameters) for model in self.models
            ]
        except Exception as error:
            if not (isinstance(error, NotFittedError) or any(map(_is_unfitted, self.models))):
                raise
            raise NotFittedError(
                "prefit=True needs a fitted estimator, and clone, as in a search, forgets the fit; "
                "fit it and wrap it in sklearn.frozen.FrozenEstimator"
            ) from error
        return given[0] if len(given) == 1 else tuple(given)

    @property
    def estimator(self) -> Any:
        return self.models[0] if len(self.models) == 1 else list(self.models)


def _is_unfitted(model: Any) -> bool:
    """CatBoost and NGBoost fail in their own ways when they are not fitted."""
    if callable(getattr(model, "is_fitted", None)):
        return not model.is_fitted()
    return getattr(model, "init_params", True) is None


def _rounding(given: Any) -> float:
    first = given[0] if isinstance(given, tuple) and given else given
    dtype = getattr(first, "dtype", None)
    return SINGLE_ROUNDING if str(dtype).lower().endswith("float32") else DOUBLE_ROUNDING


def _numbers(given: Any, name: str) -> Floats:
    hint = "the model must give finite numbers of at most 1e300: check that row"
    return arrays.within(given, name, -arrays.LARGEST_LABEL, arrays.LARGEST_LABEL, hint)


def _inverse_cdf(given: Any) -> Callable[[Floats], Any] | None:
    """SciPy's newer distributions call it icdf. A frame may have a column of either name."""
    found = getattr(given, "ppf", getattr(given, "icdf", None))
    return found if callable(found) else None


def columns_of(given: Any, count: int | None) -> Floats:
    """A matrix with a row for each object, from such a matrix or from a tuple of its columns."""
    if isinstance(given, tuple):
        count = int(np.size(given[0])) if count is None else count
        columns = [regressors.one_per_row(_numbers(own, _NAME), count, _NAME) for own in given]
        return np.column_stack(columns)
    if _inverse_cdf(given):
        raise ValueError(f'{_NAME} is a distribution; set output="distribution"')
    values = _numbers(given, _NAME)
    if values.ndim < 2 and count in (1, values.size):
        values = values.reshape(count, -1)
    if values.ndim != 2 or len(values) != count or not values.size:
        raise ValueError(
            f"{_NAME} has shape {values.shape}; give a row for each of the {count} objects, "
            "or a tuple of columns"
        )
    return values


def quantiles_of(given: Any) -> Floats:
    """Of one distribution with an element for each object, or of a list of one for each."""
    return _numbers(_unchecked_quantiles(given), _NAME)


def _unchecked_quantiles(given: Any) -> Any:
    if inverse := _inverse_cdf(given):
        # The levels get an axis of their own, since the parameters may be columns.
        return np.reshape(inverse(LEVELS[:, None, None]), (len(LEVELS), -1)).T
    is_listed = isinstance(given, Sequence) or hasattr(given, "shape")
    laws = np.asarray(given, dtype=object).ravel() if is_listed else ()
    if not (len(laws) and all(map(_inverse_cdf, laws))):
        raise ValueError(
            f'output is "distribution", but the model gave a {type(given).__name__}, which has no '
            "ppf; set response_method, or another output"
        )
    return np.vstack([_unchecked_quantiles(own) for own in laws])


class Scale(Protocol):
    def of(self, X: Table, predictions: Floats) -> Any: ...


@_saving.part("given_scale")
class GivenScale(NamedTuple):
    """The user's function or regressor. One that we trained has the mean absolute error."""

    model: Any
    error_size: float | None = None

    def of(self, X: Table, predictions: Floats) -> Any:
        given = getattr(self.model, "predict", self.model)(X)
        size = self.error_size
        return given if size is None else np.maximum(given, point.LEAST_SCALE * size)


def _scales(given: Any, count: int) -> Floats:
    hint = "a scale must be positive and finite, so add a constant to it"
    values = arrays.within(given, "the scale", math.ulp(0.0), arrays.LARGEST_LABEL, hint)
    return regressors.one_per_row(values, count, "the scale")


@_saving.part("point_model")
@dataclass(frozen=True, eq=False)
class PointModel(BaseModel):
    response: Response
    scale: Scale | None

    @property
    def table_schema(self) -> Schema | None:
        # Our own regressors, and no others, have a table's schema.
        found = getattr(self.response.estimator, "table_schema", None)
        return found if isinstance(found, Schema) else None

    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        given = self.response.ask(batch)
        points, scales, rounding = self._points(given, len(out)), None, _rounding(given)
        if self.scale is not None:
            given = self.scale.of(batch, points)
            scales, rounding = _scales(given, len(out)), max(rounding, _rounding(given))
        bases.fill_points(system, points, scales, rounding, out)

    def predict(self, batch: Table) -> Floats:
        return self._points(self.response.ask(batch), arrays.length(batch)).copy()

    def attributes(self) -> dict[str, Any]:
        scale = self.scale.model if isinstance(self.scale, GivenScale) else self.scale
        return {"estimator_": self.response.estimator, "scale_": scale}

    @staticmethod
    def _points(given: Any, count: int) -> Floats:
        values = columns_of(given, count)
        if values.shape[1] > 1:
            raise ValueError(
                f'{_NAME} has {values.shape[1]} numbers a row, but output is "point"; '
                f"set output to one of {', '.join(map(repr, KINDS[1:]))}. "
                "CatBoost's RMSEWithUncertainty gives a mean and a variance"
            )
        return values.reshape(count)


@_saving.part("distribution_model")
@dataclass(frozen=True, eq=False)
class DistributionModel(BaseModel):
    response: Response
    kind: str
    #: The user's, sorted.
    given_levels: Floats | None

    @property
    def levels(self) -> Floats:
        if self.given_levels is not None:
            return self.given_levels
        return np.asarray(ndtr(_DEVIATIONS)) if self.kind in _SPREADS else LEVELS

    def fill(self, batch: Table, system: _core.FittedSystem, out: Floats) -> None:
        given = self.response.ask(batch)
        quantiles = self.quantiles(given, len(out))
        _core.fill_knots(system, quantiles, reach=bases.REACH, rounding=_rounding(given), out=out)

    def quantiles(self, given: Any, count: int) -> Floats:
        """The checked output for so many rows, at `levels`."""
        if self.kind in _SPREADS:
            means, deviations = self._pairs(given, count)
            return np.asarray(means[:, None] + deviations[:, None] * _DEVIATIONS)
        if self.kind == "samples":
            return _quantiles_of_draws(given, count)
        quantiles = columns_of(given if self.kind == "quantiles" else quantiles_of(given), count)
        if quantiles.shape[1] != len(self.levels):
            raise ValueError(
                f"{_NAME} has {quantiles.shape[1]} numbers a row, but levels has "
                f"{len(self.levels)}; give one level for each"
            )
        return quantiles

    def predict(self, batch: Table) -> Floats | None:
        if self.kind not in _SPREADS:
            return None
        return self._pairs(self.response.ask(batch), arrays.length(batch))[0].copy()

    def attributes(self) -> dict[str, Any]:
        return {"estimator_": self.response.estimator, "scale_": None}

    def _pairs(self, given: Any, count: int) -> tuple[Floats, Floats]:
        values = columns_of(given, count)
        if values.shape[1] != 2:
            raise ValueError(
                f'{_NAME} has {values.shape[1]} numbers a row, but output="{self.kind}" needs 2; '
                'a scikit-learn model gives them with response_params={"return_std": True}'
            )
        name = _SPREADS[self.kind]
        hint = f"a {name} cannot be negative"
        spreads = arrays.within(values[:, 1], f"the {name.split()[-1]}", 0.0, np.inf, hint)
        return values[:, 0], np.sqrt(spreads) if self.kind == "mean_variance" else spreads


def _quantiles_of_draws(given: Any, count: int) -> Floats:
    """A list of rows may have a different number of draws in each."""
    is_listed = isinstance(given, list) or getattr(given, "ndim", None) == 1
    if not (is_listed and len(given) == count):
        return _sample_quantiles(columns_of(given, count))
    if count > 1 and not any(map(np.ndim, given)):
        raise ValueError(
            f'{_NAME} is one vector, but output="samples" needs a row of draws for each object; '
            "for a single object, pass [draws]"
        )
    rows = [_numbers(own, f"row {row} of {_NAME}").ravel() for row, own in enumerate(given)]
    sizes, quantiles = np.array([len(own) for own in rows]), np.empty((count, len(LEVELS)))
    if not sizes.all():
        raise ValueError(f"{_NAME} has no draws at row {sizes.argmin()}; give at least one")
    for size in np.unique(sizes):
        chosen = np.flatnonzero(sizes == size)
        quantiles[chosen] = _sample_quantiles(np.array([rows[row] for row in chosen]))
    return quantiles


def _sample_quantiles(draws: Floats) -> Floats:
    """Linear between the sorted draws, each of which stands at the middle of its share."""
    ordered, last = np.sort(draws, axis=1), draws.shape[1] - 1
    places = np.clip(LEVELS * (last + 1) - 0.5, 0, last)
    below = np.floor(places).astype(np.intp)
    low, high = ordered[:, below], ordered[:, np.minimum(below + 1, last)]
    return np.ascontiguousarray(low + (places - below) * (high - low))
