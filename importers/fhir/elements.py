"""Take elements out of a resource that may be invalid, or may have come from XML."""

from typing import Any

from contextsafe.contracts.terminology import ABSENT_REASON, STRUCTURE
from contextsafe.importers.tokens import Coded

Json = dict[str, Any]


def many(element: object) -> list[Json]:
    if isinstance(element, list):
        return [each for each in element if isinstance(each, dict)]
    return [element] if isinstance(element, dict) else []


def one(element: object) -> Json:
    if isinstance(element, list):
        return one(element[0]) if element else {}
    return element if isinstance(element, dict) else {}


def text(element: object) -> str:
    if isinstance(element, str):
        return element.strip()
    if isinstance(element, list):
        return text(element[0]) if element else ""
    return str(element) if isinstance(element, int) else ""


def absent_reason(element: object) -> Coded:
    extensions = many(one(element).get("extension"))
    codes = [text(each.get("valueCode")) for each in extensions if each.get("url") == STRUCTURE + "data-absent-reason"]
    return Coded(tuple((code, ABSENT_REASON) for code in codes if code))


def coded(element: object) -> Coded:
    """A CodeableConcept, a Coding, or R5's CodeableReference."""
    concept = one(one(element).get("concept") or element)
    codings = many(concept.get("coding")) or [concept]
    pairs = tuple((text(each.get("code")), text(each.get("system"))) for each in codings if text(each.get("code")))
    found = Coded(pairs, text(concept.get("text")) or text(codings[0].get("display")))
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


def reference(element: object) -> str:
    """The URL in a Reference or a CodeableReference."""
    target = one(element).get("reference")
    return text(one(target).get("reference") if isinstance(target, dict) else target)


def identifier_values(element: object) -> list[str]:
    return [text(identifier.get("value")) for identifier in many(element)]
