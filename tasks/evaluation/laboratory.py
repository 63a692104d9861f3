"""The laboratory is judged on what it was sent."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from contextsafe.contracts.lab_table import ExpectedResult
from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.values import ADMINISTRATIVE, LAB, SEX, SPCU, RecordedSex
from contextsafe.tasks.evaluation.check import Check, Outcome
from contextsafe.tasks.evaluation.differences import stands_for_x
from contextsafe.tasks.evaluation.lab_differences import lab_differences
from contextsafe.tasks.evaluation.order import newest
from contextsafe.tasks.evaluation.periods import is_current


class Sent(NamedTuple):
    """What came with an order: the SPCU, or else the sex. `knows_spcu` is false if none could reach the laboratory."""

    contexts: set[str | None]
    knows_spcu: bool


def result_differences(check: Check, lab: ExpectedResult, observation: Observation) -> Iterator[Outcome]:
    """The range for what the case declares is always right. So is the one for what the laboratory was sent."""
    born = check.case.birth_date
    age = (check.as_of - born).days / 365.25 if born else None
    differences = list(lab_differences(lab, observation, age))
    for answer in _other_answers(check, lab) if differences else ():
        others = list(lab_differences(answer, observation, age))
        if _how_wrong(others) < _how_wrong(differences):
            differences = [replace(difference, expected=answer.result) for difference in others]
    return iter(differences)


def lacks_its_spcu(check: Check) -> bool:
    """Whether the order has an SPCU that never reached the laboratory."""
    has_one = check.expectation.lab and check.case.spcu_for(check.expectation.order_id or "", check.as_of)
    return bool(has_one) and not _what_was_sent(check).knows_spcu


def _how_wrong(differences: list[Outcome]) -> tuple[bool, int]:
    return any(difference.facet == "range" for difference in differences), len(differences)


def _other_answers(check: Check, lab: ExpectedResult) -> Iterator[ExpectedResult]:
    order = next(order for order in check.case.orders if order.order_id == check.expectation.order_id)
    contexts, knows_spcu = _what_was_sent(check)
    for context in sorted(contexts, key=str) if check.lab_table else ():
        assert check.lab_table and lab.result.value
        yield from check.lab_table.answers(order, lab.result.value, context, knows_spcu=knows_spcu)


def _what_was_sent(check: Check) -> Sent:
    """As seen at the last boundary before the laboratory that could show the order's SPCU."""
    for boundary in check.upstream:
        sightings = _of_the_order(check, boundary)
        has_the_result = any(sighting.of(LAB) for sighting in sightings)
        if not has_the_result and any(sighting.order and sighting.can_carry(SPCU, "value") for sighting in sightings):
            return _sent_at(check, boundary)
    # No boundary shows what it was sent. It may have had an SPCU, unless the settings say that none need get this far.
    is_carried = SPCU not in (*check.boundary.may_omit, *check.boundary.must_not_carry)
    is_seen = any(_current(check, _of_the_order(check, boundary), SPCU) for boundary in check.upstream)
    return Sent(set(), knows_spcu=True) if is_carried or is_seen else _sent_at(check, check.boundary.checkpoint)


def _sent_at(check: Check, boundary: str) -> Sent:
    # The laboratory may have had it by a way that no boundary shows.
    own = _of_the_order(check, check.boundary.checkpoint)
    sightings = _last_sent(_of_the_order(check, boundary))
    spcus = _current(check, [sighting for sighting in sightings if sighting.order], SPCU) or _current(
        check, sightings + own, SPCU
    )
    if spcus:
        return Sent({spcu.value.value for spcu in spcus}, knows_spcu=True)
    sexes = [sex for sex in _current(check, sightings, SEX) if getattr(sex.value, "context", None) == ADMINISTRATIVE]
    expected_x = RecordedSex(value="X")
    contexts = {"X" if stands_for_x(expected_x, sex) else sex.value.value for sex in sexes}
    is_declared = check.case.spcu_for(check.expectation.order_id or "", check.as_of) is not None
    carries_any = any(s.of(SPCU) for there in check.evidence.sighted(boundary).values() for s in there)
    return Sent(contexts or {check.case.administrative_sex(check.as_of)}, knows_spcu=carries_any and not is_declared)


def _last_sent(sightings: list[Sighting]) -> list[Sighting]:
    """A correction replaces what its feed sent before."""
    feeds: dict[object, list[Sighting]] = {}
    for sighting in sightings:
        if sighting.update is None or sighting.update.is_whole:
            feeds.setdefault((sighting.feed, sighting.order is None) if sighting.update else sighting, []).append(
                sighting
            )
    return [sighting for feed in feeds.values() for sighting in newest(feed)]


def _of_the_order(check: Check, boundary: str) -> list[Sighting]:
    """The order's sightings and its patient's, or none if the order is not sighted."""
    of_the_order = check.evidence.sighted(boundary).get((check.case.case_id, check.expectation.order_id), [])
    of_the_patient = [s for s in check.evidence.sightings(boundary, check.case.case_id) if s.order is None]
    return of_the_order + of_the_patient if of_the_order else []


def _current(check: Check, sightings: list[Sighting], concept: str) -> list[Observation]:
    return [
        seen for sighting in sightings for seen in sighting.of(concept) if seen.value.value and is_current(check, seen)
    ]
