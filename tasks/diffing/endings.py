"""How a finding ended. `diff` and `history` both ask here."""

from collections.abc import Iterator

from contextsafe.contracts.delta import Doubt, Story
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import DID_NOT_ARRIVE, Reason, Result, Status
from contextsafe.contracts.receipt import Payload, Relaxation

# A case, boundary, concept, rule and item.
Key = tuple[str, str, str, str, str]
_CHOOSES_A_RANGE = ("recorded_sex_or_gender", "sex_parameter_for_clinical_use")


class Checks:
    """A receipt's results, by the key that pairs them with another's."""

    def __init__(self, payload: Payload) -> None:
        self.payload = payload
        self.results: dict[Key, Result] = {}
        self.failures: dict[tuple[str, ...], list[Key]] = {}
        for result in payload.results:
            key = (result.case_id, result.checkpoint, result.concept, result.rule_id, result.item or "")
            self.results[key] = result
            if result.status == "fail":
                self.failures.setdefault(key[:3], []).append(key)

    def failed(self, finding: Finding) -> list[Key]:
        """The rules that fail for this finding's case and concept, at its boundary."""
        return self.failures.get((finding.case_id, finding.checkpoint, finding.concept), [])


def ending(finding: Finding, before: Checks, after: Checks) -> Story:
    """What became of a finding that the later receipt lacks. It is fixed only if its rules now pass."""
    if after.failed(finding):
        return "failing_differently"
    now = (after.results.get(key) for key in before.failed(finding))
    mended = mended_statuses(after.payload, finding.reason, finding.case_id, finding.checkpoint)
    return "fixed" if all(result and result.status in mended for result in now) else "no_longer_checked"


def mended_statuses(later: Payload, reason: Reason, case_id: str, boundary: str) -> set[Status]:
    """What did not arrive fails even the rules that may be omitted. Once it arrives, those no longer apply."""
    if reason in DID_NOT_ARRIVE:
        there = (result for result in later.results if (result.case_id, result.checkpoint) == (case_id, boundary))
        if any(result.status == "pass" for result in there):
            return {"pass", "not_applicable"}
    return {"pass"}


def doubt(fixed: Finding, before: Checks, after: Checks) -> Doubt | None:
    """Why a fix may not be a real one, if there is a reason to think so."""
    if _check_changed(fixed, before, after):
        return "check_changed"
    return "not_exercised" if fixed.concept == "lab_result" and _sex_newly_fails(fixed, before, after) else None


def _sex_newly_fails(finding: Finding, before: Checks, after: Checks) -> bool:
    """At the finding's boundary, or at the one that feeds it."""
    boundaries = filter(None, (finding.checkpoint, after.payload.divergence.follows.get(finding.checkpoint)))
    places = [(finding.case_id, boundary, concept) for boundary in boundaries for concept in _CHOOSES_A_RANGE]
    return any(place in after.failures and place not in before.failures for place in places)


def _check_changed(finding: Finding, before: Checks, after: Checks) -> bool:
    old, new, boundary = before.payload.inputs, after.payload.inputs, finding.checkpoint
    same_evidence = boundary in old.evidence and old.evidence[boundary] == new.evidence.get(boundary)
    if (same_evidence and old.settings != new.settings) or old.mappings.get(boundary) != new.mappings.get(boundary):
        return True
    if any(_bears_on(finding, loosened) for loosened in settings_only_in(after.payload, before.payload)):
        return True
    failed = before.failed(finding)
    return any(before.results[key].expected_sha256 != after.results[key].expected_sha256 for key in failed)


def _bears_on(finding: Finding, loosened: Relaxation) -> bool:
    if loosened.checkpoint not in (None, finding.checkpoint):
        return False
    return loosened.setting != "may_omit" or finding.concept in (value.partition(".")[0] for value in loosened.values)


def settings_only_in(payload: Payload, other: Payload) -> Iterator[Relaxation]:
    """The loosening settings that `payload` has and `other` lacks, at boundaries that both have."""
    theirs = set()
    for setting in other.relaxations.settings:
        theirs |= {(setting.checkpoint, setting.setting, value) for value in setting.values}
    for setting in payload.relaxations.settings:
        values = tuple(value for value in setting.values if (setting.checkpoint, setting.setting, value) not in theirs)
        if values and setting.checkpoint in (None, *other.divergence.pathway):
            yield setting.model_copy(update={"values": values})
