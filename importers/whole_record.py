"""What a test patient's record says beside its values. Only the pack's own names, and titles, are taken from it."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Mention, MentionKind
from contextsafe.contracts.terminology import fold, words_of
from contextsafe.contracts.text import to_day
from contextsafe.contracts.wordings import PRONOUNS_OF_TITLES
from contextsafe.importers.gate import is_family
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Field, Name, Patient

# An alias is kept for searching, and an old name is history. No receiver shows those.
_NOT_SHOWN = ("old", "other")
_DELIMITER = re.compile("[~^]")
_SHORT_YEAR = re.compile(r"(.+[-/. ])([0-9]{2})((?: .*)?)")
_DAY_AND_MONTH = re.compile(r"([0-9]{1,2})[-/]([0-9]{1,2})[-/]([0-9]{4})")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class MentionFinder:
    def __init__(self, intake: Intake) -> None:
        self._gate, self._roster = intake.gate, intake.gate.roster

    def of_patient(self, patient: Patient, case_id: str) -> Iterator[Mention]:
        """In every part of each name that can be shown, and in the birth date."""
        for name in patient.names:
            if name.family != name.given and _DELIMITER.search(name.family + name.given + name.other_parts):
                yield Mention("escaped_name", name.carrier, name.pointer)
            elif name.use not in _NOT_SHOWN:
                yield from self._of_name(name, case_id)
        born, written = self._roster.birth_dates.get(case_id), patient.birth_date
        if born and written and written.text and born.isoformat() not in _days_meant(written.text):
            yield Mention("birth_date", written.name, written.pointer)

    def of_prose(self, kind: MentionKind, fields: Iterable[Field]) -> tuple[Mention, ...]:
        """A note may well give the legal name, so it counts only if it has a former one."""
        mentions = []
        for field in fields:
            if kind == "note" and not self._gate.former_names.found_in(field.text):
                continue
            if names := self._gate.given_names.found_in(field.text):
                mentions.append(Mention(kind, field.name, field.pointer, names))
            if titles := self._titles_before_a_name(field.text):
                mentions.append(Mention("title", field.name, field.pointer, titles))
        return tuple(mentions)

    def _of_name(self, name: Name, case_id: str) -> Iterator[Mention]:
        # A given name that stands alone is judged as a value.
        given = "" if self._gate.keeps_name(name.given) else name.given
        parts = self._gate.given_names.found_in(f"{name.title} {given} {name.other_parts} {name.family}")
        titles = [word for word in words_of(name.title) if word in PRONOUNS_OF_TITLES]
        titles += self._titles_before_a_name(f"{name.given} {name.shown}")
        found: dict[MentionKind, tuple[str, ...]] = {
            "name_part": parts,
            "display_name": self._gate.given_names.found_in(name.shown),
            "title": tuple(sorted(set(titles))),
        }
        for kind, words in found.items():
            if words:
                yield Mention(kind, name.carrier, name.pointer, words, name.end)

        family = self._roster.family_names.get(case_id)
        is_a_family_name = name.family.strip('" ') and name.family != name.given and not parts
        if family and is_a_family_name and name.use != "nickname" and not is_family(family, name):
            yield Mention("family_name", name.carrier, name.pointer, end=name.end)

    def _titles_before_a_name(self, text: str) -> tuple[str, ...]:
        """Anywhere else, MS may be a degree and MR a record number."""
        words, starts = words_of(text), self._name_starts
        pairs = enumerate(pairwise(words), 1)
        titles = [(index, title) for index, (title, _) in pairs if title in PRONOUNS_OF_TITLES]
        return tuple(
            sorted({title for index, title in titles if " ".join(words[index : index + 4]).startswith(starts)})
        )

    @cached_property
    def _name_starts(self) -> tuple[str, ...]:
        return tuple(
            " ".join(words_of(name)) for name in {*self._roster.given_names, *self._roster.family_names.values()}
        )


def _days_meant(written: str) -> set[str | None]:
    """Every day that the text can stand for. It is compared with one known day, so no way of writing is ambiguous."""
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
