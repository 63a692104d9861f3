"""Look for what a boundary must not carry in the fields that are otherwise not read."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextsafe.contracts.base import Contract
from contextsafe.contracts.case import Case
from contextsafe.contracts.readings import Token
from contextsafe.contracts.terminology import PRONOUN_CODES, QUESTIONS, fold
from contextsafe.contracts.values import IDENTITY, NAME, PRONOUNS, SPCU, Concept

# A shorter value, such as F or X, turns up in any record by chance.
_SHORTEST_CLUE = 5
_STANDARD_QUESTIONS = {f"{segment}:{code}" for segment in ("OBX", "GSP") for code in QUESTIONS}


class Unread(NamedTuple):
    """`place` is written as under `fields`, and `field` is its pointer within the record."""

    place: str
    field: str
    text: str


class Watch(Contract):
    """`clues` holds each case's own forbidden values. `places` are where other boundaries keep such values."""

    clues: dict[str, dict[str, Concept]]
    places: dict[str, Concept]

    @classmethod
    def of(cls, cases: Sequence[Case], forbidden: Sequence[str], fields: Sequence[dict[str, str]]) -> "Watch":
        concepts = [each for each in (IDENTITY, PRONOUNS, SPCU) if each in forbidden]
        return cls(
            clues={
                case.case_id: {
                    clue: concept
                    for subject, concept, clue in _values(case)
                    if subject in forbidden and clue and len(clue) >= _SHORTEST_CLUE
                }
                for case in cases
            },
            places={each[concept]: concept for each in fields for concept in concepts if concept in each},
        )

    def leaked(self, case_id: str, unread: Unread) -> Iterator[Token]:
        """Only the clue is taken, never the text around it."""
        # The standard's own questions are read already, and only their reader knows whose answer it is.
        if unread.place in _STANDARD_QUESTIONS or not unread.text.strip('"^ '):
            return
        text, carrier = fold(unread.text), unread.place or "unnamed"
        for clue, concept in self.clues.get(case_id, {}).items():
            if fold(clue) in text and re.search(rf"(?<![\w-]){re.escape(fold(clue))}(?![\w-])", text):
                yield Token(concept, carrier, unread.field, clue, context="other" if concept == NAME else None)
        if unread.place in self.places and not unread.field.startswith("/column"):
            yield Token(
                self.places[unread.place], unread.place, unread.field, unread.text.partition("^")[0], is_text=True
            )


def _values(case: Case) -> Iterator[tuple[str, Concept, str | None]]:
    concepts = case.concepts
    if concepts.gender_identity:
        yield IDENTITY, IDENTITY, concepts.gender_identity.value
    if concepts.pronouns:
        yield PRONOUNS, PRONOUNS, concepts.pronouns.value
        yield PRONOUNS, PRONOUNS, PRONOUN_CODES.get(concepts.pronouns.value or "")
    for spcu in concepts.sex_parameter_for_clinical_use:
        yield SPCU, SPCU, spcu.value
    yield NAME, NAME, concepts.name_to_use.value if concepts.name_to_use else None
    yield "legal_name", NAME, case.legal_name.given if case.legal_name else None
