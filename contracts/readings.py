"""What was read at a boundary: the source's own tokens and where they stood, before any mapping.

Readers make these by the hundred thousand and use them as keys, so they are plain frozen dataclasses.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from contextsafe.contracts.base import Contract, Id, Label, Sha256
from contextsafe.contracts.outcomes import Evidence
from contextsafe.contracts.values import Bounds, Concept

Family = Literal["hl7v2", "fhir", "table"]

Count = Literal[
    "records",
    "other_patients",
    "unlisted_test_patients",
    "without_patient",
    "other_message_types",
    "before_since",
    "invalid_resources",
    "missing_parts",
]


@dataclass(frozen=True, slots=True)
class Token:
    """One value as the source wrote it. `field` locates it within its record.

    A name's `context` is its use. A lab result's `code` is its number.
    `state`: `cleared` by `""`, `deleted` by an action code, or `ended` by being marked old.
    `unreadable` names the facets that are there but make no sense.
    """

    concept: Concept
    carrier: str
    field: str
    code: str | None = None
    system: str | None = None
    is_text: bool | None = None
    state: Literal["cleared", "deleted", "ended"] | None = None
    start: str | None = None
    end: str | None = None
    context: str | None = None
    source: str | None = None
    support: tuple[str, ...] | None = None
    analytes: tuple[str, ...] | None = None
    unit: str | None = None
    ranges: tuple[Bounds, ...] | None = None
    flag: str | None = None
    status: str | None = None
    specimens: tuple[str, ...] | None = None
    unreadable: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class OrderKey:
    """How a record names an order. `owner` is set where the source files it under another case."""

    ids: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    owner: str | None = None


@dataclass(frozen=True, slots=True)
class Statement:
    """What one record says of one patient, or of one of that patient's orders.

    `kind` is a v2 message type, a FHIR resource type, or `row`.
    `carries` lists what the record has room for, as `concept.facet` or `concept.*`.
    `merged_with` lists the other cases whose identifiers it bears.
    """

    case_id: str
    family: Family
    kind: str
    carries: tuple[str, ...]
    tokens: tuple[Token, ...]
    order: OrderKey | None = None
    merged_with: tuple[str, ...] = ()


class RawSighting(Contract):
    """Identical statements, stored once: how many, the newest times, and the first few places."""

    statement: Statement
    count: int
    sent: datetime | None = None
    reported: datetime | None = None
    places: tuple[Evidence, ...]


class SourceSummary(Contract):
    sha256: Sha256
    formats: tuple[str, ...]


class Reading(Contract):
    schema_version: Literal["contextsafe.reading/1.0.0"] = "contextsafe.reading/1.0.0"
    checkpoint: Label
    sources: tuple[SourceSummary, ...]
    counts: dict[Count, int]
    sightings: tuple[RawSighting, ...]

    @property
    def case_ids(self) -> set[Id]:
        return {sighting.statement.case_id for sighting in self.sightings}
