"""The format `xlsx`: Excel workbooks. Every sheet that has a header is read, hidden or not."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date

from python_calamine import CalamineError, CalamineWorkbook

from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import MAX_ZIP_BYTES, Part, Stream, open_member, unknown_format
from contextsafe.importers.tables import TRAITS as TRAITS
from contextsafe.importers.tables.guessing import identifying_columns
from contextsafe.importers.tables.rows import Row, Tables
from contextsafe.importers.tables.unread import UnreadText

MAX_CELLS = 30_000_000
_NAME_THE_COLUMN = (
    f'Put a header in its first {HEADER_WITHIN_ROWS} rows, or name that column: fields = {{ patient_id = "..." }}. '
    "If the sheet is no evidence, delete it."
)
# The reference of a row, or of a cell beyond column Z.
_FAR = re.compile(rb' r=["\'](?:([0-9]{1,9})|([A-Z]{2,3})[0-9])')


def recognise(head: bytes, intake: Intake) -> bool:
    """Any other zip file has been unpacked by now."""
    return True


def records(part: Part, intake: Intake) -> Iterator[Row]:
    found, unread = False, intake.reader(UnreadText)
    for number, sheet in enumerate(_sheets(part), 1):
        with inside(f"sheet {number}"):
            if unread.header_among([_row(cells) for cells in sheet[:HEADER_WITHIN_ROWS]]):
                found = True
                yield from intake.reader(Tables).under_header(map(_row, sheet), part, f"sheet[{number}]/") or ()
            elif filled := [cell for cells in sheet for cell in _row(cells) if cell.strip()]:
                unread.pass_over(filled, "a sheet with no patient identifier column", _NAME_THE_COLUMN)
    if not found:
        raise unknown_format()


def guess_fields(part: Part, intake: Intake) -> dict[str, str]:
    guesses: dict[str, str] = {}
    for sheet in _sheets(part):
        guesses |= identifying_columns(map(_row, sheet), intake)
    return guesses


def _sheets(part: Part) -> Iterator[Sequence[Sequence[object]]]:
    content = part.stream.whole(MAX_ZIP_BYTES, _too_large())
    _check_extent(content)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for index in range(len(workbook.sheet_names)):
            sheet = workbook.get_sheet_by_index(index, load_merged_cells=False)
            yield sheet.to_python(skip_empty_area=False) if sheet.height else []
    except CalamineError:
        raise Refusal("damaged_source", "", "the workbook cannot be opened", "Save it again as .xlsx.") from None


def _row(cells: Sequence[object]) -> list[str]:
    return [cell if isinstance(cell, str) else _written(cell) for cell in cells]


def _written(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _check_extent(content: bytes) -> None:
    """A sheet is loaded as a full grid, so one stray far cell could exhaust memory."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    for member in (member for member in archive.infolist() if member.filename.startswith("xl/worksheets/")):
        rows, columns = 0, 26
        with open_member(archive, member) as sheet:
            for block in Stream(sheet.read).blocks(lambda data: data.rfind(b">") + 1):
                for row, letters in set(_FAR.findall(block)):
                    rows = max(rows, int(row or 0))
                    columns = max(columns, sum((c - 64) * 26**i for i, c in enumerate(reversed(letters))))
        if rows * columns > MAX_CELLS:
            raise _too_large()


def _too_large() -> Refusal:
    return Refusal("input_too_large", "", "a sheet spans more than 30 million cells", "Save it as CSV.")
