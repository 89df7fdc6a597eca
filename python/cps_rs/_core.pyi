from collections.abc import Callable
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import NDArray

from ._distribution.online import Asked
from ._types import Floats, Indices

__all__ = [
    "Binned",
    "Boosted",
    "Booster",
    "FeatureLayout",
    "FittedSystem",
    "Forest",
    "Histogrammed",
    "Kernel",
    "Martingale",
    "Question",
    "Smoothers",
    "Tracker",
    "__version__",
    "answer_atoms",
    "calibrated",
    "calibrator",
    "choose_simd_back_end",
    "coefficients",
    "columns_outside",
    "confined",
    "crps_products",
    "dempster_hill",
    "estimating_calibrator",
    "far_rows",
    "fill_knots",
    "first_outside",
    "fit_kernel_ridge",
    "kernel_machine",
    "least_squares",
    "middles",
    "mix",
    "predict_kernel_ridge",
    "ranks_only",
    "read_cells",
    "record_fields",
    "require_kernel_memory",
    "require_memory",
    "resembling",
    "restore",
    "scramble",
    "shape_at",
    "simd_back_ends",
    "spread_ties",
    "trend_at",
    "universal",
    "universal_cells",
    "universal_codes",
    "universal_depth",
    "unwarp",
    "warm_up",
    "warp",
]

__version__: str

@final
class Question:
    CDF: ClassVar[Question]
    SF: ClassVar[Question]
    CDF_BOUNDS: ClassVar[Question]
    QUANTILE: ClassVar[Question]
    MEAN: ClassVar[Question]
    STD: ClassVar[Question]
    CRPS: ClassVar[Question]
    LOWER_MEAN: ClassVar[Question]
    UPPER_MEAN: ClassVar[Question]
    SAMPLE: ClassVar[Question]
    BREAKPOINTS: ClassVar[Question]
    MASSES: ClassVar[Question]
    ATOMS: ClassVar[Question]
    EVEN_ATOMS: ClassVar[Question]
    ATOM_COUNT: ClassVar[Question]
    INFORMATIVE: ClassVar[Question]
    MONOTONE: ClassVar[Question]
    RANKED: ClassVar[Question]
    LEVERAGE: ClassVar[Question]
    BIN: ClassVar[Question]
    INTERVAL: ClassVar[Question]
    LOWER_BOUND: ClassVar[Question]
    UPPER_BOUND: ClassVar[Question]
    @property
    def planes(self) -> int: ...
    def __int__(self) -> int: ...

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
    @property
    def effective_rows(self) -> float | None: ...
    @property
    def is_estimating(self) -> bool: ...
    @property
    def bin_count(self) -> int | None: ...
    def label_range(self) -> Floats: ...
    def learned(self, objects: Floats, labels: Floats) -> FittedSystem: ...
    def predict(self, objects: Floats, out: Floats) -> None: ...
    def answer(
        self,
        question: Question,
        objects: Floats,
        *,
        values: Floats | None,
        taus: Floats | None,
        limits: Floats | None,
        out: Floats,
        crisp: bool = False,
    ) -> None: ...
    def streamed(
        self,
        objects: Floats,
        labels: Floats,
        *,
        taus: Floats,
        asked: Asked,
        limits: Floats | None,
        records: Floats,
    ) -> FittedSystem: ...
    def state(self) -> tuple[str, dict[str, Floats]]: ...

@final
class Binned:
    def __new__(cls, values: Floats, is_category: list[bool], *, rising: list[int]) -> Binned: ...

@final
class Forest:
    def __new__(
        cls,
        data: Binned,
        targets: Floats,
        *,
        units: NDArray[np.uint32],
        trees: int,
        tries: float,
        least_leaf: int,
        shape: float,
        sampling: tuple[int, float],
    ) -> Forest: ...
    def predict(
        self,
        objects: Floats,
        *,
        levels: Floats,
        out: Floats,
        out_of_bag: tuple[tuple[int, float], NDArray[np.uint32]] | None = None,
    ) -> None: ...
    def means(self) -> Boosted: ...
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def restore(state: dict[str, Any]) -> Forest: ...

@final
class Boosted:
    def predict(self, objects: Floats, out: Floats) -> None: ...
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def restore(state: dict[str, Any]) -> Boosted: ...

@final
class Histogrammed:
    def __new__(
        cls, values: Floats, *, level_counts: list[int], most_edges: int
    ) -> Histogrammed: ...

@final
class Booster:
    @staticmethod
    def fit(
        data: Histogrammed,
        labels: Floats,
        *,
        weights: Floats,
        starts: Floats,
        folds: NDArray[np.uint32],
        boosting: tuple[Any, ...],
    ) -> tuple[Booster, Floats, float]: ...
    def add_scores(self, objects: Floats, out: Floats) -> None: ...
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def restore(state: dict[str, Any]) -> Booster: ...

