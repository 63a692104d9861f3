"""Put all of a file through the patient gate. A run reads only parts of a file, but every byte of it is kept."""

import io
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.importers.fhir.elements import Json, many, reference, text
from contextsafe.importers.fhir.links import without_version
from contextsafe.importers.formats import recognise
from contextsafe.importers.gate import Gate, Identifier
from contextsafe.importers.hl7v2.framing import HEADER
from contextsafe.importers.hl7v2.mirth import as_er7
from contextsafe.importers.hl7v2.reader import MessageReader
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.reading import read_boundary
from contextsafe.importers.streams import Part, Source, Stream, visit_parts
from contextsafe.importers.tables.rows import Tables
from contextsafe.importers.tables.workbook import sheets
from contextsafe.importers.xml_stream import finished_elements
from contextsafe.pipeline.evidence.resources import fhir_entries, patients_named
from contextsafe.tasks.engine.workspace import Workspace

_MESSAGE_STAGES = ("raw", "processedRaw", "transformed", "encoded")
_OTHER_RECORD = re.compile(r'"resourceType"\s*:\s*"(?!OperationOutcome)|hl7\.org/fhir"|urn:hl7-org:v3|(?<!\w)PID\|')
_V2_AS_XML = re.compile(r"<(\w+:)?MSH[\s>]")
_WRAPPERS = ("Binary", "Parameters")
_NOT_PEOPLE = re.compile(r"(^|/)(Device|Location|Organization|Practitioner)/")


def refuse_strangers(workspace: Workspace, boundary: str, sources: Sequence[Source]) -> None:
    """Whatever the boundary's `other_patients` says."""
    if boundary not in workspace.pathway.boundaries:
        cause = "the build was run with a boundary that the pathway no longer has"
        raise Refusal("unknown_boundary", boundary, cause, "Run the build again, and then keep it.")
    settings = workspace.intake(boundary).settings
    intake = Intake(boundary, settings, Gate(workspace.roster, skip_others=False))
    unread = _UnreadParts(intake, settings)
    try:
        read_boundary(sources, intake)
        for source in sources:
            visit_parts(source, unread.check)
        unread.check_subjects()
    except Refusal as refusal:
        if refusal.code != "other_patient":
            raise
        mend = "Nothing was kept. Export the test patients alone, run the build again, and then keep it."
        raise Refusal(refusal.code, refusal.where, refusal.cause, mend) from None


class _UnreadParts:
    def __init__(self, intake: Intake, settings: ReadSettings) -> None:
        self._intake = intake
        # An engine may rewrite MSH-11, and here only the patient matters.
        lenient = settings.model_copy(update={"allow_production_flag": True})
        self._messages = MessageReader(Intake(intake.checkpoint, lenient, intake.gate))
        self._our_patients: set[str] = set()
        self._subjects: dict[tuple[str, tuple[Identifier, ...]], str] = {}

    def check(self, part: Part) -> None:
        match recognise(part.stream.head, self._intake):
            case "mirth-xml":
                self._check_engine_export(part)
            case "xlsx":
                self._check_workbook(part)
            case _:
                self._note_subjects(part)

    def _check_workbook(self, part: Part) -> None:
        for number, sheet in enumerate(sheets(part), 1):
            rows = [row for row in sheet if any(row)]
            if rows and not self._intake.reader(Tables).read(rows, part, Tally()):
                raise _unchecked("a sheet with no patient identifier column").inside(f"sheet {number}")

    def _check_engine_export(self, part: Part) -> None:
        """Every connector, stage, response and map, and not only the stage that is judged."""
        for number, (message, _) in enumerate(finished_elements(part.stream, {"list": "message"}), 1):
            try:
                self._check_element(message, part)
            except Refusal as refusal:
                raise Refusal(refusal.code, f"message {number}", refusal.cause, refusal.mend) from None

    def _check_element(self, root: Element, part: Part) -> None:
        for element in root.iter():
            content = element.findtext("content", "").strip()
            if content and element.findtext("encrypted", "").strip() == "true":
                raise _unchecked("encrypted content")
            if content and element.tag == "attachment":
                raise _unchecked("an attachment")
            if content and element.tag in _MESSAGE_STAGES and not _is_v2(content):
                raise _unchecked("a message that is not HL7 v2")
            if written := (element.text or "").strip():
                self._check_text(written, part)

    def _check_text(self, written: str, part: Part) -> None:
        if written.startswith("<") and not _V2_AS_XML.search(written) and _is_v2(written):
            # What was sent, and the response, are XML documents with a message inside.
            for inner, _ in finished_elements(_stream(written), {}):
                self._check_element(inner, part)
        elif _is_v2(written):
            self._messages.read_part(Part(part.source, "", _stream(as_er7(written)), True, "utf-8"), Tally())
        elif _OTHER_RECORD.search(written):
            raise _unchecked("a record that is not a whole HL7 v2 message")

    def _note_subjects(self, part: Part) -> None:
        """A run follows only orders and results. An Encounter or a Condition can be a stranger's too."""
        for entry in fhir_entries(part, self._intake):
            resource = entry.resource
            kind = resource.get("resourceType")
            if kind in _WRAPPERS:
                raise _unchecked(f"a {kind} resource").inside(entry.pointer)
            if kind == "Patient":  # The gate has admitted each of these.
                self._our_patients.update(filter(None, map(_last_step, (text(resource.get("id")), entry.full_url))))
            for subject in patients_named(resource):
                self._subjects.setdefault(_naming(subject), f"{part.source.name}, {entry.pointer}".rstrip(", "))

    def check_subjects(self) -> None:
        for (url, identifiers), place in self._subjects.items():
            if _last_step(url) not in self._our_patients and not _NOT_PEOPLE.search(url):
                named = Identifier(re.split(r"[/=|]|%7C", without_version(url))[-1])
                try:
                    self._intake.gate.admit([*identifiers, Identifier(without_version(url)), named], [])
                except Refusal as refusal:
                    raise refusal.inside(place) from None


def _naming(subject: Json) -> tuple[str, tuple[Identifier, ...]]:
    identifiers = many(subject.get("identifier"))
    return reference(subject), tuple(Identifier(text(i.get("value")), (text(i.get("system")),)) for i in identifiers)


def _last_step(url: str) -> str:
    return without_version(url).rpartition("/")[2]


def _is_v2(written: str) -> bool:
    plain = written.replace("&amp;", "&").replace("&lt;", "<").replace("&gt;", ">")
    return bool(HEADER.search(plain.encode()) or _V2_AS_XML.search(plain))


def _stream(written: str) -> Stream:
    return Stream(io.BytesIO(written.encode()).read)


def _unchecked(what: str) -> Refusal:
    cause = f"the file holds {what}, which cannot be checked for other patients"
    return Refusal("unchecked_content", "", cause, "Nothing was kept. Export without it, and run the build again.")
