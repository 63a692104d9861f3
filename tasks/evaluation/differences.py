"""Compare one observation with what its case declares, and give the reason for each difference."""

import re
import unicodedata
from collections.abc import Iterator

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.terminology import CANONICAL, FHIR_GENDER, V2_SEX, fold, meaning
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    IDENTITY,
    NAME,
    PRONOUNS,
    SEX,
    SPCU,
    Period,
    Value,
    has_ended,
    presence,
)
from contextsafe.contracts.wordings import agree
from contextsafe.tasks.evaluation.check import WHOLE, Check, Outcome
from contextsafe.tasks.rules.expand import other_values

# For each facet: the reason if it is lacking, and if it is another. Another that has no reason counts as lacking.
_FACET_REASONS: dict[str, tuple[FailReason, FailReason | None]] = {
    "use": ("name_type_lost", None),
    "context": ("context_lost", None),
    "source": ("source_lost", "source_changed"),
    "code_system": ("code_system_lost", "code_system_changed"),
    "context_id": ("spcu_scope_lost", None),
}


def differences(check: Check, observation: Observation) -> Iterator[Outcome]:
    """For every concept but the lab result. The facets of a wrong value are not looked at."""
    expected, seen = check.expected, observation.value
    if observation.state in ("cleared", "deleted"):
        if not check.expects_no_value:
            yield Outcome("fail", "value_cleared", "value", "")
    elif presence(seen) == "absent":
        if not check.expects_no_value:
            yield Outcome("fail", "value_dropped", WHOLE)
    elif expected is None or not (same_value(expected, seen) or stands_for_x(expected, observation)):
        said = meaning(observation.concept, seen.value or "") or fold(seen.value or presence(seen))
        yield Outcome("fail", _why_changed(check, observation), "value", said)
    else:
        own = meaning(observation.concept, seen.value or presence(seen))
        if contrary := [other for other in observation.also_says or () if not agree(own, other)]:
            yield Outcome("fail", "text_contradicts_code", "value", min(contrary))
        if presence(expected) == "specified":
            yield from _facet_differences(expected, observation)


def same_value(expected: Value, seen: Value) -> bool:
    """Letter case and the facets aside."""
    return presence(expected) == presence(seen) and fold(expected.value or "") == fold(seen.value or "")


def stands_for_x(expected: Value | None, observation: Observation) -> bool:
    """Whether X is expected, and this is what its format writes in a field that cannot say X."""
    if expected is None or expected.value != "X":
        return False
    written = observation.carrier, observation.value.value
    return any(written in traits.stands_for_x.items() for traits in observation.traits)


def local_facets(observation: Observation) -> set[str]:
    """The facets whose codes nothing explains."""
    return {token.facet for token in observation.unbound or ()}


def _why_changed(check: Check, observation: Observation) -> FailReason:
    concept, expected, seen = observation.concept, check.expected, observation.value.value or ""
    if "^" in seen:
        return "escaped_components"
    if concept == NAME:
        return _why_another_name(check, seen)
    wanted = meaning(concept, expected.value or presence(expected)) if expected else None
    said = meaning(concept, seen or presence(observation.value))
    if concept == SPCU and said != wanted and (reason := _why_another_spcu(check, seen)):
        return reason
    if concept == IDENTITY and _is_another_concept(check, observation, means_the_same=said == wanted):
        return "overwritten_by_other_concept"
    if expected is None or presence(expected) == "absent":
        return "value_invented"
    # No row may bind a code against its own text.
    could_be_bound = said in (None, wanted) and all(agree(wanted, other) for other in observation.also_says or ())
    if "value" in local_facets(observation) and could_be_bound:
        return "semantic_mismatch"
    if presence(expected) == "declined":
        return "declined_lost"
    if presence(expected) == "unknown" or (concept == SEX and expected.value not in ("F", "M")):
        return "value_coerced"
    declared = {sex.value for sex in check.case.concepts.recorded_sex_or_gender}
    if concept == SEX and check.expectation.item != ADMINISTRATIVE and seen in declared:
        return "overwritten_by_other_record"
    return "value_changed"


