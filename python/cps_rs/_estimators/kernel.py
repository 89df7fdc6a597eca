"""The estimator, which joins the settings, the tuning and the core."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .. import _core, _saving, _seeds
from .._models.budget import Budget
from .._models.dense import Dense
from .._models.kernel.embedding import embed
from .._models.kernel.landmarks import choose_landmarks
from .._models.kernel.learning import learn
from .._models.kernel.settings import KernelFunction, KernelSettings, gamma_power
from .._models.kernel.stakes import stakes_of
from .._models.kernel.tuning import choose, effort_for
from .._models.labels import Warp
from .._tables import schema
from .._tables.encoder import TableEncoder
from .._tables.readers import Reader, UntouchedReader
from .._tables.readings import Numbers
from .._tables.schema import Schema
from .._types import Bounds, Floats, Mask, Matrix, Seed, Table, public
from .base import ConformalPredictiveSystem
from .calibration import check_table
from .parts import NUMBERS, Encoder, Recipe, Tuning

_TABLES = UntouchedReader(reads_records=True)


@_saving.part("kernel_encoder")
@dataclass(frozen=True, eq=False)
class KernelEncoder(Encoder):
    column_warps: Matrix | None
    is_scaled: bool
    noise_slopes: Floats
    exact_rows: int | None
    components: int
    chosen: dict[str, Any]
    #: What not knowing each column adds to the noise's variance. With None, X must be finite.
    stakes: Floats | None = None
    #: None if the tuning rows were finite numbers, which the kernel takes as they are.
    table: TableEncoder | None = None
    dense: Dense | None = None
    #: How such numbers are read.
    numbers: Schema | None = None

    def is_sound(self) -> bool:
        if self.table is None or self.dense is None:
            return self.stakes is None or self.numbers is not None
        return _saving.are_below(self.dense.sources, len(self.table.is_code))

    @property
    def reader(self) -> Reader:
        return NUMBERS if self.stakes is None else _TABLES

    @property
    def table_schema(self) -> Schema | None:
        return self.table.schema if self.table else self.numbers

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        embedding = self.column_warps, self.is_scaled, self.noise_slopes
        if self.stakes is None:
            return embed(batch, *embedding)
        columns, is_unknown = self._columns(batch)
        objects = embed(columns, *embedding)
        if is_unknown.any():
            objects[:, -1] = np.sqrt(objects[:, -1] ** 2 + (is_unknown * self.stakes).sum(axis=1))
        return objects

    def _columns(self, batch: Table) -> tuple[Floats, Mask]:
        """A value unlike any in tuning stands at its column's centre."""
        if self.table is not None and self.dense is not None:
            features = self.table.features(batch)
            is_unknown = np.isnan(features) & ~self.table.has_gaps
            return self.dense.of(features), is_unknown[:, self.dense.sources]
        assert self.numbers is not None
        columns = np.ascontiguousarray(self.numbers.read(batch))
        is_unknown = np.isnan(columns)
        if is_unknown.any() and self.column_warps is not None:
            centres = _core.warp(np.zeros_like(columns[:1]), self.column_warps, inverse=True)
            columns = np.where(is_unknown, centres, columns)
        return columns, is_unknown

    def learn(
        self, system: _core.FittedSystem, objects: Floats, labels: Floats
    ) -> _core.FittedSystem:
        is_exact = self.rank(system.seen + len(labels)) is None
        return learn(system, objects, labels, is_exact and self.chosen["kernel_"] != "linear")

    def rank(self, n_rows: int) -> int | None:
        return None if self.exact_rows is None or n_rows <= self.exact_rows else self.components

    def attributes(self) -> dict[str, Any]:
        return dict(self.chosen)


class KernelRecipe(Recipe):
    def __init__(self, settings: KernelSettings, seed: Seed) -> None:
        self.settings, self.seed, self.warm_up_size = settings, seed, settings.warm_up_size()
        # A given gamma speaks of X's own columns.
        self.reader = _TABLES if settings.gamma is None else NUMBERS

    def check(self, batches: Sequence[Table], labels: Floats) -> None:
        if self.reader is _TABLES:
            check_table(self.reader, batches, labels)

    def tuning_size(self, n_rows: int, has_target: bool) -> int:
        # A table is read as its tuning rows say, so it needs one.
        return max(self.settings.tuning_size(n_rows), int(self.reader is _TABLES))

    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        settings, rng = self.settings, _seeds.generator(self.seed, "random_state")
        labels, n_rows = tuning.labels, tuning.total
        batch, table, dense, numbers = (
            _numbers(tuning, rng) if self.reader is _TABLES else (tuning.batch, None, None, None)
        )
        exact_rows, components = settings.exact_rows(n_rows), settings.components(n_rows)
        if n_rows is not None and settings.kernel != "linear":
            _core.require_kernel_memory(
                n_rows, min(components, n_rows) if exact_rows == 0 else None
            )
        choice = choose(settings, batch, labels, rng, effort_for(len(labels)))
        chosen = {
            "kernel_": choice.family,
            "gamma_": choice.weights ** (1 / gamma_power(choice.family)),
            "alpha_": choice.alpha,
            "linear_weight_": choice.linear,
            "column_bends_": choice.column_bends,
            "label_bend_": choice.label_bend,
            "noise_slopes_": np.copy(choice.noise_slopes),
        }
        embedding = choice.column_warps, settings.gamma is None, choice.noise_slopes
        objects = embed(batch, *embedding)
        landmarks = choose_landmarks(objects[:, :-1], choice.weights, components, rng)
        kernel = settings.build(choice.family, choice.weights, choice.linear)
        system = _core.kernel_machine(
            kernel,
            choice.alpha,
            settings.residual,
            settings.intercept,
            choice.label_warp,
            landmarks,
            exact_rows,
            len(labels),
        )
        stakes = None
        if self.reader is _TABLES:
            warp = Warp.straight(labels) if choice.label_warp is None else Warp(choice.label_warp)
            stakes = stakes_of(kernel, choice.alpha, objects, warp.forward(labels))
        encoder = KernelEncoder(
            *embedding, exact_rows, len(landmarks), chosen, stakes, table, dense, numbers
        )
        return system.learned(objects, labels), encoder


