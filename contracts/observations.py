"""An observation set: what was read, in canonical values."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.outcomes import Place
from contextsafe.contracts.readings import (
    Count,
    Mention,
    Reading,
    Undelivered,
    UnreadRange,
    Update,
    ValueState,
    WhenAndWhere,
)
from contextsafe.contracts.traits import EVERY_CONCEPT, Traits, has_room
from contextsafe.contracts.values import NAME, SPCU, Concept, ConceptValue, NameToUse

# A set from release 1.0.0 names its families, and does not give their traits.
_TRAITS_IN_1_0_0 = (
    Traits(family="hl7v2", is_update=True, room=EVERY_CONCEPT, result_needs_status=True),
    Traits(family="fhir", room=EVERY_CONCEPT, result_needs_status=True, stands_for_x={"Patient.gender": "other"}),
    Traits(family="table"),
)


def crossing_refusal(target: Concept, where: str) -> Refusal:
    code = "prohibited_spcu_mapping" if target == SPCU else "cross_concept_mapping"
    return Refusal(code, where, "one concept is made from another", "Bind a token only within its own concept.")


class MappingNote(Contract):
    source_concept: Concept
    target_concept: Concept
    mapping_version: Label
    profile_sha256: Sha256 | None = None
    profile_version: Label | None = None


class LocalToken(Contract):
    """A code that neither a standard nor the mapping explains."""

    facet: Text
    carrier: Text
    token: Text


class Observation(Contract):
    schema_version: Literal["contextsafe.observation/0.1.0", "contextsafe.observation/1.0.0"] = (
        "contextsafe.observation/1.0.0"
    )
    observation_id: Id
    case_id: Id
    checkpoint: Label
    concept: Concept
    value: ConceptValue
    evidence: Place
    mapping: MappingNote
    carrier: Text | None = None
    state: ValueState | None = None
    unreadable: tuple[Text, ...] | None = None
    unbound: tuple[LocalToken, ...] | None = None
    also_says: tuple[Text, ...] | None = None
    unread_range: UnreadRange | None = None

    @cached_property
    def sighting(self) -> "Sighting | None":
        """The sighting that holds it. A set that was made by other means may have none."""
        return None

    @cached_property
    def traits(self) -> Sequence[Traits]:
        """Those of its format. With no sighting to name that, those of every format of its set."""
        return [self.sighting.traits] if self.sighting else []


class SightedOrder(Contract):
    """`order_id` is the pack's, if the order matched one: by its number, or else its test.

    `is_by_number` is false if it has a number that is not the pack's, and null if it has none.
    `owner` is the case that it belongs to. `other_tests` are those of the pack that it names, and is not for.
    """

    order_id: Text | None = None
    owner: Id | None = None
    test: Text | None = None
    is_by_number: bool | None = None
    specimen_ids: tuple[Text, ...] | None = None
    other_tests: tuple[Text, ...] | None = None


class Sighting(WhenAndWhere):
    """A record of one patient or one order. It is what tells a loss from a gap.

    `other_names` are the patient's names that are not marked as the name to use.
    `sent_with` has the pack's orders that came in the same message.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__  # Two that say the same are still two.

    case_id: Id
    checkpoint: Label
    family: Label
    feed: Text = Field(alias="kind")
    carries: tuple[Text, ...]
    order: SightedOrder | None = None
    merged_with: tuple[Id, ...] = ()
    observation_ids: tuple[Id, ...]
    other_names: tuple[Observation, ...] = ()
    update: Update | None = None
    sent_with: tuple[Text, ...] | None = None
    is_void: bool | None = None
    undelivered: Undelivered | None = None
    mentions: tuple[Mention, ...] | None = None

    @cached_property
    def observations(self) -> Sequence[Observation]:
        return ()

    @cached_property
    def traits(self) -> Traits:
        return Traits(family=self.family)

    def holding(self, observations: Sequence[Observation], traits: Traits) -> Self:
        """Give it what a file lists only by name."""
        self.observations, self.traits = observations, traits
        for observation in (*observations, *self.other_names):
            observation.sighting = self
        return self

    def of(self, concept: str) -> list[Observation]:
        return [observation for observation in self.observations if observation.concept == concept]

    @property
    def names(self) -> list[tuple[Observation, NameToUse]]:
        """Every name, of whatever type."""
        observations = (*self.of(NAME), *self.other_names)
        return [(name, name.value) for name in observations if isinstance(name.value, NameToUse)]

    @property
    def event(self) -> str | None:
        """A message's type and event, such as ADT^A08."""
        return self.update.event if self.update else None

    def is_about(self, order_id: str | None) -> bool:
        """Whether it is of this order of the pack or, with None, of the patient."""
        return self.order is None if order_id is None else self.order is not None and self.order.order_id == order_id

    def place_of(self, field: str) -> Place:
        """Where a field stands in the first of its records."""
        first = self.places[0]
        return Place(source_sha256=first.source_sha256, source_pointer=first.source_pointer + field)

    @property
    def is_misfiled(self) -> bool:
        """Whether this is another case's order."""
        return self.order is not None and self.order.owner not in (None, self.case_id)

    def can_carry(self, concept: str, facet: str) -> bool:
        return has_room(self.carries, concept, facet)

    def has_a_place_for(self, concept: str, facet: str) -> bool:
        """Whether its format, or else this record, has a place for it. A table has only its columns."""
        return has_room(self.traits.room, concept, facet) or self.can_carry(concept, facet)


