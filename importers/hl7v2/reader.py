"""The format `hl7v2-er7`: v2 messages in files and logs.

A message is first cut down to the fields that we read, without its times and staging's own numbers.
Resends then look alike, and each distinct message is interpreted once.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from operator import itemgetter

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import AnyRawValue, Content, OrderKey
from contextsafe.contracts.terminology import RESULT_MESSAGES
from contextsafe.importers.hl7v2 import TRAITS as TRAITS
from contextsafe.importers.hl7v2.acks import LONGEST_CONTROL_ID, REFUSING, reply_in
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
from contextsafe.importers.hl7v2.header import NO_TYPE, read_header
from contextsafe.importers.hl7v2.message import Message, PatientSegments
from contextsafe.importers.hl7v2.syntax import Syntax, split_message
from contextsafe.importers.hl7v2.updates import (
    DELETES_THE_PATIENT,
    ORDER_REPLIES,
    is_cancelled,
    is_on_hold,
    update_of,
    update_of_order,
)
from contextsafe.importers.intake import Intake
from contextsafe.importers.raw_values import ALL_OF_A_PATIENT, ALL_OF_A_RESULT, ALL_OF_AN_SPCU, Coded
from contextsafe.importers.record import Field, Identifier, Patient
from contextsafe.importers.selection import Selector, plain_run
from contextsafe.importers.streams import Part, unchecked
from contextsafe.importers.times import moment
from contextsafe.importers.whole_record import MentionFinder

# The segments that differ from one resend to the next, each with its fields that can hold staging's own numbers.
_VARYING = {"ORC": (2, 3), "OBR": (2, 3), "SPM": (2,), "OBX": ()}
_HIDING_ESCAPES = (b"\\X", b"\\H\\", b"\\N\\")
_ANY_PID = re.compile(rb"(?<![A-Za-z|^])PID\|")
_ANOTHER_NUMBER = "?"
_NOTE_TYPES = ("TX", "FT", "ST")
# Acknowledgements and heartbeats name nobody, unless they repeat a query, an order or a result.
_ABOUT_NOBODY = (*ORDER_REPLIES, "NMD", NO_TYPE)
_ABOUT_SOMEONE = re.compile(rb"\s(?:QRD|QPD|ORC|OBR|OBX|NTE)\|")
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
        needles = [*map(plain_run, self._gate.clues()), *_HIDING_ESCAPES, *map(plain_run, intake.awaited)]
        needles += [*(f"MSA|{code}".encode() for code in REFUSING), *map(plain_run, self._gate.roster.order_owners)]
        self._selector = Selector(needles if self._gate.skip_others else None)
        self._patients = lru_cache(maxsize=4096)(self._read_patients)
        self._recurring = lru_cache(maxsize=4096)(self._fields_read)
        self._header = lru_cache(maxsize=256)(read_header)

    def messages(self, part: Part, destination: str = "") -> Iterator[Message]:
        """A record for each patient of each message. With no `destination`, MSH-5 and MSH-6 tell those apart."""
        frames = Frames(part.stream)
        above = (-1, "")  # The number and the control id of the last message that had a patient.
        for block in frames:
            ends = [*block.starts[1:], len(block.data)]
            for index in self._choose(block, ends):
                number = block.before + index + 1
                try:
                    written = block.data[block.starts[index] : ends[index]]
                    syntax, lines = split_message(
                        written,
                        part.codec,
                        ends_file=block.is_last and index == len(ends) - 1,
                        length_prefixed=frames.length_prefixed,
                    )
                    header = lines[0].split(syntax.field, 11) + _NO_HEADER  # MSH-1 is the separator: MSH-n is at n - 1.
                    event, feed, message_type, production_field = self._header(
                        syntax, header[8], header[10], destination, header[4], header[5]
                    )
                    fields, result_times, notes = self._cut_down(syntax, lines)
                    patients = self._patients(syntax, event, fields)
                    if self._intake.reads_everything:
                        _refuse_unchecked(written, len(patients), event)
                except Refusal as refusal:
                    raise refusal.inside(f"message {number}") from None
                if not patients or lines[1].startswith("MSA"):
                    self._intake.counts["without_patient"] += not patients
                    control_id_above = above[1] if above[0] == number - 1 else ""
                    reply = reply_in(syntax, header, lines, part.source.sha256, control_id_above)
                    if reply and self._intake.hear_reply:
                        self._intake.hear_reply(reply)
                for segments in patients:
                    message = Message(syntax, lines, segments, result_times)
                    message.place = part.place(f"message[{number}]")
                    message.feed, message.sent = feed, moment(header[6])
                    message.message_type, message.production_field = message_type, production_field
                    message.control_id = header[9].strip()[:LONGEST_CONTROL_ID]
                    above = number, message.control_id
                    if notes:
                        message.prose = self._intake.reader(MentionFinder).of_prose("note", message.fields_of(notes))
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

    def _cut_down(self, syntax: Syntax, lines: list[str]) -> tuple[tuple[str, ...], list[str], list[str]]:
        """Each segment with only the fields that are read, each OBR's latest time by its occurrence, and the notes."""
        kept, notes = [], []
        result_times = [""]
        known, separator, recurring = self._gate.known_ids, syntax.field, self._recurring
        for line in lines[1:]:
            name = line[:3]
            if name not in _VARYING:
                if name in self._keep:
                    kept.append(recurring(line, separator))
                elif name == "NTE":
                    notes.append(line)
                continue
            fields = line.split(separator)
            fields += self._padding
            if name == "OBX":
                result_times[-1] = max(result_times[-1], fields[14], fields[19])
                if fields[2] == "ED":
                    fields[5] = "ED"  # An attachment is never read, and must not fill the cache.
                elif fields[2] in _NOTE_TYPES:
                    notes.append(line)
            elif name == "OBR":
                result_times.append(max(fields[7], fields[22]))
            for number in _VARYING[name]:
                if (written := fields[number]) and known is not None and syntax.escape not in written:
                    pieces = written.replace(syntax.subcomponent, syntax.component).split(syntax.component)
                    fields[number] = _ANOTHER_NUMBER if known.isdisjoint(pieces) else written
            kept.append(separator.join(self._keep[name](fields)))
        # Few notes name the patient, and no other is of interest.
        if notes and not self._gate.given_names.found_in(syntax.unescape(" ".join(notes))):
            notes = []
        return tuple(kept), result_times, notes

    def _fields_read(self, line: str, separator: str) -> str:
        return separator.join(self._keep[line[:3]](line.split(separator) + self._padding))

    def _read_patients(self, syntax: Syntax, event: str, kept: tuple[str, ...]) -> list[PatientSegments]:
        split = (line.split(syntax.field) for line in kept)
        segments = [(name, dict(zip(self._numbers[name], fields, strict=True))) for name, *fields in split]
        read = partial(self._cancellations if event.startswith(ORDER_REPLIES) else self._contents, event)
        if all(name != "PID" for name, _ in segments):  # A cancellation may name only the order.
            numbers = [syntax.text(fields[2]) for name, fields in segments if name in ("ORC", "OBR")]
            owners = set(filter(None, map(self._gate.roster.order_owners.get, numbers)))
            segments[:0] = [("PID", {3: owners.pop()})] if len(owners) == 1 else []
            read = partial(self._cancellations, event)
        groups = patient_groups(segments, syntax, orc_may_follow=event.startswith(("OUL", "OPU")))
        patients = [PatientSegments(self._patient(group), group, read) for group in groups]
        # A file that is kept holds whoever was merged away too.
        for group in groups if self._intake.reads_everything else ():
            merged = (person for mrg in group.named("MRG") for person in self._merged_away(mrg))
            patients += [PatientSegments(person, group, lambda _: ()) for person in merged]
        return patients

    def _patient(self, group: PatientGroup) -> Patient:
        pid = group.pid
        identifiers = _identifiers(pid, 3) + _identifiers(pid, 2) + _identifiers(pid, 4)
        if local := self._concepts.local_field("patient_id"):
            for segment in group.named(local.segment):
                identifiers += _identifiers(segment, local.number, local.component or 1)
        names = tuple(self._concepts.names(pid, 5))
        # PID describes the survivor of a merge, who may be a stranger even if the old identifier is a case's.
        if group.named("MRG") and (any(map(self._gate.knows, identifiers)) or self._gate.has_a_test_name(names)):
            for mrg in group.named("MRG"):
                identifiers += _identifiers(mrg, 1) + _identifiers(mrg, 4)
        return Patient(tuple(identifiers), names, Field("PID-7", pid.pointer(7), pid.text(7)))

    def _merged_away(self, mrg: Segment) -> list[Patient]:
        """A duplicate of a test patient has a number of staging's own, so its names vouch for it, each by itself."""
        identifiers = tuple(_identifiers(mrg, 1) + _identifiers(mrg, 4))
        names = [name for name in self._concepts.names(mrg, 7) if name.family or name.given]
        if self._gate.has_a_test_name(names):
            return [Patient((Identifier(min(self._gate.roster.trusted)),), (name,)) for name in names]
        return [Patient(identifiers, tuple(names))] if names or any(value for value, _ in identifiers) else []

    def _cancellations(self, event: str, group: PatientGroup) -> tuple[Content, ...]:
        return tuple(replace(content, values=()) for content in self._contents(event, group)[1:] if content.is_void)

    def _contents(self, event: str, group: PatientGroup) -> tuple[Content, ...]:
        if event.startswith(NO_TYPE):
            raise Refusal("malformed_message", "MSH-9", "the message has no type", "Export it again, unedited.")
        values: dict[OrderGroup | None, list[AnyRawValue]] = {order: [] for order in (None, *group.orders)}
        for value, order in self._concepts.read(group):
            values[order].append(value)
        carries = (ALL_OF_AN_SPCU, ALL_OF_A_RESULT) if event.startswith(RESULT_MESSAGES) else (ALL_OF_AN_SPCU,)
        orders = []
        for order in group.orders:
            test = order.heads["OBR"].coded(4) if "OBR" in order.heads else Coded()
            ids = self._gate.kept_ids(head.text(number) for number in (2, 3) for head in order.heads.values())
            key = OrderKey(
                ids=ids,
                tests=test.codes,
                specimens=self._concepts.specimens(order),
                also_named=self._gate.tests_named(test.text),
                lacks_a_number=not any(head.text(2) for head in order.heads.values()),
            )
            update = update_of_order(event, order)
            content = Content(carries, tuple(values[order]), key, update=update, is_void=is_cancelled(order))
            orders.append(replace(content, undelivered="pending") if is_on_hold(order) else content)
        sent_with = tuple(order.order for order in orders if order.order and order.update and order.update.is_whole)
        update, is_deleted = update_of(event, group), event == DELETES_THE_PATIENT
        patient = Content(ALL_OF_A_PATIENT, tuple(values[None]), update=update, sent_with=sent_with, is_void=is_deleted)
        return patient, *orders


def _refuse_unchecked(written: bytes, patients: int, event: str) -> None:
    """A line of a log may quote a PID, and a query names a patient without one."""
    if len(_ANY_PID.findall(written)) > patients:
        raise unchecked("a line that quotes a PID segment")
    if not patients and (not event.startswith(_ABOUT_NOBODY) or _ABOUT_SOMEONE.search(written)):
        raise unchecked("a message with no PID")


def _identifiers(segment: Segment, number: int, component: int = 1) -> list[Identifier]:
    identifiers = []
    for repeat in segment.repeats(number):
        authorities = tuple(filter(None, (segment.syntax.text(repeat, 4, part) for part in (1, 2))))
        identifiers.append(Identifier(segment.syntax.text(repeat, component), authorities))
    return identifiers
