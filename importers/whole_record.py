"""What a test patient's record says beside its values. Only the pack's own names, and titles, are taken from it."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import cached_property, lru_cache

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Mention, MentionKind
from contextsafe.contracts.terminology import fold, words_of
from contextsafe.contracts.text import MONTHS, to_day
from contextsafe.contracts.wordings import PRONOUNS_OF_TITLES
from contextsafe.importers.gate import is_family
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Field, Name, Patient

# Under such a heading or question, a former name is history.
_OF_THE_PAST = re.compile(
    r"(?<![a-z])(?:(?:former|prev|prior|past|old|maiden|birth|other|dead|inactive)[\w\s.]{0,12}(?:name|nm)"
    r"|name.?(?:hist|before|at.birth)|alias|[af]\W?k\W?a(?![a-z])|known.as)",
    re.IGNORECASE,
)
_RECORD_NUMBER_TYPE = re.compile(r"(?<=[0-9])\W+MR\b(?!\.)")
_DELIMITER = re.compile("[~^]")
_SHORT_YEAR = re.compile(r"(.+[-/. ])([0-9]{2})((?: .*)?)")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-/]([0-9]{1,2})[-/]([0-9]{4})")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class MentionFinder:
    def __init__(self, intake: Intake) -> None:
        self._gate, self._roster = intake.gate, intake.gate.roster
        self._of_field = lru_cache(maxsize=256)(self._search_field)  # Resends repeat their prose.

    def of_patient(self, patient: Patient, case_id: str) -> Iterator[Mention]:
        """In every part of each name that can be shown, and in the birth date."""
        for name in patient.names:
            if name.family != name.given and _DELIMITER.search(name.family + name.given + name.other_parts):
                yield Mention("escaped_name", name.carrier, name.pointer)
            elif name.is_shown:
                yield from self._of_name(name, case_id)
        born, written = self._roster.birth_dates.get(case_id), patient.birth_date
        if born and written and written.text and not _is_the_day(written.text, born):
            yield Mention("birth_date", written.name, written.pointer)

    def of_prose(self, kind: MentionKind, fields: Iterable[Field]) -> tuple[Mention, ...]:
        """In narratives, notes and the like."""
        return tuple(mention for field in fields if field.text for mention in self._of_field(kind, field))

    def _search_field(self, kind: MentionKind, field: Field) -> list[Mention]:
        mentions = []
        if (names := self._gate.given_names.found_in(field.text)) and not _OF_THE_PAST.search(field.label):
            mentions.append(Mention(kind, field.name, field.pointer, names))
        # In a note, the family name may be a relative's.
        starts = self._given_starts if kind == "note" else self._name_starts
        if titles := _titles_before(starts, _RECORD_NUMBER_TYPE.sub("", field.text)):
            mentions.append(Mention("title", field.name, field.pointer, titles))
        return mentions

    def _of_name(self, name: Name, case_id: str) -> Iterator[Mention]:
        # A given name that stands alone is judged as a value, if its type is one that we know.
        given = "" if self._gate.keeps_name(name.given) and name.use != "other" else name.given
        rest = f"{name.given} {name.other_parts} {name.shown}"
        titles = [word for word in words_of(name.title) if word in PRONOUNS_OF_TITLES]
        titles += [word for word in words_of(rest) if word in PRONOUNS_OF_TITLES and word != "ms"]  # A degree too.
        titles += _titles_before(self._name_starts, f"{name.given} {name.shown}")
        found: dict[MentionKind, tuple[str, ...]] = {
            "name_part": self._gate.given_names.found_in(f"{name.title} {given} {name.other_parts} {name.family}"),
            "display_name": self._gate.given_names.found_in(name.shown),
            "title": tuple(sorted(set(titles))),
        }
        for kind, words in found.items():
            if words:
                yield Mention(kind, name.carrier, name.pointer, words, name.end)
        if self._has_another_family_name(name, case_id):
            yield Mention("family_name", name.carrier, name.pointer, end=name.end)

    def _has_another_family_name(self, name: Name, case_id: str) -> bool:
        family = self._roster.family_names.get(case_id)
        if not (family and name.family) or name.use in ("nickname", "other"):
            return False
        if " " in name.shown and not self._gate.has_a_part_of_a_name(name.shown):
            return True
        if is_family(family, name) or family in self._gate.family_names.found_in(name.family):
            return False
        if name.use == "legal":
            return True
        # In any other name, the field may hold just a given name, or all of the name in one piece.
        written = name.family.rpartition(",")[0] if name.family == name.given else name.family
        return bool(written.strip('" ')) and not self._gate.given_names.found_in(written)

    @cached_property
    def _given_starts(self) -> tuple[str, ...]:
        return tuple(" ".join(words_of(name)) for name in self._roster.given_names)

    @cached_property
    def _name_starts(self) -> tuple[str, ...]:
        return self._given_starts + tuple({" ".join(words_of(name)) for name in self._roster.family_names.values()})


def _titles_before(names: tuple[str, ...], text: str) -> tuple[str, ...]:
    """Anywhere else, MS may be a degree and MR a record number."""
    words = words_of(text)
    titles = [(index, word) for index, word in enumerate(words, 1) if word in PRONOUNS_OF_TITLES]
    return tuple(sorted({title for index, title in titles if " ".join(words[index : index + 4]).startswith(names)}))


def _is_the_day(written: str, day: date) -> bool:
    """It is compared with one known day, so no way of writing is ambiguous."""
    written = written.lstrip("'")
    if not written.strip("#") or written == f"{day:%y%m%d}":  # A spreadsheet shows # where a column is too narrow.
        return True
    words = re.findall(r"[0-9]+|[a-z]+", fold(written))
    if any(word.startswith(MONTHS[day.month - 1]) for word in words):
        numbers = [int(word[:9]) for word in words if word.isdigit()]
        if sorted(numbers[:2]) == [day.day, day.year]:
            return True
    return day.isoformat() in _days_meant(written)


def _days_meant(written: str) -> set[str | None]:
    if re.fullmatch(r"[0-9]{5}(\.0+)?", written):
        return {(_SPREADSHEET_EPOCH + timedelta(days=int(written[:5]))).isoformat()}
    spellings = [fold(written).upper()]
    if short := _SHORT_YEAR.fullmatch(written):
        spellings += [f"{short[1]}{century}{short[2]}" for century in (19, 20)]
    if re.fullmatch(r"[0-9]{8}", written):
        spellings.append(f"{written[:2]}/{written[2:4]}/{written[4:]}")
    days: set[str | None] = set()
    for spelling in spellings:
        try:
            days.add(to_day(spelling))
        except Refusal:
            one, other, year = _DAY_AND_MONTH.findall(spelling)[0]
            days |= {to_day(f"{year}-{one}-{other}"), to_day(f"{year}-{other}-{one}")}
    return days
