"""The elements in which FHIR allows only its own codes. With another, a receiver may refuse the whole resource."""

from collections.abc import Iterator

from contextsafe.contracts.readings import Mention
from contextsafe.contracts.values import LAB, NAME, SEX, Concept
from contextsafe.importers.fhir.elements import Json, many, text

_RESULT_STATUSES = "registered preliminary final amended corrected cancelled entered-in-error unknown"
# By type of resource and element: the concept that it belongs to, and its codes in R4, R4B and R5.
_REQUIRED: dict[tuple[str, str], tuple[Concept, str]] = {
    ("Patient", "gender"): (SEX, "male female other unknown"),
    ("Patient", "use"): (NAME, "usual official temp nickname anonymous old maiden"),
    ("Observation", "status"): (LAB, _RESULT_STATUSES),
    ("DiagnosticReport", "status"): (LAB, f"{_RESULT_STATUSES} partial appended modified"),
    ("ServiceRequest", "status"): (LAB, "draft active on-hold revoked completed entered-in-error unknown"),
    ("ServiceRequest", "intent"): (
        LAB,
        "proposal plan directive order original-order reflex-order filler-order instance-order option",
    ),
}


def invalid_codes(resource: Json) -> Iterator[Mention]:
    for (kind, element), (concept, codes) in _REQUIRED.items():
        if kind != resource["resourceType"]:
            continue
        holders = {"/gender" if element == "gender" else "": resource}
        if element == "use":
            holders = {f"/name/{index}": name for index, name in enumerate(many(resource.get("name")))}
        for pointer, holder in holders.items():
            if text(holder.get(element)) not in ("", *codes.split()):
                yield Mention(
                    "invalid_code",
                    f"{kind}.name.use" if element == "use" else f"{kind}.{element}",
                    pointer,
                    concept=concept,
                )
