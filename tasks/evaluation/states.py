"""What a receiver would hold for one expected value.

A state is the sightings that speak as one: a whole record such as a Patient or a row, or all the updates of a feed.
A value is lacking if a state has room for it and does not give it.
"""

from collections.abc import Iterator, Sequence

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import LAB, NAME, SPCU, same_number
from contextsafe.tasks.evaluation.check import WHOLE, Check
from contextsafe.tasks.evaluation.current import current_values, is_current, wanted_text
from contextsafe.tasks.evaluation.evidence import sightings_of
from contextsafe.tasks.evaluation.newest import newest_messages, newest_result


def states(check: Check) -> Iterator[tuple[list[Sighting], list[Observation]]]:
    """Each state's sightings, and the observations that count in it. None, if no sighting has room for the value."""
    if check.bare_observations:
        yield [], check.bare_observations
        return
    # A patient's SPCU governs the orders that have none.
    defaults = current_values(check, _of_the_patient(check)) if check.concept == SPCU else []
    for sightings, given in _grouped(check):
        observations = given or defaults
        if check.concept == LAB:
            observations = newest_result(observations or _under_another_code(check, sightings))
        elif sightings[0].traits.is_update and observations:
            observations = observations + _endings(check, sightings, observations)
            if check.boundary.sightings == "latest":
                observations = newest_messages(observations)
        yield sightings, observations


def is_undecided(check: Check, sightings: Sequence[Sighting], observations: Sequence[Observation]) -> bool:
    """Whether only one of several observations can count, and nothing tells which."""
    if not sightings:
        return len(observations) > 1 and not check.counts_records
    if check.concept == LAB or not (sightings[0].traits.is_update and check.boundary.sightings == "latest"):
        return False
    by_message: dict[Sighting | None, set[object]] = {}
    for observation in observations:
        said = observation.state, fold(observation.value.value or "")
        by_message.setdefault(observation.sighting, set()).add(said)
    return len(set(map(frozenset, by_message.values()))) > 1


def relevant_sightings(check: Check) -> list[Sighting]:
    """SPCU and results are judged on their own order's sightings, and the rest on the patient's."""
    if check.concept not in (SPCU, LAB):
        return _of_the_patient(check)
    return [sighting for sighting, order_id in own_orders(check) if check.expectation.order_id in (None, order_id)]


def own_orders(check: Check) -> Iterator[tuple[Sighting, str | None]]:
    """The sightings of orders that are not another case's, each with the id that it was matched to."""
    for sighting in check.sightings:
        if sighting.order and not sighting.is_misfiled:
            yield sighting, sighting.order.order_id


def _of_the_patient(check: Check) -> list[Sighting]:
    return [sighting for sighting in check.sightings if sighting.order is None]


def _grouped(check: Check) -> Iterator[tuple[list[Sighting], list[Observation]]]:
    """Each state's sightings, and every current value that they give."""
    with_room: dict[object, list[Sighting]] = {}
    asides: dict[str, list[Observation]] = {}
    for sighting in relevant_sightings(check):
        if sighting.can_carry(check.concept, check.name_of(WHOLE)):
            with_room.setdefault(_state_of(check, sighting), []).append(sighting)
        elif given := current_values(check, [sighting]):
            asides.setdefault(sighting.family, []).extend(given)

    # An Observation can give what its Patient does not. It cannot make up for another format's record.
    for sightings in with_room.values():
        yield sightings, current_values(check, sightings) + asides.get(sightings[0].family, [])
    families = {sightings[0].family for sightings in with_room.values()}
    for family, given in asides.items():
        if family not in families:
            yield sightings_of(given), given


def _state_of(check: Check, sighting: Sighting) -> object:
    """What the sightings of one state share. Results replace each other, so they are always read together."""
    if sighting.traits.is_update:
        return sighting.family, sighting.feed
    return sighting.family if check.concept == LAB else sighting


def _endings(check: Check, sightings: list[Sighting], given: list[Observation]) -> list[Observation]:
    """A message that omits our value changes nothing. One that ends it, and gives no other, deletes it."""
    wanted, context = wanted_text(check), getattr(check.expected, "context", None)
    giving = set(sightings_of(given))
    endings = []
    for sighting in sightings:
        if wanted and sighting not in giving:
            names = sighting.other_names if check.concept == NAME else ()
            for observation in (*sighting.of(check.concept), *names):
                value = observation.value
                is_ours = fold(value.value or "") == wanted and getattr(value, "context", None) == context
                if is_ours and not is_current(observation, check.as_of):
                    endings.append(observation.model_copy(update={"state": "deleted"}))
    return endings


def _under_another_code(check: Check, sightings: list[Sighting]) -> list[Observation]:
    """Where the order has no result with our analyte, one with our number is ours."""
    wanted = check.expected.value if check.expected else None
    results = [result for sighting in sightings for result in sighting.of(LAB)]
    return [result for result in results if wanted and same_number(result.value.value, wanted)]
