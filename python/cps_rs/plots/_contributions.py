"""The columns' effects on an answer."""

import numpy as np

from .. import _checks
from .._diagnostics.explanation import Explanation
from .._distribution import printing
from .._types import Axes
from . import _canvas


def contributions(
    explanation: Explanation, row: int | None = None, *, most: int = 12, ax: Axes | None = None
) -> Axes:
    """Draws one row's way from the base to its answer, or the columns' usual effects on many rows.

    Parameters
    ----------
    explanation : Explanation
        The result of `explain`.
    row : int, optional
        The position of the row to draw. By default, the only row, or else all of them.
    most : int
        So many columns are drawn. The others are added up.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes
        The axes drawn on.

    Examples
    --------
    >>> from cps_rs import LSPM, explain
    >>> X = [[x, x % 4] for x in range(40)]
    >>> model = LSPM().fit(X, [2 * a + b for a, b in X])
    >>> contributions(explain(model, X[:1], X)).get_xlabel()
    'mean'
    """
    if not isinstance(explanation, Explanation):
        raise TypeError(
            f"explanation is a {type(explanation).__name__}; pass the result of explain"
        )
    row = 0 if len(explanation.values) == 1 and row is None else row
    values = explanation.values if row is None else explanation.values[[row]]
    order = np.argsort(-np.abs(values).mean(axis=0), kind="stable")
    shown, others = np.split(order, [_checks.count(most, "most", least=1)])
    names = [printing.name(explanation.columns[at]) for at in shown]
    if row is not None:
        names = [
            f"{name} = {explanation.cells[row][at][:24]}"
            for name, at in zip(names, shown, strict=True)
        ]
    effects = values[:, shown]
    if len(others):
        names, effects = (
            [*names, f"{len(others)} more"],
            np.column_stack([effects, values[:, others].sum(axis=1)]),
        )

    ax, places = _canvas.axes(ax), np.arange(len(names))
    if row is None:
        ax.barh(places, np.abs(effects).mean(axis=0))
        ax.set_xlabel(f"mean size of the effect on the {explanation.of}")
    else:
        ends = explanation.base + np.cumsum([0, *effects[0]])
        bars = ax.barh(
            places, effects[0], left=ends[:-1], color=np.where(effects[0] > 0, "C3", "C0")
        )
        ax.bar_label(
            bars,
            [
                f"{effect:+,.3g}" if abs(effect) < 1000 else f"{effect:+,.0f}"
                for effect in effects[0]
            ],
            padding=3,
            fontsize="small",
        )
        base, answer = printing.numbers(ends[[0, -1]])
        ax.axvline(ends[0], **_canvas.REFERENCE, label=f"base {base}")
        ax.axvline(ends[-1], color="0.1", linewidth=1, label=f"this row {answer}")
        ax.set(xlabel=explanation.of, xlim=_canvas.padded(ends, 0.18))
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small"
        )
    ax.set_yticks(places, [_canvas.literal(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    _canvas.plain_ticks(ax.xaxis)
    return ax
