"""Apply a rulebook to the evidence."""

from collections.abc import Iterable, Iterator
from functools import partial

from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.outcomes import FAIL_REASONS, Reason
from contextsafe.contracts.pack import Assertion
from contextsafe.contracts.rulebook import Expectation, Results, Rulebook
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import LAB
from contextsafe.tasks.evaluation.differences import WHOLE, Background, Difference, differences
from contextsafe.tasks.evaluation.evidence import Evidence, Said
from contextsafe.tasks.evaluation.judge import Judge, Judgement, Problem, gap
from contextsafe.tasks.evaluation.lab_differences import lab_differences
from contextsafe.tasks.evaluation.ledger import Ledger
from contextsafe.tasks.evaluation.team_rules import expectation_of, judge_team_rule

_SEVERITY = {"blocked": 0, "fail": 1, "indeterminate": 2, "not_applicable": 3}
_RANK: dict[Reason, int] = {reason: rank for rank, reason in enumerate(FAIL_REASONS)}


def evaluate(rulebook: Rulebook, observation_sets: Iterable[ObservationSet]) -> Results:
    evidence = Evidence(observation_sets)
    names = {fold(name) for case in rulebook.cases for name in case.given_names}
    backgrounds = {case.case_id: Background(case, names, rulebook.as_of) for case in rulebook.cases}
    assertions = {each.id: (each, _block(rulebook, each)) for each in rulebook.assertions}
    ledger = Ledger(rulebook)
    for expectation in rulebook.expectations:
        for judgement in _along_the_pathway(expectation, rulebook, evidence, backgrounds[expectation.case_id]):
            for assertion, block in (assertions[each] for each in expectation.rules[judgement.checkpoint]):
                problems = block or [each for each in judgement.problems if _concerns(assertion, each)]
                ledger.enter(assertion.id, assertion.version, expectation, judgement, sorted(problems, key=_rank))
    stations = {station.checkpoint: station for station in rulebook.stations}
    for rule in rulebook.team_rules:
        judgement = judge_team_rule(rule, stations, evidence, backgrounds[rule.case_id])
        problems = _block(rulebook, None) or sorted(judgement.problems, key=_rank)
        ledger.enter(rule.rule_id, rule.version, expectation_of(rule), judgement, problems)
    return ledger.results(evidence.counts)


def _along_the_pathway(
    expectation: Expectation, rulebook: Rulebook, evidence: Evidence, background: Background
) -> Iterator[Judgement]:
    trails: dict[str | None, list[Judgement]] = {None: []}
    for station in rulebook.stations:
        upstream = trails[station.after]
        if station.checkpoint in expectation.rules:
            judge = Judge(expectation, station, evidence, background, upstream)
            judgement = judge.judge(partial(_compare, expectation, background))
            yield judgement
        else:  # It must not carry this value, so it is right not to pass it on.
            judgement = gap(station.checkpoint, "omission_allowed", "not_applicable")
        trails[station.checkpoint] = [judgement, *upstream]


def _compare(expectation: Expectation, background: Background, said: Said) -> Iterator[Difference]:
    if expectation.lab:
        has_room = said.record is not None and said.record.sighting.can_carry(LAB, "range")
        return lab_differences(expectation.lab, said.observation, has_room_for_range=has_room)
    return differences(expectation, said.observation, background)


def _block(rulebook: Rulebook, assertion: Assertion | None) -> list[Problem]:
    if rulebook.pack and (lapse := rulebook.pack.lifecycle.lapse(rulebook.as_of)):
        return [Problem("blocked", "pack_expired" if lapse == "expired" else "pack_withdrawn")]
    if assertion and (lapse := assertion.lapse(rulebook.as_of)):
        return [Problem("blocked", "assertion_expired" if lapse == "expired" else "assertion_withdrawn")]
    return []


def _concerns(assertion: Assertion, problem: Problem) -> bool:
    if problem.facet == WHOLE:
        return True
    # A facet cannot be right on a value that is not. A result's range and flag stand apart from its number.
    spoils_all = problem.facet == "value" and LAB not in assertion.concepts
    if assertion.facets and problem.facet not in assertion.facets and not spoils_all:
        return False
    if not assertion.reasons or problem.reason in assertion.reasons:
        return True
    # Where its own facet could not be judged, a rule about one kind of fault cannot pass either.
    return problem.status != "fail" and bool(assertion.facets)


def _rank(problem: Problem) -> tuple[int, int, str, str]:
    return _SEVERITY[problem.status], _RANK.get(problem.reason, 0), problem.reason, problem.seen or ""
