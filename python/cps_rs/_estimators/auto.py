"""The estimator for any table."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .. import _core, _seeds
from .._models import fitting
from .._tables.columns import positions_of
from .._tables.readers import UntouchedReader
from .._types import Bounds, Floats, Seed, Table, public
from . import pipeline, pricing, small_tables, splitting
from .calibration import CalibratedSystem, CalibratorRecipe, check_table
from .learning import CheckedRows
from .parts import Encoder, Fitted, Recipe, Tuning


class _Recipe(CalibratorRecipe):
    reader = UntouchedReader(reads_records=True)

    def __init__(self, settings: AutoCPS) -> None:
        super().__init__(settings)
        self.members = fitting.fitters_of(settings.members)
        self.is_automatic, self.settings = isinstance(settings.members, str), settings
        pricing.check_settings(settings)

    def check_any_role(self, batch: Table, has_target: bool) -> None:
        super().check_any_role(batch, has_target)
        if self.settings.monotone:
            pricing.directions_of(batch, self.settings, has_target)

    def tuning_size(self, n_rows: int, has_target: bool) -> int:
        # Below 99 ranked rows, each further one also makes more of the tails finite.
        few = min(n_rows / 4, 3.3 * math.sqrt(n_rows), 99)
        ranked = max(few, splitting.tenth(n_rows)) if self.is_plain(has_target) else n_rows / 4
        return splitting.tuning_size(n_rows, self.size, ranked, self.bin_count)

    def check(self, batches: Sequence[Table], labels: Floats) -> None:
        check_table(self.reader, batches, labels)

    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        rng, exposure = _seeds.generator(self.seed, "random_state"), self.settings.exposure
        directions = pricing.directions_of(tuning.batch, self.settings, tuning.target is not None)
        if exposure is not None:
            (column,), weights = (
                positions_of(tuning.batch, exposure, "exposure"),
                self._ratio(tuning, rng),
            )
            base, system = pricing.learn_exposed(
                column, directions, tuning, weights is not None, rng
            )
            return system, self._encoder(base, system, weights, tuning, None, rng)
        if directions:
            return self.calibrate_own(pricing.learn_monotone(directions, tuning, rng), tuning, rng)
        extras = self.size, tuning.groups, tuning.weights
        is_plain = self.is_plain(tuning.target is not None) and all(own is None for own in extras)
        if self.is_automatic and is_plain and small_tables.is_small(tuning):
            return small_tables.tune(tuning, self.seed)
        return self.calibrate_own(pipeline.learn(self.members, tuning, rng), tuning, rng)


@public
class AutoCPS(CalibratedSystem):
    """Predictive distributions from any table, exactly calibrated for IID rows.

    It learns forests, boosted trees, a kernel regression and a linear model, mixes their
    distributions by how well each predicts rows that it has not seen, and calibrates the mixture
    on rows that were set aside. X may hold numbers, categories, dates, text and missing values.

    Parameters
    ----------
    members : "auto" or list, default "auto"
        Any of "forest", "boost", "kernel" and "linear", and your own unfitted regressors. "auto"
        stands for the four names. ``["boost"]`` is the fastest and the smallest.
    exposure : column name, optional
        Such as years insured. The label is the total over it, and the mean is in proportion to it.
    monotone : dict, optional
        From a column to 1 or -1. The mean and every quantile then never move the other way. With
        this or `exposure`, the members are boosted trees and an additive model.
    bins : int, column name, list of names or function, optional
        Calibrates within groups of rows: this many ranges of the prediction, the values of these
        columns, or the values of ``bins(X)``.
    within : column name or list of names, optional
        Columns whose values are groups, which may overlap. Intervals then cover at least as stated
        in every group of each column. The other answers do not use it.
    bounds : (low, high), optional
        The range that labels cannot leave. Either end may be None.
    calibration_size : "auto", float or int, default "auto"
        The share or number of rows that calibrate. "auto" takes a tenth, at most 20,000, and
        more of a small table, or with bins, `within` or a likelihood ratio.
    likelihood_ratio : function, optional
        For covariate shift: how much more likely each row of X is in use than in training.
    random_state : int, Generator or None, default 0
        Draws the calibration rows and the trees.

    Attributes
    ----------
    weights_ : dict
        Each member's share in the result. The shares add up to 1.
    bin_edges_ : array or None
        The predictions that part the bins, if `bins` is a number.
    likelihood_ratio_ : function or None
        The ratio in use, given or estimated.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from cps_rs import AutoCPS
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = AutoCPS().fit(X[:400], y[:400])
    >>> model.predict_interval(X[400:], confidence=0.9).shape
    (42, 2)
    """

    def __init__(
        self,
        members: Literal["auto"] | Sequence[Any] = "auto",
        *,
        exposure: str | int | None = None,
        monotone: Mapping[Any, int] | None = None,
        bins: int | str | list[Any] | Callable[[Any], ArrayLike] | None = None,
        within: str | int | Sequence[Any] | None = None,
        bounds: Bounds = None,
        calibration_size: Literal["auto"] | float = "auto",
        likelihood_ratio: Callable[[Any], ArrayLike] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.members = members
        self.exposure = exposure
        self.monotone = monotone
        self.bins = bins
        self.within = within
        self.bounds = bounds
        self.calibration_size = calibration_size
        self.likelihood_ratio = likelihood_ratio
        self.random_state = random_state

    def _recipe(self) -> Recipe:
        return _Recipe(self)

    def _read_training(self, X: Table, y: Any, groups: Any, fitted: Fitted | None) -> CheckedRows:
        rows = super()._read_training(X, y, groups, fitted)
        if self.exposure is not None and len(rows.labels):
            (column,) = positions_of(rows.batch, [self.exposure], "exposure")
            pricing.exposures_of(rows.batch, column, rows.labels)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
