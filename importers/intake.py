"""What every reader is given, and where it puts what it finds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import product
from typing import Any, TypeVar

from contextsafe.contracts.outcomes import Evidence
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.contracts.readings import Count, Family, RawSighting, Statement
from contextsafe.importers.gate import Admission, Gate, check_taken
from contextsafe.importers.leaks import Unread, Watch

KEPT_PLACES = 3
Reader = TypeVar("Reader")


@dataclass
class Intake:
    """One boundary's settings. `survey` hears of each unread field of a test patient: case, place, text."""

    checkpoint: str
    settings: ReadSettings
    gate: Gate
    since: datetime | None = None
    survey: Callable[[str, str, str], None] | None = None
    progress: Callable[[int], None] | None = None
    watch: Watch | None = None
    _statements: dict[Statement, Statement] = field(default_factory=dict)
    _readers: dict[Any, Any] = field(default_factory=dict)

    def accept(self, statement: Statement) -> Statement:
        """Check a statement once, and give the same object for all that are equal."""
        known = self._statements.get(statement)
        if known is None:
            check_taken(statement)
            known = self._statements[statement] = statement
        return known

    @property
    def wants_unread(self) -> bool:
        return bool(self.survey or self.watch)

    def look_at(self, cases: Sequence[str], family: Family, fields: Iterable[Unread]) -> Iterator[Statement]:
        """Statements of whatever forbidden value is in a test patient's unread fields."""
        for unread, case_id in product(fields, cases):
            if self.survey:
                self.survey(case_id, unread.place, unread.text)
            for token in self.watch.leaked(case_id, unread) if self.watch else ():
                yield self.accept(Statement(case_id, family, "unread field", (), (token,)))

    def reader(self, kind: Callable[["Intake"], Reader]) -> Reader:
        """One reader of a kind serves all files, so that what it has worked out is worked out once."""
        if kind not in self._readers:
            self._readers[kind] = kind(self)
        reader: Reader = self._readers[kind]
        return reader


@dataclass(slots=True)
class _Sighted:
    statement: Statement
    count: int = 0
    sent: datetime | None = None
    reported: datetime | None = None
    places: list[tuple[str, str]] = field(default_factory=list)


class Tally:
    """Counts statements that came from `Intake.accept`, which is why their identity can be the key."""

    def __init__(self) -> None:
        self.counts: Counter[Count] = Counter()
        self._sighted: dict[int, _Sighted] = {}

    def add(
        self,
        statement: Statement,
        place: tuple[str, str],
        sent: datetime | None = None,
        reported: datetime | None = None,
        count: int = 1,
    ) -> None:
        sighted = self._sighted.get(id(statement))
        if sighted is None:
            sighted = self._sighted[id(statement)] = _Sighted(statement)
        sighted.count += count
        if sent and (sighted.sent is None or sent > sighted.sent):
            sighted.sent = sent
        if reported and (sighted.reported is None or reported > sighted.reported):
            sighted.reported = reported
        if len(sighted.places) < KEPT_PLACES:
            sighted.places.append(place)

    def count_record(self, admission: Admission) -> None:
        self.counts["records"] += 1
        if not admission.cases:
            self.counts["other_patients"] += 1
            self.counts["unlisted_test_patients"] += admission.lookalike

    def count_others(self, records: int) -> None:
        self.counts["records"] += records
        self.counts["other_patients"] += records

    def sightings(self) -> tuple[RawSighting, ...]:
        return tuple(
            RawSighting(
                statement=each.statement,
                count=each.count,
                sent=each.sent,
                reported=each.reported,
                places=tuple(Evidence(source_sha256=sha, source_pointer=pointer) for sha, pointer in each.places),
            )
            for each in self._sighted.values()
        )
