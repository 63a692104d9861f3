"""Mirth Connect and Open Integration Engine message exports."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import MirthStage
from contextsafe.importers.hl7v2.framing import HEADER
from contextsafe.importers.hl7v2.reader import MessageReader
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.streams import Part, Stream
from contextsafe.importers.xml_stream import finished_elements

_SOURCE = "0"
_SEGMENT_TAG = re.compile(r"(?:\{.*\})?[A-Z][A-Z0-9]{2}")
_ESCAPES = str.maketrans({"|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\", "\r": " ", "\n": " "})


def read_mirth(part: Part, intake: Intake, tally: Tally) -> None:
    for number, index, feed, content in contents(part, intake.settings.mirth or MirthStage()):
        pointer = part.place(f"document[{number}]/entry/{index}")[1]
        inner = Part(part.source, pointer, _stream(content), is_whole=True, codec="utf-8")
        try:
            if not HEADER.search(inner.stream.head):
                mend = 'Choose a connector and stage that hold HL7 v2, as in mirth = { connector = 0, stage = "raw" }.'
                raise Refusal("unknown_format", "", "this content is not HL7 v2", mend)
            intake.reader(MessageReader).read_part(inner, tally, feed)
        except Refusal as refusal:
            raise Refusal(
                refusal.code, f"message {number}, connector entry {index + 1}", refusal.cause, refusal.mend
            ) from None


def contents(part: Part, choice: MirthStage) -> Iterator[tuple[int, int, str, str]]:
    """The chosen content of each message: its number, its connector's position, its feed, and the ER7 text."""
    # A list's messages come first and leave it empty. A list of anything else is refused below.
    elements = finished_elements(part.stream, {"list": "message"})
    messages = (element for element, _ in elements if element.tag != "list" or len(element))
    number, found = 0, False
    for number, message in enumerate(messages, 1):
        connectors = list(enumerate(message.iterfind("connectorMessages/entry/connectorMessage")))
        for index, connector in _chosen(connectors, choice):
            stages = [connector.find(stage) for stage in _stages(connector, choice)]
            stage = next((each for each in stages if each is not None and each.findtext("content")), None)
            if stage is None:
                continue
            if stage.findtext("encrypted", "").strip() == "true":
                mend = "Export again without the Encrypt option, from a channel that stores content unencrypted."
                raise Refusal("encrypted_source", f"message {number}", "the message content is encrypted", mend)
            found = True
            yield number, index, f" via {_id(connector)[:9]}", as_er7(stage.findtext("content", ""))
    if number and not found:
        cause = "no message has content for the chosen connector and stage"
        raise Refusal("no_content", "", cause, "Check the `mirth` setting, and export with the content included.")


def _id(connector: Element) -> str:
    return connector.findtext("metaDataId", "").strip()


def _chosen(connectors: list[tuple[int, Element]], choice: MirthStage) -> list[tuple[int, Element]]:
    if choice.connector is not None:
        return [(i, c) for i, c in connectors if str(choice.connector) in (_id(c), c.findtext("connectorName"))]
    sources = [(index, connector) for index, connector in connectors if _id(connector) == _SOURCE]
    if choice.stage == "raw" and sources:
        return sources  # A destination's raw content has been through the source's transformer already.
    # What came in says nothing of what the engine did to it, so the source counts only when it stands alone.
    return [(index, connector) for index, connector in connectors if _id(connector) != _SOURCE] or connectors


def _stages(connector: Element, choice: MirthStage) -> tuple[str, ...]:
    if choice.stage:
        return (choice.stage,)
    if _id(connector) == _SOURCE and choice.connector is not None:
        return ("raw",)
    if connector.findtext("status", "").strip() in ("FILTERED", "ERROR"):
        return ()  # It never left the engine.
    return ("encoded", "raw") if _id(connector) == _SOURCE else ("encoded",)


def _stream(content: str) -> Stream:
    return Stream(io.BytesIO(content.encode()).read)


def as_er7(content: str) -> str:
    """The transformed stage holds the message in an XML form, and the sent stage wraps it in a connector's settings."""
    if not content.lstrip().startswith("<"):
        return content
    elements = [each for root, _ in finished_elements(_stream(content), {}) for each in root.iter()]
    segments = [each for each in elements if _SEGMENT_TAG.fullmatch(each.tag)]
    if segments:
        return "".join(_segment(segment) + "\r" for segment in segments)
    return next((each.text for each in elements if each.text and each.text.startswith("MSH")), "")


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
