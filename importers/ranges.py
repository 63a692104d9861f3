"""Reference ranges as laboratories write them."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from contextsafe.contracts.readings import UnreadRange
from contextsafe.contracts.text import NUMBER
from contextsafe.contracts.values import Bounds
from contextsafe.importers.gate import DIRECT_IDENTIFIER

Ranges = tuple[Bounds, ...] | UnreadRange

_LONGEST = 200
# A longer number is no bound, and could be an identifier.
_MOST_DIGITS, _MOST_NUMBERS = 8, 100
_SEX = r"(?:females?|males?|women|men|f|m)(?![a-z/])"
_PLAIN_UNIT = r"(?:fl|pg|mg|ml|mmhg|kpa|seconds|secs?|ratio)\b"
_UNIT = rf"(?:%|(?:[a-zµμ{{\[]|10[*^])[^\s;,()/]*/[^\s;:,()]+|/[a-zµμ]+|{_PLAIN_UNIT})"
_RANGE = re.compile(
    rf"""[\s;,/(\[]*
    (?:(?P<sex>{_SEX})\s*[:=]?\s*[(\[]?)?
    (?: (?P<above>>=?)?\s*(?P<low>{NUMBER})\s*(?:-|_|to)\s*(?P<below><=?)?\s*(?P<high>{NUMBER})
      | (?P<sign>[<>]=?)\s*(?P<bound>{NUMBER}) )
    (?![0-9.]|[,:][0-9]|-)
    \s*(?P<unit>{_UNIT})?
    (?:\s*\((?P<sex_after>{_SEX})\))?
    [\s;,)\]]*""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_SPELLINGS = {
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2013": "-",
    "\u2014": "-",
    "\u2212": "-",
    "\u00a0": " ",
    "< or =": "<=",
    "> or =": ">=",
    "< OR =": "<=",
    "> OR =": ">=",
    "=<": "<=",
    "=>": ">=",
    " and <": " <",
}


@lru_cache(maxsize=4096)
def read_ranges(written: str, unit: str = "") -> Ranges:
    """No range, one, or a dual range. If a part cannot be read, only what is sure: a guess could pass a fault."""
    for spelling, usual in _SPELLINGS.items():
        written = written.replace(spelling, usual)
    if unit[:1].isalpha() or unit[:1] in ("%", "{", "["):
        own_unit = rf"(?<=[0-9\s]){re.escape(unit)}(?![^\s;:,)-])"
        written = re.sub(own_unit, " ", written, flags=re.IGNORECASE)
    written = " ".join(written.split())
    ranges: list[Bounds] = []
    position = 0
    while position < min(len(written), _LONGEST):
        match = _RANGE.match(written[: _LONGEST * 2], position)
        if match is None or (match["low"] and Decimal(match["low"]) > Decimal(match["high"])):
            break
        ranges.append(_bounds(match))
        position = match.end()
    joined = _joined(*ranges) if len(ranges) == 2 else tuple(ranges)
    if joined is not None and position == len(written):
        return joined
    return UnreadRange(joined or (), numbers_in(written))


def numbers_in(written: str) -> tuple[str, ...]:
    """Signs are left off, since a dash may be either. A comma may mark decimals or thousands, so both are given."""
    numbers = []
    for number in re.findall(r"[0-9]*[.,]?[0-9]+(?:[.,][0-9]+)*", DIRECT_IDENTIFIER.sub(" ", written)):
        numbers += [number.replace(",", "."), number.replace(",", ""), *number.split(",")]
    readable = (number for number in dict.fromkeys(numbers) if re.fullmatch(NUMBER, number))
    return tuple(number for number in readable if len(number) <= _MOST_DIGITS)[:_MOST_NUMBERS]


@lru_cache(maxsize=4096)
def range_between(low: str, high: str) -> Ranges:
    """A range whose bounds stand apart, as in two columns. One may be empty, or have its sign, as in `<10`."""
    is_spelt = bool(low and high) or (low or high).startswith(("<", ">"))
    found = read_ranges(f"{low} to {high}" if low and high else low or high if is_spelt else _signed(low, high))
    if isinstance(found, UnreadRange) or len(found) != 1:
        return UnreadRange(numbers=numbers_in(f"{low} {high}"))
    # A sign that is ours says nothing of whether the bound is included.
    return found if is_spelt else (Bounds(low=found[0].low, high=found[0].high, range_unit=found[0].range_unit),)


def _signed(low: str, high: str) -> str:
    return f">{low}" if low else f"<{high}"


def _joined(first: Bounds, second: Bounds) -> tuple[Bounds, ...] | None:
    """`>5 <10` is one range in two halves, and no dual range."""
    if first.range_for or second.range_for or first.high or second.low:
        return first, second
    if Decimal(first.low or 0) > Decimal(second.high or 0) or first.range_unit not in (None, second.range_unit):
        return None
    return (second.model_copy(update={"low": first.low, "low_inclusive": first.low_inclusive}),)


def _bounds(match: re.Match[str]) -> Bounds:
    sign = match["sign"] or ""
    above = sign if sign.startswith(">") else match["above"]
    below = sign if sign.startswith("<") else match["below"]
    label = (match["sex"] or match["sex_after"] or "").lower()
    sex: Literal["F", "M"] = "M" if label.startswith("m") else "F"
    return Bounds(
        low=match["bound"] if sign.startswith(">") else match["low"],
        high=match["bound"] if sign.startswith("<") else match["high"],
        low_inclusive=above == ">=" if above else None,
        high_inclusive=below == "<=" if below else None,
        range_unit=match["unit"],
        range_for=sex if label else None,
    )
