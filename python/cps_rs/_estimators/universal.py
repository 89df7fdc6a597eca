"""The estimator: settings, tuning rows, and the two ways of coding objects."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .. import _checks, _core, _saving, _seeds
from .._tables import arrays, cells, frames, schema, vocabulary
from .._tables.readers import Reader, UntouchedReader
from .._tables.readings import Levels, Reading
from .._tables.schema import Schema
from .._types import Bounds, Floats, Indices, Seed, Table, public
from . import splitting
from .base import ConformalPredictiveSystem
from .parts import Encoder, Fitted, Recipe, Tuning

_DEEPEST = 62
_TUNING_SHARE = 4
_MOST_TUNING_ROWS = 1 << 16
_WARM_UP_ROWS = 128
#: A given code learns nothing, and its tuning labels serve the sparse cells alone.
_GIVEN_TUNING_SHARE = 8
_GIVEN_MOST_TUNING_ROWS = 1 << 10
_GIVEN_WARM_UP_ROWS = 32
_UNTOUCHED = UntouchedReader(reads_records=True)


class Cells(NamedTuple):
    """For each object, the number of its cell and how many ranked training rows that holds."""

    cell: NDArray[np.int64]
    size: NDArray[np.int64]


class _TableReader(Reader):
    """Until the readings are chosen. The batch is a matrix of numbers, or the columns as held."""

    def read(self, X: Table) -> Table:
        with _offering_a_code():
            held = cells.split(X)
            batch = frames.Records(held, frames.column_names(X)) if isinstance(held, list) else held
            schema.check(X if batch is held else batch)
        return batch

    def take(self, batch: Table, rows: Indices) -> Table:
        taken = frames.take(batch, rows)
        return super().take(batch, rows) if taken is None else taken

    def join(self, batches: Sequence[Table]) -> Table:
        return frames.join([frames.Records(cells.columns_of(batch), None) for batch in batches])


@contextmanager
def _offering_a_code() -> Iterator[None]:
    try:
        yield
    except cells.UnreadableError as error:
        hint = "or pass code= to code other objects yourself"
        raise cells.UnreadableError(f"{error}, {hint}") from None


@_saving.part("column_coder")
@dataclass(frozen=True, eq=False)
class ColumnCoder(Encoder):
    """One number for each cell. Distinct words get distinct numbers, even if they are new."""

    schema: Schema
    new_words: dict[int, vocabulary.NewWords]

    def is_sound(self) -> bool:
        return all(isinstance(self.schema.readings[at], Levels) for at in self.new_words)

    @staticmethod
    def of(X: Table, labels: Floats) -> ColumnCoder:
        chosen, values = schema.choose(X, labels)
        readings: list[Reading | None] = [own or vocabulary.Anything() for own in chosen]
        new_words = {}
        for at, own in enumerate(chosen):
            if isinstance(own, Levels):
                readings[at], new_words[at] = vocabulary.learn(values[:, at], own.words, labels)
        return ColumnCoder(Schema.of(readings, values), new_words)

    @property
    def reader(self) -> Reader:
        return _UNTOUCHED

    @property
    def table_schema(self) -> Schema | None:
        return self.schema

    def encode(self, batch: Table, system: _core.FittedSystem | None = None) -> Floats:
        with _offering_a_code():
            objects = np.array(self.schema.read(batch), order="C")
        held = None
        for at, new in self.new_words.items():
            levels = cast(Levels, self.schema.readings[at])
            if len(rows := np.flatnonzero(objects[:, at] == len(levels.words))):
                held = held or cells.columns_of(batch)
                column = cells.listed(cells.plain(held[at]))
                objects[rows, at] = [new.number_of(levels.spelling(column[row])) for row in rows]
        return objects


@_saving.part("given_code")
@dataclass(frozen=True, eq=False)
class _GivenCode(Reader, Encoder):
    """The batch is the vector of the code's numbers."""

    code: Callable[[Any], ArrayLike]

    @property
    def reader(self) -> Reader:
        return self

    def prepare(self, X: Table, names: list[Any] | None) -> Table:
        return X

    def read(self, X: Table) -> Table:
        if isinstance(X, str | bytes) or not (getattr(X, "shape", None) or hasattr(X, "__len__")):
            raise ValueError(f"X is {X!r:.60}; pass a list, array or frame of objects")
        count = arrays.length(X)
        numbers = arrays.within(
            self.code(X), "code(X)", 0.0, 1.0, "a code must lie between 0 and 1"
        )
        if numbers.shape not in ((count,), (count, 1)):
            raise ValueError(
                f"code(X) has shape {numbers.shape}; "
                f"return one number for each of the {count} objects"
            )
        return numbers.reshape(count)

    def encode(self, batch: Table, system: _core.FittedSystem) -> Floats:
        return np.array(batch).reshape(-1, 1)


