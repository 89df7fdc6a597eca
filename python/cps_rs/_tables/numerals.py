"""Numbers that were left as text."""

import math
import re
import unicodedata
from typing import NamedTuple

#: Longer words are no numbers or dates, and would be slow to search.
LONGEST = 64
_NUMERAL = re.compile(
    r"(?P<bracket>\()?(?P<sign>[-+−–]?)\s?(?P<before>[^\d\s.,+−–(-]{1,4})?\s*(?P<inner>[-+−–]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)[.,]?(?P<exponent>[eE][-+]?\d+)?"
    r"\s*(?P<after>[^\d\s().,:/-][^\d()-]{0,15}[23]?|/[^\d()]{1,15})?(?P<last>-?)(?(bracket)\))"
)
#: For each decimal mark, the digits that it allows. Without one, there is a point and no grouping.
_DIGITS = {
    None: re.compile(r"(\d*)()(?:\.(\d+))?"),
    # India groups by two before the last three.
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,'’\s])(?:\d{3}\2|\d\d,)*\d{3})(?:\.(\d+))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'’\s])(?:\d{3}\2)*\d{3})(?:,(\d+))?"),
}
MARKS = tuple(_DIGITS)
#: Either a thousand times more, or not.
TWO_WAYS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_CURRENCY_CODES = {
    *("usd", "eur", "gbp", "chf", "jpy", "cny", "inr", "cad", "aud", "nzd", "brl", "mxn"),
    *("sek", "nok", "dkk", "pln", "czk", "zar", "kr", "kr.", "zł", "kč", "rs"),
}
#: With these, the bare number may be the one written or the one meant.
FACTORS = {"%", "‰", "percent", "pct", "bp", "bps", "k", "m", "b", "mn", "bn", "million", "billion"}


class Numeral(NamedTuple):
    is_negative: bool
    #: With their separators.
    digits: str
    exponent: str
    before: str
    after: str

    @property
    def unit(self) -> str:
        return f"{self.before} {self.after}".strip()

    def value(self, mark: str | None) -> float | None:
        """None if the digits do not follow this convention."""
        if not (found := _DIGITS[mark].fullmatch(self.digits)):
            return None
        whole, separator, fraction = found.groups("")
        size = float(f"0{whole.replace(separator, '')}.{fraction}{self.exponent}")
        return (-size if self.is_negative else size) if math.isfinite(size) else None


def split(word: str) -> Numeral | None:
    """Brackets and a last minus are accountants' signs."""
    word = word.strip()
    if len(word) > LONGEST or not (found := _NUMERAL.fullmatch(word)):
        return None
    bracket, sign, before, inner, digits, exponent, after, last = found.groups("")
    is_negative = bool((bracket + sign + inner + last).strip("+"))
    return Numeral(is_negative, digits, exponent, before.casefold(), after.strip().casefold())


def is_currency(unit: str) -> bool:
    return unit in _CURRENCY_CODES or (bool(unit) and unicodedata.category(unit[-1]) == "Sc")


def has_factor(unit: str) -> bool:
    return not FACTORS.isdisjoint(unit.split())
