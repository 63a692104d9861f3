"""Where a boundary's results and the lab table disagree, so that a table that was never replaced shows as one."""

from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.rulebook import Rulebook
from contextsafe.contracts.values import LabResult
from contextsafe.tasks.evaluation.lab_differences import lab_differences
from contextsafe.tasks.rendering.values import facets

# A range that is missing, or that is another context's, is a finding whatever the table says.
_FACET_BY_REASON = {"range_changed": "range", "unit_changed": "value", "value_changed": "value"}


def lab_mismatches(observed: ObservationSet, rulebook: Rulebook) -> list[str]:
    """A line for each result that differs, which tells only the parts that do."""
    found = set()
    expected = {
        (due.case_id, due.order_id, due.lab.result.analyte): due.lab for due in rulebook.expectations if due.lab
    }
    for observation in observed.observations:
        result = observation.value
        if not isinstance(result, LabResult) or result.status in ("preliminary", "withdrawn", "cancelled"):
            continue
        if lab := expected.get((observation.case_id, result.order_id, result.analyte)):
            reasons = {difference.reason for difference in lab_differences(lab, observation)}
            if differing := {facet for reason, facet in _FACET_BY_REASON.items() if reason in reasons}:
                here, table = _words(result, differing), _words(lab.result, differing)
                found.add((result.analyte or "", observation.case_id, here, table))
    return [f"{analyte}, {case_id}: {here} (table: {table})" for analyte, case_id, here, table in sorted(found)]


def _words(result: LabResult, differing: set[str]) -> str:
    parts = facets(result)
    said = {"value": parts["value"], "range": f"range {parts.get('range', 'none')}"}
    return ", ".join(words for facet, words in said.items() if facet in differing)
