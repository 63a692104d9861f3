"""Read the outcomes along the pathway, and tell each failure's origin from its echoes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.divergence import (
    Agreement,
    CheckpointState,
    ConceptPath,
    Divergence,
    Finding,
    FromExpected,
    FromPrevious,
    Gap,
)
from contextsafe.contracts.outcomes import DID_NOT_ARRIVE, FAIL_REASONS, NOT_SEEN, GapReason, Result
from contextsafe.contracts.pathway import upstream_of

# A value that is cleared, or that a receiver cannot recognise, is simply missing from there on.
_FOLLOWS_FROM_THAT = {"value_dropped", "dropped_by_update", "period_lost"}
_LEAVES_NOTHING = {"value_cleared", "name_type_lost", "context_lost", "spcu_scope_lost", "former_name_shown"}
_LEAVES_NOTHING |= {"escaped_components", "value_dropped", "dropped_by_update"}
_NOT_THERE = {*DID_NOT_ARRIVE, "result_not_reported", "value_dropped"}
_UNCLEAR = {"ambiguous_evidence", "incomplete_export", "message_pending", "preliminary_only"}


def find_divergence(follows: dict[str, str | None], results: Sequence[Result]) -> Divergence:
    """`follows` gives the boundary that each one comes after, in the pathway's order."""
    earlier = {boundary: upstream_of(boundary, follows) for boundary in follows}
    paths: dict[tuple[str, str], dict[str, list[Result]]] = defaultdict(lambda: {name: [] for name in follows})
    for result in results:
        paths[result.case_id, result.concept][result.checkpoint].append(result)
    findings, concepts = [], []
    for outcomes in paths.values():
        path = _Path(outcomes, earlier)
        origins = path.findings()
        findings += origins
        concepts.append(path.summary(origins))
    order = list(follows)
    return Divergence(
        pathway=tuple(order),
        follows=follows,
        findings=tuple(sorted(findings, key=lambda finding: order.index(finding.checkpoint))),
        gaps=tuple(sorted(_gaps(results), key=lambda gap: (order.index(gap.checkpoint), gap.reason))),
        concepts=tuple(concepts),
    )


def _has_failed(result: Result) -> bool:
    return result.status == "fail"


def _is_decided(result: Result) -> bool:
    return result.status in ("pass", "fail")


def _explains(earlier: Result, later: Result) -> bool:
    follows = earlier.reason in _LEAVES_NOTHING and later.reason in _FOLLOWS_FROM_THAT
    # What never arrived, or was cancelled, is missing from there on in one way or another.
    follows |= earlier.reason in DID_NOT_ARRIVE and later.reason in _NOT_THERE - {"message_rejected"}
    return follows or earlier.failure_sha256 == later.failure_sha256


