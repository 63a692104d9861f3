"""CSV and TSV."""

from collections.abc import Iterator

from contextsafe.contracts.spreadsheet import delimited_rows, find_delimiter
from contextsafe.contracts.text import to_text
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.streams import Part, cut_short, unknown_format
from contextsafe.importers.tables.rows import Tables, is_footer


def delimiter_of(head: bytes, intake: Intake) -> str | None:
    whole_lines = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
    return find_delimiter(to_text(whole_lines), intake.reader(Tables).headings.is_header)


def read_delimited(part: Part, intake: Intake, tally: Tally) -> None:
    delimiter = delimiter_of(part.stream.head, intake)
    if delimiter is None:
        raise unknown_format()
    if not intake.reader(Tables).read(_whole_rows(part, delimiter), part, tally, decimal_comma=delimiter == ";"):
        raise unknown_format()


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
