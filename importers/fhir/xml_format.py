"""The format `fhir-r4-xml`."""

from collections.abc import Iterator

from contextsafe.importers.fhir import TRAITS as TRAITS
from contextsafe.importers.fhir.collecting import linked_records as linked_records
from contextsafe.importers.fhir.resource import Resource, resources
from contextsafe.importers.fhir.xml_documents import NAMESPACE, xml_entries
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import Part
from contextsafe.importers.xml_stream import root_tag


def recognise(head: bytes, intake: Intake) -> bool:
    return (root_tag(head) or "").startswith(NAMESPACE)


def records(part: Part, intake: Intake) -> Iterator[Resource]:
    return resources(xml_entries(part.stream), part)
