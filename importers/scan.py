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
    UNREAD_FIELDS,
    WITHHELD_NAME,
    AnyRawValue,
    Content,
    RawName,
    RawResult,
    Reading,
    SourceSummary,
)
from contextsafe.contracts.terminology import is_canonical
from contextsafe.contracts.traits import Traits
from contextsafe.contracts.values import NAME
from contextsafe.importers.formats import Format, format_named, recognise
from contextsafe.importers.gate import Admission, check_taken
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Record
from contextsafe.importers.replies import MessageKey, Reply, ReplyMatcher, fingerprint, key_of
from contextsafe.importers.streams import Part, Source, parts
from contextsafe.importers.timeline import Batch, Timeline, reading_of
from contextsafe.importers.times import is_before
from contextsafe.importers.whole_record import MentionFinder

# Given the names of a batch and the way to read it, give it. A store can answer from memory.
Remember = Callable[[list[str], Callable[[], Batch]], Batch]

# A log may begin with any amount of other text, so it takes what no format claims. It refuses a file with no message.
_LOG = "hl7v2-er7"
_MOST_REMEMBERED = 8192

# A record's contents for its cases, each with its index among the record's own if it has results.
_Contents = list[tuple[int | None, Content]]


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
        self._mentions = intake.reader(MentionFinder)
        self._distinct: dict[Content, Content] = {}
        self._for_cases: dict[object, tuple[object, _Contents]] = {}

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
        contents = self._contents(record, admission, traits) if cases else []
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
            if record.prose and contents:
                (index, first), *rest = contents
                contents = [(index, self._checked(replace(first, mentions=first.mentions + record.prose))), *rest]
            self._timeline.add(record, contents)
            if intake.searches_text:
                self._timeline.add(record, list(self._search(record, cases, traits)))

    def _take_unsent(self, record: Record, traits: Traits) -> None:
        """No system got it, so it is in no count, and another patient's refuses nothing unless the file is kept."""
        intake = self._intake
        try:
            admission = self._admit(record)
            contents = self._contents(record, admission, traits)
        except Refusal:
            if intake.reads_everything:
                raise
            return
        is_left_out = (intake.since and is_before(record.sent, intake.since)) or not self._is_wanted(record)
        if not is_left_out:
            bare = [replace(content, values=(), mentions=()) for _, content in contents]
            self._timeline.add(record, [(None, self._checked(content)) for content in bare])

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

    def _contents(self, record: Record, admission: Admission, traits: Traits) -> _Contents:
        """Resends are worked out once."""
        given = record.contents()
        key = id(given), id(record.patient), record.feed, record.undelivered
        known = self._for_cases.get(key)
        if known is None:
            if len(self._for_cases) >= _MOST_REMEMBERED:
                self._for_cases.clear()
            completed = list(self._completed(record, given, admission, traits))
            # Holding these keeps their ids from being used again.
            known = self._for_cases[key] = (given, record.patient), completed
        return known[1]

    def _completed(
        self, record: Record, given: tuple[Content, ...], admission: Admission, traits: Traits
    ) -> Iterator[tuple[int | None, Content]]:
        for case_id in admission.cases:
            for index, content in enumerate(given):
                whose: dict[str, Any] = {"case_id": case_id, "family": traits.family, "feed": record.feed}
                if content.order is None:
                    whose["merged_with"] = tuple(sorted({*admission.cases, *content.merged_with} - {case_id}))
                    whose["mentions"] = tuple(self._mentions.of_patient(record.patient, case_id))
                if admission.is_unnamed:
                    whose["values"] = tuple(map(self._without_a_foreign_name, content.values))
                has_results = any(isinstance(value, RawResult) for value in content.values)
                about = self._checked(replace(content, undelivered=record.undelivered or content.undelivered, **whose))
                yield index if has_results else None, about

    def _without_a_foreign_name(self, value: AnyRawValue) -> AnyRawValue:
        """With no name to bear the identifier out, a name that is not the pack's could be a real person's."""
        if isinstance(value, RawName) and value.written and not self._intake.gate.has_a_test_word(value.written):
            return value if is_canonical(NAME, value.written) else replace(value, written=WITHHELD_NAME)
        return value

    def _search(self, record: Record, cases: tuple[str, ...], traits: Traits) -> Iterator[tuple[None, Content]]:
        """Tell the survey of each spare field, and give any forbidden value that stands in any field."""
        survey, leaks = self._intake.survey, self._intake.leaks
        for case_id in cases:
            if survey:
                for field in record.spare_text():
                    survey(case_id, field.name, field.text)
            for value in leaks.leaked(case_id, record) if leaks else ():
                leak = Content((), (value,), case_id=case_id, family=traits.family, feed=UNREAD_FIELDS)
                yield None, self._checked(leak)

    def _checked(self, content: Content) -> Content:
        """Check a content once, and give the same object for all that are equal."""
        known = self._distinct.get(content)
        if known is None:
            check_taken(content)
            known = self._distinct[content] = content
        return known


def _records(name: str, part: Part, intake: Intake) -> Iterator[Record]:
    with part.reading():
        yield from format_named(name).records(part, intake)
