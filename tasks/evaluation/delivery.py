"""What was refused or cancelled, and not made up for, did not arrive."""

import re
from collections.abc import Collection

from contextsafe.contracts.observations import Sighting
from contextsafe.contracts.readings import VIA
from contextsafe.contracts.values import LAB
from contextsafe.tasks.evaluation.check import Check
from contextsafe.tasks.evaluation.order import is_later, newest


def undelivered(check: Check, kinds: Collection[str]) -> list[Sighting]:
    """The messages of these kinds that no later success makes up for. An order shares the fate of an unseen patient."""
    order_id = check.expectation.order_id
    failures = [sighting for sighting in check.set_aside if sighting.undelivered in kinds]
    if not (failures and check.sightings):
        return failures
    # A cancellation is a message too, and it may have arrived.
    arrived = [sighting for sighting in (*check.sightings, *check.set_aside) if not sighting.undelivered]
    alike: dict[object, list[Sighting]] = {}
    by_time: dict[object, list[Sighting]] = {}
    for success in (sighting for sighting in arrived if sighting.is_about(order_id)):
        alike.setdefault((success.feed, success.update), []).append(success)
        by_time.setdefault(success.sent, []).append(success)
    last = [success for successes in alike.values() for success in newest(successes)]
    return [
        failure
        for failure in failures
        if failure.is_about(order_id)
        and not any(_is_a_retry(success, failure) for success in by_time.get(failure.sent, ()))
        and not any(_makes_up_for(success, failure) for success in last)
    ]


def filtered_alone(check: Check) -> list[Sighting]:
    """Those that were filtered on their way to a destination that got other cases' messages of that type."""
    found = []
    for filtered in undelivered(check, ["filtered"]):
        for (feed, event), there in check.evidence.messages(check.boundary.checkpoint).items():
            has_others = any(case_id != check.case.case_id for case_id, _ in there)
            if has_others and event == filtered.event and _is_on_its_way(feed, filtered) and _gives_something(filtered):
                found.append(filtered)
    return list(dict.fromkeys(found))


def voided(check: Check, order_id: str | None) -> list[Sighting]:
    """The cancellations of an order, or the deletions of the patient, that nothing has undone."""
    return _not_undone(check, [sighting for sighting in check.set_aside if sighting.is_about(order_id)], order_id)


def unmatched_cancellations(check: Check) -> list[Sighting]:
    """Those that name no test and none of the pack's numbers, and so could be of any of the patient's orders."""
    orders = [(sighting, sighting.order) for sighting in check.set_aside if sighting.order]
    unmatched = [sighting for sighting, order in orders if not (order.order_id or order.test)]
    return _not_undone(check, unmatched, check.expectation.order_id)


def _not_undone(check: Check, sightings: list[Sighting], order_id: str | None) -> list[Sighting]:
    void = [sighting for sighting in sightings if sighting.is_void and not sighting.undelivered]
    standing = [sighting for sighting in check.sightings if sighting.is_about(order_id)] if void else []
    return [sighting for sighting in void if not any(_undoes(other, sighting) for other in standing)]


def _gives_something(sighting: Sighting) -> bool:
    """A message that only cancels or changes an order's status brings the destination no patient and no order."""
    update = sighting.update
    return not (sighting.is_void or (update and update.is_only_a_status))


def _is_on_its_way(feed: str, failure: Sighting) -> bool:
    """A message that never got as far as a destination was on its way to all of its channel's."""
    return failure.feed in (feed, re.sub(rf"{VIA}\S+", "", feed))


def _is_a_retry(success: Sighting, failure: Sighting) -> bool:
    """An engine lists a retry in any order, with the first try's time. What it never sent has no values to compare."""
    said, tried = ([observation.value for observation in one.observations] for one in (success, failure))
    return _is_on_its_way(success.feed, failure) and success.update == failure.update and tried in ([], said)


def _makes_up_for(success: Sighting, failure: Sighting) -> bool:
    """A later message of the same kind does, and so does a later whole one."""
    is_as_full = success.update is None or success.update == failure.update or _is_in_full(success)
    return _is_on_its_way(success.feed, failure) and is_as_full and is_later(success, failure)


def _is_in_full(sighting: Sighting) -> bool:
    return sighting.update is not None and sighting.update.is_whole and not sighting.update.is_only_a_status


def _undoes(standing: Sighting, void: Sighting) -> bool:
    """Whether the patient or order was entered again, or the void one was only a duplicate."""
    if standing.update and not _is_in_full(standing):
        return False
    if standing.order is None or void.order is None:
        is_a_patients_record = bool(standing.carries)
        return is_a_patients_record and (not void.traits.is_update or is_later(standing, void))
    if standing.order.is_by_number and void.order.is_by_number is False:
        return True
    if standing.feed != void.feed:  # A result does not place its order again.
        return is_later(standing, void) and not standing.can_carry(LAB, "value")
    if void.traits.is_update:  # One message may cancel an order and then place it anew.
        return is_later(standing, void) or (void.last is not None and standing.last == void.last)
    if standing.order.is_by_number and void.order.is_by_number:
        return is_later(standing, void)
    return not (void.sent and standing.sent and is_later(void, standing))
