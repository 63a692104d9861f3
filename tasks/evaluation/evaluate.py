"""Apply a rulebook to the evidence."""

from collections.abc import Iterable, Iterator
from functools import partial

from contextsafe.contracts.observations import Observation, ObservationSet
from contextsafe.contracts.pack import Assertion
from contextsafe.contracts.pathway import upstream_of
from contextsafe.contracts.rulebook import Results, Rulebook
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import ADMINISTRATIVE, LAB, NAME, PRONOUNS
from contextsafe.tasks.evaluation.check import WHOLE, Check, Outcome
from contextsafe.tasks.evaluation.differences import differences
from contextsafe.tasks.evaluation.evidence import Evidence
from contextsafe.tasks.evaluation.laboratory import result_differences
from contextsafe.tasks.evaluation.results import ResultWriter
from contextsafe.tasks.evaluation.table import WITHHELD, judge, lapsed
from contextsafe.tasks.evaluation.team_rules import expectation_of, judge_team_rule


def evaluate(rulebook: Rulebook, observation_sets: Iterable[ObservationSet]) -> Results:
    """A result for each rule at each boundary: the pack's assertions, and then the team's own rules."""
    evidence = Evidence(observation_sets)
    cases = {case.case_id: case for case in rulebook.cases}
    boundaries = {boundary.checkpoint: boundary for boundary in rulebook.boundaries}
    upstream = {name: upstream_of(name, rulebook.follows) for name in boundaries}
    assertions = {assertion.id: assertion for assertion in rulebook.assertions}
    blocks = {name: lapsed(rulebook.pack, assertions[name], rulebook.as_of) for name in assertions}
    pack_names = {fold(name) for case in rulebook.cases for name in case.given_names}
    with_orders = {case.case_id for case in rulebook.cases if case.orders}
    new_check = partial(
        Check,
        cases_with_orders=with_orders,
        pack_names=pack_names,
        as_of=rulebook.as_of,
        evidence=evidence,
        compare=_compare,
    )
    writer = ResultWriter(rulebook.cases)
    judged_at = {(of.case_id, of.concept, name) for of in rulebook.expectations if of.expected for name in of.rules}

    for expectation in rulebook.expectations:
        judged: dict[str, list[Outcome]] = {}
        for name, boundary in boundaries.items():
            if name not in expectation.rules:
                judged[name] = [WITHHELD]
                continue
            earlier = {before: judged[before] for before in upstream[name]}
            unjudged = {
                concept for concept in (NAME, PRONOUNS) if (expectation.case_id, concept, name) not in judged_at
            }
            # Where names or pronouns are forbidden, a wrong birth date or title is told under the administrative sex.
            tells = unjudged if expectation.item == ADMINISTRATIVE else {NAME, PRONOUNS} & {expectation.concept}
            case, table = cases[expectation.case_id], rulebook.lab_table
            check = new_check(expectation, boundary, case, upstream=earlier, lab_table=table, tells=tells)
            judged[name] = judge(check)
            write = writer.for_check(check, judged[name])
            for rule_id in expectation.rules[name]:
                assertion = assertions[rule_id]
                concerning = [outcome for outcome in judged[name] if _concerns(assertion, outcome)]
                write(rule_id, assertion.version, blocks[rule_id] or concerning)

    for rule in rulebook.team_rules:
        check = new_check(expectation_of(rule), boundaries[rule.checkpoint], cases[rule.case_id])
        outcomes = judge_team_rule(rule, check, boundaries)
        write = writer.for_check(check, outcomes)
        write(rule.rule_id, rule.version, lapsed(rulebook.pack, None, rulebook.as_of) or outcomes)

    return Results(counts=evidence.counts, results=tuple(writer.results), details=tuple(writer.details.values()))


def _compare(check: Check, observation: Observation) -> Iterator[Outcome]:
    if check.expectation.lab:
        return result_differences(check, check.expectation.lab, observation)
    return differences(check, observation)


def _concerns(assertion: Assertion, outcome: Outcome) -> bool:
    """An assertion is about some facets and some reasons. With none named, it is about all."""
    if outcome.facet == WHOLE:
        return True
    # A facet cannot be right on a value that is not. A result's range and flag stand apart from its number.
    spoils_every_facet = outcome.facet == "value" and LAB not in assertion.concepts
    if assertion.facets and outcome.facet not in assertion.facets and not spoils_every_facet:
        return False
    if not assertion.reasons or outcome.reason in assertion.reasons:
        return True
    # Where its own facet could not be judged, a rule about one kind of fault cannot pass either.
    return outcome.status != "fail" and bool(assertion.facets)
