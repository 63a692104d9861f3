"""What was read at a boundary: values as the source wrote them, where they stood, and in what order.

Readers make values and contents in bulk and use them as keys, so those are plain frozen dataclasses.
An alias is the key that a field has in boundaries/<name>.json.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from contextsafe.contracts.base import Contract, Id, Label, Sha256
from contextsafe.contracts.outcomes import Place
from contextsafe.contracts.traits import Traits
from contextsafe.contracts.values import Bounds, CodedConcept, Concept

Count = Literal[
    "records",
    "other_patients",
    "unlisted_test_patients",
    "without_patient",
    "other_message_types",
    "before_since",
    "invalid_resources",
    "missing_parts",
    "shared_identifiers",
    "unread_sheets",
]
# `cleared` by `""`, `deleted` by an action code, or `ended` by being marked old.
ValueState = Literal["cleared", "deleted", "ended"]
# `rejected` by a negative ACK, `failed` in the engine, `pending` in a queue or on hold, or `filtered` on the way.
# One that is `unrouted` shows no destination, which means something only if others do.
Undelivered = Literal["rejected", "failed", "pending", "filtered", "unrouted"]
# Such a record never left the engine. It shows only whose it was, and which orders it held.
NEVER_SENT: tuple[Undelivered, ...] = ("failed", "filtered")
MentionKind = Literal[
    "name_part",
    "display_name",
    "narrative",
    "note",
    "title",
    "escaped_name",
    "family_name",
    "birth_date",
    "invalid_code",
]

# Stands for a name that is not the pack's, in a record with nothing to show that it is a test patient's own.
WITHHELD_NAME = "(another name)"
# The feed of what a search for leaks has found.
UNREAD_FIELDS = "unread field"
# In a feed's name, this stands between the type of message and its destination.
VIA = " via "
# After this mark, a feed as it is read has a checksum of the receiver or channel. Names are not taken.
ROUTE_MARK = "#"


@dataclass(frozen=True, slots=True)
class RawValue:
    """One value as the source wrote it. `carrier` names its field, and `field` locates that within its record.

    `unreadable` names the facets that are there but make no sense.
    `also_says` has the known meanings of its text and its alternate codes, where those may not be the code's own.
    """

    concept: Concept
    carrier: str
    field: str
    written: Annotated[str | None, Field(alias="code")] = None
    state: ValueState | None = None
    start: str | None = None
    end: str | None = None
    unreadable: tuple[str, ...] | None = None
    also_says: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class RawCode(RawValue):
    """A recorded sex has a `context` and a `source`. An SPCU has the codes of its `support`."""

    concept: CodedConcept
    system: str | None = None
    context: str | None = None
    source: str | None = None
    support: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class RawName(RawValue):
    """A given name. `use` is usual, customary, legal, old, nickname, other, or None for an untyped name."""

    concept: Literal["name_to_use"]
    use: Annotated[str | None, Field(alias="context")] = None


@dataclass(frozen=True, slots=True)
class UnreadRange:
    """Of a reference range that cannot be parsed: the ranges that it begins with, and the numbers in it."""

    begins_with: tuple[Bounds, ...] = ()
    numbers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RawResult(RawValue):
    concept: Literal["lab_result"]
    analytes: tuple[str, ...] | None = None
    unit: str | None = None
    ranges: tuple[Bounds, ...] | None = None
    unread_range: UnreadRange | None = None
    flag: str | None = None
    status: str | None = None
    specimens: tuple[str, ...] | None = None


AnyRawValue = Annotated[RawCode | RawName | RawResult, Field(discriminator="concept")]


@dataclass(frozen=True, slots=True)
class OrderKey:
    """How a record names an order. `owner` is set where the source files it under another case.

    `also_named` has the tests that its text or its report names. `lacks_a_number` is set if no placer's number came.
    """

    ids: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    owner: str | None = None
    specimens: tuple[str, ...] = ()
    also_named: tuple[str, ...] = ()
    lacks_a_number: bool = False


@dataclass(frozen=True, slots=True)
class Mention:
    """What a record says beside its values. `words` are the pack's own names or a title, and never other text.

    A family name or a birth date is mentioned only if it is not the case's. `end` is the last day of its name.
    A code that the format does not allow has the `concept` that it belongs to.
    """

    kind: MentionKind
    carrier: str
    field: str
    words: tuple[str, ...] = ()
    end: str | None = None
    concept: Concept | None = None


@dataclass(frozen=True, slots=True)
class Update:
    """What a message does to what its receiver holds.

    One that `is_whole` replaces all of it. Another `replaces` only what these carriers held.
    One that `is_only_a_status` of an order does not place that order.
    """

    event: str
    is_whole: bool = False
    replaces: tuple[str, ...] = ()
    is_only_a_status: bool = False


@dataclass(frozen=True, slots=True)
class Content:
    """What a record says of its patient, or of one of that patient's orders. Resends have equal contents.

    `carries` lists what the record has room for. `merged_with` lists the other cases whose identifiers it bears.
    `sent_with` lists the orders of the same message. `is_void` marks a cancelled order or a retired patient.
    A format leaves the case, the family and the feed to the scan, which also adds mentions.
    """

    carries: tuple[str, ...]
    values: Annotated[tuple[AnyRawValue, ...], Field(alias="tokens")]
    order: OrderKey | None = None
    merged_with: tuple[str, ...] = ()
    update: Update | None = None
    sent_with: tuple[OrderKey, ...] = ()
    is_void: bool = False
    case_id: str = ""
    family: str = ""
    feed: Annotated[str, Field(alias="kind")] = ""
    undelivered: Undelivered | None = None
    mentions: tuple[Mention, ...] = ()


class LastRecord(Contract):
    """Where the newest of some equal records stands. Within one patient's feed, a later place has a higher `rank`."""

    source_sha256: Sha256
    rank: int


class RecordRun(Contract):
    """Equal records that follow each other. `position` counts the runs of one patient in one feed, from 1.

    `sent` and `place` are those of the first of them.
    """

    position: int
    count: int
    sent: datetime | None = None
    place: Place


class WhenAndWhere(Contract):
    """Of equal records: how many there are, their newest times, their first few places, and their order."""

    count: int
    sent: datetime | None = None
    reported: datetime | None = None
    places: tuple[Place, ...]
    runs: tuple[RecordRun, ...] | None = None
    last: LastRecord | None = None


class RawSighting(WhenAndWhere):
    content: Content = Field(alias="statement")


class SourceSummary(Contract):
    sha256: Sha256
    formats: tuple[str, ...]
    has_test_patients: bool = False


class Reading(Contract):
    schema_version: Literal["contextsafe.reading/1.1.0"] = "contextsafe.reading/1.1.0"
    checkpoint: Label
    sources: tuple[SourceSummary, ...]
    traits: tuple[Traits, ...]
    counts: dict[Count, int]
    sightings: tuple[RawSighting, ...]

    @property
    def case_ids(self) -> set[Id]:
        return {sighting.content.case_id for sighting in self.sightings}