def _is_another_concept(check: Check, observation: Observation, *, means_the_same: bool) -> bool:
    """A bare F may be a site's own code for a female identity. One from a sex code system never is."""
    if getattr(observation.value, "code_system", None) in (V2_SEX, FHIR_GENDER):
        return True
    seen = fold(observation.value.value or "")
    as_another = CANONICAL[SEX].get(seen) or CANONICAL[PRONOUNS].get(seen) or seen
    return not means_the_same and fold(as_another) in other_values(check.case, IDENTITY)


def _why_another_name(check: Check, seen: str) -> FailReason:
    case, expected = check.case, check.expected
    if fold(seen) in {fold(name.given) for name in case.former_names}:
        return "former_name_shown"
    if case.legal_name and fold(seen) == fold(case.legal_name.given):
        return "legal_name_shown"
    if fold(seen) in check.pack_names:
        return "wrong_patient"
    if expected is None or expected.value is None:
        return "value_invented"
    return "encoding_damaged" if _is_garbled(expected.value, seen) else "value_changed"


def _is_garbled(expected: str, seen: str) -> bool:
    """The plain letters are all there, and each accented one has become something else, or nothing."""
    pieces = re.split(r"[^\x00-\x7f]+", unicodedata.normalize("NFC", expected))
    return len(pieces) > 1 and bool(re.fullmatch(".{0,8}".join(map(re.escape, pieces[:4])), seen, re.IGNORECASE))


def _why_another_spcu(check: Check, seen: str) -> FailReason | None:
    case = check.case
    alike = [spcu for spcu in case.concepts.sex_parameter_for_clinical_use if fold(spcu.value or "") == fold(seen)]
    if any(spcu.context_id == check.expectation.order_id for spcu in alike):
        return "ended_value_applied"
    if any(not has_ended(spcu.period, check.as_of) for spcu in alike):
        return "spcu_spread"
    said, identity = meaning(SPCU, seen), case.concepts.gender_identity
    if said is None:
        return None
    follows_identity = identity is not None and said == meaning(IDENTITY, identity.value or "")
    follows_sex = said == meaning(SEX, case.administrative_sex(check.as_of) or "")
    if follows_identity:
        return "spcu_derived" if follows_sex else "spcu_from_identity"
    return "spcu_from_recorded_sex" if follows_sex else None


def _facet_differences(expected: Value, observation: Observation) -> Iterator[Outcome]:
    seen, unreadable, local = observation.value, observation.unreadable or (), local_facets(observation)
    for facet, (if_lacking, if_another) in _FACET_REASONS.items():
        wanted, got = vars(expected).get(facet), vars(seen).get(facet)
        if not wanted or (got and fold(got) == fold(wanted)):
            continue
        if got and if_another:
            yield Outcome("fail", "semantic_mismatch" if facet in local else if_another, facet, fold(got))
        else:
            yield Outcome("fail", "semantic_mismatch" if facet in local else if_lacking, facet)

    if "period" not in unreadable:
        yield from _period_differences(vars(expected).get("period"), vars(seen).get("period"))

    facet = "supporting_observation_ids"
    wanted_support, support = vars(expected).get(facet) or (), vars(seen).get(facet) or ()
    if facet not in unreadable and not set(wanted_support) <= set(support):
        reason: FailReason = "semantic_mismatch" if "support" in local else "support_detached"
        yield Outcome("fail", reason, facet, " ".join(sorted(support)) or None)


def _period_differences(expected: Period | None, seen: Period | None) -> Iterator[Outcome]:
    """Only the bounds that the case declares count. A day satisfies its month or year."""
    pairs = [(wanted, getattr(seen, bound, None)) for bound, wanted in expected or () if wanted]
    if wrong := [got for wanted, got in pairs if got and not got.startswith(wanted)]:
        yield Outcome("fail", "period_changed", "period", " ".join(wrong))
    elif not all(got for _, got in pairs):
        yield Outcome("fail", "period_lost", "period")
