"""The patient gate: who may be read, and what may be taken from them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cached_property, lru_cache
from typing import NamedTuple

from contextsafe.contracts.base import Contract
from contextsafe.contracts.case import Case
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.lab_table import LabTable
from contextsafe.contracts.readings import Content, RawCode, RawName, RawResult
from contextsafe.contracts.terminology import SYNTHETIC_PREFIX, fold
from contextsafe.importers.record import Identifier, Name, Patient
from contextsafe.importers.word_search import WordSearch

MAX_VALUE_LENGTH = 500
_SHORTEST_CUT_NAME = 4
DIRECT_IDENTIFIER = re.compile(
    r"(?<![0-9])(?:[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}|\(?[0-9]{3}\)?[-. ] ?[0-9]{3}[-. ][0-9]{4})(?![0-9])"
    r"|\w@[\w-]+\.\w"
)
_LONG_NUMBER = re.compile(r"[0-9]{7}")


class Admission(NamedTuple):
    """No cases means another patient: a `lookalike` has a test family name, and a `collision` a test identifier.

    `is_unnamed` marks a test patient's record that has no name to bear its identifier out.
    """

    cases: tuple[str, ...]
    lookalike: bool = False
    collision: bool = False
    is_unnamed: bool = False


class Roster(Contract):
    """All that reading needs to know of the pack and of `[patients]`.

    `trusted` identifiers are the cases' own, and `listed` ones are staging's. Numbers that staging gives to orders and
    specimens differ on every resend and match nothing, so only `known_ids` are kept, unless that is None.
    """

    trusted: dict[str, str]
    listed: dict[str, str]
    family_names: dict[str, str]
    given_names: dict[str, str]
    former_names: tuple[str, ...]
    birth_dates: dict[str, date]
    test_names: dict[str, str]
    order_owners: dict[str, str]
    known_ids: tuple[str, ...] | None

    @classmethod
    def of(cls, cases: Sequence[Case], patients: dict[str, str], lab_table: LabTable | None = None) -> "Roster":
        trusted = {case.identifier: case.case_id for case in cases}
        for number, (identifier, case_id) in enumerate(patients.items(), 1):
            if case_id not in trusted.values() or trusted.get(identifier, case_id) != case_id:
                cause = "this is not a case of the pack, or the identifier is another case's"
                raise Refusal("unknown_case", f"[patients], entry {number}", cause, "Correct the case id.")
        orders = [order for case in cases for order in case.orders]
        ids = {order.order_id for order in orders} | {order.specimen_id for order in orders}
        named = {(fold(row.name), row.test) for row in (lab_table.rows if lab_table else ()) if row.name}
        bearers = Counter(name for name, _ in named)
        return cls(
            trusted=trusted,
            listed={identifier.strip(): case_id for identifier, case_id in patients.items()},
            family_names={case.case_id: fold(case.legal_name.family) for case in cases if case.legal_name},
            given_names={fold(name): case.case_id for case in cases for name in sorted(case.given_names)},
            former_names=tuple(fold(name.given) for case in cases for name in case.former_names),
            birth_dates={case.case_id: case.birth_date for case in cases if case.birth_date},
            test_names={name: test for name, test in sorted(named) if bearers[name] == 1},
            order_owners={order.order_id: case.identifier for case in cases for order in case.orders},
            known_ids=tuple(sorted(filter(None, ids))),
        )


class Gate:
    """`admit` says whose a record is, and refuses another patient's unless those are skipped."""

    def __init__(self, roster: Roster, *, skip_others: bool) -> None:
        self.roster = roster
        self.skip_others = skip_others
        self.known_ids = None if roster.known_ids is None else frozenset(roster.known_ids)
        self._listed = {_identifier_key(entry): case_id for entry, case_id in roster.listed.items()}
        self._families = set(roster.family_names.values())
        self.identifiers = {*roster.trusted, *(value for value, _ in self._listed)}
        self.admit = lru_cache(maxsize=8192)(self._admit)
        self._is_the_packs = lru_cache(maxsize=1024)(self._has_a_test_name_or_word)

    def _admit(self, patient: Patient) -> Admission:
        identifiers, names, _, server_id = patient
        cases = {case_id for identifier in identifiers for case_id in self._cases_of(identifier)}
        if not cases and server_id in self.roster.trusted:
            cases.add(self.roster.trusted[server_id])
        # A server's id may equal an MRN by chance, so it counts only with the name.
        if not cases and server_id and self.has_a_test_name(names):
            cases.update(filter(None, [self._listed.get((server_id, ""))]))

        if cases and not self._is_a_strangers(names):
            is_unnamed = bool(self._families) and not any(map(self._is_the_packs, names))
            return Admission(tuple(sorted(cases)), is_unnamed=is_unnamed)
        if not self.skip_others:
            raise _collision() if cases else other_patient("this patient is not one of the pack's cases")
        if cases:
            return Admission((), collision=True)
        return Admission((), lookalike=any(fold(name.family) in self._families for name in names))

    def _cases_of(self, identifier: Identifier) -> list[str]:
        value, authorities = identifier
        found = [self.roster.trusted.get(value), *(self._listed.get((value, name)) for name in ("", *authorities))]
        return list(filter(None, found)) if value else []

    def _is_a_strangers(self, names: Sequence[Name]) -> bool:
        """A test patient may have an alias or a maiden name of any kind. A merge leaves ours among a stranger's."""
        if not self._families:
            return False
        ours = [name for name in names if self._is_the_packs(name)]
        others = [name for name in names if name not in ours]
        foreign = [name for name in others if name.family.strip('" ')]
        if not ours:
            # A name to use that stands alone may be a test patient's that was damaged.
            return bool(foreign) or any(name.given.strip('" ') and name.use in ("legal", None) for name in others)
        if any(name.use in ("legal", "usual") and name.given not in ("", name.family) for name in foreign):
            return True
        return any(name.is_shown for name in foreign) and not any(name.is_shown for name in ours)

    def _has_a_test_name_or_word(self, name: Name) -> bool:
        return self.has_a_test_name([name]) or self.has_a_test_word(f"{name.given} {name.family}")

    def has_a_test_name(self, names: Sequence[Name]) -> bool:
        """Whether one of these has a test family name."""
        return any(is_family(family, name) for family in self._families for name in names)

    def has_a_test_word(self, text: str) -> bool:
        """Whether the text holds one of the pack's given names, or what was one before it was damaged."""
        return SYNTHETIC_PREFIX in text.upper() or bool(self.given_names.found_in(text))

    def has_a_part_of_a_name(self, text: str) -> bool:
        """Whether a name that is written in one piece is the pack's."""
        return self._is_the_packs(Name(text, text))

    @cached_property
    def given_names(self) -> WordSearch:
        return WordSearch(self.roster.given_names)

    @cached_property
    def family_names(self) -> WordSearch:
        return WordSearch(sorted(self._families))

    @cached_property
    def former_names(self) -> WordSearch:
        return WordSearch(self.roster.former_names)

    def knows(self, identifier: Identifier) -> bool:
        return bool(self._cases_of(identifier))

    def passes_over(self, identifier: str, family: str) -> bool:
        """Whether `admit` would only count this record, so that a reader need not take it apart."""
        return self.skip_others and identifier not in self.identifiers and family.casefold() not in self._families

    def clues(self) -> set[str]:
        """A record in which none of these occurs is neither a test patient's nor a lookalike's."""
        cased = {form for name in self._families for form in (name, name.upper(), name.title())}
        return self.identifiers | cased

    def keeps_name(self, given: str) -> bool:
        """Besides the name to use, only the pack's own names are taken, to compare with."""
        return fold(given) in self.roster.given_names

    def tests_named(self, *texts: str) -> tuple[str, ...]:
        """The codes of the pack's tests that have these names. No other text beside a test's code is taken."""
        return tuple(filter(None, (self.roster.test_names.get(fold(text)) for text in texts)))

    def kept_ids(self, ids: Iterable[str]) -> tuple[str, ...]:
        """Of the numbers of an order or specimen, those that can match the pack's."""
        if self.known_ids is None:
            return tuple(dict.fromkeys(number for number in ids if number.strip('"')))  # In v2, "" says there is none.
        return tuple(dict.fromkeys(filter(self.known_ids.__contains__, ids)))


