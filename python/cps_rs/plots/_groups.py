"""Coverage and width, group by group."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._diagnostics.evaluation import OVERALL, Evaluation, evaluate
from .._distribution import printing
from .._distribution.distribution import PredictiveDistribution
from .._distribution.intervals import Promise
from .._distribution.online import OnlineResult
from .._types import Axes, Side
from . import _canvas

_MOST_GROUPS = 25
_LONGEST_NAME = 30


def groups(
    dist: PredictiveDistribution | OnlineResult | Evaluation,
    y: ArrayLike | None = None,
    by: Any = None,
    *,
    confidence: float = 0.9,
    side: Side | None = None,
    assurance: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draws each group's coverage with its 95% range, and beside it the mean width.

    A group whose whole range lies below the level is red. Of more than 25 groups, the largest are
    drawn. A model whose guarantee is "long-run" has no ranges.

    Parameters
    ----------
    dist : PredictiveDistribution, OnlineResult or Evaluation
        The predictions, or a finished ``evaluate(..., by=...)``, which needs no other argument.
    y, by : optional
        The true labels and each row's group, as in ``evaluate``.
    confidence : float
        The level of the intervals. An `Evaluation` has its own.
    side, assurance : optional
        As in ``evaluate``.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes
        Those of the coverage. The widths are in its ``child_axes[0]``, if they are known.

    Examples
    --------
    >>> from cps_rs import DempsterHill
    >>> dist = DempsterHill().fit(None, range(1, 20)).predict_distribution([[0]] * 4)
    >>> groups(dist, [3, 8, 15, 25], by=["a", "a", "b", "b"]).get_xlabel()
    'coverage of 90% intervals'
    """
    if isinstance(dist, Evaluation):
        if y is not None or by is not None:
            raise ValueError("an Evaluation has its labels and groups already; leave y and by out")
        report = dist
    else:
        level = _checks.open_probability(confidence, "confidence")
        report = evaluate(
            dist, y, confidence=level, side=side, assurance=assurance, by=by, crps=False
        )
    if not report.groups:
        raise ValueError("there are no groups; pass by=, with a group for each row")
    largest = sorted(report.groups, key=lambda name: -report.groups[name].rows)[:_MOST_GROUPS]
    shown = [(OVERALL, report), *(item for item in report.groups.items() if item[0] in largest)]
    parts = [part for _, part in shown]

    is_own, ax = ax is None, _canvas.axes(ax)
    _draw_coverage(ax, parts, report.confidence)
    ax.set_yticks(range(len(shown)), [_tick(name, part.rows) for name, part in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    title = _canvas.name_of(by, "group") if len(getattr(by, "shape", ())) == 1 else "group"
    is_cut = len(largest) < len(report.groups)
    ax.set_ylabel(title + f", {len(largest)} largest of {len(report.groups):,}" * is_cut)
    if not np.isnan(report.width):
        name = _canvas.label_name(dist, y) if isinstance(dist, PredictiveDistribution) else "label"
        _draw_widths(ax, parts, _canvas.name_of(y, name))
        # The widths move with the axes beside them, so the layout takes a few rounds to settle.
        for _ in range(3 * is_own):
            ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    return ax


def _tick(name: object, rows: int) -> str:
    text = printing.name(name)
    text = text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
    return _canvas.literal(f"{text}  (n = {rows:,})")


def _draw_coverage(ax: Axes, parts: list[Evaluation], level: float) -> None:
    places = np.arange(len(parts))
    shares, low, high = np.array([[p.coverage, p.coverage_low, p.coverage_high] for p in parts]).T
    colors = ["C3" if end < level else "C0" for end in high]
    has_ranges = not np.isnan(low).any()
    if has_ranges:
        ax.hlines(places, low, high, colors=colors, linewidth=1.5)
    ax.scatter(shares, places, c=colors, zorder=3)
    ax.axvline(level, **_canvas.REFERENCE)
    ax.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(lambda share, _: _canvas.percent(round(share, 6)))
    kind = Promise(parts[0].side, parts[0].assurance).title("s")
    ax.set_xlabel(f"coverage of {_canvas.percent(level)} {kind}")


def _draw_widths(ax: Axes, parts: list[Evaluation], label_name: str) -> None:
    beside = ax.inset_axes((1.05, 0, 0.5, 1), sharey=ax)
    widths = np.array([part.width for part in parts])
    bars = beside.barh(range(len(parts)), np.where(widths < np.inf, widths, 0), 0.6, color="0.75")
    texts = [
        text + f" ({part.infinite:.0%} infinite)" * (0.005 < part.infinite < 1)
        for text, part in zip(printing.numbers(widths, digits=3), parts, strict=True)
    ]
    beside.bar_label(bars, texts, padding=3, fontsize="small")
    beside.margins(x=0.35)
    beside.tick_params(left=False, labelleft=False, bottom=False, labelbottom=False)
    beside.spines[["top", "right", "bottom"]].set_visible(False)
    beside.set_xlabel("mean width" + f"\n({label_name})" * (label_name != "label"))
