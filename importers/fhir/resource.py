"""A FHIR resource as a record: whose it is, its text, and quotations of it."""

import html
import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from contextsafe.importers.fhir.concepts import NAME_USES, first_given
from contextsafe.importers.fhir.elements import Json, coded_value, many, one, reference, text
from contextsafe.importers.fhir.links import without_version
from contextsafe.importers.record import Field, Identifier, Name, Patient, Record
from contextsafe.importers.times import period_facets

# Comments, notes and the names of other people are never taken, and so never quoted.
_TAKEN = re.compile(
    r"resourceType|url|use|family|given|period|status|code|dataAbsentReason|referenceRange|interpretation"
    r"|_?value(?!Attachment).*"
)
_TAKEN_SUB_EXTENSIONS = ("value", "period", "effectivePeriod", "type", "sourceDocument", "supportingInfo")
_ABOUT_OTHERS = {"RelatedPerson", "FamilyMemberHistory", "Practitioner", "PractitionerRole", "contact"}
_ABOUT_OTHERS |= {"generalPractitioner", "requester", "performer", "resultsInterpreter", "recorder", "author"}
_TAG = re.compile(r"<[^<>]*>")


class Resource(Record):
    """A resource as it stands in its file. What it says depends on others, so its contents come from joining.py."""

    def __init__(self, resource: Json, place: tuple[str, str], patient: Patient) -> None:
        self.place, self.patient, self.feed = place, patient, text(resource.get("resourceType"))
        self._resource = resource

    def text(self) -> Iterator[Field]:
        """A name or an extension is pointed at. Anything else has the resource's own pointer."""
        yield from _text_of(self._resource, self.feed)
        for contained in many(self._resource.get("contained")):
            yield from (field._replace(pointer="") for field in _text_of(contained, f"{self.feed}.contained"))

    def narrative(self) -> list[Field]:
        if "text" not in self._resource:
            return []
        div = _leaves(one(self._resource["text"]).get("div"), ".div")
        return [Field(f"{self.feed}.text", "/text", " ".join(written for _, written in div))]

    def notes(self) -> Iterator[Field]:
        """The name that is shown for its subject is one too."""
        resource = self._resource
        shown = text(one(resource.get("subject")).get("display"))
        yield Field(f"{self.feed}.subject", "", shown)
        yield Field(f"{self.feed}.conclusion", "", text(resource.get("conclusion")))
        yield from (Field(f"{self.feed}.note", "", text(note.get("text"))) for note in many(resource.get("note")))

    def spare_text(self) -> Iterator[Field]:
        """Sites put values of their own in a Patient's extensions."""
        for index, extension in enumerate(many(self._resource.get("extension"))):
            for holder in (extension, *many(extension.get("extension"))):
                if value := first_given(one(holder.get("valueHumanName"))) or coded_value(holder).label:
                    yield Field(text(extension.get("url")), f"/extension/{index}", value)

    def quote(self, pointer: str, carrier: str) -> str:
        element = self._resource
        for name, index in re.findall(r"([a-z]+)(?:/([0-9]+))?", pointer):
            if not index:
                primitive = {key: element[key] for key in (name, f"_{name}") if key in element}
                return json.dumps(primitive, ensure_ascii=False)
            element = many(element.get(name))[int(index)]
        return json.dumps(_taken(element, is_extension="extension" in pointer), ensure_ascii=False)

    def outline(self) -> str:
        return f"this {self.feed} has {', '.join(self._resource)}"


def patient_of(resource: Json) -> Patient:
    """A Patient's own identity. Any other resource gives only what its subject says."""
    if resource.get("resourceType") != "Patient":
        return patient_named_by(one(resource.get("subject")))
    server_id = text(resource.get("id"))
    identifiers = identifiers_of(resource) or [Identifier(server_id)]
    names = tuple(_name(name, f"/name/{index}") for index, name in enumerate(many(resource.get("name"))))
    born = Field("Patient.birthDate", "/birthDate", text(resource.get("birthDate")))
    return Patient((*identifiers, Identifier(f"Patient/{server_id}")), names, born, server_id)