def is_family(expected: str, name: Name) -> bool:
    """Letter case and truncation aside."""
    family = fold(name.family).rstrip("#")
    pieces = [family, *re.split(r"[,\s^]+", family)] if name.family == name.given else [family]
    return any(p == expected or (len(p) >= _SHORTEST_CUT_NAME and expected.startswith(p)) for p in pieces)


def _identifier_key(entry: str) -> tuple[str, str]:
    """An entry of [patients]: `88412`, `88412^^^LAB` as in v2, or `system|88412` as in FHIR."""
    if "^" in entry:
        components = [*entry.split("^"), "", ""]
        return components[0], next(filter(None, components[3].split("&")), "")
    system, _, value = entry.rpartition("|")
    return value, system


def other_patient(cause: str) -> Refusal:
    mend = (
        "If it is a test patient, list its identifier under [patients] (`contextsafe inspect` suggests the line). "
        'If others share this export, set other_patients = "skip".'
    )
    return Refusal("other_patient", "", cause, mend)


def _collision() -> Refusal:
    return Refusal(
        "identifier_collision",
        "",
        "a test patient's identifier is on a record with someone else's name",
        'Correct the entry under [patients], or add its assigning authority, as in "88412^^^LAB". '
        "If staging merged the two patients, undo that.",
    )


def looks_like_identifier(text: str) -> bool:
    """Whether the text holds something shaped like a social security number, phone number or email address."""
    return DIRECT_IDENTIFIER.search(text) is not None


def check_taken(content: Content) -> None:
    """Refuse free text that is shaped like a direct identifier. Codes of a named system are only measured."""
    texts: list[str | None] = [*content.order.ids, *content.order.tests] if content.order else []
    texts += [mention.carrier for mention in content.mentions]
    for value in content.values:
        free = [value.written]
        texts += [value.written, value.carrier]
        if isinstance(value, RawCode):
            # Without a system, what stands in a code's place may be anything that someone typed.
            free = [None if value.system else value.written, value.context, value.source]
            texts += [value.system, value.context, value.source, *(value.support or ())]
        elif isinstance(value, RawResult):
            # Where a result has no code, its text stands in the code's place.
            free += [value.unit, value.flag, *(value.analytes or ())]
            texts += [value.unit, value.flag, *(value.analytes or ()), *(value.specimens or ())]
        is_numbered_name = isinstance(value, RawName) and _LONG_NUMBER.search(value.written or "")
        if is_numbered_name or any(text and looks_like_identifier(text[:MAX_VALUE_LENGTH]) for text in free):
            cause = "a test patient's text is shaped like a social security number, phone number or email address"
            raise Refusal("direct_identifier", value.field.lstrip("/"), cause, "Remove it and export again.")
    if any(text and len(text) > MAX_VALUE_LENGTH for text in texts):
        cause = f"a code or name is longer than {MAX_VALUE_LENGTH} characters"
        raise Refusal("value_too_long", "", cause, "Check that the right fields are exported.")
