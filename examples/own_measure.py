"""Is your own conformity measure a predictive system? Let hypothesis look for a counterexample."""

from collections.abc import Callable

import numpy as np
from cps_rs import testing
from hypothesis import Phase, given, settings
from hypothesis.strategies import just
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def signed_residual(X_others: Floats, y_others: Floats, x: Floats, label: float) -> float:
    """The label less the median of the others."""
    return float(label - np.median(y_others))


def absolute_residual(X_others: Floats, y_others: Floats, x: Floats, label: float) -> float:
    """The usual score for intervals. It is large on both sides, so Q is no distribution."""
    return abs(signed_residual(X_others, y_others, x, label))


for measure in [signed_residual, absolute_residual]:

    @settings(max_examples=15, deadline=None, derandomize=True, phases=[Phase.generate])
    @given(testing.bags(min_rows=3, max_rows=6), just(measure))
    def check(bag: tuple[Floats, Floats], measure: Callable[..., float]) -> None:
        testing.check_r1a(measure, *bag)
        testing.check_r1b(measure, *bag)
        testing.check_r2(measure, *bag)

    try:
        check()
        print(f"{measure.__name__}: no counterexample found")
    except AssertionError as failure:
        print(f"{measure.__name__}: {failure}")
