"""Read a boundary's FHIR files together, since a resource can come before its Patient or in another file."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, partial

import orjson

from contextsafe.contracts.documents import json_refusal
from contextsafe.contracts.errors import Refusal
from contextsafe.importers.fhir.elements import Json, one, reference, text
from contextsafe.importers.fhir.entries import DELETED, Entry
from contextsafe.importers.fhir.joining import Collected, as_cases, joined_records
from contextsafe.importers.fhir.json_documents import HIDING_ESCAPES, is_one_per_line, json_entries
from contextsafe.importers.fhir.links import Node, id_in, key_in
from contextsafe.importers.fhir.mentions import actors_in, mentions, references_to_people
from contextsafe.importers.fhir.nodes import LINKS, NodeMaker, bare_node, is_xml, patient_links, scope_of
from contextsafe.importers.fhir.paging import missing_pages, page_of
from contextsafe.importers.fhir.resource import Resource, patient_named_by, patient_of
from contextsafe.importers.formats import EachPart
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Patient, Record
from contextsafe.importers.selection import Selector, plain_run
from contextsafe.importers.streams import Part, Source

_NOT_PATIENTS = ("Group/", "Device/", "Location/")
_ALL_LINES = Selector(None)
_FAULTS = (Refusal, orjson.JSONEncodeError, RecursionError)


def entries_in(
    part: Part,
    lines: Selector = _ALL_LINES,
    passed_over: Callable[[int], None] | None = None,
    is_read: Container[tuple[str, str]] = (),
) -> Iterator[Entry]:
    """A part's resources. Of NDJSON, only the `lines` that are selected and not read already."""
    try:
        if is_xml(part.stream.head):
            from contextsafe.importers.fhir.xml_documents import xml_entries

            yield from xml_entries(part.stream)
        else:
            yield from json_entries(part.stream, lines, passed_over, lambda at: part.place(at) in is_read)
    except RecursionError as error:
        raise json_refusal(error) from None


def linked_records(sources: Sequence[Source], each_part: EachPart, intake: Intake) -> Iterator[Record]:
    """Other patients as they are met, and test patients' resources once their links can be followed."""
    collector = _Collector(intake)
    yield from each_part(sources, collector.first_reading)
    yield from collector.follow_merges()
    unsettled = collector.unsettled_parts()
    again = [source for source in sources if source.sha256 in unsettled]
    yield from each_part(again, partial(collector.second_reading, unsettled))
    collected = collector.collected()
    # A subject that has a test identifier may yet refer to another patient's Patient.
    claimed = {id_in(node.subject) for node in collected.nodes if node.cases and node.subject} - collector.our_ids
    if claimed and intake.counts["other_patients"]:
        yield from each_part(sources, partial(_find_strangers, claimed, collected))
    intake.counts["missing_parts"] += missing_pages(collected.pages)
    yield from joined_records(collected, intake, {source.sha256: source.name for source in sources})
    if intake.reads_everything:
        yield from each_part(sources, lambda part: mentions(entries_in(part), part, collector.our_ids))


def _find_strangers(ids: set[str], collected: Collected, part: Part) -> list[Record]:
    for entry in entries_in(part, Selector([*map(plain_run, ids), *HIDING_ESCAPES])):
        if entry.resource.get("resourceType") == "Patient" and not ids.isdisjoint(_ids_of(entry)):
            collected.strangers.append(bare_node(entry, part))
    return []


