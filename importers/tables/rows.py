"""Find a table's header and make records of its rows, whatever file they came from."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Content
from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS, heading_key
from contextsafe.contracts.text import to_day
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Field, Identifier, Name, Patient, Record
from contextsafe.importers.streams import Part
from contextsafe.importers.tables.cells import CellReader, Cells
from contextsafe.importers.tables.columns import LIKELY_NAME_HEADINGS, Headings
from contextsafe.importers.times import moment

_DIGIT = re.compile("[0-9]")
_TOTAL = re.compile(r"(?:grand )?totals?(?: \w+)?:?", re.IGNORECASE)
_TYPED_TIME = re.compile(r"(.+?),? +([0-9]{1,2})((?::[0-9]{2}){1,2}) ?(?:([AP])M)?", re.IGNORECASE)
_RESULT_COLUMNS = ("value", "unit", "range", "low", "high", "flag")


class Tables:
    """Files with the same header share one `Table`, and so what it has worked out."""

    def __init__(self, intake: Intake) -> None:
        self.headings = Headings(intake.settings.fields)
        self.with_header = lru_cache(maxsize=64)(
            lambda header, comma: Table(intake, self.headings, list(header), comma)
        )

    def under_header(
        self, rows: Iterable[list[str]], part: Part, prefix: str = "", *, decimal_comma: bool = False
    ) -> "Iterator[Row] | None":
        """The records below the header. None if none of the first rows is one."""
        rows = iter(rows)
        top = list(islice(rows, HEADER_WITHIN_ROWS))
        if (header := self.headings.header_among(top)) is None:
            return None
        start = top.index(header) + 1
        numbered = enumerate(chain(top[start:], rows), start + 1)
        return self.with_header(tuple(header), decimal_comma).records(numbered, part, prefix)


class Table:
    """Decides which rows are records, and whose. `CellReader` says what a test patient's cells mean."""

    def __init__(self, intake: Intake, headings: Headings, header: list[str], decimal_comma: bool) -> None:
        self._intake, self._gate = intake, intake.gate
        self.header, self._headings = header, headings
        found = headings.columns(header)
        self.id_columns = found.pop("patient_id")
        self.time_column = found.pop("time", [None])[0]
        self.columns = {name: indexes[0] for name, indexes in found.items()}
        self._number_columns = [self.columns[name] for name in ("order", "specimen") if name in self.columns]
        self._other_names = self._columns_with_a_name()
        # A row gets one more cell at its end, for a name that stands in a column that is not read.
        self._cells_read = itemgetter(-1, *self.id_columns, *self.columns.values())
        self._reader = CellReader(intake.gate, header, self.columns, decimal_comma)
        self.patient = lru_cache(maxsize=8192)(self._patient)
        self.contents = lru_cache(maxsize=8192)(lambda read: self._reader.contents(self._named(read)))

    def _columns_with_a_name(self) -> list[int] | None:
        """The columns that are likely to hold the patient's name. None if one is known to."""
        if self.columns.keys() & {"family_name", "full_name"}:
            return None
        headings = {index: heading_key(heading) for index, heading in enumerate(self.header)}
        # Beside a result, "Name" is as likely to be the test's.
        likely = LIKELY_NAME_HEADINGS - ({"name"} if "value" in self.columns else set())
        return [
            index for index, heading in headings.items() if heading in likely and index not in self.columns.values()
        ]

    def records(self, rows: Iterator[tuple[int, list[str]]], part: Part, prefix: str) -> Iterator["Row"]:
        """The rows that are records. One that is plainly another patient's is only counted."""
        width, passes_over = len(self.header), self._gate.passes_over
        first_id, *more_ids = self.id_columns
        family = self.columns.get("family_name", first_id)
        passed_over, above = 0, None
        for number, row in rows:
            # A cell out of place would shift the identifier, so only a regular row is passed over unseen.
            if (
                len(row) == width
                and (identifier := row[first_id].strip())
                and (identifier[-1].isdigit() or _DIGIT.search(identifier))  # It is no heading.
                and passes_over(identifier, row[family])
                and (not more_ids or all(passes_over(row[index].strip(), "") for index in more_ids))
            ):
                passed_over += 1
                above = None
            elif self._is_a_record(row):
                try:
                    above = self._record(row, above)
                except Refusal as refusal:
                    raise refusal.inside(f"row {number}") from None
                if above:
                    above.place = part.place(f"{prefix}row[{number}]")
                    yield above
        self._intake.count_others(passed_over)

    def _is_a_record(self, row: list[str]) -> bool:
        """A blank row, a repeated header, a title and a footer are none."""
        filled = _filled(row)
        if not filled or row == self.header:
            return False
        if (len(filled) == 1 or is_footer(filled)) and self._gate.identifiers.isdisjoint(filled):
            self._intake.counts["without_patient"] += 1
            return False
        return True

    def _record(self, row: list[str], above: "Row | None") -> "Row | None":
        """None for a row with no identifier that cannot be a test patient's."""
        width = len(self.header)
        row = [cell.strip() for cell in row] + [""] * (width - len(row))
        if not _DIGIT.search(row[self.id_columns[0]]) and self._headings.is_header(row):
            cause = "a second table with other headings starts here"
            raise Refusal("malformed_table", "", cause, "Give each table a file or a sheet of its own.")
        if any(row[width:]) and not (self._gate.skip_others and self._gate.identifiers.isdisjoint(row)):
            mend = "Put a cell that holds the delimiter in double quotes."
            raise Refusal("malformed_table", "", "the row has more cells than the header", mend)
        if not any(row[index] for index in self.id_columns):
            # Reports often give the identifier only on a patient's first row, and guessing could admit a stranger.
            if not self._gate.skip_others or (above and self._gate.admit(above.patient).cases):
                raise Refusal("missing_patient_id", "", "the row has no patient identifier", "Give every row one.")
            self._intake.counts["without_patient"] += 1
            return None
        kept = [*row, "" if self._other_names is None else self._name_in(row, self._other_names)]
        for index in self._number_columns:  # Without staging's own numbers, resends look alike.
            kept[index] = "".join(self._gate.kept_ids([row[index]]))
        return Row(self, row, self._cells_read(kept))

    def _name_in(self, row: list[str], likely: list[int]) -> str:
        """Any cell can show that the row is a test patient's. Only a likely one can show that it is not."""
        family = self._gate.family_names.found_in(" ".join(row))
        return family[0] if family else " ".join(row[index] for index in likely if row[index] != "NULL").strip()

    def _named(self, read: tuple[str, ...]) -> Cells:
        cells = read[1 + len(self.id_columns) :]
        return {name: "" if cell == "NULL" else cell for name, cell in zip(self.columns, cells, strict=True)}

    def _patient(self, read: tuple[str, ...]) -> Patient:
        other_name, *identifiers = read[: 1 + len(self.id_columns)]
        cells = self._named(read)
        names = [*self._reader.names(cells), Name(other_name, other_name, "other")]
        return Patient(tuple(map(Identifier, identifiers)), tuple(names), self._reader.field("birth_date", cells))


