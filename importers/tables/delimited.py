"""The formats `csv` and `lis-csv`: text that is separated by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS, delimited_rows, find_delimiter
from contextsafe.contracts.text import to_text
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import Part, may_be_cut_short, unknown_format
from contextsafe.importers.tables import TRAITS as TRAITS
from contextsafe.importers.tables.guessing import identifying_columns
from contextsafe.importers.tables.rows import Row, Tables, is_footer
from contextsafe.importers.tables.unread import UnreadText

_BYTES_GUESSED_AT = 4 << 20
_ROWS_COMPARED = 100


def recognise(head: bytes, intake: Intake) -> bool:
    return _delimiter(head, intake) is not None


def records(part: Part, intake: Intake) -> Iterator[Row]:
    delimiter = _delimiter(part.stream.head, intake)
    if delimiter is None:
        raise unknown_format()
    rows = intake.reader(Tables).under_header(
        _whole_rows(part, delimiter, intake), part, decimal_comma=delimiter == ";"
    )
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


def _whole_rows(part: Part, delimiter: str, intake: Intake) -> Iterator[list[str]]:
    """The rows, unless the last has no line end and may have been cut."""
    last_byte = b"\n"

    def blocks() -> Iterator[str]:
        nonlocal last_byte
        for block in part.stream.blocks(_end_of_last_line):
            last_byte = block[-1:]
            yield to_text(block)

    rows = delimited_rows(blocks(), delimiter)
    latest = list(islice(rows, _ROWS_COMPARED))
    header = intake.reader(UnreadText).header_among(latest[:HEADER_WITHIN_ROWS])
    # Rows are given only when more are there, so that half a row never reaches the gate.
    earlier: list[list[str]] = []
    while following := list(islice(rows, _ROWS_COMPARED)):
        yield from latest
        earlier, latest = latest, following
    if header and last_byte not in b"\r\n\x1a":
        *above, last = earlier + latest
        if last != header and _may_be_cut(last, above, header, intake, is_quoted=last_byte == b'"'):
            raise may_be_cut_short("row")
    yield from latest


def _may_be_cut(row: list[str], above: list[list[str]], header: list[str], intake: Intake, *, is_quoted: bool) -> bool:
    """A last row with no line end is whole only if nothing that is read can have come after it."""
    is_ours = intake.reader(UnreadText).names_a_test_patient(row)
    if is_footer(row) and not is_ours:
        return False
    if len(row) >= len(header):
        columns, last = intake.reader(Tables).headings.columns(header), len(header) - 1
        is_read = any(last in indexes for indexes in columns.values())
        if is_quoted or not (last in columns["patient_id"] or (is_ours and (is_read or intake.leaks))):
            return False
    # Or else rows above stop in the same way, and none of them goes on from there.
    ending, others = _ending(row), {_ending(other) for other in above if other and other != header}
    goes_on = any(other != ending and other.startswith(ending) for other in others)
    return ending not in others or goes_on or len(row) < max(map(len, above))


def _ending(row: list[str]) -> str:
    """Its width, whether the cell before the last is filled, and the last. All digits are alike."""
    return f"{len(row)} {any(row[-2:-1])} {re.sub('[0-9]', '0', row[-1])}"


def _end_of_last_line(data: bytes) -> int:
    # A final CR may be half of a CRLF, and splitting those would add a row.
    return (data.rfind(b"\n") if b"\n" in data else data.rfind(b"\r", 0, -1)) + 1
