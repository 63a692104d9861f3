"""FHIR JSON in bounded memory: NDJSON line by line, and anything else entry by entry."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from contextsafe.contracts.canonical import STRICT_JSON, RepeatedKeyError
from contextsafe.contracts.documents import json_refusal
from contextsafe.contracts.text import to_text
from contextsafe.importers.fhir.entries import Entry, bundle_entries, document_entries
from contextsafe.importers.selection import Selector
from contextsafe.importers.streams import BLOCK_BYTES, MAX_RECORD_BYTES, Stream, too_large

# A JSON escape could spell any ASCII letter of an identifier.
HIDING_ESCAPES = tuple(b"\\u00%d" % digit for digit in range(2, 8))

_ONE_PER_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[^\n]*\}[ \t\r]*\n\s*\{")
_LINE_END = re.compile(rb"\n")
_PATIENT = re.compile(rb'"resourceType"\s*:\s*"Patient"')
_SPACE = re.compile(r"[\s\ufeff]*")
_LONGEST_LITERAL = 16


def is_one_per_line(head: bytes) -> bool:
    return bool(_ONE_PER_LINE.match(head))


def json_entries(
    stream: Stream,
    selector: Selector,
    passed_over: Callable[[int], None] | None,
    is_read: Callable[[str], bool] = lambda pointer: False,
) -> Iterator[Entry]:
    """`passed_over` hears how many Patients were in the lines that `selector` left out.

    `is_read` says of a line that it need not be decoded again.
    """
    if is_one_per_line(stream.head):
        return _line_entries(stream, selector, passed_over, is_read)
    return _Scanner(stream).entries()


def _line_entries(
    stream: Stream, selector: Selector, passed_over: Callable[[int], None] | None, is_read: Callable[[str], bool]
) -> Iterator[Entry]:
    before = 0
    for block in stream.blocks(lambda data: data.rfind(b"\n") + 1):
        ends = [match.end() for match in _LINE_END.finditer(block)]
        starts = [0, *ends[:-1]]
        # A last line with no line end is always decoded, because it shows whether the file is whole.
        lines = {i: block[starts[i] : ends[i]] for i in selector.select(block, starts)} if ends else {0: block}
        if passed_over:
            passed_over(len(_PATIENT.findall(block)) - sum(len(_PATIENT.findall(line)) for line in lines.values()))
        for index, line in lines.items():
            number = before + index + 1
            pointer = f"line[{number}]"
            if not line.isspace() and not is_read(pointer):
                try:
                    document = STRICT_JSON.decode(to_text(line))
                except (ValueError, RecursionError) as error:
                    raise json_refusal(error, with_line=False).inside(f"line {number}") from None
                yield from document_entries(document, pointer)
        before += len(ends)


class _Scanner:
    """Decodes one value at a time from a sliding buffer."""

    def __init__(self, stream: Stream) -> None:
        self._blocks = stream.text(after=b",}")
        self._text = ""
        self._at = self._lines_before = 0

    def entries(self) -> Iterator[Entry]:
        try:
            number = 0
            while mark := self._next_mark():
                number += 1
                pointer = f"document[{number}]" if number > 1 else ""
                for index in self._items("]") if mark == "[" else [None]:
                    yield from self._resource(pointer if index is None else f"{pointer}/{index}")
        except (ValueError, RecursionError) as error:
            line = self._lines_before + self._text.count("\n", 0, getattr(error, "pos", self._at)) + 1
            raise json_refusal(error, with_line=False).inside(f"line {line}") from None

    def _resource(self, pointer: str) -> Iterator[Entry]:
        if self._next_mark() != "{":
            raise ValueError
        fields: dict[str, Any] = {}
        for _ in self._items("}"):
            key = self._value()
            if not isinstance(key, str):
                raise ValueError
            if key in fields:
                raise RepeatedKeyError
            self._expect(":")
            if key == "entry" and self._next_mark() == "[":
                fields[key] = []
                for position in self._items("]"):
                    yield from bundle_entries(self._value(), pointer, position)
            else:
                fields[key] = self._value()
        yield from document_entries(fields, pointer)

    def _items(self, closer: str) -> Iterator[int]:
        """Step through the array or object that starts here. The caller reads each item."""
        self._at += 1
        if self._next_mark() == closer:
            self._at += 1
            return
        index = 0
        while True:
            yield index
            index += 1
            if self._expect("," + closer) == closer:
                return

    def _expect(self, marks: str) -> str:
        mark = self._next_mark()
        if not mark or mark not in marks:
            raise ValueError
        self._at += 1
        return mark

    def _next_mark(self) -> str:
        mark = self._text[self._at : self._at + 1]
        if " " < mark <= "~":
            return mark
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._refill():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        self._next_mark()
        while True:
            try:
                value, self._at = STRICT_JSON.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                ran_out = error.pos > len(self._text) - _LONGEST_LITERAL or error.msg.startswith("Unterminated")
                if not (ran_out and self._refill()):
                    raise
            else:
                return value

    def _refill(self) -> bool:
        """At least double what is unread, so that a large value is not decoded over and over."""
        unread = self._text[self._at :]
        if len(unread) > MAX_RECORD_BYTES:
            raise too_large("one resource")
        more = next(self._blocks, "")
        while more and BLOCK_BYTES < len(unread) > len(more) and (block := next(self._blocks, "")):
            more += block
        if more:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text, self._at = unread + more, 0
        return bool(more)
