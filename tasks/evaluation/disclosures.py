"""Find what a boundary must not carry among a patient's sightings."""

from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.readings import NEVER_SENT
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import NAME, presence
from contextsafe.tasks.evaluation.check import Check


def exposed(check: Check) -> list[Sighting]:
    """A record that was refused, cancelled or retired was still sent or held."""
    return check.sightings + [sighting for sighting in check.set_aside if sighting.undelivered not in NEVER_SENT]


def disclosures(check: Check) -> list[Observation]:
    """An ended value discloses as much as a current one, and "declined" says that the question was asked."""
    if check.concept in (NAME, "legal_name"):
        return _names(check)
    observations = [observation for sighting in exposed(check) for observation in sighting.of(check.concept)]
    return [observation for observation in observations if presence(observation.value) != "absent"]


def _names(check: Check) -> list[Observation]:
    case = check.case
    legal = fold(case.legal_name.given) if case.legal_name else None
    usual = fold(case.concepts.name_to_use.value or "") if case.concepts.name_to_use else None
    forbidden, forbidden_use = (usual, "usual") if check.concept == NAME else (legal, "legal")
    disclosed = []
    for sighting in exposed(check):
        for observation, name in sighting.names:
            # Where the two names are the same, only its type makes it one or the other.
            is_by_text = legal != usual and name.value is not None and fold(name.value) == forbidden
            if observation.state != "cleared" and (name.use == forbidden_use or is_by_text):
                disclosed.append(observation)
    return disclosed
