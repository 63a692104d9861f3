"""The format `canonical-json`: an envelope of one patient's codes."""

import json
from collections.abc import Iterator
from typing import Literal

from contextsafe.contracts.base import Contract, Text
from contextsafe.contracts.case import SyntheticIdentifier
from contextsafe.contracts.documents import validated
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import AnyRawValue, Content, OrderKey, RawCode, RawName
from contextsafe.contracts.values import SEX, SPCU, CodedConcept
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Field, Identifier, Patient, Record
from contextsafe.importers.streams import Part
from contextsafe.importers.tables import TRAITS as TRAITS
from contextsafe.importers.tables.json_rows import whole_json


class _Item(Contract):
    field_code: CodedConcept | Literal["name_to_use"]
    value_code: Text | None
    context_code: Text | None = None
    source_pointer: str | None = None


class _Document(Contract):
    schema_version: Literal["contextsafe.evidence-source/1.0.0"]
    plan_id: Text
    case_token: Text
    checkpoint: Text
    source_type: Literal["canonical_json"]
    synthetic_identifier: SyntheticIdentifier
    records: tuple[_Item, ...]


def recognise(head: bytes, intake: Intake) -> bool:
    return b'"resourceType"' not in head and (b'"field_code"' in head or b"contextsafe.evidence-source/" in head)


def records(part: Part, intake: Intake) -> Iterator[Record]:
    document = validated(whole_json(part), _Document, "")
    if document.checkpoint != intake.boundary:
        cause = "the envelope was made for another checkpoint"
        raise Refusal("checkpoint_mismatch", "checkpoint", cause, "Use it at the checkpoint that it names.")
    if document.case_token != document.synthetic_identifier.value:
        raise Refusal("case_mismatch", "case_token", "this is not the envelope's identifier", "Make them agree.")
    yield _Envelope(document, part)


class _Envelope(Record):
    feed = "record"

    def __init__(self, document: _Document, part: Part) -> None:
        self.place, self.patient = part.place(""), Patient((Identifier(document.case_token),))
        self._plan_id = document.plan_id
        self._items = {f"$.records[{index}]": item for index, item in enumerate(document.records)}

    def contents(self) -> tuple[Content, ...]:
        """An item has room only for its own concept."""
        contents = []
        for pointer, item in self._items.items():
            concept, context = item.field_code, item.context_code
            value: AnyRawValue
            if concept == "name_to_use":
                value = RawName(concept, concept, pointer, item.value_code, use="usual")
            else:
                value = RawCode(concept, concept, pointer, item.value_code, context=context if concept == SEX else None)
            order = OrderKey((context,)) if concept == SPCU and context else None
            carries = f"{concept}.{context if concept == SEX else 'value'}"
            contents.append(Content((carries,), (value,) if item.value_code else (), order))
        return tuple(contents)

    def text(self) -> Iterator[Field]:
        yield Field("plan_id", "", self._plan_id)
        for pointer, item in self._items.items():
            for key, text in item.to_data().items():
                yield Field(f"{pointer.removeprefix('$.')}.{key}", pointer, text)

    def spare_text(self) -> tuple[()]:
        return ()

    def quote(self, pointer: str, carrier: str) -> str:
        codes = self._items[pointer].model_dump(exclude={"source_pointer"}, exclude_unset=True)
        return json.dumps(codes, ensure_ascii=False)
