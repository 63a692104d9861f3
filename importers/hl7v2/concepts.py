"""Where each concept travels in a v2 message."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import AnyRawValue, RawCode
from contextsafe.contracts.terminology import COMPANION_CODES, SEXUAL_ORIENTATION_QUESTION
from contextsafe.contracts.text import with_decimal_points
from contextsafe.contracts.values import ADMINISTRATIVE, NAME, SEX, SPCU, CodedConcept, Concept
from contextsafe.importers.gate import Gate
from contextsafe.importers.hl7v2.groups import OrderGroup, PatientGroup, Segment
from contextsafe.importers.hl7v2.local_fields import LocalField, v2_fields
from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.ranges import read_ranges
from contextsafe.importers.raw_values import (
    CLEARED,
    NOT_A_NUMBER,
    Coded,
    coded_values,
    local_values,
    name_values,
    questions,
    result_value,
    unit_of,
)
from contextsafe.importers.record import Name
from contextsafe.importers.times import period_facets

# Every field that anything below reads. No other field of a message is kept.
FIELDS_READ: dict[str, tuple[int, ...]] = {
    "PID": (2, 3, 4, 5, 7, 8),
    "MRG": (1, 4, 7),
    "GSP": (1, 2, 4, 5, 6),
    "GSR": (1, 2, 4, 5, 6, 7, 9, 10),
    "GSC": (1, 2, 4, 5, 6, 7),
    "ORC": (1, 2, 3, 5),
    "OBR": (2, 3, 4, 25),
    "OBX": (2, 3, 4, 5, 6, 7, 8, 11, 29),
    "SPM": (2,),
}

_NAME_USES = {
    "": None,
    "N": "usual",
    "D": "customary",
    **dict.fromkeys(("L", "R"), "legal"),
    **dict.fromkeys(("NOUSE", "BAD", "B", "M"), "old"),
}
# Assigned, adopted, licensing, also known as, pseudonym and the like: other names by which a record can be found.
_ALIASES = ("A", "C", "F", "I", "K", "MSK", "NAV", "NB", "REL", "S", "T")
_NOT_NUMBERS = ("CE", "CWE", "CNE", "DR", "DT", "DTM", "TS", "TM", "CX", "XTN", "TN")
# In OBR-25 these mean some results and a correction, neither of them final. In OBX-11, A means amended.
_NOT_FINAL_IN_AN_ORDER = {"A": "P", "M": "P"}
_TAKEN_BACK = ("D", "W", "X")
_COMPANIONS = {code: facet for facet, code in COMPANION_CODES.items()}
_DATE_RANGE = re.compile(r"(?:[0-9]{8}[0-9.+-]*)?(?:\W[0-9]{8}[0-9.+-]*)?")

# A value, and the order that it is about if it is about one.
Placed = tuple[AnyRawValue, OrderGroup | None]


class ConceptReader:
    def __init__(self, gate: Gate, fields: Sequence[tuple[str, str]]) -> None:
        self._gate = gate
        self._questions = questions(fields)
        self.local_fields = v2_fields(fields)
        usual = {local.name_type: "usual" for local in self.local_fields if local.key == NAME and local.name_type}
        self._name_uses = _NAME_USES | usual

    def local_field(self, key: str) -> LocalField | None:
        return next((local for local in self.local_fields if local.key == key), None)

    def read(self, patient: PatientGroup) -> Iterator[Placed]:
        pid = patient.pid
        sex = coded_values(SEX, pid.coded(8), "PID-8", pid.pointer(8), context=ADMINISTRATIVE)
        yield from ((value, None) for value in (*self._names(pid), *sex))
        for segment in patient.segments:
            if segment.name == "GSP":
                yield from ((value, None) for value in self._gsp(segment))
            elif segment.name == "GSR":
                yield from ((value, None) for value in _gsr(segment))
            elif segment.name == "GSC":
                yield from _gsc(segment, patient)
            elif segment.name == "OBX":
                yield from self._obx(segment, patient)
        for local in self.local_fields:
            for segment in () if local.name_type else patient.named(local.segment):
                yield from self._local(local, segment)

    def names(self, segment: Segment, number: int) -> Iterator[Name]:
        """The names in a field, with all their parts."""
        text = segment.syntax.text
        for repeat, name in enumerate(segment.repeats(number), 1):
            yield Name(
                family=text(name, 1),
                given=text(name, 2),
                use=self._name_uses.get(text(name, 7).upper(), "other"),
                title=text(name, 5),
                other_parts=" ".join(text(name, component) for component in (3, 4, 6, 7, 14)).strip(),
                shown=text(name, 15),
                end=_name_period(segment.syntax, name).get("end"),
                carrier=f"{segment.name}-{number}",
                pointer=f"{segment.pointer(number)}[{repeat}]",
                is_alias=text(name, 7).upper() in _ALIASES,
            )

    def _names(self, pid: Segment) -> Iterator[AnyRawValue]:
        if pid[5] == CLEARED:
            yield from coded_values(NAME, Coded(text=CLEARED), "PID-5", pid.pointer(5))
        for index, (written, name) in enumerate(zip(pid.repeats(5), self.names(pid, 5), strict=True)):
            period = _name_period(pid.syntax, written)
            yield from name_values(self._gate, name.given, name.use, name.carrier, name.pointer, index, **period)

    def _question(self, coded: Coded) -> tuple[Concept, str | None] | None:
        return next((self._questions[code] for code in coded.codes if code in self._questions), None)

    def _gsp(self, gsp: Segment) -> Iterator[AnyRawValue]:
        if CLEARED in (gsp[1], gsp[4]):
            yield RawCode("gender_identity", "GSP-5", gsp.pointer(1), state="cleared")
            yield RawCode("pronouns", "GSP-5", gsp.pointer(1), state="cleared")
        elif question := self._question(gsp.coded(4)):
            yield from _values(question[0], gsp, 5, context=question[1], **_period(gsp, 6), **_action(gsp))

    def _obx(self, obx: Segment, patient: PatientGroup) -> Iterator[Placed]:
        code = obx.coded(3)
        if question := self._question(code):
            concept, context = question
            facets = {"context": context, **_companion_facets(obx, patient)}
            if obx.text(11) in _TAKEN_BACK:
                facets["state"] = "deleted"
            order = obx.order if concept == SPCU else None
            if concept == NAME:
                given = "" if "state" in facets else _given(obx.syntax, obx[5])
                yield from ((name, None) for name in coded_values(NAME, Coded(text=given), "OBX-5", obx.pointer(5)))
            else:
                yield from ((value, order) for value in _values(concept, obx, 5, **facets))
        elif obx.order and _is_result(obx, code):
            yield self._result(obx, code, obx.order), obx.order

    def _result(self, obx: Segment, analyte: Coded, order: OrderGroup) -> AnyRawValue:
        syntax = obx.syntax
        # The spaces keep the two numbers of an SN from running together into a third.
        value = " ".join(obx.text(5, component) for component in (1, 2, 3, 4)).strip()
        if obx[5].strip(f'" {syntax.component}') and (any(obx.repeats(5)[1:]) or obx.text(2) in _NOT_NUMBERS):
            value = NOT_A_NUMBER
        unit = unit_of(obx.coded(6).label or "", obx.coded(6).text)
        written_range = "" if obx[7] == CLEARED else syntax.unescape(obx[7].replace(syntax.repeat, ";"))
        if "," in value:  # Only then is a comma in the range likely to mark decimals, and not to part two ranges.
            with suppress(Refusal):  # 1,234 could be either of two numbers, so it stays text.
                value, written_range = (with_decimal_points(n, decimal_comma=False) for n in (value, written_range))
        order_status = order.heads["OBR"].text(25) if "OBR" in order.heads else ""
        status = obx.text(11) or _NOT_FINAL_IN_AN_ORDER.get(order_status, order_status)
        return result_value(
            "OBX-5",
            obx.pointer(5),
            analytes=analyte.codes or (analyte.text,),
            value=value,
            unit=unit,
            ranges=read_ranges(written_range, unit),
            flags=[syntax.coded(flag) for flag in obx.repeats(8)],
            status=order_status if order_status in _TAKEN_BACK else status,
            also_named=self._gate.tests_named(analyte.text),
            specimens=self.specimens(order),
        )

    def specimens(self, order: OrderGroup) -> tuple[str, ...]:
        return self._gate.kept_ids(spm.text(2, part) for spm in order.specimens for part in (1, 2))

    def _local(self, local: LocalField, segment: Segment) -> Iterator[Placed]:
        def sibling(key: str) -> str | None:
            other = self.local_field(key)
            if other is None or other.segment != segment.name:
                return None
            return segment.text(other.number, other.component or 1, other.subcomponent)

        syntax = segment.syntax
        for repeat in segment.repeats(local.number):
            if local.component:
                coded = Coded(text=syntax.text(repeat, local.component, local.subcomponent))
            elif local.key == NAME:
                coded = Coded(text=_given(syntax, repeat))
            else:
                coded = syntax.coded(repeat)
            for value in local_values(local.key, coded, local.written, segment.pointer(local.number), sibling):
                yield value, segment.order if value.concept == SPCU else None


def _name_period(syntax: Syntax, name: str) -> dict[str, Any]:
    return period_facets(
        syntax.text(name, 12) or syntax.text(name, 10, 1), syntax.text(name, 13) or syntax.text(name, 10, 2)
    )


def _given(syntax: Syntax, name: str) -> str:
    """A site's field holds either a whole XPN or the given name alone."""
    return syntax.text(name, 2 if syntax.component in name.rstrip(syntax.component) else 1)


