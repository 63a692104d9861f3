"""Where each concept travels in a FHIR resource."""

from collections.abc import Iterator, Sequence
from typing import Any

from contextsafe.contracts.readings import AnyRawValue
from contextsafe.contracts.terminology import (
    FHIR_GENDER,
    KNOWN_EXTENSIONS,
    LOINC,
    SEXUAL_ORIENTATION_QUESTION,
)
from contextsafe.contracts.values import ADMINISTRATIVE, NAME, SEX, SPCU, Concept
from contextsafe.importers.fhir.elements import (
    Json,
    absent_reason,
    coded,
    coded_value,
    many,
    one,
    reference,
    text,
    unit_in,
)
from contextsafe.importers.fhir.reference_ranges import reference_ranges
from contextsafe.importers.fhir.standing import TAKEN_BACK
from contextsafe.importers.gate import Gate
from contextsafe.importers.raw_values import (
    NOT_A_NUMBER,
    Coded,
    coded_values,
    given_name,
    local_concept,
    name_values,
    questions,
    result_value,
)
from contextsafe.importers.times import period_facets

# In a value's `support`, this marks a reference that is yet to be followed to its code.
REFERENCE = "\0"

_VALUE = "Observation.value"
NAME_USES = {
    "": None,
    "usual": "usual",
    "official": "legal",
    "old": "old",
    "maiden": "old",
    "nickname": "nickname",
}
_NOT_LABORATORY = {"vital-signs", "social-history", "survey", "imaging", "exam", "activity"}


class ConceptReader:
    def __init__(self, gate: Gate, fields: Sequence[tuple[str, str]]) -> None:
        self._gate = gate
        self._questions = questions(fields)
        local = {url: target for name, url in fields if (target := local_concept(name))}
        self._extensions = KNOWN_EXTENSIONS | local

    def read(self, resource: Json) -> Iterator[AnyRawValue]:
        kind = resource["resourceType"]
        if kind == "Patient":
            yield from self._names(resource)
            yield from _gender(resource)
        elif kind == "Observation":
            yield from self._observation(resource)
        for index, extension in enumerate(many(resource.get("extension"))):
            url = text(extension.get("url"))
            target = self._extensions.get(url.partition("|")[0])
            if target and (kind == "Patient" or target[0] == SPCU):
                yield from self._extension(extension, url, f"/extension/{index}", *target)

    def _names(self, patient: Json) -> Iterator[AnyRawValue]:
        for index, name in enumerate(many(patient.get("name"))):
            use = NAME_USES.get(text(name.get("use")), "other")
            period = _period(name.get("period"))
            yield from name_values(
                self._gate, first_given(name), use, "Patient.name", f"/name/{index}", index, **period
            )

    def _extension(
        self, extension: Json, url: str, pointer: str, concept: Concept, context: str | None
    ) -> Iterator[AnyRawValue]:
        parts: dict[str, list[Json]] = {}
        for part in many(extension.get("extension")):
            parts.setdefault(text(part.get("url")), []).append(part)
        periods = parts.get("period") or parts.get("effectivePeriod") or []
        facets: dict[str, Any] = {}
        if concept == SEX:
            facets["context"] = context or coded_value(one(parts.get("type"))).context
            facets["source"] = _concept_in(one(parts.get("sourceDocument") or parts.get("source"))).label
        elif concept == SPCU:
            facets["support"] = (
                tuple(code for part in parts.get("supportingInfo", ()) for code in _support(part)) or None
            )
        for index, holder in enumerate(parts.get("value") or [extension]):
            period = _period(one(periods[index:]).get("valuePeriod"))
            given = first_given(one(holder.get("valueHumanName"))) if concept == NAME else ""
            value = Coded(text=given) if given else coded_value(holder)
            yield from coded_values(concept, value, url, pointer, **facets, **period)

    def _observation(self, observation: Json) -> Iterator[AnyRawValue]:
        categories = {code for category in many(observation.get("category")) for code in coded(category).codes}
        may_be_a_result = "laboratory" in categories or categories.isdisjoint(_NOT_LABORATORY)
        status = text(observation.get("status"))
        components = {f"/component/{index}": part for index, part in enumerate(many(observation.get("component")))}
        for pointer, holder in {"": observation, **components}.items():
            code = coded(holder.get("code"))
            if question := next((self._questions[c] for c in code.codes if c in self._questions), None):
                if status not in TAKEN_BACK:
                    period = _period(observation.get("effectivePeriod"))
                    concept, context = question
                    yield from coded_values(concept, coded_value(holder), _VALUE, pointer, context=context, **period)
            elif may_be_a_result and code.label not in (None, SEXUAL_ORIENTATION_QUESTION) and not _is_panel(holder):
                yield _result(holder, code, status, pointer, self._gate.tests_named(code.text, *code.other_texts))


def _is_panel(holder: Json) -> bool:
    """It only groups results, so its lack of a value is no loss."""
    return bool(holder.keys() & {"hasMember", "component"}) and not any(key.startswith("value") for key in holder)


def first_given(name: Json) -> str:
    return text(name.get("given")) or given_name(text(name.get("text")))


def _gender(patient: Json) -> Iterator[AnyRawValue]:
    written = patient.get("gender")
    codes = filter(None, map(text, written if isinstance(written, list) else [written]))
    for value in [Coded(((code, FHIR_GENDER),)) for code in codes] or [absent_reason(patient.get("_gender"))]:
        yield from coded_values(SEX, value, "Patient.gender", "/gender", context=ADMINISTRATIVE)


def _period(element: object) -> dict[str, Any]:
    return period_facets(text(one(element).get("start")), text(one(element).get("end")))


def _nested(part: Json, url: str) -> Json:
    """R4 has no CodeableReference, so its two halves travel as extensions of their own."""
    return next((half for half in many(part.get("extension")) if half.get("url") == url), part)


def _concept_in(part: Json) -> Coded:
    return coded_value(_nested(part, "concept"))


def _support(part: Json) -> tuple[str, ...]:
    holder = _nested(part, "reference")
    url = reference(holder.get("valueReference") or holder.get("valueCodeableReference"))
    return (*_concept_in(part).codes, *([REFERENCE + url] if url else []))


def _result(holder: Json, code: Coded, status: str, pointer: str, also_named: tuple[str, ...]) -> AnyRawValue:
    quantity = one(holder.get("valueQuantity"))
    value = text(quantity.get("comparator")) + text(quantity.get("value"))
    value = value or text(holder.get("valueInteger")) or text(holder.get("valueString"))
    if not value and any(key.startswith("value") and key != "valueQuantity" for key in holder):
        value = NOT_A_NUMBER
    unit = unit_in(quantity)
    loinc_first = sorted(code.codings, key=lambda coding: coding[1] != LOINC)
    return result_value(
        _VALUE,
        pointer,
        analytes=tuple(analyte for analyte, _ in loinc_first) or (code.text,),
        value=value,
        unit=unit,
        ranges=reference_ranges(many(holder.get("referenceRange")), unit),
        flags=list(map(coded, many(holder.get("interpretation")))),
        status=status,
        also_named=also_named,
    )
