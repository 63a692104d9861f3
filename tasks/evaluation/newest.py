"""Of several sightings of one thing, find those that count."""

from datetime import datetime
from typing import Literal, NamedTuple

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.values import LabResult

_FINALITY = {"preliminary": 0, None: 1, "final": 1, "finalised": 1, "corrected": 2}


class _Age(NamedTuple):
    """The result's own time decides, then corrected over final over preliminary, then the message's time."""

    reported: datetime
    finality: int
    sent: datetime


def result_of(observation: Observation) -> LabResult:
    assert isinstance(observation.value, LabResult)
    return observation.value


def newest_messages(observations: list[Observation]) -> list[Observation]:
    """Those of the newest message. Of several, if they are equally new."""
    times = _times(observations, "sent")
    newest = max(times)
    return [observation for observation, time in zip(observations, times, strict=True) if time == newest]


def newest_result(results: list[Observation]) -> list[Observation]:
    """Several, if they are equally new. A deletion counts unless a result came after it."""
    standing: list[tuple[_Age, Observation]] = []
    deletions: list[tuple[_Age, Observation]] = []
    for result, reported, sent in zip(results, _times(results, "reported"), _times(results, "sent"), strict=True):
        status = result_of(result).status
        if status == "withdrawn":
            deletions.append((_Age(reported, 0, sent), result))
        else:
            standing.append((_Age(reported, _FINALITY[status], sent), result))
    if not standing:
        return results

    best = max(age for age, _ in standing)
    if withdrawn := [result for age, result in deletions if (age.reported, age.sent) >= (best.reported, best.sent)]:
        return withdrawn
    newest = [result for age, result in standing if age == best]
    with_numbers = [(age, result) for age, result in standing if result.value.value]
    if with_numbers and all(map(_only_finalises, newest)):
        last = max(age for age, _ in with_numbers)
        return [_as_final(result) for age, result in with_numbers if age == last]
    return newest


def _times(observations: list[Observation], name: Literal["sent", "reported"]) -> list[datetime]:
    """A time orders sightings only if every one of them has it."""
    times = [getattr(observation.sighting, name) for observation in observations]
    return [datetime.min] * len(times) if None in times else times


def _only_finalises(observation: Observation) -> bool:
    """v2's status U makes the last result final without sending it again."""
    result = result_of(observation)
    return result.status == "finalised" and not result.value


def _as_final(observation: Observation) -> Observation:
    return observation.model_copy(update={"value": observation.value.model_copy(update={"status": "final"})})
