"""Conformal transducers by their definition."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._tables import arrays

#: ``measure(X_others, y_others, x, y)``: how large the label y is for x, given the other rows.
type Measure = Callable[[NDArray[Any], NDArray[Any], Any, Any], Any]


def conformal_transducer(
    measure: Measure, X: ArrayLike | None, y: ArrayLike, *, tolerance: float = 0.0
) -> Callable[[Any, Any, Any], Any]:
    """The function ``Q(x, label, tau)`` that a conformity measure gives on a training set.

    Q scores each of the n + 1 rows against the other n, and returns the share of scores below the
    test row's, plus `tau` times the share equal to it. It calls `measure` n + 1 times, so it is for
    studying and testing systems. `tau` may be an array.

    Parameters
    ----------
    measure : callable
        ``measure(X_others, y_others, x, label)`` returns a score, which may be a ``Fraction``. It
        must not depend on the order of the other rows. It returns None for a row with no score:
        such a training row is not ranked, and such a test row gets Q = τ.
    X : array or None
        The training objects, of any dtype, or None if there are only labels.
    y : array of shape (n,)
        The training labels.
    tolerance : float
        Scores that differ by no more than this are equal.

    Returns
    -------
    callable
        ``Q(x, label, tau)``: the predicted probability of at most `label` for the object x.

    Examples
    --------
    >>> def residual(X_others, y_others, x, label):
    ...     return label - y_others.mean()
    >>> Q = conformal_transducer(residual, None, [1.0, 2.0, 4.0])
    >>> float(Q(None, 3.0, 0.5))
    0.625
    """
    n = len(arrays.observed(y))
    tolerance = _checks.number(tolerance, "tolerance")
    objects, labels = np.full(n, None) if X is None else np.array(X), np.array(y)
    if objects.shape[:1] != (n,) or labels.ndim != 1:
        raise ValueError(f"X has shape {objects.shape} and y {labels.shape}; give a label per row")

    def transducer(x: Any, label: Any, tau: Any) -> Any:
        taus = arrays.probabilities(tau, "tau")
        arrays.within(label, "label", -np.inf, np.inf, "give a number")
        all_objects = np.concatenate([objects, [x]]) if n else np.array([x])
        all_labels = np.concatenate([labels, [label]]) if n else np.array([label])
        *others, own = (_score(measure, all_objects, all_labels, row) for row in range(n + 1))
        ranked = [] if own is None else [score for score in others if score is not None]
        untied = [score for score in ranked if score != own and abs(score - own) > tolerance]
        below = sum(score < own for score in untied)
        return (below + taus * (len(ranked) - len(untied) + 1)) / (len(ranked) + 1)

    return transducer


def _score(measure: Measure, objects: NDArray[Any], labels: NDArray[Any], row: int) -> Any:
    others = np.arange(len(labels)) != row
    score = measure(objects[others], labels[others], objects[row], labels[row])
    if score != score:
        raise ValueError(f"measure gave NaN for row {row}; return None for a row with no score")
    return score
