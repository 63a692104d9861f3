"""Read a boundary's FHIR files together, in two passes: first the Patients, then what refers to ours."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache, partial
from urllib.parse import unquote

import orjson

from contextsafe.contracts.documents import json_refusal
from contextsafe.contracts.errors import Refusal
from contextsafe.importers.fhir.concepts import ConceptReader, first_given
from contextsafe.importers.fhir.elements import (
    Json,
    coded,
    coded_value,
    identifier_values,
    many,
    one,
    reference,
    text,
)
from contextsafe.importers.fhir.entries import DELETED, Entry
from contextsafe.importers.fhir.json_documents import HIDING_ESCAPES, json_entries
from contextsafe.importers.fhir.links import Facts, Node, id_in, key_in, without_version
from contextsafe.importers.fhir.paging import Pages
from contextsafe.importers.fhir.statements import Collected, add_statements
from contextsafe.importers.fhir.validation import VARYING, has_valid_leaves, has_valid_shape
from contextsafe.importers.formats import recognise
from contextsafe.importers.gate import Admission, Identifier, Name
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.selection import Selector, plain_run
from contextsafe.importers.streams import Part, Source, visit_parts
from contextsafe.importers.times import comparable, moment

# The resources that we follow, and their links.
_LINKS = {
    "ServiceRequest": ("specimen",),
    "Observation": ("basedOn", "specimen", "focus"),
    "DiagnosticReport": ("basedOn", "specimen", "result"),
    "Specimen": ("request",),
}
_READ_OF_OTHERS = ("resourceType", "code", "extension")
_NOT_PATIENTS = ("Group/", "Device/", "Location/")
_NO_FACTS = Facts("Patient", (), ())


def read_fhir(sources: Sequence[Source], intake: Intake, tally: Tally) -> None:
    reader = _Reader(intake, tally)
    skips = intake.gate.skip_others
    clues = [*map(plain_run, intake.gate.clues()), *HIDING_ESCAPES]

    # Where other patients refuse the source, each of them has to be seen.
    patients = Selector(clues if skips else [b'"Patient"', *HIDING_ESCAPES])
    for source in sources:
        visit_parts(source, partial(reader.read, reader.first_pass, patients, tally.count_others), intake.progress)

    # A reference to one of ours ends with its id, or goes on to a version.
    references = [name.encode(errors="replace") + end for name in reader.our_ids for end in (b'"', b"/", b"\\")]
    dependants = Selector([*clues, *references, b'"searchset"', b'"history"'] if skips else None)
    for source in sources:
        visit_parts(source, partial(reader.read, reader.second_pass, dependants, None), intake.progress)

    tally.counts["missing_parts"] += reader.pages.missing()
    add_statements(reader.collected, intake, tally, {source.sha256: source.name for source in sources})


class _Reader:
    def __init__(self, intake: Intake, tally: Tally) -> None:
        self._intake, self._gate, self._tally = intake, intake.gate, tally
        self._concepts = ConceptReader(intake.gate, intake.settings.fields)
        self._facts = lru_cache(maxsize=8192)(self._read_facts)
        self._from_xml = False
        self._our_places: set[tuple[str, str]] = set()
        self.our_ids: set[str] = set()
        self.collected = Collected()
        self.pages = Pages()

    def read(
        self,
        take: Callable[[Entry, Part], None],
        selector: Selector,
        passed_over: Callable[[int], None] | None,
        part: Part,
    ) -> None:
        try:
            for entry in self._entries(part, selector, passed_over):
                try:
                    take(entry, part)
                except Refusal as refusal:
                    raise refusal.inside(entry.pointer) from None
                except orjson.JSONEncodeError:
                    cause = "the resource is nested too deeply, or holds broken characters or an enormous number"
                    raise Refusal("malformed_resource", entry.pointer, cause, "Export it again.") from None
        except RecursionError as error:
            raise json_refusal(error) from None

    def _entries(self, part: Part, selector: Selector, passed_over: Callable[[int], None] | None) -> Iterator[Entry]:
        name = recognise(part.stream.head, self._intake) if part.stream.head else None
        self._from_xml = name == "fhir-r4-xml"
        if self._from_xml:
            from contextsafe.importers.fhir.xml_documents import xml_entries

            yield from xml_entries(part.stream)
        elif name == "fhir-r4-json":
            yield from json_entries(part.stream, selector, passed_over)

    def first_pass(self, entry: Entry, part: Part) -> None:
        patient = entry.resource
        if patient.get("resourceType") != "Patient":
            return
        admission = self._admit(patient)
        self._tally.count_record(admission)
        if admission.cases:
            node = _node(entry, part, self._facts_of(patient))
            node.cases = admission.cases
            node.links = tuple(
                (text(link.get("type")), reference(link.get("other"))) for link in many(patient.get("link"))
            )
            self.collected.nodes.append(node)
            self._our_places.add(node.place)
            self.our_ids.update(filter(None, map(id_in, (node.key, node.url))))
            for case_id in admission.cases if self._intake.survey else ():
                self._survey(case_id, patient)

    def second_pass(self, entry: Entry, part: Part) -> None:
        resource = entry.resource
        kind = resource.get("resourceType")
        if not isinstance(kind, str):
            return
        if kind in _LINKS:
            self._dependant(entry, part, kind)
        elif kind == "Patient":
            # Another patient who has the id of one of ours must not be taken for ours.
            ids = {text(resource.get("id")), id_in(entry.full_url)}
            if part.place(entry.pointer) not in self._our_places and any(map(self._may_be_ours, ids)):
                self.collected.strangers.append(_node(entry, part, _NO_FACTS))
        elif kind == "Bundle":
            self.pages.add(resource)
            if resource.get("type") == "history":
                self.collected.histories.add(_scope(part, entry.pointer + "/entry"))
        elif kind == DELETED:
            node = _node(entry, part, _NO_FACTS)
            node.key = key_in(entry.full_url)
            self.collected.deletions.append(node)

    def _may_be_ours(self, resource_id: str) -> bool:
        return resource_id in self.our_ids or resource_id in self._gate.roster.trusted

    def _admit(self, patient: Json) -> Admission:
        resource_id = text(patient.get("id"))
        identifiers = _identifiers(patient.get("identifier")) or [Identifier(resource_id)]
        names = list(map(_name, many(patient.get("name"))))
        return self._gate.admit([*identifiers, Identifier(f"Patient/{resource_id}")], names, resource_id)

    def _dependant(self, entry: Entry, part: Part, kind: str) -> None:
        """Keep an order, result, report or specimen if its subject may be ours. Whose it is, is settled later."""
        resource = entry.resource
        subject = one(resource.get("subject"))
        url = reference(subject)
        if not subject or url.startswith(_NOT_PATIENTS):
            return
        cases: tuple[str, ...] = ()
        if not self._may_be_ours(id_in(url)):
            cases = self._unexported_subject(subject, url)
            if not cases:
                return
        node = _node(entry, part, self._facts_of(resource))
        node.subject, node.cases = url, cases
        node.links = tuple((name, reference(each)) for name in _LINKS[kind] for each in many(resource.get(name)))
        node.ids = self._gate.kept_ids(_order_ids(resource, kind))
        node.is_void = kind == "ServiceRequest" and resource.get("status") == "entered-in-error"
        if kind == "Observation":
            when = resource.get("issued") or resource.get("effectiveDateTime") or resource.get("effectiveInstant")
            node.reported = _time(when) or node.updated
        self.collected.nodes.append(node)

    def _unexported_subject(self, subject: Json, url: str) -> tuple[str, ...]:
        """A subject that no exported Patient of ours answers to can still be named by an identifier."""
        identifiers = [*_identifiers(subject.get("identifier")), Identifier(without_version(url))]
        if "?identifier=" in url:
            system, _, value = unquote(url.partition("?identifier=")[2].partition("&")[0]).rpartition("|")
            identifiers.append(Identifier(value, (system,)))
        # It is the only name there is to check an entry of [patients] against.
        shown = text(subject.get("display"))
        try:
            return self._gate.admit(identifiers, [Name(shown, shown)]).cases
        except Refusal as refusal:
            if refusal.code != "other_patient":
                raise
            cause = "this resource's subject is not among the test patients in the export"
            raise Refusal(refusal.code, "subject", cause, f"Export its Patient too. {refusal.mend}") from None

    def _facts_of(self, resource: Json) -> Facts:
        if resource["resourceType"] not in ("Patient", "Observation"):
            return self._facts(orjson.dumps({key: resource.get(key) for key in _READ_OF_OTHERS}), False)
        shape = {key: value for key, value in resource.items() if key not in VARYING}
        facts = self._facts(orjson.dumps(shape), self._from_xml)
        return facts if has_valid_leaves(resource) else facts._replace(valid=False)

    def _read_facts(self, written: bytes, from_xml: bool) -> Facts:
        shape = orjson.loads(written)
        kind = shape["resourceType"]
        valid = kind not in ("Patient", "Observation") or has_valid_shape(shape, from_xml=from_xml)
        return Facts(kind, coded(shape.get("code")).codes, tuple(self._concepts.read(shape)), valid)

    def _survey(self, case_id: str, patient: Json) -> None:
        for extension in many(patient.get("extension")):
            for holder in (extension, *many(extension.get("extension"))):
                value = first_given(one(holder.get("valueHumanName"))) or coded_value(holder).label
                if value and self._intake.survey:
                    self._intake.survey(case_id, text(extension.get("url")), value)


def _node(entry: Entry, part: Part, facts: Facts) -> Node:
    resource_id = text(entry.resource.get("id"))
    key = f"{facts.kind}/{resource_id}" if resource_id else ""
    url, scope = without_version(entry.full_url), _scope(part, entry.bundle)
    node = Node(facts, key, url, scope, entry.position, part.place(entry.pointer))
    if entry.container is not None:
        node.container = part.place(entry.container)[1]
    if meta := one(entry.resource.get("meta")):
        version = text(meta.get("versionId"))
        node.version = int(version[:18]) if version.isdecimal() else 0
        node.updated = _time(meta.get("lastUpdated"))
    return node


def _name(name: Json) -> Name:
    if family := text(name.get("family")):
        return Name(family, first_given(name))
    whole = text(name.get("text"))
    return Name(whole, whole)


def _order_ids(resource: Json, kind: str) -> list[str]:
    """The numbers by which a resource names its order or specimen."""
    if kind == "Observation":
        return [text(one(each.get("identifier")).get("value")) for each in many(resource.get("basedOn"))]
    ids = identifier_values(resource.get("identifier")) + identifier_values(resource.get("accessionIdentifier"))
    return ids if kind == "DiagnosticReport" else [*ids, text(resource.get("id"))]


@lru_cache(maxsize=64)
def _scope_name(sha256: str, member: str, bundle: str) -> str:
    return f"{sha256}{member}{bundle}" if bundle else ""


def _scope(part: Part, bundle: str) -> str:
    """Cached, so that a Bundle's million resources share one string."""
    return _scope_name(part.source.sha256, part.pointer, bundle)


def _identifiers(element: object) -> list[Identifier]:
    return [Identifier(text(each.get("value")), (text(each.get("system")),)) for each in many(element)]


def _time(element: object) -> datetime | None:
    return comparable(moment(text(element))) if element else None
