"""Decisions about findings, and the state that a log of them leads to. No field holds free text."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.divergence import FindingId
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.labels import Role, Slug, same_label
from contextsafe.contracts.outcomes import Reason
from contextsafe.contracts.values import Subject

Decision = Literal[
    "confirmed", "rejected", "severity_changed", "owner_assigned", "remediated", "accepted_residual_risk", "withdrawn"
]
State = Literal["open", "confirmed", "owned", "rejected", "accepted", "remediated"]
Severity = Literal["critical", "high", "medium", "low"]
Rationale = Literal[
    "reproduced",
    "test_setup_error",
    "export_error",
    "intended_behavior",
    "impact_reassessed",
    "vendor_fix_pending",
    "fix_scheduled",
    "workaround_in_place",
    "fix_verified",
    "recorded_in_error",
]
Lapse = Literal["acceptance_expired", "fails_in_another_way", "failing_again"]


def _as_finding_id(typed: object) -> str:
    finding_id = str(typed).strip().capitalize()
    if not re.fullmatch(r"[FG]-[0-9a-f]{8}", finding_id):
        raise ValueError("a finding's id is like F-1a2b3c4d, as `contextsafe finding list` shows it")
    return finding_id


class Owner(Contract):
    """The log holds only the hash of the owner's handle."""

    role: Role
    handle_sha256: Sha256


class Signer(Contract):
    """Declared by whoever records the decision. `organization` may be a department or a team."""

    role: Role
    organization: Slug
    signature_status: Literal["not_verified"] = "not_verified"


class ReviewEvent(Contract):
    """One decision. A hash that is given must be that of the receipt; one left out is filled in."""

    schema_version: Literal["contextsafe.review-event/1.0.0"] = "contextsafe.review-event/1.0.0"
    finding_id: Annotated[FindingId, BeforeValidator(_as_finding_id)]
    decision: Decision
    severity: Severity | None = None
    owner: Owner | None = None
    rationale: Rationale | None = None
    reference: Slug | None = None
    signers: tuple[Signer, ...] = ()
    expires_on: date | None = None
    payload_sha256: Sha256 | None = None
    rule_set_sha256: Sha256 | None = None
    rerun_payload_sha256: Sha256 | None = None
    signature_status: Literal["not_verified"] = "not_verified"

    @model_validator(mode="after")
    def _has_what_its_decision_needs(self) -> Self:
        if self.decision == "owner_assigned" and not self.owner:
            raise _incomplete("owner", "owner_assigned needs an owner", "Give one, as in --owner technical:HANDLE.")
        if self.decision == "severity_changed" and not self.severity:
            raise _incomplete("severity", "severity_changed needs a severity", "Give one, as in --severity high.")
        if self.decision == "withdrawn" and (self.owner or self.severity):
            raise _incomplete("decision", "withdrawn takes no owner or severity", "Record them afterwards.")
        if self.decision == "accepted_residual_risk":
            self._check_acceptance()
        elif self.expires_on:
            raise _incomplete("expires_on", "only accepted_residual_risk expires", "Leave the date out.")
        return self

    def _check_acceptance(self) -> None:
        roles = {same_label(signer.role) for signer in self.signers}
        organizations = {same_label(signer.organization) for signer in self.signers}
        if len(roles) < 2 or len(organizations) < 2:
            cause = "an accepted risk needs two signers, in different roles and from different teams or organizations"
            mend = "Give both, as in --signer clinical:LAB --signer technical:INTERFACES."
            raise Refusal("signers_required", "signers", cause, mend)
        if not self.expires_on:
            raise _incomplete("expires_on", "an accepted risk needs a last day", "Give --expires or --for-days.")


def _incomplete(where: str, cause: str, mend: str) -> Refusal:
    return Refusal("invalid_decision", where, cause, mend)


class ReviewedFinding(Contract):
    """A finding or a gap, as one receipt has it."""

    pathway: Text | None = None
    status: Literal["fail", "indeterminate", "blocked"]
    checkpoint: Label
    case_ids: tuple[Id, ...]
    concepts: tuple[Subject, ...]
    reason: Reason
    echoes: tuple[Label, ...] = ()
    failure_sha256: Sha256


class LoggedEvent(ReviewEvent):
    """A decision as the log holds it: bound to its receipt, and to the way that the finding failed there."""

    payload_sha256: Sha256
    rule_set_sha256: Sha256
    outcome: ReviewedFinding


class Disposition(Contract):
    """Where a finding stands. `lapse` says why its state no longer holds for the receipt that was given."""

    finding_id: FindingId
    outcome: ReviewedFinding
    state: State = "open"
    severity: Severity | None = None
    owner: Owner | None = None
    reference: Slug | None = None
    signers: tuple[Signer, ...] = ()
    accepted_until: date | None = None
    rerun_payload_sha256: Sha256 | None = None
    in_receipt: bool | None = None
    lapse: Lapse | None = None
    events: int = 0


class ReviewState(Contract):
    """`unowned` lists the findings that still need an owner."""

    writes_nulls = True

    schema_version: Literal["contextsafe.review-state/1.0.0"] = "contextsafe.review-state/1.0.0"
    log_head_sha256: Sha256
    events: int
    payload_sha256: Sha256 | None
    findings: tuple[Disposition, ...]
    unowned: tuple[FindingId, ...]
    signature_status: Literal["not_verified"] = "not_verified"
