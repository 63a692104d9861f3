"""Read XML element by element, with no DOCTYPE and so no entities."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.text import to_text
from contextsafe.importers.streams import MAX_RECORD_BYTES, Stream, too_large

MAX_DEPTH = 200
_DECLARATION = re.compile(r"<\?xml\s[^>]*>")
# Engines export the MLLP bytes that a sender left in a message, although XML forbids them.
_FRAMING = re.compile(r"&#x(?:0?[bB]|1[cC]);")


def root_tag(head: bytes) -> str | None:
    """The tag of the first element, or None if this is not XML."""
    try:
        text = _DECLARATION.sub("", to_text(head[: head.rfind(b">") + 1])).lstrip("\ufeff \t\r\n")
        return next(
            (str(element.tag) for _, element in iterparse(io.StringIO(text), ["start"], forbid_dtd=True)),
            None,
        )
    except DefusedXmlException:
        raise Refusal("doctype_refused", "", "the XML has a DOCTYPE", "Export it without one.") from None
    except ParseError:
        return None


def finished_elements(stream: Stream, containers: dict[str, str]) -> Iterator[tuple[Element, bool]]:
    """Each root, and whether it is one. Before a root in `containers` come its children of the tag given there.

    Exports may have several roots. Putting them all inside one of ours also leaves no place for a DOCTYPE.
    """
    parser: Any = XMLPullParser(["start", "end"])
    path: list[Element] = []
    unfinished = 0
    try:
        for text in chain(["<roots>"], stream.text(after=b">"), ["</roots>"]):
            parser.feed(_FRAMING.sub("", _DECLARATION.sub("", text)))
            unfinished += len(text)
            for event, element in parser.read_events():
                if event == "start":
                    path.append(element)
                    if len(path) > MAX_DEPTH:
                        raise Refusal("input_too_deep", "", "the XML is nested too deeply", "Check the file.")
                    continue
                path.pop()
                if len(path) == 1 or (len(path) == 2 and containers.get(path[1].tag) == element.tag):
                    yield element, len(path) == 1
                    path[-1].remove(element)
                    unfinished = 0
            if unfinished > MAX_RECORD_BYTES:
                raise too_large("one element")
        parser.close()
    except ParseError as error:
        cause = "this is not well-formed XML, or it is cut short"
        raise Refusal("invalid_xml", f"line {error.position[0]}", cause, "Export the file again.") from None
