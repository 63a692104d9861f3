"""Put a boundary's records in order: by their own time, and then by their place in the files.

A record in a later file can fall between any two others, so every one is noted until all are read.
That takes three numbers for each, which are kept in arrays because a log can hold millions.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby, islice, repeat
from operator import itemgetter

from pydantic import ConfigDict

from contextsafe.contracts.base import Contract
from contextsafe.contracts.outcomes import Place
from contextsafe.contracts.readings import (
    Content,
    Count,
    LastRecord,
    RawResult,
    RawSighting,
    Reading,
    RecordRun,
    SourceSummary,
)
from contextsafe.contracts.traits import Traits
from contextsafe.importers.record import Record
from contextsafe.importers.times import comparable

KEPT_PLACES = 3
_NO_TIME = -1


class Batch(Contract):
    """What some of a boundary's files hold. It is stored only in the cache.

    A content's notes give, for each of its records: when it was sent, its offset in `places`, when it was reported.
    `places` has a line for each record: an index into `files`, a pointer and its control id, with spaces between.
    `refusals` has the fingerprint of each control id that a reply refuses.
    """

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    sources: tuple[SourceSummary, ...]
    traits: tuple[Traits, ...]
    counts: dict[Count, int]
    notes: tuple[tuple[Content, bytes], ...]
    files: tuple[str, ...]
    places: bytes
    refusals: frozenset[int]

    def place_at(self, offset: int) -> Place:
        file, pointer, _ = self.places[offset : self.places.index(b"\n", offset)].decode().split(" ", 2)
        return Place(source_sha256=self.files[int(file)], source_pointer=pointer)

    def control_ids(self) -> set[str]:
        return {line.split(b" ", 2)[2].decode() for line in self.places.splitlines()}


class Timeline:
    """Makes a batch. Equal contents must be one object, because their identity is the key."""

    def __init__(self) -> None:
        self.traits: dict[str, Traits] = {}
        self.refusals: set[int] = set()
        self._notes: dict[int, tuple[Content, array[int]]] = {}
        self._files: dict[str, int] = {}
        self._places = bytearray()

    def add(self, record: Record, contents: Sequence[tuple[int | None, Content]]) -> None:
        """Note a record's contents, each with its index among the record's own if it has results."""
        if not contents:
            return
        sha256, pointer = record.place
        sent, offset = _ticks(record.sent), len(self._places)
        self._places += f"{self._files.setdefault(sha256, len(self._files))} {pointer} {record.control_id}\n".encode()
        for index, content in contents:
            known = self._notes.get(id(content))
            if known is None:
                known = self._notes[id(content)] = content, array("q")
            reported = _NO_TIME
            if index is not None:
                time = record.reported(index)
                reported = sent if time is record.sent else _ticks(time)
            known[1].fromlist([sent, offset, reported])

    def batch(self, sources: Sequence[SourceSummary], counts: Mapping[Count, int]) -> Batch:
        notes = []
        for key in list(self._notes):
            content, numbers = self._notes.pop(key)  # One by one, so that they are not all held twice.
            notes.append((content, numbers.tobytes()))
        return Batch(
            sources=tuple(sources),
            traits=tuple(self.traits.values()),
            counts=dict(counts),
            notes=tuple(notes),
            files=tuple(self._files),
            places=bytes(self._places),
            refusals=frozenset(self.refusals),
        )


# A content's notes, by the number of the batch that has them.
_Notes = dict[int, Sequence[int]]
_Order = tuple[list[RecordRun], LastRecord]


def reading_of(boundary: str, batches: Sequence[Batch]) -> Reading:
    """Join a boundary's batches. Equal records are stored once, with the runs in which they came."""
    counts: Counter[Count] = Counter({"records": 0})
    traits = {found.family: found for batch in batches for found in batch.traits}
    notes: dict[Content, _Notes] = defaultdict(dict)
    for number, batch in enumerate(batches):
        counts.update(batch.counts)
        for content, numbers in batch.notes:
            notes[content][number] = memoryview(numbers).cast("q")

    feeds: dict[tuple[str, str, str], dict[Content, _Notes]] = defaultdict(dict)
    for content, noted in notes.items():
        feeds[content.case_id, content.family, content.feed][content] = noted
    order: dict[Content, _Order] = {}
    for (_, family, _), feed in feeds.items():
        order |= _order(feed, traits[family], batches)

    sightings = [_sighting(content, noted, order[content], batches) for content, noted in notes.items()]
    ours = {sha256 for batch in batches for sha256 in batch.files}
    sources = (source for batch in batches for source in batch.sources)
    return Reading(
        checkpoint=boundary,
        sources=tuple(source.model_copy(update={"has_test_patients": source.sha256 in ours}) for source in sources),
        traits=tuple(traits[family] for family in sorted(traits)),
        counts=dict(counts),
        sightings=tuple(sorted(sightings, key=lambda sighting: sighting.content.case_id)),
    )


