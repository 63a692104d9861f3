"""Group the findings that look like one root cause."""

from dataclasses import dataclass
from typing import Literal

from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.receipt import Payload

Controls = Literal["hit", "spared", "not_tested"]

# Which of these a wrong SPCU gets depends on the patient, not on the fault.
_SAME_CAUSE = dict.fromkeys(("spcu_from_identity", "spcu_from_recorded_sex", "spcu_derived"), "spcu_derived")


@dataclass(frozen=True)
class FindingGroup:
    """The same loss at the same boundary. `controls` says how the cisgender controls fared there."""

    findings: tuple[Finding, ...]
    controls: Controls

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def case_ids(self) -> list[str]:
        return [finding.case_id for finding in self.findings]


def group_findings(payload: Payload) -> list[FindingGroup]:
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in payload.divergence.findings:
        cause = _SAME_CAUSE.get(finding.reason, finding.reason)
        groups.setdefault((finding.checkpoint, finding.concept, cause), []).append(finding)
    controls = set(payload.scope.controls)
    of_controls = {(each.checkpoint, each.concept, each.status) for each in payload.results if each.case_id in controls}

    def fate(checkpoint: str, concept: str, findings: list[Finding]) -> Controls:
        if any(finding.case_id in controls for finding in findings):
            return "hit"
        passed, failed = ((checkpoint, concept, status) in of_controls for status in ("pass", "fail"))
        return "spared" if passed and not failed else "not_tested"

    return [
        FindingGroup(tuple(each), fate(checkpoint, concept, each)) for (checkpoint, concept, _), each in groups.items()
    ]
