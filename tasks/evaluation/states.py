"""What a receiver would hold for one expected value.

A state is the sightings that speak as one: a whole record such as a Patient or a row, or all the updates of a feed.
A value is lacking if a state has room for it and does not give it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.terminology import fold, meaning
from contextsafe.contracts.values import IDENTITY, LAB, SEX, SPCU, same_number
from contextsafe.tasks.evaluation.check import WHOLE, Check
from contextsafe.tasks.evaluation.current import current_values
from contextsafe.tasks.evaluation.evidence import sightings_of
from contextsafe.tasks.evaluation.newest import newest_result
from contextsafe.tasks.evaluation.updates import NewestMessage, applied, newest_messages


@dataclass(frozen=True)
class State:
    """`given` are all the values that its sightings give, and `observations` those that count."""

    sightings: Sequence[Sighting]
    observations: Sequence[Observation]
    given: Sequence[Observation] = ()
    newest: Sequence[NewestMessage] = ()


def states(check: Check) -> Iterator[State]:
    """None, if no sighting has room for the value."""
    if check.bare_observations:
        yield State([], check.bare_observations)
        return
    for sightings, given in [(check.sightings, [])] if check.is_about_no_order else _grouped(check):
        if check.concept == SPCU and not given:
            yield from _with_the_patients_spcu(check, sightings)
        else:
            yield _state(check, sightings, given)


def _state(check: Check, sightings: list[Sighting], given: list[Observation]) -> State:
    is_update = sightings[0].traits.is_update
    if check.concept == LAB:
        given = given or _under_another_code(check, sightings)
        observations = newest_result(given)
    else:
        observations = applied(check, sightings, given) if is_update and given else given
    newest = newest_messages(check, sightings, given) if is_update and given and not check.expects_no_value else []
    return State(sightings, observations, given, newest)


def _with_the_patients_spcu(check: Check, sightings: list[Sighting]) -> Iterator[State]:
    """A patient's SPCU governs the orders that have none. It may have come in another feed."""
    feeds: dict[tuple[str, str], list[Sighting]] = {}
    for sighting in _of_the_patient(check):
        feeds.setdefault((sighting.family, sighting.feed), []).append(sighting)
    found = []
    for of_the_patient in feeds.values():
        defaults = [spcu for spcu in current_values(check, of_the_patient) if not _invents_nothing(check, spcu)]
        if defaults:
            found.append(_state(check, of_the_patient, defaults))
    yield from found or [State(sightings, [])]


def _invents_nothing(check: Check, spcu: Observation) -> bool:
    """Whether none is expected, and the patient's agrees with their identity and every recorded sex."""
    concepts = check.case.concepts
    identity = concepts.gender_identity.value if concepts.gender_identity else None
    meanings = {
        meaning(IDENTITY, identity or "unknown"),
        *(meaning(SEX, sex.value or "") for sex in concepts.recorded_sex_or_gender),
    }
    return check.expected is None and meanings == {meaning(SPCU, spcu.value.value or "") or ""}


def is_undecided(check: Check, state: State) -> bool:
    """Whether only one of several observations can count, and nothing tells which."""
    sightings, observations = state.sightings, state.observations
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


def _under_another_code(check: Check, sightings: list[Sighting]) -> list[Observation]:
    """Where the order has no result with our analyte, one with our number is ours."""
    wanted = check.expected.value if check.expected else None
    results = [result for sighting in sightings for result in sighting.of(LAB)]
    return [result for result in results if wanted and same_number(result.value.value, wanted)]
