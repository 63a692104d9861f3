"""The v2 fields that a site names under `fields`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_FIELD = re.compile(r"([A-Z][A-Z0-9]{2})[-.]([1-9][0-9]?)(?:\.([1-9][0-9]?)(?:\.([1-9]))?)?(?::(\w+))?")


class LocalField(NamedTuple):
    """`written` is `ZPD-5`, `ZPD-5.2`, or `PID-5:P` for the names of one type. `key` says what it holds."""

    key: str
    written: str
    segment: str
    number: int
    component: int | None
    subcomponent: int
    name_type: str | None


def v2_fields(fields: Iterable[tuple[str, str]]) -> list[LocalField]:
    """Those of the places that are v2 fields."""
    found = []
    for key, written in fields:
        if match := _FIELD.fullmatch(written.upper()):
            segment, number, component, subcomponent, name_type = match.groups()
            position = int(number), int(component) if component else None, int(subcomponent or 1)
            found.append(LocalField(key, written, segment, *position, name_type))
    return found
