"""Progress of long work."""

from typing import Any

from tqdm.auto import tqdm


def progress(total: int, description: str, unit: str = "row") -> Any:
    """A bar that shows after a second, and only in a terminal or a notebook."""
    return tqdm(total=total, desc=description, unit=unit, delay=1, disable=None, leave=False)
