"""An observation set: what was read, in canonical values."""

from datetime import datetime
from typing import Literal, Self

from pydantic import model_validator

from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.outcomes import Evidence
from contextsafe.contracts.readings import Count, Family
from contextsafe.contracts.values import SPCU, Concept, ConceptValue


def crossing_refusal(target: Concept, where: str) -> Refusal:
    code = "prohibited_spcu_mapping" if target == SPCU else "cross_concept_mapping"
    return Refusal(code, where, "one concept is made from another", "Bind a token only within its own concept.")


class MappingNote(Contract):
    source_concept: Concept
    target_concept: Concept
    mapping_version: Label
    profile_sha256: Sha256 | None = None
    profile_version: Label | None = None

    @model_validator(mode="after")
    def _stays_in_its_concept(self) -> Self:
        if self.source_concept != self.target_concept:
            raise crossing_refusal(self.target_concept, "mapping")
        return self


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
    evidence: Evidence
    mapping: MappingNote
    carrier: Text | None = None
    state: Literal["cleared", "deleted", "ended"] | None = None
    unreadable: tuple[Text, ...] | None = None
    unbound: tuple[LocalToken, ...] | None = None

    @model_validator(mode="after")
    def _is_of_its_mapping(self) -> Self:
        if self.mapping.target_concept != self.concept:
            raise crossing_refusal(self.concept, "mapping")
        return self


class SightedOrder(Contract):
    """`order_id` is the pack's, if the order matched one. `owner` is the case that it belongs to."""

    order_id: Text | None = None
    owner: Id | None = None
    test: Text | None = None


class Sighting(Contract):
    """A record of one patient or one order. It is what tells a loss from a gap.

    `other_names` are the patient's names that are not marked as the name to use.
    """

    case_id: Id
    checkpoint: Label
    family: Family
    kind: Text
    carries: tuple[Text, ...]
    order: SightedOrder | None = None
    merged_with: tuple[Id, ...] = ()
    observation_ids: tuple[Id, ...]
    other_names: tuple[Observation, ...] = ()
    count: int
    sent: datetime | None = None
    reported: datetime | None = None
    places: tuple[Evidence, ...]

    def can_carry(self, concept: str, facet: str) -> bool:
        return f"{concept}.*" in self.carries or f"{concept}.{facet}" in self.carries


class ObservationSet(Contract):
    """A set without `sightings` cannot show a loss: there, no observation means no evidence."""

    schema_version: Literal["contextsafe.observation-set/0.1.0", "contextsafe.observation-set/1.0.0"] = (
        "contextsafe.observation-set/1.0.0"
    )
    observations: tuple[Observation, ...]
    sightings: tuple[Sighting, ...] | None = None
    counts: dict[Label, dict[Count, int]] | None = None

    @model_validator(mode="after")
    def _ids_are_sound(self) -> Self:
        ids = {observation.observation_id for observation in self.observations}
        if len(ids) != len(self.observations):
            raise ValueError("two observations have the same observation_id")
        if self.sightings is not None and ids != {i for each in self.sightings for i in each.observation_ids}:
            raise ValueError("the sightings must list exactly the observations of the set")
        return self
