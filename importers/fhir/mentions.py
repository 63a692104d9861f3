"""Everyone but staff that a FHIR file names. A run follows only orders and results, but a file is stored whole."""

import re
from collections.abc import Iterable, Iterator

from contextsafe.importers.fhir.elements import Json, many, reference, text
from contextsafe.importers.fhir.entries import Entry
from contextsafe.importers.fhir.links import id_in, without_version
from contextsafe.importers.fhir.resource import Resource, identifiers_of, patient_named_by, patient_of
from contextsafe.importers.record import Identifier, Name, Patient
from contextsafe.importers.streams import Part, unchecked

_ABOUT_A_PATIENT = ("subject", "patient", "beneficiary", "for")
# By type of resource, a list and the element of its items that refers to someone.
_LISTS_OF_PEOPLE = {"Patient": ("link", "other"), "Person": ("link", "target"), "Group": ("member", "entity")}
_PEOPLE = ("Patient", "Person", "RelatedPerson")
_STAFF = ("Practitioner", "PractitionerRole")
_NOT_PATIENTS = (*_STAFF, "CareTeam", "Device", "Location", "Medication", "Organization", "Specimen", "Substance")
_TYPE_IN_URL = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)(?:\?|/[^/?]*(?:\?|$))")
_WRAPPERS = ("Binary", "Parameters")


def mentions(entries: Iterable[Entry], part: Part, admitted_ids: set[str]) -> Iterator[Resource]:
    """A record for each person whose Patient is not among the admitted. One who is no patient has only a name."""
    for entry in entries:
        if (kind := entry.resource.get("resourceType")) in _WRAPPERS:
            raise unchecked(f"a {kind} resource").inside(entry.pointer)
        people = _described(entry.resource)
        for target in references_to_people(entry.resource):
            people += _referred_to(target, admitted_ids)
        for person in people:
            yield Resource(entry.resource, part.place(entry.pointer), person)


def _described(resource: Json) -> list[Patient]:
    """Whom a Person or RelatedPerson is about. Each family name is judged by itself."""
    kind = resource.get("resourceType")
    if kind not in ("Person", "RelatedPerson"):
        return []
    links = _listed_people(resource)
    if links and all(_type_of(link) in _STAFF for link in links):
        return []
    person = patient_of(resource | {"resourceType": "Patient"})
    if kind == "Person" and not person.names:  # Its links are judged as references.
        return [] if links else [Patient(tuple(identifiers_of(resource)))]
    return [Patient((), (name,)) for name in person.names if name.family] or [Patient(())]


def _referred_to(target: Json, admitted_ids: set[str]) -> list[Patient]:
    url, kind = without_version(reference(target)), _type_of(target)
    if url.startswith("#") or kind in _NOT_PATIENTS:  # A contained resource is judged by itself.
        return []
    if kind in ("Person", "RelatedPerson"):
        shown = text(target.get("display"))
        return [Patient((), (Name(shown, shown),))] if shown or "identifier" in target or "?" in url else []
    if id_in(url) in admitted_ids:
        return []
    last_word = Identifier(re.split(r"[/=|]|%7C", url)[-1])
    return [Patient((*identifiers_of(target), Identifier(url), last_word), patient_named_by(target).names)]


def references_to_people(resource: Json) -> Iterator[Json]:
    """The resource's subject, links and members, and any other reference to a person, such as a participant."""
    for key in _ABOUT_A_PATIENT:
        yield from many(resource.get(key))
    yield from _listed_people(resource)
    yield from (actor for actor in actors_in(resource) if "identifier" in actor and not _type_of(actor))  # Anyone.
    # Contained resources and a Bundle's entries come by themselves.
    passed_over = ("contained", "entry" if resource.get("resourceType") == "Bundle" else None)
    waiting = [value for key, value in resource.items() if key not in passed_over]
    while waiting:
        for element in many(waiting.pop()):
            if ("reference" in element or "identifier" in element) and _type_of(element) in _PEOPLE:
                yield element
            waiting += element.values()


def actors_in(resource: Json) -> list[Json]:
    return [actor for participant in many(resource.get("participant")) for actor in many(participant.get("actor"))]


def _listed_people(resource: Json) -> list[Json]:
    name, element = _LISTS_OF_PEOPLE.get(text(resource.get("resourceType")), ("", ""))
    return [target for item in many(resource.get(name)) for target in many(item.get(element))]


def _type_of(target: Json) -> str:
    match = _TYPE_IN_URL.search(without_version(reference(target)))
    return match[1] if match else text(target.get("type"))
