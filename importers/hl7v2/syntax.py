"""Turn one message's bytes into segments, and its fields into text."""

import re
from dataclasses import dataclass
from functools import lru_cache

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.text import to_text
from contextsafe.importers.raw_values import Coded

_CHARSETS = {
    **dict.fromkeys(("UNICODE UTF-8", "UTF-8", "UTF8"), "utf-8"),
    **{f"8859/{part}": f"iso8859-{part}" for part in (*range(2, 10), 15)},
    "8859/1": "cp1252",
    "GB 18030-2000": "gb18030",
    "KS X 1001": "euc-kr",
    "BIG-5": "big5",
}
# A segment with fewer fields than this may go on in the next line.
_FEWEST_FIELDS = {"MSH": 11, "PID": 5, "GSP": 5, "GSR": 4, "GSC": 6, "OBR": 4, "OBX": 11, "SPM": 4}
_LOG_TIME = re.compile(r"[^|]{0,30}[0-9]{2}:[0-9]{2}:[0-9]{2}")
_MOST_HEADER_FIELDS = 20
_NO_SUCH_DELIMITER = "\uffff"


@dataclass(frozen=True, eq=False)
class Syntax:
    """The delimiters and the character set that a message declares."""

    field: str
    component: str
    repeat: str
    escape: str
    subcomponent: str
    codec: str | None
    segment_line: re.Pattern[str]
    # Finds a line that is neither empty nor a segment.
    other_line: re.Pattern[str]

    def decode(self, content: bytes) -> str:
        # Bytes that contradict the declared set are damage that a receiver would show, so they stay visible.
        return content.decode(self.codec, "replace") if self.codec else to_text(content)

    def repeats(self, field: str) -> list[str]:
        return field.split(self.repeat) if field else []

    def components(self, field: str, count: int) -> list[str]:
        """The first repeat's components, numbered from 1 as HL7 numbers them."""
        found = field.partition(self.repeat)[0].split(self.component)
        return ["", *found, *[""] * (count - len(found))]

    def text(self, field: str, component: int = 1, subcomponent: int = 1) -> str:
        pieces = self.components(field, component)[component].split(self.subcomponent)
        return self.unescape(pieces[subcomponent - 1]).strip() if subcomponent <= len(pieces) else ""

    @lru_cache(maxsize=2048)  # noqa: B019  The few syntaxes live as long as the process anyway.
    def coded(self, field: str) -> Coded:
        parts = [self.unescape(part).strip() for part in self.components(field, 20)]
        triples = ((1, 3, 14), (4, 6, 17), (10, 12, 20))
        codings = tuple((parts[code], parts[system] or parts[oid]) for code, system, oid in triples if parts[code])
        text, *other_texts = list(filter(None, (parts[2], parts[9], parts[5], parts[11]))) or [""]
        return Coded(codings, text, tuple(other_texts))

    def unescape(self, text: str) -> str:
        if self.escape not in text:
            return text
        mark = re.escape(self.escape)
        return re.sub(f"{mark}([^{mark}]*){mark}", self._escaped, text)

    def _escaped(self, match: re.Match[str]) -> str:
        code = match[1]
        plain = {
            "F": self.field,
            "S": self.component,
            "T": self.subcomponent,
            "R": self.repeat,
            "E": self.escape,
        }
        if code in plain:
            return plain[code]
        if re.fullmatch(r"X(?:[0-9A-Fa-f]{2})+", code):
            return self.decode(bytes.fromhex(code[1:]))
        if code.startswith("."):
            return " "
        return {"P": "#", "H": "", "N": ""}.get(code, match[0])


@lru_cache(maxsize=256)
def syntax_of(field: str, declared: str, charset: str) -> Syntax:
    marks = list(dict.fromkeys(declared))  # Some senders double the backslash.
    if marks[2:] == ["&"]:  # Others lose it.
        marks.insert(2, _NO_SUCH_DELIMITER)
    component, repeat, escape, subcomponent = (marks + [_NO_SUCH_DELIMITER] * 4)[:4]
    codec = _CHARSETS.get(charset.partition(repeat)[0].strip().upper())
    line = re.compile(rf"[A-Z][A-Z0-9]{{2}}(?:{re.escape(field)}|$)")
    other_line = re.compile(rf"\r(?![A-Z][A-Z0-9]{{2}}(?:{re.escape(field)}|\r|$)|\r|$)")
    return Syntax(field, component, repeat, escape, subcomponent, codec, line, other_line)


_WRITTEN_LINE_END = re.compile(rb"(?i:<CR>|<LF>|<0x0D>|\\r|\\n|#015|\^M)+(?=[A-Z][A-Z0-9]{2}\||\s|$)")


def split_message(raw: bytes, codec: str | None, *, ends_file: bool, length_prefixed: bool) -> tuple[Syntax, list[str]]:
    """`raw` runs from one MSH to the next, so it may end with framing or with the next log line's start."""
    first = _first_line(raw)
    if b"PID|" in first:  # Some logs spell out the line ends.
        raw = _WRITTEN_LINE_END.sub(b"\r", raw)
        first = _first_line(raw)
        if b"PID|" in first and first.count(b"|") > _MOST_HEADER_FIELDS:
            cause = "the message's segments are not on lines of their own"
            raise Refusal("malformed_message", "", cause, "Export it with its line ends.")
    separator = chr(raw[3])
    header = first.decode("latin-1").split(separator, 18)
    syntax = syntax_of(separator, header[1], codec or (header[17] if len(header) > 17 else ""))
    if length_prefixed and not ends_file and raw[-10:].isdigit():
        raw = raw[:-10]
    body = raw.partition(b"\x1c")[0]
    text = syntax.decode(body).rstrip("\ufeff\x1a").replace("\n", "\r")
    lines = list(filter(None, text.split("\r")))
    return syntax, _without_log_text(lines, syntax) if syntax.other_line.search(text) else lines


def _first_line(raw: bytes) -> bytes:
    return raw.partition(b"\r")[0].partition(b"\n")[0]


def _without_log_text(lines: list[str], syntax: Syntax) -> list[str]:
    """Drop a log's own lines and prefixes, and mend a segment that has a line break inside a field."""
    lines = [line.lstrip(" \t\ufeff\x0b") for line in lines]
    # Among bare segments, a log line that quotes one is only talking about it.
    if not any(syntax.segment_line.match(line) and syntax.field in line for line in lines[1:]):
        prefixed = re.compile(rf"(?<![^\s\]])[A-Z][A-Z0-9]{{2}}{re.escape(syntax.field)}")
        lines = [line[match.start() :] if (match := prefixed.search(line)) else line for line in lines]
    last_segment = max(index for index, line in enumerate(lines) if not index or syntax.segment_line.match(line))
    segments = [[lines[0]]]
    fields = lines[0].count(syntax.field)
    for index, line in enumerate(lines[1:], 1):
        unfinished = fields < _FEWEST_FIELDS.get(segments[-1][0][:3], 0)
        if syntax.segment_line.match(line):
            segments.append([line])
            fields = line.count(syntax.field)
        elif fields and syntax.field in line and (unfinished or index < last_segment) and not _LOG_TIME.match(line):
            segments[-1].append(line)
            fields += line.count(syntax.field)
    return ["".join(pieces) for pieces in segments]
