"""What was refused, lost or cancelled did not arrive."""

from collections.abc import Collection, Iterator, Sequence

from contextsafe.contracts.observations import Sighting
from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.contracts.readings import VIA
from contextsafe.contracts.values import LAB
from contextsafe.tasks.evaluation.check import Check
from contextsafe.tasks.evaluation.order import is_later


def undelivered(check: Check, kinds: Collection[str]) -> list[Sighting]:
    """The messages of these kinds that no later success makes up for. An order shares the fate of an unseen patient."""
    order_id = check.expectation.order_id if check.sightings else None
    arrived = [sighting for sighting in check.sightings if _is_about(sighting, order_id)]
    # A cancellation is a message too, and it may have arrived.
    arrived += [sighting for sighting in check.set_aside if _is_about(sighting, order_id) and not sighting.undelivered]
    failures = [
        s for s in check.set_aside if s.undelivered in kinds and (not check.sightings or _is_about(s, order_id))
    ]
    return [failure for failure in failures if not any(_makes_up_for(success, failure) for success in arrived)]


def filtered_alone(check: Check) -> list[Sighting]:
    """Those that were filtered on their way to a destination that got other cases' messages of that type."""
    sighted = check.evidence.sighted(check.boundary.checkpoint)
    found = []
    for filtered in undelivered(check, ["filtered"]):
        others = (other for (case_id, _), there in sighted.items() if case_id != check.case.case_id for other in there)
        if any(other.event == filtered.event and _is_same_way(other, filtered) for other in others):
            found.append(filtered)
    return found


def voided(check: Check, order_id: str | None) -> list[Sighting]:
    """The cancellations of an order, or the deletions of the patient, that nothing has come after."""
    standing = [sighting for sighting in check.sightings if _is_about(sighting, order_id)]
    void = [s for s in check.set_aside if s.is_void and not s.undelivered and _is_about(s, order_id)]
    return [sighting for sighting in void if not any(_renews(other, sighting) for other in standing)]


def unmatched_cancellations(check: Check) -> list[Sighting]:
    """Those that name no test and none of the pack's numbers, and so could be of any of the patient's orders."""
    standing = [sighting for sighting in check.sightings if _is_about(sighting, check.expectation.order_id)]
    void = [s for s in check.set_aside if s.is_void and s.order and not (s.order.order_id or s.order.test)]
    return [sighting for sighting in void if not any(_renews(other, sighting) for other in standing)]


def is_lost(check: Check, order_id: str | None) -> bool:
    """Whether it was seen upstream and is in no record here, while other cases' patients or orders are."""
    here, ours = check.evidence.sighted(check.boundary.checkpoint), (check.case.case_id, order_id)
    # One that was refused or cancelled here has a reason of its own.
    is_set_aside = any(s.undelivered != "filtered" and _is_about(s, order_id) for s in check.set_aside)
    if ours in here or is_set_aside or not any(_was_seen(check, boundary, order_id) for boundary in check.upstream):
        return False
    others = [other for other in here if other[0] != check.case.case_id]
    with_orders = {case_id for case_id, other_order in others if other_order}
    if order_id:
        return bool(with_orders)
    # Where everyone has an order, this is a feed of orders or results, and a case with none has no place in it.
    return (
        bool(others) if check.case.orders else any(not _has_an_order(here[other]) for other in others if not other[1])
    )


def feeds_that_lost(check: Check, order_id: str | None) -> Iterator[str]:
    """One feed never makes up for another.

    A feed need not carry everyone. It has lost ours if another feed, here or upstream, has such a message of ours,
    and this one has most of the others who are in that one.
    """
    ours, boundary = (check.case.case_id, order_id), check.boundary.checkpoint
    reached = {sighting.feed for sighting in check.set_aside if _is_about(sighting, order_id)}
    reached |= {sighting.feed for sighting in check.evidence.sighted(boundary).get(ours, ())}
    for (feed, event), there in check.evidence.messages(boundary).items():
        if feed in reached or (WITHOUT_ORDERS in check.boundary.omissions(event) and not check.case.orders):
            continue
        for name in (boundary, *check.upstream):
            for (other_feed, other_event), sent in check.evidence.messages(name).items():
                if other_event == event and (name, other_feed) != (boundary, feed) and ours in sent:
                    others = {other for other in sent if other[0] != ours[0] and bool(other[1]) == bool(order_id)}
                    if len(others & there) * 2 > len(others):
                        yield feed


def _was_seen(check: Check, boundary: str, order_id: str | None) -> bool:
    case_id = check.case.case_id
    is_set_aside = any(_is_about(sighting, order_id) for sighting in check.evidence.set_aside(boundary, case_id))
    return is_set_aside or (case_id, order_id) in check.evidence.sighted(boundary)


def _has_an_order(sightings: Sequence[Sighting]) -> bool:
    return any(sighting.order for sighting in sightings)


def _is_about(sighting: Sighting, order_id: str | None) -> bool:
    return sighting.order.order_id == order_id is not None if sighting.order else order_id is None


def _is_same_way(success: Sighting, failure: Sighting) -> bool:
    """A message that never got as far as a destination was on its way to all of them."""
    return failure.feed in (success.feed, success.feed.partition(VIA)[0])


def _makes_up_for(success: Sighting, failure: Sighting) -> bool:
    """The same message again, or a later whole one. An engine lists a retry in any order, with the first try's time."""
    if not _is_same_way(success, failure):
        return False
    is_same_event = success.event == failure.event
    if is_same_event and success.sent == failure.sent and failure.undelivered != "rejected":
        return True
    return (is_same_event or (success.update is not None and success.update.is_whole)) and is_later(success, failure)


def _renews(standing: Sighting, void: Sighting) -> bool:
    """A later record does. Of whole records that may be two orders for one test, any that is not older does."""
    if not standing.carries and not standing.order:  # An answer says nothing of whether its patient's record stands.
        return False
    if standing.feed != void.feed and standing.can_carry(LAB, "value"):  # A result does not place its order again.
        return False
    is_same_order = all(sighting.order and sighting.order.is_by_number for sighting in (standing, void))
    if void.traits.is_update or standing.feed != void.feed or is_same_order:
        return is_later(standing, void)
    return not (void.sent and standing.sent and is_later(void, standing))
