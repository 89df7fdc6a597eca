"""The one class of our warnings."""

import warnings
from pathlib import Path

from ._types import public

_PACKAGE = str(Path(__file__).parent)


@public
class CPSWarning(UserWarning):
    """The data can be read in more than one way, and only you know which is right.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=CPSWarning):
    ...     warn("this is not shown")
    """


def warn(message: str) -> None:
    """Points at the user's own line."""
    warnings.warn(message, CPSWarning, skip_file_prefixes=(_PACKAGE,))
