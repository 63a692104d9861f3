"""Read v2 messages into statements.

A message is first cut down to the fields that we read, without its times and staging's own numbers.
Resends then look alike, and each distinct message is interpreted once.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import OrderKey, Statement, Token
from contextsafe.contracts.terminology import RESULT_MESSAGES
from contextsafe.contracts.values import LAB
from contextsafe.importers.gate import Admission, Identifier, Name
from contextsafe.importers.hl7v2.concepts import FIELDS_READ, ConceptReader
from contextsafe.importers.hl7v2.framing import PATIENT_SEGMENT, Block, Frames
from contextsafe.importers.hl7v2.groups import (
    BACK_TO_THE_PATIENT,
    OTHER_PEOPLE,
    OrderGroup,
    PatientGroup,
    Segment,
    patient_groups,
)
from contextsafe.importers.hl7v2.places import unread_fields
from contextsafe.importers.hl7v2.syntax import Syntax, split_message
from contextsafe.importers.intake import Intake, Tally
from contextsafe.importers.selection import Selector, plain_run
from contextsafe.importers.streams import Part
from contextsafe.importers.times import comparable, is_before, moment
from contextsafe.importers.tokens import ALL_OF_A_PATIENT, ALL_OF_A_RESULT, ALL_OF_AN_SPCU

_ID_FIELDS = {"ORC": (2, 3), "OBR": (2, 3), "SPM": (2,)}
_HIDING_ESCAPES = (b"\\X", b"\\H\\", b"\\N\\")
_LAST_TIME_FIELD = 22

# Each kept segment as its name and its kept fields.
Essence = tuple[tuple[str, ...], ...]


class _Patient(NamedTuple):
    """Each statement comes with the occurrence of its OBR, if it holds a result."""

    admission: Admission
    statements: tuple[tuple[Statement, int | None], ...]


def read_log(part: Part, intake: Intake, tally: Tally) -> None:
    intake.reader(MessageReader).read_part(part, tally)


class MessageReader:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._gate = intake, intake.gate
        self._concepts = ConceptReader(intake.gate, intake.settings.fields)
        numbers = {name: {1} for name in ("MSH", *OTHER_PEOPLE, *BACK_TO_THE_PATIENT)}
        numbers |= {name: set(fields) for name, fields in FIELDS_READ.items()}
        for place in self._concepts.places.values():
            numbers.setdefault(place.segment, set()).add(place.field)
        self._numbers = {name: sorted(fields) for name, fields in numbers.items()}
        self._keep = {name: itemgetter(0, *fields) for name, fields in self._numbers.items()}
        self._padding = [""] * max(_LAST_TIME_FIELD, *map(max, numbers.values()))
        self._types = [wanted.upper().split("^") for wanted in intake.settings.message_types]
        self._selector = Selector(
            [*map(plain_run, self._gate.clues()), *_HIDING_ESCAPES] if self._gate.skip_others else None
        )
        self._interpreted = lru_cache(maxsize=8192)(self._interpret)
        self._message_type = lru_cache(maxsize=256)(self._read_message_type)

    def read_part(self, part: Part, tally: Tally, feed: str = "") -> None:
        """`feed` keeps an engine's destinations apart, so that one cannot make up for another's loss."""
        frames = Frames(part.stream)
        for block in frames:
            chosen = self._choose(block, tally)
            ends = [*block.starts[1:], len(block.data)]
            for index in chosen:
                number = block.before + index + 1
                try:
                    syntax, lines = split_message(
                        block.data[block.starts[index] : ends[index]],
                        part.codec,
                        ends_file=block.is_last and not part.is_whole and index == len(ends) - 1,
                        length_prefixed=frames.length_prefixed,
                    )
                    self._read_message(syntax, lines, part.place(f"message[{number}]"), tally, feed)
                except Refusal as refusal:
                    raise refusal.inside(f"message {number}") from None
        tally.counts["missing_parts"] += frames.lacks_messages

    def _choose(self, block: Block, tally: Tally) -> list[int]:
        """The messages to take apart. The others are only counted."""
        total = len(block.starts)
        chosen = {*self._selector.select(block.data, block.starts), *block.unusual}
        if block.is_last and not block.data.endswith((b"\r", b"\n")):
            chosen.add(total - 1)  # It shows whether the file is whole.
        if self._intake.since and not tally.counts["records"]:
            chosen.update(range(total))  # Until one record is known to be recent, none can stand as evidence.
        if len(chosen) < total:
            ends = [*block.starts[1:], len(block.data)]
            found = PATIENT_SEGMENT.findall
            patients = len(found(block.data)) - sum(len(found(block.data, block.starts[i], ends[i])) for i in chosen)
            tally.count_others(patients)
            tally.counts["without_patient"] += max(total - len(chosen) - patients, 0)
        return sorted(chosen)

    def _read_message(self, syntax: Syntax, lines: list[str], place: tuple[str, str], tally: Tally, feed: str) -> None:
        header = lines[0].split(syntax.field) + self._padding  # MSH-1 is the separator, so MSH-n is at n - 1.
        kind, wanted, production = self._message_type(syntax, header[8], header[10])
        essence, report_times = self._essence(syntax, lines)
        patients = self._interpreted(syntax, kind + feed, essence)
        if not patients:
            tally.counts["without_patient"] += 1
        sent = moment(header[6])
        is_old = self._intake.since is not None and is_before(sent, self._intake.since)
        sent = comparable(sent)
        for admission, statements in patients:
            if admission.cases and production and not self._intake.settings.allow_production_flag:
                cause = "the message is marked as production"
                mend = "If this staging system marks its messages P, set allow_production_flag = true."
                raise Refusal("production_flag", "MSH-11", cause, mend)
            if is_old:
                tally.counts["before_since"] += bool(admission.cases)
            elif admission.cases and not wanted:
                tally.counts["other_message_types"] += 1
            else:
                tally.count_record(admission)
                for statement, obr in statements:
                    tally.add(statement, place, sent, _time(report_times[obr]) if obr else None)
                # With several patients in a message, an unread field could be anyone's.
                if admission.cases and self._intake.wants_unread and len(patients) == 1:
                    for statement in self._intake.look_at(admission.cases, "hl7v2", unread_fields(syntax, lines)):
                        tally.add(statement, place, sent)

    def _read_message_type(self, syntax: Syntax, written: str, processing: str) -> tuple[str, bool, bool]:
        parts = [syntax.text(written, component).upper() for component in (1, 2)]
        wanted = not self._types or any(parts[: len(each)] == each[:2] for each in self._types)
        kind = parts[0] if parts[0].isalnum() and len(parts[0]) == 3 else "???"
        return kind, wanted, syntax.text(processing).upper() == "P"

    def _essence(self, syntax: Syntax, lines: list[str]) -> tuple[Essence, list[str]]:
        """Also each OBR's latest time, by occurrence."""
        essence = []
        report_times = [""]
        known, separator, keepers, padding = self._gate.known_ids, syntax.field, self._keep, self._padding
        for line in lines[1:]:
            name = line[:3]
            keep = keepers.get(name)
            if keep is None:
                continue
            fields = line.split(separator)
            fields += padding
            if name == "OBX":
                report_times[-1] = max(report_times[-1], fields[14], fields[19])
                if fields[2] == "ED":
                    fields[5] = "ED"  # An attachment is never read, and must not fill the cache.
            elif name in _ID_FIELDS:
                if name == "OBR":
                    report_times.append(max(fields[7], fields[22]))
                for number in _ID_FIELDS[name]:
                    if (written := fields[number]) and known is not None and syntax.escape not in written:
                        pieces = written.replace(syntax.subcomponent, syntax.component).split(syntax.component)
                        fields[number] = "" if known.isdisjoint(pieces) else written
            essence.append(keep(fields))
        return tuple(essence), report_times

    def _interpret(self, syntax: Syntax, kind: str, essence: Essence) -> tuple[_Patient, ...]:
        segments = ((name, dict(zip(self._numbers[name], fields, strict=True))) for name, *fields in essence)
        patients = []
        for group in patient_groups(segments, syntax, orc_may_follow=kind.startswith(("OUL", "OPU"))):
            admission = self._admit(group)
            statements = [
                each for case_id in admission.cases for each in self._statements(group, kind, case_id, admission)
            ]
            patients.append(_Patient(admission, tuple(statements)))
        return tuple(patients)

    def _admit(self, group: PatientGroup) -> Admission:
        pid = group.pid
        identifiers = [each for number in (3, 2, 4) for each in _identifiers(pid, number)]
        if local := self._concepts.places.get("patient_id"):
            for segment in group.named(local.segment):
                identifiers += _identifiers(segment, local.field, local.component or 1)
        names = [Name(pid.syntax.text(name, 1), pid.syntax.text(name, 2)) for name in pid.repeats(5)]
        # PID describes the survivor of a merge, who may be a stranger even if the old identifier is a case's.
        if group.named("MRG") and (any(map(self._gate.knows, identifiers)) or self._gate.has_a_test_name(names)):
            identifiers += [each for mrg in group.named("MRG") for n in (1, 4) for each in _identifiers(mrg, n)]
        try:
            return self._gate.admit(identifiers, names)
        except Refusal as refusal:
            raise refusal.inside("PID-3") from None

    def _statements(
        self, group: PatientGroup, kind: str, case_id: str, admission: Admission
    ) -> Iterator[tuple[Statement, int | None]]:
        tokens: dict[OrderGroup | None, list[Token]] = {order: [] for order in (None, *group.orders)}
        for token, order in self._concepts.read(group):
            tokens[order].append(token)
        others = tuple(other for other in admission.cases if other != case_id)
        own = Statement(case_id, "hl7v2", kind, ALL_OF_A_PATIENT, tuple(tokens[None]), merged_with=others)
        yield self._intake.accept(own), None
        carries = (ALL_OF_AN_SPCU, ALL_OF_A_RESULT) if kind.startswith(RESULT_MESSAGES) else (ALL_OF_AN_SPCU,)
        for order in group.orders:
            obr = order.heads.get("OBR")
            ids = self._gate.kept_ids(head.text(number) for number in (2, 3) for head in order.heads.values())
            key = OrderKey(ids, obr.coded(4).codes if obr else ())
            statement = self._intake.accept(Statement(case_id, "hl7v2", kind, carries, tuple(tokens[order]), key))
            has_result = any(token.concept == LAB for token in statement.tokens)
            yield statement, obr.occurrence if obr and has_result else None


def _time(written: str) -> datetime | None:
    return comparable(moment(written))


def _identifiers(segment: Segment, number: int, component: int = 1) -> Iterator[Identifier]:
    for repeat in segment.repeats(number):
        authorities = tuple(filter(None, (segment.syntax.text(repeat, 4, part) for part in (1, 2))))
        yield Identifier(segment.syntax.text(repeat, component), authorities)
