"""Excel workbooks. Every sheet that has a header is read."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import date

from python_calamine import CalamineError, CalamineWorkbook

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.streams import MAX_ZIP_BYTES, Part, Stream, open_member, unknown_format
from contextsafe.importers.tables.rows import Tables

MAX_CELLS = 30_000_000
# The reference of a row, or of a cell beyond column Z.
_FAR = re.compile(rb' r=["\'](?:([0-9]{1,9})|([A-Z]{2,3})[0-9])')


def read_workbook(part: Part, intake: Intake, tally: Tally) -> None:
    found = False
    for number, rows in enumerate(sheets(part), 1):
        try:
            found |= intake.reader(Tables).read(rows, part, tally, f"sheet[{number}]/")
        except Refusal as refusal:
            raise refusal.inside(f"sheet {number}") from None
    if not found:
        raise unknown_format()


def sheets(part: Part) -> Iterator[Iterator[list[str]]]:
    """Each sheet's rows, as text."""
    content = part.stream.whole(MAX_ZIP_BYTES, _too_large())
    _check_extent(content)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for index in range(len(workbook.sheet_names)):
            sheet = workbook.get_sheet_by_index(index, load_merged_cells=False)
            cells = sheet.to_python(skip_empty_area=False) if sheet.height else []
            yield ([cell if isinstance(cell, str) else _written(cell) for cell in row] for row in cells)
    except CalamineError:
        raise Refusal("damaged_source", "", "the workbook cannot be opened", "Save it again as .xlsx.") from None


def _written(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _check_extent(content: bytes) -> None:
    """A sheet is loaded as a full grid, so one stray far cell could exhaust memory."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    for member in (each for each in archive.infolist() if each.filename.startswith("xl/worksheets/")):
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
