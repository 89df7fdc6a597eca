"""A model that has already run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator

from ... import _saving
from ..._tables import frames
from ..._tables.columns import positions_of
from ..._tables.readers import UntouchedReader
from ..._types import Table, public
from . import outputs


@public
class Precomputed(BaseEstimator):  # type: ignore[misc]
    """Stands for a model that has already run: its output is X, or some columns of X.

    It counts as prefit, survives ``clone``, and also serves as a ``scale``.

    Parameters
    ----------
    columns : name, position or list of them, optional
        The columns that hold the output. X may then hold others too, such as those that ``bins``
        names. By default all of X is the output, in any form that a model may give it: a vector,
        a matrix, a tuple of its columns, a list of draws for each row, or a distribution.

    Examples
    --------
    >>> from cps_rs import SplitCPS
    >>> model = SplitCPS(Precomputed()).fit([10.0, 20.0, 30.0], [9.0, 20.5, 32.0])
    >>> model.predict_distribution([50.0]).breakpoints()
    array([[49. , 50.5, 52. ]])

    Means and standard deviations in the columns of a frame:

    >>> import pandas as pd
    >>> past = pd.DataFrame({"mean": [10.0, 20.0, 30.0], "sd": [1.0, 2.0, 1.0]})
    >>> model = SplitCPS(Precomputed(["mean", "sd"]), output="mean_std").fit(past, [8, 21, 33])
    >>> model.predict_distribution(pd.DataFrame({"mean": [50.0], "sd": [4.0]})).breakpoints()
    array([[42., 52., 62.]])
    """

    def __init__(self, columns: Any = None) -> None:
        self.columns = columns

    def fit(self, X: Table = None, y: Any = None) -> Self:
        """Does nothing, since there is nothing to learn."""
        return self

    def predict(self, X: Table) -> Table:
        """X, or its chosen columns."""
        if self.columns is None:
            return X
        is_many = isinstance(self.columns, Iterable) and not isinstance(self.columns, str)
        columns = list(self.columns) if is_many else self.columns
        return frames.select(X, positions_of(X, columns, "Precomputed"))

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __getstate__(self) -> dict[str, Any]:
        return _saving.save(vars(self))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        with _saving.load(saved, "Precomputed") as state:
            _saving.assign(self, state)


@_saving.part("output_reader")
@dataclass(frozen=True)
class OutputReader(UntouchedReader):
    """X is a model's output, which need not have rows as it comes."""

    output: str = "point"

    def prepare(self, X: Table, names: list[Any] | None) -> Table:
        if self.output == "distribution":
            return outputs.quantiles_of(X)
        if isinstance(X, tuple):
            return list(X) if self.output == "point" else outputs.columns_of(X, None)
        return super().prepare(X, names)
