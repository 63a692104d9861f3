"""Read a boundary's FHIR files together, since a resource can come before its Patient or in another file."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cached_property, lru_cache, partial
from urllib.parse import unquote

import orjson

from contextsafe.contracts.documents import json_refusal
from contextsafe.contracts.errors import Refusal
from contextsafe.importers.fhir.concepts import ConceptReader, extension_values, first_given
from contextsafe.importers.fhir.elements import (
    Json,
    coded,
    identifier_values,
    many,
    one,
    reference,
    text,
)
from contextsafe.importers.fhir.entries import DELETED, Entry
from contextsafe.importers.fhir.json_documents import HIDING_ESCAPES, is_one_per_line, json_entries
from contextsafe.importers.fhir.links import Facts, Node, id_in, key_in, without_version
from contextsafe.importers.fhir.paging import missing_pages, page_of
from contextsafe.importers.fhir.statements import Collected, add_statements
from contextsafe.importers.fhir.validation import VARYING, has_valid_leaves, has_valid_shape
from contextsafe.importers.formats import LINKED, recognise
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
    for source in sources:
        visit_parts(source, reader.first_reading, intake.progress)
    unsettled = reader.unsettled_parts()
    for source in (each for each in sources if each.sha256 in unsettled):
        visit_parts(source, partial(reader.second_reading, unsettled[source.sha256]), intake.progress)
    collected = reader.collected()
    tally.counts["missing_parts"] += missing_pages(collected.pages)
    add_statements(collected, intake, tally, {source.sha256: source.name for source in sources})


class _Reader:
    """What is found besides Patients is kept by part, so that a second reading of a part replaces the first."""

    def __init__(self, intake: Intake, tally: Tally) -> None:
        self._intake, self._gate, self._tally = intake, intake.gate, tally
        self._concepts = ConceptReader(intake.gate, intake.settings.fields)
        self._facts = lru_cache(maxsize=8192)(self._read_facts)
        self._clues = [*map(plain_run, intake.gate.clues()), *HIDING_ESCAPES]
        # Where other patients refuse the source, each of them has to be seen.
        self._patient_lines = Selector(self._clues if self._gate.skip_others else [b'"Patient"', *HIDING_ESCAPES])
        self._from_xml = False
        self._patients: list[Node] = []
        self._our_ids = set(intake.gate.roster.trusted)
        self._our_places: set[tuple[str, str]] = set()
        self._bare_patients: set[tuple[str, str]] = set()
        self._found: dict[tuple[str, str], Collected] = {}
        # By part, the ids that were not ours when they were met. None where only Patients were looked for.
        self._doubts: dict[tuple[str, str], set[str] | None] = {}

    def first_reading(self, part: Part) -> None:
        """NDJSON is cheap to search twice. Anything else must be decoded whole, so once is better."""
        if recognise(part.stream.head, self._intake) not in LINKED:
            return
        found = self._found[part.place("")] = Collected()
        doubts = self._doubts[part.place("")] = None if is_one_per_line(part.stream.head) else set()

        def take(entry: Entry) -> None:
            if entry.resource.get("resourceType") == "Patient":
                self._take_patient(entry, part)
            if doubts is not None:
                self._take_other(entry, part, found, doubts)

        self._read(part, take, self._patient_lines, self._tally.count_others)

    def unsettled_parts(self) -> dict[str, set[str]]:
        """By source, the parts that may hold more of our patients than the first reading could know."""
        unsettled: dict[str, set[str]] = {}
        for (sha256, pointer), doubts in self._doubts.items():
            if doubts is None or (doubts and not (self._gate.skip_others and doubts.isdisjoint(self._our_ids))):
                unsettled.setdefault(sha256, set()).add(pointer)
        return unsettled

    def second_reading(self, pointers: set[str], part: Part) -> None:
        if part.pointer in pointers:
            found = self._found[part.place("")] = Collected()
            self._read(part, lambda entry: self._take_other(entry, part, found, None), self._dependant_lines, None)

    @cached_property
    def _dependant_lines(self) -> Selector:
        # A reference to one of ours ends with its id, or goes on to a version.
        ids = self._our_ids.difference(self._gate.roster.trusted)
        references = [name.encode(errors="replace") + end for name in ids for end in (b'"', b"/", b"\\")]
        return Selector([*self._clues, *references, b'"searchset"', b'"history"'] if self._gate.skip_others else None)

    def collected(self) -> Collected:
        whole = Collected(nodes=self._patients)
        while self._found:
            whole.extend(self._found.pop(next(iter(self._found))))
        return whole

    def _read(
        self, part: Part, take: Callable[[Entry], None], lines: Selector, passed_over: Callable[[int], None] | None
    ) -> None:
        self._from_xml = recognise(part.stream.head, self._intake) == "fhir-r4-xml"
        if self._from_xml:
            from contextsafe.importers.fhir.xml_documents import xml_entries

            entries = xml_entries(part.stream)
        else:
            entries = json_entries(part.stream, lines, passed_over, lambda at: part.place(at) in self._bare_patients)
        try:
            for entry in entries:
                try:
                    take(entry)
                except Refusal as refusal:
                    raise refusal.inside(entry.pointer) from None
                except orjson.JSONEncodeError:
                    cause = "the resource is nested too deeply, or holds broken characters or an enormous number"
                    raise Refusal("malformed_resource", entry.pointer, cause, "Export it again.") from None
        except RecursionError as error:
            raise json_refusal(error) from None

    def _take_patient(self, entry: Entry, part: Part) -> None:
        patient = entry.resource
        admission = self._admit(patient)
        self._tally.count_record(admission)
        if admission.cases:
            node = _node(entry, part, self._facts_of(patient))
            node.cases = admission.cases
            node.links = tuple(
                (text(link.get("type")), reference(link.get("other"))) for link in many(patient.get("link"))
            )
            self._patients.append(node)
            self._our_places.add(node.place)
            if "contained" not in patient:
                self._bare_patients.add(node.place)
            self._our_ids.update(filter(None, map(id_in, (node.key, node.url))))
            if self._intake.wants_unread:
                node.leaks = tuple(self._intake.look_at(admission.cases, "fhir", extension_values(patient)))

    def _take_other(self, entry: Entry, part: Part, found: Collected, doubts: set[str] | None) -> None:
        """`doubts` is None once every Patient is known."""
        resource = entry.resource
        kind = resource.get("resourceType")
        if not isinstance(kind, str):
            return
        if kind in _LINKS:
            if node := self._dependant(entry, part, kind, doubts):
                found.nodes.append(node)
        elif kind == "Patient" and part.place(entry.pointer) not in self._our_places:
            # Another patient who has the id of one of ours must not be taken for ours.
            ids = {text(resource.get("id")), id_in(entry.full_url)}
            if not ids.isdisjoint(self._our_ids):
                found.strangers.append(_node(entry, part, _NO_FACTS))
            elif doubts is not None:
                doubts.update(ids)
        elif kind == "Bundle":
            found.pages += page_of(resource)
            if resource.get("type") == "history":
                found.histories.add(_scope(part, entry.pointer + "/entry"))
        elif kind == DELETED:
            node = _node(entry, part, _NO_FACTS)
            node.key = key_in(entry.full_url)
            found.deletions.append(node)

    def _admit(self, patient: Json) -> Admission:
        resource_id = text(patient.get("id"))
        identifiers = _identifiers(patient.get("identifier")) or [Identifier(resource_id)]
        names = list(map(_name, many(patient.get("name"))))
        return self._gate.admit([*identifiers, Identifier(f"Patient/{resource_id}")], names, resource_id)

    def _dependant(self, entry: Entry, part: Part, kind: str, doubts: set[str] | None) -> Node | None:
        """An order, result, report or specimen, if its subject may be ours. Whose it is, is settled later."""
        resource = entry.resource
        subject = one(resource.get("subject"))
        url = reference(subject)
        if not subject or url.startswith(_NOT_PATIENTS):
            return None
        cases: tuple[str, ...] = ()
        if (subject_id := id_in(url)) not in self._our_ids:
            if doubts is not None:
                doubts.add(subject_id)
            # Its Patient may be yet to come, so only a second reading can refuse it.
            if doubts is None or self._gate.skip_others:
                cases = self._unexported_subject(subject, url)
            if not cases:
                return None
        node = _node(entry, part, self._facts_of(resource))
        node.subject, node.cases = url, cases
        node.links = tuple(
            [(name, reference(each)) for name in _LINKS[kind] if name in resource for each in many(resource[name])]
        )
        node.ids = self._gate.kept_ids(_order_ids(resource, kind))
        node.is_void = kind == "ServiceRequest" and resource.get("status") == "entered-in-error"
        if kind == "Observation":
            when = resource.get("issued") or resource.get("effectiveDateTime") or resource.get("effectiveInstant")
            node.reported = _time(when) or node.updated
        return node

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


def _node(entry: Entry, part: Part, facts: Facts) -> Node:
    resource_id = text(entry.resource.get("id"))
    key = f"{facts.kind}/{resource_id}" if resource_id else ""
    url, scope = without_version(entry.full_url), _scope(part, entry.bundle)
    node = Node(facts, key, url, scope, entry.position, part.place(entry.pointer))
    if entry.container is not None:
        node.container = part.place(entry.container)[1]
    if "meta" in entry.resource:
        meta = one(entry.resource["meta"])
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
