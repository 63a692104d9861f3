"""Which of two records came later."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from contextsafe.contracts.observations import Sighting

_WIDEST_ZONE = timedelta(hours=14)


def is_later(one: Sighting, other: Sighting) -> bool:
    """By their own times, and then by their places in one file. The order of files says nothing."""
    if one.sent and other.sent:
        apart = one.sent.replace(tzinfo=None) - other.sent.replace(tzinfo=None)
        if abs(apart) > (timedelta() if are_comparable([one.sent, other.sent]) else _WIDEST_ZONE):
            return apart > timedelta()
    if one.last is None or other.last is None or one.feed != other.feed:
        return False
    return one.last.source_sha256 == other.last.source_sha256 and one.last.rank > other.last.rank


def are_comparable(times: Sequence[datetime | None]) -> bool:
    """A time with no zone could be hours either side of one that has a zone."""
    return None not in times and len({time.tzinfo is None for time in times if time}) == 1


def newest(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Those that no other is later than. Several, if nothing tells them apart."""
    found: list[Sighting] = []
    for sighting in sightings:
        if not any(is_later(other, sighting) for other in found):
            found = [other for other in found if not is_later(sighting, other)] + [sighting]
    return found
