"""The formats `fhir-r4-json` and `fhir-r4-xml`."""

from collections.abc import Iterator

from contextsafe.importers.fhir import TRAITS as TRAITS
from contextsafe.importers.fhir.collecting import entries_in
from contextsafe.importers.fhir.collecting import linked_records as linked_records
from contextsafe.importers.fhir.nodes import is_xml
from contextsafe.importers.fhir.resource import Resource, patient_of
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import Part


def recognise(head: bytes, intake: Intake) -> bool:
    """It takes any JSON that is left, and refuses what is no resource."""
    if not is_xml(head):
        return True
    from contextsafe.importers.xml_stream import root_tag

    return (root_tag(head) or "").startswith("{http://hl7.org/fhir}")


def records(part: Part, intake: Intake) -> Iterator[Resource]:
    """A server's error and an empty search are FHIR too, but they hold no record."""
    for entry in entries_in(part):
        if entry.resource.get("resourceType") not in ("Bundle", "OperationOutcome"):
            yield Resource(entry.resource, part.place(entry.pointer), patient_of(entry.resource))
