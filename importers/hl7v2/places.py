"""The v2 places that a site names under `fields`."""

import re
from typing import NamedTuple

_PLACE = re.compile(r"([A-Z][A-Z0-9]{2})[-.]([1-9][0-9]?)(?:\.([1-9][0-9]?)(?:\.([1-9]))?)?(?::(\w+))?")


class Place(NamedTuple):
    """`ZPD-5`, `ZPD-5.2`, or `PID-5:P` for the names of one type."""

    written: str
    segment: str
    field: int
    component: int | None
    subcomponent: int
    name_type: str | None


def places_in(fields: dict[str, str]) -> dict[str, Place]:
    return {
        name: Place(
            written,
            match[1],
            int(match[2]),
            int(match[3]) if match[3] else None,
            int(match[4] or 1),
            match[5],
        )
        for name, written in fields.items()
        if (match := _PLACE.fullmatch(written.upper()))
    }
