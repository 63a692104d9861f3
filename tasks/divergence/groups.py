"""Group the findings that look like one root cause."""

from dataclasses import dataclass
from typing import Literal

from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import DID_NOT_ARRIVE
from contextsafe.contracts.receipt import Payload

Controls = Literal["hit", "spared", "not_tested"]

# Which of these a wrong SPCU gets depends on the patient, not on the fault.
_SAME_CAUSE = dict.fromkeys(("spcu_from_identity", "spcu_from_recorded_sex", "spcu_derived"), "spcu_derived")


@dataclass(frozen=True)
class FindingGroup:
    """The same loss at the same boundary. `controls` says how the cisgender controls fared there."""

    findings: tuple[Finding, ...]
    controls: Controls


def group_findings(payload: Payload) -> list[FindingGroup]:
    """A message, patient or order that did not arrive is one group, whatever it held."""
    groups: dict[tuple[str, str | None, str], list[Finding]] = {}
    for finding in payload.divergence.findings:
        cause = _SAME_CAUSE.get(finding.reason, finding.reason)
        concept = None if finding.reason in DID_NOT_ARRIVE else finding.concept
        groups.setdefault((finding.checkpoint, concept, cause), []).append(finding)
    controls = set(payload.scope.controls)
    statuses_of_controls: dict[tuple[str, str], set[str]] = {}
    for result in payload.results:
        if result.case_id in controls:
            statuses_of_controls.setdefault((result.checkpoint, result.concept), set()).add(result.status)
    found = []
    for findings in groups.values():
        statuses = {status for of in findings for status in statuses_of_controls.get((of.checkpoint, of.concept), ())}
        fate: Controls = "spared" if "pass" in statuses and "fail" not in statuses else "not_tested"
        if any(finding.case_id in controls for finding in findings):
            fate = "hit"
        found.append(FindingGroup(tuple(findings), fate))
    return found
