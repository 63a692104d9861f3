"""Complete what a format read from a test patient's record: whose it is, and what the rest of the record says."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from contextsafe.contracts.readings import UNREAD_FIELDS, WITHHELD_NAME, AnyRawValue, Content, RawName, RawResult
from contextsafe.contracts.terminology import is_canonical
from contextsafe.contracts.traits import Traits
from contextsafe.contracts.values import NAME
from contextsafe.importers.gate import Admission, check_taken
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Record
from contextsafe.importers.whole_record import MentionFinder

_MOST_REMEMBERED = 8192

# A record's contents for its cases, each with its index among the record's own if it has results.
Contents = list[tuple[int | None, Content]]


class ContentCompleter:
    """Equal contents come out as one object, and each is checked once."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._mentions = intake.reader(MentionFinder)
        self._distinct: dict[Content, Content] = {}
        self._known: dict[object, tuple[object, Contents]] = {}

    def contents(self, record: Record, admission: Admission, traits: Traits) -> Contents:
        """Resends are worked out once."""
        given = record.contents()
        key = id(given), id(record.patient), record.feed, record.undelivered
        known = self._known.get(key)
        if known is None:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            completed = list(self._completed(record, given, admission, traits))
            # Holding these keeps their ids from being used again.
            known = self._known[key] = (given, record.patient), completed
        if not (record.prose and known[1]):
            return known[1]
        (index, first), *rest = known[1]
        return [(index, self._checked(replace(first, mentions=first.mentions + record.prose))), *rest]

    def without_values(self, contents: Contents) -> Contents:
        return [(None, self._checked(replace(content, values=(), mentions=()))) for _, content in contents]

    def leaks(self, record: Record, case_id: str, traits: Traits) -> Contents:
        """A content for each forbidden value that stands in a field that is not read."""
        values = self._intake.leaks.leaked(case_id, record) if self._intake.leaks else ()
        found = (Content((), (value,), case_id=case_id, family=traits.family, feed=UNREAD_FIELDS) for value in values)
        return [(None, self._checked(content)) for content in found]

    def _completed(
        self, record: Record, given: tuple[Content, ...], admission: Admission, traits: Traits
    ) -> Iterator[tuple[int | None, Content]]:
        for case_id in admission.cases:
            for index, content in enumerate(given):
                whose: dict[str, Any] = {"case_id": case_id, "family": traits.family, "feed": record.feed}
                if content.order is None:
                    whose["merged_with"] = tuple(sorted({*admission.cases, *content.merged_with} - {case_id}))
                    whose["mentions"] = (*content.mentions, *self._mentions.of_patient(record.patient, case_id))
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

    def _checked(self, content: Content) -> Content:
        """Check a content once, and give the same object for all that are equal."""
        known = self._distinct.get(content)
        if known is None:
            check_taken(content)
            known = self._distinct[content] = content
        return known