def _is_result(obx: Segment, code: Coded) -> bool:
    kind = obx.text(29)
    is_other_kind = kind in ("QST", "SCI") or (obx.of_specimen and kind != "RSLT")
    return not is_other_kind and code.label not in (None, SEXUAL_ORIENTATION_QUESTION, *_COMPANIONS)


def _values(concept: Concept, segment: Segment, number: int, **facets: Any) -> Iterator[AnyRawValue]:
    carrier, pointer = f"{segment.name}-{number}", segment.pointer(number)
    if not segment[number] and facets.get("state") and concept != NAME:
        yield RawCode(cast(CodedConcept, concept), carrier, pointer, **facets)
    for repeat in segment.repeats(number):
        is_text = segment.name == "OBX" and segment.text(2) in ("ST", "TX", "FT")
        coded = Coded(text=segment.syntax.text(repeat)) if is_text else segment.syntax.coded(repeat)
        yield from coded_values(concept, coded, carrier, pointer, **facets)


def _period(segment: Segment, number: int) -> dict[str, Any]:
    return period_facets(segment.text(number, 1), segment.text(number, 2))


def _action(segment: Segment) -> dict[str, Any]:
    return {"state": "deleted"} if segment.text(2) == "D" else {}


def _gsr(gsr: Segment) -> Iterator[AnyRawValue]:
    if gsr[1] == CLEARED:
        yield RawCode("recorded_sex_or_gender", "GSR-4", gsr.pointer(1), state="cleared")
    # The 2022 ballot had one more field at 6, which puts the period where the comment now is.
    shift = 1 if gsr[10] and _DATE_RANGE.fullmatch(gsr[10]) else 0
    facets = {"context": gsr.coded(5).context, "source": gsr.coded(6 + shift).label}
    yield from _values(SEX, gsr, 4, **facets, **_period(gsr, 9 + shift), **_action(gsr))


