"""Holds later tables to the columns of the training table."""

import warnings
from typing import Any, NamedTuple

from .._types import Table


class Columns(NamedTuple):
    """Either field is None where the objects do not have it."""

    width: int | None
    names: list[Any] | None

    @classmethod
    def of(cls, X: Table, batch: Table) -> "Columns":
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
            is_reordered = set(names) == set(self.names)
            if is_reordered or _are_text(names) or _are_text(self.names):
                raise ValueError(_describe_mismatch(names, self.names))
        elif _are_text(names):
            message = f"X has feature names, but {owner} was fitted without feature names"
            warnings.warn(message, UserWarning, stacklevel=4)
        elif _are_text(self.names):
            message = (
                f"X does not have valid feature names, but {owner} was fitted with feature names"
            )
            warnings.warn(message, UserWarning, stacklevel=4)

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


def column_names(X: Table) -> list[Any] | None:
    names = getattr(X, "column_names" if hasattr(X, "num_columns") else "columns", None)
    if names is None:
        return None
    return list(names.tolist() if hasattr(names, "tolist") else names)


def _are_text(names: list[Any] | None) -> bool:
    return bool(names) and all(isinstance(name, str) for name in names or ())


def _describe_mismatch(given: list[Any], fitted: list[Any]) -> str:
    """Worded as scikit-learn's estimator checks require, with the column and the mend added."""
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
