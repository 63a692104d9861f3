"""Gather what a boundary currently says about one expected value.

An account is a set of sightings that speak as one: a Patient resource, a row, or all v2 messages of a type.
A value is lacking if an account has room for it and does not give it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from contextsafe.contracts.case import Case
from contextsafe.contracts.observations import Observation
from contextsafe.contracts.readings import Family
from contextsafe.contracts.rulebook import Expectation
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    LAB,
    NAME,
    SEX,
    SPCU,
    LabResult,
    RecordedSex,
    has_ended,
    same_number,
)
from contextsafe.tasks.evaluation.evidence import Record, Said, records_of
from contextsafe.tasks.evaluation.newest import newest_messages, newest_result, result_of


@dataclass
class Account:
    """`undecided` is set where the newest sighting counts and two that differ are equally new."""

    records: list[Record]
    said: list[Said]
    undecided: bool = False

    @property
    def family(self) -> Family:
        return self.records[0].sighting.family


def place_name(expectation: Expectation, facet: str) -> str:
    """How `carries` and `may_omit` name a value or its facet. A recorded sex goes by its context."""
    if isinstance(expectation.expected, RecordedSex):
        context = expectation.expected.context or ""
        return context if facet == "value" else f"{context}.{facet}"
    return facet


def relevant_records(expectation: Expectation, records: list[Record]) -> list[Record]:
    """SPCU and results are judged on their own order's sightings, and the rest on the patient's."""
    if expectation.concept not in (SPCU, LAB):
        return [record for record in records if record.sighting.order is None]
    return [record for record, order_id in _own_orders(records) if expectation.order_id in (None, order_id)]


def _own_orders(records: list[Record]) -> list[tuple[Record, str | None]]:
    """The sightings of orders that are not another case's, each with the id that it was matched to."""
    return [(each, each.sighting.order.order_id) for each in records if each.sighting.order and not each.is_misfiled]


def _wanted(expectation: Expectation) -> str:
    return fold(expectation.expected.value or "") if expectation.expected else ""


def gather(expectation: Expectation, case: Case, records: list[Record], as_of: date, *, latest: bool) -> list[Account]:
    """No account means that no sighting has room for the value."""
    accounts = _accounts(expectation, case, records, as_of)
    # A patient's SPCU governs the orders that have none.
    defaults = _patient_defaults(expectation, case, records, as_of) if expectation.concept == SPCU else []
    for account in accounts:
        account.said = account.said or defaults
        if expectation.concept == LAB:
            account.said = newest_result(account.said or _under_another_code(expectation, account))
        elif account.family == "hl7v2" and account.said:
            account.said = account.said + _endings(expectation, account, as_of)
            if latest:
                account.said = newest_messages(account.said)
                account.undecided = _disagree(account.said)
    return accounts


def _accounts(expectation: Expectation, case: Case, records: list[Record], as_of: date) -> list[Account]:
    pick = _PICKERS.get(expectation.concept, _current)
    room = place_name(expectation, "value")
    accounts: dict[object, Account] = {}
    asides: dict[Family, list[Said]] = {}
    for record in relevant_records(expectation, records):
        said = [Said(each, record) for each in pick(expectation, case, record, as_of)]
        if record.sighting.can_carry(expectation.concept, room):
            account = accounts.setdefault(_speaker(record, expectation), Account([], []))
            account.records.append(record)
            account.said += said
        elif said:
            asides.setdefault(record.sighting.family, []).extend(said)
    # An Observation can give what its Patient does not. It cannot make up for a v2 feed or a table.
    for family, said in asides.items():
        alike = [account for account in accounts.values() if account.family == family]
        for account in alike:
            account.said += said
        if not alike:
            accounts[family] = Account(records_of(said), said)
    return list(accounts.values())


def _speaker(record: Record, expectation: Expectation) -> object:
    """What the records of one account share. Results replace each other, so they are always read together."""
    if record.sighting.family == "hl7v2":
        return record.sighting.kind
    return record.sighting.family if expectation.concept == LAB else record


def _endings(expectation: Expectation, account: Account, as_of: date) -> list[Said]:
    """A message that omits our value changes nothing. One that ends it, and gives no other, deletes it."""
    wanted, context = _wanted(expectation), getattr(expectation.expected, "context", None)
    speaking = set(records_of(account.said))
    endings = []
    for record in (each for each in account.records if each not in speaking):
        names = record.sighting.other_names if expectation.concept == NAME else ()
        for each in (*record.of(expectation.concept), *names):
            is_ours = fold(each.value.value or "") == wanted and getattr(each.value, "context", None) == context
            if wanted and is_ours and not is_current(each, as_of):
                endings.append(Said(each.model_copy(update={"state": "deleted"}), record))
    return endings


