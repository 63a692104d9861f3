"""Find the messages in a file, whatever surrounds them: batches, MLLP, length prefixes or log lines."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from contextsafe.importers.hl7v2.endings import may_be_cut
from contextsafe.importers.streams import Stream, cut_short, may_be_cut_short, unknown_format

# Group 1 is set for any header but the usual one.
HEADER = re.compile(rb"MSH(?:\|\^~\\&#?\||([^\w\s])(?!\1)([^\w\s])(?!\1|\2)[^\w\s]{1,4}?\1)")
PATIENT_SEGMENT = re.compile(rb"PID(?<=\sPID)[^\w\s.\[-]")

_LENGTH_PREFIX = re.compile(rb"(?:\A|[\r\n])([0-9]{10})\Z")
_BATCH_HEADER = re.compile(rb"(?:\A|[\r\n\x0b\xbf])([FB])HS[^\w\s]{4}")
_BATCH_TRAILER = re.compile(rb"TS(?<=[\r\n\x0b]([FB])TS)(?:[^\w\s]([0-9]{0,9})|\s|\Z)")
_CUT_HEADER = re.compile(rb"(?:\A|[\r\n\x0b])M(?:S(?:H[^\w\s]{0,6})?)?\Z")
_STRAY_SEGMENT = re.compile(rb"(?:\A|[\r\n])(?:PID|OBX|OBR|GSP|GSR|GSC)\|")
_MESSAGES_COMPARED = 50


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
        lead = before_last = last = b""
        recent: list[bytes] = []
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
                last = data[starts[-1] :]
                if not self._stream.at_end:
                    recent = [data[start:end] for start, end in pairwise([*starts[-_MESSAGES_COMPARED:], len(data)])]
                elif self._is_open(before_last, last) and may_be_cut(last, recent):
                    raise may_be_cut_short("message", f"message {count + len(starts)}")
                unusual = [index for index, match in enumerate(matches) if match.lastindex]
                yield Block(data, starts, unusual, count, self._stream.at_end)
                count += len(starts)
        self._check_end(lead, before_last, last, count)

    def _is_open(self, before_last: bytes, last: bytes) -> bool:
        """Whether no line end, container, trailer or length shows where the last message ends."""
        if self._stream.is_whole or last.endswith((b"\r", b"\n")) or _BATCH_TRAILER.search(last):
            return False
        return not (self.length_prefixed and before_last[-10:].isdigit() and int(before_last[-10:]) <= len(last))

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


def _start_of_last_message(data: bytes) -> int:
    position = len(data)
    while (position := data.rfind(b"MSH", 0, position)) > 0:
        if HEADER.match(data, position):
            return position
    return 0
