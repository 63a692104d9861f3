"""The only walk over evidence: open each file, ask its format for records, and gate, count and search them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Content, RawResult, Reading, SourceSummary
from contextsafe.contracts.traits import Traits
from contextsafe.importers.formats import Format, format_named, recognise
from contextsafe.importers.gate import check_taken
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Record
from contextsafe.importers.streams import Part, Source, parts
from contextsafe.importers.timeline import Batch, Timeline, reading_of
from contextsafe.importers.times import is_before

# Given the names of a batch and the way to read it, give it. A store can answer from memory.
Remember = Callable[[list[str], Callable[[], Batch]], Batch]

# A log may begin with any amount of other text, so it takes what no format claims. It refuses a file with no message.
_LOG = "hl7v2-er7"
_MOST_REMEMBERED = 8192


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
    formats = {summary.sha256: summary.formats for read in batches for summary in read.sources}
    linked: dict[Format, list[Source]] = {}
    for source in distinct:
        for format in {format_named(name) for name in formats[source.sha256] if _is_linked(name)}:
            linked.setdefault(format, []).append(source)
    batches += [batch(format.TRAITS.family, partial(scan.together, format), files) for format, files in linked.items()]
    return reading_of(intake.boundary, batches)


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

    def __init__(self, intake: Intake, sources: Sequence[Source]) -> None:
        self._intake = intake
        self._file_names = {source.sha256: source.name for source in sources}
        self._wanted_types = [tuple(wanted.upper().split("^")[:2]) for wanted in intake.settings.message_types]
        self._timeline = Timeline()
        self._distinct: dict[Content, Content] = {}
        self._for_cases: dict[object, tuple[object, list[tuple[int | None, Content]]]] = {}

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

    def _take(self, record: Record, traits: Traits) -> None:
        intake, counts = self._intake, self._intake.counts
        if not (record.was_delivered or intake.reads_everything):
            return
        try:
            cases, is_lookalike = intake.gate.admit(record.patient)
        except Refusal as refusal:
            raise refusal.inside(record.identifier_field) from None
        contents = self._contents(record, cases, traits) if cases else []
        if not record.was_delivered:
            return
        if cases and record.production_field and not intake.settings.allow_production_flag:
            mend = "If this staging system marks its messages P, set allow_production_flag = true."
            raise Refusal("production_flag", record.production_field, "the message is marked as production", mend)

        if intake.since and traits.is_update and is_before(record.sent, intake.since):
            counts["before_since"] += bool(cases)
        elif not cases:
            intake.count_others(1)
            counts["unlisted_test_patients"] += is_lookalike
        elif self._wanted_types and not self._is_wanted(record):
            counts["other_message_types"] += 1
        else:
            counts["records"] += 1
            self._timeline.add(record, contents)
            if intake.searches_text:
                self._timeline.add(record, list(self._search(record, cases, traits)))

    def _is_wanted(self, record: Record) -> bool:
        written = record.message_type
        return written is None or any(written[: len(wanted)] == wanted for wanted in self._wanted_types)

    def _contents(self, record: Record, cases: tuple[str, ...], traits: Traits) -> list[tuple[int | None, Content]]:
        """The record's contents for each of its cases, with the index of any that has results.

        Resends are worked out once.
        """
        given = record.contents()
        key = id(given), cases, record.feed
        known = self._for_cases.get(key)
        if known is None:
            if len(self._for_cases) >= _MOST_REMEMBERED:
                self._for_cases.clear()
            completed = []
            for case_id in cases:
                for index, content in enumerate(given):
                    others = set() if content.order else {*cases, *content.merged_with} - {case_id}
                    about = replace(content, case_id=case_id, family=traits.family, feed=record.feed)
                    about = self._checked(replace(about, merged_with=tuple(sorted(others))))
                    has_results = any(isinstance(value, RawResult) for value in content.values)
                    completed.append((index if has_results else None, about))
            known = self._for_cases[key] = given, completed  # Holding it keeps its id from being used again.
        return known[1]

    def _search(self, record: Record, cases: tuple[str, ...], traits: Traits) -> Iterator[tuple[None, Content]]:
        """Tell the survey of each spare field, and give any forbidden value that stands in one."""
        survey, leaks = self._intake.survey, self._intake.leaks
        for field in record.spare_text():
            for case_id in cases:
                if survey:
                    survey(case_id, field.name, field.text)
                for value in leaks.leaked(case_id, field) if leaks else ():
                    leak = Content((), (value,), case_id=case_id, family=traits.family, feed="unread field")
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
