"""What the cells of a test patient's row say."""

import re
from collections.abc import Iterator

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import AnyRawValue, Content, OrderKey
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.text import with_decimal_points
from contextsafe.contracts.values import IDENTITY, LAB, NAME, SEX, SPCU
from contextsafe.importers.gate import Gate
from contextsafe.importers.ranges import range_between, read_ranges
from contextsafe.importers.raw_values import Coded, given_name, local_concept, local_values, name_values, result_value
from contextsafe.importers.record import Field, Name

_NAME_USES = {"legal_name": "legal", "former_name": "old", "given_name": None, "full_name": None}
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"[0-9][.,][0-9]+E\+[0-9]+", re.IGNORECASE)
_DAY_NUMBER = re.compile(r"[0-9]{5}(?:[.,][0-9]+)?")
_RESULT_FACETS = {"value": "value", "unit": "unit", "flag": "flag", "range": "range", "low": "range", "high": "range"}
_OF_AN_ORDER = (SPCU, LAB)
_CANCELLED = re.compile(r"^(ca|dc|x)$|cancel|discontinu|revoked|reject|void|deleted|in.error")
_ON_HOLD = re.compile(r"^hd$|\bhold\b|\bheld\b")
_RETIRED = re.compile(r"inactive|deleted|merged|retired|in.error")
_NO = ("false", "f", "no", "n", "0", "i")

# A row's text, by the name that `fields` has for each column.
Cells = dict[str, str]


class CellReader:
    def __init__(self, gate: Gate, header: list[str], columns: dict[str, int], decimal_comma: bool) -> None:
        self._gate, self._header, self._columns = gate, header, columns
        self._decimal_comma = decimal_comma
        carries = sorted(_carries(columns))
        self._patient_carries = tuple(room for room in carries if not room.startswith(_OF_AN_ORDER))
        self._order_carries = tuple(room for room in carries if room.startswith(_OF_AN_ORDER))

    def contents(self, cells: Cells) -> tuple[Content, ...]:
        """The patient's, and the order's if the row names one."""
        values = self._values(cells)
        is_retired = self._is_retired(self.field("patient_status", cells))
        if not any(cells.get(name) for name in ("order", "test", "analyte")):
            return (Content(self._patient_carries, tuple(values), is_void=is_retired),)
        of_patient = tuple(value for value in values if value.concept not in _OF_AN_ORDER)
        of_order = tuple(value for value in values if value.concept in _OF_AN_ORDER)
        order = OrderKey(self._gate.kept_ids([cells.get("order", "")]), (cells["test"],) if cells.get("test") else ())
        # In a table of orders alone, the status is the order's.
        status = cells.get("order_status") or ("" if "value" in cells else cells.get("status", ""))
        is_void, is_held = bool(_CANCELLED.search(fold(status))), _ON_HOLD.search(fold(status))
        return (
            Content(self._patient_carries, of_patient, is_void=is_retired),
            Content(self._order_carries, of_order, order, is_void=is_void, undelivered="pending" if is_held else None),
        )

    def _is_retired(self, status: Field | None) -> bool:
        """Under another heading than Active, I may be an inpatient and N a new one."""
        if status is None:
            return False
        return bool(_RETIRED.search(fold(status.text))) or ("active" in fold(status.name) and fold(status.text) in _NO)

    def names(self, cells: Cells) -> Iterator[Name]:
        """Each column that holds part of a name gives a name of its own, so that a fault is told in its column."""
        given = cells.get("legal_name") or cells.get("given_name") or cells.get(NAME, "")
        parts: dict[str, Name] = {
            "family_name": Name(cells.get("family_name", ""), given, "legal" if cells.get("legal_name") else None),
            "full_name": Name(cells.get("full_name", ""), cells.get("full_name", "")),
            "legal_name": Name("", cells.get("legal_name", ""), "legal"),
            "given_name": Name("", cells.get("given_name", "")),
            NAME: Name("", cells.get(NAME, ""), "usual"),
            "title": Name("", "", title=cells.get("title", "")),
            "middle_name": Name("", "", other_parts=cells.get("middle_name", "")),
            "display_name": Name("", "", "usual", shown=cells.get("display_name", "")),
        }
        for key, name in parts.items():
            if field := self.field(key, cells):
                yield name._replace(carrier=field.name, pointer=field.pointer)

    def field(self, key: str, cells: Cells) -> Field | None:
        column = self._columns.get(key)
        return None if column is None else Field(self._header[column].strip(), f"/column[{column + 1}]", cells[key])

    def _values(self, cells: Cells) -> list[AnyRawValue]:
        values = []
        for name, column in self._columns.items():
            try:
                values += self._cell_values(name, cells, self._header[column].strip(), f"/column[{column + 1}]")
            except Refusal as refusal:
                raise refusal.inside(f"column {column + 1}") from None
        return values

    def _cell_values(self, name: str, cells: Cells, heading: str, pointer: str) -> list[AnyRawValue]:
        cell = cells[name]
        if name in _NAME_USES:
            is_whole = name == "full_name" or (name == "legal_name" and "," in cell)
            return name_values(self._gate, given_name(cell) if is_whole else cell, _NAME_USES[name], heading, pointer)
        if name == "value":
            analyte = cells.get("analyte") or cells.get("test")
            return [self._result(analyte, cells, heading, pointer)] if analyte else []
        if name == IDENTITY and _ROUNDED_BY_A_SPREADSHEET.fullmatch(cell):
            mend = "Export it again without saving it from a spreadsheet, or format the column as text first."
            raise Refusal("rounded_code", "", "a spreadsheet has rounded this code", mend)
        if name.endswith((".start", ".end")) and _DAY_NUMBER.fullmatch(cell):
            mend = "Format the column as a date, YYYY-MM-DD, and save it again."
            raise Refusal("ambiguous_date", "", "this date is a spreadsheet's day number", mend)
        return local_values(name, Coded(text=cell), heading, pointer, cells.get)

    def _result(self, analyte: str, cells: Cells, heading: str, pointer: str) -> AnyRawValue:
        value, written, low, high = (
            with_decimal_points(cells.get(name, ""), decimal_comma=self._decimal_comma)
            for name in ("value", "range", "low", "high")
        )
        unit = cells.get("unit", "")
        ranges = range_between(low, high) if (low or high) and not written else read_ranges(written, unit)
        return result_value(
            heading,
            pointer,
            analytes=(analyte,),
            value=value,
            unit=unit,
            ranges=ranges,
            flags=[Coded(text=cells.get("flag", ""))],
            status=cells.get("status", ""),
            specimens=self._gate.kept_ids([cells.get("specimen", "")]),
        )


def _carries(columns: dict[str, int]) -> set[str]:
    """What the columns have room for. A recorded sex is listed by its context."""
    carries = set()
    for name in columns:
        owner, _, part = name.rpartition(".")
        if target := local_concept(name):
            carries.add(name if target[0] == SEX else f"{name}.value")
        elif owner:
            carries.add(f"{owner}.{'period' if part in ('start', 'end') else part}")
    implied = {
        NAME: f"{NAME}.use",
        IDENTITY: f"{IDENTITY}.code_system",
        f"{SPCU}.support": f"{SPCU}.supporting_observation_ids",
    }
    carries |= {facet for name, facet in implied.items() if name in columns}
    if "value" in columns and columns.keys() & {"analyte", "test"}:
        carries |= {f"{LAB}.{facet}" for name, facet in _RESULT_FACETS.items() if name in columns}
    return carries
