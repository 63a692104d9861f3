"""Records that are tied to the wrong patient or order. One that is tied to two cases fails both."""

from collections.abc import Iterator

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import LAB, NAME, LabResult, same_number
from contextsafe.tasks.evaluation.check import WHOLE, Check, Outcome
from contextsafe.tasks.evaluation.disclosures import exposed
from contextsafe.tasks.evaluation.evidence import sightings_of
from contextsafe.tasks.evaluation.newest import result_of
from contextsafe.tasks.evaluation.states import own_orders


def mix_ups(check: Check, outcomes: list[Outcome]) -> Iterator[Outcome]:
    """A mixed-up patient is told under their name, and a mixed-up order under its result."""
    if check.concept == NAME:
        if merged := [sighting for sighting in exposed(check) if sighting.merged_with]:
            yield Outcome("fail", "records_merged", "record", "", sightings=merged)
        is_told = any(outcome.reason == "wrong_patient" for outcome in outcomes)
        if not is_told and (names := _names_of_others(check)):
            yield Outcome("fail", "wrong_patient", "record", "", names, sightings_of(names))
    elif check.concept == LAB:
        ours = check.evidence.filed_elsewhere(check.boundary.checkpoint, check.expectation.order_id)
        theirs = [sighting for sighting in check.sightings if sighting.is_misfiled]
        if ours or theirs:
            yield Outcome("fail", "wrong_patient", "order", "", sightings=ours + theirs)
        has_its_result = any(outcome.observations for outcome in outcomes)
        if not has_its_result and (strays := _under_other_orders(check)):
            yield Outcome("fail", "wrong_order", WHOLE, "", strays, sightings_of(strays))


def _names_of_others(check: Check) -> list[Observation]:
    own = {fold(name) for name in check.case.given_names}
    found = []
    for sighting in check.sightings:
        for observation, name in sighting.names:
            given = fold(name.value or "")
            if name.use != "usual" and given in check.pack_names and given not in own:
                found.append(observation)
    return found


def _under_other_orders(check: Check) -> list[Observation]:
    """This order's result, by its analyte and number, under another of the case's orders."""
    expected = check.expected
    if not isinstance(expected, LabResult):
        return []
    strays = []
    for sighting, order_id in own_orders(check):
        if order_id not in (None, check.expectation.order_id):
            for observation in sighting.of(LAB):
                result = result_of(observation)
                if result.analyte == expected.analyte and same_number(result.value, expected.value):
                    strays.append(observation)
    return strays