def _disagree(said: list[Said]) -> bool:
    by_record: dict[Record | None, set[object]] = {}
    for observation, record in said:
        by_record.setdefault(record, set()).add((observation.state, fold(observation.value.value or "")))
    return len(set(map(frozenset, by_record.values()))) > 1


def _under_another_code(expectation: Expectation, account: Account) -> list[Said]:
    """Where the order has no result with our analyte, one with our number is ours."""
    wanted = expectation.expected.value if expectation.expected else None
    results = (Said(each, record) for record in account.records for each in record.of(LAB))
    return [said for said in results if wanted and same_number(said.observation.value.value, wanted)]


def under_other_orders(expectation: Expectation, records: list[Record]) -> list[Said]:
    """This order's result, by its analyte and number, under another of the case's orders."""
    expected = expectation.expected
    if not isinstance(expected, LabResult):
        return []
    others = [record for record, order_id in _own_orders(records) if order_id not in (None, expectation.order_id)]
    results = [(Said(each, record), result_of(each)) for record in others for each in record.of(LAB)]
    return [
        said for said, seen in results if seen.analyte == expected.analyte and same_number(seen.value, expected.value)
    ]


def is_current(observation: Observation, as_of: date) -> bool:
    return observation.state is None and not has_ended(getattr(observation.value, "period", None), as_of)


def _live(expectation: Expectation, observations: list[Observation], as_of: date) -> list[Observation]:
    """The current values and any order to clear. Deleting a value counts if it is ours and nothing replaces it."""
    ours = ("", _wanted(expectation))
    current = [each for each in observations if is_current(each, as_of)]
    cleared = [each for each in observations if each.state == "cleared"]
    deleted = [each for each in observations if each.state == "deleted" and fold(each.value.value or "") in ours]
    return current or cleared or deleted


def _current(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    return _live(expectation, record.of(expectation.concept), as_of)


def _patient_defaults(expectation: Expectation, case: Case, records: list[Record], as_of: date) -> list[Said]:
    own = [record for record in records if record.sighting.order is None]
    return [Said(each, record) for record in own for each in _current(expectation, case, record, as_of)]


def _names(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    """The name to use, and any other name that a receiver would show in a way that it should not."""
    usual = _current(expectation, case, record, as_of)
    former = {fold(name.given) for name in case.former_names}
    wanted = _wanted(expectation)
    current = [(each, name) for each, name in record.names if name.use != "usual" and is_current(each, as_of)]
    unmarked = [each for each, name in current if fold(name.value or "") in former and name.use != "other"]
    if usual:
        return usual + unmarked
    untyped = [each for each, name in current if fold(name.value or "") == wanted and name.use != "legal"]
    if current or not record.sighting.can_carry(NAME, "value"):
        return unmarked + untyped
    # A receiver that is given only an ended name shows it.
    return [each for each, name in record.names if fold(name.value or "") in former]


def _recorded_sexes(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    """The record of this context, else one that looks like it but has lost its context or has a local one."""
    expected = expectation.expected
    assert isinstance(expected, RecordedSex)
    records = [(each, each.value) for each in record.of(SEX) if isinstance(each.value, RecordedSex)]
    # A context that was escaped into one component still begins with its code.
    own = [each for each, sex in records if fold(sex.context or "").partition("^")[0] == fold(expected.context or "")]
    if own or expected.context == ADMINISTRATIVE:
        return _live(expectation, own, as_of)
    declared = {sex.value for sex in case.concepts.recorded_sex_or_gender if sex.context != ADMINISTRATIVE}
    local = [each for each, _ in records if any(token.facet == "context" for token in each.unbound or ())]
    bare = [each for each, sex in records if sex.context is None]
    alike = [each for each in bare + local if each.value.value == expected.value]
    return _live(expectation, alike or [each for each in bare if each.value.value not in declared], as_of)


def _results(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    analyte = getattr(expectation.expected, "analyte", None)
    return [each for each in record.of(LAB) if analyte in (None, result_of(each).analyte)]


_PICKERS: dict[str, Callable[[Expectation, Case, Record, date], list[Observation]]] = {
    NAME: _names,
    SEX: _recorded_sexes,
    LAB: _results,
}
