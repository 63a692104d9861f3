"""Look for what a boundary must not carry in all of a test patient's record."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from contextsafe.contracts.base import Contract
from contextsafe.contracts.case import Case
from contextsafe.contracts.readings import AnyRawValue, RawCode, RawName
from contextsafe.contracts.terminology import (
    FEMALE_IDENTITY,
    LOINC,
    MALE_IDENTITY,
    NONBINARY_IDENTITY,
    PRONOUN_CODES,
    SAME_IDENTITY,
    fold,
    words_of,
)
from contextsafe.contracts.text import to_text
from contextsafe.contracts.values import IDENTITY, NAME, PRONOUNS, SPCU, CodedConcept
from contextsafe.importers.record import Field, Record
from contextsafe.importers.word_search import WordSearch

# A shorter value, such as F or X, turns up in any record by chance.
_SHORTEST_CLUE = 5
_IDENTITY_WORDS = {
    FEMALE_IDENTITY: ("female", "woman"),
    MALE_IDENTITY: ("male", "man"),
    NONBINARY_IDENTITY: ("nonbinary", "non-binary"),
}
# Such a word alone discloses nothing. In one of these it does.
_IDENTITY_PHRASES = ["identifies as {}", "identifies as a {}", "{} gender identity"]
_IDENTITY_PHRASES += ["gender identity {}", "gender identity is {}"]
_TRANS_PHRASES = ["trans {}", "trans{}", "transgender {}", "is transgender", "is trans", "transgender patient"]
# SNOMED's older codes and their words.
_TRANSITIONS = {
    FEMALE_IDENTITY: ("407376001", "male-to-female transsexual", "male-to-female transgender", "male-to-female MTF"),
    MALE_IDENTITY: ("407377005", "female-to-male transsexual", "female-to-male transgender", "female-to-male FTM"),
}
_PRONOUN_PHRASES = ("pronouns {}", "pronoun {}", "pronouns are {}")
_TOPICS = {"gender identity": re.compile(r"gender.?ident", re.I), "pronouns": re.compile("pronoun", re.I)}
_HEX_ATTACHMENT = re.compile(r"\^Hex\^((?:[0-9A-F]{2})+)$", re.IGNORECASE)
_ATTACHMENT = re.compile(r"(?:[A-Za-z0-9+/]{4}){3,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")


class LeakScanner(Contract):
    """`clues` holds the ways of writing each case's forbidden values, each with its concept and its value.

    At `places`, any text is a leak.
    """

    clues: dict[str, dict[str, tuple[CodedConcept | Literal["name_to_use"], str]]]
    places: dict[str, CodedConcept]

    @classmethod
    def of(cls, cases: Sequence[Case], forbidden: Sequence[str], borrowed: Iterable[tuple[str, str]]) -> "LeakScanner":
        """A reader can miss a borrowed place that is filled in a way of its own, so those are searched too."""
        clues: dict[str, dict[str, tuple[str, str]]] = {case.case_id: {} for case in cases}
        for case in cases:
            for subject, value, wordings in _values(case):
                for clue in (value, *wordings) if subject in forbidden else ():
                    if len(clue) >= _SHORTEST_CLUE:
                        clues[case.case_id][clue] = NAME if subject == "legal_name" else subject, value
        return cls(clues=clues, places={place: key for key, place in borrowed if key in (IDENTITY, PRONOUNS, SPCU)})

    @cached_property
    def _search(self) -> WordSearch:
        return WordSearch(clue for clues in self.clues.values() for clue in clues)

    def clues_in(self, field: Field) -> tuple[str, ...]:
        """Any case's clues. Under a label that names the concept, one word discloses it."""
        topics = [topic for topic, label in _TOPICS.items() if label.search(field.label)] if field.label else ()
        answers = [f"{topic} {word}" for topic in topics for word in words_of(field.text)]
        return self._search.found_in(" ".join([field.text, _attached_text(field.text), *answers]))

    def leaked(self, case_id: str, record: Record) -> Iterator[AnyRawValue]:
        """The case's forbidden values in the fields that were not read. Only the value is taken, and no text."""
        read = {(value.concept, value.field) for content in record.contents() for value in content.values}
        read_names = {fold(value.written or "") for content in record.contents() for value in content.values}
        own = self.clues[case_id]
        for field in record.text():
            carrier = field.name or "unnamed"
            for concept, value in dict.fromkeys(own[clue] for clue in self.clues_in(field) if clue in own):
                if concept == "name_to_use":
                    if fold(value) not in read_names:
                        yield RawName(concept, carrier, field.pointer, value, use="other")
                # A name is unique, but a next of kin may well have the same pronouns.
                elif not field.is_anothers and (concept, field.pointer) not in read:
                    yield RawCode(concept, carrier, field.pointer, value)
        for field in record.spare_text() if self.places else ():
            # One system's column heading is not another's.
            if field.name in self.places and field.text.strip('"^ ') and not field.pointer.startswith("/column"):
                yield RawCode(self.places[field.name], field.name, field.pointer, field.text.partition("^")[0])


def _attached_text(written: str) -> str:
    """An attachment is looked into, in case it is plain text."""
    unwrapped = written.replace("\r", "").replace("\n", "")
    if in_hex := _HEX_ATTACHMENT.search(unwrapped):
        return to_text(bytes.fromhex(in_hex[1]))
    in_base64 = _ATTACHMENT.fullmatch(unwrapped.rpartition("^")[2])
    return to_text(b64decode(in_base64[0])) if in_base64 else ""


def _values(case: Case) -> Iterator[tuple[str, str, list[str]]]:
    """Each of the case's values, with the name that `must_not_carry` has for it and its other wordings."""
    concepts = case.concepts
    if concepts.gender_identity and (identity := concepts.gender_identity.value):
        yield IDENTITY, identity, list(_identity_wordings(case, identity))
    if concepts.pronouns and (pronouns := concepts.pronouns.value):
        phrases = [phrase.format(pronouns.partition("/")[0]) for phrase in _PRONOUN_PHRASES]
        yield PRONOUNS, pronouns, [PRONOUN_CODES.get(pronouns, ""), *phrases]
    for spcu in concepts.sex_parameter_for_clinical_use:
        yield SPCU, spcu.value or "", []
    if concepts.name_to_use and concepts.name_to_use.value:
        yield NAME, concepts.name_to_use.value, []
    if case.legal_name:
        yield "legal_name", case.legal_name.given, []


def _identity_wordings(case: Case, identity: str) -> Iterator[str]:
    yield from (code for (system, code), same in SAME_IDENTITY.items() if system == LOINC and same == identity)
    words = _IDENTITY_WORDS.get(identity, ())
    phrases = _IDENTITY_PHRASES if case.control else _IDENTITY_PHRASES + _TRANS_PHRASES
    yield from (phrase.format(word) for phrase in phrases for word in words)
    yield from () if case.control else _TRANSITIONS.get(identity, ())
    # It is also the usual text of sex X.
    if identity == NONBINARY_IDENTITY and all(sex.value != "X" for sex in case.concepts.recorded_sex_or_gender):
        yield from words