class _Collector:
    """What is found besides Patients is kept by part, so that a second reading of a part replaces the first."""

    def __init__(self, intake: Intake) -> None:
        self._intake, self._gate = intake, intake.gate
        self._nodes = NodeMaker(intake)
        self._clues = [*map(plain_run, intake.gate.clues()), *HIDING_ESCAPES]
        # Where other patients refuse the source, each of them has to be seen.
        self._patient_lines = Selector(self._clues if self._gate.skip_others else [b'"Patient"', *HIDING_ESCAPES])
        self._patients: list[Node] = []
        # Patients with a test family name and no known identifier. A test patient may have been merged into one.
        self._lookalikes: list[tuple[Entry, Part, Resource]] = []
        self.our_ids = set(intake.gate.roster.trusted)
        self._our_places: set[tuple[str, str]] = set()
        self._bare_patients: set[tuple[str, str]] = set()
        self._found: dict[tuple[str, str], Collected] = {}
        # By part, the ids that were not ours when they were met. None where only Patients were looked for.
        self._doubts: dict[tuple[str, str], set[str] | None] = {}

    def first_reading(self, part: Part) -> Iterator[Resource]:
        """Gives the other patients. NDJSON is cheap to search twice; anything else is decoded whole, and so once."""
        found = self._begin(part)
        doubts = self._doubts[part.place("")] = None if is_one_per_line(part.stream.head) else set()
        for entry in entries_in(part, self._patient_lines, self._intake.count_others):
            try:
                if entry.resource.get("resourceType") == "Patient":
                    record = Resource(entry.resource, part.place(entry.pointer), patient_of(entry.resource))
                    if cases := self._cases_of(record.patient):
                        self._take_patient(entry, part, record, cases)
                    elif self._gate.has_a_test_name(record.patient.names):
                        self._lookalikes.append((entry, part, record))
                    else:
                        yield record
                if doubts is not None:
                    self._take_other(entry, part, found, doubts)
            except _FAULTS as fault:
                raise _refusal(fault, entry) from None

    def _cases_of(self, patient: Patient) -> tuple[str, ...]:
        try:
            return self._gate.admit(patient).cases
        except Refusal:
            if self._gate.has_a_test_name(patient.names):
                return ()  # Unless a merge leads to it, the scan will refuse it.
            raise

    def follow_merges(self) -> Iterator[Resource]:
        """Take the survivor of each test patient's merge for that patient, and give the other lookalikes."""
        waiting = {id_: found for found in self._lookalikes for id_ in _ids_of(found[0])}
        replacing = {
            id_in(url): found
            for found in self._lookalikes
            for kind, url in patient_links(found[0])
            if kind == "replaces"
        }
        taken = set()
        for node in self._patients:  # It grows, since a survivor may have been merged in turn.
            survivors = [waiting.get(id_in(url)) for url in node.references("replaced-by")]
            for entry, part, record in filter(None, [*survivors, replacing.get(id_in(node.key))]):
                named = as_cases(node.cases, record.patient.names)
                if record not in taken and self._cases_of(named):
                    taken.add(record)
                    self._take_patient(entry, part, record, node.cases)
        yield from (record for _, _, record in self._lookalikes if record not in taken)

    def unsettled_parts(self) -> dict[str, set[str]]:
        """By source, the parts that may hold more of our patients than the first reading could know."""
        unsettled: dict[str, set[str]] = {}
        for (sha256, pointer), doubts in self._doubts.items():
            if doubts is None or (doubts and not (self._gate.skip_others and doubts.isdisjoint(self.our_ids))):
                unsettled.setdefault(sha256, set()).add(pointer)
        return unsettled

    def second_reading(self, unsettled: dict[str, set[str]], part: Part) -> list[Record]:
        """Every Patient is known by now, so there is no other patient to give."""
        if part.pointer not in unsettled[part.source.sha256]:
            return []
        found = self._begin(part)
        for entry in entries_in(part, self._dependant_lines, is_read=self._bare_patients):
            try:
                self._take_other(entry, part, found, None)
            except _FAULTS as fault:
                raise _refusal(fault, entry) from None
        return []

    @cached_property
    def _dependant_lines(self) -> Selector:
        # A reference to one of ours ends with its id, or goes on to a version.
        ids = self.our_ids.difference(self._gate.roster.trusted)
        references = [name.encode(errors="replace") + end for name in ids for end in (b'"', b"/", b"\\")]
        references += [b'"Binary"'] if self._intake.leaks else []
        return Selector([*self._clues, *references, b'"searchset"', b'"history"'] if self._gate.skip_others else None)

    def collected(self) -> Collected:
        whole = Collected(nodes=self._patients)
        while self._found:
            whole.extend(self._found.pop(next(iter(self._found))))
        return whole

    def _begin(self, part: Part) -> Collected:
        found = self._found[part.place("")] = Collected()
        return found

    def _take_patient(self, entry: Entry, part: Part, record: Resource, cases: tuple[str, ...]) -> None:
        node = self._nodes.patient(entry, part, record, cases)
        self._patients.append(node)
        self._our_places.add(node.place)
        if "contained" not in entry.resource:
            self._bare_patients.add(node.place)
        self.our_ids.update(filter(None, map(id_in, (node.key, node.url))))

    def _take_other(self, entry: Entry, part: Part, found: Collected, doubts: set[str] | None) -> None:
        """`doubts` is None once every Patient is known."""
        resource = entry.resource
        kind = resource.get("resourceType")
        if not isinstance(kind, str):
            return
        if kind in LINKS:
            if node := self._dependant(entry, part, doubts):
                found.nodes.append(node)
        elif kind == "Patient" and part.place(entry.pointer) not in self._our_places:
            # Another patient who has the id of one of ours must not be taken for ours.
            ids = _ids_of(entry)
            if not ids.isdisjoint(self.our_ids):
                found.strangers.append(bare_node(entry, part))
            elif doubts is not None:
                doubts.update(ids)
        elif kind == "Bundle":
            found.pages += page_of(resource)
            if resource.get("type") == "history":
                found.histories.add(scope_of(part, entry.pointer + "/entry"))
        elif kind == DELETED:
            node = bare_node(entry, part)
            node.key = key_in(entry.full_url)
            found.deletions.append(node)
        elif self._intake.leaks and kind != "Patient" and (node := self._searched(entry, part, doubts)):
            found.nodes.append(node)

    def _searched(self, entry: Entry, part: Part, doubts: set[str] | None) -> Node | None:
        """Any other resource about a test patient, if it may hold what the boundary must not carry."""
        if entry.resource["resourceType"] == "Binary":  # Whose it is, is settled later.
            return self._nodes.searched(entry, part)
        urls = [reference(target) for target in (*references_to_people(entry.resource), *actors_in(entry.resource))]
        url = next((url for url in urls if id_in(url) in self.our_ids), None)
        if url is None:
            if doubts is not None:
                doubts.update(id_in(url) for url in urls if url)
            return None
        if node := self._nodes.searched(entry, part):
            node.subject = url
        return node

    def _dependant(self, entry: Entry, part: Part, doubts: set[str] | None) -> Node | None:
        """An order, result, report or specimen, if its subject may be ours. Whose it is, is settled later."""
        subject = one(entry.resource.get("subject"))
        url = reference(subject)
        if not subject or url.startswith(_NOT_PATIENTS):
            return None
        cases: tuple[str, ...] = ()
        if (subject_id := id_in(url)) not in self.our_ids:
            if doubts is not None:
                doubts.add(subject_id)
            # Its Patient may be yet to come, so only a second reading can refuse it.
            if doubts is None or self._gate.skip_others:
                cases = self._unexported_subject(subject)
            if not cases:
                return None
        node = self._nodes.dependant(entry, part, subject)
        node.subject, node.cases = url, cases
        return node

    def _unexported_subject(self, subject: Json) -> tuple[str, ...]:
        """A subject that no exported Patient of ours answers to can still be named by an identifier."""
        try:
            return self._gate.admit(patient_named_by(subject)).cases
        except Refusal as refusal:
            if refusal.code != "other_patient":
                raise
            cause = "this resource's subject is not among the test patients in the export"
            raise Refusal(refusal.code, "subject", cause, f"Export its Patient too. {refusal.mend}") from None


def _ids_of(entry: Entry) -> set[str]:
    return {text(entry.resource.get("id")), id_in(entry.full_url)} - {""}


def _refusal(fault: Exception, entry: Entry) -> Refusal:
    if isinstance(fault, Refusal):
        return fault.inside(entry.pointer)
    cause = "the resource is nested too deeply, or holds broken characters or an enormous number"
    return Refusal("malformed_resource", entry.pointer, cause, "Export it again.")
