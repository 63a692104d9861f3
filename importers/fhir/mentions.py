"""Every patient that a FHIR file names. A run follows only orders and results, but a kept file is kept whole."""

import re
from collections.abc import Iterable, Iterator

from contextsafe.importers.fhir.elements import Json, many, reference
from contextsafe.importers.fhir.entries import Entry
from contextsafe.importers.fhir.links import id_in, without_version
from contextsafe.importers.fhir.resource import Resource, identifiers_of
from contextsafe.importers.record import Identifier, Patient
from contextsafe.importers.streams import Part, unchecked

_ABOUT_A_PATIENT = ("subject", "patient", "beneficiary", "for")
_TO_A_PATIENT = re.compile(r"(^|/)Patient[/?]")
_NOT_PEOPLE = re.compile(r"(^|/)(Device|Location|Organization|Practitioner)/")
_WRAPPERS = ("Binary", "Parameters")
# A Bundle's entries and contained resources come by themselves. A Patient's link is to the same person.
_PASSED_OVER = {"Bundle": "entry", "Patient": "link"}


def mentions(entries: Iterable[Entry], part: Part, admitted_ids: set[str]) -> Iterator[Resource]:
    """A record for each reference to someone whose Patient is not among the admitted."""
    for entry in entries:
        if (kind := entry.resource.get("resourceType")) in _WRAPPERS:
            raise unchecked(f"a {kind} resource").inside(entry.pointer)
        for subject in _references_to_patients(entry.resource):
            url = reference(subject)
            if id_in(url) not in admitted_ids and not _NOT_PEOPLE.search(url):
                last_word = Identifier(re.split(r"[/=|]|%7C", without_version(url))[-1])
                patient = Patient((*identifiers_of(subject), Identifier(without_version(url)), last_word))
                yield Resource(entry.resource, part.place(entry.pointer), patient)


def _references_to_patients(resource: Json) -> Iterator[Json]:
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
