"""Values and pointers, as an analyst would say them."""

import re

from contextsafe.contracts import terminology
from contextsafe.contracts.readings import Mention
from contextsafe.contracts.values import Bounds, GenderIdentity, LabResult, Period, Value, presence
from contextsafe.tasks.rendering.language import N_, _

FACET_NAMES = {
    "analyte": N_("test"),
    "range": N_("range"),
    "flag": N_("flag"),
    "context": N_("context"),
    "source": N_("source"),
    "period": N_("dates"),
    "support": N_("supported by"),
    "code_system": N_("code system"),
    "use": N_("name type"),
    "order": N_("order"),
    "specimen": N_("specimen"),
    "status": N_("status"),
}
# These are nearly always right, or are told beside the value, so they are shown only when they are at fault.
ROUTINE_FACETS = frozenset({"context", "code_system", "use", "order", "specimen", "status"})

_IDENTITIES = {
    terminology.FEMALE_IDENTITY: N_("female gender identity"),
    terminology.MALE_IDENTITY: N_("male gender identity"),
    terminology.NONBINARY_IDENTITY: N_("nonbinary gender identity"),
    "407376001": N_("transgender woman"),
    "407377005": N_("transgender man"),
    "446131000124102": N_("genderqueer"),
}
_NO_ANSWER = {"declined": N_("declined to answer"), "unknown": N_("unknown"), "absent": N_("no value")}
_WITHOUT_WORDS = {
    "birth_date": N_("another date"),
    "family_name": N_("another name"),
    "invalid_code": N_("a code that is not allowed"),
    "escaped_name": N_("names that are escaped into one"),
}
_FLAGS = {"H": N_("high"), "L": N_("low"), "N": N_("normal"), "A": N_("abnormal")}
_SYSTEMS = {
    terminology.SNOMED: "SNOMED CT",
    terminology.LOINC: "LOINC",
    terminology.V2_SEX: "HL7 0001",
    terminology.FHIR_GENDER: "FHIR administrative-gender",
}
_POSITIONS = {
    "message": N_("message {number}"),
    "row": N_("row {number}"),
    "column": N_("column {number}"),
    "line": N_("line {number}"),
    "sheet": N_("sheet {number}"),
    "member": N_("archive member {number}"),
    "document": N_("document {number}"),
}
_POINTER_STEP = re.compile(r"/?(?:([a-z]+)\[([0-9]+)\]|([A-Z][A-Z0-9]{2})\[([0-9]+)\]-([0-9]+)(?:\[([0-9]+)\])?)")


def facets(value: Value | str) -> dict[str, str]:
    """The parts that a value has, starting with `value` itself."""
    if isinstance(value, str):
        return {"value": value}
    parts: dict[str, str | None] = {"value": _main_part(value)}
    if isinstance(value, LabResult):
        parts |= {
            "analyte": value.analyte,
            "range": ", ".join(map(_range, value.ranges)),
            "flag": f"{value.flag} ({_(_FLAGS[value.flag])})" if value.flag in _FLAGS else value.flag,
            "order": value.order_id,
            "specimen": value.specimen_id,
            "status": value.status,
        }
    else:
        system = getattr(value, "code_system", None)
        parts |= {name: getattr(value, name, None) for name in ("context", "source", "use")}
        parts |= {
            "period": period_words(value.period),
            "support": ", ".join(getattr(value, "supporting_observation_ids", None) or ()),
            "code_system": _SYSTEMS.get(system or "", system),
            "order": getattr(value, "context_id", None),
        }
    return {name: part for name, part in parts.items() if part}


def describe(value: Value | None, also: frozenset[str | None] = frozenset()) -> str:
    """One line. `also` names the routine facets to include."""
    if value is None:
        return _("nothing")
    parts = facets(value)
    shown = [name for name in FACET_NAMES if name in parts and (name in also or name not in ROUTINE_FACETS)]
    return ", ".join([parts["value"], *(f"{_(FACET_NAMES[name])}: {parts[name]}" for name in shown)])


def mention_words(mention: Mention) -> str:
    return ", ".join(mention.words).upper() or _(_WITHOUT_WORDS[mention.kind])


def _main_part(value: Value) -> str:
    if presence(value) != "specified" or value.value is None:
        return _(_NO_ANSWER.get(presence(value), _NO_ANSWER["absent"]))
    if isinstance(value, LabResult):
        return " ".join((value.value, value.unit or _("(no unit)")))
    if isinstance(value, GenderIdentity) and value.value in _IDENTITIES:
        return f"{_(_IDENTITIES[value.value])} ({value.value})"
    return value.value


def _range(bounds: Bounds) -> str:
    low = f"{'>' if bounds.low_inclusive is False else '>='}{bounds.low}" if bounds.low else ""
    high = f"{'<' if bounds.high_inclusive is False else '<='}{bounds.high}" if bounds.high else ""
    if low and high:
        ends = {"low": low.removeprefix(">="), "high": high.removeprefix("<=")}
        low, high = _("{low} to {high}", **ends), ""
    return " ".join(filter(None, (bounds.range_for and f"{bounds.range_for}:", low, high, bounds.range_unit)))


def period_words(period: Period | None) -> str:
    if period is None or not (period.start or period.end):
        return ""
    if period.start and period.end:
        return _("{low} to {high}", low=period.start, high=period.end)
    return _("from {day}", day=period.start) if period.start else _("until {day}", day=period.end)


def place_words(pointer: str, carrier: str | None = None) -> str:
    """`message[12]/OBX[2]-5` is "message 12, OBX-5 (OBX no. 2)". A JSON pointer stays as it is."""
    steps, done = [], 0
    for match in _POINTER_STEP.finditer(pointer):
        kind, number, segment, occurrence, field, repeat = match.groups()
        if segment or kind in _POSITIONS:
            steps.append(pointer[done : match.start()])
            steps.append(_field(segment, occurrence, field, repeat) if segment else _(_POSITIONS[kind], number=number))
            done = match.end()
    words = ", ".join(filter(None, [*steps, pointer[done:]]))
    return f"{words} ({carrier_words(carrier)})".strip() if carrier and carrier not in words else words


def carrier_words(carrier: str) -> str:
    """An extension goes by the last word of its URL."""
    return carrier.rpartition("/")[2] if "://" in carrier else carrier


def _field(segment: str, occurrence: str, field: str, repeat: str | None) -> str:
    notes = [_("{segment} no. {number}", segment=segment, number=occurrence)] if occurrence != "1" else []
    notes += [_("repetition {number}", number=repeat)] if repeat else []
    return f"{segment}-{field}" + (f" ({', '.join(notes)})" if notes else "")
