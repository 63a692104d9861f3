"""The only walk over evidence: open each file, ask its format for records, and gate, count and search them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import (
    NEVER_SENT,
    Reading,
    SourceSummary,
)
from contextsafe.contracts.traits import Traits
from contextsafe.importers.contents import ContentCompleter
from contextsafe.importers.formats import Format, format_named, recognise
from contextsafe.importers.gate import Admission
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Record
from contextsafe.importers.replies import MessageKey, Reply, ReplyMatcher, fingerprint, key_of
from contextsafe.importers.streams import Part, Source, parts
from contextsafe.importers.timeline import Batch, Timeline, reading_of
from contextsafe.importers.times import is_before

# Given the names of a batch and the way to read it, give it. A store can answer from memory.
Remember = Callable[[list[str], Callable[[], Batch]], Batch]

# A log may begin with any amount of other text, so it takes what no format claims. It refuses a file with no message.
_LOG = "hl7v2-er7"


def records_in(source: Source, intake: Intake) -> Iterator[Record]:
    """One file's records, whoever they are about. None has been through the gate."""
    for name, part in _parts(intake, source):
        yield from _records(name, part, intake)


def read_boundary(sources: Iterable[Source], intake: Intake, remember: Remember | None = None) -> Reading:
    """File names and order play no part. Files go in batches by hash, so that one new file rereads few others."""
    distinct = sorted({source.sha256: source for source in sources}.values(), key=lambda source: source.sha256)
    scan = _Scan(intake, distinct)

    def batch(kind: str, read: Callable[[list[Source]], Batch], files: list[Source]) -> Batch:
        if remember is None or len(distinct) == 1:
            return read(files)
        return remember([kind, *(source.sha256 for source in files)], partial(read, files))

    batches = [batch("", scan.apart, list(files)) for _, files in groupby(distinct, lambda source: source.sha256[0])]
    if rejected := _rejected_messages(distinct, batches, intake):
        batches = [_Scan(replace(intake, progress=None), distinct, rejected).apart(distinct)]
    formats = {summary.sha256: summary.formats for read in batches for summary in read.sources}
    linked: dict[Format, list[Source]] = {}
    for source in distinct:
        for format in {format_named(name) for name in formats[source.sha256] if _is_linked(name)}:
            linked.setdefault(format, []).append(source)
    batches += [batch(format.TRAITS.family, partial(scan.together, format), files) for format, files in linked.items()]
    return reading_of(intake.boundary, batches)


def _rejected_messages(sources: Sequence[Source], batches: Sequence[Batch], intake: Intake) -> frozenset[MessageKey]:
    """A reply may be in any file. So the files are walked again, but only if one refuses a test patient's message."""
    refusals = {refusal for batch in batches for refusal in batch.refusals}
    ours = (control_id for batch in batches for control_id in batch.control_ids()) if refusals else ()
    awaited = {control_id for control_id in ours if control_id and fingerprint(control_id) in refusals}
    if not awaited:
        return frozenset()
    matcher = ReplyMatcher(awaited)
    listening = replace(intake, progress=None, hear_reply=matcher.hear_reply, awaited=sorted(awaited))
    for source in sources:
        for record in records_in(source, listening):
            matcher.hear_message(record)
    return matcher.rejected()


def is_linked(source: Source, intake: Intake) -> bool:
    """Whether a file has records that can be understood only with other files."""
    return any(_is_linked(name) for name, _ in _parts(intake, source))


@cache
def _is_linked(name: str) -> bool:
    return hasattr(format_named(name), "linked_records")


def guess_fields(source: Source, intake: Intake) -> dict[str, str]:
    """What the file's formats can suggest for `fields`."""
    guesses: dict[str, str] = {}
    with suppress(Refusal):  # Reading the file will report it.
        # A table with only headings of its own is claimed by no format.
        for name, part in _parts(intake, source, unclaimed="csv"):
            if guess := getattr(format_named(name), "guess_fields", None):
                with part.reading():
                    guesses |= guess(part, intake)
    return guesses


def _parts(intake: Intake, source: Source, unclaimed: str = _LOG) -> Iterator[tuple[str, Part]]:
    """Each part of a file that is not empty, with the name of its format."""
    for part in parts(source, intake.progress):
        if part.stream.head:
            with part.reading():
                name = recognise(part.stream.head, intake) or unclaimed
            yield name, part


