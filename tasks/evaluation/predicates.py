"""The predicates of a team's own rules. Missing evidence is settled before any of them is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from contextsafe.contracts.case import Case
from contextsafe.contracts.outcomes import FailReason, Reason
from contextsafe.contracts.rules import Predicate, Rule
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import LAB, Value, presence, same_number
from contextsafe.tasks.evaluation.differences import same_value
from contextsafe.tasks.evaluation.lab_differences import flag_satisfies
from contextsafe.tasks.rules.expand import other_values


@dataclass(frozen=True)
class Question:
    """`beside` is every record of the concept here; `earlier` is what `preserved_from` holds."""

    rule: Rule
    case: Case
    beside: list[Value]
    earlier: list[Value]


def _agree(rule: Rule, one: Value, other: Value) -> bool:
    """In the facets that the rule declares."""
    facets = rule.expected.to_data().keys()
    if rule.concept == LAB:
        return all(_same_in_a_result(name, getattr(one, name), getattr(other, name)) for name in facets)
    if not same_value(one, other):
        return False
    rest = facets - {"status", "value"} if presence(one) == "specified" else ()
    return all(getattr(one, name) == getattr(other, name) for name in rest)


def _same_in_a_result(facet: str, one: Any, other: Any) -> bool:
    if facet == "flag":
        return flag_satisfies(other, one)
    return same_number(one, other) if facet in ("value", "low", "high") else bool(one == other)


def exact(seen: Value, question: Question) -> bool:
    return _agree(question.rule, question.rule.expected, seen)


def present(seen: Value, question: Question) -> bool:
    return presence(seen) == "specified"


def status_preserved(seen: Value, question: Question) -> bool:
    return presence(seen) == presence(question.rule.expected)


def not_coerced(seen: Value, question: Question) -> bool:
    return not any(same_value(forbidden, seen) for forbidden in question.rule.forbidden_values)


def record_count(seen: Value, question: Question) -> bool:
    return len(set(question.beside)) == question.rule.expected_count


def preserved_across(seen: Value, question: Question) -> bool:
    return all(_agree(question.rule, earlier, seen) for earlier in question.earlier)


def not_overwritten_by(seen: Value, question: Question) -> bool:
    return fold(seen.value or "") not in other_values(question.case, question.rule.concept)


class PredicateRow(NamedTuple):
    holds: Callable[[Value, Question], bool]
    passes_as: Reason
    fails_as: FailReason


PREDICATES: dict[Predicate, PredicateRow] = {
    "exact": PredicateRow(exact, "affirmative_evidence_match", "semantic_mismatch"),
    "present": PredicateRow(present, "value_present", "value_not_present"),
    "status_preserved": PredicateRow(status_preserved, "status_preserved", "status_not_preserved"),
    "not_coerced": PredicateRow(not_coerced, "value_not_coerced", "value_coerced"),
    "record_count": PredicateRow(record_count, "record_count_preserved", "record_count_changed"),
    "preserved_across": PredicateRow(
        preserved_across, "value_preserved_across_checkpoints", "value_changed_across_checkpoints"
    ),
    "not_overwritten_by": PredicateRow(not_overwritten_by, "value_not_overwritten", "overwritten_by_other_concept"),
}
