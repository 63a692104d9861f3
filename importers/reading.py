"""Read all of one boundary's files into one document."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby

from contextsafe.contracts.readings import Count, RawSighting, Reading, SourceSummary, Statement
from contextsafe.importers.formats import LINKED, reader_for, recognise
from contextsafe.importers.intake import KEPT_PLACES, Intake, Tally
from contextsafe.importers.streams import Part, Source, visit_parts

# Given the names of a batch and the way to read it, give its reading. A store can answer from memory.
Remember = Callable[[list[str], Callable[[], Reading]], Reading]


def read_boundary(sources: Iterable[Source], intake: Intake, remember: Remember | None = None) -> Reading:
    """File names and order play no part. Files go in batches by hash, so that one new file rereads few others."""
    distinct = sorted({source.sha256: source for source in sources}.values(), key=lambda source: source.sha256)

    def read(kind: Callable[[Sequence[Source], Intake], Reading], batch: list[Source]) -> Reading:
        if remember is None or len(distinct) == 1:
            return kind(batch, intake)
        return remember([kind.__name__, *(source.sha256 for source in batch)], partial(kind, batch, intake))

    readings = [read(_read_apart, list(batch)) for _, batch in groupby(distinct, lambda source: source.sha256[0])]
    linked = {each.sha256 for reading in readings for each in reading.sources if LINKED.intersection(each.formats)}
    if linked:
        readings.append(read(_read_linked, [source for source in distinct if source.sha256 in linked]))
    return _merged(readings, intake.checkpoint)


def _read_apart(sources: Sequence[Source], intake: Intake) -> Reading:
    tally = Tally()
    summaries = []
    for source in sources:
        formats: set[str] = set()
        visit_parts(source, partial(_read_part, intake, tally, formats), intake.progress)
        summaries.append(SourceSummary(sha256=source.sha256, formats=tuple(sorted(formats))))
    return _reading(intake, tally, summaries)


def _read_part(intake: Intake, tally: Tally, formats: set[str], part: Part) -> None:
    if name := recognise(part.stream.head, intake):
        formats.add(name)
        if name not in LINKED:
            reader_for(name)(part, intake, tally)


def _read_linked(sources: Sequence[Source], intake: Intake) -> Reading:
    from contextsafe.importers.fhir.reader import read_fhir

    tally = Tally()
    read_fhir(sources, intake, tally)
    return _reading(intake, tally, [])


def _reading(intake: Intake, tally: Tally, summaries: list[SourceSummary]) -> Reading:
    counts = dict(+tally.counts)
    return Reading(checkpoint=intake.checkpoint, sources=tuple(summaries), counts=counts, sightings=tally.sightings())


def _merged(readings: Sequence[Reading], checkpoint: str) -> Reading:
    counts: Counter[Count] = Counter()
    alike: dict[Statement, list[RawSighting]] = {}
    for reading in readings:
        counts.update(reading.counts)
        for sighting in reading.sightings:
            alike.setdefault(sighting.statement, []).append(sighting)
    return Reading(
        checkpoint=checkpoint,
        sources=tuple(source for reading in readings for source in reading.sources),
        counts={"records": 0, **counts},
        sightings=tuple(sorted(map(_as_one, alike.values()), key=lambda sighting: sighting.statement.case_id)),
    )


def _as_one(alike: list[RawSighting]) -> RawSighting:
    if len(alike) == 1:
        return alike[0]
    return RawSighting(
        statement=alike[0].statement,
        count=sum(each.count for each in alike),
        sent=max((each.sent for each in alike if each.sent), default=None),
        reported=max((each.reported for each in alike if each.reported), default=None),
        places=tuple(place for each in alike for place in each.places)[:KEPT_PLACES],
    )
