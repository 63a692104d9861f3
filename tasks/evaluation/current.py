"""Of all that a sighting holds, pick the observations that bear on one expected value now."""

from collections.abc import Iterable

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import ADMINISTRATIVE, LAB, NAME, SEX, LabResult, RecordedSex
from contextsafe.tasks.evaluation.check import Check
from contextsafe.tasks.evaluation.newest import result_of
from contextsafe.tasks.evaluation.periods import is_current, without_the_replaced


def current_values(check: Check, sightings: Iterable[Sighting]) -> list[Observation]:
    """History is left out, and so are another context's recorded sex and another analyte's result."""
    expected, observations = check.expected, []
    for sighting in sightings:
        if isinstance(expected, RecordedSex):
            observations += _recorded_sexes(check, expected, sighting)
        elif isinstance(expected, LabResult):
            results = sighting.of(LAB)
            observations += [result for result in results if expected.analyte in (None, result_of(result).analyte)]
        elif check.concept == NAME:
            observations += _names(check, sighting)
        else:
            observations += _in_force(check, sighting.of(check.concept))
    return observations


def wanted_text(check: Check) -> str:
    """The expected value, folded. Empty if none is expected."""
    return fold(check.expected.value or "") if check.expected else ""


def _in_force(check: Check, observations: list[Observation]) -> list[Observation]:
    """The current values, else any order to clear. Deleting a value counts if it is ours and nothing replaces it."""
    if current := [observation for observation in observations if is_current(check, observation)]:
        return without_the_replaced(check, current)
    if cleared := [observation for observation in observations if observation.state == "cleared"]:
        return cleared
    deleted = [observation for observation in observations if observation.state == "deleted"]
    return [observation for observation in deleted if fold(observation.value.value or "") in ("", wanted_text(check))]


def _names(check: Check, sighting: Sighting) -> list[Observation]:
    """The name to use, and any other name that a receiver would show in a way that it should not."""
    former = {fold(name.given) for name in check.case.former_names}
    is_the_legal_name = check.case.legal_name is None or fold(check.case.legal_name.given) == wanted_text(check)
    has_another_current_name = False
    former_but_current, not_marked_usual = [], []
    for observation, name in sighting.names:
        if name.use != "usual" and is_current(check, observation):
            has_another_current_name = True
            if fold(name.value or "") in former and name.use != "other":
                former_but_current.append(observation)
            if fold(name.value or "") == wanted_text(check) and not (name.use == "legal" and is_the_legal_name):
                not_marked_usual.append(observation)

    if usual := _in_force(check, sighting.of(NAME)):
        return usual + former_but_current
    if has_another_current_name or not sighting.can_carry(NAME, "value"):
        return former_but_current + not_marked_usual
    # A receiver that is given only an ended name shows it.
    return [observation for observation, name in sighting.names if fold(name.value or "") in former]


def _recorded_sexes(check: Check, expected: RecordedSex, sighting: Sighting) -> list[Observation]:
    """The record of this context, else one that looks like it but has lost its context or has a local one."""
    own, without_context, local = [], [], []
    for observation in sighting.of(SEX):
        context = getattr(observation.value, "context", None)
        if context is None:
            without_context.append(observation)
        # A context that was escaped into one component still begins with its code.
        elif fold(context).partition("^")[0] == fold(expected.context or ""):
            own.append(observation)
        elif any(token.facet == "context" for token in observation.unbound or ()):
            local.append(observation)
    if own or expected.context == ADMINISTRATIVE:
        return _in_force(check, own)

    if alike := [observation for observation in without_context + local if observation.value.value == expected.value]:
        return _in_force(check, alike)
    declared = {sex.value for sex in check.case.concepts.recorded_sex_or_gender if sex.context != ADMINISTRATIVE}
    return _in_force(check, [observation for observation in without_context if observation.value.value not in declared])
