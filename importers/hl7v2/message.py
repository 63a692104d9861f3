"""A v2 message as a record: its times, its text, and quotations of it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from contextsafe.contracts.readings import Content
from contextsafe.importers.hl7v2.concepts import FIELDS_READ
from contextsafe.importers.hl7v2.groups import OTHER_PEOPLE, PatientGroup
from contextsafe.importers.hl7v2.local_fields import v2_fields
from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.record import LEFT_OUT, Field, Patient, Record
from contextsafe.importers.times import moment

_POINTER = re.compile(r"/([A-Z0-9]{3})\[([0-9]+)\]-([0-9]+)(?:\[([0-9]+)\])?")
# These segments hold one value and its facets. Besides the fields that are read: the set id and the result's times.
_QUOTED_WHOLE = {name: {1, *FIELDS_READ[name]} for name in ("GSP", "GSR", "GSC")}
_QUOTED_WHOLE["OBX"] = {1, 14, 19, *FIELDS_READ["OBX"]}
# The field with the question that field 5 answers.
_QUESTION_FIELDS = {"OBX": 3, "GSP": 4}
# Where another person's segment gives their relationship to the patient, and the codes for "self".
_RELATIONSHIP_FIELDS = {"NK1": 3, "GT1": 11, "IN1": 17}
# The segments and fields that name staff, who may give pronouns of their own.
_STAFF = {"ROL", "PRT", "PRD", "CTD", "PD1-4", "PV1-7", "PV1-8", "PV1-9", "PV1-17", "ORC-10", "ORC-12", "OBR-16"}
_SELF = ("SEL", "SELF", "18")
# These go on describing the person whom the segment before them introduced.
_OF_THE_SAME_PERSON = ("GSP", "GSR", "IN2", "IN3", "NTE", "ZNK", "ZGT", "ZIN")


@dataclass(eq=False)
class PatientSegments:
    """One patient's part of a message, without its times and staging's own numbers. Resends share one of these."""

    patient: Patient
    group: PatientGroup
    read: Callable[[PatientGroup], tuple[Content, ...]]

    @cached_property
    def contents(self) -> tuple[Content, ...]:
        """The patient's, and then each order's."""
        return self.read(self.group)


class Message(Record):
    """`result_times` has each OBR's latest time as written, by its occurrence."""

    identifier_field = "PID-3"

    def __init__(self, syntax: Syntax, lines: list[str], segments: PatientSegments, result_times: list[str]) -> None:
        self.patient = segments.patient
        self._syntax, self._lines, self._segments, self._result_times = syntax, lines, segments, result_times

    def contents(self) -> tuple[Content, ...]:
        return self._segments.contents

    def reported(self, index: int) -> datetime | None:
        obr = self._segments.group.orders[index - 1].heads.get("OBR")
        time = moment(self._result_times[obr.occurrence]) if obr else None
        if time and not time.tzinfo and self.sent and self.sent.tzinfo:
            return time.replace(tzinfo=self.sent.tzinfo)  # MSH-7's zone is the default for the whole message.
        return time

    def text(self) -> Iterator[Field]:
        is_anothers = False
        for name, fields, segment in self._own_segments():
            if name in OTHER_PEOPLE:
                relationship = fields[_RELATIONSHIP_FIELDS[name] - 1 :][:1]
                is_anothers = self._syntax.text("".join(relationship)).upper() not in _SELF
            elif name not in _OF_THE_SAME_PERSON:
                is_anothers = False
            for field in self._fields(name, fields, segment):
                is_staffs = name in _STAFF or field.name in _STAFF
                yield field._replace(is_anothers=True) if is_anothers or is_staffs else field

    def fields_of(self, lines: list[str]) -> Iterator[Field]:
        """The fields of those of these segments that are this patient's."""
        for name, fields, segment in self._own_segments():
            if self._syntax.field.join([name, *fields]) in lines:
                yield from self._fields(name, fields, segment)

    def spare_text(self) -> Iterator[Field]:
        """Answers, notes, the patient's segments and Z-segments."""
        for name, fields, segment in self._own_segments():
            if name in _QUESTION_FIELDS:
                yield from (field for field in self._fields(name, fields, segment) if field.name[3] == ":")
            elif name in ("PID", "PD1", "NTE") or name.startswith("Z"):
                yield from self._fields(name, fields, segment)

    def _own_segments(self) -> Iterator[tuple[str, list[str], str]]:
        """Each segment's name, fields and pointer. What follows another patient's PID is left out."""
        occurrences = Counter[str]()
        own = self._segments.group.pid.occurrence
        for line in self._lines:
            name, *fields = line.split(self._syntax.field)
            occurrences[name] += 1
            if occurrences["PID"] in (0, own) and self._syntax.segment_line.match(line):
                yield name, fields, f"/{name}[{occurrences[name]}]"

    def _fields(self, name: str, fields: list[str], segment: str) -> Iterator[Field]:
        """A name goes by its type, and an answer by its question, as under `fields`."""
        syntax = self._syntax
        for number, written in enumerate(fields, 2 if name == "MSH" else 1):
            for repeat in syntax.repeats(written):
                place, label = f"{name}-{number}", ""
                if (name, number) == ("PID", 5):
                    place += f":{syntax.text(repeat, 7)}"
                elif number == 5 and name in _QUESTION_FIELDS:
                    label = fields[_QUESTION_FIELDS[name] - 1]
                    place = f"{name}:{syntax.text(label)}"
                text = syntax.unescape(repeat.replace(syntax.component, "^"))
                yield Field(place, f"{segment}-{number}", text, label=label)

    def quote(self, pointer: str, carrier: str) -> str:
        syntax, match = self._syntax, _POINTER.fullmatch(pointer)
        assert match  # Every value of a message is read at such a pointer.
        name, occurrence, number, repeat = match[1], int(match[2]), int(match[3]), int(match[4] or 0)
        fields = [line for line in self._lines if line[:3] == name][occurrence - 1].split(syntax.field)
        if name in _QUOTED_WHOLE:
            kept = {0, number, *_QUOTED_WHOLE[name]}
            shown = [text if index in kept or not text else LEFT_OUT for index, text in enumerate(fields)]
            return syntax.field.join(shown)
        written = fields[number] if number < len(fields) else ""
        for local in v2_fields([("", carrier)]):
            if local.component:
                taken = [syntax.text(text, local.component, local.subcomponent) for text in syntax.repeats(written)]
                return f"{local.written}: {syntax.repeat.join(taken)}"
        return f"{name}-{number}: {syntax.repeats(written)[repeat - 1] if repeat else written}"

    def outline(self) -> str:
        return "the message's segments are " + " ".join(line[:3] for line in self._lines)