class ObservationSet(Contract):
    """A set without `sightings` cannot show a loss: there, no observation means no evidence."""

    schema_version: Literal[
        "contextsafe.observation-set/0.1.0", "contextsafe.observation-set/1.0.0", "contextsafe.observation-set/1.1.0"
    ] = "contextsafe.observation-set/1.1.0"
    observations: tuple[Observation, ...]
    sightings: tuple[Sighting, ...] | None = None
    traits: tuple[Traits, ...] | None = None
    counts: dict[Label, dict[Count, int]] | None = None

    @classmethod
    def of(cls, sightings: Sequence[Sighting], reading: Reading) -> "ObservationSet":
        """The set of sightings that already hold their observations. The checks below are for files."""
        observations = tuple(observation for sighting in sightings for observation in sighting.observations)
        counts = {reading.checkpoint: reading.counts}
        return cls.model_construct(
            observations=observations, sightings=tuple(sightings), traits=reading.traits, counts=counts
        )

    @model_validator(mode="after")
    def _stays_in_its_concepts(self) -> Self:
        other_names = (name for sighting in self.sightings or () for name in sighting.other_names)
        for observation in (*self.observations, *other_names):
            note = observation.mapping
            if note.source_concept != note.target_concept:
                raise crossing_refusal(note.target_concept, "mapping")
            if note.target_concept != observation.concept:
                raise crossing_refusal(observation.concept, "mapping")
        return self

    @model_validator(mode="after")
    def _give_sightings_their_observations(self) -> Self:
        by_id = {observation.observation_id: observation for observation in self.observations}
        if len(by_id) != len(self.observations):
            raise ValueError("two observations have the same observation_id")
        by_family = {traits.family: traits for traits in self.traits or _TRAITS_IN_1_0_0}
        if self.sightings is None:
            for observation in self.observations:
                observation.traits = list(by_family.values())
            return self
        if by_id.keys() != {listed for sighting in self.sightings for listed in sighting.observation_ids}:
            raise ValueError("the sightings must list exactly the observations of the set")
        for sighting in self.sightings:
            if sighting.family not in by_family:
                raise ValueError("a sighting's family is not among the set's traits")
            sighting.holding([by_id[listed] for listed in sighting.observation_ids], by_family[sighting.family])
        return self
