"""Judge a rule that a team wrote."""

from collections.abc import Iterator

from contextsafe.contracts.observations import Observation
from contextsafe.contracts.rulebook import Expectation, Station
from contextsafe.contracts.rules import Rule
from contextsafe.contracts.terminology import fold
from contextsafe.contracts.values import ADMINISTRATIVE, RecordedSex, Value, presence
from contextsafe.tasks.evaluation.accounts import gather, is_current
from contextsafe.tasks.evaluation.differences import Background, Difference, stands_for_x
from contextsafe.tasks.evaluation.evidence import Evidence, Said
from contextsafe.tasks.evaluation.judge import Judge, Judgement, Problem, gap
from contextsafe.tasks.evaluation.predicates import PREDICATES, Question


def expectation_of(rule: Rule) -> Expectation:
    order_id = getattr(rule.expected, "context_id", None) or getattr(rule.expected, "order_id", None)
    expected = rule.expected
    if isinstance(expected, RecordedSex) and expected.context is None:
        expected = expected.model_copy(update={"context": ADMINISTRATIVE})
    return Expectation(case_id=rule.case_id, concept=rule.concept, order_id=order_id, expected=expected)


def judge_team_rule(rule: Rule, stations: dict[str, Station], evidence: Evidence, background: Background) -> Judgement:
    checkpoint = rule.checkpoint
    if not rule.required:
        return gap(checkpoint, "predeclared_not_applicable", "not_applicable")
    earlier = _values_at(stations[rule.preserved_from], rule, evidence, background) if rule.preserved_from else []
    if rule.preserved_from and len(earlier) != 1:
        return gap(checkpoint, "ambiguous_evidence" if earlier else "missing_evidence")
    predicate = PREDICATES[rule.predicate]
    question = Question(rule, background.case, _records_here(rule, evidence, background), earlier)

    def compare(said: Said) -> Iterator[Difference]:
        seen = _as_meant(said.observation, rule)
        if said.observation.state in ("cleared", "deleted") and presence(rule.expected) != "absent":
            yield Difference("value", "value_cleared", "")
        elif not predicate.holds(seen, question):
            yield Difference("value", predicate.fails_as, fold(seen.value or presence(seen)))

    if loose := evidence.without_sightings(checkpoint, rule.case_id, rule.concept):
        said = [Said(each, None) for each in loose]
        problems = [Problem("fail", d.reason, d.facet, d.seen, [each]) for each in said for d in compare(each)]
        if len(said) > 1 and rule.predicate != "record_count":
            problems = [Problem("indeterminate", "ambiguous_evidence", said=said)]
        judgement = Judgement(checkpoint, problems, said)
    else:
        judgement = Judge(expectation_of(rule), stations[checkpoint], evidence, background).judge(compare)
    if judgement.pass_reason == "affirmative_evidence_match":
        judgement.pass_reason = predicate.passes_as
    return judgement


def _as_meant(observation: Observation, rule: Rule) -> Value:
    is_x = stands_for_x(rule.expected, observation)
    return observation.value.model_copy(update={"value": "X"}) if is_x else observation.value


def _values_at(station: Station, rule: Rule, evidence: Evidence, background: Background) -> list[Value]:
    if loose := evidence.without_sightings(station.checkpoint, rule.case_id, rule.concept):
        return [_as_meant(each, rule) for each in loose]
    records = evidence.records(station.checkpoint, rule.case_id)
    latest = station.sightings == "latest"
    accounts = gather(expectation_of(rule), background.case, records, background.as_of, latest=latest)
    return list(dict.fromkeys(_as_meant(said.observation, rule) for account in accounts for said in account.said))


def _records_here(rule: Rule, evidence: Evidence, background: Background) -> list[Value]:
    """Every feed has an administrative sex, so it counts as a record only where the case declares one."""
    loose = evidence.without_sightings(rule.checkpoint, rule.case_id, rule.concept)
    sighted = [each for record in evidence.records(rule.checkpoint, rule.case_id) for each in record.of(rule.concept)]
    values = [each.value for each in sighted if is_current(each, background.as_of)]
    if not background.case.administrative_sex(background.as_of):
        values = [value for value in values if getattr(value, "context", None) != ADMINISTRATIVE]
    return [each.value for each in loose] + values
