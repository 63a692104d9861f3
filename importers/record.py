"""What every format yields."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from contextsafe.contracts.readings import Content, Mention, Undelivered

LEFT_OUT = "..."


class Identifier(NamedTuple):
    value: str
    authorities: tuple[str, ...] = ()


class Name(NamedTuple):
    """Where a source has the name in one piece, both `family` and `given` are that piece.

    `use` is that of a `RawName`, and `end` its last day. `shown` is its display text. `other_parts` are the rest,
    such as a middle name. `carrier` and `pointer` say where it stands.
    """

    family: str
    given: str
    use: str | None = None
    title: str = ""
    other_parts: str = ""
    shown: str = ""
    end: str | None = None
    carrier: str = ""
    pointer: str = ""
    is_alias: bool = False

    @property
    def is_shown(self) -> bool:
        """An alias is kept for searching, and an old name is history. No receiver shows those."""
        return not self.is_alias and self.use != "old"


class Field(NamedTuple):
    """A piece of a record's text. `name` is written as under `fields`, and `pointer` locates it in the record.

    `is_anothers` marks what describes someone else, such as a next of kin. `label` is the heading or the question
    that the text stands under.
    """

    name: str
    pointer: str
    text: str
    is_anothers: bool = False
    label: str = ""


class Patient(NamedTuple):
    """Whose record it is, as written. `server_id` is a server's own number for the record."""

    identifiers: tuple[Identifier, ...]
    names: tuple[Name, ...] = ()
    birth_date: Field | None = None
    server_id: str = ""


class Record:
    """One message, resource or row, about one patient. Each format has a subclass.

    Only a test patient's record is asked for its contents, so a format takes those apart no sooner.
    """

    # The hash of its file, and a pointer such as message[3].
    place: tuple[str, str]
    patient: Patient
    # One type of record to one destination.
    feed: str
    sent: datetime | None = None
    undelivered: Undelivered | None = None
    # What a reply to it will quote.
    control_id = ""
    # What its narratives and notes mention. They differ from one resend to the next, so they are in no content.
    prose: tuple[Mention, ...] = ()
    # A message's type and event, which `message_types` chooses by.
    message_type: tuple[str, str] | None = None
    # For errors: the field that marks it as production, if one does, and the one with its identifiers.
    production_field = ""
    identifier_field = ""

    def contents(self) -> tuple[Content, ...]:
        """What it says of the patient and of each order. Giving resends the same tuple spares the scan work."""
        return ()

    def reported(self, index: int) -> datetime | None:
        """When the results in its content of this index were reported."""
        return None

    def text(self) -> Iterable[Field]:
        """All of its text, field by field. It is searched for leaks, and none of it is stored."""
        return ()

    def spare_text(self) -> Iterable[Field]:
        """The fields where a site may put values of its own. `inspect` looks at these."""
        return self.text()

    def quote(self, pointer: str, carrier: str) -> str:
        """The source of the value that was read at this field. It shows nothing that was not taken."""
        return "; ".join(f"{field.name}: {field.text}" for field in self.text() if field.pointer == pointer)

    def outline(self) -> str:
        """What it is made of, without any value. This is shown where a value is lacking."""
        return ""

    @cached_property
    def where(self) -> str:
        """Its place in its file, for an error: "sheet 1, row 2"."""
        return re.sub(r"\[([0-9]+)\](/?)", lambda step: f" {step[1]}{step[2] and ', '}", self.place[1])
