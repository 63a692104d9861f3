"""The format `hl7v2-er7`: v2 messages in files and logs.

A message is first cut down to the fields that we read, without its times and staging's own numbers.
Resends then look alike, and each distinct message is interpreted once.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from operator import itemgetter

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import AnyRawValue, Content, OrderKey
from contextsafe.contracts.terminology import RESULT_MESSAGES
from contextsafe.importers.hl7v2 import TRAITS as TRAITS
from contextsafe.importers.hl7v2.concepts import FIELDS_READ, ConceptReader
from contextsafe.importers.hl7v2.framing import HEADER, PATIENT_SEGMENT, Block, Frames
from contextsafe.importers.hl7v2.groups import (
    BACK_TO_THE_PATIENT,
    OTHER_PEOPLE,
    OrderGroup,
    PatientGroup,
    Segment,
    patient_groups,
)
from contextsafe.importers.hl7v2.message import Message, PatientSegments
from contextsafe.importers.hl7v2.syntax import Syntax, split_message
from contextsafe.importers.intake import Intake
from contextsafe.importers.raw_values import ALL_OF_A_PATIENT, ALL_OF_A_RESULT, ALL_OF_AN_SPCU
from contextsafe.importers.record import Identifier, Name, Patient
from contextsafe.importers.selection import Selector, plain_run
from contextsafe.importers.streams import Part
from contextsafe.importers.times import moment

# The segments that differ from one resend to the next, each with its fields that can hold staging's own numbers.
_VARYING = {"ORC": (2, 3), "OBR": (2, 3), "SPM": (2,), "OBX": ()}
_HIDING_ESCAPES = (b"\\X", b"\\H\\", b"\\N\\")
_LAST_TIME_FIELD = 22
_NO_HEADER = [""] * 11


def recognise(head: bytes, intake: Intake) -> bool:
    return bool(HEADER.search(head))


def records(part: Part, intake: Intake) -> Iterator[Message]:
    return intake.reader(MessageReader).messages(part)


class MessageReader:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._gate = intake, intake.gate
        self._concepts = ConceptReader(intake.gate, intake.local_fields)
        numbers = {name: {1} for name in ("MSH", *OTHER_PEOPLE, *BACK_TO_THE_PATIENT)}
        numbers |= {name: set(fields) for name, fields in FIELDS_READ.items()}
        for local in self._concepts.local_fields:
            numbers.setdefault(local.segment, set()).add(local.number)
        self._numbers = {name: sorted(fields) for name, fields in numbers.items()}
        self._keep = {name: itemgetter(0, *fields) for name, fields in self._numbers.items()}
        self._padding = [""] * max(_LAST_TIME_FIELD, *map(max, numbers.values()))
        self._selector = Selector(
            [*map(plain_run, self._gate.clues()), *_HIDING_ESCAPES] if self._gate.skip_others else None
        )
        self._patients = lru_cache(maxsize=4096)(self._read_patients)
        self._recurring = lru_cache(maxsize=4096)(self._fields_read)
        self._header = lru_cache(maxsize=256)(_read_header)

    def messages(self, part: Part, destination: str = "") -> Iterator[Message]:
        """A record for each patient of each message. One `destination` cannot make up for another's loss."""
        frames = Frames(part.stream)
        for block in frames:
            ends = [*block.starts[1:], len(block.data)]
            for index in self._choose(block, ends):
                number = block.before + index + 1
                try:
                    syntax, lines = split_message(
                        block.data[block.starts[index] : ends[index]],
                        part.codec,
                        ends_file=block.is_last and not part.is_whole and index == len(ends) - 1,
                        length_prefixed=frames.length_prefixed,
                    )
                    header = lines[0].split(syntax.field, 11) + _NO_HEADER  # MSH-1 is the separator: MSH-n is at n - 1.
                    kind, message_type, production_field = self._header(syntax, header[8], header[10])
                    fields, result_times = self._cut_down(syntax, lines)
                    patients = self._patients(syntax, kind, fields)
                except Refusal as refusal:
                    raise refusal.inside(f"message {number}") from None
                if not patients:
                    self._intake.counts["without_patient"] += 1
                for segments in patients:
                    message = Message(syntax, lines, segments, result_times)
                    message.place = part.place(f"message[{number}]")
                    message.feed, message.sent = kind + destination, moment(header[6])
                    message.message_type, message.production_field = message_type, production_field
                    yield message
        self._intake.counts["missing_parts"] += frames.lacks_messages

    def _choose(self, block: Block, ends: list[int]) -> list[int]:
        """The messages to take apart. The others are only counted."""
        total, counts = len(block.starts), self._intake.counts
        chosen = {*self._selector.select(block.data, block.starts), *block.unusual}
        if block.is_last and not block.data.endswith((b"\r", b"\n")):
            chosen.add(total - 1)  # It shows whether the file is whole.
        if self._intake.since and not counts["records"]:
            chosen.update(range(total))  # Until one record is known to be recent, none can stand as evidence.
        if len(chosen) < total:
            found = PATIENT_SEGMENT.findall
            patients = len(found(block.data)) - sum(len(found(block.data, block.starts[i], ends[i])) for i in chosen)
            self._intake.count_others(patients)
            counts["without_patient"] += max(total - len(chosen) - patients, 0)
        return sorted(chosen)

    def _cut_down(self, syntax: Syntax, lines: list[str]) -> tuple[tuple[str, ...], list[str]]:
        """Each segment with only the fields that are read, and each OBR's latest time by its occurrence."""
        kept = []
        result_times = [""]
        known, separator, recurring = self._gate.known_ids, syntax.field, self._recurring
        for line in lines[1:]:
            name = line[:3]
            if name not in _VARYING:
                if name in self._keep:
                    kept.append(recurring(line, separator))
                continue
            fields = line.split(separator)
            fields += self._padding
            if name == "OBX":
                result_times[-1] = max(result_times[-1], fields[14], fields[19])
                if fields[2] == "ED":
                    fields[5] = "ED"  # An attachment is never read, and must not fill the cache.
            elif name == "OBR":
                result_times.append(max(fields[7], fields[22]))
            for number in _VARYING[name]:
                if (written := fields[number]) and known is not None and syntax.escape not in written:
                    pieces = written.replace(syntax.subcomponent, syntax.component).split(syntax.component)
                    fields[number] = "" if known.isdisjoint(pieces) else written
            kept.append(separator.join(self._keep[name](fields)))
        return tuple(kept), result_times

    def _fields_read(self, line: str, separator: str) -> str:
        return separator.join(self._keep[line[:3]](line.split(separator) + self._padding))

    def _read_patients(self, syntax: Syntax, kind: str, kept: tuple[str, ...]) -> list[PatientSegments]:
        split = (line.split(syntax.field) for line in kept)
        segments = ((name, dict(zip(self._numbers[name], fields, strict=True))) for name, *fields in split)
        groups = patient_groups(segments, syntax, orc_may_follow=kind in ("OUL", "OPU"))
        read = partial(self._contents, kind)
        return [PatientSegments(self._patient(group), group, read, len(groups) == 1) for group in groups]

    def _patient(self, group: PatientGroup) -> Patient:
        pid = group.pid
        identifiers = _identifiers(pid, 3) + _identifiers(pid, 2) + _identifiers(pid, 4)
        if local := self._concepts.local_field("patient_id"):
            for segment in group.named(local.segment):
                identifiers += _identifiers(segment, local.number, local.component or 1)
        names = [Name(pid.syntax.text(name, 1), pid.syntax.text(name, 2)) for name in pid.repeats(5)]
        # PID describes the survivor of a merge, who may be a stranger even if the old identifier is a case's.
        if group.named("MRG") and (any(map(self._gate.knows, identifiers)) or self._gate.has_a_test_name(names)):
            for mrg in group.named("MRG"):
                identifiers += _identifiers(mrg, 1) + _identifiers(mrg, 4)
        return Patient(tuple(identifiers), tuple(names), pid.text(7))

    def _contents(self, kind: str, group: PatientGroup) -> tuple[Content, ...]:
        values: dict[OrderGroup | None, list[AnyRawValue]] = {order: [] for order in (None, *group.orders)}
        for value, order in self._concepts.read(group):
            values[order].append(value)
        contents = [Content(ALL_OF_A_PATIENT, tuple(values[None]))]
        carries = (ALL_OF_AN_SPCU, ALL_OF_A_RESULT) if kind in RESULT_MESSAGES else (ALL_OF_AN_SPCU,)
        for order in group.orders:
            obr = order.heads.get("OBR")
            ids = self._gate.kept_ids(head.text(number) for number in (2, 3) for head in order.heads.values())
            contents.append(Content(carries, tuple(values[order]), OrderKey(ids, obr.coded(4).codes if obr else ())))
        return tuple(contents)


def _read_header(syntax: Syntax, written: str, processing: str) -> tuple[str, tuple[str, str], str]:
    """From MSH-9 and MSH-11: a type that is fit to be stored, the type and event, and the production field."""
    kind, event = (syntax.text(written, component).upper() for component in (1, 2))
    stored = kind if kind.isalnum() and len(kind) == 3 else "???"
    return stored, (kind, event), "MSH-11" if syntax.text(processing).upper() == "P" else ""


def _identifiers(segment: Segment, number: int, component: int = 1) -> list[Identifier]:
    identifiers = []
    for repeat in segment.repeats(number):
        authorities = tuple(filter(None, (segment.syntax.text(repeat, 4, part) for part in (1, 2))))
        identifiers.append(Identifier(segment.syntax.text(repeat, component), authorities))
    return identifiers
