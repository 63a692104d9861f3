"""Delimited text as spreadsheets save it. Evidence tables and the lab table share this reader."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from contextsafe.contracts.errors import Refusal

HEADER_WITHIN_ROWS = 30
_DELIMITERS = ",;\t|"


def heading_key(heading: str) -> str:
    """Headings match whatever their letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def find_delimiter(head: str, is_header: Callable[[list[str]], bool]) -> str | None:
    """The delimiter under which one of the first rows is a header."""
    for line in islice(io.StringIO(head, newline=""), HEADER_WITHIN_ROWS):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            if is_header(next(csv.reader([line[:100_000].replace("\0", "")], delimiter=delimiter), [])):
                return delimiter
    return None


def delimited_rows(blocks: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """The rows of a text that comes in blocks of whole lines."""
    lines = chain.from_iterable(io.StringIO(block, newline="") for block in blocks)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error:
        raise Refusal(
            "malformed_table",
            f"line {reader.line_num}",
            "a quoted cell is not closed properly, or a cell is longer than 128 KB",
            "The file may be cut short. Export it again.",
        ) from None
