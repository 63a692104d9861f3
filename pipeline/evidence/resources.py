"""Every FHIR resource in a file, and the patients that it names. A run looks at only some of them."""

import re
from collections.abc import Iterator

from contextsafe.importers.fhir.elements import Json, many, reference
from contextsafe.importers.fhir.entries import Entry
from contextsafe.importers.fhir.json_documents import json_entries
from contextsafe.importers.fhir.xml_documents import xml_entries
from contextsafe.importers.formats import recognise
from contextsafe.importers.intake import Intake
from contextsafe.importers.selection import Selector
from contextsafe.importers.streams import Part

_ABOUT_A_PATIENT = ("subject", "patient", "beneficiary", "for")
_TO_A_PATIENT = re.compile(r"(^|/)Patient[/?]")
# A Bundle's entries and contained resources come by themselves. A Patient's link is to the same person.
_PASSED_OVER = {"Bundle": "entry", "Patient": "link"}


def fhir_entries(part: Part, intake: Intake) -> Iterator[Entry]:
    """None, if the part is not FHIR."""
    match recognise(part.stream.head, intake):
        case "fhir-r4-json":
            yield from json_entries(part.stream, Selector(None), None)
        case "fhir-r4-xml":
            yield from xml_entries(part.stream)


def patients_named(resource: Json) -> Iterator[Json]:
    """The resource's subject, and any other reference to a Patient, such as an Appointment's participant."""
    for key in _ABOUT_A_PATIENT:
        yield from many(resource.get(key))
    passed_over = ("contained", _PASSED_OVER.get(str(resource.get("resourceType"))))
    waiting = [value for key, value in resource.items() if key not in passed_over]
    while waiting:
        for element in many(waiting.pop()):
            by_identifier = element.get("type") == "Patient" and "identifier" in element
            if by_identifier or _TO_A_PATIENT.search(reference(element)):
                yield element
            waiting += element.values()
