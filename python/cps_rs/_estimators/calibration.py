"""What SplitCPS and AutoCPS share: a base model, bins and weights around the core's calibrator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks, _core, _records, _saving, _seeds
from .._models import far_labels, ratio
from .._models.support import Support
from .._models.training import units_of
from .._tables import arrays, groups, schema
from .._tables.columns import positions_of
from .._tables.readers import Reader
from .._tables.schema import Schema
from .._types import Floats, Table
from . import pipeline, splitting, within
from .base import ConformalPredictiveSystem
from .bases import BaseModel, LearnedBase
from .parts import Encoder, Recipe, Tuning
from .within import Partition

WARM_UP_ROWS = 100
_MOST_EDGE_ROWS = 20_000


@_saving.part("prediction_bins")
class PredictionBins(NamedTuple):
    edges: Floats

    def of(self, X: Table, objects: Floats, system: _core.FittedSystem) -> ArrayLike:
        return np.searchsorted(self.edges, _core.middles(system, objects))


@_saving.part("function_bins")
class FunctionBins(NamedTuple):
    function: Callable[[Any], Any]
    #: Formats 1 and 2 told 1 from "1".
    is_by_value: bool = False

    def of(self, X: Table, objects: Floats, system: _core.FittedSystem) -> ArrayLike:
        return groups.numbers_of(self.function(X), len(objects), "bins(X)", self.is_by_value)


@_saving.part("column_bins")
class ColumnBins(NamedTuple):
    columns: Any
    is_by_value: bool = False

    def of(self, X: Table, objects: Floats, system: _core.FittedSystem) -> ArrayLike:
        found = groups.Groups.of_columns(X, self.columns, len(objects), "bins")
        return (found.by_value() if self.is_by_value else found.plain()).numbers()


@_saving.part("calibrator_encoder")
@dataclass(frozen=True, eq=False)
class CalibratorEncoder(Encoder):
    table_reader: Reader
    model: BaseModel
    bins: PredictionBins | FunctionBins | ColumnBins | None
    ratio: ratio.GivenRatio | ratio.EstimatedRatio | None
    #: With a row's position, it gives the uniform number that scores a label at an atom.
    key: int

    def is_sound(self) -> bool:
        return 0 <= self.key < 2**64

    @property
    def reader(self) -> Reader:
        return self.table_reader

    @property
    def table_schema(self) -> Schema | None:
        return self.model.table_schema

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        shape = arrays.length(batch), system.width
        if shape[0] > 1000:
            _core.require_memory(
                shape[0] * shape[1], "the rows' distributions", "pass fewer rows at a time"
            )
        objects = np.empty(shape)
        self.model.fill(batch, system, objects)
        if self.bins is not None:
            _records.view(objects, "BaseRow")["bin"] = self.bins.of(batch, objects, system)
        if self.ratio is not None:
            _records.view(objects, "BaseRow")["weight"] = self.ratio.of(batch)
        return objects

    def encode_ranked(self, batch: Table, system: _core.FittedSystem, position: int) -> Floats:
        objects = self.encode(batch, system)
        if self.model.levels is not None:
            _records.view(objects, "BaseRow")["uniform"] = _seeds.by_position(
                self.key, _seeds.Purpose.ATOM, position, len(objects)
            )
        return objects

    def predict(self, batch: Table, system: _core.FittedSystem) -> Floats:
        own = self.model.predict(batch)
        return super().predict(batch, system) if own is None else own

    def levelled(
        self, system: _core.FittedSystem, ranked: Table, objects: Floats, labels: Floats
    ) -> _core.FittedSystem:
        if not isinstance(self.model, LearnedBase):
            return system
        return pipeline.levelled(system, self.model, ranked, objects, labels)

    def bin_names(self, batch: Table) -> dict[str, float]:
        if not isinstance(self.bins, ColumnBins):
            return {}
        return Partition.of(batch, self.bins.columns, "bins").numbers()[1]

    def attributes(self) -> dict[str, Any]:
        edges = self.bins.edges if isinstance(self.bins, PredictionBins) else None
        weigh = None if self.ratio is None else self.ratio.of
        return {**self.model.attributes(), "bin_edges_": edges, "likelihood_ratio_": weigh}


def check_table(reader: Reader, batches: Sequence[Table], labels: Floats) -> None:
    """Refuses the last chunk if our own learners cannot read it along with the earlier ones."""
    reader.join(batches)
    schema.check(batches[-1])


class CalibratorRecipe(Recipe):
    takes_groups = takes_target = True
    warm_up_size = WARM_UP_ROWS

    def __init__(self, settings: Any) -> None:
        bins, likelihood_ratio = settings.bins, settings.likelihood_ratio
        names = bins if isinstance(bins, list) else [bins]
        is_named = bool(names) and all(isinstance(name, str | Integral) for name in names)
        self.bin_count = 1
        if not (bins is None or callable(bins) or (is_named and not isinstance(bins, Integral))):
            self.bin_count = _checks.count(
                bins, "bins, which is no function or column name,", least=1
            )
        if not (likelihood_ratio is None or callable(likelihood_ratio)):
            raise ValueError(f"likelihood_ratio is {likelihood_ratio!r:.60}; use a function of X")
        self.bins, self.likelihood_ratio = bins, likelihood_ratio
        self.within = within.checked(settings.within)
        self.size = splitting.checked_size(settings.calibration_size)
        self.seed = _seeds.checked(settings.random_state)

    def is_plain(self, has_target: bool) -> bool:
        """Bins, groups and weights each leave a test row fewer rows to be ranked among."""
        is_parted = self.bins is not None or bool(self.within)
        return not is_parted and self.likelihood_ratio is None and not has_target

    def partitions(self, batch: Table) -> list[Partition]:
        if self.size is not None:
            return []
        found = [Partition.of(batch, column, "within") for column in self.within]
        is_named = isinstance(self.bins, str | list)
        return [*found, Partition.of(batch, self.bins, "bins")] if is_named else found

    def check_any_role(self, batch: Table, has_target: bool) -> None:
        if has_target and self.likelihood_ratio is not None:
            raise ValueError("likelihood_ratio and X_target are both given; use one of them")
        if not arrays.length(batch):
            return
        if isinstance(self.bins, str | list):
            positions_of(batch, self.bins, "bins")
        if self.within:
            positions_of(batch, self.within, "within")
        if self.likelihood_ratio is not None:
            ratio.GivenRatio(self.likelihood_ratio).of(batch)

    def calibrate(
        self, model: BaseModel, tuning: Tuning, middles: Floats | None, rng: np.random.Generator
    ) -> tuple[_core.FittedSystem, Encoder]:
        """For a user's model. `middles` are the tuning rows' out-of-fold predictions, if any."""
        labels, weights = tuning.labels, self._ratio(tuning, rng)
        found = Support.of(
            labels[:0] if model.levels is None else labels[~far_labels.beyond_gap(labels)]
        )
        system = _core.calibrator(
            labels,
            levels=model.levels,
            ends=found.ends,
            lattice=found.lattice,
            is_weighted=weights is not None,
        )
        return system, self._encoder(model, system, weights, tuning, middles, rng)

    def calibrate_own(
        self, learned: pipeline.Learned, tuning: Tuning, rng: np.random.Generator
    ) -> tuple[_core.FittedSystem, Encoder]:
        weights = self._ratio(tuning, rng)
        system = pipeline.calibrator(learned, len(tuning.labels), weights is not None, rng)
        middles = learned.left_out[:, learned.left_out.shape[1] // 2]
        return system, self._encoder(learned.base, system, weights, tuning, middles, rng)

    def _encoder(
        self,
        model: BaseModel,
        system: _core.FittedSystem,
        weights: ratio.GivenRatio | ratio.EstimatedRatio | None,
        tuning: Tuning,
        middles: Floats | None,
        rng: np.random.Generator,
    ) -> Encoder:
        labels = tuning.labels
        bins: PredictionBins | FunctionBins | ColumnBins | None = None
        if self.bin_count > 1 and len(labels):
            if middles is None:
                rows = np.sort(rng.permutation(len(labels))[:_MOST_EDGE_ROWS])
                plain = CalibratorEncoder(self.reader, model, None, None, 0)
                middles = _core.middles(
                    system, plain.encode(self.reader.take(tuning.batch, rows), system)
                )
            count = min(self.bin_count, len(labels) + 1)
            bins = PredictionBins(np.unique(np.quantile(middles, np.arange(1, count) / count)))
        elif callable(self.bins):
            bins = FunctionBins(self.bins, is_by_value=True)
        elif isinstance(self.bins, str | list):
            bins = ColumnBins(self.bins[:], is_by_value=True)
        return CalibratorEncoder(self.reader, model, bins, weights, int(rng.integers(2**63)))

    def _ratio(
        self, tuning: Tuning, rng: np.random.Generator
    ) -> ratio.GivenRatio | ratio.EstimatedRatio | None:
        if tuning.target is None:
            given = self.likelihood_ratio
            return None if given is None else ratio.GivenRatio(given)
        return ratio.estimate(
            tuning.batch, units_of(tuning.groups, len(tuning.labels)), tuning.target, rng
        )


class CalibratedSystem(ConformalPredictiveSystem):
    """An estimator that takes groups, and objects from use."""

    # With scikit-learn's metadata routing, groups that are passed must not be dropped.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        groups: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        X_target: Table = None,
        **keywords: Any,
    ) -> Self:
        """Forgets everything and learns these rows.

        Parameters
        ----------
        X : table of n rows
        y : array of shape (n,)
        groups : array of shape (n,), optional
            Each row's patient, store or other group. The guarantee is then for a row of a new
            group: no group is split, and one random row of each calibration group is ranked.
        sample_weight : array of shape (n,), optional
            Weighs the learning and the crisp distribution. A ranked row still counts once.
        X_target : table, optional
            Unlabelled objects from use, if those differ from the training objects. The model
            estimates a likelihood ratio from them, and does not keep them.
        **keywords
            For ``SplitCPS`` alone, which passes them to its regressor. One that has a value for
            each row is cut to the regressor's rows.

        Returns
        -------
        self

        Examples
        --------
        >>> from cps_rs import AutoCPS
        >>> X, y = [[x % 7] for x in range(120)], [x % 7 + x % 3 for x in range(120)]
        >>> AutoCPS().fit(X, y, groups=[x // 4 for x in range(120)]).effective_rows_
        19.0
        """
        return super().fit(
            X, y, groups=groups, sample_weight=sample_weight, X_target=X_target, **keywords
        )

    def partial_fit(self, X: Table, y: ArrayLike, groups: Any = None, **keywords: Any) -> Self:
        """Adds calibration rows. It works on an unfitted model, and a refused call changes nothing.

        Parameters
        ----------
        X : table of n rows
        y : array of shape (n,)
        groups : array of shape (n,), optional
            As in `fit`. A call brings whole groups: rows of a known group are refused.

        Returns
        -------
        self

        Examples
        --------
        >>> from cps_rs import AutoCPS
        >>> X, y = [[x % 7] for x in range(40)], [x % 7 + x % 3 for x in range(40)]
        >>> AutoCPS().fit(X, y).partial_fit([[2]], [3]).n_samples_seen_
        41
        """
        return super().partial_fit(
            X, y, **keywords, **({} if groups is None else {"groups": groups})
        )
