"""The formats `csv` and `lis-csv`: text that is separated by commas, semicolons, tabs or bars."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress

from contextsafe.contracts.spreadsheet import delimited_rows, find_delimiter
from contextsafe.contracts.text import to_text
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import Part, cut_short, unknown_format
from contextsafe.importers.tables import TRAITS as TRAITS
from contextsafe.importers.tables.guessing import identifying_columns
from contextsafe.importers.tables.rows import Row, Tables, is_footer

_BYTES_GUESSED_AT = 4 << 20


def recognise(head: bytes, intake: Intake) -> bool:
    return _delimiter(head, intake) is not None


def records(part: Part, intake: Intake) -> Iterator[Row]:
    delimiter = _delimiter(part.stream.head, intake)
    if delimiter is None:
        raise unknown_format()
    rows = intake.reader(Tables).under_header(_whole_rows(part, delimiter), part, decimal_comma=delimiter == ";")
    if rows is None:
        raise unknown_format()
    return rows


def guess_fields(part: Part, intake: Intake) -> dict[str, str]:
    """With no known heading to go by, the delimiter is the one that occurs most."""
    if part.stream.head.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"{", b"[", b"<")):
        return {}
    text = to_text(part.stream.read() + part.stream.read(_BYTES_GUESSED_AT))
    with suppress(csv.Error):
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=max(",;\t|", key=text.count))
        return identifying_columns(rows, intake)
    return {}


def _delimiter(head: bytes, intake: Intake) -> str | None:
    whole_lines = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
    return find_delimiter(to_text(whole_lines), intake.reader(Tables).headings.is_header)


def _whole_rows(part: Part, delimiter: str) -> Iterator[list[str]]:
    """A last row with no line end is whole only if it is as wide as the row above it, or is a footer."""
    ends_its_line = True

    def blocks() -> Iterator[str]:
        nonlocal ends_its_line
        for block in part.stream.blocks(_end_of_last_line):
            ends_its_line = block.endswith((b"\n", b"\r"))
            yield to_text(block)

    above: list[str] = []
    for row in delimited_rows(blocks(), delimiter):
        if not ends_its_line and len(row) < len(above) and not is_footer(row):
            raise cut_short("its last row has too few cells (if it is whole, end it with a line end)")
        above = row
        yield row


def _end_of_last_line(data: bytes) -> int:
    # A final CR may be half of a CRLF, and splitting those would add a row.
    return (data.rfind(b"\n") if b"\n" in data else data.rfind(b"\r", 0, -1)) + 1
