"""Read a table's rows into statements, whatever file they came from."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import OrderKey, Statement, Token
from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS
from contextsafe.contracts.text import to_day, with_decimal_points
from contextsafe.contracts.values import IDENTITY, LAB, NAME, SEX, SPCU, Bounds
from contextsafe.importers.gate import Admission, Identifier, Name
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.ranges import read_ranges
from contextsafe.importers.streams import Part, unknown_format
from contextsafe.importers.tables.columns import Headings
from contextsafe.importers.times import comparable, moment
from contextsafe.importers.tokens import (
    Coded,
    given_name,
    local_concept,
    local_tokens,
    name_tokens,
    result_token,
)

_OTHER_NAMES = {"legal_name": "legal", "former_name": "old", "given_name": None}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+", re.IGNORECASE)
_RESULT_COLUMNS = ("value", "unit", "range", "low", "high", "flag")
_TYPED_TIME = re.compile(r"(\S+) +([0-9]{1,2})((?::[0-9]{2}){1,2}) ?(?:([AP])M)?", re.IGNORECASE)

Cells = dict[str, str]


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
    def __init__(self, intake: Intake, headings: Headings, header: list[str], decimal_comma: bool) -> None:
        self._intake, self._gate = intake, intake.gate
        self._header, self._decimal_comma = header, decimal_comma
        found = headings.columns(header)
        self._id_columns = found.pop("patient_id")
        self._time_column = found.pop("time", [None])[0]
        self._columns = {name: indexes[0] for name, indexes in found.items()}
        kept = [*self._id_columns, *self._columns.values()]
        self._kept = itemgetter(*kept, kept[0])  # With one index, it would not give a tuple.
        self._interpreted = lru_cache(maxsize=8192)(self._interpret)
        self._has_results = "value" in found and bool(found.keys() & {"analyte", "test"})

    def read(self, rows: Iterator[tuple[int, list[str]]], part: Part, tally: Tally, prefix: str) -> None:
        width, passes_over = len(self._header), self._gate.passes_over
        first_id, *more_ids = self._id_columns
        family = self._columns.get("family_name", first_id)
        passed_over, ours = 0, False
        for number, row in rows:
            # A cell out of place would shift the identifier, so only a regular row is passed over unseen.
            if (
                len(row) == width
                and row[first_id]
                and passes_over(row[first_id].strip(), row[family])
                and (not more_ids or all(passes_over(row[index].strip(), "") for index in more_ids))
            ):
                passed_over, ours = passed_over + (row != self._header), False
                continue
            try:
                ours = self._read_row(row, part.place(f"{prefix}row[{number}]"), tally, ours)
            except Refusal as refusal:
                raise refusal.inside(f"row {number}") from None
        tally.count_others(passed_over)

    def _read_row(self, row: list[str], place: tuple[str, str], tally: Tally, follows_ours: bool) -> bool:
        filled = [cell for cell in row if cell.strip(" -\t\x1a\u00a0")]
        if not filled or row == self._header:
            return follows_ours
        if len(filled) == 1 and len(self._header) > 1 and filled[0].strip() not in self._gate.identifiers:
            tally.counts["without_patient"] += 1  # A footer, such as "14 rows".
            return follows_ours
        width = len(self._header)
        overflows = any(cell.strip() for cell in row[width:])
        row = [cell.strip() for cell in row] + [""] * (width - len(row))
        if overflows and not (self._gate.skip_others and self._gate.identifiers.isdisjoint(row)):
            mend = "Put a cell that holds the delimiter in double quotes."
            raise Refusal("malformed_table", "", "the row has more cells than the header", mend)
        if not any(row[index] for index in self._id_columns):
            if follows_ours or not self._gate.skip_others:
                raise Refusal("missing_patient_id", "", "the row has no patient identifier", "Give every row one.")
            tally.counts["without_patient"] += 1
            return False
        for index in (self._columns[name] for name in ("order", "specimen") if name in self._columns):
            row[index] = "".join(self._gate.kept_ids([row[index]]))
        admission, statements = self._interpreted(self._kept(row))
        tally.count_record(admission)
        reported = _time(row[self._time_column]) if self._time_column is not None else None
        for statement in statements:
            tally.add(statement, place, None, reported if statement.order else None)
        for case_id in admission.cases if self._intake.survey else ():
            self._survey(case_id, row)
        return bool(admission.cases)

    def _survey(self, case_id: str, row: list[str]) -> None:
        for index, (heading, cell) in enumerate(zip(self._header, row, strict=False)):
            if self._intake.survey and index not in self._columns.values() and index not in self._id_columns:
                self._intake.survey(case_id, heading.strip(), cell)

    def _interpret(self, kept: tuple[str, ...]) -> tuple[Admission, list[Statement]]:
        ids, rest = kept[: len(self._id_columns)], kept[len(self._id_columns) :]
        cells = {name: "" if cell == "NULL" else cell for name, cell in zip(self._columns, rest, strict=False)}
        whole = cells.get("full_name", "")
        given = cells.get("legal_name") or cells.get("given_name") or cells.get(NAME, "")
        admission = self._gate.admit(
            map(Identifier, ids), [Name(cells.get("family_name", ""), given), Name(whole, whole)]
        )
        statements = [each for case_id in admission.cases for each in self._statements(case_id, admission, cells)]
        return admission, list(map(self._intake.accept, statements))

    def _statements(self, case_id: str, admission: Admission, cells: Cells) -> Iterator[Statement]:
        tokens = []
        for name in cells:
            try:
                tokens += self._tokens(name, cells)
            except Refusal as refusal:
                raise refusal.inside(f"column {self._columns[name] + 1}") from None
        has_order = any(cells.get(name) for name in ("order", "test", "analyte"))
        of_order = (SPCU, LAB) if has_order else ()
        carries = self._carries()
        others = tuple(other for other in admission.cases if other != case_id)
        own = tuple(each for each in carries if not each.startswith((SPCU, LAB)))
        yield Statement(
            case_id, "table", "row", own, tuple(t for t in tokens if t.concept not in of_order), None, others
        )
        if has_order:
            key = OrderKey(self._gate.kept_ids([cells.get("order", "")]), tuple(filter(None, [cells.get("test")])))
            rest = tuple(each for each in carries if each not in own)
            yield Statement(case_id, "table", "row", rest, tuple(t for t in tokens if t.concept in of_order), key)

    def _tokens(self, name: str, cells: Cells) -> list[Token]:
        cell, column = cells[name], self._columns[name]
        carrier, pointer = self._header[column].strip(), f"/column[{column + 1}]"
        if name in _OTHER_NAMES or name == "full_name":
            given = given_name(cell) if name == "full_name" or (name == "legal_name" and "," in cell) else cell
            return name_tokens(self._gate, given, _OTHER_NAMES.get(name), carrier, pointer)
        if name == "value":
            return (
                [self._result(cells, carrier, pointer)]
                if self._has_results and (cells.get("analyte") or cells.get("test"))
                else []
            )
        if name == IDENTITY and _ROUNDED_BY_A_SPREADSHEET.fullmatch(cell):
            mend = "Export it again without saving it from a spreadsheet, or format the column as text first."
            raise Refusal("rounded_code", "", "a spreadsheet has rounded this code", mend)
        return local_tokens(self._gate, name, Coded(text=cell), carrier, pointer, cells.get)

    def _result(self, cells: Cells, carrier: str, pointer: str) -> Token:
        def numbers(name: str) -> str:
            return with_decimal_points(cells.get(name, ""), decimal_comma=self._decimal_comma)

        unit, low, high = cells.get("unit", ""), numbers("low"), numbers("high")
        ranges = read_ranges(numbers("range") or (f"{low} to {high}" if low and high else ""), unit)
        if ranges == () and (low or high):
            spelt = read_ranges(f">{low}" if low else f"<{high}")
            ranges = (Bounds(low=spelt[0].low, high=spelt[0].high),) if spelt else read_ranges(low or high)
        return result_token(
            carrier,
            pointer,
            analytes=(cells.get("analyte") or cells["test"],),
            value=numbers("value"),
            unit=unit,
            ranges=ranges,
            flags=[cells.get("flag", "")],
            status=cells.get("status", ""),
            specimens=self._gate.kept_ids([cells.get("specimen", "")]),
        )

    def _carries(self) -> tuple[str, ...]:
        """What the columns have room for. A recorded sex is listed by its context."""
        carries = {f"{NAME}.use"} if NAME in self._columns else set()
        for name in self._columns:
            owner, _, part = name.rpartition(".")
            if target := local_concept(name):
                carries.add(name if target[0] == SEX else f"{name}.value")
            elif owner:
                carries.add(f"{owner}.{'period' if part in ('start', 'end') else part}")
        if IDENTITY in self._columns:
            carries.add(f"{IDENTITY}.code_system")
        if f"{SPCU}.support" in carries:
            carries.add(f"{SPCU}.supporting_observation_ids")
        if self._has_results:
            carries |= {
                f"{LAB}.{'range' if n in ('low', 'high') else n}" for n in self._columns if n in _RESULT_COLUMNS
            }
        return tuple(sorted(carries))


@lru_cache(maxsize=1024)
def _time(cell: str) -> datetime | None:
    """A time that is not read leaves the results unordered, and then every one of them counts."""
    typed = _TYPED_TIME.fullmatch(cell)
    try:
        day = to_day(typed[1]) if typed else None
    except Refusal:
        return None
    if typed and day:
        hour = int(typed[2]) % 12 + 12 * (typed[4] in "Pp") if typed[4] else int(typed[2])
        cell = f"{day}T{hour:02}{typed[3]}"
    return comparable(moment(cell))
