"""Take elements out of a resource that may be invalid, or may have come from XML."""

from typing import Any

from contextsafe.contracts.terminology import ABSENT_REASON, STRUCTURE
from contextsafe.importers.raw_values import Coded, unit_of

Json = dict[str, Any]


def many(element: object) -> list[Json]:
    """The objects in an element, whether or not it is a list."""
    if isinstance(element, list):
        return [item for item in element if isinstance(item, dict)]
    return [element] if isinstance(element, dict) else []


def one(element: object) -> Json:
    """The first object in an element, or an empty one."""
    if isinstance(element, list):
        return one(element[0]) if element else {}
    return element if isinstance(element, dict) else {}


def text(element: object) -> str:
    """The first primitive in an element, or an empty text."""
    if isinstance(element, str):
        return element.strip()
    if isinstance(element, list):
        return text(element[0]) if element else ""
    return str(element) if isinstance(element, int) else ""


def absent_reason(element: object) -> Coded:
    url = STRUCTURE + "data-absent-reason"
    reasons = [extension for extension in many(one(element).get("extension")) if extension.get("url") == url]
    codes = [text(reason.get("valueCode")) for reason in reasons]
    return Coded(tuple((code, ABSENT_REASON) for code in codes if code))


def coded(element: object) -> Coded:
    """A CodeableConcept, a Coding, or R5's CodeableReference."""
    concept = one(one(element).get("concept") or element)
    codings = many(concept.get("coding")) or [concept]
    pairs = tuple((code, text(coding.get("system"))) for coding in codings if (code := text(coding.get("code"))))
    wordings = [text(concept.get("text")), *(text(coding.get("display")) for coding in codings)]
    first, *others = list(filter(None, wordings)) or [""]
    found = Coded(pairs, first, tuple(others))
    return found if found.label else absent_reason(concept)


def coded_value(holder: Json) -> Coded:
    """The value[x] of an extension or an Observation."""
    if (
        element := holder.get("valueCodeableConcept")
        or holder.get("valueCoding")
        or holder.get("valueCodeableReference")
    ):
        return coded(element)
    if code := text(holder.get("valueCode")):
        return Coded(((code, ""),))
    if written := text(holder.get("valueString")):
        return Coded(text=written)
    if reason := holder.get("dataAbsentReason"):
        return coded(reason)
    return absent_reason(holder.get("_valueCode") or holder.get("_valueString") or holder)


def unit_in(quantity: Json) -> str:
    return unit_of(text(quantity.get("code")), text(quantity.get("unit")))


def reference(element: object) -> str:
    """The URL in a Reference or a CodeableReference."""
    target = one(element).get("reference")
    return text(one(target).get("reference") if isinstance(target, dict) else target)


def identifier_values(element: object) -> list[str]:
    return [text(identifier.get("value")) for identifier in many(element)]
