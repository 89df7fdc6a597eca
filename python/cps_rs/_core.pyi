from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from ._types import Floats, Indices

__all__ = [
    "FittedSystem",
    "Kernel",
    "Martingale",
    "__version__",
    "answer_atoms",
    "choose_simd_back_end",
    "coefficients",
    "dempster_hill",
    "first_outside",
    "kernel_machine",
    "least_squares",
    "require_kernel_memory",
    "require_memory",
    "restore",
    "simd_back_ends",
    "split",
    "universal",
    "universal_cells",
    "universal_codes",
    "universal_depth",
    "warm_up",
    "warp",
]

__version__: str

@final
class FittedSystem:
    @property
    def seen(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def block(self) -> int: ...
    @property
    def most_breakpoints(self) -> int: ...
    @property
    def callback(self) -> Callable[[Floats, Floats], Floats] | None: ...
    def labels(self) -> Floats: ...
    def learned(self, objects: Floats, labels: Floats) -> FittedSystem: ...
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
    ) -> FittedSystem: ...
    def state(self) -> tuple[str, dict[str, Floats]]: ...

@final
class Martingale:
    def __new__(cls) -> Martingale: ...
    @staticmethod
    def restore(steps: int, accounts: Floats) -> Martingale: ...
    @property
    def steps(self) -> int: ...
    @property
    def leader(self) -> str: ...
    def accounts(self) -> Floats: ...
    def after(self, p_values: Floats, out: Floats) -> Martingale: ...

@final
class Kernel:
    def __new__(
        cls,
        shape: str | Callable[[Floats, Floats], Floats],
        weights: Floats,
        *,
        linear: float,
        nugget: float,
        degree: int,
        offset: float,
    ) -> Kernel: ...
    def diagonal(self, points: Floats) -> list[float]: ...
    def evidence(
        self,
        points: Floats,
        *,
        labels: Floats,
        noises: Floats,
        blocks: list[Indices],
        intercept: bool,
    ) -> tuple[float, float, Floats, Floats, Floats, Floats]: ...

def kernel_machine(
    kernel: Kernel,
    alpha: float,
    residual: str,
    intercept: bool,
    label_warp: Floats | None,
    landmarks: Floats,
    exact_rows: int | None,
    unranked: int,
) -> FittedSystem: ...
def require_kernel_memory(rows: int, rank: int | None) -> None: ...
def warp(values: Floats, warps: Floats, *, inverse: bool = False) -> Floats: ...
def warm_up() -> FittedSystem: ...
def dempster_hill() -> FittedSystem: ...
def least_squares(width: int, residual: str, alpha: float, intercept: bool) -> FittedSystem: ...
def coefficients(machine: FittedSystem) -> tuple[float, list[float]]: ...
def split(tuning_labels: Floats) -> FittedSystem: ...
def universal(
    tuning_objects: Floats | None, tuning_labels: Floats, depth: int | None, mondrian: bool
) -> FittedSystem: ...
def universal_depth(machine: FittedSystem) -> int: ...
def universal_cells(machine: FittedSystem, objects: Floats, out: NDArray[np.int64]) -> None: ...
def universal_codes(machine: FittedSystem, objects: Floats, out: NDArray[np.uint8]) -> None: ...
def restore(
    kind: str, arrays: dict[str, Floats], callback: Callable[[Floats, Floats], Floats] | None = None
) -> FittedSystem: ...
def answer_atoms(
    question: str, atoms: Floats, masses: Floats, values: Floats | None, out: Floats
) -> None: ...
def first_outside(array: Floats, low: float, high: float) -> int | None: ...
def require_memory(floats: float, work: str, alternative: str) -> None: ...
def simd_back_ends() -> list[str]: ...
def choose_simd_back_end(position: int) -> None: ...
