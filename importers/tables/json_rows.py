"""The two small JSON formats: `lis-json` rows and the `canonical-json` envelope."""

from typing import Any, Literal

from contextsafe.contracts.base import Contract, Text
from contextsafe.contracts.canonical import STRICT_JSON
from contextsafe.contracts.case import SyntheticIdentifier
from contextsafe.contracts.documents import json_refusal, validated
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import OrderKey, Statement, Token
from contextsafe.contracts.text import to_text
from contextsafe.contracts.values import NAME, SEX, SPCU
from contextsafe.importers.gate import Identifier
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.streams import MAX_RECORD_BYTES, Part, too_large, unknown_format
from contextsafe.importers.tables.rows import Tables


class EnvelopeRecord(Contract):
    field_code: Literal[
        "gender_identity",
        "pronouns",
        "name_to_use",
        "recorded_sex_or_gender",
        "sex_parameter_for_clinical_use",
    ]
    value_code: Text | None
    context_code: Text | None = None
    source_pointer: str | None = None


class Envelope(Contract):
    schema_version: Literal["contextsafe.evidence-source/1.0.0"]
    plan_id: Text
    case_token: Text
    checkpoint: Text
    source_type: Literal["canonical_json"]
    synthetic_identifier: SyntheticIdentifier
    records: tuple[EnvelopeRecord, ...]


def _document(part: Part) -> Any:
    try:
        return STRICT_JSON.decode(to_text(part.stream.whole(MAX_RECORD_BYTES, too_large("this JSON file"))))
    except (ValueError, RecursionError) as error:
        raise json_refusal(error) from None


def read_lis_json(part: Part, intake: Intake, tally: Tally) -> None:
    document = _document(part)
    rows = document.get("rows") if isinstance(document, dict) else document
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise unknown_format()
    header = list(dict.fromkeys(key for row in rows for key in row))
    cells = ([_cell(row.get(key)) for key in header] for row in rows)
    if rows:
        intake.reader(Tables).read_under(list(map(_cell, header)), cells, part, tally)


def _cell(value: object) -> str:
    # A lone surrogate is valid in JSON, and in nothing that it would be written to.
    return str(value).encode(errors="replace").decode() if isinstance(value, str | int) else ""


def read_canonical_json(part: Part, intake: Intake, tally: Tally) -> None:
    envelope = validated(_document(part), Envelope, "")
    if envelope.checkpoint != intake.checkpoint:
        cause = "the envelope was made for another checkpoint"
        raise Refusal("checkpoint_mismatch", "checkpoint", cause, "Use it at the checkpoint that it names.")
    if envelope.case_token != envelope.synthetic_identifier.value:
        raise Refusal("case_mismatch", "case_token", "this is not the envelope's identifier", "Make them agree.")
    admission = intake.gate.admit([Identifier(envelope.case_token)], [])
    tally.count_record(admission)
    for case_id in admission.cases:
        for index, record in enumerate(envelope.records):
            concept = record.field_code
            context = "usual" if concept == NAME else record.context_code if concept == SEX else None
            token = Token(concept, concept, f"$.records[{index}]", record.value_code, context=context)
            order = OrderKey((record.context_code,)) if concept == SPCU and record.context_code else None
            carries = (f"{concept}.{record.context_code if concept == SEX else 'value'}",)
            statement = Statement(case_id, "table", "record", carries, (token,) if token.code else (), order)
            tally.add(intake.accept(statement), part.place(""))