class _Scan:
    """Puts records through the gate, and test patients' contents on a timeline."""

    def __init__(
        self, intake: Intake, sources: Sequence[Source], rejected: frozenset[MessageKey] = frozenset()
    ) -> None:
        self._intake, self._rejected = intake, rejected
        intake.hear_reply = self._note_refusal
        self._file_names = {source.sha256: source.name for source in sources}
        self._wanted_types = [tuple(wanted.upper().split("^")[:2]) for wanted in intake.settings.message_types]
        self._timeline = Timeline()
        self._completer = ContentCompleter(intake)

    def apart(self, sources: Sequence[Source]) -> Batch:
        """Read files one by one. Of a linked format, only note that it is there."""
        summaries = []
        for source in sources:
            names = set()
            for name, part in _parts(self._intake, source):
                names.add(name)
                if not _is_linked(name):
                    self._take_all(_records(name, part, self._intake), format_named(name).TRAITS)
            summaries.append(SourceSummary(sha256=source.sha256, formats=tuple(sorted(names))))
        return self._finish(summaries)

    def together(self, format: Any, sources: Sequence[Source]) -> Batch:
        """Read the files of a linked format."""

        def each_part(files: Sequence[Source], read: Callable[[Part], Iterable[Record]]) -> Iterator[Record]:
            for source in files:
                for name, part in _parts(self._intake, source):
                    with part.reading():
                        yield from read(part) if format_named(name) is format else ()

        self._take_all(format.linked_records(sources, each_part, self._intake), format.TRAITS)
        return self._finish([])

    def _finish(self, summaries: list[SourceSummary]) -> Batch:
        batch = self._timeline.batch(summaries, +self._intake.counts)
        self._timeline = Timeline()
        self._intake.counts.clear()
        return batch

    def _take_all(self, records: Iterable[Record], traits: Traits) -> None:
        self._timeline.traits[traits.family] = traits
        for record in records:
            try:
                self._take(record, traits)
            except Refusal as refusal:
                raise refusal.inside(record.where).inside(self._file_names[record.place[0]]) from None

    def _note_refusal(self, reply: Reply) -> None:
        if reply.is_refusal:
            self._timeline.refusals.add(fingerprint(reply.control_id))

    def _take(self, record: Record, traits: Traits) -> None:
        intake, counts = self._intake, self._intake.counts
        if record.undelivered in NEVER_SENT:
            self._take_unsent(record, traits)
            return
        if self._rejected and key_of(record) in self._rejected:
            record.undelivered = "rejected"
        admission = self._admit(record)
        cases = admission.cases
        contents = self._completer.contents(record, admission, traits) if cases else []
        if cases and record.production_field and not intake.settings.allow_production_flag:
            mend = "If this staging system marks its messages P, set allow_production_flag = true."
            raise Refusal("production_flag", record.production_field, "the message is marked as production", mend)

        if intake.since and traits.is_update and is_before(record.sent, intake.since):
            counts["before_since"] += bool(cases)
        elif not cases:
            intake.count_others(1)
            counts["unlisted_test_patients"] += admission.lookalike
            counts["shared_identifiers"] += admission.collision
        elif self._wanted_types and not self._is_wanted(record):
            counts["other_message_types"] += 1
        else:
            counts["records"] += 1
            self._timeline.add(record, contents)
            if intake.searches_text:
                self._search(record, cases, traits)

    def _search(self, record: Record, cases: tuple[str, ...], traits: Traits) -> None:
        for case_id in cases:
            if survey := self._intake.survey:
                for field in record.spare_text():
                    survey(case_id, field.name, field.text)
            self._timeline.add(record, self._completer.leaks(record, case_id, traits))

    def _take_unsent(self, record: Record, traits: Traits) -> None:
        """No system got it, so it is in no count, and another patient's refuses nothing unless the file is kept."""
        intake = self._intake
        try:
            admission = self._admit(record)
            contents = self._completer.contents(record, admission, traits)
        except Refusal:
            if intake.reads_everything:
                raise
            return
        is_left_out = (intake.since and is_before(record.sent, intake.since)) or not self._is_wanted(record)
        if not is_left_out:
            self._timeline.add(record, self._completer.without_values(contents))

    def _admit(self, record: Record) -> Admission:
        try:
            return self._intake.gate.admit(record.patient)
        except Refusal as refusal:
            raise refusal.inside(record.identifier_field) from None

    def _is_wanted(self, record: Record) -> bool:
        written = record.message_type
        if written is None or not self._wanted_types:
            return True
        return any(written[: len(wanted)] == wanted for wanted in self._wanted_types)


def _records(name: str, part: Part, intake: Intake) -> Iterator[Record]:
    with part.reading():
        yield from format_named(name).records(part, intake)
