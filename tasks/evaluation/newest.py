"""Of several sightings of one thing, find those that count."""

from datetime import datetime
from typing import Literal, NamedTuple

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.values import LabResult
from contextsafe.tasks.evaluation.evidence import Said

_FINALITY = {"preliminary": 0, None: 1, "final": 1, "finalised": 1, "corrected": 2}


class _Age(NamedTuple):
    """The result's own time decides, then corrected over final over preliminary, then the message's time."""

    reported: datetime = datetime.min
    finality: int = 0
    sent: datetime = datetime.min


def result_of(observation: Observation) -> LabResult:
    assert isinstance(observation.value, LabResult)
    return observation.value


def _times(said: list[Said], name: Literal["sent", "reported"]) -> list[datetime]:
    """A time orders sightings only if every one of them has it."""
    times = [getattr(each.record.sighting, name) if each.record else None for each in said]
    return [datetime.min] * len(times) if None in times else [time for time in times if time]


def newest_messages(said: list[Said]) -> list[Said]:
    times = _times(said, "sent")
    newest = max(times, default=None)
    return [each for each, time in zip(said, times, strict=True) if time == newest]


def newest_result(said: list[Said]) -> list[Said]:
    """Several, if they are equally new. A deletion counts unless a result came after it."""
    standing: list[tuple[_Age, Said]] = []
    deletions: list[tuple[_Age, Said]] = []
    for each, reported, sent in zip(said, _times(said, "reported"), _times(said, "sent"), strict=True):
        status = result_of(each.observation).status
        age = _Age(reported, _FINALITY.get(status, 0), sent)
        (deletions if status == "withdrawn" else standing).append((age, each))
    best = max((age for age, _ in standing), default=_Age())
    if withdrawn := [each for age, each in deletions if (age.reported, age.sent) >= (best.reported, best.sent)]:
        return withdrawn
    newest = [each for age, each in standing if age == best]
    with_values = [(age, each) for age, each in standing if each.observation.value.value]
    if with_values and all(map(_only_finalises, newest)):
        last = max(age for age, _ in with_values)
        return [_as_final(each) for age, each in with_values if age == last]
    return newest


def _only_finalises(said: Said) -> bool:
    """v2's status U makes the last result final without sending it again."""
    result = result_of(said.observation)
    return result.status == "finalised" and not result.value


def _as_final(said: Said) -> Said:
    final = said.observation.value.model_copy(update={"status": "final"})
    return Said(said.observation.model_copy(update={"value": final}), said.record)
