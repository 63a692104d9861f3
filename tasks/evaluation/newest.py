"""Of several results for one order and analyte, find those that count."""

from datetime import datetime
from typing import Literal, NamedTuple

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.values import Bounds, LabResult
from contextsafe.tasks.evaluation.order import are_comparable

_FINALITY = {"preliminary": 0, None: 1, "final": 1, "finalised": 1, "corrected": 2}


class _Age(NamedTuple):
    """The result's own time decides, then corrected over final over preliminary, then the message's time."""

    reported: datetime
    finality: int
    sent: datetime


def result_of(observation: Observation) -> LabResult:
    assert isinstance(observation.value, LabResult)
    return observation.value


def newest_result(results: list[Observation]) -> list[Observation]:
    """Those that are newest by their own times. A receiver applies a later message too, whatever time is in it."""
    counting = _newest_by_their_own_times(results)
    applied = [result for result in results if _is_applied(result)]
    times = _times([*counting, *applied], "sent")
    known, last = max(times[: len(counting)], default=datetime.min), max(times, default=datetime.min)
    later = [result for result, time in zip(applied, times[len(counting) :], strict=True) if known < time == last]
    # Of a correction and the result that it corrects, only the correction counts.
    return later if {result_of(result).status for result in later} == {"corrected"} else counting + later


def _is_applied(result: Observation) -> bool:
    """No receiver lets a preliminary result replace a final one."""
    is_a_message = result.sighting is not None and result.sighting.traits.is_update
    return is_a_message and result_of(result).status not in ("preliminary", "finalised")


def _newest_by_their_own_times(results: list[Observation]) -> list[Observation]:
    """Several, if they are equally new. A deletion counts unless a result came after it."""
    standing: list[tuple[_Age, Observation]] = []
    deletions: list[tuple[_Age, Observation]] = []
    for result, reported, sent in zip(results, _times(results, "reported"), _times(results, "sent"), strict=True):
        status = result_of(result).status
        if status in ("withdrawn", "cancelled"):
            deletions.append((_Age(reported, 0, sent), result))
        else:
            standing.append((_Age(reported, _FINALITY[status], sent), result))
    if not standing:
        return results

    best = max(age for age, _ in standing)
    if withdrawn := [result for age, result in deletions if (age.reported, age.sent) >= (best.reported, best.sent)]:
        return withdrawn
    newest = [result for age, result in standing if age == best]
    deleted_at = max(((age.reported, age.sent) for age, _ in deletions), default=None)
    with_numbers = [(age, result) for age, result in standing if result.value.value]
    if with_numbers and all(map(_only_finalises, newest)):
        last = max(age for age, _ in with_numbers)
        if deleted_at is None or deleted_at < (last.reported, last.sent):
            return [_as_final(result, by) for age, result in with_numbers if age == last for by in newest]
    return newest


def _times(observations: list[Observation], name: Literal["sent", "reported"]) -> list[datetime]:
    """A time orders sightings only if every one of them has it."""
    times = [getattr(observation.sighting, name) for observation in observations]
    return times if are_comparable(times) else [datetime.min] * len(times)


def _only_finalises(observation: Observation) -> bool:
    """v2's status U makes the last result final without sending it again."""
    result = result_of(observation)
    return result.status == "finalised" and not result.value


def _as_final(observation: Observation, by: Observation) -> Observation:
    """Any unit, range or flag that comes with the status replaces the result's own."""
    later = result_of(by)
    facets = {name: given for name, given in later if given is not None and name in ("unit", "flag")}
    if later.ranges:
        facets |= {name: getattr(later, name) for name in (*Bounds.model_fields, "other_ranges")}
    return observation.model_copy(update={"value": observation.value.model_copy(update=facets | {"status": "final"})})
