"""The format `fhir-r4-json`: a resource, an array, a Bundle, or NDJSON of those."""

from collections.abc import Iterator

from contextsafe.importers.fhir import TRAITS as TRAITS
from contextsafe.importers.fhir.collecting import linked_records as linked_records
from contextsafe.importers.fhir.json_documents import json_entries
from contextsafe.importers.fhir.resource import Resource, resources
from contextsafe.importers.intake import Intake
from contextsafe.importers.selection import Selector
from contextsafe.importers.streams import Part


def recognise(head: bytes, intake: Intake) -> bool:
    """It takes any JSON that is left, and refuses what is no resource."""
    return True


def records(part: Part, intake: Intake) -> Iterator[Resource]:
    return resources(json_entries(part.stream, Selector(None), None), part)