@dataclass
class _Path:
    """One case and concept. `earlier` lists the boundaries before each, nearest first."""

    outcomes: dict[str, list[Result]]
    earlier: dict[str, list[str]]

    def findings(self) -> list[Finding]:
        origins: dict[str, list[Result]] = defaultdict(list)
        echoes: dict[str, list[str]] = defaultdict(list)
        began: dict[int, str] = {}
        for boundary, results in self.outcomes.items():
            for result in filter(_has_failed, results):
                cause = self._echoed(result)
                began[id(result)] = began[id(cause)] if cause else boundary
                if cause:
                    echoes[began[id(cause)]].append(boundary)
                else:
                    origins[boundary].append(result)
        return [self._finding(boundary, failures, echoes[boundary]) for boundary, failures in origins.items()]

    def _echoed(self, result: Result) -> Result | None:
        """The same failure at the nearest boundary that decided the matter, if there is one."""
        for boundary in self.earlier[result.checkpoint]:
            same_item = [other for other in self.outcomes[boundary] if other.item == result.item]
            same_rule = [other for other in same_item if other.rule_id == result.rule_id]
            if any(map(_is_decided, same_rule or same_item)):
                return next((other for other in same_item if _explains(other, result)), None)
            if result.item == "forbidden" and not same_item:
                break  # That boundary may carry it, so passing it on is a fault of its own.
        return None

    def _was_seen(self, boundary: str) -> bool:
        return any(result.status != "blocked" and result.reason not in NOT_SEEN for result in self.outcomes[boundary])

    def _decided(self, boundary: str, failures: list[Result]) -> bool:
        rules = {(result.rule_id, result.item) for result in failures}
        return any(_is_decided(result) for result in self.outcomes[boundary] if (result.rule_id, result.item) in rules)

    def _finding(self, boundary: str, failures: list[Result], echoes: list[str]) -> Finding:
        first, before = failures[0], self.earlier[boundary]
        after = next((name for name in before if self._was_seen(name)), None)
        # A boundary that may omit it shows nothing of whether it got that far.
        if first.item != "forbidden":
            after = next((name for name in before if self._decided(name, failures)), after)
        between = before[: before.index(after)] if after else before
        reasons = tuple(reason for reason in FAIL_REASONS if any(result.reason == reason for result in failures))
        return Finding(
            finding_id="F-" + digest([first.case_id, first.concept, boundary])[:8],
            case_id=first.case_id,
            concept=first.concept,
            checkpoint=boundary,
            after=after,
            unobserved=tuple(name for name in reversed(between) if self.outcomes[name] and not self._was_seen(name)),
            omitted_at=tuple(name for name in reversed(between) if self._was_seen(name)),
            feeds=tuple(sorted({feed for result in failures for feed in result.feeds})),
            reason=reasons[0],
            reasons=reasons,
            rule_ids=tuple(sorted({result.rule_id for result in failures})),
            echoes=tuple(dict.fromkeys(echoes)),
            failure_sha256=digest(sorted({(result.item or "", result.failure_sha256 or "") for result in failures})),
        )

    def summary(self, origins: list[Finding]) -> ConceptPath:
        states = tuple(self._state(boundary) for boundary in self.outcomes)
        observed = [state.checkpoint for state in states if state.state == "observed"]
        unclear = any(state.state == "ambiguous" for state in states)
        agreement: Agreement = "indeterminate" if unclear else "agreed_where_observed" if observed else "unobserved"
        first = next(result for results in self.outcomes.values() for result in results)
        moves = {finding.checkpoint: finding.after for finding in origins if finding.after} | self._recoveries(observed)
        at = next((boundary for boundary in self.outcomes if boundary in moves), None)
        stayed: Agreement = agreement if unclear or len(observed) > 1 else "unobserved"
        return ConceptPath(
            case_id=first.case_id,
            concept=first.concept,
            checkpoints=states,
            from_expected=FromExpected(
                status="diverged" if origins else agreement, at=origins[0].checkpoint if origins else None
            ),
            from_previous=FromPrevious(status="diverged" if at else stayed, at=at, after=moves.get(at or "")),
        )

    def _recoveries(self, observed: list[str]) -> dict[str, str]:
        """Where a value is right again, which is a change from the boundary before too."""
        failing = {name for name in observed if any(map(_has_failed, self.outcomes[name]))}
        recoveries = {}
        for boundary in observed:
            previous = next((name for name in self.earlier[boundary] if name in observed), "")
            if previous in failing and boundary not in failing:
                recoveries[boundary] = previous
        return recoveries

    def _state(self, boundary: str) -> CheckpointState:
        results = self.outcomes[boundary]
        hashes = sorted({sha for result in results for sha in result.observed_sha256s})
        return CheckpointState(checkpoint=boundary, state=_how_seen(results), value_sha256s=tuple(hashes))


def _how_seen(results: list[Result]) -> Literal["observed", "unobserved", "ambiguous"]:
    if any(map(_has_failed, results)):
        return "observed"
    if any(result.reason in _UNCLEAR for result in results):
        return "ambiguous"
    return "observed" if any(result.status == "pass" for result in results) else "unobserved"


def _gaps(results: Sequence[Result]) -> Iterator[Gap]:
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.status in ("indeterminate", "blocked"):
            groups[result.checkpoint, result.reason].append(result)
    for (boundary, reason), members in groups.items():
        yield Gap(
            finding_id="G-" + digest([boundary, reason])[:8],
            checkpoint=boundary,
            status="blocked" if members[0].status == "blocked" else "indeterminate",
            reason=cast(GapReason, reason),
            case_ids=tuple(sorted({result.case_id for result in members})),
            concepts=tuple(dict.fromkeys(result.concept for result in members)),
            rules=len(members),
            failure_sha256=digest(sorted({(result.case_id, result.concept, result.item or "") for result in members})),
        )
