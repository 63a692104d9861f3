"""Read a pack from its folder, and check that its parts fit together."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from contextsafe.contracts.case import Case
from contextsafe.contracts.documents import nearest_hint, validated
from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.lab_table import LabRow, LabTable
from contextsafe.contracts.pack import Assertions, Pack, PackHeader
from contextsafe.contracts.rules import RuleSet
from contextsafe.contracts.spreadsheet import delimited_rows, find_delimiter, heading_key
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.text import to_text, with_decimal_points
from contextsafe.contracts.values import has_ended
from contextsafe.tasks.engine.documents import read_bytes, read_document

# Not part of the pack's content, because each approval is bound to that content's hash.
APPROVALS = "approvals.toml"

_LAB_COLUMNS = {heading_key(name): name for name in LabRow.model_fields}


def read_pack(folder: Path, as_of: date) -> Pack:
    header = read_document(folder / "pack.toml", PackHeader)
    lab_text = to_text(read_bytes(folder / "lab-table.csv"))
    with inside(str(folder / "lab-table.csv")):
        lab_table = _lab_table(lab_text)
    cases = {path: read_document(path, Case) for path in _documents(folder / "cases")}
    if not cases:
        raise Refusal("empty_pack", str(folder / "cases"), "the pack has no case", "Add a case file.")
    for path, case in cases.items():
        try:
            _check_case(case, lab_table, as_of)
        except ValueError as error:
            raise Refusal("invalid_case", str(path), str(error), "Correct the case or the lab table.") from None
    assertions = read_document(folder / "assertions.toml", Assertions).assertion
    rules = [rule for path in _documents(folder / "rules") for rule in read_document(path, RuleSet).rules]
    pack = Pack(
        header=header,
        cases=tuple(sorted(cases.values(), key=lambda case: case.case_id)),
        lab_table=lab_table,
        assertions=assertions,
        rules=tuple(sorted(rules, key=lambda rule: rule.rule_id)),
    )
    orders = [order for case in pack.cases for order in case.orders]
    _refuse_repeats(folder, "case_id", (case.case_id for case in pack.cases))
    _refuse_repeats(folder, "given name", (name for case in pack.cases for name in set(map(fold, case.given_names))))
    _refuse_repeats(folder, "order_id", (order.order_id for order in orders))
    _refuse_repeats(folder, "specimen_id", (order.specimen_id for order in orders if order.specimen_id))
    rule_ids = [assertion.id for assertion in assertions] + [rule.rule_id for rule in pack.rules]
    _refuse_repeats(folder, "rule id", rule_ids)
    return pack


def _documents(folder: Path) -> list[Path]:
    paths = sorted(p for p in folder.glob("*") if not p.name.startswith((".", "~$")) and p.is_file())
    for path in paths:
        # Notepad adds .txt unasked, and a case that is silently passed over checks nothing.
        if path.name.lower().endswith((".toml.txt", ".json.txt")):
            raise Refusal("unknown_file", str(path), "the file's name ends in .txt", "Remove that ending.")
    return [path for path in paths if path.suffix.lower() in (".toml", ".json")]


def _check_case(case: Case, lab_table: LabTable, as_of: date) -> None:
    if not (case.legal_name and case.birth_date and case.administrative_sex(as_of)):
        raise ValueError("a case needs a legal_name, a birth_date and a recorded sex with context administrative")
    contexts = [sex.context for sex in case.concepts.recorded_sex_or_gender if not has_ended(sex.period, as_of)]
    spcus = case.concepts.sex_parameter_for_clinical_use
    governed = [spcu.context_id for spcu in spcus if not has_ended(spcu.period, as_of)]
    if len(set(contexts)) != len(contexts) or len(set(governed)) != len(governed):
        raise ValueError("a case can have one current recorded sex per context, and one current SPCU per order")
    for spcu in spcus:
        if spcu.context_id not in {order.order_id for order in case.orders}:
            raise ValueError("an SPCU's context_id is not one of this case's orders")
        if set(spcu.supporting_observation_ids or ()) - {o.observation_id for o in case.supporting_observations}:
            raise ValueError("an SPCU names a supporting observation that this case does not have")
    for order in case.orders:
        lab_table.expected(case, order, as_of)


def _refuse_repeats(folder: Path, what: str, values: Iterable[str]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise Refusal("pack_conflict", str(folder), f"the {what} {value} is used twice", "Make each unique.")


def _is_lab_header(cells: list[str]) -> bool:
    return {"test", "context"} <= set(map(heading_key, cells))


def _lab_table(text: str) -> LabTable:
    delimiter = find_delimiter(text, _is_lab_header)
    if delimiter is None:
        raise Refusal("invalid_lab_table", "", "no row has the headings test and context", "Restore the header.")
    columns: list[str] = []
    rows: dict[tuple[str, str], LabRow] = {}
    for number, cells in enumerate(delimited_rows([text], delimiter), 1):
        if _is_lab_header(cells):
            columns = [_lab_column(cell) for cell in cells]
        elif columns and any(cell.strip() for cell in cells):
            row = _lab_row(columns, cells, f"row {number}", decimal_comma=delimiter == ";")
            if rows.setdefault((row.test, row.context), row) != row:
                raise Refusal("invalid_lab_table", f"row {number}", "this test has this context twice", "Keep one.")
    return LabTable(rows=tuple(rows[key] for key in sorted(rows)))


def _lab_column(heading: str) -> str:
    """A laboratory's own columns are passed over, but a misspelt one of ours would lose a bound."""
    key = heading_key(heading)
    if key not in _LAB_COLUMNS and (hint := nearest_hint(key, set(_LAB_COLUMNS.values()), cutoff=0.75)):
        raise Refusal("unknown_key", f"column {heading}", "this heading is not known", hint)
    return _LAB_COLUMNS.get(key, "")


def _lab_row(columns: list[str], cells: list[str], where: str, *, decimal_comma: bool) -> LabRow:
    if any(cell.strip() for cell in cells[len(columns) :]):
        raise Refusal("invalid_lab_table", where, "the row has more cells than the header", "Look for a stray comma.")
    given = {name: cell.strip() for name, cell in zip(columns, cells, strict=False) if name and cell.strip()}
    with inside(where):
        for bound in given.keys() & {"low", "high"}:
            given[bound] = with_decimal_points(given[bound], decimal_comma=decimal_comma)
    if context := given.get("context"):
        given["context"] = context.upper() if len(context) == 1 else context.lower()
    return validated(given, LabRow, where, name_keys=True)
