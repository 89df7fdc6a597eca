"""Whether the objects from use are like any training rows at all."""

import numpy as np

from .._core import Question
from .._distribution.source import SystemSource
from .._tables import arrays, cells, schema, twins
from .._types import Table
from .._warnings import warn
from .parts import Fitted

_MOST_ROWS = 1000
#: A larger share of infinite intervals is more than the far end of a shift.
_MOST_OPEN = 0.2


def warn_of_no_overlap(fitted: Fitted, batch: Table, target: Table) -> None:
    encoder, system = fitted.encoder, fitted.system
    if encoder is None or system.effective_rows is None:
        return
    count = arrays.length(target)
    target = encoder.reader.take(target, np.arange(0, count, 1 + count // _MOST_ROWS))
    with schema.quietly():
        source = SystemSource(system, encoder.encode(target, system))
    is_open = np.isinf(source.ask(Question.INTERVAL, np.array([[0.9]]))).any(axis=(1, 2))
    if is_open.mean() <= _MOST_OPEN:
        return
    shares = _shares_outside(batch, encoder.reader.take(target, np.flatnonzero(is_open)))
    names = fitted.columns.names or range(len(shares))
    apart = [repr(name) for name, share in zip(names, shares, strict=False) if share > 0.5]
    cause = (
        f"Their {', '.join(apart)} lies outside what X has: if that is a row number, an ID or a "
        "date, drop it from X and X_target"
    )
    warn(
        f"{is_open.mean():.0%} of the rows of X_target are like too few training rows, so their "
        f"90% intervals are infinite. {cause if apart else 'Label more rows like them'}"
    )


def _shares_outside(batch: Table, target: Table) -> list[float]:
    """For each column, the share of the target's values beyond the batch's range, or new to it."""
    try:
        pairs = list(zip(cells.columns_of(batch), cells.columns_of(target), strict=True))
    except TypeError, ValueError:
        return []  # The objects are not a table.
    shares = []
    for own, other in ((cells.plain(own), cells.plain(other)) for own, other in pairs):
        if isinstance(own, list) or isinstance(other, list):
            is_outside = ~np.isin(np.array(other, str), np.array(own, str))
        else:
            own, other = twins.numbers(own), twins.numbers(other)
            is_outside = (other < np.fmin.reduce(own)) | (other > np.fmax.reduce(own))
        shares.append(float(is_outside.mean()))
    return shares
