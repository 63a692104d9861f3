"""What a receiver holds of one value once it has applied a feed's messages in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import NAME, presence
from contextsafe.tasks.evaluation.check import WHOLE, Check
from contextsafe.tasks.evaluation.current import wanted_text
from contextsafe.tasks.evaluation.evidence import sightings_of
from contextsafe.tasks.evaluation.order import is_later, newest
from contextsafe.tasks.evaluation.periods import is_current


@dataclass(frozen=True)
class NewestMessage:
    """A message that must give the value, whole. It has several sightings if nothing tells which is the newest."""

    sightings: Sequence[Sighting]
    is_of_an_order: bool = False


def applied(check: Check, sightings: Sequence[Sighting], given: list[Observation]) -> list[Observation]:
    """The values that count. An empty or cleared one that a later message fills is no fault."""
    values = [observation for observation in given if _is_a_value(observation)]
    filling = newest(sightings_of(values))
    empty = [observation for observation in given if not _is_a_value(observation)] + _endings(check, sightings, given)
    counting = values + [seen for seen in empty if not any(_follows(later, seen) for later in filling)]
    if check.boundary.sightings == "latest":
        last = newest(sightings_of(counting))
        return [observation for observation in counting if observation.sighting in last]
    return counting


def newest_messages(check: Check, sightings: Sequence[Sighting], given: Sequence[Observation]) -> list[NewestMessage]:
    """The newest whole message, that of each order, and the newest that gives the value or replaces its field."""
    giving, carriers = set(sightings_of(given)), {observation.carrier for observation in given}
    whole, replacing = [], []
    for sighting in sightings:
        if sighting in giving or not check.may_omit(WHOLE, [sighting]):
            if sighting.update and sighting.update.is_whole:
                whole.append(sighting)
            if sighting in giving or (sighting.update and not carriers.isdisjoint(sighting.update.replaces)):
                replacing.append(sighting)
    found = [NewestMessage(newest(whole)), NewestMessage(newest(replacing))]
    for order in check.case.orders:
        of_the_order = [sighting for sighting in whole if order.order_id in (sighting.sent_with or ())]
        found.append(NewestMessage(newest(of_the_order), is_of_an_order=True))
    return [message for message in found if message.sightings]


def _is_a_value(observation: Observation) -> bool:
    return observation.state not in ("cleared", "deleted") and presence(observation.value) != "absent"


def _follows(later: Sighting, observation: Observation) -> bool:
    return observation.sighting is not None and is_later(later, observation.sighting)


def _endings(check: Check, sightings: Sequence[Sighting], given: list[Observation]) -> list[Observation]:
    """A message that ends our value, and gives no other, deletes it."""
    if check.expected is None or check.expects_no_value:
        return []
    wanted = presence(check.expected), wanted_text(check), getattr(check.expected, "context", None)
    giving = set(sightings_of(given))
    endings = []
    for sighting in sightings:
        names = sighting.other_names if check.concept == NAME else ()
        for observation in (*sighting.of(check.concept), *names) if sighting not in giving else ():
            value = observation.value
            is_ours = (presence(value), fold(value.value or ""), getattr(value, "context", None)) == wanted
            if is_ours and not is_current(check, observation):
                endings.append(observation.model_copy(update={"state": "deleted"}))
    return endings