class _Recipe(Recipe):
    def __init__(self, code: Any, depth: Any, mondrian: Any, seed: Seed) -> None:
        if not (code is None or callable(code)):
            raise ValueError(f"code is {code!r:.60}; use a function of a batch, or None")
        is_automatic = isinstance(depth, str) and _checks.choice(depth, "depth", ["auto"])
        self.depth = None if is_automatic else _checks.count(depth, "depth")
        if (self.depth or 0) > _DEEPEST:
            raise ValueError(f"depth is {depth}; use at most {_DEEPEST}, or 'auto'")
        self.mondrian, self.seed = _checks.flag(mondrian, "mondrian"), _seeds.checked(seed)
        self.reader = _TableReader() if code is None else _GivenCode(code)
        self.warm_up_size = _WARM_UP_ROWS if code is None else _GIVEN_WARM_UP_ROWS * (not mondrian)

    def tuning_size(self, n_rows: int, has_target: bool) -> int:
        share, most = _TUNING_SHARE, _MOST_TUNING_ROWS
        if isinstance(self.reader, _GivenCode):
            share, most = _GIVEN_TUNING_SHARE, _GIVEN_MOST_TUNING_ROWS * (not self.mondrian)
        return min(-(-n_rows // share), most, n_rows - splitting.least_ranked(n_rows))

    def tune(self, tuning: Tuning) -> tuple[_core.FittedSystem, Encoder]:
        labels = tuning.labels
        if isinstance(self.reader, _GivenCode):
            return _core.universal(None, labels, self.depth, self.mondrian), self.reader
        encoder = ColumnCoder.of(tuning.batch, labels)
        with schema.quietly():
            objects = encoder.encode(tuning.batch)
        return _core.universal(objects, labels, self.depth, self.mondrian), encoder


@public
class UniversalCPS(ConformalPredictiveSystem):
    """Exactly valid at every n, and converges to the true conditional distribution, whatever it is.

    Each object is coded as a string of bits, and its label is ranked among those of its *cell*: the
    objects that share its first `depth` bits. X may mix numbers, booleans, dates, categories,
    strings and missing values. ``predict`` gives the distribution's mean.

    ``fit`` learns the code from a quarter of the rows, at most 65,536; a stream learns it from its
    first 128. With `code`, an eighth of the rows are set aside, at most 1,024, or a stream's first
    32; with `mondrian` as well, none are.

    Parameters
    ----------
    code : callable, optional
        ``code(X)`` returns a number in [0, 1] for each object of a batch, whose binary digits are
        its code. X reaches it untouched. It must treat each object alone, and must not have been
        fitted to the training rows.
    depth : "auto" or int
        "auto" grows with the number of rows, as consistency needs. A fixed depth is at most 62.
    mondrian : bool
        Ranks within the cell only. That is valid in every cell, and wide where the cell is small.
    random_state : int, Generator or None
        Draws the positions of the tuning rows.
    bounds : pair, optional
        ``(lower, upper)``, either of them None. Distributions are clipped to them, and a label
        outside is refused.

    Attributes
    ----------
    depth_ : int
        The depth in use; 0 during a warm-up.

    Examples
    --------
    >>> X = [["cat"], ["dog"]] * 100
    >>> model = UniversalCPS().fit(X, [4.0, 30.0] * 100)
    >>> model.predict([["dog"], ["cat"]])
    array([30.,  4.])
    """

    def __init__(
        self,
        code: Callable[[Any], ArrayLike] | None = None,
        depth: int | Literal["auto"] = "auto",
        mondrian: bool = False,
        random_state: Seed = 0,
        *,
        bounds: Bounds = None,
    ) -> None:
        self.code = code
        self.depth = depth
        self.mondrian = mondrian
        self.random_state = random_state
        self.bounds = bounds

    @property
    def depth_(self) -> int:
        fitted = self._require_fitted()
        return 0 if fitted.encoder is None else _core.universal_depth(fitted.system)

    def cells(self, X: Table) -> Cells:
        """Each object's cell, and how many ranked training rows it holds.

        Cells are numbered from 0, by their bits. Objects that are unlike all tuning rows have cells
        of their own, numbered from ``2**depth_``. The numbers change when the depth does.

        Parameters
        ----------
        X : table of m rows
            With the columns of the training table.

        Returns
        -------
        cell, size : arrays of int, of shape (m,)

        Examples
        --------
        >>> model = UniversalCPS(code=lambda X: X, depth=1, mondrian=True)
        >>> model = model.fit([0.1, 0.2, 0.3, 0.9], [1.0, 2.0, 3.0, 9.0])
        >>> cell, size = model.cells([0.25, 0.75])
        >>> cell.tolist(), size.tolist()
        ([0, 1], [3, 1])
        """
        system, objects = self._coded(X)
        out = np.empty((len(objects), 2), np.int64)
        _core.universal_cells(system, objects, out)
        return Cells(out[:, 0], out[:, 1])

    def codes(self, X: Table, depth: int) -> NDArray[np.uint8]:
        """The first bits of each object's code.

        Parameters
        ----------
        X : table of m rows
            With the columns of the training table.
        depth : int
            How many bits. It may exceed the model's own depth.

        Returns
        -------
        array of 0 and 1, of shape (m, depth)

        Examples
        --------
        >>> model = UniversalCPS(code=lambda X: X, depth=1, mondrian=True)
        >>> model = model.fit([0.1, 0.2, 0.3, 0.9], [1.0, 2.0, 3.0, 9.0])
        >>> model.codes([0.25, 0.75], 3).tolist()
        [[0, 1, 0], [1, 1, 0]]
        """
        system, objects = self._coded(X)
        shape = len(objects), _checks.count(depth, "depth")
        _core.require_memory(shape[0] * shape[1] / 8, "listing the codes", "ask for fewer bits")
        out = np.empty(shape, np.uint8)
        _core.universal_codes(system, objects, out)
        return out

    def _coded(self, X: Table) -> tuple[_core.FittedSystem, Floats]:
        fitted = self._require_fitted()
        if fitted.encoder is None:
            raise NotFittedError(
                f"This UniversalCPS has {fitted.system.seen} of the {self._recipe().warm_up_size} "
                "rows that its warm-up needs, and no cells yet; add more rows, or call fit"
            )
        return fitted.system, self._objects(self._read_test(X, fitted), fitted)

    def _recipe(self) -> Recipe:
        return _Recipe(self.code, self.depth, self.mondrian, self.random_state)

    def _read_like(self, X: Table, fitted: Fitted) -> Table:
        if fitted.encoder is None and (self.code is None) == (fitted.columns.width is None):
            raise ValueError("code was changed during the warm-up; set it back, or call fit")
        return super()._read_like(X, fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # A few cells of a small sample fit the mean poorly.
        tags.regressor_tags.poor_score = True
        return tags
