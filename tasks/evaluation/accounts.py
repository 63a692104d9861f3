"""Gather what a boundary currently says about one expected value.

An account is a set of sightings that speak as one: a Patient resource, a row, or all v2 messages of a type.
A value is lacking if an account has room for it and does not give it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime

from contextsafe.contracts.case import Case
from contextsafe.contracts.observations import Observation
from contextsafe.contracts.rulebook import Expectation
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    LAB,
    NAME,
    SEX,
    SPCU,
    LabResult,
    NameToUse,
    RecordedSex,
    has_ended,
    same_number,
)
from contextsafe.tasks.evaluation.evidence import Record, Said

_FINALITY = {"preliminary": 0, None: 1, "final": 1, "finalised": 1, "corrected": 2}


@dataclass
class Account:
    """`undecided` is set where the newest sighting counts and two that differ are equally new."""

    records: list[Record]
    said: list[Said]
    undecided: bool = False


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
    orders = [(record, record.sighting.order) for record in records if not record.is_misfiled]
    return [record for record, order in orders if order and expectation.order_id in (None, order.order_id)]


def gather(expectation: Expectation, case: Case, records: list[Record], as_of: date, *, latest: bool) -> list[Account]:
    """No account means that no sighting has room for the value."""
    pick = _PICKERS.get(expectation.concept, _current)
    accounts: dict[object, Account] = {}
    elsewhere: list[Said] = []
    room = place_name(expectation, "value")
    for record in relevant_records(expectation, records):
        sighting = record.sighting
        said = [Said(each, record) for each in pick(expectation, case, record, as_of)]
        if sighting.can_carry(expectation.concept, room):
            speaker = (
                sighting.kind
                if sighting.family == "hl7v2"
                else sighting.family
                if expectation.concept == LAB
                else record
            )
            account = accounts.setdefault(speaker, Account([], []))
            account.records.append(record)
            account.said += said
        else:
            elsewhere += said
    if elsewhere and not accounts:
        accounts[None] = Account([said.record for said in elsewhere if said.record], [])
    defaults = _patient_defaults(expectation, case, records, as_of) if expectation.concept == SPCU else []
    for account in accounts.values():
        # An Observation can give what its Patient does not, and a patient's SPCU governs orders that have none.
        account.said = (account.said + elsewhere) or defaults
        if expectation.concept == LAB:
            account.said = _newest_result(expectation, account)
        elif latest and account.records[0].sighting.family == "hl7v2":
            _keep_newest(account)
    return list(accounts.values())


def is_current(observation: Observation, as_of: date) -> bool:
    return observation.state is None and not has_ended(getattr(observation.value, "period", None), as_of)


def _live(expectation: Expectation, observations: list[Observation], as_of: date) -> list[Observation]:
    """The current values and any order to clear. Deleting a value counts if it is ours and nothing replaces it."""
    current = [each for each in observations if is_current(each, as_of)]
    wanted = fold(expectation.expected.value or "") if expectation.expected else ""
    deleted = [
        each for each in observations if each.state == "deleted" and fold(each.value.value or "") in ("", wanted)
    ]
    return current or [each for each in observations if each.state == "cleared"] or deleted


def _current(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    return _live(expectation, record.of(expectation.concept), as_of)


def _patient_defaults(expectation: Expectation, case: Case, records: list[Record], as_of: date) -> list[Said]:
    own = [record for record in records if record.sighting.order is None]
    return [Said(each, record) for record in own for each in _current(expectation, case, record, as_of)]


def _names(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    """The name to use, and any other name that a receiver would show in a way that it should not."""
    usual = _current(expectation, case, record, as_of)
    former = {fold(name.given) for name in case.former_names}
    wanted = fold(expectation.expected.value or "") if expectation.expected else ""
    others = [(each, each.value) for each in record.sighting.other_names if isinstance(each.value, NameToUse)]
    current = [(each, name) for each, name in others if is_current(each, as_of)]
    unmarked = [each for each, name in current if fold(name.value or "") in former and name.use != "other"]
    if usual:
        return usual + unmarked
    untyped = [each for each, name in current if fold(name.value or "") == wanted and name.use != "legal"]
    alone = (
        []
        if current or not record.sighting.can_carry(NAME, "value")
        else [*record.of(NAME), *record.sighting.other_names]
    )
    return unmarked + untyped or [each for each in alone if fold(each.value.value or "") in former]


def _recorded_sexes(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    """The record of this context, else one that looks like it but has lost its context or has a local one."""
    expected = expectation.expected
    assert isinstance(expected, RecordedSex)
    records = [(each, each.value) for each in record.of(SEX) if isinstance(each.value, RecordedSex)]
    own = [each for each, sex in records if fold(sex.context or "") == fold(expected.context or "")]
    if own or expected.context == ADMINISTRATIVE:
        return _live(expectation, own, as_of)
    declared = {sex.value for sex in case.concepts.recorded_sex_or_gender if sex.context != ADMINISTRATIVE}
    local = [each for each, _ in records if any(token.facet == "context" for token in each.unbound or ())]
    bare = [each for each, sex in records if sex.context is None]
    alike = [each for each in bare + local if each.value.value == expected.value]
    return _live(expectation, alike or [each for each in bare if each.value.value not in declared], as_of)


def _results(expectation: Expectation, case: Case, record: Record, as_of: date) -> list[Observation]:
    analyte = getattr(expectation.expected, "analyte", None)
    return [each for each in record.of(LAB) if analyte in (None, _result(each).analyte)]


_PICKERS: dict[str, Callable[[Expectation, Case, Record, date], list[Observation]]] = {
    NAME: _names,
    SEX: _recorded_sexes,
    LAB: _results,
}


def _result(observation: Observation) -> LabResult:
    assert isinstance(observation.value, LabResult)
    return observation.value


def _times(said: list[Said], name: str) -> list[datetime]:
    """A time orders sightings only if every one of them has it."""
    times = [getattr(each.record.sighting, name) if each.record else None for each in said]
    return [datetime.min] * len(times) if None in times else [time for time in times if time]


def _keep_newest(account: Account) -> None:
    times = _times(account.said, "sent")
    newest = max(times, default=None)
    account.said = [each for each, time in zip(account.said, times, strict=True) if time == newest]
    by_record: dict[Record | None, set[object]] = {}
    for observation, record in account.said:
        by_record.setdefault(record, set()).add((observation.state, fold(observation.value.value or "")))
    account.undecided = len(set(map(frozenset, by_record.values()))) > 1


def _newest_result(expectation: Expectation, account: Account) -> list[Said]:
    """By the result's own time, then corrected over final over preliminary, then by the message's time."""
    wanted = expectation.expected.value if expectation.expected else None
    # Under an unknown analyte code, the same number is our result.
    said = account.said or [
        Said(each, record)
        for record in account.records
        for each in record.of(LAB)
        if same_number(each.value.value, wanted)
    ]
    timed = list(zip(_times(said, "reported"), _times(said, "sent"), said, strict=True))
    standing = [
        (r, _FINALITY[status], s, each)
        for r, s, each in timed
        if (status := _result(each.observation).status) != "withdrawn"
    ]
    best = max((ranked[:3] for ranked in standing), default=(datetime.min, 0, datetime.min))
    withdrawals = [
        each for r, s, each in timed if _result(each.observation).status == "withdrawn" and (r, s) >= (best[0], best[2])
    ]
    return withdrawals or _with_values([ranked[3] for ranked in standing if ranked[:3] == best], standing)


def _with_values(newest: list[Said], standing: list[tuple[datetime, int, datetime, Said]]) -> list[Said]:
    """v2's status U makes the last result final without sending it again."""
    if any(each.observation.value.value or _result(each.observation).status != "finalised" for each in newest):
        return newest
    earlier = [ranked for ranked in standing if ranked[3].observation.value.value]
    if not earlier:
        return newest
    observation, record = max(earlier, key=lambda ranked: ranked[:3])[3]
    final = observation.value.model_copy(update={"status": "final"})
    return [Said(observation.model_copy(update={"value": final}), record)]
