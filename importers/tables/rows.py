"""Find a table's header and make records of its rows, whatever file they came from."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Content, Mention
from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS, heading_key
from contextsafe.contracts.text import to_day
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Field, Identifier, Name, Patient, Record
from contextsafe.importers.streams import Part
from contextsafe.importers.tables.cells import CellReader, Cells
from contextsafe.importers.tables.columns import LIKELY_NAME_HEADINGS, Headings
from contextsafe.importers.times import moment
from contextsafe.importers.whole_record import MentionFinder

_DIGIT = re.compile("[0-9]")
_TOTAL = re.compile(r"(?:grand )?totals?(?: \w+)?:?", re.IGNORECASE)
_TYPED_TIME = re.compile(r"(.+?),? +([0-9]{1,2})((?::[0-9]{2}){1,2}) ?(?:([AP])M)?", re.IGNORECASE)
_ROWS_THAT_SHOW_THE_NAME = 200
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
        self._family_column = self.columns.get("family_name", self.id_columns[0])
        self._trusted = frozenset(self._gate.roster.trusted)
        read = {*self.id_columns, *self.columns.values()}
        self.unread_columns = [index for index in range(len(header)) if index not in read]
        # A row gets one more cell at its end, for a name that stands in a column that is not read.
        self._cells_read = itemgetter(-1, *self.id_columns, *self.columns.values())
        self._reader = CellReader(intake.gate, header, self.columns, decimal_comma)
        self.patient = lru_cache(maxsize=8192)(self._patient)
        self.contents = lru_cache(maxsize=8192)(lambda read: self._reader.contents(self._named(read)))

    def records(self, rows: Iterator[tuple[int, list[str]]], part: Part, prefix: str) -> Iterator["Row"]:
        """The rows that are records."""
        candidates = self._not_passed_over(rows)
        top = list(islice(candidates, _ROWS_THAT_SHOW_THE_NAME))
        name_columns = self._columns_with_a_name([row for _, row, _ in top])
        above = None
        for number, row, follows_another_patient in chain(top, candidates):
            try:
                above = self._record(row, None if follows_another_patient else above, name_columns)
            except Refusal as refusal:
                raise refusal.inside(f"row {number}") from None
            if above:
                above.place = part.place(f"{prefix}row[{number}]")
                if self.unread_columns:
                    above.prose = self._prose_of(above)
                yield above

    def _not_passed_over(self, rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str], bool]]:
        """A row that is plainly another patient's is only counted. Each other says whether it follows such a row."""
        width, passes_over = len(self.header), self._gate.passes_over
        first_id, *more_ids = self.id_columns
        family, has_no_test_identifier = self._family_column, self._trusted.isdisjoint
        passed_over = passed_over_before = 0
        for number, row in rows:
            # A cell out of place would shift the identifier, so only a regular row is passed over unseen.
            if (
                len(row) == width
                and (identifier := row[first_id].strip())
                and (identifier[-1].isdigit() or _DIGIT.search(identifier))  # It is no heading.
                and passes_over(identifier, row[family])
                and (not more_ids or all(passes_over(row[index].strip(), "") for index in more_ids))
                and has_no_test_identifier(row)
            ):
                passed_over += 1
            elif self._is_a_record(row):
                yield number, row, passed_over > passed_over_before
                passed_over_before = passed_over
        self._intake.count_others(passed_over)

    def _columns_with_a_name(self, rows: list[list[str]]) -> list[int] | None:
        """The unread columns that seem to hold the name, by their heading or by most rows. None if a read one does."""
        if self.columns.keys() & {"family_name", "full_name"}:
            return None
        # Beside a result, "Name" is as likely to be the test's.
        likely = LIKELY_NAME_HEADINGS - ({"name"} if "value" in self.columns else set())
        found = []
        for index in self.unread_columns:
            cells = [row[index] for row in rows if index < len(row)]
            with_our_name = sum(bool(self._gate.family_names.found_in(cell)) for cell in cells)
            if heading_key(self.header[index]) in likely or (with_our_name and 2 * with_our_name >= len(cells)):
                found.append(index)
        return found

    def _prose_of(self, row: "Row") -> tuple[Mention, ...]:
        """People read the columns that we do not."""
        if not self._gate.former_names.found_in(row.unread_text()):
            return ()
        fields = [field for field in row.spare_text() if self._gate.former_names.found_in(field.text)]
        return self._intake.reader(MentionFinder).of_prose("note", fields)

    def _is_a_record(self, row: list[str]) -> bool:
        """A blank row, a repeated header, a title and a footer are none."""
        filled = _filled(row)
        if not filled or row == self.header:
            return False
        # In a file that is stored, a lone cell under another heading than the first may be anyone's name.
        is_caption = len(filled) == 1 and not (self._intake.reads_everything and not row[0].strip())
        if (is_caption or (len(filled) > 1 and is_footer(filled))) and self._gate.identifiers.isdisjoint(filled):
            self._intake.counts["without_patient"] += 1
            return False
        return True

    def _record(self, row: list[str], above: "Row | None", name_columns: list[int] | None) -> "Row | None":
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
        is_anothers = all(self._gate.passes_over(row[index], row[self._family_column]) for index in self.id_columns)
        if is_anothers and any(row[index] in self._trusted for index in self.columns.values()):
            mend = "Give each table a file of its own, and each row the header's columns."
            raise Refusal("malformed_table", "", "a test patient's identifier is under another heading", mend)
        kept = [*row, "" if name_columns is None else self._name_in(row, name_columns)]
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
        names = [*self._reader.names(cells), Name(other_name, other_name, "other", is_alias=True)]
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
            yield Field(heading.strip(), f"/column[{index + 1}]", cell, label=heading)

    def spare_text(self) -> list[Field]:
        fields = list(self.text())
        return [fields[index] for index in self._table.unread_columns]

    def unread_text(self) -> str:
        return " ".join(self._cells[index] for index in self._table.unread_columns)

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
