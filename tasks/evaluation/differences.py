"""Compare one observation with what its case declares, and name the kind of each difference."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from contextsafe.contracts.case import Case
from contextsafe.contracts.observations import Observation
from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.rulebook import Expectation
from contextsafe.contracts.terminology import CANONICAL, FHIR_GENDER, V2_SEX, fold, meaning
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    IDENTITY,
    LAB,
    NAME,
    PRONOUNS,
    SEX,
    SPCU,
    Period,
    Value,
    has_ended,
    presence,
)
from contextsafe.tasks.rules.expand import other_values

WHOLE = "whole"


class Difference(NamedTuple):
    """`seen` is None for something that is lacking, and otherwise says what is there instead."""

    facet: str
    reason: FailReason
    seen: str | None = None


@dataclass(frozen=True)
class Background:
    """What a wrong value can be recognised as. `names` holds every given name of the pack, folded."""

    case: Case
    names: set[str]
    as_of: date


def stands_for_x(expected: Value | None, observation: Observation) -> bool:
    """Patient.gender cannot say X."""
    is_other = observation.carrier == "Patient.gender" and observation.value.value == "other"
    return is_other and expected is not None and expected.value == "X"


def expects_none(expectation: Expectation) -> bool:
    expected = expectation.expected
    return expected is None or (expectation.concept != LAB and presence(expected) == "absent")


def differences(expectation: Expectation, observation: Observation, background: Background) -> Iterator[Difference]:
    expected, seen = expectation.expected, observation.value
    is_cleared, is_absent = observation.state in ("cleared", "deleted"), presence(seen) == "absent"
    if (is_cleared or is_absent) and expects_none(expectation):
        return
    if is_cleared:
        yield Difference("value", "value_cleared", "")
    elif is_absent:
        yield Difference(WHOLE, "value_dropped")
    elif expected is None or not (same_value(expected, seen) or stands_for_x(expected, observation)):
        said = meaning(observation.concept, seen.value or "") or fold(seen.value or presence(seen))
        yield Difference("value", _kind_of_change(expectation, observation, background), said)
    elif presence(expected) == "specified":
        yield from _facet_differences(expected, observation)


def same_value(expected: Value, seen: Value) -> bool:
    return presence(expected) == presence(seen) and fold(expected.value or "") == fold(seen.value or "")


def _kind_of_change(expectation: Expectation, observation: Observation, background: Background) -> FailReason:
    concept, expected, seen = observation.concept, expectation.expected, observation.value.value or ""
    if "^" in seen:
        return "escaped_components"
    if concept == NAME:
        return _kind_of_name(expected, seen, background)
    wanted = meaning(concept, (expected.value or presence(expected)) if expected else "")
    said = meaning(concept, seen or presence(observation.value))
    if concept == SPCU and said != wanted and (kind := _kind_of_spcu(expectation, seen, background)):
        return kind
    if concept == IDENTITY and _is_another_concept(observation, said == wanted, background.case):
        return "overwritten_by_other_concept"
    if expected is None or presence(expected) == "absent":
        return "value_invented"
    if any(token.facet == "value" for token in observation.unbound or ()) and said in (None, wanted):
        return "semantic_mismatch"
    if presence(expected) == "declined":
        return "declined_lost"
    if presence(expected) == "unknown" or (concept == SEX and expected.value not in ("F", "M")):
        return "value_coerced"
    others = {sex.value for sex in background.case.concepts.recorded_sex_or_gender}
    is_another_record = concept == SEX and expectation.item != ADMINISTRATIVE and seen in others
    return "overwritten_by_other_record" if is_another_record else "value_changed"


def _is_another_concept(observation: Observation, means_the_same: bool, case: Case) -> bool:
    """A bare F may be a site's own code for a female identity. One from a sex code system never is."""
    if getattr(observation.value, "code_system", None) in (V2_SEX, FHIR_GENDER):
        return True
    seen = fold(observation.value.value or "")
    as_another = CANONICAL[SEX].get(seen) or CANONICAL[PRONOUNS].get(seen) or seen
    return not means_the_same and fold(as_another) in other_values(case, IDENTITY)


