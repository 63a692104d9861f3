"""The receipt: hashes, statuses, counts and pointers, and no values, names or paths."""

from datetime import date
from typing import Annotated, Literal

from pydantic import StringConstraints

from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.outcomes import Result, Status
from contextsafe.contracts.readings import Count

# Stored receipts are checked against this wording, so changing it needs a new payload version.
LIMITATIONS = (
    "The cases, tests and ranges are test material. They are not clinical guidance, and this tool "
    "cannot vouch for any clinical or community approval of them.",
    "A pass covers only the listed rules, on this evidence. It does not show that a system is safe, "
    "compliant or certified.",
    "Only synthetic patients belong in the evidence. The patient gate cannot prove that a record is synthetic.",
    "The exports are taken as given. Nothing here shows which system made them, or what staff see on screen.",
    "The value hashes can be guessed, because there are few possible values. They show change; they hide nothing.",
    "This receipt shows where identity data is kept as well as where it is lost. It is not for publication.",
    "This receipt has no signature or trusted time of its own. A signature is a separate file.",
)

Verdict = Literal["pass", "fail", "indeterminate"]
UtcTime = Annotated[str, StringConstraints(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$")]


class Envelope(Contract):
    """Outside the hash, and so no proof of anything."""

    claimed_generated_at: UtcTime | None = None
    signature_status: Literal["not_signed"] = "not_signed"
    trusted_time: Literal[False] = False


class Scope(Contract):
    """`controls` are the cisgender cases. `systems` holds each boundary's label."""

    clinical_oracle_approved: Literal[False] = False
    patient_data_allowed: Literal[False] = False
    synthetic_fixture_only: Literal[True] = True
    pathway: Text | None = None
    as_of: date | None = None
    pack_id: Id | None = None
    pack_version: Label | None = None
    pack_approval: Literal["unapproved", "declared"] = "unapproved"
    cases: tuple[Id, ...]
    controls: tuple[Id, ...] = ()
    systems: dict[Label, Text] = {}


class Hashes(Contract):
    input_sha256: Sha256
    rule_set_sha256: Sha256
    result_sha256: Sha256


class Inputs(Contract):
    evidence: dict[Label, Sha256]
    mappings: dict[Label, Sha256]
    pack: Sha256
    settings: Sha256
    plan: Sha256 | None = None


Loosening = Literal[
    "may_omit", "messages", "other_patients", "allow_production_flag", "message_types", "sightings", "since", "mapping"
]


class Relaxation(Contract):
    """A setting that loosens a check. `checkpoint` is null for one that holds everywhere."""

    checkpoint: Label | None
    setting: Loosening
    values: tuple[Text, ...]


class Relaxations(Contract):
    settings: tuple[Relaxation, ...] = ()
    counts: dict[Label, dict[Count, int]] = {}


class Payload(Contract):
    writes_nulls = True

    schema_version: Literal["contextsafe.receipt/1.0.0", "contextsafe.receipt/1.1.0"] = "contextsafe.receipt/1.1.0"
    runner_version: Label
    scope: Scope
    limitations: tuple[Text, ...]
    hashes: Hashes
    inputs: Inputs
    relaxations: Relaxations
    summary: dict[Status, int]
    results: tuple[Result, ...]
    divergence: Divergence

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.summary)


def verdict_of(summary: dict[Status, int]) -> Verdict:
    if summary.get("fail"):
        return "fail"
    # Checking nothing is not a pass.
    undecided = summary.get("indeterminate") or summary.get("blocked") or not summary.get("pass")
    return "indeterminate" if undecided else "pass"


class Receipt(Contract):
    writes_nulls = True

    schema_version: Literal["contextsafe.receipt-document/1.0.0"] = "contextsafe.receipt-document/1.0.0"
    envelope: Envelope
    payload: Payload
    payload_sha256: Sha256
