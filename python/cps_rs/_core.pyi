from collections.abc import Callable
from typing import final

from ._types import Floats

__all__ = [
    "Machine",
    "__version__",
    "choose_simd_back_end",
    "dempster_hill",
    "first_outside",
    "require_memory",
    "restore",
    "simd_back_ends",
    "split",
    "warm_up",
]

__version__: str

@final
class Machine:
    @property
    def seen(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def most_breakpoints(self) -> int: ...
    @property
    def callback(self) -> Callable[[Floats, Floats], Floats] | None: ...
    def learned(self, objects: Floats, labels: Floats) -> Machine: ...
    def predict(self, objects: Floats, out: Floats) -> None: ...
    def answer(
        self,
        question: str,
        objects: Floats,
        values: Floats | None,
        taus: Floats | None,
        limits: Floats | None,
        out: Floats,
    ) -> None: ...
    def streamed(
        self,
        objects: Floats,
        labels: Floats,
        taus: Floats,
        confidences: Floats,
        crps: bool,
        records: Floats,
    ) -> Machine: ...
    def state(self) -> tuple[str, dict[str, Floats]]: ...

def warm_up() -> Machine: ...
def dempster_hill() -> Machine: ...
def split(tuning_labels: Floats) -> Machine: ...
def restore(
    kind: str, arrays: dict[str, Floats], callback: Callable[[Floats, Floats], Floats] | None = None
) -> Machine: ...
def first_outside(array: Floats, low: float, high: float) -> int | None: ...
def require_memory(floats: float, work: str, alternative: str) -> None: ...
def simd_back_ends() -> list[str]: ...
def choose_simd_back_end(position: int) -> None: ...
