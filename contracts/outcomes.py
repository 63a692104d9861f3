"""What a rule can give, and the record of it."""

import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, StringConstraints

from contextsafe.contracts.base import LEFT_OUT_IF_EMPTY, Contract, Id, Label, Sha256, Text
from contextsafe.contracts.values import CONCEPTS, Subject

Status = Literal["pass", "fail", "indeterminate", "not_applicable", "blocked"]
STATUSES: tuple[Status, ...] = get_args(Status)

# In the order in which one finding's reasons are told: the most telling first.
FailReason = Literal[
    "disclosed",
    "records_merged",
    "wrong_patient",
    "wrong_order",
    "message_rejected",
    "patient_lost",
    "order_cancelled",
    "order_lost",
    "result_not_reported",
    "legal_name_shown",
    "former_name_shown",
    "escaped_components",
    "encoding_damaged",
    "value_coerced",
    "value_invented",
    "declined_lost",
    "overwritten_by_other_concept",
    "overwritten_by_other_record",
    "ended_value_applied",
    "spcu_spread",
    "spcu_from_identity",
    "spcu_from_recorded_sex",
    "spcu_derived",
    "test_changed",
    "analyte_changed",
    "value_changed",
    "semantic_mismatch",
    "text_contradicts_code",
    "code_not_allowed",
    "value_cleared",
    "dropped_by_update",
    "value_dropped",
    "name_type_lost",
    "legal_name_changed",
    "birth_date_changed",
    "wrong_title",
    "context_lost",
    "source_lost",
    "source_changed",
    "code_system_lost",
    "code_system_changed",
    "spcu_scope_lost",
    "period_lost",
    "period_changed",
    "support_detached",
    "wrong_specimen",
    "unit_missing",
    "unit_changed",
    "range_missing",
    "range_for_other_context",
    "range_changed",
    "range_unit_changed",
    "flagged_normal",
    "flag_missing",
    "flag_changed",
    "value_not_present",
    "status_not_preserved",
    "record_count_changed",
    "value_changed_across_checkpoints",
]
GapReason = Literal[
    "missing_evidence",
    "not_exported",
    "not_received",
    "ambiguous_evidence",
    "incomplete_export",
    "message_pending",
    "preliminary_only",
    "result_withdrawn",
    "assertion_expired",
    "assertion_withdrawn",
    "pack_expired",
    "pack_withdrawn",
]
Reason = Literal[
    FailReason,
    GapReason,
    "affirmative_evidence_match",
    "other_stands_for_x",
    "judged_without_spcu",
    "confirmed_absent",
    "value_present",
    "status_preserved",
    "value_not_coerced",
    "record_count_preserved",
    "value_preserved_across_checkpoints",
    "value_not_overwritten",
    "omission_allowed",
    "predeclared_not_applicable",
]
# The boundary showed nothing of the value, so it is never blamed.
NOT_SEEN: tuple[Reason, ...] = ("missing_evidence", "not_exported")
# These befall a whole message, patient or order, and so every value in it.
DID_NOT_ARRIVE: tuple[FailReason, ...] = ("message_rejected", "patient_lost", "order_cancelled", "order_lost")
FAIL_REASONS: tuple[FailReason, ...] = get_args(FailReason)

_WORDS = (
    *CONCEPTS,
    *("member", "message", "line", "document", "sheet", "row", "rows", "column", "concepts", "records"),
    *("entry", "resource", "contained", "extension", "name", "gender", "component", "results", "sex"),
    *("birthDate", "text"),
)
# Any format's word may come before a position, as in page[3] or PID[1]. Alone, only those above may stand.
_STEP = rf"(?:[a-z]+|[A-Z][A-Z0-9]{{2}})\[|(?:{'|'.join(_WORDS)})(?![a-z_])|[0-9]{{1,9}}(?![0-9])|[$./\[\]-]"
_POINTER = re.compile(f"(?:{_STEP})*+")


def _structural(pointer: str) -> str:
    if not _POINTER.fullmatch(pointer):
        raise ValueError("a pointer holds only positions and the names of standard elements")
    return pointer


# Pointers reach the receipt, so they can locate a field but cannot carry a name.
Pointer = Annotated[str, StringConstraints(max_length=300), AfterValidator(_structural)]


class Place(Contract):
    """Where in which file something stands."""

    source_sha256: Sha256
    source_pointer: Pointer


class MappingTrace(Contract):
    mapping_sha256: Sha256 | None = None
    mapping_version: Label


class Trace(Contract):
    sources: tuple[Place, ...] = ()
    mappings: tuple[MappingTrace, ...] = ()


class Result(Contract):
    """One rule's outcome, without values.

    `item` tells a case's several records of a concept apart: a recorded sex's context, or `order-1`.
    `failure_sha256` is equal for two results that went wrong in the same way, whatever their formats.
    `feeds` names the feeds of messages in which it failed.
    """

    case_id: Id
    rule_id: Id
    rule_version: Label
    checkpoint: Label
    concept: Subject
    item: Text | None = None
    status: Status
    reason: Reason
    not_received_from: Label | None = None
    expected_sha256: Sha256
    failure_sha256: Sha256 | None = None
    observed_sha256s: tuple[Sha256, ...] = ()
    evidence_sha256s: tuple[Sha256, ...] = ()
    trace: Trace = Trace.model_construct()
    feeds: Annotated[tuple[Text, ...], LEFT_OUT_IF_EMPTY] = ()
