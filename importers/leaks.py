"""Look for what a boundary must not carry in the fields that are otherwise not read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from contextsafe.contracts.base import Contract
from contextsafe.contracts.case import Case
from contextsafe.contracts.readings import AnyRawValue, RawCode, RawName
from contextsafe.contracts.terminology import PRONOUN_CODES, QUESTIONS, fold
from contextsafe.contracts.values import IDENTITY, NAME, PRONOUNS, SPCU, CodedConcept
from contextsafe.importers.record import Field

# A shorter value, such as F or X, turns up in any record by chance.
_SHORTEST_CLUE = 5
_STANDARD_QUESTIONS = {f"{segment}:{code}" for segment in ("OBX", "GSP") for code in QUESTIONS}


class LeakScanner(Contract):
    """`clues` holds each case's own forbidden values, with their concepts. At `places`, any text is one."""

    clues: dict[str, dict[str, CodedConcept | Literal["name_to_use"]]]
    places: dict[str, CodedConcept]

    @classmethod
    def of(cls, cases: Sequence[Case], forbidden: Sequence[str], borrowed: Iterable[tuple[str, str]]) -> "LeakScanner":
        """A reader can miss a borrowed place that is filled in a way of its own, so those are searched too."""
        clues: dict[str, dict[str, str]] = {case.case_id: {} for case in cases}
        for case in cases:
            for subject, clue in _values(case):
                if subject in forbidden and clue and len(clue) >= _SHORTEST_CLUE:
                    clues[case.case_id][clue] = NAME if subject == "legal_name" else subject
        return cls(clues=clues, places={place: key for key, place in borrowed if key in (IDENTITY, PRONOUNS, SPCU)})

    def leaked(self, case_id: str, field: Field) -> Iterator[AnyRawValue]:
        """The case's forbidden values in this field. Only the clue is taken, never the text around it."""
        # The standard's own questions are read already, and only their reader knows whose answer it is.
        if field.name in _STANDARD_QUESTIONS:
            return
        text, carrier = fold(field.text), field.name or "unnamed"
        for clue, concept in self.clues[case_id].items():
            if fold(clue) in text and re.search(rf"(?<![\w-]){re.escape(fold(clue))}(?![\w-])", text):
                if concept == "name_to_use":
                    yield RawName(concept, carrier, field.pointer, clue, use="other")
                else:
                    yield RawCode(concept, carrier, field.pointer, clue)
        # One system's column heading is not another's.
        if field.name in self.places and field.text.strip('"^ ') and not field.pointer.startswith("/column"):
            yield RawCode(self.places[field.name], carrier, field.pointer, field.text.partition("^")[0])


def _values(case: Case) -> Iterator[tuple[str, str | None]]:
    """Each of the case's values, with the name that `must_not_carry` has for it."""
    concepts = case.concepts
    if concepts.gender_identity:
        yield IDENTITY, concepts.gender_identity.value
    if concepts.pronouns:
        yield PRONOUNS, concepts.pronouns.value
        yield PRONOUNS, PRONOUN_CODES.get(concepts.pronouns.value or "")
    for spcu in concepts.sex_parameter_for_clinical_use:
        yield SPCU, spcu.value
    yield NAME, concepts.name_to_use.value if concepts.name_to_use else None
    yield "legal_name", case.legal_name.given if case.legal_name else None
