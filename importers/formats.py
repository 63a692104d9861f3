"""The table of formats, and what each one's module provides."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from contextsafe.contracts.traits import Traits
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Record
from contextsafe.importers.streams import Part, Source

# For a format's `linked_records`: applies a reader to each of its own parts of these files.
EachPart = Callable[[Sequence[Source], Callable[[Part], Iterable[Record]]], Iterator[Record]]


class Format(Protocol):
    """A format's module. It may have two more functions.

    `linked_records(sources, each_part, intake)`, if records refer to each other: `run` then reads all files together.
    `guess_fields(part, intake)`, for `inspect`: entries for `fields` that would say whose each record is.
    """

    TRAITS: Traits

    def recognise(self, head: bytes, intake: Intake) -> bool:
        """Whether a file that starts with these bytes has this format."""

    def records(self, part: Part, intake: Intake) -> Iterator[Record]:
        """The records of a file, in order. One that cannot be a test patient's may be counted instead."""


class FormatRow(NamedTuple):
    """A module is imported only for a file that starts with its pattern."""

    module: str
    starts_with: re.Pattern[bytes] = re.compile(b"")


_JSON = re.compile(rb'(?:\[\s*)?\{\s*(?:["}]|$)|\[\s*\]\s*$')
_XML = re.compile(b"<")

# The first that recognises a file reads it.
FORMATS = {
    "xlsx": FormatRow(".tables.workbook", re.compile(rb"PK\x03\x04")),
    "canonical-json": FormatRow(".tables.envelope", _JSON),
    "lis-json": FormatRow(".tables.json_rows", _JSON),
    "fhir-r4-json": FormatRow(".fhir.reader", _JSON),
    "fhir-r4-xml": FormatRow(".fhir.reader", _XML),
    "mirth-xml": FormatRow(".hl7v2.mirth", _XML),
    "hl7v2-er7": FormatRow(".hl7v2.reader"),
    "csv": FormatRow(".tables.delimited"),
    "lis-csv": FormatRow(".tables.delimited"),
}


@cache
def format_named(name: str) -> Format:
    return cast(Format, import_module(FORMATS[name].module, __package__))


def recognise(head: bytes, intake: Intake) -> str | None:
    """The format that the settings name, or else the first that claims these bytes."""
    if intake.settings.format:
        return intake.settings.format
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    for name, row in FORMATS.items():
        if row.starts_with.match(start) and format_named(name).recognise(head, intake):
            return name
    return None