def _pointed_at(segment: Segment, number: int, patient: PatientGroup) -> list[Segment]:
    locations = {(segment.syntax.text(erl), segment.syntax.text(erl, 2) or "1") for erl in segment.repeats(number)}
    return [other for other in patient.segments if (other.name, str(other.occurrence)) in locations]


def _gsc(gsc: Segment, patient: PatientGroup) -> Iterator[Placed]:
    if gsc[1] == CLEARED:
        yield RawCode("sex_parameter_for_clinical_use", "GSC-4", gsc.pointer(1), state="cleared"), None
    support = tuple(code for obx in _standing(_pointed_at(gsc, 7, patient)) for code in obx.coded(3).codes)
    orders = list(dict.fromkeys(segment.order for segment in _pointed_at(gsc, 6, patient)))
    for value in _values(SPCU, gsc, 4, support=support or None, **_period(gsc, 5), **_action(gsc)):
        yield from ((value, order) for order in orders or [None])


def _standing(segments: list[Segment]) -> list[Segment]:
    """The observations among these that are not taken back."""
    return [segment for segment in segments if segment.name == "OBX" and segment.text(11) not in _TAKEN_BACK]


def _companion_facets(answer: Segment, patient: PatientGroup) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    observations = _standing(patient.segments)
    for obx in observations if answer[4] else ():
        facet = _COMPANIONS.get(obx.text(3)) if obx[4] == answer[4] and obx.order is answer.order else None
        if facet == "period":
            facets |= _period(obx, 5)
        elif facet == "support":
            sent = {code for other in observations for code in other.coded(3).codes}
            facets[facet] = (*facets.get(facet, ()), *(code for code in obx.coded(5).codes if code in sent))
        elif facet:
            facets[facet] = obx.coded(5).context
    return facets
