"""The estimator: settings, tuning rows, and the two ways of coding objects."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .. import _core
from .._input import arrays, checks, tables
from .._input.columns import Columns
from .._learners import categories
from .._types import Floats, Indices, Seed, Table, Tuned
from .base import ConformalPredictiveSystem, length

_DEEPEST = 62
_TUNING_SHARE = 4
_MOST_TUNING_ROWS = 1 << 16
_WARM_UP_ROWS = 128
#: A given code learns nothing, and its tuning labels serve the sparse cells alone.
_GIVEN_TUNING_SHARE = 8
_GIVEN_MOST_TUNING_ROWS = 1 << 10
_GIVEN_WARM_UP_ROWS = 32


class Cells(NamedTuple):
    """For each object, the number of its cell and how many ranked training rows that holds."""

    cell: NDArray[np.int64]
    size: NDArray[np.int64]


class UniversalCPS(ConformalPredictiveSystem):
    """Exactly valid at every n, and converges to the true conditional distribution, whatever it is.

    Each object is coded as a string of bits, and its label is ranked among those of its *cell*: the
    objects that share its first `depth` bits. X may mix numbers, booleans, dates, categories,
    strings and missing values. ``predict`` gives the mean of the crisp distribution.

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
    ) -> None:
        self.code = code
        self.depth = depth
        self.mondrian = mondrian
        self.random_state = random_state

    @property
    def depth_(self) -> int:
        fitted = self._require_fitted()
        return 0 if fitted.tuned is None else _core.universal_depth(fitted.machine)

    def cells(self, X: Table) -> Cells:
        """Each object's cell and its size, as a pair ``cell, size`` of arrays of shape (m,).

        Cells are numbered from 0, by their bits. Objects that are unlike all tuning rows have cells
        of their own, numbered from ``2**depth_``. The numbers change when the depth does.
        """
        machine, objects = self._coded(X)
        out = np.empty((len(objects), 2), np.int64)
        _core.universal_cells(machine, objects, out)
        return Cells(out[:, 0], out[:, 1])

    def codes(self, X: Table, depth: int) -> NDArray[np.uint8]:
        """The first `depth` bits of each object's code, of shape (m, depth). Any depth will do."""
        machine, objects = self._coded(X)
        shape = len(objects), checks.count(depth, "depth")
        _core.require_memory(shape[0] * shape[1] / 8, "listing the codes", "ask for fewer bits")
        out = np.empty(shape, np.uint8)
        _core.universal_codes(machine, objects, out)
        return out

    def _coded(self, X: Table) -> tuple[_core.FittedSystem, Floats]:
        machine, objects, _ = self._read_test(X)
        if not machine.width:
            raise NotFittedError(
                f"This UniversalCPS has {machine.seen} of the {self._warm_up_size()} rows that its "
                "warm-up needs, and no cells yet; add more rows, or call fit"
            )
        return machine, objects

    def _check_parameters(self) -> None:
        if not (self.code is None or callable(self.code)):
            raise ValueError(f"code is {self.code!r:.60}; use a function of a batch, or None")
        self._fixed_depth()
        checks.flag(self.mondrian, "mondrian")

    def _fixed_depth(self) -> int | None:
        if isinstance(self.depth, str):
            checks.choice(self.depth, "depth", ["auto"])
            return None
        depth = checks.count(self.depth, "depth")
        if depth > _DEEPEST:
            raise ValueError(f"depth is {depth}; use at most {_DEEPEST}, or 'auto'")
        return depth

    def _read(self, X: Table) -> Table:
        return _read(X, self.code)

    def _read_like(self, X: Table, columns: Columns) -> Table:
        """Reads X as the fitted model does, whatever has happened to the settings since."""
        fitted, owner = self._fitted, type(self).__name__
        code = self.code if fitted.tuned is None else fitted.tuned["code"]
        if (code is None) == (columns.width is None):
            raise ValueError("code was changed during the warm-up; set it back, or call fit")
        columns.check_names(X, owner)
        batch = _read(X, code)
        columns.check_width(batch, owner)
        if code is not None:
            return batch
        if fitted.tuned is None:
            # A clash must be refused now, since it would keep the warm-up from ever ending.
            kinds = tables.kinds_of((earlier for earlier, _ in fitted.waiting), batch.shape[1])
        elif fitted.tuned["is_numeric"] and not isinstance(batch, tables.Mixed):
            return batch
        else:
            kinds = fitted.tuned["kinds"]
        tables.common_kinds(kinds, tables.as_mixed(batch).kinds, columns.names)
        return batch

    def _take(self, batch: Table, rows: Indices) -> Table:
        return tables.take(batch, rows)

    def _join(self, batches: Sequence[Table]) -> Table:
        return tables.join(batches) if self.code is None else np.concatenate(batches)

    def _tuning_size(self, n_rows: int) -> int:
        if self.code is None:
            return min(-(-n_rows // _TUNING_SHARE), _MOST_TUNING_ROWS)
        size = min(-(-n_rows // _GIVEN_TUNING_SHARE), _GIVEN_MOST_TUNING_ROWS)
        return 0 if self.mondrian else size

    def _warm_up_size(self) -> int:
        if self.code is None:
            return _WARM_UP_ROWS
        return 0 if self.mondrian else _GIVEN_WARM_UP_ROWS

    def _tune(
        self, batch: Table, labels: Floats, n_rows: int | None
    ) -> tuple[_core.FittedSystem, Tuned]:
        tuned: Tuned = {"code": self.code}
        objects = None
        if self.code is None:
            values, kinds, listed = tables.as_mixed(batch)
            tuned["kinds"] = kinds
            tuned["is_numeric"] = set(kinds) <= {"numbers", None}
            tuned["vocabularies"] = {
                at: categories.learn(values[:, at], listed[at], labels)
                for at in range(len(kinds))
                if listed[at]
            }
            objects = self._encode(batch, tuned)
        return _core.universal(objects, labels, self._fixed_depth(), bool(self.mondrian)), tuned

    def _encode(self, batch: Table, tuned: Tuned) -> Floats:
        if tuned["code"] is not None:
            return np.array(batch).reshape(-1, 1)
        if not isinstance(batch, tables.Mixed):
            objects: Floats = batch
            return objects
        objects = batch.values.copy()
        for at, listed in enumerate(batch.words):
            if listed:
                vocabulary = tuned["vocabularies"].get(at, categories.EMPTY)
                objects[:, at] = categories.encode(objects[:, at], listed, vocabulary)
        return objects

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        # A few cells of a small sample fit the mean poorly.
        tags.regressor_tags.poor_score = True
        return tags


def _read(X: Table, code: Callable[[Any], ArrayLike] | None) -> Table:
    """With a code, the batch is the vector of its numbers."""
    if code is None:
        return tables.read(X)
    if isinstance(X, str | bytes) or not (getattr(X, "shape", None) or hasattr(X, "__len__")):
        raise ValueError(f"X is {X!r:.60}; pass a list, array or frame of objects")
    count = length(X)
    numbers = arrays.within(code(X), "code(X)", 0.0, 1.0, "a code must lie between 0 and 1")
    if numbers.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"code(X) has shape {numbers.shape}; return one number for each of the {count} objects"
        )
    return numbers.reshape(count)
