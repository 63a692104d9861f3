"""Find the messages in a file, whatever surrounds them: batches, MLLP, length prefixes or log lines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from contextsafe.importers.streams import Stream, cut_short, unknown_format

# Group 1 is set for any header but the usual one.
HEADER = re.compile(rb"MSH(?:\|\^~\\&#?\||([^\w\s])(?!\1)([^\w\s])(?!\1|\2)[^\w\s]{1,4}?\1)")
PATIENT_SEGMENT = re.compile(rb"PID(?<=\sPID)[^\w\s.\[-]")

_LENGTH_PREFIX = re.compile(rb"(?:\A|[\r\n])([0-9]{10})\Z")
_BATCH_HEADER = re.compile(rb"(?:\A|[\r\n\x0b\xbf])([FB])HS[^\w\s]{4}")
_BATCH_TRAILER = re.compile(rb"TS(?<=[\r\n\x0b]([FB])TS)(?:[^\w\s]([0-9]{0,9})|\s|\Z)")
_CUT_HEADER = re.compile(rb"(?:\A|[\r\n\x0b])M(?:S(?:H[^\w\s]{0,6})?)?\Z")
_STRAY_SEGMENT = re.compile(rb"(?:\A|[\r\n])(?:PID|OBX|OBR|GSP|GSR|GSC)\|")
_SEGMENT = re.compile(rb"(?:\A|(?<=[\r\n]))[A-Z][A-Z0-9]{2}\|[^\r\n]*")
_MESSAGES_COMPARED = 50
_MESSAGES_THAT_MAKE_A_HABIT = 2
_JUDGED = (b"PID", b"GSP", b"GSR", b"GSC", b"OBX", b"SPM")


class Block(NamedTuple):
    """Whole messages. `unusual` are those with delimiters of their own; `before` counts earlier messages."""

    data: bytes
    starts: list[int]
    unusual: list[int]
    before: int
    is_last: bool


class Frames:
    """Iterate for the blocks. Afterwards `lacks_messages` says whether a batch promised more than it held."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.length_prefixed = False
        self.lacks_messages = False

    def __iter__(self) -> Iterator[Block]:
        lead = before_last = last = recent = b""
        count = 0
        for data in self._stream.blocks(_start_of_last_message):
            matches = list(HEADER.finditer(data))
            starts = [match.start() for match in matches]
            if not count:
                lead += data[: starts[0]] if starts else data
                self.length_prefixed = bool(starts and _LENGTH_PREFIX.search(lead[-16:].lstrip(b"\xef\xbb\xbf")))
                if starts and _STRAY_SEGMENT.search(lead):
                    raise cut_short("segments come before the first MSH")
            if starts:
                before_last = (last or lead)[-16:] if len(starts) == 1 else data[: starts[-1]][-16:]
                if not self._stream.at_end:
                    recent = data[starts[max(len(starts) - _MESSAGES_COMPARED, 0)] :]
                last = data[starts[-1] :]
                unusual = [index for index, match in enumerate(matches) if match.lastindex]
                yield Block(data, starts, unusual, count, self._stream.at_end)
                count += len(starts)
        self._check_end(lead, before_last, last, count)
        if last[-1:].strip(b"\r\n\x1c\x1a") and _stops_short(last, recent):
            cause = "its last message stops where the others go on (if it is whole, end it with a line end)"
            raise cut_short(cause, f"message {count}")

    def _check_end(self, lead: bytes, before_last: bytes, last: bytes, count: int) -> None:
        opened = set(_BATCH_HEADER.findall(lead))
        if _CUT_HEADER.search((last or lead)[-16:]):
            raise cut_short("it ends inside an MSH segment", f"message {count + 1}")
        if not count and not opened and lead.strip(b"\xef\xbb\xbf \t\r\n"):
            raise unknown_format()
        trailers = dict(_BATCH_TRAILER.findall(last or lead))
        if opened and not trailers:
            raise cut_short("its batch has no trailer")
        self.lacks_messages = int(trailers.get(b"B") or 0) > count
        if before_last.endswith(b"\x0b") and b"\x1c" not in last:
            raise cut_short("the last MLLP frame is not closed", f"message {count}")
        # Converting line ends can shorten a message by one byte a segment.
        slack = last.count(b"\r") + last.count(b"\n") + 12
        if self.length_prefixed and before_last[-10:].isdigit() and int(before_last[-10:]) > len(last) + slack:
            raise cut_short("the last message is shorter than its length prefix", f"message {count}")


def _stops_short(last: bytes, recent: bytes) -> bool:
    """With no final line end, the messages of the same type before it show where the last should have stopped."""
    ours, *others = map(_SEGMENT.findall, (last, *re.split(rb"(?=MSH\|\^)", recent)))
    if not ours or not last.endswith(ours[-1]):
        return False
    alike = [other for other in others if other and other[0].split(b"|")[8:9] == ours[0].split(b"|")[8:9]]
    endings = {message[-1][:3] for message in alike}
    if len(ours) == 1 or (len(alike) >= _MESSAGES_THAT_MAKE_A_HABIT and endings.isdisjoint(s[:3] for s in ours)):
        return bool(others[1:])
    # Or it ends with half of a field that another has whole.
    begun, _, tail = ours[-1].rpartition(b"|")
    same_kind = (line.split(b"|") for message in alike for line in message if line[:3] == begun[:3])
    wholes = {fields[ours[-1].count(b"|")] for fields in same_kind if len(fields) > ours[-1].count(b"|")}
    is_half = bool(tail) and tail not in wholes and any(whole.startswith(tail) for whole in wholes)
    return is_half and begun[:3] in _JUDGED


def _start_of_last_message(data: bytes) -> int:
    position = len(data)
    while (position := data.rfind(b"MSH", 0, position)) > 0:
        if HEADER.match(data, position):
            return position
    return 0
