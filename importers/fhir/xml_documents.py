"""FHIR XML, turned into the shape of FHIR JSON."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from contextsafe.importers.fhir.elements import Json
from contextsafe.importers.fhir.entries import Entry, bundle_entries, document_entries
from contextsafe.importers.streams import Stream
from contextsafe.importers.xml_stream import finished_elements

_FHIR = "{http://hl7.org/fhir}"

# XML does not show which elements are lists. Those that we read are named here; others become one if repeated.
_LISTS = {
    "extension",
    "coding",
    "name",
    "given",
    "identifier",
    "referenceRange",
    "interpretation",
    "category",
    "basedOn",
}


def xml_entries(stream: Stream) -> Iterator[Entry]:
    number, position = 1, 0
    for element, is_root in finished_elements(stream, {_FHIR + "Bundle": _FHIR + "entry"}):
        pointer = f"document[{number}]" if number > 1 else ""
        if is_root:
            yield from document_entries(_resource(element), pointer)
            number, position = number + 1, 0
        else:
            yield from bundle_entries(_complex(element), pointer, position)
            position += 1


def _resource(element: Element) -> Json:
    return _complex(element) | {"resourceType": element.tag.removeprefix(_FHIR)}


def _complex(element: Element) -> Json:
    found: dict[str, list[Any]] = {}
    for child in element:
        name = child.tag.removeprefix(_FHIR)
        if name in ("resource", "contained"):
            found.setdefault(name, []).extend(map(_resource, child))
        elif "value" in child.attrib:
            found.setdefault(name, []).append(child.attrib["value"])
        elif name in ("gender", "valueCode", "valueString", "given"):  # A primitive with only an extension.
            found.setdefault(f"_{name}", []).append(_complex(child))
        elif name.endswith("}div"):
            found["div"] = [" ".join(child.itertext())]
        elif not name.startswith("{"):
            found.setdefault(name, []).append(_complex(child))
    fields = {name: items if name in _LISTS or len(items) != 1 else items[0] for name, items in found.items()}
    return fields | ({"url": element.attrib["url"]} if "url" in element.attrib else {})
