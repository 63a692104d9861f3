"""Make a node of a resource: all that is held of it until its links can be followed."""

from datetime import datetime
from functools import lru_cache

import orjson

from contextsafe.contracts.readings import RawCode
from contextsafe.importers.fhir.bindings import invalid_codes
from contextsafe.importers.fhir.concepts import ConceptReader
from contextsafe.importers.fhir.elements import Json, coded, identifier_values, many, one, reference, text
from contextsafe.importers.fhir.entries import Entry
from contextsafe.importers.fhir.joining import as_cases
from contextsafe.importers.fhir.links import Facts, Node, Words, without_version
from contextsafe.importers.fhir.resource import Resource
from contextsafe.importers.fhir.standing import TAKEN_BACK, standing_of
from contextsafe.importers.fhir.validation import VARYING, has_valid_leaves, has_valid_shape
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Patient
from contextsafe.importers.streams import Part
from contextsafe.importers.times import comparable, moment
from contextsafe.importers.whole_record import MentionFinder

# The resources that we follow, and their links.
LINKS = {
    "ServiceRequest": ("specimen",),
    "Observation": ("basedOn", "specimen", "focus"),
    "DiagnosticReport": ("basedOn", "specimen", "result"),
    "Specimen": ("request",),
}
_READ_OF_OTHERS = ("resourceType", "code", "extension", "status", "intent")
_PROSE = {"text", "note", "conclusion"}
_NO_FACTS = Facts("Patient", (), ())


class NodeMaker:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._gate = intake, intake.gate
        self._concepts = ConceptReader(intake.gate, intake.local_fields)
        self._facts = lru_cache(maxsize=8192)(self._read_facts)

    def patient(self, entry: Entry, part: Part, record: Resource, cases: tuple[str, ...]) -> Node:
        node = bare_node(entry, part, self._facts_of(entry.resource, part))
        node.cases, node.links, node.standing = cases, patient_links(entry), standing_of(entry.resource)
        node.patient, node.words = as_cases(cases, record.patient.names, record.patient.birth_date), self._words(record)
        return node

    def dependant(self, entry: Entry, part: Part, subject: Json) -> Node:
        """An order, result, report or specimen."""
        resource = entry.resource
        kind = resource["resourceType"]
        node = bare_node(entry, part, self._facts_of(resource, part))
        node.links = tuple(
            [(name, reference(link)) for name in LINKS[kind] if name in resource for link in many(resource[name])]
        )
        if self._intake.leaks:
            node.links += _attachments(resource)
        node.ids, node.standing = self._gate.kept_ids(_order_ids(resource, kind)), standing_of(resource)
        if self._intake.leaks or "display" in subject or not _PROSE.isdisjoint(resource):
            node.words = self._words(Resource(resource, node.place, Patient(())))
        if kind == "Observation":
            when = resource.get("issued") or resource.get("effectiveDateTime") or resource.get("effectiveInstant")
            node.reported = _time(when) or node.updated
        return node

    def searched(self, entry: Entry, part: Part) -> Node | None:
        """Any other resource, if it may hold what the boundary must not carry."""
        node = bare_node(entry, part, Facts(entry.resource["resourceType"], (), ()))
        node.words = self._words(Resource(entry.resource, node.place, Patient(())))
        node.links = _attachments(entry.resource)
        return node if node.words.with_clues or node.links else None

    def _words(self, record: Resource) -> Words:
        finder, leaks = self._intake.reader(MentionFinder), self._intake.leaks
        return Words(
            prose=finder.of_prose("narrative", record.narrative()) + finder.of_prose("note", record.notes()),
            spare_text=tuple(record.spare_text()) if record.feed == "Patient" and self._intake.searches_text else (),
            with_clues=tuple(filter(leaks.clues_in, record.text())) if leaks else (),
        )

    def _facts_of(self, resource: Json, part: Part) -> Facts:
        if resource["resourceType"] not in ("Patient", "Observation"):
            return self._facts(orjson.dumps({key: resource.get(key) for key in _READ_OF_OTHERS}), False)
        shape = {key: value for key, value in resource.items() if key not in VARYING}
        facts = self._facts(orjson.dumps(shape), is_xml(part.stream.head))
        return facts if has_valid_leaves(resource) else facts._replace(valid=False)

    def _read_facts(self, written: bytes, from_xml: bool) -> Facts:
        shape = orjson.loads(written)
        kind, code = shape["resourceType"], coded(shape.get("code"))
        values = tuple(self._concepts.read(shape))
        # An observation that was taken back supports nothing.
        is_taken_back = kind == "Observation" and shape.get("status") in TAKEN_BACK
        return Facts(
            kind=kind,
            codes=() if is_taken_back else code.codes,
            values=values,
            valid=kind not in ("Patient", "Observation") or has_valid_shape(shape, from_xml=from_xml),
            has_support=any(isinstance(value, RawCode) and value.support for value in values),
            also_named=self._gate.tests_named(code.text, *code.other_texts),
            mentions=tuple(invalid_codes(shape)),
        )


@lru_cache(maxsize=2)  # It is asked for each resource of a file.
def is_xml(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def bare_node(entry: Entry, part: Part, facts: Facts = _NO_FACTS) -> Node:
    """Only what tells the resource and its versions apart."""
    resource_id = text(entry.resource.get("id"))
    key = f"{facts.kind}/{resource_id}" if resource_id else ""
    url, scope = without_version(entry.full_url), scope_of(part, entry.bundle)
    node = Node(facts, key, url, scope, entry.position, part.place(entry.pointer))
    if entry.container is not None:
        node.container = part.place(entry.container)[1]
    if "meta" in entry.resource:
        meta = one(entry.resource["meta"])
        version = text(meta.get("versionId"))
        node.version = int(version[:18]) if version.isdecimal() else 0
        node.updated = _time(meta.get("lastUpdated"))
    return node


def patient_links(entry: Entry) -> tuple[tuple[str, str], ...]:
    return tuple((text(link.get("type")), reference(link.get("other"))) for link in many(entry.resource.get("link")))


def scope_of(part: Part, bundle: str) -> str:
    """Cached, so that a Bundle's million resources share one string."""
    return _scope_name(part.source.sha256, part.pointer, bundle)


@lru_cache(maxsize=64)
def _scope_name(sha256: str, member: str, bundle: str) -> str:
    return f"{sha256}{member}{bundle}" if bundle else ""


def _attachments(resource: Json) -> tuple[tuple[str, str], ...]:
    """The links to Binary resources, which name no patient themselves."""
    held = [one(content.get("attachment")) for content in many(resource.get("content"))]
    urls = (text(attachment.get("url")) for attachment in (*held, *many(resource.get("presentedForm"))))
    return tuple(("attachment", url) for url in urls if url)


def _order_ids(resource: Json, kind: str) -> list[str]:
    """The numbers by which a resource names its order or specimen."""
    if kind == "Observation":
        return [text(one(order.get("identifier")).get("value")) for order in many(resource.get("basedOn"))]
    ids = identifier_values(resource.get("identifier")) + identifier_values(resource.get("accessionIdentifier"))
    return ids if kind == "DiagnosticReport" else [*ids, text(resource.get("id"))]


def _time(element: object) -> datetime | None:
    time = moment(text(element)) if element else None
    return time and comparable(time)
