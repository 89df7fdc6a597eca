"""Progress of long work."""

from typing import Any


def progress(total: int, description: str, unit: str = "row") -> Any:
    """A bar that shows after a second, and only in a terminal or a notebook."""
    # In a notebook, this import may warn, so it waits until a bar is wanted.
    from tqdm.auto import tqdm

    return tqdm(total=total, desc=description, unit=unit, delay=1, disable=None, leave=False)