def _order(feed: dict[Content, _Notes], traits: Traits, batches: Sequence[Batch]) -> dict[Content, _Order]:
    """The order of one patient's records in one feed. Only a record about the same thing interrupts a run."""
    contents = list(feed)
    subjects: dict[object, list[Iterable[tuple[int, int, int, int]]]] = defaultdict(list)
    for index, content in enumerate(contents):
        subjects[_subject(content, traits)].append(_records(feed[content], index))

    starts = []
    last_places: dict[int, tuple[int, int]] = {}
    for records in subjects.values():
        for index, equal in groupby(sorted(chain(*records)), itemgetter(3)):
            run = list(equal)
            starts.append((*run[0], len(run)))
            last_places[index] = run[-1][1:3]

    runs: dict[int, list[RecordRun]] = defaultdict(list)
    for position, (sent, batch, offset, index, count) in enumerate(sorted(starts), 1):
        place = batches[batch].place_at(offset)
        runs[index].append(RecordRun(position=position, count=count, sent=_time(sent), place=place))

    ranks = {place: rank for rank, place in enumerate(sorted(set(last_places.values())), 1)}
    order = {}
    for index, (batch, offset) in last_places.items():
        last = LastRecord(source_sha256=batches[batch].place_at(offset).source_sha256, rank=ranks[batch, offset])
        order[contents[index]] = runs[index], last
    return order


def _subject(content: Content, traits: Traits) -> object:
    """The patient or one order. Where each result is a record of its own, it is one analyte of an order."""
    results = [] if traits.is_update else [value for value in content.values if isinstance(value, RawResult)]
    return content.order, tuple(result.analytes for result in results)


def _records(notes: _Notes, index: int) -> Iterator[tuple[int, int, int, int]]:
    """Each record as its time, its batch, its offset and `index`, which is the order to sort them in."""
    return chain(*(zip(noted[0::3], repeat(batch), noted[1::3], repeat(index)) for batch, noted in notes.items()))


def _sighting(content: Content, notes: _Notes, order: _Order, batches: Sequence[Batch]) -> RawSighting:
    runs, last = order
    first = islice(_records(notes, 0), KEPT_PLACES)
    return RawSighting(
        statement=content,
        count=sum(run.count for run in runs),
        sent=_time(max(max(noted[0::3]) for noted in notes.values())),
        reported=_time(max(max(noted[2::3]) for noted in notes.values())),
        places=tuple(batches[batch].place_at(offset) for _, batch, offset, _ in first),
        runs=tuple(runs),
        last=last,
    )


def _ticks(time: datetime | None) -> int:
    """A number that sorts as the time does. It is odd if the time has a zone."""
    if time is None:
        return _NO_TIME
    has_zone = time.tzinfo is not None
    span = (comparable(time) if has_zone else time) - datetime.min
    return ((span.days * 86_400 + span.seconds) * 1_000_000 + span.microseconds) * 2 + has_zone


def _time(ticks: int) -> datetime | None:
    if ticks == _NO_TIME:
        return None
    return (datetime.min + timedelta(microseconds=ticks // 2)).replace(tzinfo=UTC if ticks % 2 else None)
