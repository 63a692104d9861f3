"""Match replies to the messages that they answer, in any of a boundary's files."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple
from zlib import crc32

from contextsafe.importers.record import Patient, Record
from contextsafe.importers.times import comparable

# A message, however often it was logged.
MessageKey = tuple[str, datetime | None, Patient, str]
_LONGEST_RETRY = timedelta(days=1)


class Reply(NamedTuple):
    """An acknowledgement. One that `is_only_stored` says nothing of whether the message was applied."""

    control_id: str
    is_refusal: bool
    is_only_stored: bool
    sender: str
    sent: datetime | None
    file: str


def key_of(record: Record) -> MessageKey:
    return record.control_id, record.sent, record.patient, record.feed


def fingerprint(control_id: str) -> int:
    """A refusal may be of another patient's message, so no more than this is stored of it."""
    return crc32(control_id.encode(errors="replace"))


class ReplyMatcher:
    """Hears the messages and replies that have one of these control ids, in the order of their files."""

    def __init__(self, control_ids: Collection[str]) -> None:
        self._control_ids = control_ids
        self._messages: dict[str, set[MessageKey]] = defaultdict(set)
        self._last_in_file: dict[tuple[str, str], MessageKey] = {}
        self._replies: list[tuple[Reply, MessageKey | None]] = []

    def hear_message(self, record: Record) -> None:
        if record.control_id in self._control_ids:
            self._messages[record.control_id].add(key_of(record))
            self._last_in_file[record.place[0], record.control_id] = key_of(record)

    def hear_reply(self, reply: Reply) -> None:
        """Control ids are used again, so it answers the nearest such message above it. With none, it answers all."""
        if reply.control_id in self._control_ids:
            self._replies.append((reply, self._last_in_file.get((reply.file, reply.control_id))))

    def rejected(self) -> frozenset[MessageKey]:
        """The messages that some system's last reply refuses. One system's yes does not undo another's no."""
        last: dict[tuple[MessageKey, str], Reply] = {}
        for reply, message in sorted(self._replies, key=lambda heard: _time(heard[0])):
            for answered in [message] if message else self._messages[reply.control_id]:
                earlier = last.get((answered, reply.sender))
                if earlier is None or not earlier.is_refusal or _undoes(reply, earlier):
                    last[answered, reply.sender] = reply
        refused = {message for (message, _), reply in last.items() if reply.is_refusal}
        unanswered = set().union(*self._messages.values()) - {message for message, _ in last}
        by_try = {(control_id, *whose): sent for control_id, sent, *whose in sorted(refused, key=str)}
        # Another try that got no reply is no success.
        for message in unanswered:
            control_id, sent, *whose = message
            first = by_try.get((control_id, *whose))
            if first and sent and abs(comparable(sent) - comparable(first)) < _LONGEST_RETRY:
                refused.add(message)
        return frozenset(refused)


def _undoes(reply: Reply, refusal: Reply) -> bool:
    is_later = reply.file == refusal.file or _time(reply) > _time(refusal)
    return is_later and (refusal.is_only_stored or not reply.is_only_stored)


def _time(reply: Reply) -> datetime:
    return comparable(reply.sent) if reply.sent else datetime.min
