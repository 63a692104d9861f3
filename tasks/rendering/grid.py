"""How each patient and each concept fared at each boundary."""

from collections import defaultdict
from typing import NamedTuple

from contextsafe.contracts.receipt import Payload
from contextsafe.contracts.values import Subject
from contextsafe.tasks.rendering.concepts import CONCEPT_WORDS, concept_name
from contextsafe.tasks.rendering.statuses import WORST_FIRST

# Beyond this many patients, those who fared alike share a row.
MOST_ROWS = 30

_RANK = {mark: rank for rank, mark in enumerate((WORST_FIRST[0], "echo", *WORST_FIRST[1:], "no_check"))}

# The mark of each case, concept and boundary.
Marks = dict[tuple[str, Subject, str], str]
# A patient's marks at one boundary, each with the names of the concepts that have it.
GridCell = tuple[tuple[str, str], ...]


class GridRow(NamedTuple):
    case_ids: list[str]
    is_control: bool
    cells: tuple[GridCell, ...]


def marks_of(payload: Payload) -> Marks:
    """The worst status of each case, concept and boundary. A failure from upstream is marked `echo`."""
    origins = {(finding.case_id, finding.concept, finding.checkpoint) for finding in payload.divergence.findings}
    marks: Marks = {}
    for result in payload.results:
        key = (result.case_id, result.concept, result.checkpoint)
        mark = "echo" if result.status == "fail" and key not in origins else result.status
        if key not in marks or _RANK[mark] < _RANK[marks[key]]:
            marks[key] = mark
    return marks


def is_trouble(mark: str) -> bool:
    return _RANK[mark] < _RANK["pass"]


def worst_first(marks: dict[str, set[str]]) -> list[str]:
    """Every mark that is worse than a pass, so that a failure hides no gap. If there is none, the next worst."""
    ordered = sorted(marks, key=_RANK.__getitem__) or ["no_check"]
    return [mark for mark in ordered if is_trouble(mark)] or ordered[:1]


def patient_grid(payload: Payload, marks: Marks) -> list[GridRow]:
    found: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (case_id, concept, boundary), mark in marks.items():
        found[case_id, boundary][mark].add(concept)
    cases, controls = payload.scope.cases, set(payload.scope.controls)
    rows: dict[object, GridRow] = {}
    for case_id in cases:
        cells = tuple(_cell(found[case_id, boundary]) for boundary in payload.divergence.pathway)
        key = (case_id in controls, cells) if len(cases) > MOST_ROWS else case_id
        rows.setdefault(key, GridRow([], case_id in controls, cells)).case_ids.append(case_id)
    return list(rows.values())


def _cell(marks: dict[str, set[str]]) -> GridCell:
    """Concepts are named for a failure that begins here, and for a gap that covers only some of them."""
    cell = []
    for mark in worst_first(marks):
        if mark == "echo" and "fail" in marks:
            continue
        is_partial_gap = mark in ("indeterminate", "blocked") and not marks.keys() <= {mark, "not_applicable"}
        concepts = marks[mark] if mark == "fail" or is_partial_gap else set()
        cell.append((mark, ", ".join(concept_name(concept) for concept in CONCEPT_WORDS if concept in concepts)))
    return tuple(cell)
