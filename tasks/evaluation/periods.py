"""Whether a value is current. Its period is judged at its record's own time, where that is later than `as_of`."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.values import Period, has_ended
from contextsafe.tasks.evaluation.check import Check

# A system may stamp a value with the day on which it was keyed, which can be well after `as_of`.
_LATEST_KEYING = timedelta(days=730)
# A record's time is in UTC, and its dates are local.
_ZONES_APART = timedelta(days=1)


def is_current(check: Check, observation: Observation) -> bool:
    period = period_of(observation)
    if observation.state or period is None:
        return observation.state is None
    if period == getattr(check.expected, "period", None):  # The case's own dates are never a fault.
        return True
    day = day_of(check, observation.sighting)
    has_started = period.start is None or period.start <= _after(day, _ZONES_APART).isoformat()
    return has_started and not has_ended(period, day)


def without_the_replaced(check: Check, current: list[Observation]) -> list[Observation]:
    """A value that ends on its record's day has ended, if another replaces it."""
    lasting = []
    for observation in current:
        period = period_of(observation)
        if period is None or period.end != day_of(check, observation.sighting).isoformat():
            lasting.append(observation)
    return lasting or current


def day_of(check: Check, sighting: Sighting | None) -> date:
    """A record with no time was saved no sooner than any start in it that could be a day of keying."""
    if sighting is None:
        return check.as_of
    if sighting.sent:
        return max(check.as_of, sighting.sent.date())
    latest = _after(check.as_of, _LATEST_KEYING)
    return max([check.as_of, *(start for start in _starts(sighting) if start <= latest)])


def period_of(observation: Observation) -> Period | None:
    return getattr(observation.value, "period", None)


def _starts(sighting: Sighting) -> Iterator[date]:
    for period in map(period_of, (*sighting.observations, *sighting.other_names)):
        if period and period.start:
            with suppress(ValueError):  # A set that was made by other means may have a day that does not exist.
                yield date.fromisoformat(f"{period.start}-01-01"[:10])


def _after(day: date, span: timedelta) -> date:
    return min(day, date.max - span) + span
