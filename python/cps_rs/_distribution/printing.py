"""Tables for people to read, in a terminal and in a notebook."""

import html
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

#: Outside this range of sizes, an exponent is easier to read than the digits.
_SMALLEST, _LARGEST = 1e-7, 1e15


class Printout(NamedTuple):
    title: str
    #: The headings, and then the rows. The first column holds names.
    lines: list[list[str]]
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls, title: str, columns: dict[str, list[str]], notes: Sequence[str] = (), hidden: int = 0
    ) -> Printout:
        """`hidden` rows are left out. So is a column with nothing to say."""
        kept = {name: cells for name, cells in columns.items() if set(cells) != {"-"} or not name}
        lines = [list(kept), *map(list, zip(*kept.values(), strict=True))]
        if hidden:
            lines.append([f"{hidden:,} more", *["..."] * (len(kept) - 1)])
        return cls(title, lines, notes)

    def text(self) -> str:
        cells = [[_printable(cell) for cell in line] for line in self.lines]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = []
        for name, *rest in cells:
            padded = [name + " " * (widths[0] - _width(name))]
            padded += [cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True)]
            lines.append("  ".join(padded).rstrip())
        return "\n".join([self.title, *lines, *map(_printable, self.notes)])

    def html(self) -> str:
        lines = []
        for at, (name, *rest) in enumerate(self.lines):
            tag = "td" if at else "th"
            cells = "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in rest)
            lines.append(f'<tr><th style="text-align:left">{_escaped(name)}</th>{cells}</tr>')
        notes = "".join(f"<p>{_escaped(note)}</p>" for note in self.notes)
        table = f"<table><caption>{_escaped(self.title)}</caption>{''.join(lines)}</table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{notes}</div>'


class Tabular:
    """Shows itself as a table."""

    __slots__ = ()

    def _table(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def numbers(values: Iterable[float], detail: float = math.inf, digits: int = 4) -> list[str]:
    """A column whose points line up, with `digits` of its largest value and two of the others.

    Differences of the size `detail` also get two digits.
    """
    values = list(values)
    sizes = [abs(value) for value in values if 0 < abs(value) < math.inf]
    largest = max(sizes, default=1.0)
    if not _SMALLEST <= largest < _LARGEST:
        return ["-" if math.isnan(value) else f"{value:.{digits}g}" for value in values]
    # A value that is all but zero beside the others must not stretch the column.
    smallest = min(
        [size for size in sizes if size > 1e-5 * largest] + [detail or math.inf, largest]
    )
    decimals = max(
        0, digits - 1 - math.floor(math.log10(largest)), 1 - math.floor(math.log10(smallest))
    )
    if all(size % 1 == 0 for size in sizes):
        decimals = 0
    decimals = min(decimals, 12)
    return [fixed(value, decimals) for value in values]


def fixed(value: float, decimals: int = 3) -> str:
    return "-" if math.isnan(value) else f"{round(float(value), decimals) + 0.0:,.{decimals}f}"


def rare_shares(shares: Sequence[float]) -> list[str]:
    """Percentages of something that should not happen, and so need no column if it does not."""
    if not any(share > 0 for share in shares):
        return ["-"] * len(shares)
    return ["<0.1%" if 0 < share < 0.001 else f"{share:.1%}" for share in shares]


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def name(key: object) -> str:
    """A group or an index label, which may have several parts."""
    if isinstance(key, tuple):
        return ", ".join(map(name, key))
    return "(missing)" if key is None else str(key)


def _printable(text: str) -> str:
    """A line break or an escape code in a user's text must not act on the terminal."""
    is_control = (unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text)
    return "".join(ascii(a)[1:-1] if hide else a for a, hide in zip(text, is_control, strict=True))


def _width(text: str) -> int:
    spacing = (letter for letter in text if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in spacing)


def _escaped(text: str) -> str:
    # Notebooks read dollar signs as mathematics unless each has an element of its own.
    return html.escape(_printable(text)).replace("$", "<span>$</span>")
