"""The list of damages that may pass. harmless.toml says what its keys mean."""

import tomllib
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase
from pathlib import Path


def matches(text, patterns):
    return any(fnmatchcase(text, pattern) for pattern in patterns)


@dataclass
class Entry:
    places: list
    damages: list
    why: str
    formats: list = ("*",)
    records: list = ("*",)
    cases: list = ("*",)
    was: list = ("*",)
    becomes: list = ("*",)
    same_numbers: bool = False

    def covers(self, damage, change):
        return (
            matches(change.place, self.places)
            and any(matches(name, self.damages) for name in (damage.name, damage.name.removeprefix("later ")))
            and matches(damage.format, self.formats)
            and matches(damage.record_kind, self.records)
            and matches(damage.case_id, self.cases)
            and matches(str(change.was), self.was)
            and matches(str(change.becomes), self.becomes)
            and (not self.same_numbers or _numbers(change.was) == _numbers(change.becomes))
        )


def _numbers(value):
    """The text with its last number written plainly, so that `32.0-54.` is `32.0-54.0`."""
    text = str(value)
    start = text.rstrip("0123456789.")
    try:
        return start, Decimal(text[len(start) :])
    except InvalidOperation:
        return text, None


def listed():
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return [Entry(**entry) for entry in tomllib.loads(text)["harmless"]]


def covering(damage, entries):
    """The numbers of the entries that explain a damage. There are none unless each of its changes has one."""
    numbers = set()
    for change in damage.changes:
        found = [number for number, entry in enumerate(entries) if entry.covers(damage, change)]
        if not found:
            return set()
        numbers.update(found)
    return numbers
