"""The format `lis-json`: rows whose keys are table headings."""

from collections.abc import Iterator
from typing import Any

from contextsafe.contracts.canonical import STRICT_JSON
from contextsafe.contracts.documents import json_refusal
from contextsafe.contracts.text import to_text
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import MAX_RECORD_BYTES, Part, too_large, unknown_format
from contextsafe.importers.tables import TRAITS as TRAITS
from contextsafe.importers.tables.rows import Row, Tables


def recognise(head: bytes, intake: Intake) -> bool:
    return b'"resourceType"' not in head and (b'"patient_id"' in head or b'"rows"' in head)


def records(part: Part, intake: Intake) -> Iterator[Row]:
    document = whole_json(part)
    rows = document.get("rows") if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise unknown_format()
    if not rows:
        return
    keys = list(dict.fromkeys(key for row in rows for key in row))
    tables, header = intake.reader(Tables), tuple(map(_cell, keys))
    if not tables.headings.is_header(list(header)):
        raise unknown_format()
    cells = ([_cell(row.get(key)) for key in keys] for row in rows)
    yield from tables.with_header(header, False).records(enumerate(cells, 1), part, "")


def whole_json(part: Part) -> Any:
    """A JSON file that is small enough to decode at once."""
    try:
        return STRICT_JSON.decode(to_text(part.stream.whole(MAX_RECORD_BYTES, too_large("this JSON file"))))
    except (ValueError, RecursionError) as error:
        raise json_refusal(error) from None


def _cell(value: object) -> str:
    # A lone surrogate is valid in JSON, and in nothing that it would be written to.
    return str(value).encode(errors="replace").decode() if isinstance(value, str | int) else ""
