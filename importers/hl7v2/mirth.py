"""The format `mirth-xml`: Mirth Connect and Open Integration Engine message exports."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from xml.etree.ElementTree import Element

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import MirthStage
from contextsafe.contracts.readings import NEVER_SENT, VIA, Undelivered
from contextsafe.importers.hl7v2 import TRAITS as TRAITS
from contextsafe.importers.hl7v2.framing import HEADER
from contextsafe.importers.hl7v2.header import route
from contextsafe.importers.hl7v2.message import Message
from contextsafe.importers.hl7v2.reader import MessageReader
from contextsafe.importers.hl7v2.xml_form import as_er7, holds_v2, is_v2_as_xml
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import Part, Stream, unchecked
from contextsafe.importers.xml_stream import finished_elements, root_tag

_SOURCE = "0"
_MESSAGE_STAGES = ("raw", "processedRaw", "transformed", "encoded")
_UNSENT: dict[str, Undelivered] = {"ERROR": "failed", "FILTERED": "filtered"}
_STILL_IN_A_DESTINATION = ("QUEUED", "PENDING", "RECEIVED", "TRANSFORMED")
_NEGATIVE_ACK = re.compile(r"MSA[^\w\s][AC][ER]\b")
_OTHER_RECORD = re.compile(r'"resourceType"\s*:\s*"(?!OperationOutcome)|hl7\.org/fhir"|urn:hl7-org:v3|(?<!\w)PID\|')


def recognise(head: bytes, intake: Intake) -> bool:
    return root_tag(head) in ("message", "list")


def records(part: Part, intake: Intake) -> Iterator[Message]:
    """The messages of the chosen connectors and stage."""
    choice = intake.settings.mirth or MirthStage()
    number, found = 0, False
    for message, _ in finished_elements(part.stream, {"list": "message"}):
        # A list's messages come first and leave it empty. A list of anything else is refused below.
        number += message.tag != "list" or len(message) > 0
        connectors = list(enumerate(message.iterfind("connectorMessages/entry/connectorMessage")))
        for index, connector in _chosen(connectors, choice):
            pointer, where = f"document[{number}]/entry/{index}", f"message {number}, connector entry {index + 1}"
            undelivered = _undelivered(connector, choice)
            # What gets no further than the source is lost to every destination.
            destination = "" if undelivered and _id(connector) == _SOURCE else f"{VIA}{_id(connector)[:9]}"
            destination += route("channel", message.findtext("channelId") or connector.findtext("channelId", ""))
            if undelivered in NEVER_SENT:
                messages = _unsent(connector, message, part, pointer, where, intake, destination)
            elif content := _content(connector, number, choice):
                messages = _messages(content, part, pointer, where, intake, destination)
            else:
                continue
            found = True
            for record in messages:
                record.undelivered = undelivered
                yield record
        for content in _all_contents(message, f"message {number}") if intake.reads_everything else ():
            for record in _messages(content, part, "", f"message {number}", intake.reader(replace)):
                record.undelivered = "filtered"  # It is only put through the gate.
                yield record
    if number and not found:
        cause = "no message has content for the chosen connector and stage"
        raise Refusal("no_content", "", cause, "Check the `mirth` setting, and export with the content included.")


def _messages(
    content: str, part: Part, pointer: str, where: str, intake: Intake, destination: str = ""
) -> Iterator[Message]:
    """The v2 messages in one piece of content. Errors give `where`, which is how the engine counts."""
    inner = Part(part.source, part.place(pointer)[1], Stream.of(as_er7(content).encode()), codec="utf-8")
    try:
        if not HEADER.search(inner.stream.head):
            mend = 'Choose a connector and stage that hold HL7 v2, as in mirth = { connector = 0, stage = "raw" }.'
            raise Refusal("unknown_format", "", "this content is not HL7 v2", mend)
        for message in intake.reader(MessageReader).messages(inner, destination):
            message.where = ", ".join([*part.members, where])
            yield message
    except Refusal as refusal:
        raise Refusal(refusal.code, where, refusal.cause, refusal.mend) from None


def _unsent(
    connector: Element, message: Element, part: Part, pointer: str, where: str, intake: Intake, destination: str
) -> Iterator[Message]:
    """It may have been stopped before it was encoded, and any earlier stage shows whose it was.

    It need not be readable. It is read with a copy of the intake, so that it is in none of its counts.
    """
    stages = [connector.find("encoded"), connector.find("raw"), message.find("connectorMessages//raw")]
    contents = (stage.findtext("content", "") for stage in stages if stage is not None)
    with suppress(Refusal):
        yield from _messages(
            next(filter(holds_v2, contents), ""), part, pointer, where, intake.reader(replace), destination
        )


def _content(connector: Element, number: int, choice: MirthStage) -> str:
    """That of the first chosen stage that has any."""
    for stage in map(connector.find, _stages(connector, choice)):
        if stage is not None and (content := stage.findtext("content")):
            if _is_encrypted(stage):
                mend = "Export again without the Encrypt option, from a channel that stores content unencrypted."
                raise Refusal("encrypted_source", f"message {number}", "the message content is encrypted", mend)
            return content
    return ""


def _all_contents(root: Element, where: str) -> Iterator[str]:
    """The v2 in every connector, stage, response and map. Anything else that could hold a patient is refused."""
    for element in root.iter():
        content, written = element.findtext("content", "").strip(), (element.text or "").strip()
        if content and _is_encrypted(element):
            raise unchecked("encrypted content").inside(where)
        if content and element.tag == "attachment":
            raise unchecked("an attachment").inside(where)
        if content and element.tag in _MESSAGE_STAGES and not holds_v2(content):
            raise unchecked("a message that is not HL7 v2").inside(where)
        if not holds_v2(written):
            if _OTHER_RECORD.search(written):
                raise unchecked("a record that is not a whole HL7 v2 message").inside(where)
        elif written.startswith("<") and not is_v2_as_xml(written):
            # What was sent, and the response, are XML documents with a message inside.
            for inner, _ in finished_elements(Stream.of(written.encode()), {}):
                yield from _all_contents(inner, where)
        else:
            yield written


def _is_encrypted(stage: Element) -> bool:
    return stage.findtext("encrypted", "").strip() == "true"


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
    if _id(connector) != _SOURCE:
        return ("encoded",)
    return ("encoded", "raw") if choice.connector is None else ("raw",)


def _undelivered(connector: Element, choice: MirthStage) -> Undelivered | None:
    """Why it did not arrive, if it did not. That is not asked of what a connector was given."""
    if _stages(connector, choice)[0] in ("raw", "transformed"):
        return None
    status = connector.findtext("status", "").strip()
    if status in _UNSENT or _id(connector) == _SOURCE:
        return _UNSENT.get(status, "unrouted" if choice.connector is None else None)
    if status in _STILL_IN_A_DESTINATION:
        return "pending"
    # An engine that is told not to check replies marks a refused message as sent.
    return "rejected" if _NEGATIVE_ACK.search(connector.findtext("response/content", "")) else None