def trend_at(own: tuple[Any, ...], objects: Floats) -> Floats: ...
def shape_at(own: tuple[Any, ...], means: Floats, spreads: Floats) -> Floats: ...

@final
class Tracker:
    def __new__(
        cls, levels: list[float], *, rate: float, has_quantiles: bool, bounds: tuple[float, float]
    ) -> Tracker: ...
    @staticmethod
    def restore(arrays: dict[str, Floats]) -> Tracker: ...
    def state(self) -> dict[str, Floats]: ...
    @property
    def seen(self) -> int: ...
    def with_series(self, count: int) -> Tracker: ...
    def shared(self) -> Tracker: ...
    def issue(self, objects: Floats) -> tuple[FittedSystem, Floats]: ...
    def complete(self, tickets: Floats, *, scales: Floats, seen: int) -> FittedSystem: ...
    def updated(
        self, tickets: Floats, labels: Floats, *, series: Indices, receipts: Floats
    ) -> Tracker: ...
    def streamed(
        self,
        objects: Floats,
        labels: Floats,
        *,
        taus: Floats,
        asked: Asked,
        limits: Floats | None,
        records: Floats,
    ) -> Tracker: ...

@final
class Smoothers:
    def __new__(cls, seasons: list[float], ages: int) -> Smoothers: ...
    def extrapolate(
        self,
        asked: Floats,
        *,
        labels: Floats,
        starts: Indices,
        sizes: Floats,
        shifts: Floats,
        out: Floats,
    ) -> None: ...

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
def fit_kernel_ridge(
    kernel: Kernel, points: Floats, labels: Floats, *, noises: Floats, centres: Floats | None
) -> tuple[Floats, Floats]: ...
def predict_kernel_ridge(
    kernel: Kernel,
    points: Floats,
    *,
    centres: Floats,
    coefficients: Floats,
    noises: Floats,
    out: Floats,
) -> None: ...
def record_fields(name: str) -> list[tuple[str, int]]: ...
def confined(system: FittedSystem, low: float, high: float) -> FittedSystem: ...
def warm_up() -> FittedSystem: ...
def dempster_hill() -> FittedSystem: ...
def least_squares(width: int, residual: str, alpha: float, intercept: bool) -> FittedSystem: ...
def coefficients(machine: FittedSystem) -> tuple[float, list[float]]: ...
def calibrator(
    unranked: Floats,
    *,
    levels: Floats | None = None,
    ends: tuple[float, float] = ...,
    lattice: Floats | None = None,
    is_weighted: bool = False,
    book: Floats | None = None,
) -> FittedSystem: ...
def estimating_calibrator(
    labels: Floats,
    *,
    weights: Floats,
    left_out: Floats,
    seen: int,
    far: int,
    levels: Floats,
    reach: float,
    layout: Floats,
    lattice: Floats | None,
    edges: Floats,
    is_weighted: bool,
) -> FittedSystem: ...
def calibrated(
    system: FittedSystem, objects: Floats, labels: Floats, *, weights: Floats, ranks: bool
) -> FittedSystem: ...
def ranks_only(system: FittedSystem) -> FittedSystem: ...
def far_rows(system: FittedSystem, objects: Floats, labels: Floats) -> list[int]: ...
def resembling(system: FittedSystem, objects: Floats, shares: Floats) -> FittedSystem: ...
def middles(system: FittedSystem, objects: Floats) -> Floats: ...
def fill_knots(
    system: FittedSystem, values: Floats, *, reach: float, rounding: float, out: Floats
) -> None: ...
def mix(quantiles: list[Floats], *, weights: Floats, levels: Floats, out: Floats) -> None: ...
def spread_ties(quantiles: Floats, atoms: Floats) -> None: ...
def crps_products(quantiles: list[Floats], labels: Floats, *, levels: Floats) -> list[float]: ...
def unwarp(values: Floats, warp: Floats) -> None: ...
def scramble(numbers: Floats, key: int, *, position: int, width: int) -> None: ...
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
    question: Question, atoms: Floats, masses: Floats, *, values: Floats | None, out: Floats
) -> None: ...

@final
class FeatureLayout:
    def __new__(
        cls,
        *,
        numeric: list[int],
        date_parts: list[tuple[int, list[int]]],
        categories: list[tuple[int, Floats]],
    ) -> FeatureLayout: ...
    def fill(self, values: Floats, out: Floats) -> None: ...

def read_cells(columns: list[Any], readings: list[Any], out: Floats) -> None: ...
def columns_outside(values: Floats, limits: Floats) -> list[int]: ...
def first_outside(array: Floats, low: float, high: float) -> int | None: ...
def require_memory(floats: float, work: str, alternative: str) -> None: ...
def simd_back_ends() -> list[str]: ...
def choose_simd_back_end(position: int) -> None: ...
