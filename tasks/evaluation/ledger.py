"""Write judgements down: a result for the receipt, and for the team the values behind it."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingRow, RowSource, RowTarget
from contextsafe.contracts.mapping_checks import check_row
from contextsafe.contracts.observations import LocalToken
from contextsafe.contracts.outcomes import Evidence, MappingTrace, Result, Trace
from contextsafe.contracts.readings import Count
from contextsafe.contracts.rulebook import Detail, Expectation, Results, Rulebook, Seen
from contextsafe.contracts.values import Concept, Value, presence
from contextsafe.tasks.evaluation.evidence import Record, Said
from contextsafe.tasks.evaluation.judge import Judgement, Problem

# Artifacts grow with the number of rules, however many sightings differ.
MOST_LISTED = 5


class Ledger:
    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        self._results: list[Result] = []
        self._details: dict[tuple[object, ...], Detail] = {}
        self._digests: dict[Value | None, str] = {None: digest(None)}
        self._last: tuple[Judgement, dict[str, object]] | None = None

    def results(self, counts: dict[str, dict[Count, int]]) -> Results:
        return Results(counts=counts, results=tuple(self._results), details=tuple(self._details.values()))

    def enter(
        self,
        rule_id: str,
        version: str,
        expectation: Expectation,
        judgement: Judgement,
        problems: Sequence[Problem],
    ) -> None:
        """The first of `problems` decides. With none, the rule passes."""
        alike = [each for each in problems if each.reason == problems[0].reason]
        fields = {
            "rule_id": rule_id,
            "rule_version": version,
            "status": "pass",
            "reason": judgement.pass_reason,
        }
        result: dict[str, object] = self._shared(expectation, judgement) | fields
        if problems:
            first = problems[0]
            result |= {
                "status": first.status,
                "reason": first.reason,
                "not_received_from": first.not_received_from,
            }
            if first.status == "fail":
                result["failure_sha256"] = digest([first.reason, sorted({each.seen or "" for each in alike})])
                result |= self._grounds(*_evidence_of(alike))
            if first.status in ("fail", "indeterminate"):
                self._describe(expectation, judgement, alike)
        self._results.append(Result.model_validate(result))

    def _digest(self, value: Value | None) -> str:
        if value and value not in self._digests:
            self._digests[value] = value.digest()
        return self._digests[value]

    def _shared(self, expectation: Expectation, judgement: Judgement) -> dict[str, object]:
        """What all the rules on one judgement have in common. They are entered one after another."""
        if self._last is None or self._last[0] is not judgement:
            about = {
                "case_id": expectation.case_id,
                "concept": expectation.concept,
                "item": expectation.item,
                "checkpoint": judgement.checkpoint,
                "expected_sha256": self._digest(expectation.expected),
            }
            self._last = judgement, {**about, **self._grounds(judgement.said, judgement.records)}
        return self._last[1]

    def _grounds(self, said: list[Said], records: list[Record]) -> dict[str, object]:
        observations = [each.observation for each in said]
        places = [each.evidence for each in observations] or [each.sighting.places[0] for each in records]
        sources = _first({(place.source_sha256, place.source_pointer): place for place in places})
        notes = {
            (note.profile_sha256 or "", note.profile_version or note.mapping_version)
            for note in (each.mapping for each in observations)
        }
        mappings = tuple(
            MappingTrace(mapping_sha256=sha or None, mapping_version=version) for sha, version in sorted(notes)
        )
        return {
            "observed_sha256s": sorted({self._digest(each.value) for each in observations})[:MOST_LISTED],
            "evidence_sha256s": sorted({source.source_sha256 for source in sources}),
            "trace": Trace(sources=sources, mappings=mappings),
        }

    def _describe(self, expectation: Expectation, judgement: Judgement, alike: list[Problem]) -> None:
        key = (
            expectation.case_id,
            judgement.checkpoint,
            expectation.concept,
            expectation.item,
            alike[0].reason,
        )
        if key in self._details:
            return
        said, records = _evidence_of(alike)
        observations = {each.observation.value: each.observation for each in reversed(said)}.values()
        seen = [
            Seen(concept=each.concept, value=each.value, carrier=each.carrier, evidence=each.evidence)
            for each in observations
        ]
        seen = seen or [Seen(concept=expectation.concept, evidence=each.sighting.places[0]) for each in records]
        local = [
            (each.concept, token)
            for each in observations
            for token in each.unbound or ()
            if alike[0].facet.startswith(token.facet)
        ]
        self._details[key] = Detail(
            case_id=expectation.case_id,
            checkpoint=judgement.checkpoint,
            concept=expectation.concept,
            item=expectation.item,
            reason=alike[0].reason,
            expected=expectation.expected,
            seen=tuple(seen[:MOST_LISTED]),
            sightings_affected=_count(records),
            sightings_judged=_count([*judgement.records, *records]),
            suggested_row=self._suggestion(expectation, *local[0]) if local else None,
        )

    @cached_property
    def _glossary(self) -> Glossary:
        return Glossary.of(self._rulebook.cases)

    def _suggestion(self, expectation: Expectation, concept: Concept, token: LocalToken) -> MappingRow | None:
        """The row that would explain a local token, if a profile would be allowed to hold it."""
        expected = expectation.expected
        if expected is None:
            return None
        if token.facet == "support":
            ids = getattr(expected, "supporting_observation_ids", None) or ()
            target = next(
                (code for code, id_ in self._glossary.support[expectation.case_id].items() if id_ in ids),
                None,
            )
        else:
            target = getattr(expected, token.facet, None) or (presence(expected) if token.facet == "value" else None)
        if not target:
            return None
        source = RowSource(concept=concept, carrier=token.carrier, token=token.token)
        row = MappingRow(source=source, target=RowTarget(concept=concept, value=target))
        try:
            check_row(row, self._glossary)
        except Refusal:
            return None
        return row


def _evidence_of(problems: Iterable[Problem]) -> tuple[list[Said], list[Record]]:
    problems = list(problems)
    return [said for each in problems for said in each.said], [record for each in problems for record in each.records]


def _first(places: dict[tuple[str, str], Evidence]) -> tuple[Evidence, ...]:
    return tuple(places[key] for key in sorted(places)[:MOST_LISTED])


def _count(records: Iterable[Record]) -> int:
    return sum(record.sighting.count for record in set(records))
