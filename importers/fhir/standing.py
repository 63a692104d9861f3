"""Whether a resource still stands, by its status and its modifiers."""

from typing import Literal

from contextsafe.importers.fhir.elements import Json, many, text

# `void` is a cancelled order or a retired patient. What is `no evidence` says nothing, either way.
Standing = Literal["void", "on hold", "no evidence"]

TAKEN_BACK = ("entered-in-error", "cancelled")
_NOT_YET_AN_ORDER = ("proposal", "plan")
_ORDER_STATUSES: dict[str, Standing] = {
    **dict.fromkeys(("revoked", "cancelled"), "void"),
    **dict.fromkeys(("draft", "on-hold"), "on hold"),
    "entered-in-error": "no evidence",
}
_REPORT_STATUSES: dict[str, Standing] = {"cancelled": "void", "entered-in-error": "no evidence"}


def standing_of(resource: Json) -> Standing | None:
    """We know no modifier extension, and any one of them may turn the resource's meaning round."""
    kind, is_modified = resource["resourceType"], bool(resource.get("modifierExtension"))
    if kind == "Patient":
        is_replaced = any(link.get("type") == "replaced-by" for link in many(resource.get("link")))
        return "void" if is_modified or is_replaced or resource.get("active") in (False, "false") else None
    if is_modified:
        return "no evidence"
    if kind == "ServiceRequest":
        if resource.get("doNotPerform") in (True, "true"):
            return "void"
        standing = _ORDER_STATUSES.get(text(resource.get("status")))
        return standing or ("on hold" if resource.get("intent") in _NOT_YET_AN_ORDER else None)
    return _REPORT_STATUSES.get(text(resource.get("status"))) if kind == "DiagnosticReport" else None
