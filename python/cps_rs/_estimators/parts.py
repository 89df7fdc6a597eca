"""The parts that an estimator is composed of.

Its settings give a `Recipe`. That says how X is read and which rows tune, and from those rows it
makes an `Encoder` and a system of the core. Together they are the immutable `Fitted`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, _saving
from .._tables.columns import Columns
from .._tables.readers import Reader
from .._tables.schema import Schema
from .._types import Floats, Indices, Matrix, Seed, Table
from .within import Grouping, Partition

NUMBERS = Reader()


class Tuning(NamedTuple):
    """The rows that may be used to choose anything, since they will not be ranked."""

    batch: Table
    labels: Floats
    #: Where they stand among the rows of the call, or of the stream.
    positions: Indices
    #: The number of rows given to `fit`, or None in a stream.
    total: int | None
    #: Each row's group, numbered from 0, which no split or fold may part.
    groups: Indices | None = None
    #: The further keywords of `fit`, cut to these rows.
    keywords: Mapping[str, Any] = {}
    #: Objects from use, read as the batch is.
    target: Table = None
    #: The keyword sample_weight, scaled to a mean of 1.
    weights: Floats | None = None


class Encoder(ABC):
    """Turns batches into a system's objects. It never reads the estimator's settings."""

    #: Whether the labels alone give an assurance, which this system's scores cannot.
    assures_by_labels: ClassVar[bool] = False

    @property
    def reader(self) -> Reader:
        return NUMBERS

    @property
    def table_schema(self) -> Schema | None:
        """How it reads X's columns, unless X must be numbers or goes to another's model."""
        return None

    @abstractmethod
    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        """The batch itself, or a new float64 matrix in C order."""

    def encode_ranked(self, batch: Table, system: _core.FittedSystem, position: int) -> Floats:
        """The objects of rows that the system will learn, from this position of its stream on."""
        return self.encode(batch, system)

    def predict(self, batch: Table, system: _core.FittedSystem) -> Floats:
        objects = self.encode(batch, system)
        out = np.empty(len(objects))
        system.predict(objects, out)
        return out

    def learn(
        self, system: _core.FittedSystem, objects: Floats, labels: Floats
    ) -> _core.FittedSystem:
        """The last step of `fit`, which a slow system does with a progress bar."""
        return system.learned(objects, labels)

    def levelled(
        self, system: _core.FittedSystem, ranked: Table, objects: Floats, labels: Floats
    ) -> _core.FittedSystem:
        """Lets the ranked rows of a fit correct the estimates, given the labels of all its rows."""
        return system

    def bin_names(self, batch: Table) -> dict[str, float]:
        """The bin that each title stands for, if columns name the bins."""
        return {}

    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        return {}


@_saving.part("plain_encoder")
@dataclass(frozen=True)
class PlainEncoder(Encoder):
    def encode(self, batch: Floats, system: _core.FittedSystem) -> Floats:
        return batch


class Recipe(ABC):
    """An estimator's checked settings."""

    reader: Reader = NUMBERS
    #: Draws the tuning rows.
    seed: Seed = 0
    #: How many first rows of a stream are tuning rows.
    warm_up_size = 0
    takes_groups = False
    takes_target = False
    takes_keywords = False
    #: The columns within whose groups intervals must cover.
    within: Sequence[Any] = ()

    def tuning_size(self, n_rows: int, has_target: bool) -> int:
        """How many of the rows, or of the groups, given to `fit` tune."""
        return 0

    def partitions(self, batch: Table) -> list[Partition]:
        """The named groups that should each have enough ranked rows, if that is left to us."""
        return []

    def check(self, batches: Sequence[Table], labels: Floats) -> None:  # noqa: B027
        """Refuses the last of these chunks if `tune` would fail on its values."""

    def check_any_role(self, batch: Table, has_target: bool) -> None:  # noqa: B027
        """Refuses what would otherwise pass or fail by the luck of which rows are ranked."""

    @abstractmethod
    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        """A system that has seen just these rows, and its encoder."""


@_saving.part("fitted")
class Fitted(NamedTuple):
    """Learning replaces this in one assignment, so no reader or refusal sees half a change."""

    system: _core.FittedSystem
    columns: Columns
    tuning_indices: Indices
    #: None during a warm-up.
    encoder: Encoder | None
    #: The objects, labels and groups of a warm-up so far, chunk by chunk.
    waiting: tuple[tuple[Table, Floats, Indices | None], ...] = ()
    limits: Matrix | None = None
    #: The sorted hashes of the groups so far, if rows come in groups.
    known_groups: NDArray[np.uint64] | None = None
    #: Rows that neither tuned nor are ranked, because another row stands for their group.
    passed_over: int = 0
    label_name: str | None = None
    within: tuple[Grouping, ...] = ()
    #: The sorted hashes that have not joined `known_groups` yet, which would take a copy of those.
    new_groups: NDArray[np.uint64] = np.empty(0, np.uint64)

    def is_sound(self) -> bool:
        return _saving.are_limits(self.limits)

    @property
    def group_count(self) -> int:
        return 0 if self.known_groups is None else len(self.known_groups) + len(self.new_groups)

    def attributes(self) -> dict[str, Any]:
        """The estimator's public attributes."""
        found = self.encoder.attributes() if self.encoder else {}
        found["tuning_indices_"] = self.tuning_indices.copy()
        if self.encoder and (schema := self.encoder.table_schema):
            names = self.columns.names or range(len(schema.roles))
            found["columns_"] = dict(zip(names, schema.roles, strict=True))
        if self.columns.width is not None:
            found["n_features_in_"] = self.columns.width
        if self.columns.text_names is not None:
            found["feature_names_in_"] = np.array(self.columns.names, dtype=object)
        return found
