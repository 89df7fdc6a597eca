"""The checked settings of a kernel machine, and the sizes that follow from them and n alone."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ... import _checks, _core, _saving
from ..._tables import arrays
from ..._types import Floats

#: ``kernel(A, B)`` gives the matrix of kernel values between the rows of A and those of B.
type KernelFunction = Callable[[Floats, Floats], ArrayLike]

#: The families that "auto" chooses from. The first is kept unless another is clearly better.
RADIAL = ("matern32", "exponential", "matern52", "rbf")
#: The most rows that ``n_components="auto"`` solves exactly.
EXACT_ROWS = 5_000
WARM_UP_ROWS = 100

_MOST_TUNING_ROWS = 3_000
_MOST_COMPONENTS = 1_500
_FEWEST_COMPONENTS = 50
#: Rows times components, which bounds the memory of an automatic low-rank fit.
_FEATURE_BUDGET = 200_000_000
#: The fewest ranked rows that give a finite 90% interval.
_RANKED_FOR_90 = 19
#: Fewer tuning rows than this cannot even scale the columns.
_FEWEST_TUNING_ROWS = 5
#: Keeps a tuned kernel matrix well enough conditioned on noiseless data and far-out rows.
_NUGGET = 1e-8


class KernelSettings(NamedTuple):
    """None stands for "auto" in `kernel`, `gamma` and `alpha`."""

    kernel: str | KernelFunction | None
    gamma: Floats | None
    alpha: float | None
    residual: str
    intercept: bool
    n_components: int | str | None
    degree: int
    coef0: float

    @staticmethod
    def of(estimator: Any) -> KernelSettings:
        kernel, gamma, alpha = (
            None if _is_auto(value) else value
            for value in (estimator.kernel, estimator.gamma, estimator.alpha)
        )
        if not callable(kernel):
            _checks.choice(estimator.kernel, "kernel", ["auto", *RADIAL, "linear", "polynomial"])
        if not _is_auto(estimator.alpha):
            alpha = _checks.number(alpha, "alpha", positive=kernel != "linear")
        if not _is_auto(estimator.gamma):
            gamma = _gamma(gamma)
        if callable(kernel) or (kernel == "linear" and not (gamma is None and alpha is None)):
            gamma = np.ones(())
        n_components = estimator.n_components
        if not (n_components is None or _is_auto(n_components)):
            n_components = _checks.count(n_components, "n_components", least=1)
        return KernelSettings(
            kernel,
            gamma,
            alpha,
            _checks.choice(estimator.residual, "residual", _checks.RESIDUALS),
            _checks.flag(estimator.fit_intercept, "fit_intercept"),
            n_components,
            min(_checks.count(estimator.degree, "degree", least=1), 2**31 - 1),
            _checks.number(estimator.coef0, "coef0"),
        )

    @property
    def is_tuned(self) -> bool:
        return self.kernel is None or self.gamma is None or self.alpha is None

    def exact_rows(self, n_rows: int | None) -> int | None:
        """The most rows to solve exactly after a fit on `n_rows`, or in a stream; None for all."""
        if self.n_components is None or self.kernel == "linear":
            return None
        if self.n_components != "auto" or (n_rows or 0) > EXACT_ROWS:
            return 0
        # Without tuning rows there would be nothing to make a feature map from.
        return EXACT_ROWS if self.is_tuned else None

    def components(self, n_rows: int | None) -> int:
        """The rank to aim for once the exact path is left."""
        if self.exact_rows(n_rows) is None:
            return 0
        if isinstance(self.n_components, int):
            return self.n_components
        return max(_FEWEST_COMPONENTS, min(_MOST_COMPONENTS, _FEATURE_BUDGET // (n_rows or 1)))

    def tuning_size(self, n_rows: int) -> int:
        wanted = max(_MOST_TUNING_ROWS * self.is_tuned, 2 * self.components(n_rows))
        spare = n_rows - _RANKED_FOR_90
        return min(wanted, n_rows // 2, spare if spare >= _FEWEST_TUNING_ROWS else n_rows)

    def warm_up_size(self) -> int:
        landmarks = self.components(None) if self.exact_rows(None) == 0 else 0
        return max(WARM_UP_ROWS * self.is_tuned, landmarks)

    def build(self, family: str | KernelFunction, weights: Floats, linear: float) -> _core.Kernel:
        """The kernel that weighs each column's squared differences, or products, by `weights`."""
        shape: Any = _CheckedKernel(family) if callable(family) else family
        nugget = _NUGGET * self.is_tuned
        return _core.Kernel(
            shape, weights, linear=linear, nugget=nugget, degree=self.degree, offset=self.coef0
        )

    def given_weights(self, family: str | KernelFunction, width: int) -> Floats:
        assert self.gamma is not None
        if self.gamma.shape not in ((), (width,)):
            raise ValueError(
                f"gamma has shape {self.gamma.shape}; give one number, or {width}, one per column"
            )
        return np.full(width, self.gamma ** gamma_power(family))


def gamma_power(family: str | KernelFunction) -> int:
    """In the Matérn kernels gamma multiplies the distance, and in "rbf" its square."""
    return 2 if family in RADIAL and family != "rbf" else 1


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _gamma(gamma: Any) -> Floats:
    if np.ndim(gamma) == 0:
        gamma = _checks.number(gamma, "gamma", positive=True)
    return arrays.within(gamma, "gamma", 1e-150, 1e150, "use numbers from 1e-150 to 1e150")


@_saving.part("checked_kernel")
class _CheckedKernel(NamedTuple):
    """A user's kernel, whose every answer is checked. It pickles if that kernel does."""

    function: KernelFunction

    def __call__(self, left: Floats, right: Floats) -> Floats:
        largest, hint = arrays.LARGEST, "a kernel must return finite numbers"
        values = arrays.within(self.function(left, right), "kernel(A, B)", -largest, largest, hint)
        if values.shape != (len(left), len(right)):
            raise ValueError(
                f"kernel(A, B) has shape {values.shape} for {len(left)} and {len(right)} rows; "
                "return one value for each pair of a row of A and a row of B"
            )
        return values
