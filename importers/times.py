"""Times in evidence. They order records; they are never compared with the clock."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Any

from contextsafe.contracts.text import to_day

_V2_TIME = re.compile(r"([0-9]{8})([0-9]{2}[0-9.]*)?([+-][0-9]{4})?")


@lru_cache(maxsize=16)  # A message often gives one time in several fields.
def moment(written: str) -> datetime | None:
    """A v2 or ISO time, to the day or better."""
    if match := _V2_TIME.match(written):
        written = f"{match[1]}T{match[2] or '00'}{match[3] or ''}"
    try:
        return datetime.fromisoformat(written)
    except ValueError:
        return None


def comparable(time: datetime) -> datetime:
    """UTC where the offset is known; otherwise the sender's own clock."""
    if time.tzinfo is None:
        return time
    offset = time.utcoffset()
    return time.replace(tzinfo=None) - offset if offset and 1 < time.year < 9999 else time.replace(tzinfo=None)


def is_before(time: datetime | None, since: datetime) -> bool:
    """Without an offset on both, wall clocks are compared. No time cannot be shown to be recent."""
    if time is None:
        return True
    if time.tzinfo and since.tzinfo:
        return time < since
    return time.replace(tzinfo=None) < since.replace(tzinfo=None)


def period_facets(start: str, end: str) -> dict[str, Any]:
    """A value's period. A bound that is no date is marked, and never taken as absent."""
    days = {name: to_day(written) for name, written in (("start", start), ("end", end)) if written.strip('"')}
    return days if all(days.values()) else days | {"unreadable": ("period",)}
