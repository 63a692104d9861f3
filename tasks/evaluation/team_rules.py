"""A team's own rule goes through the same table as an assertion, with its predicate as the comparison."""

from collections.abc import Iterator
from dataclasses import replace

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.rulebook import Expectation, JudgedBoundary
from contextsafe.contracts.rules import Rule
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import ADMINISTRATIVE, RecordedSex, Value, presence
from contextsafe.tasks.evaluation.check import Check, Outcome
from contextsafe.tasks.evaluation.differences import stands_for_x
from contextsafe.tasks.evaluation.periods import is_current
from contextsafe.tasks.evaluation.predicates import PREDICATES, Question
from contextsafe.tasks.evaluation.states import states
from contextsafe.tasks.evaluation.table import judge


def expectation_of(rule: Rule) -> Expectation:
    """A recorded sex with no context is the administrative one."""
    expected = rule.expected
    order_id = getattr(expected, "context_id", None) or getattr(expected, "order_id", None)
    if isinstance(expected, RecordedSex) and expected.context is None:
        expected = expected.model_copy(update={"context": ADMINISTRATIVE})
    return Expectation(case_id=rule.case_id, concept=rule.concept, order_id=order_id, expected=expected)


def judge_team_rule(rule: Rule, check: Check, boundaries: dict[str, JudgedBoundary]) -> list[Outcome]:
    """`preserved_across` needs exactly one value at its earlier boundary."""
    if not rule.required:
        return [Outcome("not_applicable", "predeclared_not_applicable")]
    earlier = _values(replace(check, boundary=boundaries[rule.preserved_from])) if rule.preserved_from else []
    if rule.preserved_from and len(earlier) != 1:
        return [Outcome("indeterminate", "ambiguous_evidence" if earlier else "missing_evidence")]
    predicate = PREDICATES[rule.predicate]
    question = Question(rule, check.case, _records_of_the_concept(check), earlier)

    def compare(check: Check, observation: Observation) -> Iterator[Outcome]:
        seen = _as_meant(check, observation)
        if observation.state in ("cleared", "deleted") and presence(rule.expected) != "absent":
            yield Outcome("fail", "value_cleared", "value", "")
        elif not predicate.holds(seen, question):
            yield Outcome("fail", predicate.fails_as, "value", fold(seen.value or presence(seen)))

    counts_records = rule.predicate == "record_count"
    return judge(replace(check, compare=compare, passes_as=predicate.passes_as, counts_records=counts_records))


def _as_meant(check: Check, observation: Observation) -> Value:
    if stands_for_x(check.expected, observation):
        return observation.value.model_copy(update={"value": "X"})
    return observation.value


def _values(check: Check) -> list[Value]:
    """Sightings that agree give one value. Two bare observations are two, as they are to the table."""
    values = [_as_meant(check, observation) for state in states(check) for observation in state.observations]
    return values if check.bare_observations else list(dict.fromkeys(values))


def _records_of_the_concept(check: Check) -> list[Value]:
    """Every feed has an administrative sex, so it counts as a record only where the case declares one."""
    values = [observation.value for observation in check.bare_observations]
    declares_one = check.case.administrative_sex(check.as_of) is not None
    for sighting in check.sightings:
        for observation in sighting.of(check.concept):
            is_administrative = getattr(observation.value, "context", None) == ADMINISTRATIVE
            if is_current(check, observation) and (declares_one or not is_administrative):
                values.append(observation.value)
    return values
