"""Read a boundary's FHIR files together, in two passes: first the Patients, then what refers to ours."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import lru_cache, partial
from urllib.parse import unquote

import orjson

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
from contextsafe.importers.fhir.links import Facts, Node, without_version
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
_STRANGER = Facts("Patient", (), ())


def read_fhir(sources: Sequence[Source], intake: Intake, tally: Tally) -> None:
    reader = _Reader(intake, tally)
    skips = intake.gate.skip_others
    clues = [*map(plain_run, intake.gate.clues()), *HIDING_ESCAPES]
    selector = Selector(clues if skips else [b'"Patient"', *HIDING_ESCAPES])
    for source in sources:
        visit_parts(source, partial(reader.read, reader.first_pass, selector, tally.count_others), intake.progress)
    names = [name.encode() + end for name in reader.our_names for end in (b'"', b"/", b"\\")]
    selector = Selector([*clues, *names, b'"searchset"', b'"history"'] if skips else None)
    for source in sources:
        visit_parts(source, partial(reader.read, reader.second_pass, selector, None), intake.progress)
    tally.counts["missing_parts"] += reader.pages.missing()
    add_statements(reader.collected, intake, tally, {source.sha256: source.name for source in sources})


def _last_step(url: str) -> str:
    return without_version(url).rpartition("/")[2]


class _Reader:
    def __init__(self, intake: Intake, tally: Tally) -> None:
        self._intake, self._gate, self._tally = intake, intake.gate, tally
        self._concepts = ConceptReader(intake.gate, intake.settings.fields)
        self._facts = lru_cache(maxsize=8192)(self._read_facts)
        self._from_xml = False
        self._our_places: set[tuple[str, str]] = set()
        self.our_names: set[str] = set()
        self.collected = Collected()
        self.pages = Pages()

    def read(
        self,
        take: Callable[[Entry, Part], None],
        selector: Selector,
        passed_over: Callable[[int], None] | None,
        part: Part,
    ) -> None:
        for entry in self._entries(part, selector, passed_over):
            try:
                take(entry, part)
            except Refusal as refusal:
                raise refusal.inside(entry.pointer) from None
            except orjson.JSONEncodeError:
                cause = "the resource is nested too deeply, or holds broken characters or an enormous number"
                raise Refusal("malformed_resource", entry.pointer, cause, "Export it again.") from None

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
            node = self._node(entry, part, self._facts_of(patient))
            node.cases = admission.cases
            node.links = tuple(
                (text(link.get("type")), reference(link.get("other"))) for link in many(patient.get("link"))
            )
            self.collected.nodes.append(node)
            self._our_places.add(node.place)
            self.our_names.update(filter(None, map(_last_step, (node.key, node.url))))
            for case_id in admission.cases if self._intake.survey else ():
                self._survey(case_id, patient)

    def second_pass(self, entry: Entry, part: Part) -> None:
        resource = entry.resource
        kind = text(resource.get("resourceType"))
        if kind in _LINKS:
            self._dependant(entry, part, kind)
        elif kind == "Patient":
            # Another patient who goes by one of our names must not be taken for ours.
            names = {text(resource.get("id")), _last_step(entry.full_url)}
            if part.place(entry.pointer) not in self._our_places and any(map(self._may_be_ours, names)):
                self.collected.strangers.append(self._node(entry, part, _STRANGER))
        elif kind == "Bundle":
            self.pages.add(resource)
            if resource.get("type") == "history":
                self.collected.histories.add(_scope(part, entry.pointer + "/entry"))
        elif kind == DELETED:
            node = self._node(entry, part, _STRANGER)
            node.key = "/".join(without_version(entry.full_url).split("/")[-2:])
            self.collected.deletions.append(node)

    def _may_be_ours(self, name: str) -> bool:
        return name in self.our_names or name in self._gate.roster.trusted

    def _admit(self, patient: Json) -> Admission:
        resource_id = text(patient.get("id"))
        identifiers = _identifiers(patient.get("identifier")) or [Identifier(resource_id)]
        names = [
            Name(text(name.get("family")), first_given(name))
            if name.get("family")
            else Name(*[text(name.get("text"))] * 2)
            for name in many(patient.get("name"))
        ]
        return self._gate.admit([*identifiers, Identifier(f"Patient/{resource_id}")], names, resource_id)

    def _dependant(self, entry: Entry, part: Part, kind: str) -> None:
        resource = entry.resource
        subject = one(resource.get("subject"))
        url = reference(subject)
        cases: tuple[str, ...] = ()
        if not self._may_be_ours(_last_step(url)):
            if not subject or url.partition("/")[0] in ("Group", "Device", "Location"):
                return
            cases = self._unexported_subject(subject, url)
            if not cases:
                return
        if kind == "ServiceRequest" and resource.get("status") == "entered-in-error":
            return
        node = self._node(entry, part, self._facts_of(resource))
        node.subject, node.cases = url, cases
        node.links = tuple((name, reference(each)) for name in _LINKS[kind] for each in many(resource.get(name)))
        if kind == "Observation":
            when = resource.get("issued") or resource.get("effectiveDateTime") or resource.get("effectiveInstant")
            node.reported = _time(when) or node.updated
            ids = [text(one(each.get("identifier")).get("value")) for each in many(resource.get("basedOn"))]
        else:
            ids = identifier_values(resource.get("identifier")) + identifier_values(resource.get("accessionIdentifier"))
        node.ids = self._gate.kept_ids(
            [*ids, text(resource.get("id"))] if kind in ("ServiceRequest", "Specimen") else ids
        )
        self.collected.nodes.append(node)

    def _unexported_subject(self, subject: Json, url: str) -> tuple[str, ...]:
        """A subject that no exported Patient of ours answers to can still be named by an identifier."""
        identifiers = [*_identifiers(subject.get("identifier")), Identifier(without_version(url))]
        if "?identifier=" in url:
            system, _, value = unquote(url.partition("?identifier=")[2].partition("&")[0]).rpartition("|")
            identifiers.append(Identifier(value, (system,)))
        try:
            return self._gate.admit(identifiers, []).cases
        except Refusal as refusal:
            cause = "this resource's subject is not among the test patients in the export"
            raise Refusal(refusal.code, "subject", cause, f"Export its Patient too. {refusal.mend}") from None

    def _node(self, entry: Entry, part: Part, facts: Facts) -> Node:
        resource = entry.resource
        resource_id = text(resource.get("id"))
        key = f"{facts.kind}/{resource_id}" if resource_id else ""
        url = without_version(entry.full_url)
        node = Node(
            facts,
            key,
            url,
            _scope(part, entry.bundle),
            entry.position,
            part.place(entry.pointer),
            entry.container,
        )
        if entry.container is not None:
            node.container = part.place(entry.container)[1]
        if meta := one(resource.get("meta")):
            version = text(meta.get("versionId"))
            node.updated, node.version = (
                _time(meta.get("lastUpdated")),
                int(version[:18]) if version.isdecimal() else 0,
            )
        return node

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
