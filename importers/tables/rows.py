"""Find a table's header and put its rows through the gate, whatever file they came from."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Statement
from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS
from contextsafe.contracts.text import to_day
from contextsafe.contracts.values import NAME
from contextsafe.importers.gate import Admission, Identifier, Name
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.leaks import Unread
from contextsafe.importers.streams import Part, unknown_format
from contextsafe.importers.tables.cells import CellReader
from contextsafe.importers.tables.columns import Headings
from contextsafe.importers.times import comparable, moment

_TOTAL = re.compile(r"(?:grand )?totals?(?: \w+)?:?", re.IGNORECASE)
_TYPED_TIME = re.compile(r"(.+?),? +([0-9]{1,2})((?::[0-9]{2}){1,2}) ?(?:([AP])M)?", re.IGNORECASE)


class Tables:
    """Files with the same header share one `Table`, and so what it has worked out."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self.headings = Headings(intake.settings.fields)
        self._table = lru_cache(maxsize=64)(lambda header, comma: Table(intake, self.headings, list(header), comma))

    def read(
        self,
        rows: Iterable[list[str]],
        part: Part,
        tally: Tally,
        prefix: str = "",
        *,
        decimal_comma: bool = False,
    ) -> bool:
        """False if none of the first rows is a header."""
        numbered = enumerate(rows, 1)
        top = list(islice(numbered, HEADER_WITHIN_ROWS))
        headers = [(number, row) for number, row in top if self.headings.is_header(row)]
        if not headers:
            return False
        # A title may mention "MRN" too. The header is the row that names the most.
        start, header = max(headers, key=lambda each: len(self.headings.candidates(each[1])))
        self._table(tuple(header), decimal_comma).read(chain(top[start:], numbered), part, tally, prefix)
        return True

    def read_under(self, header: list[str], rows: Iterable[list[str]], part: Part, tally: Tally) -> None:
        if not self.headings.is_header(header):
            raise unknown_format()
        self._table(tuple(header), False).read(enumerate(rows, 1), part, tally, "")


class Table:
    """Decides which rows are records, and whose. `CellReader` says what a test patient's cells mean."""

    def __init__(self, intake: Intake, headings: Headings, header: list[str], decimal_comma: bool) -> None:
        self._intake, self._gate = intake, intake.gate
        self._header = header
        found = headings.columns(header)
        self._id_columns = found.pop("patient_id")
        self._time_column = found.pop("time", [None])[0]
        self._columns = {name: indexes[0] for name, indexes in found.items()}
        self._number_columns = [self._columns[name] for name in ("order", "specimen") if name in self._columns]
        self._cells = CellReader(intake.gate, header, self._columns, decimal_comma)
        kept = [*self._id_columns, *self._columns.values()]
        self._essence = itemgetter(*kept, kept[0])  # With one index, it would not give a tuple.
        self._interpreted = lru_cache(maxsize=8192)(self._interpret)

    def read(self, rows: Iterator[tuple[int, list[str]]], part: Part, tally: Tally, prefix: str) -> None:
        width, passes_over = len(self._header), self._gate.passes_over
        first_id, *more_ids = self._id_columns
        family = self._columns.get("family_name", first_id)
        id_heading = self._header[first_id].strip()
        passed_over, ours = 0, False
        for number, row in rows:
            # A cell out of place would shift the identifier, so only a regular row is passed over unseen.
            if (
                len(row) == width
                and (identifier := row[first_id].strip())
                and identifier != id_heading
                and passes_over(identifier, row[family])
                and (not more_ids or all(passes_over(row[index].strip(), "") for index in more_ids))
            ):
                passed_over += 1
                ours = False
                continue
            try:
                ours = self._read_row(row, part.place(f"{prefix}row[{number}]"), tally, ours)
            except Refusal as refusal:
                raise refusal.inside(f"row {number}") from None
        tally.count_others(passed_over)

    def _read_row(self, row: list[str], place: tuple[str, str], tally: Tally, follows_ours: bool) -> bool:
        """Whether the latest record is a test patient's, once this row is read."""
        filled = _filled(row)
        if not filled or row == self._header:
            return follows_ours
        if (len(filled) == 1 or is_footer(filled)) and self._gate.identifiers.isdisjoint(filled):
            tally.counts["without_patient"] += 1
            return follows_ours
        row = self._regular(row)
        if row[self._id_columns[0]] == self._header[self._id_columns[0]].strip():
            cause = "a second table with other headings starts here"
            raise Refusal("malformed_table", "", cause, "Give each table a file or a sheet of its own.")
        if not any(row[index] for index in self._id_columns):
            # Reports often give the identifier only on a patient's first row, and guessing could admit a stranger.
            if follows_ours or not self._gate.skip_others:
                raise Refusal("missing_patient_id", "", "the row has no patient identifier", "Give every row one.")
            tally.counts["without_patient"] += 1
            return False
        for index in self._number_columns:  # Without staging's own numbers, resends look alike.
            row[index] = "".join(self._gate.kept_ids([row[index]]))
        admission, statements = self._interpreted(self._essence(row))
        tally.count_record(admission)
        reported = _time(row[self._time_column]) if self._time_column is not None else None
        for statement in statements:
            tally.add(statement, place, None, reported if statement.order else None)
        if admission.cases and self._intake.wants_unread:
            for statement in self._intake.look_at(admission.cases, "table", self._unread(row)):
                tally.add(statement, place)
        return bool(admission.cases)

    def _regular(self, row: list[str]) -> list[str]:
        """The row trimmed, and at least as wide as the header."""
        width = len(self._header)
        row = [cell.strip() for cell in row] + [""] * (width - len(row))
        if any(row[width:]) and not (self._gate.skip_others and self._gate.identifiers.isdisjoint(row)):
            mend = "Put a cell that holds the delimiter in double quotes."
            raise Refusal("malformed_table", "", "the row has more cells than the header", mend)
        return row

    def _unread(self, row: list[str]) -> Iterator[Unread]:
        for index, (heading, cell) in enumerate(zip(self._header, row, strict=False)):
            if index not in self._columns.values() and index not in self._id_columns:
                yield Unread(heading.strip(), f"/column[{index + 1}]", cell)

    def _interpret(self, essence: tuple[str, ...]) -> tuple[Admission, list[Statement]]:
        ids, rest = essence[: len(self._id_columns)], essence[len(self._id_columns) :]
        cells = {name: "" if cell == "NULL" else cell for name, cell in zip(self._columns, rest, strict=False)}
        whole = cells.get("full_name", "")
        given = cells.get("legal_name") or cells.get("given_name") or cells.get(NAME, "")
        names = [Name(cells.get("family_name", ""), given), Name(whole, whole)]
        admission = self._gate.admit(map(Identifier, ids), names)
        return admission, list(map(self._intake.accept, self._cells.statements(admission.cases, cells)))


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
    return comparable(moment(cell))