def patient_named_by(subject: Json) -> Patient:
    """Whom a reference names, without its Patient: by an identifier, by its URL, or by a search for an identifier."""
    url = reference(subject)
    identifiers = [*identifiers_of(subject), Identifier(without_version(url))]
    if "?identifier=" in url:
        system, _, value = unquote(url.partition("?identifier=")[2].partition("&")[0]).rpartition("|")
        identifiers.append(Identifier(value, (system,)))
    # It is the only name there is to check an entry of [patients] against.
    shown = text(subject.get("display"))
    return Patient(tuple(identifiers), (Name(shown, shown),) if shown and shown.casefold() != "patient" else ())


def identifiers_of(holder: Json) -> list[Identifier]:
    return [
        Identifier(text(given.get("value")), (text(given.get("system")),)) for given in many(holder.get("identifier"))
    ]


def _name(name: Json, pointer: str) -> Name:
    shown, family, given = text(name.get("text")), text(name.get("family")), first_given(name)
    if not (family or name.get("given")):
        family = given = shown
    period = name.get("period")
    return Name(
        family=family,
        given=given,
        use=NAME_USES.get(text(name.get("use")), "other"),
        title=_words(name.get("prefix")),
        other_parts=f"{_words(name.get('given'))} {_words(name.get('suffix'))}".strip().removeprefix(given),
        shown=shown,
        end=period_facets("", text(one(period).get("end"))).get("end") if period else None,
        carrier="Patient.name",
        pointer=pointer,
        is_alias=name.get("use") == "anonymous",
    )


def _words(parts: object) -> str:
    return " ".join(map(text, parts)) if isinstance(parts, list) else text(parts)


def _text_of(resource: Json, root: str) -> Iterator[Field]:
    is_about_another = text(resource.get("resourceType")) in _ABOUT_OTHERS
    for key, element in resource.items():
        is_anothers = is_about_another or key in _ABOUT_OTHERS
        items = enumerate(many(element)) if key in ("name", "extension") else [(None, element)]
        for index, item in items if key != "contained" else ():
            pointer = "" if index is None else f"/{key}/{index}"
            for path, written in _leaves(item, f"{root}.{key}"):
                yield Field(path, pointer, written, is_anothers)
    yield from () if is_about_another else _answers(resource, root)


def _answers(element: Json, path: str) -> Iterator[Field]:
    """The answers of an observation or a questionnaire, each under its question."""
    label = " ".join(written for _, written in _leaves([element.get("code"), element.get("linkId")], path))
    for key, child in element.items():
        if key == "answer" or key.startswith("value"):
            question = f"{label} {text(element.get('text'))}"
            yield from (Field(at, "", written, label=question) for at, written in _leaves(child, f"{path}.{key}"))
        elif key in ("item", "component"):
            for item in many(child):
                yield from _answers(item, f"{path}.{key}")


def _leaves(element: object, path: str) -> Iterator[tuple[str, str]]:
    """Each text within an element, with its path. A narrative comes as people read it."""
    if isinstance(element, dict):
        for key, child in element.items():
            yield from _leaves(child, f"{path}.{key}")
    elif isinstance(element, list):
        for child in element:
            yield from _leaves(child, path)
    elif written := text(element):
        yield path, html.unescape(_TAG.sub(" ", written)) if path.endswith(".div") else written


def _taken(element: Json, *, is_extension: bool) -> Json:
    kept = {key: part for key, part in element.items() if _TAKEN.fullmatch(key)}
    for key in kept.keys() & {"valueReference", "valueCodeableReference"}:
        kept[key] = {"reference": reference(kept[key])}
    parts = [part for part in many(element.get("extension")) if part.get("url") in _TAKEN_SUB_EXTENSIONS]
    if is_extension and parts:
        kept["extension"] = [_taken(part, is_extension=True) for part in parts]
    return kept
