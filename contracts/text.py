"""Bytes to text, and numbers and dates as people type them."""

import re
from datetime import date

from contextsafe.contracts.errors import Refusal

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_COMMA_OR_THOUSANDS = re.compile(r"(?<![0-9.])[1-9][0-9]{0,2},[0-9]{3}(?![0-9.,])")
_GROUPED = re.compile(r"(?<![0-9.,])[0-9]{1,3}(?:(?:,[0-9]{3})+(?=\.[0-9])|(?:,[0-9]{3}){2,})")
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")
_YEAR_FIRST = re.compile(r"([0-9]{4})(?:[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2})(?:[T ].*)?)?)?")
# Only a whole day takes a time, or a spreadsheet's day number such as 46023 would read as a year.
_COMPACT = re.compile(r"([0-9]{4})(?:([0-9]{2})(?:([0-9]{2})T?[0-9.]*)?)?(?:[+-][0-9]{4}|Z)?")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(MONTHS)})[a-z]*\.?"
_DAY_THEN_MONTH = rf"(?i)(?P<day>[0-9]{{1,2}})[- ]?{_MONTH}[- ]?(?P<year>[0-9]{{4}})(?:,? .*)?"
_MONTH_THEN_DAY = rf"(?i){_MONTH} +(?P<day>[0-9]{{1,2}}),? (?P<year>[0-9]{{4}})(?:,? .*)?"
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4})(?:,? .*)?")


def to_text(content: bytes) -> str:
    """Text as editors, spreadsheets and PowerShell save it."""
    if content.isascii():  # Spares most runs the import.
        return content.decode()
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""


def with_decimal_points(typed: str, *, decimal_comma: bool) -> str:
    """Rewrite the numbers in a cell with a point. `decimal_comma` says that the file is known to use one."""
    typed = _GROUPED.sub(lambda match: match[0].replace(",", ""), typed)
    if not decimal_comma and _COMMA_OR_THOUSANDS.search(typed):
        raise Refusal(
            "ambiguous_number",
            "",
            "the comma in this number could mark decimals or thousands",
            "Write numbers with a decimal point and no thousands separator.",
        )
    return _DECIMAL_COMMA.sub(".", typed)


def to_day(typed: str) -> str | None:
    """An ISO date of the precision given (year, month or day), or None if this is no date."""
    if match := _YEAR_FIRST.fullmatch(typed) or _COMPACT.fullmatch(typed):
        parts = [int(part) for part in match.groups() if part]
    elif match := _YEAR_LAST.fullmatch(typed):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        day_first = first > 12 or match[2] == "."
        if not day_first and second <= 12 and first != second:
            raise Refusal(
                "ambiguous_date",
                "",
                "this date could be read with the day or the month first",
                "Write dates as YYYY-MM-DD.",
            )
        parts = [year, second, first] if day_first else [year, first, second]
    elif match := re.fullmatch(_DAY_THEN_MONTH, typed, re.ASCII) or re.fullmatch(_MONTH_THEN_DAY, typed, re.ASCII):
        parts = [int(match["year"]), MONTHS.index(match["month"].lower()) + 1, int(match["day"])]
    else:
        return None
    try:
        return date(*[*parts, 1, 1][:3]).isoformat()[: 1 + 3 * len(parts)]
    except ValueError:
        return None
