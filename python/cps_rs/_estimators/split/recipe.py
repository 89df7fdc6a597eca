"""The checked settings of SplitCPS, and what it learns from its tuning rows."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from ... import _checks, _core, _seeds
from ..._models import fitting, point, regressors, training
from ..._models.budget import LEVELS, MASSES
from ..._tables import arrays, readers
from ..._types import Floats, Indices, Table
from .. import pipeline, splitting
from ..bases import BaseModel
from ..calibration import WARM_UP_ROWS, CalibratorRecipe, check_table
from ..parts import Encoder, Tuning
from .default import DefaultModel, MeanRegressor
from .outputs import KINDS, DistributionModel, GivenScale, PointModel, Response, Scale
from .precomputed import OutputReader, Precomputed

_FOLDS = 3
_ROWS_PER_BIN_EDGE = 30


def _is_fixed(model: Any) -> bool:
    """Whether it has nothing to learn."""
    is_function = callable(model) and not hasattr(model, "fit") and not isinstance(model, type)
    return is_function or isinstance(model, FrozenEstimator | Precomputed)


class SplitRecipe(CalibratorRecipe):
    takes_keywords = True

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        estimator, self.scale = settings.estimator, settings.scale
        self.output = _checks.choice(settings.output, "output", KINDS)
        self.method, self.parameters = settings.response_method, settings.response_params or {}
        if not isinstance(self.method, str):
            raise ValueError(f"response_method is {self.method!r:.60}; use the name of a method")
        if not isinstance(self.parameters, Mapping):
            raise ValueError(f"response_params is {self.parameters!r:.60}; use a dict of keywords")
        is_prefit = _checks.flag(settings.prefit, "prefit")
        self.is_default = estimator is None and not is_prefit and self.output == "point"
        self.models = list(estimator) if isinstance(estimator, list | tuple) else [estimator]
        self.is_fixed = [is_prefit or _is_fixed(model) for model in self.models]
        self.is_prefit = all(self.is_fixed)
        if not self.is_default:
            self._check_models(estimator)
        self.levels = self._checked_levels(settings.levels)
        self._check_scale()
        self.reader = readers.UntouchedReader(reads_records=self.is_default)
        if isinstance(estimator, Precomputed):
            is_all = estimator.columns is None
            has_fixed_columns = not (is_all and self.output in ("samples", "point"))
            self.reader = OutputReader(True, has_fixed_columns, self.output if is_all else "point")
            if is_all and self.output == "distribution":
                # The reader takes its quantiles, since a distribution has no rows to cut.
                self.output, self.levels = "quantiles", LEVELS
        self.learns = not self.is_prefit or self.learns_scale
        self.warm_up_size = WARM_UP_ROWS if self.learns or self.bin_count > 1 else 0

    def _check_models(self, estimator: Any) -> None:
        for model, is_fixed in zip(self.models or [None], self.is_fixed or [False], strict=True):
            needed = [self.method] if is_fixed else ["fit", self.method]
            is_function = _is_fixed(model) and callable(model) and self.method == "predict"
            if not (is_function or all(regressors.offers(model, name) for name in needed)):
                raise ValueError(
                    f"estimator is {estimator!r:.200}; pass an instance with {' and '.join(needed)}"
                    + ", or use AutoCPS" * (estimator is None)
                )

    def _checked_levels(self, levels: Any) -> Floats | None:
        if (levels is None) == (self.output == "quantiles"):
            raise ValueError('levels and output="quantiles" go together; give both or neither')
        if levels is None:
            return None
        found = np.sort(arrays.probabilities(levels, "levels").ravel())
        if not len(found) or np.ndim(levels) > 1 or np.any(np.diff(found) < 1e-9):
            raise ValueError(f"levels is {levels!r:.60}; give a flat list of distinct levels")
        if len(self.models) not in (1, len(found)):
            raise ValueError(
                f"levels has {len(found)} values for {len(self.models)} models; give one each"
            )
        return found

    def _check_scale(self) -> None:
        scale = self.scale
        if not (scale is None or _is_fixed(scale) or regressors.offers(scale, "predict")):
            _checks.choice(scale, "scale, which is no regressor or function,", ["auto"])
        self.is_automatic = isinstance(scale, str)
        if self.output != "point" and not (scale is None or self.is_automatic):
            raise ValueError(
                f"scale is given, but output={self.output!r} has its own; leave it out"
            )
        is_trained = hasattr(scale, "fit") and not _is_fixed(scale)
        self.learns_scale = self.output == "point" and (
            not self.is_prefit if self.is_automatic else is_trained
        )

    def tuning_size(self, n_rows: int, has_target: bool) -> int:
        is_large = n_rows >= splitting.LARGE_ROWS and self.is_plain(has_target)
        if is_large and self.is_default and self.is_automatic:
            return splitting.tuning_size(n_rows, self.size, splitting.tenth(n_rows))
        if self.learns or has_target:
            share = 0.5 if has_target and not self.learns else 0.25
            return splitting.tuning_size(n_rows, self.size, share * n_rows, self.bin_count)
        wanted = min(math.ceil(n_rows / 4), _ROWS_PER_BIN_EDGE * (self.bin_count - 1))
        return min(wanted, n_rows - splitting.least_ranked(n_rows))

    def check(self, batches: Sequence[Table], labels: Floats) -> None:
        if self.is_default:
            return check_table(self.reader, batches, labels)
        joined = self.reader.join(batches)
        for model, is_fixed in zip(self.models, self.is_fixed, strict=True):
            if not is_fixed:
                regressors.check_learnable(model, joined, labels)
        response, batch = self._response(self.models), batches[-1]
        if self.is_prefit and self.output == "point":
            PointModel(response, None).predict(batch)
        elif self.is_prefit:
            model = DistributionModel(response, self.output, self.levels)
            model.quantiles(response.ask(batch), arrays.length(batch))

    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        rng = _seeds.generator(self.seed, "random_state")
        if tuning.keywords and self.is_prefit:
            raise ValueError(
                f"{next(iter(tuning.keywords))} is given, but the estimator is prefit, so nothing "
                "is trained with it; to weigh the calibration rows, use likelihood_ratio"
            )
        if self.is_default:
            return self._tune_own(tuning, rng)
        model, middles = self._given_model(tuning, rng)
        return self.calibrate(model, tuning, middles, rng)

    def _response(self, models: list[Any]) -> Response:
        return Response(models, self.method, dict(self.parameters))

    def _tune_own(
        self, tuning: Tuning, rng: np.random.Generator
    ) -> tuple[_core.FittedSystem, Encoder]:
        for name in tuning.keywords.keys() - {"sample_weight"}:
            raise ValueError(
                f"the default regressor takes sample_weight but not {name}; pass one that does"
            )
        learned = pipeline.learn(fitting.fitters_of(["boost"]), tuning, rng)
        if self.is_automatic:
            return self.calibrate_own(
                learned._replace(base=DefaultModel(**vars(learned.base))), tuning, rng
            )
        # The user's own scale takes the place of the model's shape.
        (X, labels, units, *_), rows = learned.lesson, learned.rows
        points = learned.left_out @ MASSES
        scale = self._scale(
            readers.take(X, rows), labels[rows], points, units[rows], tuning.groups is not None, rng
        )
        model = PointModel(Response([MeanRegressor(learned.base.model)]), scale)
        return self.calibrate(model, tuning, points, rng)

    def _given_model(
        self, tuning: Tuning, rng: np.random.Generator
    ) -> tuple[BaseModel, Floats | None]:
        X, labels, count = tuning.batch, tuning.labels, len(tuning.labels)

        def trained(rows: Indices) -> Response:
            keywords = readers.cut(tuning.keywords, rows, count)
            groups = None if tuning.groups is None else tuning.groups[rows]
            own = X if len(rows) == count else readers.take(X, rows)
            return self._response(
                [
                    _kept(model)
                    if is_fixed
                    else regressors.fitted(model, own, labels[rows], groups, keywords, rng)
                    for model, is_fixed in zip(self.models, self.is_fixed, strict=True)
                ]
            )

        response, points = trained(np.arange(count)), None
        if self.output != "point":
            return DistributionModel(response, self.output, self.levels), None
        units = training.units_of(tuning.groups, count)
        if self.learns_scale and count >= point.LEAST_SCALE_ROWS:
            if self.is_prefit:
                points = PointModel(response, None).predict(X)
            else:
                points = training.out_of_fold(
                    training.folds_of(units, _FOLDS, rng),
                    lambda rows, held: PointModel(trained(rows), None).predict(
                        readers.take(X, held)
                    ),
                )
        scale = self._scale(X, labels, points, units, tuning.groups is not None, rng)
        return PointModel(response, scale), points

    def _scale(
        self,
        X: Table,
        labels: Floats,
        points: Floats | None,
        units: Indices,
        has_groups: bool,
        rng: np.random.Generator,
    ) -> Scale | None:
        if not self.learns_scale:
            return (
                None if self.scale is None or self.is_automatic else GivenScale(_kept(self.scale))
            )
        if points is None or len(labels) < point.LEAST_SCALE_ROWS:
            return None
        if self.is_automatic:
            return point.learn_scale(X, labels, points, units, rng)
        errors = np.abs(labels - points)
        # Errors that are mere rounding say nothing, and scaling by them would split ties.
        if errors.mean() <= 1e-12 * np.abs(labels).max():
            return None
        model = regressors.fitted(self.scale, X, errors, units if has_groups else None, {}, rng)
        return GivenScale(model, float(errors.mean()))


def _kept(model: Any) -> Any:
    """A copy, because refitting the caller's model would silently void the calibration."""
    return copy.deepcopy(model)
