"""Tell a file's format from its content, and name the reader for each."""

import re
from collections.abc import Callable
from importlib import import_module

from contextsafe.contracts.pathway import Format
from contextsafe.importers.hl7v2.framing import HEADER
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.streams import Part

# Module and function, so that a run imports only the readers that it needs.
_READERS: dict[Format, tuple[str, str]] = {
    "hl7v2-er7": ("hl7v2.reader", "read_log"),
    "mirth-xml": ("hl7v2.mirth", "read_mirth"),
    "csv": ("tables.delimited", "read_delimited"),
    "lis-csv": ("tables.delimited", "read_delimited"),
    "xlsx": ("tables.workbook", "read_workbook"),
    "lis-json": ("tables.json_rows", "read_lis_json"),
    "canonical-json": ("tables.json_rows", "read_canonical_json"),
}

# FHIR references cross files, so a boundary's FHIR is read together, after the rest.
LINKED: set[Format] = {"fhir-r4-json", "fhir-r4-xml"}

_JSON = re.compile(rb'(?:\[\s*)?\{\s*(?:["}]|$)|\[\s*\]\s*$')


def reader_for(name: Format) -> Callable[[Part, Intake, Tally], None]:
    module, function = _READERS[name]
    reader: Callable[[Part, Intake, Tally], None] = getattr(import_module(f"{__package__}.{module}"), function)
    return reader


def recognise(head: bytes, intake: Intake) -> Format | None:
    """None for an empty file, which has no format and no record."""
    if not head:
        return None
    if intake.settings.format:
        return intake.settings.format
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"PK\x03\x04"):
        return "xlsx"
    if _JSON.match(start):
        return _json_format(start)
    if start.startswith(b"<") and (found := _xml_format(start)):
        return found
    if not HEADER.search(start):
        from contextsafe.importers.tables.delimited import delimiter_of

        if delimiter_of(head, intake):
            return "csv"
    # A log may begin with any amount of other text. Its reader refuses a file that has no message.
    return "hl7v2-er7"


def _json_format(start: bytes) -> Format:
    if b'"resourceType"' not in start:
        if b'"field_code"' in start or b"contextsafe.evidence-source/" in start:
            return "canonical-json"
        if b'"patient_id"' in start or b'"rows"' in start:
            return "lis-json"
    return "fhir-r4-json"


def _xml_format(start: bytes) -> Format | None:
    from contextsafe.importers.xml_stream import root_tag

    tag = root_tag(start) or ""
    if tag.startswith("{http://hl7.org/fhir}"):
        return "fhir-r4-xml"
    return "mirth-xml" if tag in ("message", "list") else None
