"""What a format is given besides the bytes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from contextsafe.contracts.pathway import ReadSettings
from contextsafe.contracts.readings import Count
from contextsafe.importers.gate import Gate
from contextsafe.importers.leaks import LeakScanner
from contextsafe.importers.replies import Reply

Reader = TypeVar("Reader")


@dataclass
class Intake:
    """How one boundary is read, and the counts of the files that are being read."""

    boundary: str
    settings: ReadSettings
    gate: Gate
    since: datetime | None = None
    # Where other boundaries keep what this one must not carry, and the values to look for anywhere else.
    borrowed_fields: Sequence[tuple[str, str]] = ()
    leaks: LeakScanner | None = None
    # Hears of each spare field of a test patient: the case, the field's name and its text.
    survey: Callable[[str, str, str], None] | None = None
    progress: Callable[[int], None] | None = None
    # For a file that will be kept: yield also what is not judged, and refuse what cannot be put through the gate.
    reads_everything: bool = False
    # Hears of each reply that refuses a message, and of every reply to the `awaited` control ids.
    hear_reply: Callable[[Reply], None] | None = None
    awaited: Sequence[str] = ()
    counts: Counter[Count] = field(default_factory=Counter, init=False)
    _readers: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def local_fields(self) -> list[tuple[str, str]]:
        """Each key of `fields` with a place to read it in. A forbidden concept may have several."""
        return [*self.settings.fields.items(), *self.borrowed_fields]

    @property
    def searches_text(self) -> bool:
        return bool(self.survey or self.leaks)

    def count_others(self, records: int) -> None:
        """Count the records that selection showed to be other patients'."""
        self.counts["records"] += records
        self.counts["other_patients"] += records

    def reader(self, kind: Callable[["Intake"], Reader]) -> Reader:
        """One reader of a kind serves all files, so that what it has worked out is worked out once."""
        if kind not in self._readers:
            self._readers[kind] = kind(self)
        reader: Reader = self._readers[kind]
        return reader
