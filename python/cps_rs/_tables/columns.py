"""Holds later tables to the columns of the training table."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .. import _saving
from .._types import Table
from .._warnings import warn
from .frames import column_names


@_saving.part("columns")
class Columns(NamedTuple):
    """Either field is None where the objects do not have it."""

    width: int | None
    names: list[Any] | None

    def is_sound(self) -> bool:
        if self.names is None:
            return True
        hash(tuple(self.names))  # Refuses what cannot be a name.
        return self.width in (None, len(self.names))

    @classmethod
    def of(cls, X: Table, batch: Table) -> Columns:
        return cls(_width(batch), column_names(X))

    @property
    def text_names(self) -> list[str] | None:
        """The names, if they are the kind that scikit-learn tracks."""
        return self.names if _are_text(self.names) else None

    def check_names(self, X: Table, owner: str) -> None:
        names = column_names(X)
        if names == self.names or X is None:
            return
        if names is not None and self.names is not None:
            raise ValueError(_describe_mismatch(names, self.names))
        elif _are_text(names):
            message = f"X has feature names, but {owner} was fitted without feature names"
            warn(message)
        elif _are_text(self.names):
            message = (
                f"X does not have valid feature names, but {owner} was fitted with feature names"
            )
            warn(message)

    def check_width(self, batch: Table, owner: str) -> None:
        width = _width(batch)
        if width != self.width and None not in (width, self.width):
            raise ValueError(
                f"X has {width} features, but {owner} is expecting {self.width} features as input; "
                "pass the columns that it was fitted on"
            )


def _width(batch: Table) -> int | None:
    shape: tuple[int, ...] = getattr(batch, "shape", ())
    return shape[1] if len(shape) == 2 else None


def positions_of(X: Table, wanted: Any, setting: str) -> list[int]:
    """Where a column, or each of a list of them, stands in X: by name, or else by position."""
    names, width = column_names(X), _width(X if hasattr(X, "shape") else np.array(X[:1], object))
    positions = []
    for name in wanted if isinstance(wanted, list | range | np.ndarray) else [wanted]:
        if names is not None and name in names:
            positions.append(names.index(name))
        elif isinstance(name, Integral) and -(width or 0) <= int(name) < (width or 0):
            positions.append(int(name) % (width or 1))
        else:
            known = "has no column names" if names is None else f"has {names!r:.200}"
            raise ValueError(
                f"{setting} names the column {name!r}, but X {known}; pass that column"
            )
    return positions


def _are_text(names: list[Any] | None) -> bool:
    return bool(names) and all(isinstance(name, str) for name in names or ())


def _describe_mismatch(given: list[Any], fitted: list[Any]) -> str:
    """Worded as scikit-learn's estimator checks require, with the column and a hint added."""
    message = "The feature names should match those that were passed during fit.\n"
    differences = {
        "Feature names unseen at fit time": set(given) - set(fitted),
        "Feature names seen at fit time, yet now missing": set(fitted) - set(given),
    }
    for heading, names in differences.items():
        if names:
            listed = sorted(map(str, names))
            shown = listed if len(listed) <= 5 else [*listed[:5], "..."]
            message += f"{heading}:\n" + "".join(f"- {name}\n" for name in shown)
    if not any(differences.values()):
        message += "Feature names must be in the same order as they were in fit.\n"
        for found, expected in zip(given, fitted, strict=False):
            if found != expected:
                message += f"X has column {found!r} where {expected!r} belongs.\n"
                break
        return message + "Select the columns that the model was fitted on, in that order."
    return message + "Pass just the columns that the model was fitted on."
