"""Progress of long work."""

import functools
import sys
import threading
from typing import Any


@functools.cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0

    # tqdm's own lock is multiprocessing's, and making one fixes the start method.
    Bar.set_lock(threading.RLock())
    return Bar


class _Hidden:
    n = 0

    def update(self, steps: int = 1) -> None:
        self.n += steps

    def __enter__(self) -> _Hidden:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def _is_watched() -> bool:
    """A notebook's stream is no terminal, but redraws a line as one does."""
    stream = sys.stderr
    is_notebook = type(stream).__module__.startswith("ipykernel")
    is_open = hasattr(stream, "isatty") and not getattr(stream, "closed", False)
    return is_notebook or (is_open and stream.isatty())


def progress(total: int, description: str, unit: str = "row") -> Any:
    """A bar that shows after a second, and only in a terminal or a notebook."""
    if not _is_watched():
        return _Hidden()
    return _bar_class()(total=total, desc=description, unit=unit, delay=1, leave=False)
