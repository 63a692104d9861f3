"""What judging needs to know of a format. It is data, so the evaluator never asks which format it has."""

from collections.abc import Collection

from contextsafe.contracts.base import Contract, Label, Text
from contextsafe.contracts.values import CONCEPTS

EVERY_CONCEPT = tuple(f"{concept}.*" for concept in CONCEPTS)


class Traits(Contract):
    """`family` names the formats that share these traits, such as FHIR in JSON and in XML.

    `is_update`: a record changes what the receiver holds, as a message does. Otherwise it is a whole state.
    `room`: what the format always has a place for. Beyond that, a record has room only for what it `carries`.
    `stands_for_x`: for a field that cannot say X, the value that is written in its place.
    """

    family: Label
    is_update: bool = False
    room: tuple[Text, ...] = ()
    result_needs_status: bool = False
    stands_for_x: dict[Text, Text] = {}


def has_room(room: Collection[str], concept: str, facet: str) -> bool:
    """Room is listed as `concept.facet`, or as `concept.*` for a whole concept."""
    return f"{concept}.*" in room or f"{concept}.{facet}" in room