def _numbers(
    tuning: Tuning, rng: np.random.Generator
) -> tuple[Floats, TableEncoder | None, Dense | None, Schema | None]:
    """The tuning rows as finite numbers, and the way there if they are anything else."""
    X, labels = tuning.batch, tuning.labels
    readings, values = schema.choose(X, labels)
    if all(isinstance(own, Numbers) for own in readings) and not np.isnan(values).any():
        return np.ascontiguousarray(values), None, None, Schema.of(readings, values)
    table, features = TableEncoder.learn(X, labels, np.arange(len(labels)), rng)
    most = min(Budget(len(labels)).kernel_columns, max(10, len(labels)))
    dense = Dense.learn(table, features, labels, most, True)
    return dense.of(features), table, dense, None


@public
class KernelLSPM(ConformalPredictiveSystem):
    """The least squares prediction machine with a kernel, for nonlinear data.

    Whatever is "auto" is chosen on tuning rows, which stay in the fit but are not ranked, so the
    distributions are exactly valid. They are half the rows and at most 3,000, or the first 100 of
    a stream. With `kernel`, `gamma` and `alpha` all given, it is the textbook machine on X as it
    stands. With `gamma` at "auto", X may also hold categories, dates, text and missing values.

    Parameters
    ----------
    kernel : str or callable
        "rbf", "matern32", "matern52" or "exponential", among which "auto" chooses; "linear";
        "polynomial"; or ``kernel(A, B)``, which returns a positive semidefinite kernel's matrix
        between the rows of A and of B.
    gamma : "auto", float or array of shape (p,)
        As in scikit-learn: "rbf" is exp(−gamma d²) and "polynomial" is
        (gamma x·x′ + coef0) ^ degree. For "exponential" and the Matérn kernels it is one over the
        length scale. "linear" and callables ignore it. "auto" warps and scales the columns, gives
        each its own value, and adds a linear term to a radial kernel.
    alpha : "auto" or float
        The ridge, added to the kernel matrix's diagonal. "auto" also learns a noise scale σ(x) and
        an increasing warp of the labels.
    residual : "studentized", "ordinary" or "deleted"
        The conformity measure. Only the first always gives a distribution function.
    fit_intercept : bool
        Whether to fit an intercept, which is never penalised.
    n_components : "auto", int or None
        The rank of a feature map that replaces the kernel matrix, at no cost in validity. None
        means the exact machine, and "auto" the exact machine up to 5,000 rows.
    random_state : int, Generator or None
        Draws the positions of the tuning rows.
    degree, coef0
        Of the polynomial kernel.
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Distributions are clipped to them, and a label
        outside is refused.

    Attributes
    ----------
    kernel_, gamma_, alpha_
        The values in use. `gamma_` has one value per column.
    linear_weight_ : float
        The weight of the linear term.
    column_bends_ : array of shape (p,)
    label_bend_ : float
        The log ratio of a warp's slopes at the two ends of the data; 0 is no warp.
    noise_slopes_ : array of shape (p,)
        The change in log σ(x) per standard deviation of each column.
    n_components_ : int or None
        The rank of the feature map, or None while the machine is exact.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, size=(200, 1))
    >>> model = KernelLSPM().fit(X, np.sin(X[:, 0]) + 0.1 * rng.normal(size=200))
    >>> low, high = model.predict_distribution([[1.5]]).interval(0.9)
    >>> bool(0.7 < low[0] < np.sin(1.5) < high[0] < 1.3)
    True
    """

    def __init__(
        self,
        kernel: str | KernelFunction = "auto",
        gamma: Literal["auto"] | ArrayLike = "auto",
        alpha: Literal["auto"] | float = "auto",
        residual: str = "studentized",
        fit_intercept: bool = True,
        n_components: Literal["auto"] | int | None = "auto",
        random_state: Seed = 0,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        bounds: Bounds = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.alpha = alpha
        self.residual = residual
        self.fit_intercept = fit_intercept
        self.n_components = n_components
        self.random_state = random_state
        self.degree = degree
        self.coef0 = coef0
        self.bounds = bounds

    @property
    def n_components_(self) -> int | None:
        fitted = self._require_fitted()
        encoder = fitted.encoder
        return encoder.rank(fitted.system.seen) if isinstance(encoder, KernelEncoder) else None

    def _recipe(self) -> Recipe:
        return KernelRecipe(KernelSettings.of(self), _seeds.checked(self.random_state))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = self._recipe().reader is _TABLES
        return tags
