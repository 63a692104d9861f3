"""v2 messages as engines write them in XML."""

import re
from xml.etree.ElementTree import Element

from contextsafe.importers.hl7v2.framing import HEADER
from contextsafe.importers.streams import Stream
from contextsafe.importers.xml_stream import finished_elements

_MSH_TAG = re.compile(r"<(\w+:)?MSH[\s>]")
_SEGMENT_TAG = re.compile(r"(?:\{.*\})?[A-Z][A-Z0-9]{2}")
_ESCAPES = str.maketrans({"|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\", "\r": " ", "\n": " "})


def is_v2_as_xml(written: str) -> bool:
    return bool(_MSH_TAG.search(written))


def holds_v2(written: str) -> bool:
    """Whether there is a message in this text: plain, as XML, or escaped within XML."""
    plain = written.replace("&amp;", "&").replace("&lt;", "<").replace("&gt;", ">")
    return bool(HEADER.search(plain.encode())) or is_v2_as_xml(plain)


def as_er7(content: str) -> str:
    """The transformed stage holds the message in an XML form, and the sent stage wraps it in a connector's settings."""
    if not content.lstrip().startswith("<"):
        return content
    elements = [element for root, _ in finished_elements(Stream.of(content.encode()), {}) for element in root.iter()]
    segments = [element for element in elements if _SEGMENT_TAG.fullmatch(element.tag)]
    if segments:
        return "".join(_segment(segment) + "\r" for segment in segments)
    return next((element.text for element in elements if element.text and element.text.startswith("MSH")), "")


def _segment(segment: Element) -> str:
    name = segment.tag.rpartition("}")[2]
    fields = _joined(segment, "|^&")
    if name == "MSH":  # Its first two fields are the delimiters, and we have joined with the usual ones.
        return "MSH|^~\\&|" + "|".join(fields.split("|")[2:])
    return f"{name}|{fields}"


def _joined(element: Element, delimiters: str) -> str:
    if not len(element) or not delimiters:
        return (element.text or "").translate(_ESCAPES)
    pieces: dict[int, list[str]] = {}
    for child in element:
        position = child.tag.rpartition(".")[2]
        if position.isdecimal() and len(position) < 4:
            pieces.setdefault(int(position), []).append(_joined(child, delimiters[1:]))
    return delimiters[0].join("~".join(pieces.get(number, ())) for number in range(1, max(pieces, default=0) + 1))
