"""Long fits that show their progress."""

import threading

from ... import _core
from ..._progress import progress
from ..._types import Floats

#: Fewer rows than this are learned before a bar would show.
_QUICK_ROWS = 3_000
#: A multiple of the rows that the core adds at once, so that stopping here costs nothing.
_STEP_ROWS = 512
_TICK_SECONDS = 0.5


def learn(
    machine: _core.FittedSystem, objects: Floats, labels: Floats, is_exact: bool
) -> _core.FittedSystem:
    """``machine.learned(objects, labels)``, with a bar."""
    if machine.seen + len(labels) < _QUICK_ROWS:
        return machine.learned(objects, labels)
    return (_learn_in_steps if is_exact else _learn_with_a_clock)(machine, objects, labels)


def _learn_in_steps(
    machine: _core.FittedSystem, objects: Floats, labels: Floats
) -> _core.FittedSystem:
    first, total = machine.seen, machine.seen + len(labels)
    with progress(100, "fitting", "%") as bar:
        while machine.seen < total:
            rows = slice(
                machine.seen - first, (machine.seen // _STEP_ROWS + 1) * _STEP_ROWS - first
            )
            machine = machine.learned(objects[rows], labels[rows])
            bar.update(int(100 * (machine.seen / total) ** 3) - bar.n)
    return machine


def _learn_with_a_clock(
    machine: _core.FittedSystem, objects: Floats, labels: Floats
) -> _core.FittedSystem:
    """The linear machine would refit at every step, so this is one call, timed from a thread."""
    finished = threading.Event()
    with progress(len(labels), "fitting") as bar:
        bar.bar_format, bar.miniters = "{desc} {total} rows: {elapsed}", 0

        def tick() -> None:
            while not finished.wait(_TICK_SECONDS):
                bar.update(0)

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            return machine.learned(objects, labels)
        finally:
            finished.set()
            clock.join()