class Row(Record):
    """`read` holds a name from a column that is not read, the identifiers and then the other cells that are read."""

    feed = "row"

    def __init__(self, table: Table, cells: list[str], read: tuple[str, ...]) -> None:
        self.patient = table.patient(read)
        self._table, self._cells, self._read = table, cells, read

    def contents(self) -> tuple[Content, ...]:
        return self._table.contents(self._read)

    def reported(self, index: int) -> datetime | None:
        column = self._table.time_column
        return _time(self._cells[column]) if column is not None else None

    def text(self) -> Iterator[Field]:
        for index, (heading, cell) in enumerate(zip(self._table.header, self._cells, strict=False)):
            yield Field(heading.strip(), f"/column[{index + 1}]", cell)

    def spare_text(self) -> list[Field]:
        read = {*self._table.id_columns, *self._table.columns.values()}
        return [field for index, field in enumerate(self.text()) if index not in read]

    def quote(self, pointer: str, carrier: str) -> str:
        """A result comes with its unit, range and flag."""
        columns, fields = self._table.columns, list(self.text())
        if "value" not in columns or pointer != fields[columns["value"]].pointer:
            return super().quote(pointer, carrier)
        result = [fields[columns[name]] for name in _RESULT_COLUMNS if name in columns]
        return "; ".join(f"{field.name}: {field.text}" for field in result)


def _filled(row: list[str]) -> list[str]:
    """The cells that say something. Dashes alone are a rule under the header."""
    return [cell.strip() for cell in row if cell.strip(" -\t\x1a\u00a0")]


def is_footer(row: list[str]) -> bool:
    """A row that closes a report: blank, a total, or one cell of words such as "14 rows"."""
    filled = _filled(row)
    return not filled or (len(filled) == 1 and " " in filled[0]) or bool(_TOTAL.fullmatch(filled[0]))


@lru_cache(maxsize=1024)
def _time(cell: str) -> datetime | None:
    """A time that is not read leaves the results unordered, and then every one of them counts."""
    typed = _TYPED_TIME.fullmatch(cell[:100])
    try:
        day = to_day(typed[1]) if typed else None
    except Refusal:
        return None
    if typed and day:
        hour, minutes, half = int(typed[2]), typed[3], (typed[4] or "").upper()
        if half:
            hour = hour % 12 + (12 if half == "P" else 0)
        cell = f"{day}T{hour:02}{minutes}"
    return moment(cell)
