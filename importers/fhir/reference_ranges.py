"""An Observation's reference ranges, and whom each is for."""

import re
from decimal import Decimal
from typing import Any

from contextsafe.contracts.readings import UnreadRange
from contextsafe.contracts.text import NUMBER
from contextsafe.contracts.values import SEX, Bounds
from contextsafe.contracts.wordings import plain_meaning
from contextsafe.importers.fhir.elements import Json, coded, many, one, text, unit_in
from contextsafe.importers.ranges import Ranges, range_between, read_ranges

# Kinds of range that do not say what is normal for this patient, as codes or as words.
_ANOTHER_KIND = re.compile(
    r"therap|treatment|recommended|critical|absolute|endocrine|puberty|follicular|midcycle|luteal|menopaus",
    re.IGNORECASE,
)
_SEXES = {"female": "F", "male": "M"}
_IN_A_YEAR = {"mo": 12, "wk": 52, "d": 365, "h": 8766}


def reference_ranges(elements: list[Json], unit: str) -> Ranges:
    """The normal ranges. A kind that we do not know counts only if there is no other."""
    usable = [element for element in elements if not _is_another_kind(element)]
    normal = [element for element in usable if coded(element.get("type")).codes in ((), ("normal",))]
    found = [_range(element, unit) for element in normal or usable]
    readable = tuple(bounds for ranges in found if isinstance(ranges, tuple) for bounds in ranges)
    unread = [ranges for ranges in found if isinstance(ranges, UnreadRange)]
    if not unread:
        return readable
    numbers = [number for ranges in unread for number in ranges.numbers]
    numbers += [number for bounds in readable for number in (bounds.low, bounds.high) if number]
    return UnreadRange(readable or unread[0].begins_with, tuple(numbers))


def _is_another_kind(element: Json) -> bool:
    kind = coded(element.get("type"))
    return bool({"pre", "post"} & set(kind.codes) or _ANOTHER_KIND.search(" ".join([*kind.codes, kind.text])))


def _range(element: Json, unit: str) -> Ranges:
    found = written = read_ranges(text(element.get("text")), unit)
    low, high = one(element.get("low")), one(element.get("high"))
    if text(low.get("value")) or text(high.get("value")):
        found = range_between(text(low.get("value")), text(high.get("value")))
    if isinstance(found, UnreadRange):
        return found
    if found is not written and isinstance(written, tuple) and len(written) == 1:
        # Only the text can say that a bound is exclusive. People read it, so other numbers in it count too.
        found = written if written[0].same_numbers(found[0]) else (*found, *written)
    facets = _whom_it_is_for(element)
    if other_units := sorted({unit_in(low), unit_in(high)} - {"", unit}):
        facets["range_unit"] = other_units[0]
    return tuple(copy for bounds in found for copy in _with(bounds, facets))


def _with(bounds: Bounds, facets: dict[str, Any]) -> list[Bounds]:
    """Where the text names one sex and the code another, both count."""
    coded_bounds = bounds.model_copy(update=facets)
    return [coded_bounds] if bounds.range_for in (None, coded_bounds.range_for) else [coded_bounds, bounds]


def _whom_it_is_for(element: Json) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    groups = map(coded, many(element.get("appliesTo")))
    sexes = {_SEXES.get(plain_meaning(SEX, word) or "") for group in groups for word in (*group.codes, group.text)}
    if len(sexes - {None}) == 1:
        (facets["range_for"],) = sexes - {None}
    for name, end in (("from_age", "low"), ("to_age", "high")):
        age = one(one(element.get("age")).get(end))
        if re.fullmatch(NUMBER, text(age.get("value"))):
            years = Decimal(text(age.get("value"))) / _IN_A_YEAR.get(text(age.get("code") or age.get("unit")), 1)
            facets[name] = f"{years:.2f}"
    return facets