def _kind_of_name(expected: Value | None, seen: str, background: Background) -> FailReason:
    case = background.case
    if fold(seen) in {fold(name.given) for name in case.former_names}:
        return "former_name_shown"
    if case.legal_name and fold(seen) == fold(case.legal_name.given):
        return "legal_name_shown"
    if fold(seen) in background.names:
        return "wrong_patient"
    if expected is None or expected.value is None:
        return "value_invented"
    return "encoding_damaged" if _is_garbled(expected.value, seen) else "value_changed"


def _is_garbled(expected: str, seen: str) -> bool:
    """The plain letters are all there, and each accented one has become something else, or nothing."""
    pieces = re.split(r"[^\x00-\x7f]+", unicodedata.normalize("NFC", expected))
    return len(pieces) > 1 and bool(re.fullmatch(".{0,8}".join(map(re.escape, pieces[:4])), seen, re.IGNORECASE))


def _kind_of_spcu(expectation: Expectation, seen: str, background: Background) -> FailReason | None:
    case, as_of = background.case, background.as_of
    alike = [spcu for spcu in case.concepts.sex_parameter_for_clinical_use if fold(spcu.value or "") == fold(seen)]
    if any(spcu.context_id == expectation.order_id for spcu in alike):
        return "ended_value_applied"
    if any(not has_ended(spcu.period, as_of) for spcu in alike):
        return "spcu_spread"
    said, identity = meaning(SPCU, seen), case.concepts.gender_identity
    from_identity = said and identity and said == meaning(IDENTITY, identity.value or "")
    from_sex = said and said == meaning(SEX, case.administrative_sex(as_of) or "")
    if from_identity and from_sex:
        return "spcu_derived"
    return "spcu_from_identity" if from_identity else "spcu_from_recorded_sex" if from_sex else None


# For each facet: the reason if it is lacking, and if it is another.
_FACET_REASONS: dict[str, tuple[FailReason, FailReason | None]] = {
    "use": ("name_type_lost", None),
    "context": ("context_lost", None),
    "source": ("source_lost", "source_changed"),
    "code_system": ("code_system_lost", "code_system_changed"),
    "context_id": ("spcu_scope_lost", None),
}


def _facet_differences(expected: Value, observation: Observation) -> Iterator[Difference]:
    seen, unreadable = observation.value, observation.unreadable or ()
    local = {token.facet for token in observation.unbound or ()}
    for facet, (lacking, changed) in _FACET_REASONS.items():
        wanted, got = vars(expected).get(facet), vars(seen).get(facet)
        if wanted and fold(wanted) != fold(got or ""):
            reason = "semantic_mismatch" if facet in local else changed if got and changed else lacking
            yield Difference(facet, reason, fold(got) if got and changed else None)
    if "period" not in unreadable:
        yield from _period_differences(getattr(expected, "period", None), getattr(seen, "period", None))
    facet = "supporting_observation_ids"
    support = getattr(seen, facet, None) or ()
    if not set(getattr(expected, facet, None) or ()) <= set(support) and facet not in unreadable:
        kind: FailReason = "semantic_mismatch" if "support" in local else "support_detached"
        yield Difference(facet, kind, " ".join(sorted(support)) or None)


def _period_differences(expected: Period | None, seen: Period | None) -> Iterator[Difference]:
    pairs = [(wanted, getattr(seen, bound, None)) for bound, wanted in expected or () if wanted]
    if wrong := [got for wanted, got in pairs if got and not got.startswith(wanted)]:
        yield Difference("period", "period_changed", " ".join(wrong))
    elif not all(got for _, got in pairs):
        yield Difference("period", "period_lost")
