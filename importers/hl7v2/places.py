"""The v2 places that a site names under `fields`, and those that it could name."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.leaks import Unread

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


def unread_fields(syntax: Syntax, lines: list[str]) -> Iterator[Unread]:
    """Where sites put values of their own: answers, notes, the patient's segments and Z-segments."""
    occurrences: Counter[str] = Counter()
    for name, *fields in (line.split(syntax.field) for line in lines[1:]):
        occurrences[name] += 1
        segment = f"/{name}[{occurrences[name]}]"
        if name in ("OBX", "GSP") and len(fields) > 4:
            question = syntax.text(fields[2 if name == "OBX" else 3])
            yield Unread(f"{name}:{question}", f"{segment}-5", fields[4].replace(syntax.component, "^"))
        elif name in ("PID", "PD1", "NTE") or name.startswith("Z"):
            for number, field in enumerate(fields, 1):
                for repeat in syntax.repeats(field):
                    typed = f":{syntax.text(repeat, 7)}" if (name, number) == ("PID", 5) else ""
                    yield Unread(
                        f"{name}-{number}{typed}", f"{segment}-{number}", repeat.replace(syntax.component, "^")
                    )
