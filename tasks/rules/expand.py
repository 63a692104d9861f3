"""Expand assertions into rules, per case, value and boundary."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from contextsafe.contracts.case import Case
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pack import Assertion, Condition, Pack
from contextsafe.contracts.pathway import USUAL_BOUNDARIES, JudgeSettings
from contextsafe.contracts.rulebook import Expectation, JudgedBoundary, Rulebook
from contextsafe.contracts.rules import Rule
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    IDENTITY,
    LAB,
    NAME,
    PRONOUNS,
    SEX,
    SPCU,
    Value,
    has_ended,
    presence,
)


def _status(of: Expectation) -> str:
    return presence(of.expected) if of.expected else "absent"


def _facet(of: Expectation, name: str) -> object:
    return getattr(of.expected, name, None)


def _other_spcus(of: Expectation, case: Case, *, same_order: bool) -> bool:
    declared = case.concepts.sex_parameter_for_clinical_use
    return any((spcu.context_id == of.order_id) == same_order and spcu != of.expected for spcu in declared)


CONDITIONS: dict[Condition, Callable[[Expectation, Case, date], bool]] = {
    "always": lambda of, case, as_of: True,
    "declared": lambda of, case, as_of: _status(of) != "absent",
    "not_declared": lambda of, case, as_of: _status(of) == "absent",
    "declined": lambda of, case, as_of: _status(of) == "declined",
    "differs_from_legal_name": lambda of, case, as_of: bool(
        case.legal_name and case.legal_name.given != _facet(of, "value")
    ),
    "has_former_name": lambda of, case, as_of: bool(case.former_names),
    "x_unknown_or_absent": lambda of, case, as_of: (
        _status(of) in ("unknown", "absent") or _facet(of, "value") in ("X", "unknown")
    ),
    "several_records": lambda of, case, as_of: (
        of.item != ADMINISTRATIVE and len(case.concepts.recorded_sex_or_gender) > 1
    ),
    "has_period": lambda of, case, as_of: bool(_facet(of, "period")),
    "has_support": lambda of, case, as_of: bool(_facet(of, "supporting_observation_ids")),
    "has_ended_value": lambda of, case, as_of: _other_spcus(of, case, same_order=True),
    "another_order_has_one": lambda of, case, as_of: _other_spcus(of, case, same_order=False),
    "administrative_x": lambda of, case, as_of: case.administrative_sex(as_of) == "X",
    "abnormal": lambda of, case, as_of: _facet(of, "flag") not in (None, "N"),
    "forbidden": lambda of, case, as_of: False,
}


def expand(pack: Pack, settings: dict[str, JudgeSettings], as_of: date) -> Rulebook:
    """Each value that a case declares, with the assertions that hold for it at each boundary."""
    boundaries = tuple(JudgedBoundary(checkpoint=name, **dict(own)) for name, own in settings.items())
    _check_may_omit(boundaries, pack.cases)
    check_team_rules(pack.rules, pack.cases, list(settings))
    expectations = []
    for case in pack.cases:
        for expectation in _declared(case, pack, as_of):
            ids = tuple(assertion.id for assertion in pack.assertions if _applies(assertion, expectation, case, as_of))
            rules = {}
            for boundary in boundaries:
                if expectation.concept not in boundary.must_not_carry and "patient" not in boundary.must_not_carry:
                    rules[boundary.checkpoint] = ids
            expectations.append(expectation.model_copy(update={"rules": rules}))
        expectations += _forbidden(case, pack.assertions, boundaries)
    return Rulebook(
        as_of=as_of,
        pack=pack.header,
        stations=boundaries,
        cases=pack.cases,
        lab_table=pack.lab_table,
        assertions=pack.assertions,
        expectations=tuple(expectations),
        team_rules=pack.rules,
    )


def _declared(case: Case, pack: Pack, as_of: date) -> Iterator[Expectation]:
    for concept in (NAME, PRONOUNS, IDENTITY):
        value: Value | None = getattr(case.concepts, concept)
        if value and not has_ended(getattr(value, "period", None), as_of):
            yield Expectation(case_id=case.case_id, concept=concept, expected=value)
    for sex in case.concepts.recorded_sex_or_gender:
        if not has_ended(sex.period, as_of):
            yield Expectation(case_id=case.case_id, concept=SEX, item=sex.context, expected=sex)
    for number, order in enumerate(case.orders, 1):
        about = {"case_id": case.case_id, "item": f"order-{number}", "order_id": order.order_id}
        lab = pack.lab_table.expected(case, order, as_of)
        yield Expectation.model_validate(about | {"concept": SPCU, "expected": case.spcu_for(order.order_id, as_of)})
        yield Expectation.model_validate(about | {"concept": LAB, "expected": lab.result, "lab": lab})
    if not case.orders:  # An SPCU can still be invented for the patient, and another case's order filed under them.
        yield Expectation(case_id=case.case_id, concept=SPCU)
        yield Expectation(case_id=case.case_id, concept=LAB)


def _applies(assertion: Assertion, expectation: Expectation, case: Case, as_of: date) -> bool:
    if expectation.concept == LAB and expectation.order_id is None and "order" not in assertion.facets:
        return False
    if expectation.concept == SPCU and expectation.order_id is None and assertion.when != "not_declared":
        return False
    return expectation.concept in assertion.concepts and CONDITIONS[assertion.when](expectation, case, as_of)


def _forbidden(
    case: Case, assertions: Sequence[Assertion], boundaries: Sequence[JudgedBoundary]
) -> Iterator[Expectation]:
    for subject in dict.fromkeys(subject for boundary in boundaries for subject in boundary.must_not_carry):
        ids = tuple(rule.id for rule in assertions if rule.when == "forbidden" and subject in rule.concepts)
        if not ids:
            cause = f"no assertion of the pack checks that {subject} is kept out"
            raise Refusal("assertion_missing", "must_not_carry", cause, "Restore it in assertions.toml.")
        # Where the whole patient is forbidden, that one rule says it all.
        rules = {
            boundary.checkpoint: ids
            for boundary in boundaries
            if subject in boundary.must_not_carry and (subject == "patient" or "patient" not in boundary.must_not_carry)
        }
        yield Expectation(case_id=case.case_id, concept=subject, item="forbidden", rules=rules)


def _check_may_omit(boundaries: Sequence[JudgedBoundary], cases: Sequence[Case]) -> None:
    """A misspelt context would otherwise loosen nothing, and say nothing."""
    contexts = {sex.context or "" for case in cases for sex in case.concepts.recorded_sex_or_gender}
    known = {"context", "source", "period", "government-id", "payer", "sex-assigned-at-birth", *contexts}
    for boundary in boundaries:
        for entry in (*boundary.may_omit, *(entry for own in boundary.messages.values() for entry in own.may_omit)):
            concept, _, rest = entry.partition(".")
            if concept == SEX and rest and not known.issuperset(rest.split(".")):
                mend = f"The pack's contexts are {', '.join(sorted(contexts))}."
                raise Refusal(
                    "unknown_key", f"boundaries.{boundary.checkpoint}.may_omit", f"{entry} is not known", mend
                )


def check_team_rules(rules: Sequence[Rule], cases: Sequence[Case], names: Sequence[str]) -> None:
    """Refuse a rule for an unknown case or boundary, and one that could never fail or never pass."""
    by_id = {case.case_id: case for case in cases}
    for rule in rules:
        where = f"rule {rule.rule_id}"
        if rule.case_id not in by_id:
            raise Refusal("case_mismatch", where, "the rule is for a case that was not given", "Correct its case_id.")
        if not {rule.checkpoint, rule.preserved_from or rule.checkpoint} <= set(names):
            raise Refusal("unknown_boundary", where, "the rule names an unknown boundary", "Use one of the pathway's.")
        if (
            rule.predicate in ("present", "record_count")
            and rule.concept != LAB
            and presence(rule.expected) == "absent"
        ):
            cause = f"with no expected value, {rule.predicate} would pass where there is none"
            raise Refusal("invalid_rule", where, cause, "Give `expected` the value that the case declares.")
        shared = fold(rule.expected.value or "") in other_values(by_id[rule.case_id], rule.concept)
        if rule.predicate == "not_overwritten_by" and shared:
            cause = "the case has this value under another concept too, so the rule could never pass"
            raise Refusal("overwritten_expectation_conflict", where, cause, "Give the concepts different values.")


def other_values(case: Case, concept: str) -> set[str]:
    """What a case declares under its other concepts, folded."""
    texts = set()
    for name, declared in case.concepts:
        for value in declared if isinstance(declared, tuple) else [declared]:
            if name != concept and value and value.value:
                texts.add(fold(value.value))
    return texts


def rulebook_for(case: Case, rules: Sequence[Rule], observed_at: Sequence[str], as_of: date) -> Rulebook:
    """For rules that come without a pathway: the usual four boundaries, then any others in the order met."""
    named = (name for rule in rules for name in (rule.preserved_from, rule.checkpoint) if name)
    names = list(dict.fromkeys([*USUAL_BOUNDARIES, *named, *sorted(observed_at)]))
    check_team_rules(rules, [case], names)
    boundaries = (
        JudgedBoundary(checkpoint=name, after=after) for name, after in zip(names, [None, *names], strict=False)
    )
    return Rulebook(as_of=as_of, stations=tuple(boundaries), cases=(case,), team_rules=tuple(rules))
