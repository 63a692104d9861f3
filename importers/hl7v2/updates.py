"""What a v2 message does to what its receiver holds."""

from contextsafe.contracts.readings import Update
from contextsafe.contracts.terminology import RESULT_MESSAGES
from contextsafe.importers.hl7v2.groups import OrderGroup, PatientGroup

# These events give all of a patient. Where a message names no event, that is the usual kind.
_WHOLE_PATIENT = ("ADT", *(f"ADT^{event}" for event in ("A01", "A04", "A05", "A08", "A28", "A31")))
DELETES_THE_PATIENT = "ADT^A29"
_SNAPSHOTS = {"GSP": "GSP-5", "GSR": "GSR-4", "GSC": "GSC-4"}
# To cancel, discontinue or replace: the request, the news and the answer. UA is an order that was not accepted.
_CANCELLING = ("CA", "OC", "CR", "DC", "OD", "DR", "RP", "RU", "RQ", "UA")
_CANCELLED = ("CA", "DC", "RP")
_HOLDING = ("HD", "OH", "HR")
# The answers to orders. They repeat just enough to say which order they mean.
ORDER_REPLIES = ("ACK", "ORL", "ORR", "ORG", "ORI", "OSR")


def update_of(event: str, patient: PatientGroup) -> Update:
    """A message that places or results an order must be whole too. Others may leave out whole segments."""
    if event in _WHOLE_PATIENT or any(map(is_given_whole, patient.orders)):
        is_only_a_status = bool(patient.orders) and all(_is_only_a_status(event, order) for order in patient.orders)
        return Update(event, is_whole=True, is_only_a_status=is_only_a_status)
    replaces = {_SNAPSHOTS[s.name] for s in patient.segments if s.name in _SNAPSHOTS and s.text(2) in ("", "S")}
    if patient.pid[5]:
        replaces.add("PID-5")
    return Update(event, replaces=tuple(sorted(replaces)), is_only_a_status=bool(patient.orders))


def update_of_order(event: str, order: OrderGroup) -> Update:
    return Update(event, is_whole=is_given_whole(order), is_only_a_status=_is_only_a_status(event, order))


def _is_only_a_status(event: str, order: OrderGroup) -> bool:
    orc = order.heads.get("ORC")
    is_a_change_of_status = orc is not None and orc.text(1).upper() == "SC" and not event.startswith(RESULT_MESSAGES)
    return is_a_change_of_status or "OBR" not in order.heads


def is_given_whole(order: OrderGroup) -> bool:
    """An ORC alone only changes an order's status."""
    return "OBR" in order.heads and not is_cancelled(order)


def is_cancelled(order: OrderGroup) -> bool:
    orc, obr = order.heads.get("ORC"), order.heads.get("OBR")
    by_control = orc is not None and (orc.text(1).upper() in _CANCELLING or orc.text(5).upper() in _CANCELLED)
    return by_control or (obr is not None and obr.text(25).upper() == "X")


def is_on_hold(order: OrderGroup) -> bool:
    orc = order.heads.get("ORC")
    return orc is not None and (orc.text(1).upper() in _HOLDING or orc.text(5).upper() == "HD")
