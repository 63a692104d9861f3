"""The format `lis-json`: rows whose keys are table headings."""

from collections.abc import Iterator
from typing import Any

from contextsafe.contracts.canonical import STRICT_JSON
from contextsafe.contracts.documents import json_refusal
from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.text import to_text
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import MAX_RECORD_BYTES, Part, too_large, unknown_format
from contextsafe.importers.tables import TRAITS as TRAITS
from contextsafe.importers.tables.rows import Row, Tables
from contextsafe.importers.tables.unread import UnreadText


def recognise(head: bytes, intake: Intake) -> bool:
    return b'"resourceType"' not in head and (b'"patient_id"' in head or b'"rows"' in head)


def records(part: Part, intake: Intake) -> Iterator[Row]:
    document = whole_json(part)
    rows = document.get("rows") if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise unknown_format()
    if isinstance(document, dict):
        _pass_over_other_keys(document, intake.reader(UnreadText))
    if not rows:
        return
    keys = list(dict.fromkeys(key for row in rows for key in row))
    tables, header = intake.reader(Tables), tuple(map(_cell, keys))
    if not tables.headings.is_header(list(header)):
        raise unknown_format()
    read = [keys[index] for indexes in tables.headings.candidates(list(header)).values() for index in indexes]
    _refuse_nesting(rows, read)
    cells = ([_cell(row.get(key)) for key in keys] for row in rows)
    yield from tables.with_header(header, False).records(enumerate(cells, 1), part, "")


def _pass_over_other_keys(document: dict[str, Any], unread: UnreadText) -> None:
    for number, (key, value) in enumerate(document.items(), 1):
        if key != "rows" and isinstance(value, dict | list):
            text = [_cell(value)]
            if _is_a_table(value) or unread.names_a_test_patient(text):
                with inside(f"key {number}"):
                    unread.pass_over(text, 'a list or object beside "rows"', 'Move it into "rows", or leave it out.')


def _refuse_nesting(rows: list[dict[str, Any]], read: list[str]) -> None:
    """Rows inside a row would be lost, and an object is no value."""
    for number, row in enumerate(rows, 1):
        for key, value in row.items():
            if isinstance(value, dict | list) and value and (key in read or _is_a_table(value)):
                cause = "the row holds a list or object, which would not be read"
                raise Refusal("malformed_table", f"row {number}", cause, "Export flat rows, with one value to a key.")


def _is_a_table(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def whole_json(part: Part) -> Any:
    """A JSON file that is small enough to decode at once."""
    try:
        return STRICT_JSON.decode(to_text(part.stream.whole(MAX_RECORD_BYTES, too_large("this JSON file"))))
    except (ValueError, RecursionError) as error:
        raise json_refusal(error) from None


def _cell(value: object) -> str:
    """A list or object is given as text, so that it is searched like any other cell."""
    # A lone surrogate is valid in JSON, and in nothing that it would be written to.
    return "" if value in (None, [], {}) else str(value).encode(errors="replace").decode()
