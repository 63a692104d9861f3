"""A patient or order that should be at a boundary, or in one of its feeds, and is not."""

from collections.abc import Iterator, Sequence

from contextsafe.contracts.observations import Sighting
from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.tasks.evaluation.check import Check
from contextsafe.tasks.evaluation.evidence import PatientOrOrder


def is_lost(check: Check, order_id: str | None) -> bool:
    """Whether it was seen upstream and is in no record here, while other cases' patients or orders are."""
    here, ours = check.evidence.sighted(check.boundary.checkpoint), (check.case.case_id, order_id)
    if ours in here and (order_id or _has_a_record(here[ours])):
        return False
    # One that was refused or cancelled here has a reason of its own.
    if any(sighting.undelivered != "filtered" and sighting.is_about(order_id) for sighting in check.set_aside):
        return False
    if not any(_sightings(check, boundary, order_id) for boundary in check.upstream):
        return False
    others = {other: sightings for other, sightings in here.items() if other[0] != check.case.case_id}
    patients = [sightings for (_, other_order), sightings in others.items() if other_order is None]
    if order_id:
        return len(others) > len(patients)
    if ours in here:  # Only its orders or answers are left.
        return any(map(_has_a_record, patients))
    if _has_an_order_to_send(check):
        return bool(patients)
    # Where everyone has an order, this is a feed of orders or results, and a case with none has no place in it.
    return not check.case.orders and not all(any(sighting.order for sighting in sightings) for sightings in patients)


def feeds_that_lost(check: Check, order_id: str | None) -> Iterator[str]:
    """One feed never makes up for another. A feed of orders is asked for the order, and any other for the patient.

    It has lost ours if another feed has such a message of ours, and of someone like ours whom this one has too.
    """
    ours, boundary = (check.case.case_id, order_id), check.boundary.checkpoint
    reached = {sighting.feed for sighting in _sightings(check, boundary, order_id)}
    for (feed, event), there in check.evidence.messages(boundary).items():
        is_excused = WITHOUT_ORDERS in check.boundary.omissions(event) and not check.case.orders
        if feed in reached or is_excused or check.evidence.has_orders(boundary, feed, event) != bool(order_id):
            continue
        # Messages may be shared out among destinations, so what went upstream need only be in one of them.
        has_its_type = any(other[:3] == feed[:3] for other in reached)
        for name in [boundary] if has_its_type else check.upstream:
            for (_, other_event), sent in check.evidence.messages(name).items():
                if other_event != event or ours not in sent:
                    continue
                alike = {other for other in sent - {ours} if _is_alike(check, other, ours)}
                # A destination that is copied on only a few, such as a reference lab, is not owed the rest.
                if len(alike & there) > (len(alike) // 2 if has_its_type else 0):
                    yield feed


def _is_alike(check: Check, other: PatientOrOrder, ours: PatientOrOrder) -> bool:
    """A patient who has no order may be sent in an update in place of one, which says nothing of the others."""
    if ours[1] or other[1]:
        return bool(ours[1] and other[1])
    return not check.case.orders or other[0] in check.cases_with_orders


def _sightings(check: Check, boundary: str, order_id: str | None) -> list[Sighting]:
    """Whether or not they stand."""
    case_id = check.case.case_id
    set_aside = [sighting for sighting in check.evidence.set_aside(boundary, case_id) if sighting.is_about(order_id)]
    return check.evidence.sighted(boundary).get((case_id, order_id), []) + set_aside


def _has_a_record(sightings: Sequence[Sighting]) -> bool:
    """Whether one is of the patient, and not only of an order or an answer."""
    return any(sighting.order is None and (sighting.carries or not sighting.traits.room) for sighting in sightings)


def _has_an_order_to_send(check: Check) -> bool:
    """Once all of a patient's orders are cancelled, a system may rightly send nothing."""
    for order in check.case.orders:
        upstream = [sighting for boundary in check.upstream for sighting in _sightings(check, boundary, order.order_id)]
        if not any(sighting.is_void for sighting in upstream):
            return True
    return False
