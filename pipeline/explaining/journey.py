"""One patient's way through the boundaries of a stored build."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import Field

from contextsafe.contracts.base import Contract
from contextsafe.contracts.build import SourceFile, Sources
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.observations import Observation, ObservationSet
from contextsafe.contracts.outcomes import Place, Reason, Result, Status
from contextsafe.contracts.readings import Mention
from contextsafe.contracts.rulebook import Rulebook
from contextsafe.contracts.values import Subject, Value
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.rendering.statuses import WORST_FIRST


class ShownValue(Contract):
    """A value and where it stood. Without a value or a `mention`, this is the record that lacks one."""

    value: Value | None
    mention: Mention | None = None
    carrier: str | None
    file: SourceFile | None
    pointer: str
    # The part of the pointer that leads to the record.
    record: str = Field(exclude=True)


class Stop(Contract):
    """What one boundary did with one value. `status` is the worst of its rules'."""

    checkpoint: str
    status: Status
    reasons: tuple[Reason, ...]
    rule_ids: tuple[str, ...]
    seen: tuple[ShownValue, ...]


class Trail(Contract):
    concept: Subject
    item: str | None
    expected: Value | None
    stops: tuple[Stop, ...]


class Journey(Contract):
    writes_nulls = True

    build: str
    case_id: str
    title: str | None
    findings: tuple[Finding, ...]
    trails: tuple[Trail, ...]


def patient_journey(pathway_file: Path, build: str, case_id: str) -> Journey:
    stored = BuildFolder.of(pathway_file, build)
    payload = stored.receipt().payload
    case_id = _known_case(case_id, payload.scope.cases)
    rulebook, sources = stored.load("rules.json", Rulebook), stored.load("sources.json", Sources)
    declared = [expectation.expected for expectation in rulebook.expectations if expectation.case_id == case_id]
    declared += [rule.expected for rule in rulebook.team_rules if rule.case_id == case_id]
    expected = {value.digest(): value for value in declared if value}
    boundaries = {
        name: _Boundary(case_id, stored.load(f"mapped/{name}.json", ObservationSet), sources.boundaries.get(name, ()))
        for name in payload.divergence.pathway
    }
    results: dict[tuple[Subject, str | None, str], dict[str, list[Result]]] = {}
    for result in (result for result in payload.results if result.case_id == case_id):
        about = (result.concept, result.item, result.expected_sha256)
        results.setdefault(about, {}).setdefault(result.checkpoint, []).append(result)
    trails = [
        Trail(
            concept=concept,
            item=item,
            expected=expected.get(sha),
            stops=tuple(boundary.stop(stops[name]) for name, boundary in boundaries.items() if name in stops),
        )
        for (concept, item, sha), stops in results.items()
    ]
    return Journey(
        build=build,
        case_id=case_id,
        title=next((case.title for case in rulebook.cases if case.case_id == case_id), None),
        findings=tuple(finding for finding in payload.divergence.findings if finding.case_id == case_id),
        trails=tuple(trails),
    )


def _known_case(typed: str, cases: tuple[str, ...]) -> str:
    """People type a case as the keying sheet shows it too, and in either letter case."""
    for case_id in (typed.strip().upper(), typed.strip().upper().removeprefix("CSYN-")):
        if case_id in cases:
            return case_id
    mend = f"Give a case's id, such as {cases[0]}."
    raise Refusal("unknown_case", "case", "this build has no such case", mend)


class _Boundary:
    def __init__(self, case_id: str, mapped: ObservationSet, files: Iterable[SourceFile]) -> None:
        self._files = {file.sha256: file for file in files}
        self._at: dict[Place, list[Observation]] = {}
        self._mentions: dict[Place, list[tuple[Mention, str]]] = {}
        for sighting in mapped.sightings or ():
            for mention in sighting.mentions or () if sighting.case_id == case_id else ():
                record = sighting.places[0].source_pointer
                self._mentions.setdefault(sighting.place_of(mention.field), []).append((mention, record))
        names = [name for sighting in mapped.sightings or () for name in sighting.other_names]
        for observation in (*mapped.observations, *names):
            if observation.case_id == case_id:
                self._at.setdefault(observation.evidence, []).append(observation)

    def stop(self, results: list[Result]) -> Stop:
        status = min((result.status for result in results), key=WORST_FIRST.index)
        deciding = [result for result in results if result.status == status]
        return Stop(
            checkpoint=results[0].checkpoint,
            status=status,
            reasons=tuple(dict.fromkeys(result.reason for result in deciding)),
            rule_ids=tuple(result.rule_id for result in deciding),
            seen=tuple(dict.fromkeys(seen for result in deciding for seen in self._seen(result))),
        )

    def _seen(self, result: Result) -> Iterator[ShownValue]:
        for place in result.trace.sources:
            file, pointer = self._files.get(place.source_sha256), place.source_pointer
            # A repeating field holds several values under one pointer, and the rule may be about only one.
            there = self._at.get(place, []) if result.observed_sha256s else []
            judged = [seen for seen in there if seen.value.digest() in result.observed_sha256s] or there
            for seen in judged:
                record = seen.sighting.places[0].source_pointer if seen.sighting else pointer
                yield ShownValue(value=seen.value, carrier=seen.carrier, file=file, pointer=pointer, record=record)
            mentions = self._mentions.get(place, []) if result.status == "fail" and not judged else []
            for mention, record in mentions:
                yield ShownValue(
                    value=None, mention=mention, carrier=mention.carrier, file=file, pointer=pointer, record=record
                )
            if not (judged or mentions):
                yield ShownValue(value=None, carrier=None, file=file, pointer=pointer, record=pointer)
