"""Write outcomes down: a result for the receipt, and for the team the values behind it."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.case import Case
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingRow, RowSource, RowTarget
from contextsafe.contracts.mapping_checks import is_allowed
from contextsafe.contracts.observations import LocalToken, Observation, Sighting
from contextsafe.contracts.outcomes import FAIL_REASONS, MappingTrace, Place, Reason, Result, Trace
from contextsafe.contracts.readings import Mention
from contextsafe.contracts.rulebook import Detail, SeenValue
from contextsafe.contracts.values import Concept, presence
from contextsafe.tasks.evaluation.check import Check, Outcome

# Artifacts grow with the number of rules, however many sightings differ.
MOST_LISTED = 5
_MOST_SEVERE_FIRST = ("blocked", "fail", "indeterminate", "not_applicable", "pass")
_MOST_TELLING_FIRST: dict[Reason, int] = {reason: rank for rank, reason in enumerate(FAIL_REASONS)}


class ResultWriter:
    def __init__(self, cases: Sequence[Case]) -> None:
        self.results: list[Result] = []
        self.details: dict[tuple[object, ...], Detail] = {}
        self._cases = cases
        self._digest = cache(lambda value: value.digest() if value else digest(None))

    def for_check(self, check: Check, all_outcomes: list[Outcome]) -> Callable[[str, str, list[Outcome]], None]:
        """Gives the way to write each rule's result, from its id, its version and the outcomes that concern it."""
        about = {
            "case_id": check.case.case_id,
            "checkpoint": check.boundary.checkpoint,
            "concept": check.concept,
            "item": check.expectation.item,
        }
        # The pass holds all that was judged, which are the grounds of any result but a failure.
        judged = [outcome for outcome in all_outcomes if outcome.status == "pass"]
        shared = {**about, "expected_sha256": self._digest(check.expected), **self._grounds(judged)}

        def write(rule_id: str, version: str, outcomes: list[Outcome]) -> None:
            first, *others = sorted(outcomes, key=_severity)
            alike = [first, *(outcome for outcome in others if outcome.reason == first.reason)]
            result = shared | {"rule_id": rule_id, "rule_version": version, "status": first.status}
            result |= {"reason": first.reason, "not_received_from": first.not_received_from}
            if first.status == "fail":
                result["failure_sha256"] = digest([first.reason, sorted({outcome.seen or "" for outcome in alike})])
                result |= self._grounds(alike) | {"feeds": _feeds(alike)}
            self.results.append(Result.model_validate(result))
            key = (*about.values(), first.reason)
            if first.status in ("fail", "indeterminate") and key not in self.details:
                self.details[key] = Detail.model_validate(about | self._detail(check, alike, judged))

        return write

    def _grounds(self, outcomes: list[Outcome]) -> dict[str, object]:
        """Where a value is lacking, the grounds are the sightings that lack it."""
        observations = _observations(outcomes)
        places = [observation.evidence for observation in observations]
        places += [place for place, _ in _mentions(outcomes)]
        places = places or [sighting.places[0] for sighting in _sightings(outcomes)]
        by_position = {(place.source_sha256, place.source_pointer): place for place in places}
        sources = tuple(by_position[position] for position in sorted(by_position)[:MOST_LISTED])
        notes = [observation.mapping for observation in observations]
        versions = {(note.profile_sha256 or "", note.profile_version or note.mapping_version) for note in notes}
        mappings = [MappingTrace(mapping_sha256=sha or None, mapping_version=name) for sha, name in sorted(versions)]
        return {
            "observed_sha256s": sorted({self._digest(observation.value) for observation in observations})[:MOST_LISTED],
            "evidence_sha256s": sorted({source.source_sha256 for source in sources}),
            "trace": Trace(sources=sources, mappings=tuple(mappings)),
        }

    def _detail(self, check: Check, alike: list[Outcome], judged: list[Outcome]) -> dict[str, object]:
        first_of_each_value = {observation.value: observation for observation in reversed(_observations(alike))}
        seen = []
        local = []
        for value, observation in first_of_each_value.items():
            concept, carrier = observation.concept, observation.carrier
            seen.append(SeenValue(concept=concept, value=value, carrier=carrier, evidence=observation.evidence))
            if not observation.also_says or alike[0].reason == "semantic_mismatch":
                local += [
                    (concept, token) for token in observation.unbound or () if alike[0].facet.startswith(token.facet)
                ]
        for place, mention in _mentions(alike):
            seen.append(SeenValue(concept=check.concept, mention=mention, carrier=mention.carrier, evidence=place))
        if not seen:
            seen = [SeenValue(concept=check.concept, evidence=sighting.places[0]) for sighting in _sightings(alike)]
        expected = alike[0].expected or check.expected
        return {
            "reason": alike[0].reason,
            "expected_words" if isinstance(expected, str) else "expected": expected,
            "seen": seen[:MOST_LISTED],
            "sightings_affected": sum(sighting.count for sighting in set(_sightings(alike))),
            "sightings_judged": sum(sighting.count for sighting in set(_sightings(judged + alike))),
            "suggested_row": self._suggested_row(check, *local[0]) if local else None,
        }

    @cached_property
    def _glossary(self) -> Glossary:
        return Glossary.of(self._cases)

    def _suggested_row(self, check: Check, concept: Concept, token: LocalToken) -> MappingRow | None:
        """The row that would explain a local token, if a profile would be allowed to hold it."""
        expected = check.expected
        if expected is None:
            return None
        if token.facet == "support":
            wanted = getattr(expected, "supporting_observation_ids", None) or ()
            codes = self._glossary.support[check.case.case_id]
            target = next((code for code in codes if codes[code] in wanted), None)
        elif token.facet == "value":
            target = expected.value or presence(expected)
        else:
            target = getattr(expected, token.facet, None)
        if not target:
            return None
        source = RowSource(concept=concept, carrier=token.carrier, token=token.token)
        row = MappingRow(source=source, target=RowTarget(concept=concept, value=target))
        return row if is_allowed(row, self._glossary) else None


def _severity(outcome: Outcome) -> tuple[int, int, str, str]:
    status, reason = outcome.status, outcome.reason
    return _MOST_SEVERE_FIRST.index(status), _MOST_TELLING_FIRST.get(reason, 0), reason, outcome.seen or ""


def _observations(outcomes: list[Outcome]) -> list[Observation]:
    return [observation for outcome in outcomes for observation in outcome.observations]


def _mentions(outcomes: list[Outcome]) -> list[tuple[Place, Mention]]:
    return [(found.sightings[0].place_of(found.mention.field), found.mention) for found in outcomes if found.mention]


def _feeds(outcomes: list[Outcome]) -> list[str]:
    """Only messages come in feeds that an analyst would name."""
    feeds = {sighting.feed for sighting in _sightings(outcomes) if sighting.update}
    return sorted(feeds.union(*(outcome.lost_from for outcome in outcomes)))


def _sightings(outcomes: list[Outcome]) -> list[Sighting]:
    return [sighting for outcome in outcomes for sighting in outcome.sightings]
